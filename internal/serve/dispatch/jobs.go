package dispatch

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// jobShare is the part of the CPUs that jobs keep however many readers come.
	jobShare = 0.1
	// maxJobWait is how long a claimed job may wait here. Then it is better off in the
	// hub, where another replica can take it.
	maxJobWait = time.Second

	// quickMemory is how long a request, or a job that does not block, shows that more
	// will come. Until then, workers are kept clear of jobs that do block.
	quickMemory = time.Minute
	// readersUse is how busy readers may keep the workers that are kept clear for them.
	readersUse = 0.8
	// spareShare is the part of the CPU time that readers leave which blocking jobs get,
	// when readers need every worker. In the rest, the readers' queue drains.
	spareShare = 0.5

	// slotSize is how much payload counts as one more job in flight. brim and the app
	// each hold a copy.
	slotSize = 64 << 10
	// descriptorsPerJob leaves readers half of brim's file descriptors. A job may take three:
	// one to its worker, its follower's, and one to a hub outside brim for that follower.
	descriptorsPerJob = 6
)

// jobs is the scheduler's record of all lanes.
//
// Jobs are in none of the readers' lists, trends, tallies or slots, so that no backlog
// looks like overload. They meet readers only in the workers (jobtarget.go).
//
//  1. A job starts when no reader waits and a worker has next to nothing to do.
//  2. One that is due, by jobShare, starts on any worker that a reader could have.
//  3. Jobs that may block a worker start only on those that readers can spare.
//  4. Of several lanes, the one that has had least CPU time goes first.
//  5. Workers in the background come before all these (background.go).
type jobs struct {
	lanes     []*Lane
	byService []*Lane // the same, least served first
	// served is how much the lane of the latest job had been served before it. A lane that
	// has been idle starts from there, and so saves nothing up (start-time fair queueing).
	served time.Duration

	running, slots int
	descriptors    int // how many jobs brim has file descriptors for

	// These say until when readers, and jobs that do not block, are taken to be about.
	readersUntil, quickJobsUntil time.Duration
}

func (s *scheduler) addLane(name string) *Lane {
	l := &Lane{name: name, opened: make(chan struct{}, 1), route: route{cost: newEstimate(pageGuess)}}
	s.jobs.lanes, s.jobs.byService = append(s.jobs.lanes, l), append(s.jobs.byService, l)
	return l
}

// needReview reports whether the mere passing of time can change anything for jobs.
func (j *jobs) needReview() bool {
	return j.running > 0 || slices.ContainsFunc(j.lanes, func(l *Lane) bool { return l.wantsRoom || l.waiting.len > 0 })
}

func (s *scheduler) arriveJob(f *Flight, now time.Duration) {
	l := f.request.Lane
	l.expected, l.lastSize = max(l.expected-1, 0), f.request.Size
	f.route, f.since = &l.route, now
	l.waiting.pushBack(&f.inList, f)
	s.advance(now)
}

func (s *scheduler) reviewJobs(now time.Duration) {
	for _, l := range s.jobs.lanes {
		for f := l.waiting.first(); f != nil && now-f.since >= maxJobWait; f = l.waiting.first() {
			l.waiting.remove(&f.inList)
			f.state = refused
			s.decide(f)
		}
		l.window.review(l.hold == HoldWindow && l.contends(), len(s.targets.all), now)
	}
	s.reviewQuota(now)
	for t := range s.workers {
		if t.needsWatching(now) {
			s.knockOn(t, now)
		}
	}
}

// startDueJobs starts the jobs that go ahead of readers.
func (s *scheduler) startDueJobs(now time.Duration) {
	for _, l := range s.jobs.byService {
		for l.waiting.len > 0 && s.isDue(l, now) {
			if room, _ := s.bound(l); room == 0 {
				break
			}
			workers, _ := s.workersFor(l, now)
			t := leastBurdened(workers, func(t *Target) bool { return t.clearOfJobs(now) && t.place.isCandidate && s.canTake(t, 0, now) })
			if t == nil {
				break
			}
			s.startJob(l, t, now)
		}
	}
}

// startSpareJobs starts jobs in what readers leave, and tells the lanes that have room again.
func (s *scheduler) startSpareJobs(now time.Duration) {
	for started := true; started; {
		slices.SortStableFunc(s.jobs.byService, func(a, b *Lane) int { return cmp.Compare(a.served, b.served) })
		started = slices.ContainsFunc(s.jobs.byService, func(l *Lane) bool { return l.waiting.len > 0 && s.startSpareJob(l, now) })
	}
	for _, l := range s.jobs.byService {
		if l.wantsRoom && s.room(l, now) > 0 {
			l.wantsRoom = false
			select {
			case l.opened <- struct{}{}:
			default:
			}
		}
	}
}

func (s *scheduler) startSpareJob(l *Lane, now time.Duration) bool {
	background, shared, busy := s.spareWorkers(l, 0, now)
	free := func(t *Target) bool {
		s.knockForJobs(t, l, now)
		return t.freeFor(l, now)
	}
	t := leastBurdened(background, free)
	if t == nil {
		t = leastBurdened(shared, free)
	}
	room, hold := s.bound(l)
	switch {
	case t == nil:
		l.hold = busy
	case room == 0:
		l.noteHold(hold)
	default:
		s.startJob(l, t, now)
		return true
	}
	return false
}

func leastBurdened(workers []*Target, able func(*Target) bool) (best *Target) {
	for _, t := range workers {
		if !able(t) {
			continue
		}
		// Jobs that wait or stream are no burden now, but will use their worker later. In the
		// background the first of equals is taken, so that those which are not needed stay idle.
		if best == nil || t.jobs.inside.len < best.jobs.inside.len || t.jobs.inside.len == best.jobs.inside.len && !t.background && t.lessBurdened(best) {
			best = t
		}
	}
	return best
}

// spareWorkers returns the workers on which l's jobs may start within the time given without
// going ahead of readers. hold is for when none is free.
func (s *scheduler) spareWorkers(l *Lane, within, now time.Duration) (background, shared []*Target, hold Hold) {
	background, overQuota := s.backgroundFor(l, within, now)
	shared, needed := s.workersFor(l, now)
	switch {
	case needed && len(shared) > 0:
		return background, nil, HoldReaders
	case overQuota:
		hold = HoldReaders
	case len(background)+len(shared) == 0:
		hold = HoldNoWorkers
	default:
		hold = HoldBusy
	}
	return background, shared, hold
}

// workersFor returns those of the readers' workers that l's jobs may use, and whether
// readers need those too, so that a job may start only when it is due.
func (s *scheduler) workersFor(l *Lane, now time.Duration) (workers []*Target, needed bool) {
	workers = s.targets.all
	relieved := min(s.relieves(l, now), len(workers))
	// Readers who wait for one particular worker have no use for the others.
	needed = s.queue.len() > 0 && s.tallies.limit != Sticky
	readers := now < s.jobs.readersUntil
	if !l.mayBlock() || len(workers) == 0 || !readers && now >= s.jobs.quickJobsUntil {
		return workers[relieved:], needed
	}
	wanted := max(1, int(math.Ceil(s.tallies.offeredCPUs()/(readersUse*s.cpusEach()))))
	kept := min(wanted, len(workers)-int(math.Ceil(jobShare*float64(len(workers)))))
	return workers[max(kept, relieved):], needed || readers && kept < wanted && l.blocked > 0
}

// cpusEach is how much CPU one worker is taken to be able to use.
func (s *scheduler) cpusEach() float64 { return min(1, s.cpus/float64(max(len(s.targets.all), 1))) }

func (s *scheduler) isDue(l *Lane, now time.Duration) bool {
	return now >= l.dueAt && now < s.jobs.readersUntil
}

// share returns the CPUs that l may take ahead of readers.
func (s *scheduler) share(l *Lane) float64 {
	cpus := s.cpusEach() * float64(max(len(s.targets.all), 1))
	share := jobShare * cpus
	if l.blocked > 0 {
		share = max(share, spareShare*(cpus-s.tallies.offeredCPUs()))
	}
	sharers := 1
	for _, other := range s.jobs.lanes {
		if other != l && other.contends() {
			sharers++
		}
	}
	return share / float64(sharers)
}

// bound returns how many more of l's jobs may be in flight however free the workers
// are, and what sets that number.
func (s *scheduler) bound(l *Lane) (room int, hold Hold) {
	free := max(1, min(s.ceiling.limit/2, s.jobs.descriptors)) - s.jobs.slots
	if len(s.jobs.lanes) > 1 {
		free -= l.slots / slotsPerSpare // One queue's stalled jobs must not stop the others.
	}
	each := slotsFor(l.lastSize)
	room, hold = max(free+each-1, 0)/each, HoldCeiling
	if s.ceiling.shortOfMemory {
		room, hold = max(1-s.jobs.running, 0), HoldMemory
	}
	if open := l.window.room(len(s.targets.all)); open < room {
		return open, HoldWindow
	}
	return room, hold
}

func slotsFor(size int) int { return 1 + size/slotSize }

func (l *Lane) noteHold(hold Hold) {
	l.hold = hold
	l.window.held = l.window.held || hold == HoldWindow && l.contends()
}

// askRoom is Lane.Room.
func (s *scheduler) askRoom(l *Lane, backlog bool, now time.Duration) int {
	if backlog && !l.backlog {
		l.backlogSince = now
	}
	l.backlog, l.wantsRoom = backlog, false
	s.advance(now)
	room := s.room(l, now)
	l.wantsRoom = room == 0
	return room
}

// room returns how many more of l's jobs to claim.
func (s *scheduler) room(l *Lane, now time.Duration) int {
	room, hold := s.capacity(l, now)
	// A job that blocks would wait long for its turn, so it is left in the hub until then.
	if room > 0 && l.blocked > 0 && slices.ContainsFunc(s.jobs.lanes, func(other *Lane) bool {
		if other.served >= l.served || !other.contends() {
			return false
		}
		theirs, _ := s.capacity(other, now)
		return theirs > 0
	}) {
		room, hold = 0, HoldOthers
	}
	room = max(room-l.claimed(), 0)
	if room > 0 && !l.contends() {
		hold = NoHold
	}
	l.noteHold(hold)
	return room
}

// capacity returns how many of l's jobs could start within the lookahead, and what sets
// that number.
func (s *scheduler) capacity(l *Lane, now time.Duration) (count int, hold Hold) {
	background, shared, hold := s.spareWorkers(l, lookahead, now)
	count = s.backgroundCapacity(background, l, now) + s.capacityOf(shared, l, now)
	if count == 0 && s.isDue(l, now) {
		if workers, _ := s.workersFor(l, now); slices.ContainsFunc(workers, func(t *Target) bool { return t.clearOfJobs(now) }) {
			count = 1 + int(min(s.share(l), jobShare*s.cpus)*float64(lookahead)/float64(l.turn()))
		}
	}
	if room, why := s.bound(l); room < count {
		return room, why
	}
	return count, hold
}

func (s *scheduler) capacityOf(workers []*Target, l *Lane, now time.Duration) (count int) {
	for _, t := range workers {
		s.knockForJobs(t, l, now)
		count += t.capacityFor(l, now)
	}
	return count
}

func (s *scheduler) startJob(l *Lane, t *Target, now time.Duration) {
	f := l.waiting.first()
	l.waiting.remove(&f.inList)
	f.state, f.target, f.since, f.cost = running, t, now, l.cost()
	f.awaited, f.mayBlock = true, l.mayBlock()
	l.window.awaited++
	f.company = l.window.awaited

	slots := slotsFor(f.request.Size)
	l.running, l.slots = l.running+1, l.slots+slots
	s.jobs.running, s.jobs.slots = s.jobs.running+1, s.jobs.slots+slots

	s.jobs.served = max(l.served, s.jobs.served)
	l.served = s.jobs.served + max(f.cost, l.occupied)
	// What a job takes of spare time counts towards the share, but runs up no debt.
	l.dueAt = min(max(l.dueAt, now-lookahead), now) + time.Duration(float64(max(f.cost, l.occupied))/s.share(l))
	if !f.mayBlock {
		s.jobs.quickJobsUntil = now + quickMemory
	}

	t.start(f, now)
	s.chargeQuota(f, now)
	t.startJob(f, s.cpusEach(), now)
	s.targets.reconsider(t)
	s.decide(f)
}

// finishJob is finish for a running job. One that goes on as a stream stays in flight,
// but is no longer awaited.
func (s *scheduler) finishJob(f *Flight, outcome Outcome, now time.Duration) {
	l, t := f.request.Lane, f.target
	s.noteProgress(t, now)
	if f.awaited {
		f.awaited = false
		l.window.awaited--
		t.finish(f, outcome, now)
		if outcome != Streaming && l.cost() >= max(2*f.cost, heavyCost) {
			t.reprice(l, now)
		}
		t.jobs.streams++
		if f.mayBlock && l.blocked == 0 { // It was only unknown.
			f.mayBlock = false
			t.jobs.mayBlock--
		}
		if outcome == Served || outcome == Streaming {
			l.streams, l.blocked = outcome == Streaming, max(l.blocked-forgiveness, 0)
			l.window.answer(f, l.streams, len(s.targets.all), now)
		}
	}
	if outcome != Streaming {
		f.state = ended
		slots := slotsFor(f.request.Size)
		l.running, l.slots = l.running-1, l.slots-slots
		s.jobs.running, s.jobs.slots = s.jobs.running-1, s.jobs.slots-slots
		t.endJob(f, outcome)
	}
	s.targets.reconsider(t)
	s.advance(now)
}
