package dispatch

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brim/brim/internal/sys/httpserver"
)

// DefaultMaxWait is the default of Config.MaxWait. It is the shortest time after
// which the common platforms' routers give up on a request.
const DefaultMaxWait = 30 * time.Second

// ErrRefused is returned for a request that there is no room for, and for a job
// that has waited so long that it should go back to the hub.
var ErrRefused = errors.New("no worker can start the request in time")

// Config configures a Dispatcher.
type Config struct {
	// MaxInflight bounds the requests inside all workers. It must be positive.
	MaxInflight int
	// CPUs is how many the workers have between them. It defaults to one.
	CPUs float64
	// Quota says that CPUs is an allowance of time, which the workers can overdraw by
	// running on more cores than that.
	Quota bool
	// MaxWait is the longest that a request waits, and so the largest burst that
	// is absorbed. It defaults to DefaultMaxWait.
	MaxWait time.Duration
	// JobTimeout is how long a job may run, or zero.
	JobTimeout time.Duration
}

// Dispatcher holds requests that would otherwise wait inside a worker. It is safe
// for concurrent use, asks nothing of a worker or the kernel under its lock, and
// runs a timer only while requests wait or there are jobs.
type Dispatcher struct {
	epoch   time.Time
	waiting atomic.Bool

	mu        sync.Mutex // guards the rest, and every Target and Flight
	scheduler *scheduler
	timerSet  bool
	// Waking a goroutine can be a system call, so these wait for the unlock.
	toWake  []chan struct{}
	toKnock []*Target
}

// New returns a Dispatcher with no workers. Requests wait for the first one
// without limit of time.
func New(cfg Config) *Dispatcher {
	cfg.CPUs = cmp.Or(cfg.CPUs, 1)
	cfg.MaxWait = cmp.Or(cfg.MaxWait, DefaultMaxWait)
	d := &Dispatcher{epoch: time.Now()}
	decide := func(f *Flight) {
		if f.decided != nil {
			d.toWake = append(d.toWake, f.decided)
		}
	}
	d.scheduler = newScheduler(cfg, decide, func(t *Target) { d.toKnock = append(d.toKnock, t) })
	d.scheduler.jobs.descriptors = httpserver.DescriptorLimit() / descriptorsPerJob
	return d
}

// Add starts dispatching to a worker. One that replaces another should have its
// index. The value is kept in Target.Value.
func (d *Dispatcher) Add(index int, probe Probe, value any) *Target {
	return d.add(&Target{Value: value, index: index, probe: probe})
}

func (d *Dispatcher) add(t *Target) *Target {
	t.endRest()
	defer d.unlock()
	d.scheduler.addTarget(t, d.lock())
	return t
}

// Remove stops dispatching to t. Its flights still end with Finish.
func (d *Dispatcher) Remove(t *Target) {
	defer d.unlock()
	d.scheduler.removeTarget(t, d.lock())
}

// Acquire waits until a worker can take the request. It returns ErrRefused, the
// error of ctx, or a flight that the caller must Finish, and how long it waited.
func (d *Dispatcher) Acquire(ctx context.Context, request Request) (f *Flight, waited time.Duration, err error) {
	f = &Flight{request: request}
	arrived := d.lock()
	d.scheduler.arrive(f, arrived)
	if f.state == queued {
		f.decided = make(chan struct{})
	}
	d.unlock()

	if f.decided != nil {
		select {
		case <-f.decided:
		case <-ctx.Done():
			d.leave(f)
		}
		waited = time.Since(d.epoch) - arrived
	}
	// Only this goroutine changes a flight that is no longer queued.
	switch {
	case f.state == refused:
		return nil, waited, ErrRefused
	case f.state == ended:
		return nil, waited, ctx.Err()
	case f.endsRest:
		f.target.endRest()
	}
	return f, waited, nil
}

// leave takes f out of the queue, unless it has just been decided.
func (d *Dispatcher) leave(f *Flight) {
	now := d.lock()
	defer d.unlock()
	if f.state == queued {
		d.scheduler.finish(f, Abandoned, now)
	}
}

// Replied says that the head of f's reply has come.
func (d *Dispatcher) Replied(f *Flight) {
	f.target.readClock(time.Since(d.epoch))
	defer d.unlock()
	d.scheduler.replied(f, d.lock())
}

// Finish says that f's worker is done with it, or will only be holding a
// connection open from here on. Calls after the first do nothing, except that a
// job which is Streaming must be finished again when it ends.
func (d *Dispatcher) Finish(f *Flight, outcome Outcome) {
	f.target.readClock(time.Since(d.epoch))
	defer d.unlock()
	d.scheduler.finish(f, outcome, d.lock())
}

// HoldForMemory says whether memory is running out. While it is, only one request
// for each worker runs at a time.
func (d *Dispatcher) HoldForMemory(hold bool) {
	now := d.lock()
	defer d.unlock()
	d.scheduler.ceiling.shortOfMemory = hold
	d.scheduler.advance(now)
}

// Resize changes those fields of Config. A lower ceiling interrupts nothing, and a higher
// one starts waiting requests at once.
func (d *Dispatcher) Resize(cpus float64, quota bool, maxInflight int) {
	now := d.lock()
	defer d.unlock()
	d.scheduler.cpus, d.scheduler.background.quota, d.scheduler.ceiling.limit = cpus, quota, maxInflight
	d.scheduler.advance(now)
}

// Waiting reports, without taking the lock, whether any request is waiting. Jobs do not count.
func (d *Dispatcher) Waiting() bool { return d.waiting.Load() }

// Stats returns a snapshot.
func (d *Dispatcher) Stats() Stats {
	defer d.unlock()
	return d.scheduler.stats(d.lock())
}

// Routes describes the routes that have run, those that used most CPU first.
func (d *Dispatcher) Routes() []RouteStats {
	defer d.unlock()
	return d.scheduler.routeStats(d.lock())
}

// WorkerCPU returns each worker's CPU time, by index.
func (d *Dispatcher) WorkerCPU() map[int]time.Duration {
	d.lock()
	targets := slices.Collect(d.scheduler.workers)
	d.unlock()
	used := map[int]time.Duration{}
	for _, t := range targets {
		used[t.index] = t.probe.CPU()
	}
	return used
}

func (d *Dispatcher) lock() (now time.Duration) {
	d.mu.Lock()
	return time.Since(d.epoch)
}

// unlock then does what the scheduler asked for meanwhile.
func (d *Dispatcher) unlock() {
	toWake, toKnock, reviewAt := d.toWake, d.toKnock, d.scheduler.reviewAt
	d.toWake, d.toKnock = nil, nil
	waiting := d.scheduler.queue.len() > 0
	if d.waiting.Load() != waiting {
		d.waiting.Store(waiting)
	}
	setTimer := !d.timerSet && (waiting || d.scheduler.jobs.needReview())
	d.timerSet = d.timerSet || setTimer
	d.mu.Unlock()

	for _, decided := range toWake {
		close(decided)
	}
	for _, t := range toKnock {
		go d.knock(t)
	}
	if setTimer {
		time.AfterFunc(reviewAt-time.Since(d.epoch), d.tick)
	}
}

func (d *Dispatcher) tick() {
	now := d.lock()
	defer d.unlock()
	d.timerSet = false
	d.scheduler.advance(now)
}

func (d *Dispatcher) knock(t *Target) {
	runtime.Gosched() // A knock confirms only what was sent before it, so let that be sent.
	sent := t.sent.Load()
	alive := t.probe.Knock()
	t.readClock(time.Since(d.epoch))
	defer d.unlock()
	d.scheduler.knocked(t, sent, alive, d.lock())
}
