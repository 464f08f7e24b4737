package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/brim/brim/internal/render"
	"github.com/brim/brim/internal/render/snapshot"
	"github.com/brim/brim/queue"
	"github.com/brim/brim/stream"
)

const (
	// missPriority puts a page that a crawler waits for ahead of sitemaps and refreshes.
	missPriority = 100
	// recachePriority puts a page that is known to have changed next.
	recachePriority = 50
	// missingMaxAge is how long a page counts as deleted because its data was missing.
	// It is short, since a bad deploy of the API looks the same.
	missingMaxAge = 5 * time.Minute
	// maxWaiting bounds the pages being waited for.
	maxWaiting = 1024
	// maxBacklog is the length of the queue past which a page that nobody waits
	// for any more is dropped, so that a flood of requests cannot fill the hub.
	maxBacklog = 10_000
	// keepJobs is how long a job stays once its snapshot is not the kept one.
	keepJobs = 10 * time.Minute
)

// The sources of a page, as X-Brim-Cache names them.
const (
	sourceHit   = "hit"
	sourceStale = "stale"
	sourceMiss  = "miss"
)

// foundPage is a result, and its source.
type foundPage struct {
	*snapshot.Result
	source string
}

// lookUp shares one search among the requests that want a page at the same time.
// Between services on one hub, the job's key does the same.
func (s *Service) lookUp(ctx context.Context, req render.Request) (foundPage, error) {
	search, leads := s.lookups.Join(req.Key())
	if leads {
		// The search outlives the request that began it, since others may be waiting.
		go func() { search.Finish(s.find(context.WithoutCancel(ctx), req)) }()
	}
	found, err := search.Wait(ctx)
	switch found.source {
	case sourceHit:
		s.hits.Add(1)
	case sourceStale:
		s.stale.Add(1)
	case sourceMiss:
		s.misses.Add(1)
	}
	return found, err
}

func (s *Service) find(ctx context.Context, req render.Request) (foundPage, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Wait)
	defer cancel()
	job, err := s.Client.Kept(ctx, s.Queue, req.Key())
	var result *snapshot.Result
	if err == nil {
		result, err = snapshot.Read(ctx, s.Client, job)
	}
	switch {
	case ctx.Err() != nil || errors.Is(err, stream.ErrUnavailable):
		return foundPage{}, cmp.Or(err, ctx.Err())
	case err != nil && !errors.Is(err, queue.ErrNotFound):
		s.Logger.Warn("rendering a page again, since its snapshot cannot be read", "page", pageForLog(req.URL), "error", err)
	}
	source := s.judge(result, time.Now())
	switch source {
	case sourceMiss:
		found, err := s.miss(ctx, req)
		if err == nil && result != nil && len(found.Degraded) == 0 && !found.Lasting() {
			// Workers spare a good snapshot through what may be an outage. This one is too
			// old to serve, and must go for the page's new answer to be kept.
			_, _ = s.Client.Unkeep(ctx, s.Queue, job.ID) // At worst the next request is a miss too.
		}
		return found, err
	case sourceStale:
		if _, err := s.enqueue(ctx, req, 0); err != nil {
			s.Logger.Warn("could not enqueue a stale page", "page", pageForLog(req.URL), "error", err)
		}
	}
	return foundPage{result, source}, nil
}

// judge says whether what the hub keeps, which may be nil, is a hit, stale or a miss.
func (s *Service) judge(kept *snapshot.Result, now time.Time) string {
	if kept == nil {
		return sourceMiss
	}
	// A worker whose clock was far ahead must not make a snapshot last for ever.
	age := now.Sub(kept.RenderedAt).Abs()
	switch {
	case kept.Missing && age >= missingMaxAge:
	case age < s.MaxAge:
		return sourceHit
	case kept.Lasting() && age-s.MaxAge < s.MaxStale:
		return sourceStale
	}
	return sourceMiss
}

func (s *Service) job(req render.Request, priority int) queue.NewJob {
	job := req.Job()
	job.Priority, job.MaxAttempts, job.Keep = priority, s.Attempts, keepJobs
	return job
}

func (s *Service) enqueue(ctx context.Context, req render.Request, priority int) (queue.Enqueued, error) {
	enqueued, err := s.Client.Enqueue(ctx, s.Queue, s.job(req, priority))
	if err != nil {
		return queue.Enqueued{}, err
	}
	return enqueued[0], nil
}

// miss has a page rendered, and waits for it.
func (s *Service) miss(ctx context.Context, req render.Request) (foundPage, error) {
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) > maxWaiting {
		return foundPage{}, errors.New("too many pages are waiting to be rendered")
	}
	job, err := s.await(ctx, req)
	if err == nil && job.State == queue.Cancelled { // A purge or a recache wanted a later render.
		job, err = s.await(ctx, req)
	}
	if err != nil {
		return foundPage{}, err
	}
	if job.State == queue.Cancelled {
		return foundPage{}, errors.New("the page's render was cancelled; try again later")
	}
	result, err := snapshot.Read(ctx, s.Client, job)
	if err != nil {
		return foundPage{}, err
	}
	if result == nil {
		return foundPage{}, refusal{http.StatusBadGateway, errors.New(cmp.Or(job.Error, "the job was "+string(job.State)))}
	}
	return foundPage{result, sourceMiss}, nil
}

// await enqueues a page ahead of other work, and returns its job once that has finished.
func (s *Service) await(ctx context.Context, req render.Request) (queue.Job, error) {
	enqueued, err := s.enqueue(ctx, req, missPriority)
	if err != nil {
		return queue.Job{}, err
	}
	job, err := s.Client.Await(ctx, s.Queue, enqueued.ID)
	if ctx.Err() != nil {
		s.abandon(context.WithoutCancel(ctx), enqueued)
		return job, fmt.Errorf("the page was not rendered within %s; try again later", s.Wait)
	}
	return job, err
}

// abandon gives up the wait for a job. The job stays for the crawler's next visit,
// unless the queue is past maxBacklog and this request added it.
func (s *Service) abandon(ctx context.Context, job queue.Enqueued) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if stats, err := s.Client.Stats(ctx, s.Queue); err == nil && stats.Ready > maxBacklog && !job.Duplicate {
		_, _ = s.Client.Cancel(ctx, s.Queue, job.ID) // At worst the page is rendered.
	}
}
