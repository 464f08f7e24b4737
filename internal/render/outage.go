package render

import (
	"context"
	"errors"
	"fmt"

	"github.com/brim/brim/internal/render/snapshot"
	"github.com/brim/brim/queue"
	"github.com/brim/brim/stream"
)

// mayBeAnOutage reports whether a result is what a firewall or a site under
// maintenance answers for a page that still exists: a refusal, or the server's
// temporary redirect. A script's redirect is the page's own word.
func mayBeAnOutage(result *snapshot.Result) bool {
	return !result.Lasting() && !snapshot.SaysDeleted(result.Status) && (result.Redirect == "" || result.RedirectBy == "http")
}

// mayKeep reports whether a complete result may take the place of the snapshot that
// the hub keeps for its page. If not, it adds a warning to the result.
func mayKeep(ctx context.Context, client *queue.Client, queueName string, req Request, result *snapshot.Result) (bool, error) {
	// After a followed redirect the HTML is another page's.
	if req.Follow || !mayBeAnOutage(result) {
		return !req.Follow, nil
	}
	job, err := client.Kept(ctx, queueName, req.Key())
	if errors.Is(err, queue.ErrNotFound) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	kept, err := snapshot.Read(ctx, client, job)
	switch {
	case ctx.Err() != nil || errors.Is(err, stream.ErrUnavailable):
		return false, errors.Join(err, ctx.Err())
	case kept == nil || !kept.Lasting(): // What cannot be read is not worth keeping either.
		return true, nil
	}
	result.Warnings = append(result.Warnings, fmt.Sprintf("status %d may be an outage, so the page's last snapshot stays; purge it if the change is meant", result.Status))
	return false, nil
}
