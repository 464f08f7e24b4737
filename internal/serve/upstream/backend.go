package upstream

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/knock"
	"github.com/brim/brim/internal/serve/standin"
	"github.com/brim/brim/internal/sys/child"
)

// Backend is a worker that gets requests. No request is sent to it after Drain
// returns.
type Backend struct {
	pool       *Pool
	index      int
	meter      *child.Meter
	target     *dispatch.Target
	addr, port string
	conns      [standin.Kinds]connPool

	streams    context.Context // ends when sockets and event streams must
	cutStreams context.CancelFunc

	replies atomic.Uint64

	mu       sync.Mutex           // guards the rest
	open     map[uint64]time.Time // when each exchange inside it began, by its pass
	lastPass uint64
	draining bool
	drained  chan struct{}

	jobs     map[uint64]context.CancelCauseFunc // what interrupts each job inside it, by its pass
	jobsDone chan struct{}                      // made when it takes no more, and closed when they have ended
}

// Add starts sending requests to the worker at addr, whose processes pids lists.
func (p *Pool) Add(index int, addr string, pids func() []int) *Backend {
	return p.add(index, addr, pids, p.dispatcher.Add)
}

// AddBackground is Add for a worker that gets only jobs.
func (p *Pool) AddBackground(index int, addr string, pids func() []int) *Backend {
	return p.add(index, addr, pids, p.dispatcher.AddBackground)
}

func (p *Pool) add(index int, addr string, pids func() []int, addTarget func(int, dispatch.Probe, any) *dispatch.Target) *Backend {
	b := &Backend{pool: p, index: index, meter: child.NewMeter(pids), addr: addr, open: map[uint64]time.Time{}, drained: make(chan struct{})}
	b.jobs = map[uint64]context.CancelCauseFunc{}
	_, b.port, _ = net.SplitHostPort(addr)
	for kind := range b.conns {
		b.conns[kind].addr, b.conns[kind].peer = addr, standin.Kind(kind)
	}
	b.streams, b.cutStreams = context.WithCancel(context.Background())
	b.target = addTarget(index, probe{b}, b)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.backends[b] = struct{}{}
	return b
}

// probe answers dispatch's questions about a backend.
type probe struct{ *Backend }

func (p probe) CPU() time.Duration { return p.meter.CPU() }

// Knock holds only a closed port against the worker, and no failure of brim's own,
// such as running out of descriptors.
func (p probe) Knock() bool {
	err := knock.Knock(p.streams, p.addr)
	return !errors.Is(err, syscall.ECONNREFUSED) && p.streams.Err() == nil
}

// Withdraw stops dispatching requests to b.
func (b *Backend) Withdraw() { b.pool.dispatcher.Remove(b.target) }

// Drain withdraws b, and returns when the requests inside it are done or ctx ends.
func (b *Backend) Drain(ctx context.Context) {
	b.Withdraw()
	b.mu.Lock()
	if !b.draining && len(b.open) == 0 {
		close(b.drained)
	}
	b.draining = true
	b.mu.Unlock()

	cut := time.AfterFunc(b.pool.config.StreamGrace, b.cutStreams)
	select {
	case <-b.drained:
	case <-ctx.Done():
	}
	cut.Stop()
	b.cutStreams()
	for kind := range b.conns {
		b.conns[kind].close()
	}

	b.pool.mu.Lock()
	defer b.pool.mu.Unlock()
	delete(b.pool.backends, b)
}

// CutStreams ends b's WebSockets, event streams and long polls now.
func (b *Backend) CutStreams() { b.cutStreams() }

// Progress returns how many replies b has begun, and when the oldest exchange that is
// still inside it began, or zero. A stream or a socket counts as one.
func (b *Backend) Progress() (replies uint64, oldest time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, began := range b.open {
		if oldest.IsZero() || began.Before(oldest) {
			oldest = began
		}
	}
	return b.replies.Load(), oldest
}

// enter returns a pass for an exchange to give to leave, or zero if none may begin.
// interruptJob is nil unless the exchange is a job.
func (b *Backend) enter(interruptJob context.CancelCauseFunc) (pass uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.draining || interruptJob != nil && b.jobsDone != nil {
		return 0
	}
	b.lastPass++
	b.open[b.lastPass] = time.Now()
	if interruptJob != nil {
		b.jobs[b.lastPass] = interruptJob
	}
	return b.lastPass
}

func (b *Backend) leave(pass uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.jobs[pass] != nil {
		if delete(b.jobs, pass); b.jobsDone != nil && len(b.jobs) == 0 {
			close(b.jobsDone)
		}
	}
	if delete(b.open, pass); b.draining && len(b.open) == 0 {
		close(b.drained)
	}
}
