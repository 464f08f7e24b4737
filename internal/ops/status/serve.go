package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/front"
	"github.com/brim/brim/internal/serve/supervise"
	"github.com/brim/brim/internal/sys/terminal"
)

// A report lists maxRoutes, and puts routeLines of them into words.
const maxRoutes, routeLines = 10, 3

// leastArrivals is the requests a second below which nothing is known of their mix.
const leastArrivals = 0.05

// Serve is the section of brim serve.
type Serve struct {
	// Offered is the CPUs that serving every arrival would take, and Capacity
	// those that the workers can use. Fits is the arrivals a second, of the
	// present mix, that would fill Capacity; it is zero with no arrivals.
	Offered  float64 `json:"offered_cpus"`
	Capacity float64 `json:"capacity_cpus"`
	Arrivals float64 `json:"offered_per_second"`
	Fits     float64 `json:"capacity_per_second"`

	Queued      int `json:"queued"`
	Inflight    int `json:"inflight"`
	MaxInflight int `json:"max_inflight"`
	Parked      int `json:"parked"`
	// QueueTime is the mean wait of the requests that started recently.
	QueueTime float64 `json:"queue_seconds"`

	// Requests and Recent count the requests that ended, by outcome.
	Requests map[string]uint64 `json:"requests"`
	Recent   map[string]uint64 `json:"recent_requests"`

	WantedWorkers int         `json:"wanted_workers"`
	ReadyWorkers  int         `json:"ready_workers"`
	Workers       []WebWorker `json:"workers"`
	// WhyOneWorker is set when a second worker could not start, to its last words.
	WhyOneWorker string `json:"why_one_worker,omitempty"`
	// BackgroundWorkers are ready, and run only jobs. They are in no other count.
	BackgroundWorkers  int    `json:"background_workers"`
	WhyFewerBackground string `json:"why_fewer_background_workers,omitempty"`
	supervise.Counters

	Cache  Cache   `json:"cache"`
	Routes []Route `json:"routes"`
	Room   Room    `json:"waiting_room"`

	dispatch  dispatch.Stats
	allRoutes []dispatch.RouteStats // those that have used most CPU first
	lanes     []dispatch.LaneStats
	plan      supervise.Plan
	sticky    bool    // --sticky is set
	usedCPUs  float64 // by the readers' workers
	starved   bool    // other programs have the CPUs that the workers want
}

// WebWorker is one of serve's workers.
type WebWorker struct {
	supervise.WorkerStats
	UsedCPUs float64 `json:"used_cpus"`

	cpuTime time.Duration
}

// Route is one of the routes that use most CPU: recently, or else since the start.
type Route struct {
	Name     string  `json:"name"`
	Share    float64 `json:"cpu_share"`
	Cost     float64 `json:"cost_seconds"`
	Inflight int     `json:"inflight"`
}

// Room is the waiting room.
type Room struct {
	Open        bool              `json:"open"`
	AsksForWork bool              `json:"asks_for_work"`
	Tickets     uint64            `json:"tickets_issued"`
	Refused     map[string]uint64 `json:"refused"` // by standing
}

// WatchServe adds the proxy that listens on addr, and its workers.
func (m *Monitor) WatchServe(addr string, p *front.Server, workers *supervise.Supervisor) {
	m.watch(part{
		copy:  func(r *Report) { r.Listen, r.Serve = addr, newServe(p.Stats(), workers.Stats(), workers.CurrentPlan()) },
		ready: func(context.Context) bool { return workers.Healthy() },
	})
}

func newServe(p front.Stats, workers supervise.Stats, plan supervise.Plan) *Serve {
	d := p.Dispatch
	s := &Serve{
		Offered: d.Offered, Arrivals: d.Arrivals,
		Queued: d.Queued, Inflight: d.Running, MaxInflight: d.MaxInflight, Parked: d.Parked,
		Requests: map[string]uint64{}, Recent: map[string]uint64{},
		WantedWorkers: workers.Wanted, Workers: []WebWorker{}, Counters: workers.Counters,
		WhyOneWorker: terminal.Escape(workers.WhyOne), WhyFewerBackground: workers.WhyFewerBackground,
		Room:     Room{Open: p.Door.Open, AsksForWork: p.Door.AsksForWork, Tickets: p.Door.TicketsIssued, Refused: map[string]uint64{}},
		Cache:    newCache(p.Cache),
		dispatch: d, allRoutes: p.Routes, lanes: p.Lanes, plan: plan, sticky: p.Sticky,
	}
	for outcome, n := range p.Outcomes {
		s.Requests[front.Outcome(outcome).String()] = n
	}
	for standing, n := range p.Door.Refused {
		s.Room.Refused[dispatch.Standing(standing).String()] = n
	}
	for _, stats := range workers.Workers {
		w := WebWorker{WorkerStats: stats}
		if w.State == "ready" {
			w.cpuTime = p.WorkerCPU[w.Index]
			if w.Background {
				s.BackgroundWorkers++
			} else {
				s.ReadyWorkers++
			}
		}
		s.Workers = append(s.Workers, w)
	}
	return s
}

func (r *Report) explainServe(earlier *Serve) {
	s := r.Serve
	for outcome, n := range s.Requests {
		s.Recent[outcome] = n - earlier.Requests[outcome]
	}
	s.QueueTime = ratio(s.dispatch.Waited-earlier.dispatch.Waited, float64(s.dispatch.Started-earlier.dispatch.Started))
	for i, w := range s.Workers {
		if j := slices.IndexFunc(earlier.Workers, func(e WebWorker) bool { return e.Pid == w.Pid }); j >= 0 {
			w.cpuTime -= earlier.Workers[j].cpuTime
		}
		s.Workers[i].UsedCPUs = r.rate(w.cpuTime.Seconds())
		if !w.Background {
			s.usedCPUs += s.Workers[i].UsedCPUs
		}
	}
	r.findCapacity(earlier)
	period := r.lately()
	if s.Routes = topRoutes(s.allRoutes, earlier.allRoutes); len(s.Routes) == 0 {
		s.Routes, period = topRoutes(s.allRoutes, nil), "since the start"
	}
	// With no worker ready, an autoscaler still needs a number.
	r.Load = ratio(s.Offered, cmp.Or(s.Capacity, min(float64(s.WantedWorkers), r.Container.CPUs)))
	if s.Arrivals >= leastArrivals {
		s.Fits = ratio(s.Arrivals*s.Capacity, s.Offered)
	}

	r.findServeLimit()
	// Callers who wait for their answers offer no more than is served, and workers that
	// are starved of CPU serve next to nothing.
	if r.Limit == CPU || s.dispatch.Limit != dispatch.NoLimit && s.Queued > 0 && s.cpusAreFull() {
		r.Load = max(r.Load, 1)
	}
	r.describeServe()
	r.explainCache(earlier.Cache)
	for i, route := range s.Routes[:min(routeLines, len(s.Routes))] {
		label, when := "", ""
		if i == 0 {
			label, when = "Routes", " "+period
		}
		r.line(label, "%s: %s ms each, %s of the CPU time%s", route.Name, figure(1000*route.Cost), percent(route.Share), when)
	}
}

// topRoutes ranks routes by the CPU time that they were given since earlier.
func topRoutes(now, earlier []dispatch.RouteStats) []Route {
	before := make(map[string]time.Duration, len(earlier))
	for _, route := range earlier {
		before[route.Name] = route.Spent
	}
	routes, total := []Route{}, 0.0
	for _, route := range now {
		if spent := (route.Spent - before[route.Name]).Seconds(); spent > 0 {
			routes = append(routes, Route{route.Name, spent, route.Cost.Seconds(), slots(route)})
			total += spent
		}
	}
	slices.SortStableFunc(routes, func(a, b Route) int { return cmp.Compare(b.Share, a.Share) })
	routes = routes[:min(maxRoutes, len(routes))]
	for i := range routes {
		routes[i].Name = terminal.Escape(routes[i].Name)
		routes[i].Share /= total
	}
	return routes
}

func slots(route dispatch.RouteStats) int { return route.Running - route.Parked }

func (r *Report) describeServe() {
	s := r.Serve
	queue := ""
	if s.Capacity > 0 && r.Load > s.Offered/s.Capacity {
		queue = ", with the queue"
	}
	if s.Fits > 0 {
		r.line("Load", "%s of capacity%s: %s/s offered and about %s/s fit (work for %s, on %s)",
			percent(r.Load), queue, count(s.Arrivals, "request"), figure(s.Fits), count(s.Offered, "CPU"), figure(s.Capacity))
	} else {
		r.line("Load", "%s of capacity%s: %s/s offered to %s", percent(r.Load), queue, count(s.Arrivals, "request"), count(s.Capacity, "CPU"))
	}

	ended := []string{figure(float64(s.Recent[front.Served.String()])) + " served"}
	for _, outcome := range []struct {
		front.Outcome
		words string
	}{{front.Refused, "refused"}, {front.RateLimited, "rate limited"}, {front.AppError, "app errors"}, {front.Failed, "broken off"}, {front.Left, "abandoned"}} {
		if n := s.Recent[outcome.String()]; n > 0 {
			ended = append(ended, figure(float64(n))+" "+outcome.words)
		}
	}
	room := ""
	if s.Room.Open {
		room = "; the waiting room is open"
	}
	r.line("Requests", "%s %s%s", strings.Join(ended, ", "), r.lately(), room)
	r.line("Queue", "%d waiting, %d of %d in flight; the mean wait is %s ms", s.Queued, s.Inflight, s.MaxInflight, figure(1000*s.QueueTime))

	replaced := ""
	if s.Crashes+s.Hangs+s.Recycles > 0 {
		replaced = fmt.Sprintf("; since the start %d crashed, %d hung and %d outgrew their memory", s.Crashes, s.Hangs, s.Recycles)
	}
	r.line("Workers", "%d of %d ready%s", s.ReadyWorkers, s.WantedWorkers, replaced)
	if s.WhyOneWorker != "" {
		r.line("", "only one, because a second could not start beside it: %s", s.WhyOneWorker)
	}
	if s.BackgroundWorkers > 0 {
		r.line("", "%d more in the background, for long jobs only, at low priority", s.BackgroundWorkers)
	}
	if s.WhyFewerBackground != "" {
		r.line("", "long jobs share workers with readers, because %s", s.WhyFewerBackground)
	}
}
