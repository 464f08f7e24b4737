package main

import (
	"context"
	"fmt"
	"time"

	"github.com/brim/brim/bench/internal/harness"
)

// tally counts pages by what they turned out to be. A wrong page is incomplete
// and does not say so.
type tally struct{ complete, degraded, wrong int }

func (t tally) total() int { return t.complete + t.degraded + t.wrong }

func (t tally) String() string {
	return fmt.Sprintf("%d complete, %d degraded, %d wrong", t.complete, t.degraded, t.wrong)
}

// running is a tool at work.
type running struct {
	*harness.Process
	tally
	pages  chan page
	cancel context.CancelFunc
}

func begin(ctx context.Context, t tool, urls []string) (r *running, err error) {
	r = &running{pages: make(chan page, 64)}
	ctx, r.cancel = context.WithCancel(ctx)
	if r.Process, err = t.start(ctx, urls, r.pages); err != nil {
		r.cancel()
	}
	return r, err
}

func (r *running) end() {
	r.Kill()
	r.cancel()
}

// take waits for n more pages, and checks each.
func (r *running) take(ctx context.Context, n int) error {
	for range n {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case p := <-r.pages:
			switch {
			case p.err != nil:
				return fmt.Errorf("%w\n%s", p.err, r.Output())
			case len(p.Degraded) > 0:
				r.degraded++
			case complete(p.URL, p.HTML):
				r.complete++
			default:
				r.wrong++
			}
		}
	}
	return nil
}

// rates are complete pages for each second and each CPU-second.
type rates struct {
	perSecond, perCPU float64
	all               tally // with the warm-up
}

// measure times a tool in its steady state: after every slot has had two pages, and
// while all are still busy.
func measure(ctx context.Context, t tool, urls []string, window time.Duration) (rates, error) {
	r, err := begin(ctx, t, urls)
	if err != nil {
		return rates{}, err
	}
	defer r.end()
	if err := r.take(ctx, max(2*t.slots, cycle)); err != nil {
		return rates{}, err
	}
	before, began, cpu := r.complete, time.Now(), r.CPU()
	for time.Since(began) < window {
		if err := r.take(ctx, cycle); err != nil {
			return rates{}, err
		}
	}
	pages := float64(r.complete - before)
	return rates{pages / time.Since(began).Seconds(), pages / (r.CPU() - cpu).Seconds(), r.tally}, nil
}
