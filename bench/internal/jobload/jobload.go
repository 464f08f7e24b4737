// Package jobload measures the job queue of any hub, whatever its store.
package jobload

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brim/brim/queue"
)

// Numbered returns n jobs whose payloads count from 0.
func Numbered(n int) []queue.NewJob {
	jobs := make([]queue.NewJob, n)
	for i := range jobs {
		jobs[i].Payload = strconv.AppendInt(nil, int64(i), 10)
	}
	return jobs
}

// Tally counts the runs of numbered jobs.
type Tally []atomic.Int32

// Mark counts one run.
func (t Tally) Mark(payload []byte) error {
	i, err := strconv.Atoi(string(payload))
	if err != nil || i < 0 || i >= len(t) {
		return fmt.Errorf("unknown payload %q", payload)
	}
	t[i].Add(1)
	return nil
}

// Check fails unless each job ran once.
func (t Tally) Check() error {
	for i := range t {
		if n := t[i].Load(); n != 1 {
			return fmt.Errorf("job %d ran %d times", i, n)
		}
	}
	return nil
}

// NoOp enqueues n jobs on an unused queue, then has w work them off, and returns
// the jobs a second from its start until the hub has recorded them all. The
// worker needs its Client and Queue.
func NoOp(ctx context.Context, w *queue.Worker, n int) (float64, error) {
	if _, err := w.Client.Enqueue(ctx, w.Queue, Numbered(n)...); err != nil {
		return 0, err
	}
	tally := make(Tally, n)
	w.UntilEmpty = true
	w.Handler = func(_ context.Context, t *queue.Task) error { return queue.Permanent(tally.Mark(t.Payload)) }
	began := time.Now()
	if err := w.Run(ctx); err != nil {
		return 0, err
	}
	rate := float64(n) / time.Since(began).Seconds()
	stats, err := w.Client.Stats(ctx, w.Queue)
	if err == nil && stats.Done != int64(n) {
		err = fmt.Errorf("the hub has %d of %d jobs done", stats.Done, n)
	}
	if err == nil {
		err = tally.Check()
	}
	return rate, err
}

// StartDelays enqueues n jobs through producer, one at a time, and returns for
// each the time from that call until w, which was idle, began its handler. The
// worker needs its Client and Queue.
func StartDelays(ctx context.Context, producer *queue.Client, w *queue.Worker, n int) (delays []time.Duration, err error) {
	type start struct {
		at      time.Time
		payload string
	}
	started := make(chan start, n)
	w.Handler = func(_ context.Context, t *queue.Task) error {
		started <- start{time.Now(), string(t.Payload)}
		return nil
	}
	ctx, stop := context.WithCancelCause(ctx)
	var worker sync.WaitGroup
	worker.Go(func() { stop(w.Run(ctx)) })
	defer worker.Wait()
	defer stop(nil)

	for i, j := range Numbered(n) {
		for time.Sleep(2 * time.Millisecond); w.Stats().Done < int64(i) && ctx.Err() == nil; {
			time.Sleep(time.Millisecond)
		}
		began := time.Now()
		if _, err := producer.Enqueue(ctx, w.Queue, j); err != nil {
			return nil, err
		}
		select {
		case s := <-started:
			if s.payload != string(j.Payload) {
				return nil, fmt.Errorf("job %s started in place of %s", s.payload, j.Payload)
			}
			delays = append(delays, s.at.Sub(began))
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return delays, nil
}
