package dispatch

import (
	"math/rand/v2"
	"testing"
	"time"
)

const (
	endless   = 1 << 30
	claimTime = 3 * ms
)

// claimJobs imitates a queue.Worker: one claim at a time, for as many as there is room for.
func (w *world) claimJobs(s *source, elapsed time.Duration) {
	if s.lane == nil {
		s.lane = w.s.addLane(s.path)
	}
	if elapsed == s.from {
		s.ready, s.claim.ends = s.backlog, w.now+claimTime
	}
	if s.claim.max > 0 && s.ready > 0 && w.now >= s.claim.ends {
		got := min(s.claim.max, s.ready)
		s.ready, s.claim.max = s.ready-got, 0
		s.lane.expected += got
		for range got {
			w.arrive(s)
		}
	}
	if s.claim.max == 0 && !s.lane.wantsRoom {
		s.claim.max, s.claim.ends = min(w.s.askRoom(s.lane, s.ready > 0, w.now), 256), w.now+claimTime
	}
}

func jobsOf(p page) *source { return &source{path: "jobs", page: p, backlog: endless} }

// cpusOf returns the CPUs that a source's answers took over a span.
func cpusOf(s *source, over time.Duration) float64 {
	return float64(len(s.latencies)) * float64(s.page.cpu) / float64(over)
}

func TestJobsAloneFillTheWorkers(t *testing.T) {
	for name, p := range map[string]page{
		"short":             {cpu: 500 * time.Microsecond},
		"20 ms":             {cpu: 20 * ms},
		"100 ms":            {cpu: 100 * ms},
		"500 ms":            {cpu: 500 * ms},
		"wait then compute": {before: 200 * ms, cpu: 20 * ms},
		"compute then wait": {cpu: 20 * ms, after: 200 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			jobs := jobsOf(p)
			twoWorkers(t).run(2*second, 5*second, jobs)
			least := 1.75
			if p.before > 0 {
				least = 1.5 // None starts while others compute, so they come to run in bunches.
			}
			atLeast(t, "CPUs used", cpusOf(jobs, 5*second), least)
			atMost(t, "jobs given back", jobs.refused, 0)
			atMost(t, "time from the claim to the end", jobs.percentile(99), p.before+p.cpu+p.after+150*ms)
		})
	}
}

func TestReadersHardlyNoticeABacklog(t *testing.T) {
	oneLongInTwenty := func(p *page, random *rand.Rand, _ time.Duration) {
		if random.IntN(20) == 0 {
			p.cpu = second
		}
	}
	for name, c := range map[string]struct {
		jobs          source
		rate          float64 // of pages that take 20 ms
		median, worst time.Duration
		use           float64
	}{
		"short":                  {source{page: page{cpu: 500 * time.Microsecond}}, 50, 6 * ms, 30 * ms, 0.9},
		"20 ms":                  {source{page: page{cpu: 20 * ms}}, 50, 15 * ms, 40 * ms, 0.95},
		"500 ms":                 {source{page: page{cpu: 500 * ms}}, 15, 5 * ms, 80 * ms, 0.6},
		"3 s":                    {source{page: page{cpu: 3 * second}}, 15, 5 * ms, 80 * ms, 0.6},
		"500 ms at half load":    {source{page: page{cpu: 500 * ms}}, 50, 20 * ms, 250 * ms, 0.65},
		"wait then 20 ms":        {source{page: page{before: 200 * ms, cpu: 20 * ms}}, 50, 30 * ms, 150 * ms, 0.8},
		"wait then 500 ms":       {source{page: page{before: 200 * ms, cpu: 500 * ms}}, 15, 5 * ms, 80 * ms, 0.5},
		"wait, 500 ms, and wait": {source{page: page{before: 100 * ms, cpu: 500 * ms, after: 100 * ms}}, 15, 5 * ms, 80 * ms, 0.5},
		"mixed costs":            {source{page: page{cpu: 5 * ms}, vary: oneLongInTwenty}, 15, 5 * ms, 80 * ms, 0.5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const warmUp, measured = 4 * second, 10 * second
			alone := &source{path: "/p", page: page{cpu: 20 * ms}, rate: c.rate}
			beside := *alone
			twoWorkers(t).run(warmUp, measured, alone)

			w := twoWorkers(t)
			c.jobs.path, c.jobs.backlog, c.jobs.from = "jobs", endless, second/2
			w.run(warmUp, measured, &beside, &c.jobs)
			atMost(t, "refusals", beside.refused, 0)
			atMost(t, "median", beside.percentile(50), alone.percentile(50)+c.median)
			atMost(t, "p99", beside.percentile(99), alone.percentile(99)+c.worst)
			atLeast(t, "use of the CPUs", w.use(warmUp+measured-c.jobs.from), c.use)
		})
	}
}

func TestAPageThatMakesAQueryIsNotOvertakenByAJob(t *testing.T) {
	pages, w := &source{path: "/p", page: page{before: 5 * ms, cpu: 7 * ms}, rate: 140}, twoWorkers(t)
	jobs := jobsOf(page{cpu: 20 * ms})
	jobs.from = second
	w.run(2*second, 8*second, pages, jobs)
	atMost(t, "median, of which 12 ms are the page's own", pages.percentile(50), 32*ms)
	atLeast(t, "use of the CPUs", (cpusOf(pages, 8*second)+cpusOf(jobs, 8*second))/2, 0.85)
}

func TestJobsKeepASmallShareOfAnOverload(t *testing.T) {
	for _, cost := range []time.Duration{ms, 20 * ms, 500 * ms} {
		pages, jobs := &source{path: "/p", page: page{cpu: 20 * ms}, rate: 300}, jobsOf(page{cpu: cost})
		twoWorkers(t).run(2*second, 10*second, pages, jobs)
		atLeast(t, "CPUs for jobs", cpusOf(jobs, 10*second), 0.07)
		atLeast(t, "CPUs for pages", cpusOf(pages, 10*second), 1.65)
		atMost(t, "jobs given back", jobs.refused, 0)
	}
}

func TestABacklogIsNoOverload(t *testing.T) {
	w := newWorld(t, Config{MaxInflight: 8}, eventLoop(), eventLoop())
	jobs, pages := jobsOf(waits(time.Hour)), &source{path: "/p", page: waits(10 * ms), rate: 50}
	w.run(0, 2*second, jobs, pages)
	stats := w.s.stats(w.now)
	if stats.Queued+stats.Running+stats.Parked != 0 || stats.Limit != NoLimit || stats.Started != uint64(pages.offered) {
		t.Errorf("jobs show in the readers' figures: %+v", stats)
	}
	if jobs.lane.running != 4 || jobs.lane.hold != HoldCeiling {
		t.Errorf("%d jobs run, held by %v; want half of the ceiling", jobs.lane.running, jobs.lane.hold)
	}
	atMost(t, "p99 of pages", pages.percentile(99), 15*ms)
}

func TestQueuesShareTheCPUEqually(t *testing.T) {
	for _, costs := range [][2]time.Duration{{ms, 20 * ms}, {ms, 400 * ms}, {300 * ms, second}} {
		a, b := jobsOf(page{cpu: costs[0]}), jobsOf(page{cpu: costs[1]})
		b.from = second
		twoWorkers(t).run(4*second, 10*second, a, b)
		for _, s := range []*source{a, b} {
			atLeast(t, "CPUs for jobs of "+s.page.cpu.String(), cpusOf(s, 10*second), 0.7)
			atMost(t, "jobs given back", s.refused, 1)
		}
	}
}

func TestChatsStartAtOnce(t *testing.T) {
	chat := func(count int) *source {
		return &source{path: "chat", page: page{before: 20 * ms, cpu: 300 * time.Microsecond}, streamFor: time.Minute, backlog: count, from: second}
	}
	for name, c := range map[string]struct {
		chats  *source
		beside []*source
		within time.Duration
	}{
		"32":                {chat(32), nil, 60 * ms},
		"32 beside readers": {chat(32), []*source{{path: "/p", page: cheap, rate: 50}}, 70 * ms},
		"32 beside jobs":    {chat(32), []*source{jobsOf(page{cpu: 10 * ms})}, 200 * ms},
		"1000":              {chat(1000), nil, 400 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := twoWorkers(t)
			w.run(0, second+c.within, append(c.beside, c.chats)...)
			atMost(t, "chats left in the hub", c.chats.ready, 0)
			atLeast(t, "chats begun", len(c.chats.latencies), c.chats.backlog)
			atMost(t, "time from the claim to the first token", c.chats.percentile(100), c.within)
		})
	}
}

func TestJobsAreNotBlamedForACostlyPage(t *testing.T) {
	for _, wait := range []time.Duration{0, 100 * ms} {
		w, pages := twoWorkers(t), &source{path: "/p", page: page{before: wait, cpu: 400 * ms}, rate: 2}
		w.run(0, 10*second, pages)
		chats := &source{path: "chat", page: waits(20 * ms), streamFor: time.Hour, backlog: 8}
		w.run(0, 10*second, pages, chats)
		atMost(t, "how long chats are thought to block", chats.lane.blocked, 0)
	}
}

func TestJobsThatOnlyWaitRunManyAtOnce(t *testing.T) {
	quick, slow := jobsOf(waits(100*ms)), jobsOf(waits(time.Hour))
	twoWorkers(t).run(2*second, second, quick)
	atLeast(t, "jobs a second", len(quick.latencies), 3000)
	twoWorkers(t).run(0, 5*second, slow)
	atLeast(t, "jobs of an hour in flight", slow.lane.running, 40)
}

func TestJobsDoNotFillTheAppsPool(t *testing.T) {
	query := page{pooled: 50 * ms, cpu: 200 * time.Microsecond}
	jobs, pages := jobsOf(query), &source{path: "/p", page: query, rate: 20}
	twoWorkers(t).run(2*second, 10*second, jobs, pages)
	atLeast(t, "jobs in a second, of the 180 that the pools have room for", len(jobs.latencies)/10, 140)
	atMost(t, "p99 of pages", pages.percentile(99), 200*ms)
}

func TestJobsCarryOnWhenTheirUpstreamSlows(t *testing.T) {
	jobs := jobsOf(waits(50 * ms))
	jobs.vary = func(p *page, _ *rand.Rand, elapsed time.Duration) {
		if elapsed > second {
			p.before = 500 * ms
		}
	}
	twoWorkers(t).run(4*second, 2*second, jobs)
	atLeast(t, "jobs a second", len(jobs.latencies)/2, 600)
}

func TestJobsDoNotPileUpInAServerWithOneThread(t *testing.T) {
	for _, wait := range []time.Duration{50 * ms, second} {
		jobs, pages := jobsOf(waits(wait)), &source{path: "/p", page: cheap, rate: 20}
		newWorld(t, Config{}, loops(2, func(s *server) { s.blocking = true })()...).run(3*second, 8*second, jobs, pages)
		atLeast(t, "jobs", len(jobs.latencies), int(6*second/wait))
		atMost(t, "p99 of pages", pages.percentile(99), 120*ms)
	}
}

func TestOneWorkerTakesTurnsBetweenLongJobsAndReaders(t *testing.T) {
	jobs, pages := jobsOf(page{cpu: 500 * ms}), &source{path: "/p", page: cheap, rate: 30}
	newWorld(t, Config{CPUs: 1}, eventLoop()).run(2*second, 10*second, jobs, pages)
	atLeast(t, "CPUs for jobs", cpusOf(jobs, 10*second), 0.35)
	atMost(t, "refusals", pages.refused, 0)
	atMost(t, "slowest page", pages.percentile(100), 550*ms)
}

func TestWhatBoundsJobsInFlight(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scheduler, *Lane)
		room   int
		hold   Hold
	}{
		"the first window":  {func(*scheduler, *Lane) {}, 2 * firstWindow, HoldWindow},
		"descriptors":       {func(s *scheduler, _ *Lane) { s.jobs.descriptors = 5 }, 5, HoldCeiling},
		"large payloads":    {func(_ *scheduler, l *Lane) { l.lastSize = 1 << 20 }, 3, HoldCeiling},
		"short of memory":   {func(s *scheduler, _ *Lane) { s.ceiling.shortOfMemory = true }, 1, HoldMemory},
		"a ceiling of one":  {func(s *scheduler, _ *Lane) { s.ceiling.limit = 1 }, 1, HoldCeiling},
		"another queue too": {func(s *scheduler, l *Lane) { s.addLane("b"); s.jobs.slots, l.slots = 45, 45 }, 0, HoldCeiling},
	} {
		s := newWorld(t, Config{MaxInflight: 100}, eventLoop(), eventLoop()).s
		l := s.addLane("a")
		c.change(s, l)
		if room, hold := s.bound(l); room != c.room || hold != c.hold {
			t.Errorf("%s: room for %d, by %v; want %d, by %v", name, room, hold, c.room, c.hold)
		}
	}
}
