package queue

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/brim/brim/internal/hub/hubclient"
	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/stream"
)

// Config says how to reach a hub. The zero value reaches one on this machine.
// No environment variable supplies the hub or its token.
//
// It converts to a [stream.Config], as in stream.Config(cfg).
type Config struct {
	// Hubs are the URLs of hubs that share one store. The first is used until it
	// fails. The default is http://127.0.0.1:4437.
	Hubs []string
	// Token is the hub's token, if it has one.
	Token string
	// RetryFor is how long a request is retried after its first failure. The
	// default is 30 seconds. A Worker goes on trying after that.
	RetryFor time.Duration
	// Transport replaces the HTTP transport, for private certificates or tracing.
	Transport http.RoundTripper
}

// Client speaks to the queues of a hub. It is safe for concurrent use. Every
// call is retried and fails over between hubs, and a repeat changes nothing
// twice. Batches may be of any size; large ones take several commits.
type Client struct {
	hub     *hubclient.Client
	streams *stream.Client

	// A reader is waiting for an output's first bytes, so those never queue behind later ones.
	firstBytes, laterBytes gatherer
}

// NewClient checks cfg and returns a client. It does not contact the hub.
func NewClient(cfg Config) (*Client, error) {
	hub, err := hubclient.New(hubclient.Config(cfg))
	if err != nil {
		return nil, err
	}
	streams, err := stream.NewClient(stream.Config{Transport: hubclient.Share(hub)})
	if err != nil {
		return nil, err
	}
	return &Client{hub: hub, streams: streams, laterBytes: gatherer{paced: true}}, nil
}

// Close closes idle connections.
func (c *Client) Close() { c.hub.Close() }

// Streams returns a client for the same hub's streams, such as a job's Output.
// The two share their connections, and move to another hub together.
func (c *Client) Streams() *stream.Client { return c.streams }

// Enqueue adds jobs to a queue, which needs no creating, and returns once they
// are durable. With an error it returns the leading jobs that are.
func (c *Client) Enqueue(ctx context.Context, queue string, jobs ...NewJob) ([]Enqueued, error) {
	enqueued := make([]Enqueued, 0, len(jobs))
	for batch := range batches(jobs, func(j NewJob) int { return len(j.Payload) + len(j.Key) }) {
		in := wire.Jobs[wire.New]{Jobs: make([]wire.New, len(batch))}
		for i, j := range batch {
			in.Jobs[i] = wire.New{
				Payload: j.Payload, Priority: j.Priority, Delay: wire.Duration(j.Delay), Key: j.Key, Once: j.Once, Join: j.Join,
				MaxAttempts: j.MaxAttempts, Keep: wire.Duration(j.Keep), Trace: j.Trace, RunAt: j.RunAt, Tenant: j.Tenant,
			}
		}
		if err := wire.CheckNew(in.Jobs); err != nil {
			return enqueued, err
		}
		var out wire.Jobs[Enqueued]
		if err := c.call(ctx, http.MethodPost, queue, "/jobs", idempotent(newIdempotencyKey()), in, &out); err != nil {
			return enqueued, err
		}
		enqueued = append(enqueued, out.Jobs...)
	}
	return enqueued, nil
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, queue string, id int64) (j Job, err error) {
	err = c.call(ctx, http.MethodGet, queue, fmt.Sprintf("/jobs/%d", id), hubclient.Request{}, nil, &j)
	return j, err
}

// Kept returns the job that last succeeded with Result.KeepAs set to key, or
// ErrNotFound.
func (c *Client) Kept(ctx context.Context, queue, key string) (j Job, err error) {
	err = c.call(ctx, http.MethodGet, queue, "/kept?key="+url.QueryEscape(key), hubclient.Request{}, nil, &j)
	return j, err
}

// Await returns a job once it is done, failed or cancelled.
func (c *Client) Await(ctx context.Context, queue string, id int64) (Job, error) {
	const wait = 20 * time.Second
	for {
		var j Job
		err := c.call(ctx, http.MethodGet, queue, fmt.Sprintf("/jobs/%d?wait=%s", id, wait), hubclient.Request{Wait: wait}, nil, &j)
		if err != nil || j.State.Finished() {
			return j, err
		}
	}
}

// Jobs lists a queue's jobs in order of id: those in a state, or all if it is
// empty. An error ends the sequence.
func (c *Client) Jobs(ctx context.Context, queue string, state State) iter.Seq2[Job, error] {
	return pages(func(after int64) ([]Job, int64, error) {
		var page struct {
			Jobs []Job
			Next int64
		}
		path := fmt.Sprintf("/jobs?after=%d&state=%s", after, url.QueryEscape(string(state)))
		err := c.call(ctx, http.MethodGet, queue, path, hubclient.Request{}, nil, &page)
		return page.Jobs, page.Next, err
	})
}

// pages yields the items of a listing. fetch gives the page after a cursor, and the
// cursor for the next, which is zero at both ends.
func pages[T any, Cursor comparable](fetch func(after Cursor) ([]T, Cursor, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var after, end Cursor
		for {
			items, next, err := fetch(after)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if after = next; next == end {
				return
			}
		}
	}
}

// Failures returns up to limit of a queue's failed jobs, newest first. It returns no
// more than 1,000, or about 4 MiB; Jobs lists them all.
func (c *Client) Failures(ctx context.Context, queue string, limit int) ([]Job, error) {
	var out wire.Jobs[Job]
	err := c.call(ctx, http.MethodGet, queue, fmt.Sprintf("/failures?limit=%d", limit), hubclient.Request{}, nil, &out)
	return out.Jobs, err
}

// Stats counts a queue's jobs, at the same small cost however many there are.
func (c *Client) Stats(ctx context.Context, queue string) (s Stats, err error) {
	err = c.call(ctx, http.MethodGet, queue, "", hubclient.Request{}, nil, &s)
	return s, err
}

// Queues returns the Stats of every queue, in order of name.
func (c *Client) Queues(ctx context.Context) ([]Stats, error) {
	all := []Stats{}
	for stats, err := range c.ListQueues(ctx, "") {
		if err != nil {
			return nil, err
		}
		all = append(all, stats)
	}
	return all, nil
}

// ListQueues yields the Stats of the queues whose names start with prefix, in
// order of name. It fetches them a page at a time. An error ends the sequence.
func (c *Client) ListQueues(ctx context.Context, prefix string) iter.Seq2[Stats, error] {
	return pages(func(after string) ([]Stats, string, error) {
		var page struct {
			Queues []Stats
			Next   string
		}
		query := url.Values{"prefix": {prefix}, "after": {after}, "limit": {strconv.Itoa(wire.MaxBatch)}}
		err := c.hub.JSON(ctx, hubclient.Request{Method: http.MethodGet, Path: "/v1/queues?" + query.Encode()}, nil, &page)
		return page.Queues, page.Next, publicError(err)
	})
}

// wholeQueueWait is the time allowed for a request that the hub carries out a batch of
// jobs at a time.
const wholeQueueWait = 10 * time.Minute

// Delete removes a queue with its schedules, its limits, and all its jobs, running
// ones included, and their output. It returns how many jobs that was, not counting any that an interrupted
// try removed. It is no error if the queue does not exist.
func (c *Client) Delete(ctx context.Context, queue string) (jobs int64, err error) {
	var out wire.Deleted
	err = c.call(ctx, http.MethodDelete, queue, "", hubclient.Request{Wait: wholeQueueWait}, nil, &out)
	return out.Count, err
}

// Pause stops claims on a queue. Running jobs finish, and enqueueing goes on.
func (c *Client) Pause(ctx context.Context, queue string) error {
	return c.call(ctx, http.MethodPost, queue, "/pause", hubclient.Request{}, nil, nil)
}

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, queue string) error {
	return c.call(ctx, http.MethodPost, queue, "/resume", hubclient.Request{}, nil, nil)
}

// Cancel cancels those of the jobs that are unfinished, and returns their ids.
// A running job's worker learns of it at its next renewal or output.
func (c *Client) Cancel(ctx context.Context, queue string, ids ...int64) ([]int64, error) {
	return c.changeIDs(ctx, queue, "/cancel", ids)
}

// CancelAll is Cancel for every job in a state.
func (c *Client) CancelAll(ctx context.Context, queue string, state State) ([]int64, error) {
	return c.change(ctx, queue, "/cancel", wire.Selection{State: wire.State(state)})
}

// Retry makes ready those of the jobs that are failed or cancelled, with a
// fresh set of attempts, and those that wait for their time. It returns their
// ids.
func (c *Client) Retry(ctx context.Context, queue string, ids ...int64) ([]int64, error) {
	return c.changeIDs(ctx, queue, "/retry", ids)
}

// RetryAll is Retry for every job in a state.
func (c *Client) RetryAll(ctx context.Context, queue string, state State) ([]int64, error) {
	return c.change(ctx, queue, "/retry", wire.Selection{State: wire.State(state)})
}

// DeleteJobs removes jobs in any state, with their output, and returns the ids of those
// that existed. A running job's worker learns of it as of a Cancel.
func (c *Client) DeleteJobs(ctx context.Context, queue string, ids ...int64) ([]int64, error) {
	return c.changeIDs(ctx, queue, "/delete", ids)
}

// DeleteAll is DeleteJobs for every job in a state.
func (c *Client) DeleteAll(ctx context.Context, queue string, state State) ([]int64, error) {
	return c.change(ctx, queue, "/delete", wire.Selection{State: wire.State(state)})
}

// Unkeep ends the keeping of those of the jobs that are kept, and returns their
// ids. Kept no longer finds them, and they are removed a minute later.
func (c *Client) Unkeep(ctx context.Context, queue string, ids ...int64) ([]int64, error) {
	return c.changeIDs(ctx, queue, "/unkeep", ids)
}

func (c *Client) changeIDs(ctx context.Context, queue, path string, ids []int64) (changed []int64, err error) {
	for batch := range slices.Chunk(ids, wire.MaxBatch) {
		some, err := c.change(ctx, queue, path, wire.Selection{IDs: batch})
		if changed = append(changed, some...); err != nil {
			return changed, err
		}
	}
	return changed, nil
}

// change acts on a selection of jobs. The hub changes one batch in a
// request, and says where the next should carry on.
func (c *Client) change(ctx context.Context, queue, path string, which wire.Selection) (changed []int64, err error) {
	for {
		var out wire.Changed
		err := c.call(ctx, http.MethodPost, queue, path, idempotent(newIdempotencyKey()), which, &out)
		if changed = append(changed, out.IDs...); err != nil || out.Next == 0 {
			return changed, err
		}
		which.After = out.Next
	}
}

// call sends req to a path below the queue's own, with in as its JSON body, and
// decodes the reply into out. Either may be nil.
func (c *Client) call(ctx context.Context, method, queue, path string, req hubclient.Request, in, out any) error {
	if err := wire.CheckQueue(queue); err != nil {
		return err
	}
	req.Method, req.Path = method, "/v1/queue/"+queue+path
	return publicError(c.hub.JSON(ctx, req, in, out))
}

// newIdempotencyKey returns a key that sorts after those made earlier, so that
// the hub adds it at the end of its index, which is the cheapest place.
func newIdempotencyKey() string { return uuid.Must(uuid.NewV7()).String() }

// idempotent returns a request that the hub carries out once, however often it
// is sent with that key.
func idempotent(key string) hubclient.Request {
	return hubclient.Request{Header: http.Header{wire.IdempotencyKey: {key}}}
}

// batches splits items into runs that fit in one request.
func batches[T any](items []T, size func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for len(items) > 0 {
			n, bytes := 1, size(items[0])
			for ; n < min(len(items), wire.MaxBatch); n++ {
				if bytes += size(items[n]); bytes > wire.BatchBytes {
					break
				}
			}
			if !yield(items[:n]) {
				return
			}
			items = items[n:]
		}
	}
}
