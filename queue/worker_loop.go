package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/brim/brim/internal/work/claimsize"
)

const (
	// renewalsPerLease leaves room for some renewals to fail before a lease runs out.
	renewalsPerLease = 4
	// reportGrace is how long after the drain the last results may take.
	reportGrace = 4 * time.Second
	// checkEvery paces the checks that no event prompts: for jobs that have
	// waited too long in the pool, and for a backlog behind full slots.
	checkEvery = 250 * time.Millisecond
)

var (
	errInterrupted = errors.New("the worker is shutting down")
	errGoexit      = errors.New("the handler called runtime.Goexit, as a test's Fatal does")
)

// loop is one run of a Worker. One goroutine owns all its state. Handlers and
// requests run on others, and hand back a function for it to call.
//
//  1. A task is in held from its claim until its result is answered or its lease
//     is lost, and every lease in held is renewed.
//  2. A task moves from pool to a handler to unreported to a request, and skips
//     the handler if it is given back.
//  3. One claim is in flight, or two if both are of the largest size. Results travel
//     with a claim or else in one report, and those that come in meanwhile make the next batch.
//  4. run returns only when every goroutine that it started has.
type loop struct {
	*Worker
	name   string
	lease  time.Duration
	intake intake
	log    *slog.Logger

	events     chan func()   // what other goroutines want done on the loop's
	returned   chan struct{} // closed when the loop takes no more events
	goroutines sync.WaitGroup
	idle       chan func() // taken by goroutines that have run a task, and would run another

	// A shutdown has three stages, and each ends one context. First claiming
	// ends, and running jobs go on. At the drain's timeout working ends, which
	// interrupts their handlers. Last alive ends, which gives up on output and
	// results that the hub has yet to take.
	claiming, working, alive        context.Context
	stopClaiming, interrupt, giveUp context.CancelCauseFunc

	sizer      claimsize.Sizer
	held       map[int64]*Task // every job whose lease is this worker's, by id
	pool       []*Task         // claimed and not started, oldest first
	running    int
	unreported []*Task // ended, with results that are in no request yet

	asked         int // jobs, by the claims in flight
	reporting     int // how many requests in flight carry results
	probeInFlight bool
	linger        <-chan time.Time // until it fires, requests wait for the running jobs
	probeDue      bool             // whether checkEvery has passed since the last probe
	backlog       bool             // whether the hub has jobs ready, as far as is known
	reached       bool             // whether a request has ever succeeded
	outage        bool             // whether a failure has been logged since the last success
	counts        WorkerStats
	err           error // what Run will return
}

func newLoop(w *Worker, intake intake, log *slog.Logger) *loop {
	return &loop{
		Worker: w, intake: intake, log: log,
		name:     cmp.Or(w.Name, defaultWorkerName()),
		lease:    cmp.Or(w.Lease, defaultWorkerLease),
		events:   make(chan func(), claimsize.MaxJobs),
		returned: make(chan struct{}),
		idle:     make(chan func()),
		sizer:    claimsize.Sizer{MaxPoolDepth: w.Prefetch},
		held:     map[int64]*Task{},
	}
}

func (l *loop) run(ctx context.Context) error {
	l.alive, l.giveUp = context.WithCancelCause(context.WithoutCancel(ctx))
	l.working, l.interrupt = context.WithCancelCause(l.alive)
	l.claiming, l.stopClaiming = context.WithCancelCause(l.working)
	defer context.AfterFunc(ctx, l.stop)()
	if ctx.Err() != nil {
		l.stop()
	}
	l.goroutines.Go(l.limitShutdown)

	renew, checks := time.NewTicker(l.lease/renewalsPerLease), time.NewTicker(checkEvery)
	defer renew.Stop()
	defer checks.Stop()
	stopped := l.claiming.Done()
	for l.advance() {
		select {
		case event := <-l.events:
			event()
			// Taking all that are waiting lets their results share one request.
			for range len(l.events) {
				(<-l.events)()
			}
		case <-l.intake.Freed():
		case <-l.linger:
			l.linger = nil
		case <-stopped:
			stopped = nil // A closed channel would make the loop spin.
		case <-renew.C:
			l.renew()
		case <-checks.C:
			l.probeDue = true
			l.giveBackStale()
			l.dismissIdle()
		}
	}

	l.giveUp(nil)
	close(l.returned)
	close(l.idle)
	l.goroutines.Wait()
	if n := len(l.unreported); n > 0 {
		return errors.Join(l.err, fmt.Errorf("stopped with %d results that no hub has recorded; those jobs will run again", n))
	}
	return l.err
}

func (l *loop) stop()          { l.stopClaiming(errInterrupted) }
func (l *loop) stopping() bool { return l.claiming.Err() != nil }

// limitShutdown bounds a shutdown: first the jobs' time, then that of their results.
func (l *loop) limitShutdown() {
	<-l.claiming.Done()
	select {
	case <-time.After(cmp.Or(l.DrainTimeout, defaultDrainTimeout)):
	case <-l.Abort:
	case <-l.alive.Done():
	}
	l.interrupt(errInterrupted)
	pause(l.alive, reportGrace)
	l.giveUp(errInterrupted)
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// advance does whatever the state allows, and reports whether there is more to
// wait for.
func (l *loop) advance() bool {
	stopping := l.stopping()
	if stopping {
		l.giveBackPool()
	} else {
		for range l.intake.admit(len(l.pool)) {
			l.start(l.pool[0])
			l.pool = l.pool[1:]
		}
	}
	l.intake.SetBacklog(!stopping && (l.backlog || len(l.pool) > 0))
	if stopping {
		l.report()
	} else if l.linger == nil || l.running == 0 {
		for l.claim() {
		}
		l.report()
		l.probe()
	}

	l.counts.Pooled, l.counts.PoolDepth = len(l.pool), l.sizer.PoolDepth()
	l.counts.Admission.Running = l.running
	l.statsMu.Lock()
	l.stats = l.counts
	l.statsMu.Unlock()
	return !stopping || l.running > 0 || l.asked > 0 || l.reporting > 0
}

// start runs a task on a goroutine, in a slot that the caller has acquired.
func (l *loop) start(t *Task) {
	l.running++
	// Both contexts end when the lease is lost. A drain's timeout ends only handling,
	// and writing goes on until the last stage of a shutdown.
	handling, endHandling := context.WithCancelCause(l.working)
	writing, endWriting := context.WithCancelCause(l.alive)
	t.cancel = func(cause error) {
		endWriting(cause)
		endHandling(cause)
	}
	l.onGoroutine(func() {
		began := time.Now()
		t.output = l.Client.Output(writing, t.Job)
		err := errGoexit // unless the handler returns
		defer func() {
			endHandling(nil)
			result := t.conclude(writing, err)
			endWriting(nil)
			took := time.Since(began)
			l.events <- func() {
				l.running--
				l.intake.Release()
				l.sizer.Ran(took)
				l.end(t, result)
			}
		}()
		err = l.handle(handling, t)
	})
}

// onGoroutine runs f on a goroutine that is idle, or else on a new one. Growing a new
// one's stack would be a twentieth of what a short job costs.
func (l *loop) onGoroutine(f func()) {
	select {
	case l.idle <- f:
	default:
		l.goroutines.Go(func() {
			for ; f != nil; f = <-l.idle {
				f()
			}
		})
	}
}

// dismissIdle ends the goroutines that have no task, so that a burst leaves none behind.
func (l *loop) dismissIdle() {
	for {
		select {
		case l.idle <- nil:
		default:
			return
		}
	}
}

// end queues a task's result, unless its lease is lost.
func (l *loop) end(t *Task, result Result) {
	if l.held[t.ID] != t {
		return
	}
	result.ID, result.Lease = t.ID, t.Lease
	t.result, t.ended = result, true
	l.unreported = append(l.unreported, t)
}

// giveBackPool releases the jobs that are claimed and not started.
func (l *loop) giveBackPool() {
	for _, t := range l.pool {
		l.end(t, Result{Outcome: Release})
	}
	l.pool = nil
}

// giveBackStale empties the pool once its oldest job has waited too long. The
// running jobs have then turned out long, and another worker may be idle.
func (l *loop) giveBackStale() {
	if len(l.pool) > 0 && time.Since(l.pool[0].claimedAt) >= claimsize.MaxPoolWait {
		l.giveBackPool()
		l.sizer.GaveBack()
	}
}

// lose stops a task whose lease is gone. It leaves alone a task that has ended:
// the hub also refuses to renew a job whose result it has just recorded, so only
// the answer to that result can tell whether the lease was really lost.
func (l *loop) lose(t *Task, reason string) {
	if t.ended || l.held[t.ID] != t {
		return
	}
	delete(l.held, t.ID)
	l.countLost(t, reason)
	if t.cancel != nil {
		t.cancel(ErrLeaseLost)
	} else {
		l.pool = slices.DeleteFunc(l.pool, func(other *Task) bool { return other == t })
	}
}

func (l *loop) countLost(t *Task, reason string) {
	l.counts.Lost++
	l.log.Warn("lost a job's lease", "job", t.ID, "attempt", t.Attempt, "reason", reason)
}
