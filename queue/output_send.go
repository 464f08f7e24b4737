package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brim/brim/internal/hub/hubclient"
	"github.com/brim/brim/internal/hub/wire"
)

// After their first, a client's appends go in one request every appendInterval, and keep to
// appendsPerCPU a second, since each costs a row and wakes a reader. So a few outputs show
// every token by itself, and a thousand send several tokens at a time.
const (
	appendInterval = 10 * time.Millisecond
	appendsPerCPU  = 3000
)

// gatherer sends the bytes of many outputs together, one request at a time. It is safe for
// concurrent use, and runs a goroutine only while outputs are in its line. An output's bytes
// are taken when its turn comes, so a longer line makes larger appends, and no backlog.
type gatherer struct {
	paced bool

	mu      sync.Mutex
	line    []*Output
	running bool
}

func (g *gatherer) add(o *Output) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.line = append(g.line, o); !g.running {
		g.running = true
		go g.run(o.client)
	}
}

func (g *gatherer) run(c *Client) {
	for took := time.Duration(0); ; {
		most := wire.MaxBatch
		if g.paced {
			// Requests that take longer hold more, so that a distant hub gets the same rate.
			most = min(most, int(max(took, appendInterval).Seconds()*float64(appendsPerCPU*runtime.GOMAXPROCS(0))))
		}
		outputs := g.next(most)
		if len(outputs) == 0 {
			return
		}
		began := time.Now()
		c.sendHeld(outputs)
		if took = time.Since(began); g.paced {
			time.Sleep(appendInterval - took)
		}
	}
}

// next takes the outputs whose turn it is. If there are none, the caller must return.
func (g *gatherer) next(most int) []*Output {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running = len(g.line) > 0; !g.running {
		g.line = nil
		return nil
	}
	n := min(most, len(g.line))
	outputs := slices.Clone(g.line[:n])
	g.line = slices.Delete(g.line, 0, n)
	return outputs
}

// outputAppend is an append that has been taken from an output, which awaits the answer.
type outputAppend struct {
	output *Output
	wire.Append
}

// sendHeld sends what the outputs hold, in one request unless that is much.
func (c *Client) sendHeld(outputs []*Output) {
	for len(outputs) > 0 {
		appends := make([]outputAppend, 0, len(outputs))
		for size := 0; size < maxAppend && len(outputs) > 0; outputs = outputs[1:] {
			if a, ok := outputs[0].takeInTurn(); ok {
				appends, size = append(appends, a), size+len(a.Data)
			}
		}
		if len(appends) > 0 {
			c.sendAppends(appends)
		}
	}
}

// sendAppends makes one request, and gives each output its answer.
func (c *Client) sendAppends(appends []outputAppend) {
	// The request is given up only when all of its outputs have been.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(appends[0].output.ctx))
	defer cancel(nil)
	var gone atomic.Int64
	var body bytes.Buffer
	for _, a := range appends {
		a.AddTo(&body)
		defer context.AfterFunc(a.output.ctx, func() {
			if gone.Add(1) == int64(len(appends)) {
				cancel(context.Cause(a.output.ctx))
			}
		})()
	}
	var reply wire.Appended
	err := c.hub.JSON(ctx, hubclient.Request{Method: http.MethodPost, Path: wire.AppendsPath, Body: body.Bytes()}, nil, &reply)
	if err == nil && reply.Refused == nil {
		// Some other web server may answer 200 to anything, which must not pass for durable.
		err = c.hub.NotAHub("the reply does not say what was refused")
	}
	_, allRefused := errors.AsType[*hubclient.Refusal](err)
	for i, a := range appends {
		if allRefused || slices.ContainsFunc(reply.Refused, func(r wire.RefusedAppend) bool { return r.Index == i }) {
			go func() { a.output.answered(c.appendAlone(a)) }()
		} else {
			a.output.answered(err)
		}
	}
}

// appendAlone repeats an append that was refused, as a request to its own stream. A fault
// that may pass is then retried without holding up the other outputs, and an older hub,
// which takes no other kind of append, is served too.
func (c *Client) appendAlone(a outputAppend) error {
	reply, err := c.hub.Do(a.output.ctx, hubclient.Request{
		Method: http.MethodPost, Path: "/v1/stream/" + a.Stream, Body: a.Data, Header: http.Header{
			"Content-Type": {a.ContentType},
			"Producer-Id":  {a.Producer}, "Producer-Epoch": {"0"}, "Producer-Seq": {strconv.FormatInt(a.Seq, 10)},
		},
	})
	switch refusal, refused := errors.AsType[*hubclient.Refusal](err); {
	case refused && refusal.Header.Get("Stream-Closed") == "true": // The hub closes an attempt's stream when that attempt ends.
		return fmt.Errorf("%w, so %s takes no more output", ErrLeaseLost, a.Stream)
	case err == nil && reply.Header.Get("Producer-Seq") == "":
		return c.hub.NotAHub("the reply does not say what was stored")
	}
	return publicError(err)
}
