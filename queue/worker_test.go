package queue_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"go.uber.org/goleak"

	"github.com/brim/brim/admission"
	"github.com/brim/brim/hubtest"
	"github.com/brim/brim/internal/testkit"
	"github.com/brim/brim/queue"
	"github.com/brim/brim/stream"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(closingIdle{m}) }

// closingIdle closes what the tests' taps have left in http.DefaultTransport. A
// connection that was dialled just as its hub stopped may never hear of that.
type closingIdle struct{ *testing.M }

func (m closingIdle) Run() int {
	defer http.DefaultClient.CloseIdleConnections()
	return m.M.Run()
}

// workshop is a real hub with one queue, and workers on it.
type workshop struct {
	*testing.T
	hub    *hubtest.Hub
	client *queue.Client
}

func newWorkshop(t *testing.T) *workshop {
	t.Parallel()
	s := &workshop{T: t, hub: hubtest.Start(t)}
	s.client = s.connect(queue.Config{})
	return s
}

func (s *workshop) connect(cfg queue.Config) *queue.Client {
	cfg.Hubs, cfg.Token = []string{s.hub.URL}, s.hub.Token
	client, err := queue.NewClient(cfg)
	s.check(err)
	s.Cleanup(client.Close)
	return client
}

func (s *workshop) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *workshop) enqueue(n int, template queue.NewJob) (ids []int64) {
	s.Helper()
	jobs := make([]queue.NewJob, n)
	for i := range jobs {
		jobs[i] = template
		jobs[i].Payload = fmt.Append(nil, i)
	}
	enqueued, err := s.client.Enqueue(s.Context(), "q", jobs...)
	s.check(err)
	for _, e := range enqueued {
		ids = append(ids, e.ID)
	}
	return ids
}

// start runs w with that many fixed slots, unless it has its own admission. The
// function that it returns ends the worker's context and waits for Run.
func (s *workshop) start(slots int, w *queue.Worker) (stop func() error) {
	if w.Client == nil {
		w.Client = s.client
	}
	if slots > 0 {
		w.Admission = admission.Config{Concurrency: slots, Fixed: true}
	}
	w.Queue, w.Logger = "q", slog.New(slog.NewTextHandler(s.Output(), nil))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	wait := sync.OnceValue(func() error { return <-ended })
	s.Cleanup(func() { cancel(); _ = wait() })
	return func() error {
		if !w.UntilEmpty {
			cancel()
		}
		return wait()
	}
}

func (s *workshop) await(id int64) queue.Job {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), testkit.Patience)
	defer cancel()
	j, err := s.client.Await(ctx, "q", id)
	s.check(err)
	return j
}

func (s *workshop) output(j queue.Job) string {
	s.Helper()
	out, err := io.ReadAll(s.client.Streams().NewReader(s.Context(), j.Output, stream.ReaderOptions{Follow: true}))
	s.check(err)
	return string(out)
}

func (s *workshop) counts() queue.Stats {
	s.Helper()
	stats, err := s.client.Stats(s.Context(), "q")
	s.check(err)
	return stats
}

// gate is a handler whose jobs run until it opens, or their context ends.
type gate struct {
	started chan *queue.Task
	open    chan struct{}
	causes  chan error
}

func newGate() *gate {
	return &gate{started: make(chan *queue.Task, 10000), open: make(chan struct{}), causes: make(chan error, 100)}
}

func (g *gate) handle(ctx context.Context, t *queue.Task) error {
	g.started <- t
	select {
	case <-g.open:
		return nil
	case <-ctx.Done():
		g.causes <- context.Cause(ctx)
		return ctx.Err()
	}
}

// link is a connection to the hub that can be cut, and counts what it carries.
type link struct {
	http.Transport
	down              atomic.Bool
	refused, renewals atomic.Int64
}

func (l *link) RoundTrip(r *http.Request) (*http.Response, error) {
	if l.down.Load() {
		l.refused.Add(1)
		return nil, errors.New("the link is down")
	}
	if strings.HasSuffix(r.URL.Path, "/renew") {
		defer l.renewals.Add(1)
	}
	return l.Transport.RoundTrip(r)
}

func TestWorkersRunEachJobOnceWithinTheirLimits(t *testing.T) {
	s := newWorkshop(t)
	ids := s.enqueue(600, queue.NewJob{})
	var runs [600]atomic.Int32
	var stops []func() error
	var workers []*queue.Worker
	for _, prefetch := range []int{0, 100} {
		var running atomic.Int32
		w := &queue.Worker{UntilEmpty: true, Prefetch: prefetch, Handler: func(_ context.Context, task *queue.Task) error {
			defer running.Add(-1)
			if n := running.Add(1); n > 8 {
				t.Errorf("%d jobs run in 8 slots", n)
			}
			runs[task.ID-ids[0]].Add(1)
			_, err := task.Write(task.Payload)
			return err
		}}
		workers, stops = append(workers, w), append(stops, s.start(8, w))
	}
	s.check(errors.Join(stops[0](), stops[1]()))
	for i := range runs {
		if n := runs[i].Load(); n != 1 {
			t.Errorf("job %d ran %d times", i, n)
		}
	}
	if a, b := workers[0].Stats(), workers[1].Stats(); a.Done+b.Done != 600 || s.counts().Done != 600 {
		t.Errorf("workers: %+v and %+v; hub: %+v", a, b, s.counts())
	}
	if got := s.output(s.await(ids[599])); got != "599" {
		t.Errorf("the last job's output is %q", got)
	}
}

func TestWorkerClaimsOnlyWhatItCanStart(t *testing.T) {
	s, g := newWorkshop(t), newGate()
	s.enqueue(50, queue.NewJob{})
	w := &queue.Worker{Handler: g.handle}
	s.start(5, w)
	for range 5 {
		<-g.started
	}
	if got := s.counts(); got.Running != 5 || got.Ready != 45 {
		t.Errorf("with 5 slots taken: %+v", got)
	}
	close(g.open)
}

func TestWorkerOutcomes(t *testing.T) {
	boom, postponed := errors.New("boom"), 0
	for name, c := range map[string]struct {
		handler  queue.Handler
		timeout  time.Duration
		state    queue.State
		failures int
		cause    string
	}{
		"retries run out": {state: queue.Failed, failures: 2, cause: "boom",
			handler: func(context.Context, *queue.Task) error { return queue.RetryAfter(boom, time.Millisecond) }},
		"permanent": {state: queue.Failed, failures: 1, cause: "wrapped: boom",
			handler: func(context.Context, *queue.Task) error { return fmt.Errorf("wrapped: %w", queue.Permanent(boom)) }},
		"panic": {state: queue.Failed, failures: 2, cause: "panic: boom",
			handler: func(context.Context, *queue.Task) error { panic(boom) }},
		"timeout": {state: queue.Failed, failures: 2, cause: "timed out after 10ms", timeout: 10 * time.Millisecond,
			handler: func(ctx context.Context, _ *queue.Task) error { <-ctx.Done(); return ctx.Err() }},
		"report too large": {state: queue.Failed, failures: 1, cause: "Report is 70000 bytes",
			handler: func(_ context.Context, t *queue.Task) error { t.Report = make([]byte, 70000); return nil }},
		"postponing uses no attempt": {state: queue.Done,
			handler: func(context.Context, *queue.Task) error {
				if postponed++; postponed < 4 {
					return queue.Postpone(time.Millisecond)
				}
				return nil
			}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newWorkshop(t)
			id := s.enqueue(1, queue.NewJob{MaxAttempts: 2})[0]
			w := &queue.Worker{UntilEmpty: true, Timeout: c.timeout, Handler: c.handler}
			s.check(s.start(1, w)())
			j, err := s.client.Job(t.Context(), "q", id)
			if err != nil || j.State != c.state || j.Failures != c.failures || !strings.Contains(j.Error, c.cause) {
				t.Errorf("got %+v, %v", j, err)
			}
			if got := w.Stats(); int(got.Retried+got.Failed) != c.failures || got.Done+got.Failed != 1 {
				t.Errorf("the worker counts %+v", got)
			}
		})
	}
}

func TestOutputIsWholeWhateverTheOutcome(t *testing.T) {
	line := []byte(strings.Repeat("x", 999) + "\n")
	for _, outcome := range []error{nil, queue.Permanent(errors.New("boom"))} {
		t.Run(fmt.Sprint(outcome), func(t *testing.T) {
			s := newWorkshop(t)
			id := s.enqueue(1, queue.NewJob{})[0]
			s.start(1, &queue.Worker{Handler: func(_ context.Context, t *queue.Task) error {
				for range 3000 {
					if _, err := t.Write(line); err != nil {
						return err
					}
				}
				return outcome
			}})
			j := s.await(id)
			// No following: all of it must be there the moment that the job has finished.
			got, err := io.ReadAll(s.client.Streams().NewReader(t.Context(), j.Output, stream.ReaderOptions{}))
			if err != nil || !bytes.Equal(got, bytes.Repeat(line, 3000)) {
				t.Errorf("read %d bytes of a %s job: %v", len(got), j.State, err)
			}
		})
	}
}

func TestLeaseIsRenewedUntilTheJobIsCancelled(t *testing.T) {
	s, g, net := newWorkshop(t), newGate(), &link{}
	id := s.enqueue(1, queue.NewJob{})[0]
	w := &queue.Worker{Handler: g.handle, Lease: 2 * time.Second, Client: s.connect(queue.Config{Transport: net})}
	stop := s.start(2, w)
	testkit.Eventually(t, "more than a lease of renewals", func() bool { return net.renewals.Load() > 5 })
	_, err := s.client.Cancel(t.Context(), "q", id)
	s.check(err)
	if cause := <-g.causes; !errors.Is(cause, queue.ErrLeaseLost) {
		t.Errorf("the job ended with %v", cause)
	}
	s.check(stop())
	if j := s.await(id); j.State != queue.Cancelled || j.Attempt != 1 || w.Stats().Lost != 1 {
		t.Errorf("job: %+v; worker: %+v", j, w.Stats())
	}
}

func TestLateResultIsRefused(t *testing.T) {
	s, g, net := newWorkshop(t), newGate(), &link{}
	id := s.enqueue(1, queue.NewJob{})[0]
	cutOff := &queue.Worker{Lease: 200 * time.Millisecond, Client: s.connect(queue.Config{Transport: net}),
		Handler: func(ctx context.Context, t *queue.Task) error {
			net.down.Store(true)
			defer fmt.Fprint(t, "late")
			return g.handle(ctx, t)
		}}
	s.start(1, cutOff)
	<-g.started
	s.start(1, &queue.Worker{Handler: func(_ context.Context, t *queue.Task) error {
		_, err := fmt.Fprint(t, "on time")
		return err
	}})
	s.await(id)
	close(g.open)
	net.down.Store(false)
	testkit.Eventually(t, "the refusal", func() bool { return cutOff.Stats().Lost == 1 })
	if j := s.await(id); s.output(j) != "on time" || cutOff.Stats().Done != 0 {
		t.Errorf("job: %+v; worker: %+v", j, cutOff.Stats())
	}
}

func TestWorkerOutlastsItsClientsRetries(t *testing.T) {
	s, g, net := newWorkshop(t), newGate(), &link{}
	ids := s.enqueue(3, queue.NewJob{})
	s.start(2, &queue.Worker{Handler: g.handle, Lease: time.Hour, Client: s.connect(queue.Config{Transport: net, RetryFor: time.Nanosecond})})
	<-g.started
	<-g.started
	net.down.Store(true)
	close(g.open)
	testkit.Eventually(t, "failed requests", func() bool { return net.refused.Load() > 4 })
	net.down.Store(false)
	for _, id := range ids {
		if j := s.await(id); j.State != queue.Done || j.Attempt != 1 {
			t.Errorf("got %+v", j)
		}
	}
}

func TestDrainFinishesRunningJobsAndStartsNoMore(t *testing.T) {
	s, g := newWorkshop(t), newGate()
	s.enqueue(10, queue.NewJob{})
	ctx, cancel := context.WithCancel(t.Context())
	w := &queue.Worker{Client: s.client, Queue: "q", Handler: g.handle, Admission: admission.Config{Concurrency: 3, Fixed: true}}
	go func() {
		for range 3 {
			<-g.started
		}
		cancel()
		close(g.open)
	}()
	s.check(w.Run(ctx))
	if got := s.counts(); got.Done != 3 || got.Ready != 7 {
		t.Errorf("after the drain: %+v", got)
	}
}

func TestDrainThatRunsOutGivesJobsBack(t *testing.T) {
	aborted := make(chan struct{})
	close(aborted)
	for name, w := range map[string]*queue.Worker{
		"timeout": {DrainTimeout: time.Millisecond},
		"abort":   {DrainTimeout: time.Hour, Abort: aborted},
	} {
		t.Run(name, func(t *testing.T) {
			s, g := newWorkshop(t), newGate()
			id := s.enqueue(1, queue.NewJob{MaxAttempts: 1})[0]
			w.Handler = g.handle
			stop := s.start(2, w)
			<-g.started
			s.check(stop())
			if j, err := s.client.Job(t.Context(), "q", id); err != nil || j.State != queue.Ready || j.Failures != 0 {
				t.Errorf("got %+v, %v", j, err)
			}
		})
	}
}

func TestPooledJobsGoBackWhenTheyCannotStart(t *testing.T) {
	s, g := newWorkshop(t), newGate()
	s.enqueue(2000, queue.NewJob{})
	w := &queue.Worker{Prefetch: 50}
	w.Handler = func(ctx context.Context, t *queue.Task) error {
		if w.Stats().Pooled > 5 {
			return g.handle(ctx, t)
		}
		return nil
	}
	s.start(1, w)
	<-g.started
	testkit.Eventually(t, "the pool to go back", func() bool { return w.Stats().Released > 0 && s.counts().Running == 1 })
	close(g.open)
}

func TestLimitRisesForJobsThatCameWhileItWasFull(t *testing.T) {
	s, g := newWorkshop(t), newGate()
	s.enqueue(1, queue.NewJob{})
	s.start(0, &queue.Worker{Handler: g.handle, Admission: admission.Config{Concurrency: 1, Max: 3, Root: fstest.MapFS{
		"proc/pressure/cpu": {Data: []byte("some avg10=0.00 avg60=0.00 avg300=0.00 total=0\n")},
	}}})
	<-g.started
	s.enqueue(2, queue.NewJob{})
	testkit.Eventually(t, "both to start", func() bool { return len(g.started) == 2 })
	close(g.open)
}

func TestUntilEmptyWaitsForOtherWorkersJobs(t *testing.T) {
	s := newWorkshop(t)
	s.enqueue(1, queue.NewJob{})
	s.enqueue(1, queue.NewJob{Delay: time.Hour})
	_, err := s.client.Claim(t.Context(), "q", queue.ClaimRequest{Lease: 300 * time.Millisecond})
	s.check(err)
	s.check(s.start(1, &queue.Worker{UntilEmpty: true, Handler: func(context.Context, *queue.Task) error { return nil }})())
	if got := s.counts(); got.Done != 1 || got.Delayed != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestWorkerWithAWrongTokenFails(t *testing.T) {
	s := newWorkshop(t)
	client, err := queue.NewClient(queue.Config{Hubs: []string{s.hub.URL}, Token: "wrong"})
	s.check(err)
	defer client.Close()
	w := &queue.Worker{Client: client, Queue: "q", Handler: newGate().handle}
	if err := w.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "token") {
		t.Errorf("got %v", err)
	}
}
