package dispatch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// lowWeight is the kernel's weight for a niceness of 19, against that for 0.
const lowWeight = 15.0 / 1024

// kernel imitates the division of a container's CPUs among workers of one thread each,
// and a supervisor that starts and stops those in the background.
type kernel struct {
	cpus   float64
	quota  bool    // the CPUs are a quota on a host with cores to spare
	most   int     // background workers that there is memory for
	others float64 // threads of other programs that are always busy

	usedBefore time.Duration // this period
}

// contained returns a world with one of the readers' workers for each CPU.
func contained(t *testing.T, k kernel, jobTimeout time.Duration) *world {
	w := newWorld(t, Config{CPUs: k.cpus, Quota: k.quota, JobTimeout: jobTimeout}, loops(int(math.Ceil(k.cpus)), func(*server) {})()...)
	w.kernel = &k
	return w
}

func (w *world) used() (total time.Duration) {
	for _, s := range w.servers {
		total += s.used
	}
	return total
}

// schedule returns the servers that run in this step, with their speeds set.
func (k *kernel) schedule(w *world) []*server {
	if k == nil {
		return w.servers
	}
	if w.now%second == 0 {
		k.supervise(w)
	}
	if k.quota {
		if w.now%quotaPeriod == 0 {
			k.usedBefore = w.used()
		}
		if float64(w.used()-k.usedBefore) >= k.cpus*float64(quotaPeriod) {
			return nil
		}
		return w.servers
	}
	normal, low := k.others, 0.0
	for _, s := range w.servers {
		if len(s.ready) > 0 && s.target.background {
			low++
		} else if len(s.ready) > 0 {
			normal++
		}
	}
	high := min(1, k.cpus/(normal+low*lowWeight))
	for _, s := range w.servers {
		if s.speed = high; s.target.background {
			s.speed = min(1, max(lowWeight, (k.cpus-normal*high)/max(low, 1)))
		}
	}
	return w.servers
}

func (k *kernel) supervise(w *world) {
	all := &w.s.background.all
	for _, t := range *all {
		t.readClock(w.now)
	}
	wanted := min(w.s.backgroundWanted(w.now), k.most)
	for len(*all) < wanted {
		s := eventLoop()
		s.target = &Target{Value: s, probe: s, background: true}
		w.servers = append(w.servers, s)
		w.s.addTarget(s.target, w.now)
	}
	for len(*all) > wanted {
		w.s.removeTarget((*all)[len(*all)-1], w.now)
	}
}

var (
	twoCores = kernel{cpus: 2, most: 2}
	twoQuota = kernel{cpus: 2, quota: true, most: 2}
)

func (k kernel) name() string {
	return fmt.Sprintf("%v CPUs, quota %v, %d in the background", k.cpus, k.quota, k.most)
}

func TestBackgroundJobsLeaveReadersAlone(t *testing.T) {
	light, heavy := page{before: 5 * ms, cpu: 7 * ms}, page{before: 25 * ms, cpu: 70 * ms}
	for _, k := range []kernel{twoCores, twoQuota, {cpus: 1, most: 1}, {cpus: 1, quota: true, most: 1}} {
		// A reader who finds the only CPU taken has no other to go to.
		leeway := time.Duration(4 / (k.cpus * k.cpus))
		for name, c := range map[string]struct {
			page, job page
			median    time.Duration
		}{
			"light pages":       {light, page{cpu: 20 * ms}, 2 * ms},
			"heavy pages":       {heavy, page{cpu: 20 * ms}, 10 * ms},
			"jobs of 500 ms":    {light, page{cpu: 500 * ms}, 10 * ms},
			"jobs after a wait": {light, page{before: 200 * ms, cpu: 20 * ms}, 2 * ms},
		} {
			t.Run(name+", "+k.name(), func(t *testing.T) {
				t.Parallel()
				const warmUp, measured = 4 * second, 10 * second
				alone := &source{path: "/p", page: c.page, rate: k.cpus / 2 / c.page.cpu.Seconds()}
				beside, jobs := *alone, jobsOf(c.job)
				contained(t, k, 0).run(warmUp, measured, alone)
				w := contained(t, k, 0)
				w.run(warmUp, measured, &beside, jobs)
				atMost(t, "median", beside.percentile(50), alone.percentile(50)+leeway*c.median)
				atLeast(t, "use of the CPUs", (cpusOf(&beside, measured)+cpusOf(jobs, measured))/k.cpus, 0.85)
				atMost(t, "refusals and jobs given back", beside.refused+jobs.refused, 0)
			})
		}
	}
}

func TestBackgroundJobsKeepASmallShareOfAnOverload(t *testing.T) {
	for _, k := range []kernel{twoCores, twoQuota, {cpus: 2, most: 1}} {
		for _, cost := range []time.Duration{20 * ms, 500 * ms} {
			t.Run(cost.String()+", "+k.name(), func(t *testing.T) {
				t.Parallel()
				pages, jobs := &source{path: "/p", page: page{cpu: 20 * ms}, rate: 300, from: 3 * second}, jobsOf(page{cpu: cost})
				w := contained(t, k, 0)
				w.run(5*second, 10*second, &source{path: "/before", page: cheap, rate: 10}, pages, jobs)
				atLeast(t, "background workers", len(w.servers)-2, k.most)
				atMost(t, "slowest job", jobs.percentile(100), cost+second)
				atLeast(t, "CPUs for jobs", cpusOf(jobs, 10*second), 0.1)
				atLeast(t, "CPUs for pages", cpusOf(pages, 10*second), 1.65)
				atMost(t, "jobs given back", jobs.refused, 0)
				if cost < longBlock {
					atMost(t, "how long starved jobs are thought to block", jobs.lane.blocked, 0)
				}
			})
		}
	}
}

func TestJobsLeaveTheBackgroundWhileAnotherProgramStarvesIt(t *testing.T) {
	for _, cost := range []time.Duration{20 * ms, 500 * ms} {
		w, pages, jobs := contained(t, twoCores, 0), &source{path: "/p", page: cheap, rate: 10}, jobsOf(page{cpu: cost})
		w.run(0, 4*second, pages, jobs)
		atLeast(t, "background workers", len(w.s.background.all), 2)

		w.kernel.others, jobs.latencies = 2, nil
		w.run(5*second, 20*second, pages, jobs)
		atLeast(t, "CPUs for jobs of "+cost.String(), cpusOf(jobs, 20*second), 0.3)

		w.kernel.others, pages.latencies = 0, nil
		w.run(starvedPause+2*starvedAfter, 5*second, pages, jobs)
		atMost(t, "p99 of pages afterwards", pages.percentile(99), 10*ms)
	}
}

func TestTooFewBackgroundWorkersCostNoJobs(t *testing.T) {
	jobs := jobsOf(page{cpu: 20 * ms})
	contained(t, kernel{cpus: 4, most: 1}, 0).run(2*second, 3*second, &source{path: "/p", page: cheap, rate: 10}, jobs)
	atLeast(t, "CPUs for jobs", cpusOf(jobs, 3*second), 3.6)
}

func TestJobsStandAsideBrieflyForWorkersThatAreStarting(t *testing.T) {
	w, pages, jobs := twoWorkers(t), &source{path: "/p", page: cheap, rate: 10}, jobsOf(page{cpu: 20 * ms})
	w.run(0, second, pages, jobs)
	w.s.expectBackground(2, w.now)
	jobs.latencies = nil
	w.run(0, startPause-second, pages, jobs)
	atMost(t, "jobs meanwhile", len(jobs.latencies), 0)
	w.run(2*second, second, pages, jobs)
	atLeast(t, "CPUs for jobs when none came", cpusOf(jobs, second), 1.5)
}

func TestQueuesShareTheBackground(t *testing.T) {
	for _, costs := range [][2]time.Duration{{ms, 20 * ms}, {20 * ms, 400 * ms}, {300 * ms, second}} {
		a, b := jobsOf(page{cpu: costs[0]}), jobsOf(page{cpu: costs[1]})
		contained(t, twoCores, 0).run(4*second, 10*second, &source{path: "/p", page: cheap, rate: 10}, a, b)
		for _, s := range []*source{a, b} {
			atLeast(t, "CPUs for jobs of "+s.page.cpu.String(), cpusOf(s, 10*second), 0.6)
		}
	}
}

func TestAnEndlessJobInTheBackgroundStopsNoOtherQueue(t *testing.T) {
	w, pages := contained(t, twoCores, 0), &source{path: "/p", page: cheap, rate: 10}
	stuck, other := jobsOf(page{cpu: 20 * ms}), jobsOf(page{cpu: 20 * ms})
	stuck.vary = func(p *page, _ *rand.Rand, elapsed time.Duration) {
		if elapsed > 2*second {
			p.cpu = time.Hour
		}
	}
	stuck.backlog, other.from = 2000, 3*second
	w.run(6*second, 2*second, pages, stuck, other)
	atLeast(t, "CPUs for the other queue", cpusOf(other, 2*second), 0.7)
	atMost(t, "p99 of pages", pages.percentile(99), 50*ms)
}

func TestWhenBackgroundWorkersAreWanted(t *testing.T) {
	long := page{cpu: 20 * ms}
	for name, c := range map[string]struct {
		jobs    source
		readers float64
		timeout time.Duration
		want    bool
	}{
		"long jobs beside readers": {source{page: long, backlog: endless}, 10, time.Hour, true},
		"no readers":               {source{page: long, backlog: endless}, 0, 0, false},
		"short jobs":               {source{page: page{cpu: ms}, backlog: endless}, 10, 0, false},
		"jobs that only wait":      {source{page: waits(100 * ms), backlog: endless}, 10, 0, false},
		"a few jobs":               {source{page: long, backlog: 20}, 10, 0, false},
		"chats":                    {source{page: long, streamFor: second, backlog: endless}, 10, 0, false},
		"jobs that would time out": {source{page: long, backlog: endless}, 10, 300 * ms, false},
	} {
		w := contained(t, twoCores, c.timeout)
		w.run(0, 2*second, &source{path: "/p", page: cheap, rate: c.readers}, &c.jobs)
		if got := len(w.servers) > 2; got != c.want {
			t.Errorf("%s: background workers were started: %v", name, got)
		}
	}
}

func TestBackgroundWorkersGetNoReadersAndGoWhenIdle(t *testing.T) {
	w, jobs := contained(t, twoCores, 0), jobsOf(page{cpu: 20 * ms})
	jobs.backlog = 200
	w.run(0, 4*second, &source{path: "/p", page: cheap, rate: 10}, jobs)
	background := slices.Clone(w.s.background.all)
	atLeast(t, "background workers", len(background), 2)

	w.run(0, second, &source{path: "/p", page: costly, rate: 100})
	for _, target := range background {
		atLeast(t, "time since a background worker was used", w.now-target.lastEventAt, second)
	}
	atLeast(t, "wanted soon after", w.s.backgroundWanted(w.now), 2)
	atMost(t, "wanted later", w.s.backgroundWanted(w.now+backgroundIdle), 0)
}
