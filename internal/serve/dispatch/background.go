package dispatch

import (
	"math"
	"slices"
	"time"
)

const (
	// lastingBacklog is how long a backlog must last to be worth starting workers for, and
	// backgroundIdle how long they are kept once they have nothing to do.
	lastingBacklog = 500 * time.Millisecond
	backgroundIdle = time.Minute

	// startPause is the longest that jobs stand aside for workers that are starting, which
	// would otherwise get next to no CPU time.
	startPause = 10 * time.Second

	// starvedPace is how many times as long a job takes in the background when readers want
	// every CPU. Linux weighs the lowest priority at 15 against 1,024.
	starvedPace = 70
	// A job goes there only if it takes under one part in timeoutParts of its timeout, so
	// that it ends in time even then.
	timeoutParts = 100

	// They are starved if they get under starvedShare of the CPUs for starvedAfter, while
	// they have work. Then they get no jobs for starvedPause.
	starvedShare = jobShare / 2
	starvedAfter = 2 * time.Second
	starvedPause = 15 * time.Second

	// quotaPeriod is the usual time over which the kernel holds a container to its quota.
	quotaPeriod = 100 * time.Millisecond
	// quotaUse is the part of a quota that jobs fill. The rest is for brim itself, and for
	// readers who come late in a period.
	quotaUse = 0.9
)

// background is the workers that run at low priority, and get only jobs.
//
// Nothing can interrupt an event loop, so a reader waits for the rest of any job in its
// worker. The kernel can interrupt a process.
//
//  1. They are wanted while jobs that hold a worker for long have a backlog beside readers.
//  2. Each takes the place of one of the readers' workers for such jobs. So if there is
//     memory for only a few, the jobs still have as many workers as before.
//  3. Under overload they get no jobs, since a starved job could keep a database's locks
//     from readers. Jobs then have their share of the readers' workers. So it is too
//     when another program takes their CPU time.
//  4. A quota on a larger host stops the whole container when it is spent, whatever the
//     priorities. There, jobs start only as fast as readers leave CPU time.
//  5. A worker's delays are mostly the kernel's doing, and are not held against its jobs.
type background struct {
	all []*Target

	quota bool
	spent pace // what all workers have been given to do, against the quota

	jobTimeout time.Duration // zero for none

	wanted      int
	wantedUntil time.Duration
	// expected counts those that are starting too.
	expected      int
	expectedUntil time.Duration

	sample       backgroundSample
	starvedUntil time.Duration
}

// backgroundSample is the state of the background workers at one moment.
type backgroundSample struct {
	at, cpu time.Duration
	workers int
	busy    bool // one was keeping a knock waiting
}

// AddBackground is Add for a worker that runs at low priority. It gets no requests but jobs.
func (d *Dispatcher) AddBackground(index int, probe Probe, value any) *Target {
	return d.add(&Target{Value: value, index: index, probe: probe, background: true})
}

// ExpectBackground says how many there will be once those that are starting are ready.
func (d *Dispatcher) ExpectBackground(count int) {
	defer d.unlock()
	d.scheduler.expectBackground(count, d.lock())
}

func (s *scheduler) expectBackground(count int, now time.Duration) {
	s.background.expected, s.background.expectedUntil = count, now+startPause
	s.advance(now)
}

// BackgroundWanted returns how many workers for AddBackground would be of use. It is meant
// to be asked about once a second.
func (d *Dispatcher) BackgroundWanted() int {
	now := d.lock()
	workers := slices.Clone(d.scheduler.background.all)
	d.unlock()
	for _, t := range workers { // One that is starved sends no reply to prompt this.
		t.readClock(now)
	}
	defer d.unlock()
	return d.scheduler.backgroundWanted(d.lock())
}

// backgroundWanted doubles while the need lasts, since each worker costs a start.
func (s *scheduler) backgroundWanted(now time.Duration) (wanted int) {
	b := &s.background
	s.watchForStarving(now)
	crowds := func(l *Lane) bool { return l.holdsLong() && l.backlogLasts(now) && s.suitsBackground(l, now) }
	if now < s.jobs.readersUntil && slices.ContainsFunc(s.jobs.lanes, crowds) {
		b.wanted, b.wantedUntil = 2*max(len(b.all), 1), now+backgroundIdle
	}
	if now < b.wantedUntil {
		return b.wanted
	}
	for _, t := range b.all {
		if t.jobs.inside.len > 0 || now-t.jobs.startedAt < backgroundIdle {
			wanted++
		}
	}
	return wanted
}

func (s *scheduler) watchForStarving(now time.Duration) {
	b := &s.background
	before, after := b.sample, backgroundSample{at: now, workers: len(b.all)}
	if before.busy && now-before.at < starvedAfter {
		return
	}
	for _, t := range b.all {
		after.cpu += t.clock.latest()
		after.busy = after.busy || t.silence(now) >= watchInterval
	}
	used := after.cpu - before.cpu // It means nothing if a worker has gone, or been replaced.
	if before.busy && after.busy && before.workers == after.workers && used >= 0 && float64(used) < starvedShare*s.cpus*float64(now-before.at) {
		b.starvedUntil = now + starvedPause
	}
	b.sample = after
}

// holdsLong reports whether a reader would notice waiting for one of l's jobs.
func (l *Lane) holdsLong() bool { return l.blocked > 0 || l.route.cost.measured() >= jobAllowance }

func (l *Lane) backlogLasts(now time.Duration) bool {
	return l.backlog && now-l.backlogSince >= lastingBacklog
}

// suitsBackground reports whether l's jobs belong there. A backlog of short ones does too,
// or it would take the CPUs from the long ones. Someone is watching a job that streams.
func (s *scheduler) suitsBackground(l *Lane, now time.Duration) bool {
	timeout := s.background.jobTimeout
	overloaded := s.tallies.offeredCPUs() > readersUse*s.cpus || s.tallies.mainLimit() != NoLimit || now < s.background.starvedUntil
	watched := l.blocked == 0 && (l.streams || !l.window.answered)
	mayTimeOut := timeout > 0 && max(l.cost(), l.blocked) > timeout/timeoutParts
	return !overloaded && !watched && !mayTimeOut && (l.holdsLong() || l.backlogLasts(now))
}

// relieves returns how many of the readers' workers l's jobs leave alone. Jobs that block
// always do, but others would rather share with readers than wait behind those.
func (s *scheduler) relieves(l *Lane, now time.Duration) (count int) {
	b := &s.background
	if now < b.expectedUntil {
		count = max(b.expected-len(b.all), 0)
	}
	if count+len(b.all) == 0 || !s.suitsBackground(l, now) {
		return 0
	}
	for _, t := range b.all {
		if l.blocked > 0 || !t.takenFrom(l, now) {
			count++
		}
	}
	return count
}

// takenFrom reports whether another lane's long job has the worker, though it is l's turn.
func (t *Target) takenFrom(l *Lane, now time.Duration) bool {
	f := t.jobs.inside.first()
	if f == nil || f.request.Lane == l {
		return false
	}
	return f.mayBlock && f.request.Lane.served > l.served || t.silence(now) >= stalledAfter
}

// backgroundFor returns the background workers on which l's jobs may start within the
// time given, and whether it is readers who keep them from the rest.
func (s *scheduler) backgroundFor(l *Lane, within, now time.Duration) (workers []*Target, needed bool) {
	b := &s.background
	if len(b.all) == 0 || !s.suitsBackground(l, now) {
		return nil, false
	}
	// What is owed must last until the scheduler next looks.
	if s.pacesToQuota(now) && b.spent.owedNow(now+within+reviewInterval) > 0 {
		return nil, true
	}
	return b.all, false
}

// backgroundCapacity is capacityOf, but for no more jobs than a quota would let start.
func (s *scheduler) backgroundCapacity(workers []*Target, l *Lane, now time.Duration) int {
	count := s.capacityOf(workers, l, now)
	if s.pacesToQuota(now) {
		return min(count, 1+int(s.cpus*float64(lookahead)/float64(l.cost())))
	}
	return count
}

func (s *scheduler) pacesToQuota(now time.Duration) bool {
	return s.background.quota && now < s.jobs.readersUntil
}

// chargeQuota counts a start, of a job or of a request, on any worker.
func (s *scheduler) chargeQuota(f *Flight, now time.Duration) {
	if b := &s.background; b.quota && len(b.all) > 0 {
		b.spent.cpus, b.spent.until = quotaUse*s.cpus, math.MaxInt64
		b.spent.charge(f.route.cost.measured(), now)
	}
}

// reviewQuota forgets what was used in earlier periods, as the kernel does.
func (s *scheduler) reviewQuota(now time.Duration) {
	most := time.Duration(s.cpus * float64(quotaPeriod))
	for t := range s.workers {
		most += t.insideCost
	}
	spent := &s.background.spent
	spent.owed, spent.owedAt = min(spent.owedNow(now), most), now
}

// ownPart returns how much of a silence the worker's own work accounts for.
func (t *Target) ownPart(silence time.Duration) time.Duration {
	if !t.background {
		return silence
	}
	return min(silence, max(t.clock.latest()-t.knock.cpu, silence/starvedPace))
}

// workers yields the readers' workers, and then those in the background.
func (s *scheduler) workers(yield func(*Target) bool) {
	for _, row := range [...][]*Target{s.targets.all, s.background.all} {
		for _, t := range row {
			if !yield(t) {
				return
			}
		}
	}
}
