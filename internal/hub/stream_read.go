package hub

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brim/brim/internal/hub/memory"
	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/token"
	"github.com/brim/brim/internal/hub/wire"
)

func (s *Server) headStream(w http.ResponseWriter, r *http.Request, name string) error {
	if query := r.URL.Query(); query.Has("last") {
		if _, err := s.startOffset(w, r, name, query); err != nil {
			return err
		}
	}
	stream, err := s.store.Head(r.Context(), name)
	if err != nil {
		return err
	}
	h := w.Header()
	h.Set("Content-Type", stream.ContentType)
	h.Set("Cache-Control", "no-store")
	if stream.TTL != store.NoTTL {
		h.Set("Stream-TTL", strconv.FormatInt(stream.TTL, 10))
	}
	if stream.ExpiresAt != "" {
		h.Set("Stream-Expires-At", stream.ExpiresAt)
	}
	setPosition(w, stream.Tail, stream.Closed, stream.Failure)
	return nil
}

func (s *Server) readStream(w http.ResponseWriter, r *http.Request, name string) error {
	query, live, err := parseRead(r)
	if err != nil {
		return err
	}
	from, err := s.startOffset(w, r, name, query)
	if err != nil {
		return err
	}
	if live == "" {
		page, err := s.store.Read(r.Context(), name, from)
		if err != nil {
			return err
		}
		return writePage(w, r, page, from)
	}

	if err := s.holdReader(); err != nil {
		if live == "sse" && isEventSource(r) {
			return askToReconnect(w, r)
		}
		return err
	}
	defer s.releaseReader()
	limit, follow := s.config.LongPollTimeout, s.store.Follow
	if live == "sse" {
		limit, follow = eventStreamLife, s.store.FollowInSmallPages
	}
	limit = callerOf(r).grant.lasts(limit) // A wait ends when the link or token that allowed it does.
	follower, page, err := follow(r.Context(), name, from)
	if err != nil {
		return err
	}
	defer follower.Close()
	if live == "sse" {
		return sendEvents(w, r, follower, page, query.Get("cursor"), limit)
	}
	if page.Empty() && !page.Last() {
		if page, err = follower.Next(r.Context(), time.After(limit)); err != nil {
			return err
		}
	}
	return writePolled(w, r, page, from, query.Get("cursor"))
}

// holdReader counts a reader who waits for more, until releaseReader. It fails if there is no room for one.
func (s *Server) holdReader() error {
	err := s.memory.Hold()
	if err == nil {
		s.readers.Add(1)
	}
	return err
}

func (s *Server) releaseReader() {
	s.readers.Add(-1)
	s.memory.Unhold()
}

// parseRead returns a read's query, and the way in which it asks to follow the stream.
func parseRead(r *http.Request) (query url.Values, live string, err error) {
	if query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return nil, "", store.Errorf(store.Invalid, "the query is malformed: %w", err)
	}
	if live = query.Get("live"); live != "" && live != "sse" && live != "long-poll" {
		return nil, "", store.Errorf(store.Invalid, "live must be sse or long-poll")
	}
	return query, live, nil
}

// writePolled answers a long poll.
func writePolled(w http.ResponseWriter, r *http.Request, page store.Page, from store.Offset, cursor string) error {
	if !page.Last() {
		w.Header().Set("Stream-Cursor", nextCursor(cursor))
	}
	if page.Empty() {
		setPosition(w, page.Next, page.Last(), page.Stream.Failure)
		w.Header().Set("Stream-Up-To-Date", "true")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	return writePage(w, r, page, from)
}

// startOffset finds where a read starts.
func (s *Server) startOffset(w http.ResponseWriter, r *http.Request, name string, query url.Values) (store.Offset, error) {
	// An EventSource reconnects to the same URL, and says here how far it got.
	if id := header(r, "Last-Event-Id"); id != "" && query.Get("live") == "sse" {
		return store.ParseOffset(strings.TrimSuffix(id, failedMark))
	}
	offset, last := query["offset"], query["last"]
	switch {
	case len(offset)+len(last) > 1:
		return store.Offset{}, store.Errorf(store.Invalid, "give one offset or one last, not several")
	case len(offset) == 1:
		return store.ParseOffset(offset[0])
	case len(last) == 1:
		return s.lastOffset(r.Context(), w, name, last[0])
	case query.Has("live"):
		return store.Offset{}, store.Errorf(store.Invalid, "a live read needs an offset; use offset=-1 for the start or offset=now for the end")
	}
	return store.Offset{}, nil
}

func (s *Server) lastOffset(ctx context.Context, w http.ResponseWriter, name, count string) (store.Offset, error) {
	n, err := wholeNumber("last", count)
	if err != nil {
		return store.Offset{}, err
	}
	from, err := s.store.Last(ctx, name, n)
	if err == nil {
		w.Header().Set("Stream-Start-Offset", from.String())
	}
	return from, err
}

func writePage(w http.ResponseWriter, r *http.Request, page store.Page, from store.Offset) error {
	h := w.Header()
	setPosition(w, page.Next, page.Last(), page.Stream.Failure)
	if page.UpToDate() {
		h.Set("Stream-Up-To-Date", "true")
	}
	if from == store.Now || wire.IsJobStream(page.Stream.Name) {
		h.Set("Cache-Control", "no-store")
	} else {
		// A stream can be deleted and its name reused, so a cache must always ask.
		h.Set("Cache-Control", "private, no-cache")
		tag := fmt.Sprintf(`"%d:%d:%d:%d:%t:%t"`, page.Stream.ID, page.Next.Origin, page.Start.Bytes, page.Next.Bytes, page.UpToDate(), page.Last())
		h.Set("ETag", tag)
		if strings.Contains(header(r, "If-None-Match"), tag) {
			w.WriteHeader(http.StatusNotModified)
			return nil
		}
	}
	h.Set("Content-Type", page.Stream.ContentType)
	h.Set("Content-Length", strconv.Itoa(len(page.Data)))
	return send(w, r, page.Data)
}

// nextCursor returns the protocol's cache-busting counter: the number of 20 s
// intervals since its epoch, but always beyond what the reader last had.
func nextCursor(previous string) string {
	const (
		epoch     = 1728432000 // 2024-10-09, in Unix seconds
		interval  = 20         // seconds
		maxJitter = 3600       // seconds
	)
	cursor := uint64(time.Now().Unix()-epoch) / interval
	if last, err := strconv.ParseUint(previous, 10, 63); err == nil && last >= cursor {
		cursor = last + 1 + rand.Uint64N(maxJitter/interval)
	}
	return strconv.FormatUint(cursor, 10)
}

// pastOutputs sorts after the name of every job's output, and before all later names.
const pastOutputs = store.OutputPrefix + "~"

type listedStream struct {
	Name        string    `json:"name"`
	ContentType string    `json:"content_type"`
	NextOffset  string    `json:"next_offset"`
	Bytes       int64     `json:"bytes"`
	Closed      bool      `json:"closed"`
	Failure     string    `json:"error,omitempty"`
	CreatedAt   time.Time `json:"created_at"`
	ExpiresAt   time.Time `json:"expires_at,omitzero"`
}

func (s *Server) listStreams(_ http.ResponseWriter, r *http.Request) (any, error) {
	const maxListed, listedBytes = 1000, 2 << 10
	g, query := callerOf(r).grant, r.URL.Query()
	if err := g.allowStream(query.Get("prefix"), token.Read); err != nil {
		return nil, fmt.Errorf("%w; list by a prefix within that", err)
	}
	limit, err := wholeNumber("limit", cmp.Or(query.Get("limit"), strconv.Itoa(maxListed)))
	if err != nil || limit < 1 || limit > maxListed {
		return nil, store.Errorf(store.Invalid, "limit must be from 1 to %d; pass the reply's next as after to get more", maxListed)
	}
	if err := memory.Reserve(r.Context(), limit*listedBytes); err != nil {
		return nil, err
	}
	streams, next, err := s.store.List(r.Context(), query.Get("prefix"), query.Get("after"), int(limit))
	if err != nil {
		return nil, err
	}
	// A prefix such as * does not cover jobs' output, so even its names are passed over.
	if g.allowStream(next, token.Read) != nil && next != "" {
		next = pastOutputs
	}
	streams = slices.DeleteFunc(streams, func(st store.Stream) bool { return g.allowStream(st.Name, token.Read) != nil })
	listed := make([]listedStream, len(streams))
	for i, st := range streams {
		listed[i] = listedStream{st.Name, st.ContentType, st.Tail.String(), st.Tail.Bytes, st.Closed, st.Failure, st.CreatedAt.UTC(), st.Deadline.UTC()}
	}
	return struct {
		Streams []listedStream `json:"streams"`
		Next    string         `json:"next,omitempty"`
	}{listed, next}, nil
}
