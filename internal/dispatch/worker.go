package dispatch

import "time"

const (
	// lead is the backlog at which a worker gets its next request. It keeps
	// cheap requests flowing without a round trip between them.
	lead = 5 * time.Millisecond

	// A busy worker's meter is read between these intervals while requests wait.
	minLook = time.Millisecond
	maxLook = 8 * time.Millisecond

	// downTime is how long a worker that could not be reached is passed over.
	downTime = 250 * time.Millisecond
)

// Meter reads a worker's use of the CPU. Its methods must not block.
type Meter interface {
	// CPU returns the CPU time that the worker has used so far.
	CPU() time.Duration
	// Running returns how many of its threads have or want a CPU now.
	Running() int
}

// Worker is a process that requests are dispatched to.
//
// Each request books its expected cost on one of the worker's lanes, which are
// the CPUs that it can use. Bookings run out on the worker's own clock, which
// advances while the worker computes or rests and stands still while it waits
// for a CPU. So:
//
//  1. Requests start no faster than the worker can compute them, even those
//     that first wait for an upstream and compute later.
//  2. A request that ends early returns the rest of its booking.
//  3. CPU that no request accounts for counts as backlog, until the worker rests
//     or answers its newest request, so a low estimate cannot build a queue
//     inside the worker.
type Worker struct {
	// Value is the caller's own record of the worker.
	Value any

	index     int
	meter     Meter
	downUntil time.Duration

	lanes []lane
	width width
	clock time.Duration

	flights int
	newest  *Flight
	open    time.Duration // expected cost of the flights
	owed    time.Duration // the part of that not yet seen on the meter; negative after an overrun

	cpu      time.Duration // the meter at lookedAt
	lookedAt time.Duration
	nextLook time.Duration
	resting  bool
	restedAt time.Duration
	slipped  time.Duration // cost sent since the last look because the worker was resting

	startedAt time.Duration
	window    window
}

type lane struct {
	freeAt time.Duration // on the worker's clock
	last   *Flight       // the latest booking, while its request is unanswered
}

func newWorker(index int, meter Meter, value any, now time.Duration) *Worker {
	cpu := meter.CPU()
	return &Worker{
		Value: value, index: index, meter: meter,
		lanes: make([]lane, 1), width: width{proven: 1},
		cpu: cpu, lookedAt: now, window: window{openedAt: now, startCPU: cpu},
	}
}

// booked returns the time booked on all lanes, and how many have any.
func (w *Worker) booked() (total time.Duration, lanes int) {
	for _, l := range w.lanes {
		if l.freeAt > w.clock {
			total += l.freeAt - w.clock
			lanes++
		}
	}
	return total, lanes
}

// backlog returns the lane that will be free first, and how soon.
func (w *Worker) backlog() (first int, wait time.Duration) {
	booked, _ := w.booked()
	// What is owed but no longer booked was put off while the worker rested.
	deferred := (w.owed - booked) / time.Duration(len(w.lanes))
	for i, l := range w.lanes {
		// A render's reply is awaited, unless the worker has been idle for part
		// of it: an event loop that is handed the next render holds back the
		// reply to this one.
		var doubt time.Duration
		if l.last != nil && !w.resting {
			doubt = min(l.last.cost/2, lead+3*time.Millisecond)
		}
		if d := max(l.freeAt-w.clock, 0) + max(doubt-deferred, 0); i == 0 || d < wait {
			first, wait = i, d
		}
	}
	return first, wait
}

// canStart reports whether the worker can start a request now. A light one may
// slip in while the worker rests, whatever is booked for later.
func (w *Worker) canStart(now time.Duration, heavy bool) bool {
	if now < w.downUntil {
		return false
	}
	_, wait := w.backlog()
	return wait <= lead || !heavy && w.resting && w.slipped < lead
}

// load orders the workers that can start a request. Counting flights steers
// requests away from a worker that looks idle because it is blocked.
func (w *Worker) load() time.Duration {
	booked, _ := w.booked()
	return booked + max(-w.owed, 0) + time.Duration(w.flights)*time.Millisecond
}

// look reads the meter, unless it has just been read.
func (w *Worker) look(now time.Duration) {
	elapsed := now - w.lookedAt
	if elapsed < minLook {
		return
	}
	cpu := max(w.meter.CPU(), w.cpu)
	used := cpu - w.cpu
	booked, lanes := w.booked()
	idle := w.flights == 0 && booked == 0
	resting := idle || w.meter.Running() < w.width.proven

	switch {
	case resting || w.resting:
		w.clock += elapsed
	case w.owed > booked && now-w.restedAt > time.Second:
		// Deferred work that never leaves the worker idle is a queue inside it.
		// Running the clock slow lets that queue drain.
		w.clock += used * 9 / 10 / time.Duration(max(lanes, 1))
	default:
		w.clock += used / time.Duration(max(lanes, 1))
	}
	w.owed -= used
	if resting {
		w.restedAt = now
		w.forgiveOverrun()
	}
	if idle && w.resting {
		// Timers and collections between requests are no route's cost.
		w.window.startCPU += max(used-clockTick, 0)
	}
	w.cpu, w.lookedAt, w.resting, w.slipped = cpu, now, resting, 0
	w.scheduleLook(now)
}

func (w *Worker) scheduleLook(now time.Duration) {
	_, wait := w.backlog()
	w.nextLook = now + min(max(wait/4, minLook), maxLook)
}

func (w *Worker) forgiveOverrun() {
	booked, _ := w.booked()
	w.owed = max(w.owed, booked)
}

func (w *Worker) start(f *Flight, now time.Duration) {
	w.look(now)
	if w.flights == 0 && len(w.window.ended) == 0 {
		w.window.openedAt = now
	}
	f.lane, _ = w.backlog()
	l := &w.lanes[f.lane]
	l.freeAt = max(l.freeAt, w.clock) + f.cost
	l.last, f.bookedUntil = f, l.freeAt

	w.flights++
	w.newest, w.startedAt = f, now
	w.open += f.cost
	w.owed += f.cost
	if w.slipped += f.cost; w.slipped >= lead {
		w.resting = false
	}
	w.scheduleLook(now)
}

func (w *Worker) finish(f *Flight, outcome Outcome, now time.Duration) {
	if w.flights > 1 || outcome == Abandoned {
		w.look(now) // what f used must not be taken from the others' bookings
	}
	w.flights--
	w.open -= f.cost
	if f.lane < len(w.lanes) {
		l := &w.lanes[f.lane]
		// A caller who leaves does not stop the render, so that booking stands.
		if outcome != Abandoned {
			l.freeAt -= min(max(f.bookedUntil-w.clock, 0), f.cost)
		}
		if l.last == f {
			l.last = nil
		}
	}
	w.look(now)
	w.owed = min(w.owed, w.open)
	if w.newest == f || w.owed >= 0 || w.flights == 0 {
		w.forgiveOverrun()
	}

	if outcome == Unreached {
		w.downUntil = now + downTime
		return
	}
	w.window.add(f.route)
	w.window.partial = w.window.partial || outcome == Abandoned
	if w.window.ripe(now, w.cpu, w.open) {
		w.window.close(now, w.cpu)
	}
}
