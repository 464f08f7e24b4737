package dispatch

import (
	"sync/atomic"
	"time"
)

const (
	// allowance is how much expected work a worker may have unconfirmed. It keeps
	// the worker fed across the round trip, and is too little for anyone to notice
	// waiting behind. A costlier page goes alone.
	allowance = 40 * time.Millisecond
	// doubtfulCount unconfirmed requests also need confirming once the oldest is as
	// old as the allowance, or at once if the worker lags, however cheap they are: it
	// may be blocked, or out of threads. This bounds what is lost to such a worker,
	// and how often a healthy one is knocked.
	doubtfulCount = 8

	// slowKnock is the wait that shows a worker to be overworked or blocked.
	slowKnock = 100 * time.Millisecond
)

// Probe asks a worker about itself. It is never called under the dispatcher's lock.
type Probe interface {
	// CPU returns the CPU time that the worker has used so far.
	CPU() time.Duration
	// Knock opens an empty connection and waits for the worker to close it, which a
	// server does as soon as it could have read a request. It reports whether the
	// worker is still there.
	Knock() bool
}

// Target is a worker, as dispatch sees it.
//
// A request is unconfirmed from when it starts until the worker shows that it has
// got past it: by a reply to that or a later request, or by answering a knock. A
// worker takes requests while little is unconfirmed, and is knocked when that runs
// out. So:
//
//  1. A worker that is free, whatever its other threads are doing, holds a request
//     up for one knock at most, which takes under a millisecond.
//  2. A worker that is computing or blocked gets nothing until it is free.
//  3. A page that first waits for a database and then renders is confirmed before
//     it has cost anything, so too many could start. That ends in a slow knock, and
//     under overload they then start only as fast as they can be computed (pace.go).
type Target struct {
	// Value is the caller's own record of the worker.
	Value any

	index      int
	background bool // it gets only jobs; see background.go
	probe      Probe
	place      targetPlace

	awaited         int // requests whose replies have not begun
	inside          int
	insideCost      time.Duration
	unconfirmed     list[Flight] // oldest first
	unconfirmedCost time.Duration
	lastEventAt     time.Duration // when a request last started or ended

	knock   knock
	lagging bool    // its last knock waited as long as the allowance
	suspect bool    // it could not be reached, and has not answered a knock since
	heldBy  *Flight // whose open reply may be keeping it from other requests
	pace    pace
	window  window
	jobs    targetJobs

	// These are used without the dispatcher's lock.
	sent  atomic.Uint64 // how many requests have been written to it
	clock clock
}

// knock is the one that a target has yet to answer, if any.
type knock struct {
	pending bool
	since   time.Duration
	cpu     time.Duration // the worker's clock then
	// freed counts the requests that have ended meanwhile and not been replaced. Some
	// servers, such as puma, keep a thread for the connection that it has just served,
	// and would sit idle with the knock waiting for that thread.
	freed int
}

// needsKnock reports whether the worker must show itself before it gets more.
func (t *Target) needsKnock(now time.Duration) bool {
	doubtful := t.unconfirmed.len >= doubtfulCount && (t.lagging || now-t.unconfirmed.first().since >= allowance)
	return t.suspect || t.heldBy != nil || t.unconfirmedCost >= allowance || doubtful && !t.pace.governs(now) && t.knock.freed == 0
}

// keepsKnockWaiting reports whether the worker is known to be behind.
func (t *Target) keepsKnockWaiting(now time.Duration) bool {
	return t.knock.pending && now-t.knock.since >= slowKnock && (t.knock.freed == 0 || t.pace.governs(now)) ||
		t.jobs.mayBlock > 0 && t.silence(now) >= 2*jobAllowance
}

func (t *Target) start(f *Flight, now time.Duration) {
	f.endsRest = t.inside == 0 && now-t.lastEventAt >= allowance
	t.knock.freed = max(t.knock.freed-1, 0)
	t.inside++
	t.insideCost += f.cost
	t.unconfirmed.pushBack(&f.inUnconfirmed, f)
	if f.unconfirmedCost = f.cost; t.pace.governs(now) {
		// The pace looks after the late part. To wait for knocks as well would leave
		// the worker idle a little later, when that part is due.
		f.unconfirmedCost = f.route.cost.early.mean
	}
	t.unconfirmedCost += f.unconfirmedCost
	t.lastEventAt = now
	t.pace.charge(f.route.cost.measured(), now)
	t.chargeJobs(f, now)
}

// replied confirms f and all that started before it.
func (t *Target) replied(f *Flight) {
	if f.mayHoldWorker {
		t.heldBy = f
	}
	for f.inUnconfirmed.linked() {
		t.confirm(t.unconfirmed.first())
	}
}

// knocked takes the answer to a knock, which was made when the given number of
// requests had been sent.
func (t *Target) knocked(sent uint64, alive bool, each load, now time.Duration) {
	t.knock.pending, t.knock.freed, t.suspect = false, 0, !alive
	for f := range t.unconfirmed.all(false) {
		if n := f.sentAs.Load(); n != 0 && n <= sent {
			t.confirm(f)
		}
	}
	if t.heldBy != nil && t.heldBy.sentAs.Load() <= sent {
		t.heldBy = nil
	}
	waited := now - t.knock.since
	t.lagging = waited >= allowance
	if waited >= slowKnock {
		t.pace.slowKnock(waited, t.clock.latest()-t.knock.cpu, each, now)
	}
}

func (t *Target) confirm(f *Flight) {
	t.forget(f)
	t.window.count(&f.route.cost.early, &t.clock)
}

func (t *Target) forget(f *Flight) {
	if f.inUnconfirmed.linked() {
		t.unconfirmed.remove(&f.inUnconfirmed)
		t.unconfirmedCost -= f.unconfirmedCost
		if f.request.Lane != nil {
			t.jobs.unconfirmed--
			t.jobs.unconfirmedTurns -= f.turn
		}
	}
}

func (t *Target) finish(f *Flight, outcome Outcome, now time.Duration) {
	t.forget(f)
	if t.heldBy == f && outcome != Streaming {
		t.heldBy = nil
	}
	if outcome == Unreached {
		t.suspect = true
	} else {
		t.window.count(&f.route.cost.late, &t.clock)
	}
	if t.knock.pending {
		t.knock.freed++
	}
	t.inside--
	t.insideCost -= f.cost
	t.lastEventAt = now
	t.pace.owed = min(t.pace.owed, t.insideCost) // Only what is inside can still be owed.
	t.jobs.pace.owed = min(t.jobs.pace.owed, t.insideCost)
}
