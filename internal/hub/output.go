package hub

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/brim/brim/internal/hub/framing"
	"github.com/brim/brim/internal/hub/memory"
	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/wire"
)

// A job's one output ends cleanly only if the job is done. A reader is given a single
// attempt, and learns in the one way that it cannot overlook when that is cut:
//
//   - A plain GET has its connection broken.
//   - A client of the protocol gets a 4xx for its next request. The official client takes
//     any closed stream for a whole one, and ignores fields and events that it does not know.
//   - An EventSource, which hides statuses, gets an event.

var errOnlyRead = store.Errorf(badMethod, "a job's output can only be read; a worker appends to the stream of its attempt, and both go with the job")

// serveOutput answers a request, whose right has been checked, for a job's one output.
func (s *Server) serveOutput(w http.ResponseWriter, r *http.Request, name string) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return errOnlyRead
	}
	query, live, err := parseRead(r)
	if err != nil {
		return err
	}
	reader := &outputReader{server: s, ctx: r.Context(), grant: callerOf(r).grant, name: name, raw: query.Has("raw")}
	defer reader.close()
	if r.Method == http.MethodHead {
		return reader.head(w)
	}
	plain := live == "" && !query.Has("offset") && !query.Has("last")
	if plain && isEventSource(r) {
		live = "sse"
		query.Set("live", live)
		query.Set("offset", "-1")
	}
	if live == "sse" && header(r, "Last-Event-Id") == endID {
		w.WriteHeader(http.StatusNoContent) // This stops an EventSource from reconnecting.
		return nil
	}
	if reader.at, err = s.startOffset(w, r, name, query); err != nil {
		return err
	}
	reader.midway = reader.at == store.Now || query.Has("last") && header(r, "Last-Event-Id") == ""
	reader.inMessages, reader.smallPages = !reader.raw && (!plain || live != ""), plain || live == "sse"

	// A client learns the type from its first reply, and only a handler can say what that is.
	awaitsType := reader.at == store.Offset{} && !reader.raw
	if !plain && live == "" && !awaitsType {
		page, err := reader.next(atOnce)
		if err != nil {
			return err
		}
		return writePage(w, r, page.inProtocol(), page.Start)
	}
	if err := s.holdReader(); err != nil {
		return err
	}
	defer s.releaseReader()
	switch {
	case live == "sse":
		return reader.sendEvents(w, r, eventEncoder{cursor: nextCursor(query.Get("cursor")), plain: plain})
	case live == "long-poll":
		page, err := reader.next(time.After(reader.grant.lasts(s.config.LongPollTimeout)))
		if err != nil {
			return err
		}
		return writePolled(w, r, page.inProtocol(), page.Start, query.Get("cursor"))
	case plain:
		return reader.sendWhole(w, r)
	}
	page, err := reader.await()
	if err != nil {
		return err
	}
	return writePage(w, r, page.inProtocol(), page.Start)
}

// explainOutput puts an error of a request for a job's output, which may be nil, in the
// form that its reader can act on and may see.
func (s *Server) explainOutput(w http.ResponseWriter, r *http.Request, err error) error {
	if err == nil || errors.Is(err, errLeft) {
		return err
	}
	forEventSource := isEventSource(r) && r.Method == http.MethodGet
	if end, ok := errors.AsType[wire.End](err); ok {
		w.Header().Set(wire.EndHeader, string(end))
		if !forEventSource {
			return err
		}
		return sendEnd(w, r, end)
	}
	kind, g := store.KindOf(err), callerOf(r).grant
	hubsFault := statuses[kind] >= http.StatusInternalServerError
	passing := kind == store.Unavailable || errors.Is(err, memory.ErrNoRoom) || errors.Is(err, context.Canceled)
	// The store's own words may name its host or its files, and a link's holder may be anyone.
	secret := hubsFault && g != nil && g.link != ""
	unreadable := forEventSource && (hubsFault || kind == store.TooLarge)
	switch {
	case passing && forEventSource:
		return askToReconnect(w, r)
	case passing && secret:
		return store.Errorf(store.Unavailable, "the output cannot be read just now; try again")
	case !secret && !unreadable:
		return err
	}
	s.log.Error("a job's output could not be read", "path", r.URL.Path, "error", err)
	if unreadable {
		return sendEnd(w, r, wire.EndUnreadable)
	}
	return store.Errorf(kind, "the output cannot be read; the hub's log says why")
}

func (o *outputReader) head(w http.ResponseWriter) error {
	stream, err := o.server.store.Head(o.ctx, o.name)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", o.typeOf(stream))
	w.Header().Set("Cache-Control", "no-store")
	setPosition(w, stream.Tail, stream.Closed, "")
	return nil
}

// sendWhole answers a plain GET with what the handler answered, as that comes.
func (o *outputReader) sendWhole(w http.ResponseWriter, r *http.Request) error {
	// HTTP/1.0 has no chunks, so only a length can show its reader that a reply was cut.
	if !r.ProtoAtLeast(1, 1) {
		if err := o.awaitDone(); err != nil {
			return err
		}
	}
	page, err := o.await()
	if err != nil {
		return err
	}
	h := w.Header()
	h.Set("Content-Type", page.Stream.ContentType)
	h.Set("Cache-Control", "no-store, no-transform")
	h.Set("X-Accel-Buffering", "no")
	if page.Stream.Closed {
		h.Set("Content-Length", strconv.FormatInt(page.Stream.Tail.Bytes, 10))
		h.Set("Stream-Up-To-Date", "true")
		setPosition(w, page.Stream.Tail, true, "")
	}
	for ; err == nil; page, err = o.await() {
		data := page.Data
		page.Data = nil // Nothing large may be kept while the reader takes its time.
		if sendNow(w, r, data) != nil {
			break
		}
		if page.Last() {
			return nil
		}
	}
	panic(http.ErrAbortHandler) // This is how net/http is told to break a reply.
}

// outputPage is a page of a job's output. Its Data is the handler's own bytes.
type outputPage struct {
	store.Page
	// format is that of the whole messages that Data holds, unless it is None.
	format framing.Format
}

// inProtocol returns the page as the protocol has it, where messages are a JSON array.
func (p outputPage) inProtocol() store.Page {
	if p.format != framing.None {
		p.Data, p.Stream.ContentType = p.format.Array(p.Data, p.Last()), "application/json"
	}
	return p.Page
}
