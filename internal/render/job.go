package render

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/brim/brim/internal/render/snapshot"
	"github.com/brim/brim/queue"
)

// Normal checks a request, and returns it in its one spelling.
func (req Request) Normal() (Request, error) {
	to, err := req.target()
	if err == nil {
		req.URL, req.Profile, req.Language = to.url.String(), to.profile, to.language
	}
	return req, err
}

// Key names the page that a normal request is for. The hub keeps the page's
// latest good snapshot under it.
func (req Request) Key() string {
	key := snapshot.Key(req.Profile, req.URL)
	if req.Language != "" {
		key += "/" + req.Language
	}
	if req.Follow {
		key += "/followed"
	}
	return key
}

// Job returns the job for a normal request.
func (req Request) Job() queue.NewJob {
	return queue.NewJob{Payload: jsonText(req), Key: req.Key(), Join: true}
}

// ParsePayload reads a Request as JSON, or a bare URL.
func ParsePayload(payload []byte) (req Request, err error) {
	if payload = bytes.TrimSpace(payload); !bytes.HasPrefix(payload, []byte("{")) {
		return Request{URL: string(payload)}.Normal()
	}
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&req); err != nil {
		return req, fmt.Errorf(`the payload is neither a URL nor JSON like {"url":"…","profile":"mobile"}: %w`, err)
	}
	return req.Normal()
}

// Handler returns the handler of a fleet worker on a queue. A job's output is the HTML,
// and its value the rest of the result. Only a good snapshot completes a job,
// and only completion replaces the one that the hub keeps.
func (r *Renderer) Handler(client *queue.Client, queueName string) queue.Handler {
	return func(ctx context.Context, task *queue.Task) error { return r.handle(ctx, task, client, queueName) }
}

func (r *Renderer) handle(ctx context.Context, task *queue.Task, client *queue.Client, queueName string) error {
	req, err := ParsePayload(task.Payload)
	if err != nil {
		return queue.Permanent(err)
	}
	result, verdict := r.Attempt(ctx, req)
	if result == nil {
		return verdict
	}
	if result.Missing && !req.Follow && task.LastAttempt() {
		// The page's data is still not found, so it has been deleted. Only a job that
		// completes can take the place of its old snapshot.
		result.Status, result.Indexable, result.NotIndexable = http.StatusNotFound, false, "status"
		result.Warnings, result.Degraded, verdict = append(result.Degraded, result.Warnings...), nil, nil
	}
	if verdict == nil {
		if keep, err := mayKeep(ctx, client, queueName, req, result); err != nil {
			return err
		} else if keep {
			task.KeepAs = req.Key()
		}
	}
	if err := snapshot.Write(task, *result); err != nil {
		return err
	}
	return verdict
}

// Attempt renders a page for a queue.Handler. Its error says what should become of
// the job, and comes with the result if that is degraded.
func (r *Renderer) Attempt(ctx context.Context, req Request) (*snapshot.Result, error) {
	result, err := r.render(ctx, req)
	var backOff *BackOffError
	switch {
	case errors.As(err, &backOff):
		return nil, queue.Postpone(backOff.For)
	case errors.Is(err, ErrUnrenderable):
		return nil, queue.Permanent(err)
	case err != nil:
		return nil, err
	}
	result.SetsCookie = len(result.cookies) > 0
	if len(result.Degraded) == 0 {
		return &result.Result, nil
	}
	err = fmt.Errorf("degraded: %s", strings.Join(result.Degraded, "; "))
	if result.originPause > 0 {
		// Only this worker knows that the origin asked for a pause, so the hub must
		// hold the job back from the others.
		err = queue.RetryAfter(err, result.originPause)
	}
	return &result.Result, err
}
