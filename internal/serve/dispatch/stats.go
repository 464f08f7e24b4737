package dispatch

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
)

// Limit is what keeps requests waiting.
type Limit uint8

// The limits.
const (
	NoLimit   Limit = iota
	Busy            // no worker is responsive
	Saturated       // a route's requests are queueing inside the app
	Ceiling         // the in-flight ceiling is reached, or one route's part of it
	Memory          // memory is running out
	Sticky          // requests want a worker that is busy, while others are free
	NoWorker        // no worker is ready

	limits = iota
)

func (l Limit) String() string {
	return [limits]string{"none", "busy workers", "saturated route", "ceiling", "memory", "sticky", "no worker"}[l]
}

// WaitBounds are the upper bounds of Counts.Waits.
var WaitBounds = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

// Counts are totals since the start.
type Counts struct {
	Started, Refused uint64
	Left             uint64 // callers who left while queued

	// Waits counts each started request under the first bound that its time in
	// the queue is within, if any. Waited is the sum of those times in seconds.
	Waits  [len(WaitBounds)]uint64
	Waited float64
}

// Stats is a snapshot of a Dispatcher. Rates cover about the last two seconds.
type Stats struct {
	Counts
	Queued, Running, Parked int
	MaxInflight             int

	// Limit is what kept requests waiting for most of the time, if anything did.
	Limit Limit
	// Offered is the CPUs that serving every arrival would take.
	Offered float64
	// Arrivals is the requests that arrive each second.
	Arrivals float64
}

// RouteStats describes one route.
type RouteStats struct {
	// Name is a method and a path, with * for a segment that varies. GET stands
	// for HEAD too, and POST for every other method.
	Name    string
	Cost    time.Duration // expected CPU time of one request
	Spent   time.Duration // expected CPU time of all requests so far
	Running int
	Parked  int // those of Running that hold no slot
	Queued  int

	// Limit, unless zero, is how many of its requests may await their replies,
	// because more were bringing no more answers.
	Limit int
	// Stalled says that requests keep arriving, and none has been answered lately.
	Stalled bool
}

// meanTime is the time constant of the moving averages.
const meanTime = 2 * time.Second

// tallies keeps the counts and the moving averages.
type tallies struct {
	Counts
	limit   Limit
	limitAt time.Duration

	// Sums that fade with meanTime, so that each divided by meanTime is a rate.
	fadedAt  time.Duration
	waiting  [limits]float64
	offered  float64
	arrivals float64
}

func (t *tallies) arrived(cost, now time.Duration) {
	t.fade(now)
	t.arrivals += float64(time.Second)
	t.offered += float64(cost)
}

func (t *tallies) offeredCPUs() float64 { return t.offered / float64(meanTime) }

func (t *tallies) started(f *Flight, waited time.Duration) {
	t.Started++
	f.route.spent += max(f.route.cost.measured(), leastCost)
	t.Waited += waited.Seconds()
	for i := range WaitBounds {
		if waited <= WaitBounds[i] {
			t.Waits[i]++
			break
		}
	}
}

func (t *tallies) limitedBy(limit Limit, now time.Duration) {
	t.fade(now)
	t.waiting[t.limit] += float64(now - t.limitAt)
	t.limit, t.limitAt = limit, now
}

func (t *tallies) fade(now time.Duration) {
	if now-t.fadedAt < reviewInterval {
		return
	}
	keep := math.Exp(-float64(now-t.fadedAt) / float64(meanTime))
	t.fadedAt = now
	t.offered *= keep
	t.arrivals *= keep
	for i := range t.waiting {
		t.waiting[i] *= keep
	}
}

func (s *scheduler) stats(now time.Duration) Stats {
	t := &s.tallies
	t.limitedBy(t.limit, now)
	return Stats{
		Counts: t.Counts, MaxInflight: s.ceiling.limit,
		Queued: s.queue.len(), Running: s.ceiling.slots.len, Parked: s.ceiling.parked,
		Offered: t.offeredCPUs(), Arrivals: t.arrivals / float64(meanTime), Limit: t.mainLimit(),
	}
}

// mainLimit is Stats.Limit.
func (t *tallies) mainLimit() (main Limit) {
	var total, longest float64
	for limit := NoLimit + 1; limit < limits; limit++ {
		total += t.waiting[limit]
		if t.waiting[limit] > longest {
			main, longest = limit, t.waiting[limit]
		}
	}
	if total < float64(meanTime)/2 {
		return NoLimit
	}
	return main
}

func (s *scheduler) routeStats(now time.Duration) []RouteStats {
	var all []RouteStats
	add := func(r *route) {
		if r.spent == 0 {
			return
		}
		name := r.name
		if strings.HasSuffix(name, " ") {
			name += "/"
		}
		s := &r.saturation
		all = append(all, RouteStats{
			Name: name, Cost: r.cost.measured(), Spent: r.spent,
			Running: r.inside, Parked: r.inside - r.slots, Queued: r.queued, Limit: s.limit,
			Stalled: s.awaited >= periodCount && now-s.silentSince >= stalledAfter && now-r.usedAt < stalledAfter,
		})
	}
	s.routes.reads.walk(add)
	s.routes.writes.walk(add)
	slices.SortFunc(all, func(a, b RouteStats) int { return cmp.Compare(b.Spent, a.Spent) })
	return all
}
