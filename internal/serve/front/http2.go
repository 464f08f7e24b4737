package front

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/brim/brim/internal/serve/http1"
	"github.com/brim/brim/internal/sys/httpserver"
)

const (
	// maxFrameSize is the least that HTTP/2 allows. A connection keeps a buffer for its largest frame.
	maxFrameSize = 16 << 10
	never        = 100 * 365 * 24 * time.Hour
)

// newHTTP2Server returns the server of the connections that divert hands over.
func (s *Server) newHTTP2Server(chain handler) *httpserver.Server {
	server := httpserver.New(s.http2Handler(chain), s.config.Log)
	server.IdleTimeout, server.MaxHeaderBytes, server.DisableGeneralOptionsHandler = idleTimeout, maxHeaderBytes, true
	// This gives each stream its write timer from the start. net/http would otherwise make one
	// for a deadline that it sees after the stream's end, and reset that stream when it fires.
	server.WriteTimeout = never
	server.HTTP2 = &http.HTTP2Config{WriteByteTimeout: callerTimeout, MaxReadFrameSize: maxFrameSize}
	server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, connCallerKey{}, new(atomic.Uint64))
	}
	return server
}

// http2Handler runs the chain for a request that came by HTTP/2.
func (s *Server) http2Handler(chain handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		writer := &http2Writer{ResponseWriter: w, ResponseController: http.NewResponseController(w), ctx: r.Context()}
		c := &call{w: writer, r: r}
		if !fitForHTTP1(r) {
			c.answer(http.StatusBadRequest, "The request's method, path or host is not valid.")
			return
		}
		chain(c)
		if c.sent > 0 {
			// net/http has yet to send what it has buffered, and would wait without limit for
			// a caller who does not open its flow-control window. A flush would take one more write.
			_ = writer.SetWriteDeadline(time.Now().Add(callerTimeout)) // If this fails, the stream has ended.
		}
		for name, values := range writer.trailer {
			delete(w.Header(), name)
			w.Header()[http.TrailerPrefix+name] = values
		}
	}
}

// fitForHTTP1 makes r safe to write to a worker, or reports false. HTTP/2 has frames
// where HTTP/1 has spaces and lengths, so it lets through text that would end a request
// early there.
func fitForHTTP1(r *http.Request) bool {
	if r.Header["Content-Length"] != nil {
		r.Header["Content-Length"] = []string{strconv.FormatInt(r.ContentLength, 10)}
	}
	delete(r.Header, "Host") // net/http has put it in r.Host, unless :authority overrode it.
	inOriginForm := strings.HasPrefix(r.RequestURI, "/") || r.RequestURI == "*" || r.Method == http.MethodConnect
	return inOriginForm && !strings.Contains(r.RequestURI, " ") && httpguts.ValidHeaderFieldName(r.Method) && r.Host != "" && httpguts.ValidHostHeader(r.Host)
}

// connCallerKey finds, in the context of an HTTP/2 request, the caller of its connection.
type connCallerKey struct{}

// joinStreams makes the requests of one HTTP/2 connection count as one caller's, whatever
// tickets they show. A connection from an edge carries many callers, and is left alone.
func (c *call) joinStreams() {
	if c.r.ProtoMajor == 2 && c.visit.Addr == c.visit.Peer {
		first := c.r.Context().Value(connCallerKey{}).(*atomic.Uint64)
		first.CompareAndSwap(0, c.visit.Caller)
		c.visit.Caller = first.Load()
	}
}

// http2Writer gives net/http's writer the methods of a replyWriter. HTTP/2 has no reason
// phrases, no spelling and no half-closed requests.
type http2Writer struct {
	http.ResponseWriter
	*http.ResponseController
	ctx     context.Context
	trailer http.Header
}

func (w *http2Writer) RequestLayout() http1.Layout    { return nil }
func (w *http2Writer) DoneSending() context.Context   { return w.ctx }
func (w *http2Writer) SetTrailer(trailer http.Header) { w.trailer = trailer }

func (w *http2Writer) WriteHead(status int, _ string, _ http1.Layout) {
	if h := w.Header(); h["Content-Type"] == nil && status >= http.StatusOK {
		h["Content-Type"] = nil // A key with no value keeps net/http from guessing one.
	}
	w.WriteHeader(status)
}

func (w *http2Writer) Write(part []byte) (n int, err error) {
	w.whileCallerReads(func() { n, err = w.ResponseWriter.Write(part) })
	return n, err
}

func (w *http2Writer) FlushError() (err error) {
	w.whileCallerReads(func() { err = w.Flush() })
	return err
}

// whileCallerReads runs write, and resets the stream if the caller takes none of it for too long.
// A write deadline would do that when it passed, even with nothing to write.
func (w *http2Writer) whileCallerReads(write func()) {
	fired := make(chan struct{})
	timer := time.AfterFunc(callerTimeout, func() {
		defer close(fired)
		_ = w.SetWriteDeadline(time.Unix(1, 0)) // If this fails, the stream has ended.
	})
	if write(); !timer.Stop() {
		<-fired // The writer must not be used once the handler has returned.
	}
}
