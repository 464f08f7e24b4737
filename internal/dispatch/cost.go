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

// estimate is what one request on a route is expected to cost in CPU time. A
// request that waits for an upstream computes before that, after it, or both,
// and other requests come and go in between, so the two parts are fitted apart.
type estimate struct {
	mean        time.Duration // their sum
	early, late part
}

// part is the CPU time that follows a request's start, or precedes its reply.
type part struct {
	mean time.Duration
	// novelty is extra uncertainty, which shrinks with each window that says
	// something about this part. It starts high enough for the first few windows
	// to replace each other, since a first request also loads code.
	novelty float64
}

func newEstimate(guess time.Duration) estimate {
	return estimate{mean: guess, early: part{0, 3}, late: part{guess, 30}}
}

func (e *estimate) learned() bool { return e.late.novelty < 1 }

func (e *estimate) heavy() bool { return e.mean >= heavyCost }

// spread is the variance of one request's cost around the mean.
func (p *part) spread() float64 { return square(p.mean + time.Millisecond) }

// uncertainty is the variance of the mean itself. It never reaches zero, so the
// mean follows a route whose cost changes.
func (p *part) uncertainty() float64 {
	return 0.15*p.spread() + p.novelty*square(p.mean+100*time.Millisecond)
}

func square(d time.Duration) float64 { return float64(d) * float64(d) }

// window is a stretch of one worker's CPU clock, with the requests that started
// and ended in it. Replies leave a worker in bunches, so the time between two of
// them may say nothing about either. A window therefore ends only where the
// worker has nothing left, or at a reply after which it computed again.
type window struct {
	startCPU time.Duration
	tallies  []tally
	partial  bool // a request was abandoned, and may not have run in full

	replyCPU time.Duration // the clock at the latest reply
	sound    bool          // the window could end there
}

type tally struct {
	estimate *estimate
	part     *part
	count    float64
}

func (w *window) count(e *estimate, p *part) {
	for i := range w.tallies {
		if w.tallies[i].part == p {
			w.tallies[i].count++
			return
		}
	}
	w.tallies = append(w.tallies, tally{e, p, 1})
}

// skip leaves CPU time that has just been used out of the window.
func (w *window) skip(used time.Duration) {
	w.startCPU += used
	w.replyCPU += used
}

// record adds the reply to f, which is still among the worker's flights.
func (w *Worker) record(f *Flight, abandoned bool) {
	win := &w.window
	if win.sound && win.replyCPU-win.startCPU >= heavyCost && w.cpu-win.replyCPU > clockTick {
		win.close()
	}
	// A worker takes up requests in order. So it has begun all that were sent
	// before f, and if f went straight through, none that were sent after.
	straight := !f.begun
	w.begunUpTo(&f.inWorker)
	win.count(&f.route.cost, &f.route.cost.late)
	win.replyCPU, win.partial = w.cpu, win.partial || abandoned
	used := w.cpu - win.startCPU
	win.sound = straight || w.flights.back.owner.begun || used > time.Second
	guessed := !f.route.cost.learned()
	switch {
	case w.flights.len == 1 && (used >= heavyCost || guessed): // nothing else is inside
	case used >= 8*max(w.open-f.cost, heavyCost): // what is cannot have added much
	case used < heavyCost && guessed && w.resting: // whatever ran, it was light
	default:
		return
	}
	win.close()
}

func (w *Worker) begunUpTo(l *link[Flight]) {
	for ; l != nil && !l.owner.begun; l = l.prev {
		l.owner.begun = true
		w.window.count(&l.owner.route.cost, &l.owner.route.cost.early)
	}
}

// close fits the routes' costs to the window and starts the next. It is one
// step of a Kalman filter: the gap between the CPU used and the CPU expected
// goes to each part in proportion to how unsure its estimate is.
func (w *window) close() {
	used, expected := float64(w.replyCPU-w.startCPU), 0.0
	variance, learned := square(clockTick), true
	for _, t := range w.tallies {
		expected += t.count * float64(t.part.mean)
		variance += t.count*t.count*t.part.uncertainty() + t.count*t.part.spread()
		learned = learned && t.estimate.learned()
	}
	if learned {
		// One collection or one cold worker must not rewrite a known cost.
		used = min(used, 4*expected+float64(heavyCost))
	}
	if used >= expected || !w.partial {
		for _, t := range w.tallies {
			p := t.part
			gain := t.count * p.uncertainty() / variance
			p.mean = max(p.mean+time.Duration(gain*(used-expected)), 0)
			p.novelty = max(p.novelty*max(1-gain*t.count, 0.3), 1e-9)
			t.estimate.mean = max(t.estimate.early.mean+t.estimate.late.mean, leastCost)
		}
	}
	w.startCPU, w.tallies, w.sound, w.partial = w.replyCPU, w.tallies[:0], false, false
}
