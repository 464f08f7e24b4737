package dispatch

import (
	"cmp"
	"math"
	"time"
)

const (
	// jobAllowance is how much unconfirmed work a job may be sent behind. It lets short
	// jobs go in bunches, and is all that a reader waits for beyond the job in progress.
	jobAllowance = 5 * time.Millisecond
	// lookahead is how much work is claimed for each worker before it can start, so that
	// the worker does not stand idle during a claim.
	lookahead = 40 * time.Millisecond
	// briefTurns is how many of its own turns a job waits for light pages to end. With three
	// or fewer, the pages that gathered behind the last job are not through by then.
	briefTurns = 5
	// jobsUse is how busy jobs that compute after a wait may keep a worker. Their costs
	// are only estimates, and any excess would pile up inside it.
	jobsUse = 0.95

	// watchInterval is how often a worker with jobs inside is knocked, if nothing else
	// shows that it answers. A job may begin to compute at any moment.
	watchInterval = 50 * time.Millisecond
	// longBlock is how long a job must keep a worker from answering to be kept from readers.
	longBlock = 150 * time.Millisecond
	// forgiveness is what each answer takes off its lane's longest block. So a block of
	// a second is remembered for 200 jobs.
	forgiveness = 5 * time.Millisecond
	// fullUpkeep is the part of a worker's CPU at which its streams are as many as it can carry.
	fullUpkeep = 0.8
)

// targetJobs is what a Target knows of the jobs inside it.
type targetJobs struct {
	stopped bool // it is to be given no more

	inside            list[Flight]
	streams, mayBlock int // of those inside
	unconfirmed       int
	unconfirmedTurns  time.Duration
	pace              pace // which readers' requests fill too

	brief     int           // awaited requests whose routes wait briefly
	pages     time.Duration // the cost of the awaited requests that are heavy
	startedAt time.Duration // when the latest job did

	progressAt time.Duration // when it last answered anything

	// upkeep is the part of its CPU that lately went on work for which no start accounts,
	// such as streams. The rest describe the sample that is being taken.
	upkeep                         float64
	sampledAt, sampledCPU, charged time.Duration
}

// startJob follows start.
func (t *Target) startJob(f *Flight, cpus float64, now time.Duration) {
	j := &t.jobs
	j.inside.pushBack(&f.inSlots, f)
	j.unconfirmed++
	j.startedAt = now
	f.turn = f.request.Lane.turn()
	j.unconfirmedTurns += f.turn
	// A reader may follow a short job in, and so is never queued on account of one.
	t.unconfirmedCost -= f.unconfirmedCost
	if f.unconfirmedCost = 0; f.mayBlock {
		f.unconfirmedCost = allowance
		j.mayBlock++
	}
	t.unconfirmedCost += f.unconfirmedCost
	j.pace.cpus, j.pace.until = jobsUse*cpus, math.MaxInt64
}

// chargeJobs counts a start, of a job or of a request, against what jobs may have.
func (t *Target) chargeJobs(f *Flight, now time.Duration) {
	if l := f.request.Lane; l == nil || !l.streams || l.blocked > 0 {
		t.jobs.pace.charge(f.route.cost.measured(), now)
		t.jobs.charged += f.route.cost.measured()
	}
}

func (t *Target) endJob(f *Flight, outcome Outcome) {
	t.jobs.inside.remove(&f.inSlots)
	t.jobs.streams--
	if f.mayBlock {
		t.jobs.mayBlock--
	}
	if t.heldBy == f {
		t.heldBy = nil
	}
	// Its connection is closed, but the worker may be in the middle of it still.
	t.suspect = t.suspect || outcome == Abandoned
}

// ahead is the unconfirmed work that a new request would wait behind.
func (t *Target) ahead() time.Duration { return t.unconfirmedCost + t.jobs.unconfirmedTurns }

// clearOfJobs reports whether no job is known to be keeping the worker busy.
func (t *Target) clearOfJobs(now time.Duration) bool {
	return !t.jobs.stopped && t.jobs.unconfirmedTurns < jobAllowance && !t.keepsKnockWaiting(now)
}

// unfitFor reports whether the worker should get none of l's jobs, however little it has
// unconfirmed.
func (t *Target) unfitFor(l *Lane) bool {
	j := &t.jobs
	return j.stopped || t.suspect || t.heldBy != nil || j.streams > 0 && (t.lagging || l.streams && j.upkeep >= fullUpkeep)
}

// silence returns for how long the worker has owed an answer to a knock, and given none
// of any kind.
func (t *Target) silence(now time.Duration) time.Duration {
	if !t.knock.pending {
		return 0
	}
	return now - max(t.knock.since, t.jobs.progressAt)
}

// freeFor reports whether one of l's jobs can start on the worker without waiting in it.
func (t *Target) freeFor(l *Lane, now time.Duration) bool {
	return !t.unfitFor(l) && !t.behind() && !t.resumesSoon(l, now) && t.silence(now) < 2*jobAllowance && t.jobs.pace.owedNow(now) < reviewInterval
}

// waitsBriefly reports whether r's requests are light, compute for most of their time, and wait for a
// few milliseconds at most, as for one query.
func (r *route) waitsBriefly() bool {
	cost := r.cost.measured()
	return r.quickest > 0 && cost < pageGuess && r.quickest-cost < min(cost, heavyCost)
}

// noteLatency keeps quickest, which rises slowly so as to follow a route that has slowed.
func (r *route) noteLatency(latency time.Duration) {
	const risesInPartsOf = 1024
	r.quickest = min(latency, cmp.Or(r.quickest+r.quickest/risesInPartsOf, latency))
}

// resumesSoon reports whether the worker is free only for a moment, in the middle of a light
// page that would then wait for the whole of a job. Jobs give way to that for a few turns at most.
func (t *Target) resumesSoon(l *Lane, now time.Duration) bool {
	return t.jobs.brief > 0 && l.turn() >= heavyCost && now-t.jobs.startedAt < briefTurns*l.turn()
}

// behind reports whether the worker must confirm what it has before it gets a job.
func (t *Target) behind() bool { return t.ahead() >= jobAllowance }

// capacityFor returns how many of l's jobs the worker could start within the lookahead.
func (t *Target) capacityFor(l *Lane, now time.Duration) int {
	spare := lookahead - max(t.ahead(), t.jobs.pace.owedNow(now))
	switch {
	case t.unfitFor(l) || t.silence(now) >= lookahead:
		return 0
	case spare <= 0 && !t.freeFor(l, now):
		return 0
	}
	return max(1, int((spare+l.turn()-1)/l.turn()))
}

// knockForJobs knocks on t if the answer could make room for one of l's jobs.
func (s *scheduler) knockForJobs(t *Target, l *Lane, now time.Duration) {
	var useful bool
	switch {
	case t.knock.pending || t.jobs.stopped:
	case t.suspect || t.heldBy != nil:
		useful = now-t.knock.since >= reviewInterval || t.heldBy != nil && !t.suspect
	case t.lagging && t.jobs.streams > 0:
		useful = true
	case t.behind():
		// A job that does not wait is answered as soon as a knock would be, and for nothing.
		soon := 2 * (l.cost() + jobAllowance)
		repliesSoon := !l.mayBlock() && l.window.usual < l.cost()+jobAllowance && t.jobs.unconfirmed == t.unconfirmed.len
		useful = !repliesSoon || now-t.unconfirmed.first().since >= soon
	}
	if useful {
		s.knockOn(t, now)
	}
}

// needsWatching reports whether it is time to check that no job has blocked the worker.
func (t *Target) needsWatching(now time.Duration) bool {
	j := &t.jobs
	return j.inside.len > 0 && !t.knock.pending && now-t.knock.since >= watchInterval &&
		(j.streams > 0 || now-max(j.progressAt, j.inside.first().since) >= watchInterval)
}

// noteTurn takes the news that t has got past its unconfirmed work, which it could have
// shown at any time from the one given.
func (t *Target) noteTurn(from, now time.Duration) {
	f := t.unconfirmed.first()
	if f == nil || f.request.Lane == nil {
		return
	}
	l := f.request.Lane
	if l.occupied = now - max(from, f.since, t.jobs.progressAt); l.occupied < reviewInterval || t.background {
		l.occupied = 0
	}
}

// reprice charges t for the jobs of l inside it, which have turned out to cost far more
// than was expected when they started.
func (t *Target) reprice(l *Lane, now time.Duration) {
	for f := range t.jobs.inside.all(false) {
		if more := l.cost() - f.cost; f.request.Lane == l && f.awaited && more > 0 {
			f.cost += more
			t.insideCost += more
			t.jobs.pace.charge(more, now)
		}
	}
}

// noteProgress takes any answer from t, before its effects. If that ends a long silence,
// the lane that is most likely to have caused it is from then on kept away from readers.
func (s *scheduler) noteProgress(t *Target, now time.Duration) {
	silence := t.silence(now)
	t.jobs.progressAt = now
	blocked := t.ownPart(silence)
	if blocked < longBlock || t.jobs.inside.len == 0 {
		return
	}
	if t.jobs.pages >= silence/2 {
		return // Costly pages explain it.
	}
	var culprit *Lane
	for f := range t.jobs.inside.all(false) {
		l := f.request.Lane
		if f.since <= now-silence && (culprit == nil || l.blocked+l.cost() > culprit.blocked+culprit.cost()) {
			culprit = l
		}
	}
	if culprit != nil {
		culprit.blocked = max(culprit.blocked, blocked)
		// A job can block without computing, and then its cost has charged for too little.
		culprit.dueAt = max(culprit.dueAt, now-silence+time.Duration(float64(blocked)/s.share(culprit)))
	}
}

// pageCost is what f adds to its target's jobs.pages.
func (f *Flight) pageCost() time.Duration {
	if f.request.Lane != nil || !f.awaited || f.cost < heavyCost {
		return 0
	}
	return f.cost
}

// sampleUpkeep follows the answer to a knock.
func (t *Target) sampleUpkeep(cpus float64, now time.Duration) {
	j, cpu := &t.jobs, t.clock.latest()
	if j.streams > t.inside && t.unconfirmed.len == 0 && now-t.knock.since < jobAllowance {
		t.window.cpu = max(t.window.cpu, cpu) // What streams use is no route's cost.
	}
	if elapsed := now - j.sampledAt; elapsed >= watchInterval {
		use := float64(max(cpu-j.sampledCPU-j.charged, 0)) / float64(elapsed) / cpus
		j.upkeep, j.sampledAt, j.sampledCPU, j.charged = (j.upkeep+use)/2, now, cpu, 0
	}
}
