package supervise

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brim/brim/cgroup"
)

// Config describes the workers and what stands in front of them.
type Config struct {
	Command []string
	Source
	// Plan is the first plan. Resize puts another in its place.
	Plan Plan
	// Overlap lets a replacement start beside the old worker although the operator
	// asked for one worker.
	Overlap bool
	// NodePreload, if set, is the absolute path of a CommonJS script that every
	// Node or Bun process of a worker loads before the app. Once Run has begun, it
	// is changed only through SetNodePreload.
	NodePreload string
	// ReadyPath, if set, must answer before a worker is given requests. It may be
	// a whole URL, whose scheme and host the worker is then told.
	ReadyPath string
	// StartTimeout bounds the wait for a worker to be ready, HangTimeout the
	// time it may be unresponsive, and DrainTimeout the time that a worker which
	// is being replaced has for its requests. A HangTimeout of 0 is no bound.
	StartTimeout, HangTimeout, DrainTimeout time.Duration
	// JobDrainTimeout is the time that a worker which is being replaced has for its jobs.
	JobDrainTimeout time.Duration
	// Env is set for every worker, over the app's own environment.
	Env map[string]string

	// Stdout and Stderr take the workers' output, whole lines at a time. They
	// must be safe for concurrent use, as an *os.File is.
	Stdout, Stderr io.Writer
	Log            *slog.Logger

	// Route starts sending requests to a ready worker, and RouteJobs only jobs, to one in
	// the background. BackgroundWanted, unless nil, says how many of those would be of use,
	// and ExpectBackground is told how many there are to be.
	Route, RouteJobs func(index int, addr string, pids func() []int) Route
	BackgroundWanted func() int
	ExpectBackground func(int)
	// Answered reports that some worker has answered a request.
	Answered func() bool
	// Saturated reports that requests are waiting for CPU.
	Saturated func() bool
	// Memory reads the container's use, and HoldForMemory is told when memory
	// begins to run out and when it stops.
	Memory        func() (cgroup.Memory, error)
	HoldForMemory func(bool)
}

// Route is the flow of requests to one worker.
type Route interface {
	// Withdraw stops new requests, at once.
	Withdraw()
	// Drain waits for the requests in flight until ctx ends, then cuts them off.
	Drain(ctx context.Context)
	// FinishJobs stops new jobs, and waits for those that are running. When ctx ends it
	// gives the rest back to their queues.
	FinishJobs(ctx context.Context)
	// HasJobs reports whether a job is running.
	HasJobs() bool
	// CutStreams ends the WebSockets and event streams.
	CutStreams()
	// Progress counts the worker's replies, and says when the oldest request that is
	// still open began. That is the zero time if none is.
	Progress() (replies uint64, oldest time.Time)
}

// Supervisor keeps one ready worker in each of a row of slots.
//
//  1. A worker gets requests only while it holds a slot.
//  2. A slot changes hands in one step, new worker first, so it is empty only
//     after a crash, a hang or a lack of memory. An empty slot is being filled.
//  3. Planned changes (reload, recycle, resize) happen one at a time. Filling an
//     empty slot never waits for them.
//  4. For an app that must be one process, no worker starts until the last has
//     ended. Then the old worker goes first, and filling takes its turn with the
//     planned changes.
//  5. When Run returns, every worker has ended.
type Supervisor struct {
	Config

	running    context.Context // ends when the workers are to stop; its cause is Run's result
	halt       context.CancelCauseFunc
	changing   chan struct{} // held for a planned change
	listened   chan struct{} // closed once a worker has been ready
	lasted     atomic.Bool   // a worker has stayed up for provenAfter
	noPreloads atomic.Bool   // Node could not read brim's scripts
	tasks      sync.WaitGroup
	plan       atomic.Pointer[Plan]

	mu         sync.Mutex
	slots      []*worker
	background []*worker       // a second row of slots; see background.go
	whyFewer   string          // why that is shorter than is wanted
	live       map[int]*worker // by port: starting, serving and retiring
	counters   Counters
	company    company
	swapping   bool     // the only worker is being replaced as planned
	release    *release // that of the start, or of the last good reload
	rejected   string   // the directory of a later release that has failed
}

// New returns a supervisor that has started nothing yet.
func New(c Config) *Supervisor {
	s := &Supervisor{
		Config:   c,
		changing: make(chan struct{}, 1),
		listened: make(chan struct{}),
		slots:    make([]*worker, c.Plan.Workers),
		live:     map[int]*worker{},
		company:  company{single: c.Plan.overrides.Workers == 1 && !c.Overlap, strikes: map[int]int{}},
	}
	s.plan.Store(&c.Plan)
	s.changing <- struct{}{} // until Run has read the first release
	s.running, s.halt = context.WithCancelCause(context.Background())
	return s
}

// Run keeps the workers running until ctx ends, then stops them without waiting
// for their requests: the caller drains those first. It returns an error if the
// command never starts.
func (s *Supervisor) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { s.halt(nil) })()
	first, err := s.readRelease()
	if err != nil {
		s.halt(err)
		return err
	}
	s.remarkOnDotenvHost(first)
	s.mu.Lock()
	s.release = first
	s.mu.Unlock()
	s.endChange()
	s.tasks.Go(s.boot)
	s.monitor()

	for _, w := range s.workers() { // spawn adds none once running has ended
		s.retire(w)
	}
	s.changing <- struct{}{} // a Reload may still be adding tasks
	s.tasks.Wait()
	if err := context.Cause(s.running); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Ready returns a channel that is closed once a worker has been ready.
func (s *Supervisor) Ready() <-chan struct{} { return s.listened }

// Kill kills every worker, to cut short a Run that is stopping.
func (s *Supervisor) Kill() {
	for _, w := range s.workers() {
		w.proc.Kill()
	}
}

// Healthy reports whether any worker is taking requests. Load does not change it,
// and nor does the planned replacement of the only worker, which requests wait out.
func (s *Supervisor) Healthy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.swapping || slices.ContainsFunc(s.slots, func(w *worker) bool { return w != nil })
}

// beginChange waits for the turn to make a planned change.
func (s *Supervisor) beginChange(ctx context.Context) error {
	select {
	case s.changing <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Supervisor) endChange() { <-s.changing }

var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// exitTimeout is how long a worker has between SIGTERM and SIGKILL.
const exitTimeout = 10 * time.Second

// retire stops a worker that holds no slot, in the background, after its requests and jobs.
func (s *Supervisor) retire(w *worker) {
	if w == nil || w.retired.Swap(true) {
		return
	}
	s.mu.Lock()
	route, single := w.route, s.company.single
	s.mu.Unlock()
	if route != nil {
		route.Withdraw()
	}
	s.tasks.Go(func() {
		if route != nil {
			ctx, cancel := context.WithTimeout(s.running, s.DrainTimeout)
			defer cancel()
			defer context.AfterFunc(w.life, cancel)()
			if single {
				defer time.AfterFunc(singleStreamGrace, route.CutStreams).Stop()
			}
			var jobs sync.WaitGroup
			jobs.Go(func() { w.finishJobs(s.running, s.JobDrainTimeout) })
			route.Drain(ctx)
			jobs.Wait()
		}
		w.shield.say(stopFile)
		ctx, cancel := context.WithTimeout(context.Background(), exitTimeout)
		defer cancel()
		_ = w.proc.Stop(ctx) // a status that was asked for tells nothing
		if ctx.Err() != nil {
			w.log.Warn("worker was killed, because it did not exit after SIGTERM", "waited", exitTimeout.String())
		}
	})
}

// workers lists every worker that has not ended.
func (s *Supervisor) workers() (all []*worker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.live {
		all = append(all, w)
	}
	return all
}

func (s *Supervisor) size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.slots)
}
