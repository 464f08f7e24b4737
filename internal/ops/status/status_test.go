package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/brim/brim/admission"
	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/front"
	"github.com/brim/brim/internal/serve/supervise"
	"github.com/brim/brim/internal/sys/accesslog"
	"github.com/brim/brim/queue"
)

const ms = time.Millisecond

// serving has a number of ready workers, each with a CPU of its own.
func serving(workers int, d dispatch.Stats, routes ...dispatch.RouteStats) *Serve {
	stats := supervise.Stats{Wanted: max(1, workers)}
	for i := range workers {
		stats.Workers = append(stats.Workers, supervise.WorkerStats{Index: i, Pid: i, State: "ready"})
	}
	d.MaxInflight = 128
	return newServe(front.Stats{Dispatch: d, Routes: routes}, stats, supervise.Plan{MaxWorkers: workers})
}

func working(a admission.Stats, backlog queue.Stats) *JobWorker {
	w := newJobWorker("q", queue.WorkerStats{Admission: a})
	backlog.Queue = "q"
	w.Backlog = &backlog
	return w
}

// site is brim serve with a hub inside, whose first queue it works.
func site(d dispatch.Stats, queues ...queue.Stats) Report {
	s := serving(2, d)
	s.lanes = []dispatch.LaneStats{{Name: queues[0].Queue, Hold: dispatch.HoldReaders}}
	return Report{
		Serve: s, Hub: &Hub{Listen: "127.0.0.1:1", CommitTime: 1, Queues: queues},
		Jobs: []*QueueWork{{Queue: queues[0].Queue, Backlog: &queues[0]}},
	}
}

func TestExplain(t *testing.T) {
	page := dispatch.RouteStats{Name: "GET /page", Cost: 100 * ms, Spent: 9 * time.Second, Running: 2}
	stalled := dispatch.RouteStats{Name: "GET /api", Cost: ms, Spent: time.Second, Running: 113}
	polls := dispatch.RouteStats{Name: "GET /poll", Cost: ms, Spent: time.Second, Running: 900, Parked: 900}
	hung := dispatch.RouteStats{Name: "GET /orders", Cost: ms, Spent: time.Second, Running: 300, Stalled: true}
	pooled := dispatch.RouteStats{Name: "GET /pool", Cost: ms, Spent: time.Second, Running: 40, Limit: 40}
	full := admission.Stats{Running: 8, Limit: 8, Max: 8}
	for _, tt := range []struct {
		report Report
		limit  Limit
		load   float64
		says   []string
	}{
		{Report{Serve: serving(2, dispatch.Stats{})}, None, 0, []string{"0 requests/s offered to 2 CPUs"}},
		{Report{Serve: serving(0, dispatch.Stats{Offered: 3})}, NoWorker, 3, []string{"0 of 1 ready"}},
		{Report{Serve: serving(2, dispatch.Stats{Limit: dispatch.Busy, Offered: 5, Arrivals: 50}, page, stalled)}, CPU, 2.5,
			[]string{"needs about 5 CPUs", "speed up GET /page", "50 requests/s offered and about 20/s fit", "GET /page: 100 ms each, 90% of"}},
		{Report{Serve: serving(2, dispatch.Stats{Limit: dispatch.Busy, Offered: 1.9, Arrivals: 10, Queued: 70})}, CPU, 1, []string{"with the queue"}},
		{Report{Serve: serving(2, dispatch.Stats{Limit: dispatch.Busy, Queued: 9}), Container: Container{cpuTime: 10 * time.Second}}, CPU, 1, []string{"100% of capacity, with the queue"}},
		{Report{Serve: serving(1, dispatch.Stats{Limit: dispatch.Busy, Offered: 1})}, CPU, 1, []string{"Raise --workers from 1 to 2"}},
		{Report{Serve: serving(2, dispatch.Stats{Limit: dispatch.Ceiling, Running: 128})}, Ceiling, 0, []string{"128 requests", "--max-inflight"}},
		{Report{Serve: serving(2, dispatch.Stats{Limit: dispatch.Memory})}, Memory, 0, []string{"Raise the memory limit"}},
		{Report{Serve: serving(2, dispatch.Stats{Limit: dispatch.Ceiling, Running: 115}, page, polls, stalled)}, Upstream, 0, []string{"GET /api holds 113"}},
		{Report{Serve: serving(2, dispatch.Stats{Limit: dispatch.Sticky, Running: 2}, page)}, Sticky, 0, []string{`"advice":"If the app keeps its sessions`}},
		{Report{Serve: serving(2, dispatch.Stats{Offered: 1.1, Arrivals: 10, Queued: 3})}, None, 0.55, []string{"55% of capacity"}},
		{Report{Serve: serving(2, dispatch.Stats{Offered: 0.1}, page, polls, hung)}, Upstream, 0.05, []string{"GET /orders has 300 requests open"}},
		{Report{Serve: serving(2, dispatch.Stats{Limit: dispatch.Saturated, Offered: 0.1, Queued: 400}, polls, pooled)}, Upstream, 0.05, []string{"bring GET /pool no more"}},
		{Report{Serve: serving(2, dispatch.Stats{Limit: dispatch.Busy, Offered: 0.1, Queued: 20}, page, stalled)}, Upstream, 0.05, []string{"most of them in GET /api", "more threads"}},
		{Report{Serve: serving(2, dispatch.Stats{}), Container: Container{LowMemory: true}}, None, 0, []string{"near the limit"}},

		{Report{Worker: working(admission.Stats{Running: 2, Limit: 8, Max: 8}, queue.Stats{Running: 2})}, None, 0.25, nil},
		{Report{Worker: working(full, queue.Stats{Running: 8, Ready: 8})}, Ceiling, 2, []string{"raise --concurrency"}},
		{Report{Worker: working(full, queue.Stats{Running: 32, Ready: 16})}, Ceiling, 1.5, nil}, // one of four workers
		{Report{Worker: working(full, queue.Stats{Running: 8, Ready: 8}), Container: Container{cpuTime: 10 * time.Second}}, CPU, 2, nil},
		{Report{Worker: working(admission.Stats{Running: 2, Limit: 2, Max: 8}, queue.Stats{Running: 2, Ready: 4})}, CPU, 3, []string{"Add CPUs"}},
		{Report{Worker: working(admission.Stats{Limit: 8, LowMemory: true}, queue.Stats{})}, Memory, 0, nil},
		{Report{Worker: working(admission.Stats{Limit: 8}, queue.Stats{Ready: 9, Paused: true})}, Paused, 0, []string{"brim jobs q resume"}},
		{Report{Worker: &JobWorker{QueueWork: QueueWork{HubError: "refused"}}}, NoHub, 0, []string{"refused"}},
		{Report{Worker: working(admission.Stats{Running: 2, Limit: 8, Max: 8}, queue.Stats{Running: 2, Ready: 90, Limited: 90})}, QueueLimit, 0.25, []string{"holds 90 jobs back"}},
		{Report{Worker: working(full, queue.Stats{Running: 8, Ready: 90, Limited: 90})}, QueueLimit, 1, nil},
		{Report{Worker: working(admission.Stats{Limit: 8}, queue.Stats{Failed: 3})}, None, 0, []string{"3 jobs failed for good", "brim jobs q failures"}},

		{site(dispatch.Stats{}, queue.Stats{Queue: "mail", Ready: 4}), None, 0, []string{"mail: 4 ready", "held back by: readers", "on 127.0.0.1:1"}},
		{site(dispatch.Stats{}, queue.Stats{Queue: "mail"}, queue.Stats{Queue: "typo", Ready: 1, Failed: 2}), NoWorker, 0, []string{"--jobs typo=/PATH", "2 jobs failed"}},
		{site(dispatch.Stats{}, queue.Stats{Queue: "mail", Ready: 4, Limited: 4}), QueueLimit, 0, nil},
		{site(dispatch.Stats{Limit: dispatch.Memory}, queue.Stats{Queue: "mail", Ready: 4, Paused: true}), Memory, 0, []string{"(paused)"}},
		{Report{Serve: serving(2, dispatch.Stats{}), Jobs: []*QueueWork{{Queue: "mail", HubError: "refused"}}}, NoHub, 0, []string{"refused"}},

		{Report{Hub: &Hub{CommitTime: 1, Commits: 500}}, None, 0.2, []string{"2 ms a commit"}},
		{Report{Hub: &Hub{CommitTime: 5}}, Store, 1, []string{"faster disk"}},
		{Report{Hub: &Hub{StoreError: "a bad page", Damaged: true}}, Store, 0, []string{"damaged", "brim store check"}},
		{Report{Hub: &Hub{WaitingForMemory: 2, TurnedAway: 1}}, Memory, 0, []string{"2 requests waiting", "1 request told to try again"}},
		{Report{Hub: &Hub{FailedCommits: 1}}, Store, 0, []string{"full disk"}},
		{Report{Hub: &Hub{Queues: []queue.Stats{{Queue: "a", Ready: 5, Running: 1}, {Queue: "b", Ready: 1}}}}, NoWorker, 0, []string{"brim work b"}},
		{Report{Hub: &Hub{Queues: []queue.Stats{{Queue: "a", Ready: 5, Limited: 5}}}}, QueueLimit, 0, []string{"More workers would not help"}},
	} {
		r := &tt.report
		r.Time, r.Container.CPUs = time.Unix(5, 0), 2
		r.explain(&Report{Time: time.Unix(0, 0)})
		text, err := json.Marshal(r)
		if err != nil || r.Limit != tt.limit || math.Abs(r.Load-tt.load) > 1e-9 {
			t.Errorf("want %s at a load of %v, got %s (%v)", tt.limit, tt.load, text, err)
		}
		for _, words := range tt.says {
			if !strings.Contains(string(text), words) {
				t.Errorf("no %q in %s", words, text)
			}
		}
	}
}

func TestCapacityIsWhatBusyWorkersGet(t *testing.T) {
	busy := dispatch.Stats{Limit: dispatch.Busy, Offered: 1}
	r := &Report{Time: time.Unix(4, 0), Serve: serving(2, busy), Container: Container{CPUs: 2, cpuTime: 8 * time.Second}}
	r.Serve.Workers[0].cpuTime, r.Serve.Workers[1].cpuTime = time.Second, time.Second
	r.explain(&Report{Time: time.Unix(0, 0), Serve: serving(2, busy)})
	if r.Load != 2 || !strings.Contains(r.Advice, "only 0.5 of their 2") {
		t.Errorf("a load of %v: %s", r.Load, r.Advice)
	}
}

func TestRoutesAreThoseOfNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMonitor(t.Context(), "serve", "test")
		defer m.Close()
		began := time.Now()
		m.watch(part{copy: func(r *Report) {
			r.Serve = serving(1, dispatch.Stats{},
				dispatch.RouteStats{Name: "GET /old", Spent: 1000 * time.Hour},
				dispatch.RouteStats{Name: "GET /new", Spent: min(time.Since(began), time.Hour)})
		}})
		for _, want := range []string{"GET /new", "GET /old"} {
			time.Sleep(40*time.Minute + time.Second)
			if r := m.Report(t.Context()); r.Serve.Routes[0].Name != want || r.Window != 6 && r.Window != 2 {
				t.Errorf("want %s first, got %+v over %v s", want, r.Serve.Routes, r.Window)
			}
		}
		if len(m.marks) > 3 {
			t.Errorf("kept %d marks", len(m.marks))
		}
	})
}

func TestLabelsAreBoundedAndPrintable(t *testing.T) {
	m := NewMonitor(t.Context(), "serve", "test")
	m.Close() // so that only this goroutine reads routes
	var routes []dispatch.RouteStats
	m.watch(part{copy: func(r *Report) { r.Serve = serving(1, dispatch.Stats{}, routes...) }})
	registry := prometheus.NewRegistry()
	registry.MustRegister(&Collector{Monitor: m})

	labels := map[string]bool{}
	for i := range 2 * maxRouteLabels {
		routes = nil
		for _, odd := range []string{"\xff", "\xfe", `\xff`, "\x1b[2J", "é\u202e\n\""} {
			routes = append(routes, dispatch.RouteStats{Name: fmt.Sprint("GET /", i, odd), Spent: time.Second})
		}
		families, err := registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		for _, family := range families {
			if family.GetName() == "brim_route_cpu_seconds_total" {
				for _, metric := range family.Metric {
					labels[metric.Label[0].GetValue()] = true
				}
			}
		}
	}
	if len(labels) != maxRouteLabels || !labels[`GET /0\x1b[2J`] || !labels[`GET /0é\u202e\n"`] {
		t.Errorf("%d labels: %v", len(labels), labels)
	}
}

func TestOnlyErrorsAreFailures(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	var log strings.Builder
	a := &attempts{log: accesslog.New(slog.New(slog.NewTextHandler(&log, nil)))}
	run := func(ctx context.Context, id int64, err error) {
		a.handler = func(context.Context, *queue.Task) error { return err }
		if got := a.handle(ctx, &queue.Task{Job: queue.Job{ID: id, Payload: []byte(strings.Repeat("é", 1000))}}); !errors.Is(got, err) {
			t.Errorf("%v became %v", err, got)
		}
	}
	for id := range int64(9) {
		run(t.Context(), id, errors.New("no"))
	}
	run(t.Context(), 10, nil)
	run(t.Context(), 11, queue.Postpone(time.Second))
	run(stopped, 12, errors.New("no"))
	a.log.Close()

	if f := a.failures; a.errors != 9 || len(f) != maxFailures || f[0].Job != 8 || f[0].Payload != strings.Repeat("é", maxExcerpt-1)+"…" {
		t.Errorf("kept %+v", f)
	}
	for outcome, want := range map[string]int{"error": 9, "done": 1, "postponed": 1, "stopped": 1} {
		if got := strings.Count(log.String(), "outcome="+outcome); got != want {
			t.Errorf("%d attempts were logged as %s, want %d", got, outcome, want)
		}
	}
}

func TestQueuesAreBounded(t *testing.T) {
	var queues []queue.Stats
	for i := range 10 * maxQueues {
		queues = append(queues, queue.Stats{Queue: fmt.Sprint(i), Ready: int64(i / 999), Done: 1})
	}
	got := busiest(queues)
	if len(got) != maxQueues+1 || got[0].Queue != "999" || got[maxQueues] != (queue.Stats{Queue: otherQueues, Done: 9 * maxQueues}) {
		t.Errorf("got %d queues, from %+v to %+v", len(got), got[0], got[len(got)-1])
	}
}

func TestBusyQueuesDoNotHideAFailingOne(t *testing.T) {
	queues := []queue.Stats{{Queue: "broken", Failed: 5}}
	for i := range 10 * maxQueues {
		queues = busiest(append(queues, queue.Stats{Queue: fmt.Sprint(i), Running: 1, Failed: 1}))
	}
	r := &Report{Hub: &Hub{Queues: queues}}
	r.noteFailedJobs()
	if !strings.HasPrefix(r.FailedJobs, "1,005 jobs") || !strings.HasSuffix(r.FailedJobs, "brim jobs broken failures") {
		t.Errorf("got %q", r.FailedJobs)
	}
}
