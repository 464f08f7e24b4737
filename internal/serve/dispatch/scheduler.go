package dispatch

import (
	"hash/maphash"
	"math"
	"slices"
	"time"
)

// reviewInterval is how often the scheduler acts on the mere passing of time: it
// refuses the late, reads the trends, and looks again at workers it passed over.
const reviewInterval = 20 * time.Millisecond

// scheduler is the state machine behind Dispatcher. Times are offsets from any
// fixed moment, and never go back.
//
//  1. A flight is queued, then running or refused, and decide is called once when
//     it stops being queued for either.
//  2. After any method returns, no queued flight could start on a candidate.
//  3. While flights are queued or jobs.needReview, advance must be called at reviewAt.
//  4. Each call of knock must be followed, later, by one of knocked.
type scheduler struct {
	cpus    float64
	maxWait time.Duration
	decide  func(*Flight)
	knock   func(*Target)

	routes     *routes
	queue      queue
	ceiling    ceiling
	targets    targets
	jobs       jobs
	background background

	opened   bool // a worker has been ready
	reviewAt time.Duration
	tallies  tallies
}

func newScheduler(cfg Config, decide func(*Flight), knock func(*Target)) *scheduler {
	return &scheduler{
		cpus: cfg.CPUs, maxWait: cfg.MaxWait, decide: decide, knock: knock,
		routes: newRoutes(), ceiling: ceiling{limit: cfg.MaxInflight}, targets: targets{seed: maphash.MakeSeed()},
		jobs: jobs{descriptors: math.MaxInt}, background: background{quota: cfg.Quota, jobTimeout: cfg.JobTimeout},
	}
}

func (s *scheduler) addTarget(t *Target, now time.Duration) {
	if t.background {
		s.background.all = append(s.background.all, t)
		s.advance(now)
		return
	}
	if len(s.targets.all) == 0 {
		// Having waited for a worker is no sign of overload.
		for l := range s.queue.allLists() {
			l.trend.floodedUntil = 0
			l.trend.restart(s.queue.totals, now)
			for f := range l.flights.all(false) {
				f.since = now
			}
		}
	}
	s.opened = true
	s.targets.add(t)
	s.advance(now)
}

func (s *scheduler) removeTarget(t *Target, now time.Duration) {
	s.targets.remove(t)
	s.background.all = slices.DeleteFunc(s.background.all, func(other *Target) bool { return other == t })
	s.advance(now)
}

// arrive starts f if it can, and otherwise queues it.
func (s *scheduler) arrive(f *Flight, now time.Duration) {
	if f.request.Lane != nil {
		s.arriveJob(f, now)
		return
	}
	s.advance(now) // Those who are waiting go first.
	s.jobs.readersUntil = now + quickMemory
	f.route = s.routes.find(f.request.Writes, f.request.Path, now)
	f.since, f.cost = now, f.route.cost.mean()
	s.queue.totals.unserved++
	s.tallies.arrived(f.route.cost.measured(), now)
	if t := s.place(f, now); t != nil {
		s.start(f, t, now)
		return
	}

	route := s.queue.add(f, now)
	for overfull(route, s.cpus) {
		s.refuse(route.victim(), now)
	}
	if s.queue.len() > maxQueued {
		s.refuse(s.queue.root.victim(), now)
	}
	s.advance(now)
}

// replied says that the head of f's reply has come.
func (s *scheduler) replied(f *Flight, now time.Duration) {
	if f.state != running {
		return
	}
	if f.inUnconfirmed.linked() {
		f.target.noteTurn(0, now)
	}
	s.noteProgress(f.target, now)
	if lane := f.request.Lane; lane != nil {
		lane.window.begun = true
	} else if s.stopAwaiting(f) {
		f.route.saturation.replied(f.since, now)
		f.route.noteLatency(now - f.since)
	}
	f.target.replied(f)
	s.targets.reconsider(f.target)
	s.advance(now)
}

// finish ends f, in whatever state it is.
func (s *scheduler) finish(f *Flight, outcome Outcome, now time.Duration) {
	switch lane := f.request.Lane; {
	case f.state == refused || f.state == ended:
		return
	case lane != nil && f.state == running:
		s.finishJob(f, outcome, now)
		return
	case lane != nil:
		lane.waiting.remove(&f.inList)
	case f.state == queued:
		s.queue.remove(f)
		s.tallies.Left++
	default:
		if s.stopAwaiting(f) {
			f.route.saturation.lost()
		}
		if outcome == Served || outcome == Streaming {
			f.route.countServed()
		}
		s.ceiling.leave(f)
		f.target.finish(f, outcome, now)
		s.targets.reconsider(f.target)
	}
	f.state = ended
	s.advance(now)
}

// knocked takes t's answer to a knock, made when sent requests had been sent to it.
func (s *scheduler) knocked(t *Target, sent uint64, alive bool, now time.Duration) {
	workers := float64(max(len(s.targets.all), 1))
	if f := t.unconfirmed.first(); f != nil && f.since <= t.knock.since {
		t.noteTurn(t.knock.since, now)
	}
	s.noteProgress(t, now)
	t.knocked(sent, alive, load{cpus: s.cpusEach(), offered: s.tallies.offeredCPUs() / workers}, now)
	t.sampleUpkeep(s.cpusEach(), now)
	if alive {
		s.targets.reconsider(t)
	} else {
		s.targets.passOver(t) // It is knocked again after the next review.
	}
	s.advance(now)
}

// advance does the review if that is due, and starts what can start.
func (s *scheduler) advance(now time.Duration) {
	if now >= s.reviewAt {
		s.reviewAt = now + reviewInterval
		s.review(now)
	}
	s.startDueJobs(now)
	limit := NoLimit
	for limit == NoLimit && s.queue.len() > 0 {
		limit = s.startNext(now)
	}
	s.tallies.limitedBy(limit, now)
	if len(s.jobs.lanes) > 0 {
		s.startSpareJobs(now)
	}
}

func (s *scheduler) review(now time.Duration) {
	for _, t := range s.targets.all {
		if !t.place.isCandidate {
			s.targets.reconsider(t)
		}
	}
	if s.tallies.limit == Ceiling || s.tallies.limit == Memory {
		s.ceiling.parkSlowCallers()
	}
	if len(s.jobs.lanes) > 0 {
		s.reviewJobs(now)
	}
	if !s.opened {
		return
	}
	s.queue.review(s.maxWait, now)
	for l := range s.queue.allLists() {
		for f := range l.flights.all(false) {
			if now-f.since < l.patience(f, s.maxWait) {
				break
			}
			s.refuse(f, now)
		}
	}
}

// startNext starts the request whose turn it is, or returns what holds them all.
func (s *scheduler) startNext(now time.Duration) Limit {
	if len(s.targets.all) == 0 {
		return NoWorker
	}
	// Asking the routes first spares a search through thousands who cannot start.
	var limit Limit
	for r := range s.queue.routes.all(false) {
		if limit = s.holds(r, now); limit == NoLimit {
			break
		}
	}
	if limit != NoLimit {
		return limit
	}
	if s.targets.best() == nil {
		return Busy
	}
	f := s.queue.root.next(func(f *Flight) bool {
		// One who can go to any worker keeps its turn, even if none can take it yet.
		return s.holds(f.route, now) == NoLimit && (f.request.Affinity == 0 || s.place(f, now) != nil)
	})
	if f == nil && s.freest(0, now) != nil {
		return Sticky
	}
	var t *Target
	if f != nil {
		t = s.place(f, now)
	}
	if t == nil {
		return Busy
	}
	s.queue.take(f)
	s.start(f, t, now)
	return NoLimit
}

// holds returns what keeps r's requests from starting on any worker.
func (s *scheduler) holds(r *route, now time.Duration) Limit {
	if r.saturation.holds() {
		return Saturated
	}
	return s.ceiling.holds(r, len(s.targets.all), now)
}

// place returns the worker that can start f now, or nil.
func (s *scheduler) place(f *Flight, now time.Duration) *Target {
	if s.holds(f.route, now) != NoLimit {
		return nil
	}
	if f.request.Affinity == 0 {
		return s.freest(f.cost, now)
	}
	if t := s.targets.home(f.request.Affinity); t != nil && t.place.isCandidate && s.canTake(t, f.cost, now) {
		return t
	}
	return nil
}

// freest returns the least loaded worker that can take a request of that cost, or nil.
func (s *scheduler) freest(cost, now time.Duration) *Target {
	t := s.targets.best()
	for t != nil && !s.canTake(t, cost, now) {
		t = s.targets.best()
	}
	return t
}

// canTake reports whether t, for which there is a request, can take one. If not, t
// is passed over, and knocked if that could help.
func (s *scheduler) canTake(t *Target, cost, now time.Duration) bool {
	needsKnock, paced := t.needsKnock(now), t.pace.holds(cost, now)
	if !needsKnock && !paced && !t.keepsKnockWaiting(now) {
		return true
	}
	if !t.knock.pending && (needsKnock || now-t.knock.since >= reviewInterval) {
		s.knockOn(t, now)
	}
	s.targets.passOver(t)
	return false
}

func (s *scheduler) knockOn(t *Target, now time.Duration) {
	t.knock = knock{pending: true, since: now, cpu: t.clock.latest()}
	s.knock(t)
}

func (s *scheduler) start(f *Flight, t *Target, now time.Duration) {
	waited := now - f.since
	f.state, f.target, f.since, f.cost = running, t, now, f.route.cost.mean()
	f.contended = now < f.route.contendedUntil
	s.queue.totals.started++
	if f.awaited = !f.request.Poll; f.awaited {
		t.awaited++
		t.jobs.pages += f.pageCost()
		f.route.saturation.start(now)
		if f.brief = len(s.jobs.lanes) > 0 && f.route.waitsBriefly(); f.brief {
			t.jobs.brief++
		}
	} else {
		s.queue.totals.unserved--
	}
	s.ceiling.enter(f)
	t.start(f, now)
	s.chargeQuota(f, now)
	s.targets.reconsider(t)
	s.tallies.started(f, waited)
	s.decide(f)
}

// stopAwaiting ends the wait for f's reply, and reports whether there was one.
func (s *scheduler) stopAwaiting(f *Flight) bool {
	if !f.awaited {
		return false
	}
	f.target.jobs.pages -= f.pageCost()
	f.awaited = false
	f.target.awaited--
	if f.brief {
		f.target.jobs.brief--
	}
	s.queue.totals.unserved--
	return true
}

func (s *scheduler) refuse(f *Flight, now time.Duration) {
	f.list.trend.refused++
	if f.list.flooded && f.list.who() != fewCallers {
		f.list.trend.floodedUntil = now + trendMemory
	}
	f.route.contendedUntil = now + trendMemory
	s.queue.remove(f)
	f.state = refused
	s.tallies.Refused++
	s.decide(f)
}
