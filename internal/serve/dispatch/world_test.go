package dispatch

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// source is a stream of requests, and what became of those that arrived after
// the world's warm-up.
type source struct {
	path        string // each %d becomes a fresh number, and each %s a fresh word
	page        page
	vary        func(p *page, random *rand.Rand, elapsed time.Duration) // changes each request's page
	rate        float64                                                 // Poisson arrivals a second
	burst       int                                                     // arrivals at once, at from
	connections int                                                     // callers who ask again as soon as they have an answer
	from, until time.Duration
	patience    time.Duration // after which a caller leaves; zero for never
	standing    Standing
	laterStand  *Standing // the standing once any request has been served
	caller      uint64    // zero for a new one each time
	handshake   bool
	poll        bool

	// A source with a backlog is a queue of jobs, which are claimed as its lane has room.
	backlog   int
	streamFor time.Duration // how long a job's reply goes on after its answer
	lane      *Lane
	claim     struct {
		max  int
		ends time.Duration
	}
	ready int // jobs in the hub

	nextAt           time.Duration
	everServed       bool
	offered, refused int
	latencies        []time.Duration
	slowestRefusal   time.Duration
}

func (s *source) within(limit time.Duration) (count int) {
	for _, latency := range s.latencies {
		if latency <= limit {
			count++
		}
	}
	return count
}

func (s *source) percentile(p int) time.Duration {
	if len(s.latencies) == 0 {
		return time.Hour
	}
	slices.Sort(s.latencies)
	return s.latencies[(len(s.latencies)-1)*p/100]
}

// world runs a scheduler against imitated workers in imitated time.
type world struct {
	t       *testing.T
	s       *scheduler
	plain   bool // requests go to the workers in turn, as under node:cluster
	servers []*server
	visits  map[*Flight]*visit
	leaving []*visit // of callers whose patience is limited, by arrival
	random  *rand.Rand
	now     time.Duration
	began   time.Duration
	warmUp  time.Duration
	serial  uint64
	again   []*source
	streams []*visit // jobs whose replies go on, by their end

	kernel *kernel // nil if every server has a CPU of its own

	mostInside, knocks int
}

func newWorld(t *testing.T, cfg Config, servers ...*server) *world {
	w := &world{t: t, servers: servers, visits: map[*Flight]*visit{}, random: rand.New(rand.NewPCG(1, 2)), now: time.Second}
	cfg.MaxWait, cfg.MaxInflight, cfg.CPUs = DefaultMaxWait, cmp.Or(cfg.MaxInflight, 1<<15), cmp.Or(cfg.CPUs, 2)
	w.s = newScheduler(cfg, w.decided, w.knock)
	for i, s := range servers {
		s.target = &Target{Value: s, index: i, probe: s}
		w.s.addTarget(s.target, w.now)
	}
	return w
}

func twoWorkers(t *testing.T) *world { return newWorld(t, Config{}, eventLoop(), eventLoop()) }

// use returns the part of two CPUs that the servers used over a run.
func (w *world) use(run time.Duration) float64 {
	return (w.servers[0].used + w.servers[1].used).Seconds() / 2 / run.Seconds()
}

func (w *world) knock(t *Target) {
	w.knocks++
	s := t.Value.(*server)
	s.receive(&visit{knock: true, sent: t.sent.Load()}, w.now)
}

func (w *world) decided(f *Flight) {
	v := w.visits[f]
	if f.state == refused {
		v.source.ready++
		if v.arrivedAt >= w.warmUp {
			v.source.refused++
			v.source.slowestRefusal = max(v.source.slowestRefusal, w.now-v.arrivedAt)
		}
		w.end(v)
		return
	}
	if f.endsRest {
		f.target.endRest()
	}
	f.Sent()
	f.target.Value.(*server).receive(v, w.now)
}

func (w *world) end(v *visit) {
	delete(w.visits, v.flight)
	if v.source.connections > 0 {
		w.again = append(w.again, v.source)
	}
}

func (w *world) arrive(s *source) {
	w.serial++
	word := strings.Map(func(r rune) rune { return r - '0' + 'a' }, fmt.Sprint(w.serial))
	path := strings.NewReplacer("%d", fmt.Sprint(w.serial), "%s", word).Replace(s.path)
	f := &Flight{request: Request{Path: path, Standing: s.standing, Caller: cmp.Or(s.caller, 1000+w.serial), Poll: s.poll, Handshake: s.handshake, Lane: s.lane}}
	if s.everServed && s.laterStand != nil {
		f.request.Standing = *s.laterStand
	}
	v := &visit{flight: f, source: s, page: s.page, arrivedAt: w.now}
	if s.vary != nil {
		s.vary(&v.page, w.random, w.now-w.began)
	}
	w.visits[f] = v
	if s.patience > 0 {
		w.leaving = append(w.leaving, v)
	}
	if w.now >= w.warmUp {
		s.offered++
	}
	if w.plain {
		w.servers[w.serial%uint64(len(w.servers))].receive(v, w.now)
	} else {
		w.s.arrive(f, w.now)
	}
}

// run offers the sources for warmUp and then for measured, and lets the last
// requests end. Sources' times count from the start of the run.
func (w *world) run(warmUp, measured time.Duration, sources ...*source) {
	w.began, w.warmUp = w.now, w.now+warmUp
	for end := w.warmUp + measured; w.now < end; w.tick() {
		for _, s := range sources {
			w.offer(s, w.now-w.began)
		}
		if len(w.again) > 0 {
			s := w.again[0]
			w.again = w.again[1:]
			w.arrive(s)
		}
	}
	for end := w.now + 12*time.Second; len(w.visits) > 0 && w.now < end; {
		w.tick()
	}
	w.again = nil
	for _, s := range sources {
		w.t.Logf("%-14s offered %5d, served %5d, in 1 s %5d, refused %5d, p50 %v, p99 %v", s.path,
			s.offered, len(s.latencies), s.within(time.Second), s.refused, s.percentile(50), s.percentile(99))
	}
}

func (w *world) offer(s *source, elapsed time.Duration) {
	if s.backlog > 0 {
		w.claimJobs(s, elapsed)
		return
	}
	if elapsed == s.from {
		for range s.burst + s.connections {
			w.arrive(s)
		}
		s.nextAt = elapsed
	}
	for s.rate > 0 && elapsed >= max(s.from, s.nextAt) && (s.until == 0 || elapsed < s.until) {
		w.arrive(s)
		s.nextAt += time.Duration(w.random.ExpFloat64() / s.rate * float64(time.Second))
	}
}

func (w *world) tick() {
	w.now += step
	inside := 0
	for _, s := range w.kernel.schedule(w) {
		for _, v := range s.advance(w.now) {
			w.answered(s, v)
		}
		inside += s.inside
	}
	w.mostInside = max(w.mostInside, inside)
	for len(w.leaving) > 0 && w.now-w.leaving[0].arrivedAt >= w.leaving[0].source.patience {
		// Like Node, a worker hangs up at once, and goes on with the work.
		if v := w.leaving[0]; w.visits[v.flight] != nil {
			w.end(v)
			if !w.plain {
				w.s.finish(v.flight, Abandoned, w.now)
			}
		}
		w.leaving = w.leaving[1:]
	}
	for len(w.streams) > 0 && w.now >= w.streams[0].wakeAt {
		w.s.finish(w.streams[0].flight, Served, w.now)
		w.streams = w.streams[1:]
	}
	if (w.s.queue.len() > 0 || w.s.jobs.needReview()) && w.now >= w.s.reviewAt {
		w.s.advance(w.now)
	}
}

func (w *world) answered(s *server, v *visit) {
	s.target.readClock(w.now)
	if v.knock {
		w.s.knocked(s.target, v.sent, true, w.now)
		return
	}
	if w.visits[v.flight] == nil {
		return
	}
	v.source.everServed = true
	if v.arrivedAt >= w.warmUp {
		v.source.latencies = append(v.source.latencies, w.now-v.arrivedAt)
	}
	w.end(v)
	if !w.plain {
		w.s.replied(v.flight, w.now)
		outcome := Served
		if v.source.streamFor > 0 {
			outcome, v.wakeAt = Streaming, w.now+v.source.streamFor
			w.streams = append(w.streams, v)
		}
		w.s.finish(v.flight, outcome, w.now)
	}
}

func atLeast[T int | float64 | time.Duration](t *testing.T, what string, got, want T) {
	t.Helper()
	if got < want {
		t.Errorf("%s: got %v, want at least %v", what, got, want)
	}
}

func atMost[T int | float64 | time.Duration](t *testing.T, what string, got, want T) {
	t.Helper()
	if got > want {
		t.Errorf("%s: got %v, want at most %v", what, got, want)
	}
}
