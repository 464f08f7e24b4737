package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/brim/brim/internal/hub/wire"
)

const (
	// firstHold is how long an output's first bytes wait. A handler that answers all at
	// once has ended by then, so its output travels with its result.
	firstHold = 2 * time.Millisecond
	// maxHeld is the most bytes that wait for company. More are sent at once, and alone.
	maxHeld = 256 << 10
	// maxAppend is the most bytes in one append. Write blocks while that many are unsent.
	maxAppend = 1 << 20
)

var errOutputEnded = errors.New("the job's output has ended")

// Output writes a claimed job's output, which readers can follow live. It holds bytes
// for a moment, so that a short job's output costs no request of its own, and the
// outputs of many streaming jobs share each request. It is safe for concurrent use.
//
//  1. Bytes are stored once, in the order in which Write accepted them. One append is
//     in flight at a time, and has a number by which the hub knows a repeat.
//  2. The first failure is final. Nothing more is sent, and every later call returns it.
type Output struct {
	ctx    context.Context
	client *Client
	name   string

	mu          sync.Mutex
	contentType string
	held        []byte        // what has been written and not sent
	next        wire.Append   // the next append, but for its bytes; zero until the first
	inLine      bool          // a gatherer has it, or will have when firstTimer fires
	firstTimer  *time.Timer   // nil until there are bytes
	inFlight    chan struct{} // closed when the append is answered; nil without one
	err         error
	ended       bool
}

// Output returns the output of a job that the caller has claimed. Writes fail
// once ctx ends, and with ErrLeaseLost once the hub has refused some.
func (c *Client) Output(ctx context.Context, j Job) *Output {
	return &Output{ctx: ctx, client: c, name: j.Output}
}

// SetContentType is [Task.SetContentType]. Give the Result the same type, for an
// output that End returns whole.
func (o *Output) SetContentType(contentType string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next.Seq == 0 && len(o.held) == 0 && !o.ended {
		o.contentType = contentType
	}
}

// Write returns once p is in a bounded buffer.
func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.err == nil && len(o.held) >= maxAppend {
		o.awaitAnswerLocked()
	}
	switch {
	case o.ended:
		return 0, errOutputEnded
	case o.err != nil:
		return 0, o.err
	}
	if len(o.held)+len(p) > cap(o.held) {
		o.held = slices.Grow(o.held, len(o.held)+len(p)) // append would copy a large buffer far more often.
	}
	o.held = append(o.held, p...)
	o.scheduleLocked()
	return len(p), nil
}

// scheduleLocked sees that the bytes which are held will be sent.
func (o *Output) scheduleLocked() {
	switch {
	case len(o.held) > maxHeld:
		if a, ok := o.takeLocked(); ok {
			go o.client.sendAppends([]outputAppend{a})
		}
	case len(o.held) == 0, o.inFlight != nil, o.inLine, o.ended:
	case o.next.Seq == 0:
		o.inLine, o.firstTimer = true, time.AfterFunc(firstHold, func() { o.client.firstBytes.add(o) })
	default:
		o.inLine = true
		o.client.laterBytes.add(o)
	}
}

// takeInTurn is takeLocked for a gatherer, whose line the output has left.
func (o *Output) takeInTurn() (_ outputAppend, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.inLine = false; o.ended {
		return outputAppend{}, false
	}
	return o.takeLocked()
}

// takeLocked returns the next append, if one can be sent now. The caller must send it.
func (o *Output) takeLocked() (_ outputAppend, ok bool) {
	if o.err == nil {
		o.err = context.Cause(o.ctx)
	}
	if o.err != nil || o.inFlight != nil || len(o.held) == 0 {
		return outputAppend{}, false
	}
	if o.next.Seq == 0 {
		o.next = wire.Append{Stream: o.name, ContentType: wire.OutputType(o.contentType), Producer: rand.Text()}
	}
	a, size := outputAppend{o, o.next}, min(len(o.held), maxAppend)
	if a.Data, o.held = o.held[:size], o.held[size:]; len(o.held) == 0 {
		o.held = nil // A quiet output holds no memory.
	}
	o.next.Seq++
	o.inFlight = make(chan struct{})
	return a, true
}

// answered takes the fate of the append that was in flight.
func (o *Output) answered(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.inFlight)
	if o.inFlight = nil; o.err == nil {
		o.err = err
	}
	o.scheduleLocked()
}

// awaitAnswerLocked lets go of the lock until the append in flight is answered, or ctx ends.
func (o *Output) awaitAnswerLocked() {
	answered := o.inFlight
	o.mu.Unlock()
	select {
	case <-answered:
	case <-o.ctx.Done():
	}
	if o.mu.Lock(); o.err == nil && o.inFlight == answered {
		o.err = context.Cause(o.ctx)
	}
}

// End waits until what has been sent is durable, and returns the rest for
// Result.Output. After an error the job must not be reported as done.
func (o *Output) End() (rest []byte, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended = true; o.firstTimer != nil {
		o.firstTimer.Stop()
	}
	// Each answer starts the next append, for as long as more is held than a result should carry.
	for o.err == nil && o.inFlight != nil {
		o.awaitAnswerLocked()
	}
	if o.err != nil {
		return nil, o.err
	}
	return o.held, nil
}
