package hub

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"sync"

	"github.com/brim/brim/internal/hub/memory"
)

// inProcess is an http.RoundTripper that calls a Server with no socket between them. It
// is safe for concurrent use, and a request fares as it would on a connection of its own:
//
//  1. It is checked alike, counts against the hub's memory, and is cut off if it stalls.
//  2. A reply that was not finished ends in an error.
//  3. When its caller leaves or the hub stops, its context ends.
type inProcess struct {
	server *Server
	ctx    context.Context // ends when the hub stops

	mu       sync.Mutex // keeps a request from beginning once wait has
	handlers sync.WaitGroup
}

func (t *inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(r.Context())
	reader, writer := io.Pipe()
	body := &pipedBody{reader, cancel}
	w := &pipedReply{header: http.Header{}, pipe: writer, discard: r.Method == http.MethodHead, begun: make(chan struct{})}

	t.mu.Lock()
	if t.ctx.Err() != nil {
		_ = writer.CloseWithError(net.ErrClosed)
		close(w.begun)
	} else {
		t.handlers.Go(func() {
			defer cancel()
			// Closing the pipe frees a handler whose caller has stopped reading.
			hangUp := func() { _ = body.Close() }
			defer context.AfterFunc(t.ctx, hangUp)()
			defer context.AfterFunc(r.Context(), hangUp)()
			w.end(t.serve(ctx, w, r, body))
		})
	}
	t.mu.Unlock()

	select {
	case <-w.begun:
	case <-r.Context().Done():
	}
	if err := context.Cause(r.Context()); err != nil {
		_ = body.Close() // Closing a pipe cannot fail.
		return nil, err
	}
	if w.response == nil {
		return nil, errNoReply
	}
	w.response.Body, w.response.Request = body, r
	return w.response, nil
}

var errNoReply = errors.New("the hub inside this process gave no reply")

// serve runs the handler, and reports whether that finished its reply.
func (t *inProcess) serve(ctx context.Context, w http.ResponseWriter, sent *http.Request, conn io.Closer) (finished bool) {
	account, err := t.server.memory.Open(ctx, conn)
	if err != nil {
		return false
	}
	defer account.Close()
	defer func() {
		if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too.
			t.server.log.Error("a request panicked", "path", sent.URL.Path, "panic", p, "stack", string(debug.Stack()))
		}
	}()
	r := sent.WithContext(context.WithValue(memory.WithAccount(ctx, account), callerKey{}, &caller{account: account}))
	if r.Body == nil {
		r.Body = http.NoBody
	}
	defer r.Body.Close()
	t.server.serveHTTP(w, r)
	return ctx.Err() == nil
}

// wait returns when no request is being served. Call it once t.ctx has ended.
func (t *inProcess) wait() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.handlers.Wait()
}

// pipedBody is the caller's end of a reply. Closing it ends the request.
type pipedBody struct {
	*io.PipeReader
	cancel context.CancelFunc
}

func (b *pipedBody) Close() error {
	b.cancel()
	return b.PipeReader.Close()
}

// pipedReply is the handler's end. It has no buffer, so a write returns once it has been read.
type pipedReply struct {
	header  http.Header
	pipe    *io.PipeWriter
	discard bool // the reply has no body
	written int64

	// begun is closed when there is a response, or will be none.
	begun    chan struct{}
	response *http.Response
}

func (w *pipedReply) Header() http.Header { return w.header }

func (w *pipedReply) WriteHeader(status int) {
	if w.response != nil {
		return
	}
	length, err := strconv.ParseInt(w.header.Get("Content-Length"), 10, 64)
	if err != nil {
		length = -1
	}
	w.response = &http.Response{
		Status: strconv.Itoa(status) + " " + http.StatusText(status), StatusCode: status, Header: w.header, ContentLength: length,
	}
	w.header = http.Header{} // The first is now the caller's.
	close(w.begun)
}

func (w *pipedReply) Write(part []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.discard {
		return len(part), nil
	}
	n, err := w.pipe.Write(part)
	w.written += int64(n)
	return n, err
}

func (w *pipedReply) Flush() { w.WriteHeader(http.StatusOK) }

func (w *pipedReply) end(finished bool) {
	if finished {
		w.WriteHeader(http.StatusOK)
	} else if w.response == nil {
		close(w.begun)
	}
	if !finished || !w.discard && w.written < w.response.ContentLength {
		_ = w.pipe.CloseWithError(io.ErrUnexpectedEOF)
	} else {
		_ = w.pipe.Close()
	}
}
