package dispatch

import "time"

const (
	// pageGuess and fileGuess stand in for costs that are not yet known.
	pageGuess = 20 * time.Millisecond
	fileGuess = time.Millisecond

	// heavyCost divides renders from assets, health checks and cheap pages.
	heavyCost = 10 * time.Millisecond

	leastCost = 10 * time.Microsecond

	// clockTick is how far the kernel's count of a running thread's CPU time
	// lags, at the usual 250 Hz.
	clockTick = 4 * time.Millisecond
)

// estimate is what one request on a route is expected to cost in CPU time.
type estimate struct {
	mean time.Duration
	// novelty is extra uncertainty, which shrinks with each window that says
	// something about this route. It starts high enough for the first few
	// windows to replace each other, since a first request also loads code.
	novelty float64
}

func newEstimate() estimate { return estimate{mean: pageGuess, novelty: 30} }

func (e estimate) learned() bool { return e.novelty < 1 }

func (e estimate) heavy() bool { return e.mean >= heavyCost }

// spread is the variance of one request's cost around the mean.
func (e estimate) spread() float64 { return square(e.mean + time.Millisecond) }

// uncertainty is the variance of the mean itself. It never reaches zero, so the
// mean follows a route whose cost changes.
func (e estimate) uncertainty() float64 {
	return 0.15*e.spread() + e.novelty*square(e.mean+100*time.Millisecond)
}

func square(d time.Duration) float64 { return float64(d) * float64(d) }

// window is a stretch of one worker's CPU clock and the requests that ended in
// it. Replies leave a worker in bunches, so the time between two of them says
// nothing about either; only the sum over a window does.
type window struct {
	openedAt time.Duration
	startCPU time.Duration
	ended    []tally
	partial  bool // a request was abandoned, and may not have run in full
}

type tally struct {
	route *route
	count float64
}

func (w *window) add(r *route) {
	for i := range w.ended {
		if w.ended[i].route == r {
			w.ended[i].count++
			return
		}
	}
	w.ended = append(w.ended, tally{r, 1})
}

// ripe reports whether the window can close: it has enough CPU in it to
// measure, and the unfinished requests, expected to cost open, can have added
// little of that.
func (w *window) ripe(now, cpu, open time.Duration) bool {
	used := cpu - w.startCPU
	return used >= heavyCost && open <= used/8 ||
		open == 0 && !w.ended[0].route.cost.learned() ||
		now-w.openedAt >= time.Second
}

// close fits the routes' costs to the window and starts the next. It is one
// step of a Kalman filter: the gap between the CPU used and the CPU expected
// goes to each route in proportion to how unsure its estimate is.
func (w *window) close(now, cpu time.Duration) {
	used, expected := float64(cpu-w.startCPU), 0.0
	variance, learned := square(clockTick), true
	for _, t := range w.ended {
		e := t.route.cost
		expected += t.count * float64(e.mean)
		variance += t.count*t.count*e.uncertainty() + t.count*e.spread()
		learned = learned && e.learned()
	}
	if learned {
		// One collection or one cold worker must not rewrite a known cost.
		used = min(used, 4*expected+float64(heavyCost))
	}
	if used >= expected || !w.partial {
		for _, t := range w.ended {
			e := &t.route.cost
			gain := t.count * e.uncertainty() / variance
			e.mean = max(e.mean+time.Duration(gain*(used-expected)), leastCost)
			e.novelty *= max(1-gain*t.count, 0.3)
			if e.novelty < 1e-9 {
				e.novelty = 0
			}
		}
	}
	*w = window{openedAt: now, startCPU: cpu, ended: w.ended[:0]}
}
