package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"time"

	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/http1"
	"github.com/brim/brim/internal/serve/standin"
)

// maxAttempts bounds how many workers are tried for a request that none received.
const maxAttempts = 5

// ErrUnreached marks a request that may safely go to another worker.
var ErrUnreached = errors.New("the worker did not receive the request")

// Exchange is one request and its reply. Fill in the exported fields, Send it once,
// and Close it whatever happened. It belongs to one goroutine.
type Exchange struct {
	// Request gives the method, RequestURI, host, header, length and trailer, which
	// must be as valid as package http1 leaves them. Its Body is not used.
	Request *http.Request
	// Layout is the order and spelling of the request's fields, if it has any.
	Layout http1.Layout
	// Fields, unless nil, appends more header lines, which saves putting them in Request's
	// map. They must not be fields that this package reads or adds, such as Host.
	Fields func(head []byte) []byte
	// Body is the part of the body that is at hand, and MoreBody the rest, or nil.
	// MoreBody is read on another goroutine, until Close returns.
	Body     []byte
	MoreBody io.Reader
	// From, if valid, goes into X-Forwarded-For unless Request has that field.
	From netip.Addr
	// Peer is the kind of address that the worker sees the request come from.
	Peer standin.Kind
	// ID, unless empty, goes into X-Request-Id unless Request has that field.
	ID string
	// DoneSending, unless nil, ends when the caller shuts its sending side or leaves.
	// The worker is told the same, and may still answer.
	DoneSending context.Context
	// Claim says what place the request has in the queue.
	Claim dispatch.Request
	// Interim, unless nil, is given each 1xx reply, such as early hints.
	Interim interface{ WriteInterim(*http1.Reply) }

	ctx        context.Context
	queued     time.Duration
	reserved   bool // it has a worker, to which nothing has been sent
	resent     bool // it is being sent again after a reset
	flight     *dispatch.Flight
	backend    *Backend
	pass       uint64      // unless zero, backend waits for Close before it stops
	conn       *conn       // nil once released
	stopWatch  func() bool // stops watching ctx
	upload     *upload     // nil unless MoreBody is being sent
	reply      *http1.Reply
	replyTimer *replyTimer
	copier     copier
	interrupt  context.CancelCauseFunc // ends ctx; nil unless it is a job
}

// Reserve waits for a worker as Send would, for a sender who decides only then what to
// send. Only Claim need be filled in. Close gives the worker back.
func (p *Pool) Reserve(ctx context.Context, x *Exchange) error {
	if x.reserved {
		return nil
	}
	flight, waited, err := p.dispatcher.Acquire(ctx, x.Claim)
	if x.queued += waited; err == nil {
		x.flight, x.backend, x.reserved = flight, flight.Target().Value.(*Backend), true
	}
	return err
}

// Send waits for a worker, sends it the request and returns the head of its final
// reply. Take the body with CopyBody, or after a 101 call Tunnel. The error is
// dispatch.ErrRefused if there was no room.
//
// When ctx ends the request is abandoned: it leaves the queue, or its worker is told.
func (p *Pool) Send(ctx context.Context, x *Exchange) (*http1.Reply, error) {
	if x.isJob() {
		ctx, x.interrupt = context.WithCancelCause(ctx)
	}
	x.ctx = ctx
	for attempt := 1; ; attempt++ {
		err := p.Reserve(ctx, x)
		if err != nil {
			return nil, err
		}
		x.reserved = false
		if x.reply, err = x.ask(); err == nil {
			// A server that cannot keep a connection may have only one thread, as gunicorn
			// has by default. A reply of unknown length may then hold it for any time.
			if x.reply.Close && x.reply.Body != http.NoBody && x.reply.Header["Content-Length"] == nil && !isOldVersion(x.Request) {
				x.flight.MayHoldWorker()
			}
			p.dispatcher.Replied(x.flight)
			p.answered.CompareAndSwap(false, true)
			x.backend.replies.Add(1)
			publishLinks(x.reply.Header, x.Request, x.backend.port)
			return x.reply, nil
		}
		x.fail(err)
		if !errors.Is(err, ErrUnreached) || ctx.Err() != nil || attempt == maxAttempts {
			return nil, err
		}
		x.leaveBackend()
	}
}

// Worker returns the index of the worker that was last chosen, if any was.
func (x *Exchange) Worker() (index int, chosen bool) {
	if x.backend == nil {
		return 0, false
	}
	return x.backend.index, true
}

// Queued returns how long the request waited for workers, over all its attempts.
func (x *Exchange) Queued() time.Duration { return x.queued }

// Cost returns the CPU time that the route was expected to take, once there was a worker.
func (x *Exchange) Cost() time.Duration { return x.flight.Cost() }

// Contended reports, once Send has succeeded, whether others on the request's route
// were being refused when it started.
func (x *Exchange) Contended() bool { return x.flight.Contended() }

// Close ends the exchange. If MoreBody is still being sent, it waits for as long as
// that makes progress, because a worker may answer first and go on reading.
func (x *Exchange) Close() {
	if x.upload != nil {
		x.upload.await()
	}
	if x.conn != nil || x.reserved {
		x.reserved = false
		x.release(dispatch.Abandoned, false)
	}
	x.leaveBackend()
	if x.interrupt != nil {
		x.interrupt(nil)
	}
}

// ask sends the request to x.backend and returns the head of the final reply.
func (x *Exchange) ask() (*http1.Reply, error) {
	if x.pass = x.backend.enter(x.interrupt); x.pass == 0 {
		return nil, ErrUnreached
	}
	c, err := x.backend.conns[x.Peer].get()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreached, err)
	}
	if x.conn = c; !x.isJob() { // A job has a timeout of its own, and may take an hour.
		x.replyTimer = newReplyTimer(x.backend.pool.config.ReplyTimeout, c)
	}
	err = x.writeRequest()
	x.flight.Sent()
	// Abandoning closes the sending side, so any earlier it could fail the write,
	// and that would be held against the worker.
	x.watchSender()
	reply, err := x.awaitHead(err)
	if x.replyTimer.stop() {
		return nil, ErrTimeout
	}
	return reply, err
}

// watchSender passes on to the worker what the sender does meanwhile.
func (x *Exchange) watchSender() {
	c, ctx, upload := x.conn, x.ctx, x.upload
	if x.isJob() {
		// The hub is waiting to hear of the job, so the worker is not waited for.
		x.stopWatch = context.AfterFunc(ctx, func() { c.tcp.Close() })
		return
	}
	x.stopWatch = context.AfterFunc(cmp.Or(x.DoneSending, ctx), func() {
		context.AfterFunc(ctx, c.abandon)
		if upload != nil {
			<-upload.done // The worker has yet to be sent the end of the body.
		}
		_ = c.tcp.CloseWrite() // It fails only if the exchange is over.
	})
}

// awaitHead returns the head of the final reply. err is that of writing the request.
func (x *Exchange) awaitHead(err error) (*http1.Reply, error) {
	c := x.conn
	if x.Claim.Poll && x.Request.Method == http.MethodGet {
		defer x.cutWithStreams()()
	}
	if err == nil {
		err = c.awaitReply()
	}
	if err == nil {
		return x.readFinalHead()
	}
	// A reset nearly always means that the request went unread, but a handler can
	// also reset its own connection. So only what is safe to repeat is sent again,
	// and only once.
	repeatable := x.Request.ContentLength == 0 && isSafe(x.Request.Method) || x.isJob() && x.ctx.Err() == nil
	if !x.resent && repeatable && c.wasReset(err) {
		x.resent = true
		err = fmt.Errorf("%w: %w", ErrUnreached, err)
	}
	return nil, err
}

func (x *Exchange) readFinalHead() (*http1.Reply, error) {
	for {
		reply, err := http1.ReadReply(x.conn.reader, x.Request.Method)
		switch {
		case err != nil || reply.StatusCode >= http.StatusOK:
			return reply, err
		case reply.StatusCode == http.StatusSwitchingProtocols:
			if UpgradeOf(x.Request.Header) == "" || x.upload != nil {
				return nil, errors.New("the worker switched protocols unasked")
			}
			return reply, nil
		case reply.StatusCode != http.StatusContinue && x.Interim != nil:
			x.Interim.WriteInterim(reply)
		}
	}
}

// Withdrawn reports whether the sender has left or stopped sending. Many servers hang
// up on either, so a missing reply is then no fault of the worker's.
func (x *Exchange) Withdrawn() bool { return cmp.Or(x.DoneSending, x.ctx).Err() != nil }

// fail ends a flight that got no whole reply.
func (x *Exchange) fail(err error) {
	switch {
	case x.Withdrawn():
		x.release(dispatch.Abandoned, false)
	case errors.Is(err, ErrUnreached):
		x.release(dispatch.Unreached, false)
	default:
		x.release(dispatch.Failed, false)
	}
}

// release ends the flight and gives up the worker's connection, which is kept for
// another exchange if it is clean and reusable.
func (x *Exchange) release(outcome dispatch.Outcome, reusable bool) {
	if c := x.conn; c != nil {
		x.conn = nil
		reusable = x.stopWatch() && reusable && c.buffered() == 0
		if c.endReply(); reusable {
			c.pool.put(c)
		} else {
			c.tcp.Close()
		}
	}
	x.finish(outcome)
}

// finish tells dispatch that the worker is free. Only the first call counts.
func (x *Exchange) finish(outcome dispatch.Outcome) {
	x.backend.pool.dispatcher.Finish(x.flight, outcome)
}

func (x *Exchange) leaveBackend() {
	if x.pass != 0 {
		x.backend.leave(x.pass)
		x.pass = 0
	}
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}
