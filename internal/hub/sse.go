package hub

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/brim/brim/internal/hub/memory"
	"github.com/brim/brim/internal/hub/store"
)

const (
	eventStreamType = "text/event-stream"
	// eventStreamLife is when the protocol has a server end a connection.
	eventStreamLife = time.Minute
	// heartbeat keeps proxies from closing a quiet connection.
	heartbeat = 15 * time.Second
	// promptRetry begins an event stream. Browsers otherwise wait three seconds to reconnect.
	promptRetry = "retry:250\n"
)

// sendEvents sends page and those after it as server-sent events, for up to life.
func sendEvents(w http.ResponseWriter, r *http.Request, follower *store.Follower, page store.Page, cursor string, life time.Duration) error {
	if hasHadTheEnd(r, page) {
		// The reader has had all of a closed stream. An EventSource reconnects whenever an
		// event stream ends, and a 204 is how a server tells it to stop.
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	events := eventEncoder{cursor: nextCursor(cursor)}
	events.setType(page.Stream.ContentType)
	events.setHeaders(w)

	end := time.Now().Add(life)
	ticker := time.NewTicker(max(min(heartbeat, life), time.Millisecond))
	defer ticker.Stop()
	events.pending = events.encode([]byte(promptRetry), page)
	for first := true; ; first = false {
		page.Data = nil // Nothing large may be kept while the reader takes its time.
		err := sendNow(w, r, events.take())
		if err != nil && first {
			return err
		}
		if err != nil || page.Last() {
			return nil
		}
		// The status has been sent, so a failure can only end the reply. The reader then
		// reconnects, and gets the cause as that request's error.
		if page, err = follower.Next(r.Context(), ticker.C); err != nil || !time.Now().Before(end) {
			return nil
		}
		if page.Empty() && !page.Last() {
			events.pending = append(events.pending, ":\n\n"...)
		} else {
			events.pending = events.encode(events.pending, page)
		}
	}
}

// isEventSource reports whether a request may be from a browser's EventSource, which
// shows a page neither the status nor the headers of a reply.
func isEventSource(r *http.Request) bool { return header(r, "Accept") == eventStreamType }

// askToReconnect stands in for a 503, after which an EventSource would never try again.
func askToReconnect(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", eventStreamType)
	w.Header().Set("Cache-Control", "no-store")
	return send(w, r, []byte("retry:2000\n\n"))
}

// eventEncoder turns one reader's pages into data and control events.
type eventEncoder struct {
	cursor       string
	text, binary bool
	plain        bool   // it sends unnamed events and no control events, for a page's onmessage
	pending      []byte // events that are yet to be sent
	partial      []byte // the start of a character whose end is yet to come
	afterCR      bool   // the last page ended in CR, so a leading LF ends no new line
}

func (e *eventEncoder) setType(contentType string) {
	e.text = strings.HasPrefix(store.MediaType(contentType), "text/")
	e.binary = !e.text && !store.IsJSON(contentType)
}

func (e *eventEncoder) setHeaders(w http.ResponseWriter) {
	h := w.Header()
	h.Set("Content-Type", eventStreamType)
	h.Set("Cache-Control", "no-cache, no-store, no-transform")
	h.Set("X-Accel-Buffering", "no")
	if e.binary {
		h.Set("Stream-SSE-Data-Encoding", "base64")
	}
}

// take returns the pending events. It keeps their memory for the next only if that is small.
func (e *eventEncoder) take() []byte {
	events := e.pending
	if e.pending = events[:0]; cap(events) > memory.Free {
		e.pending = nil
	}
	return events
}

// encode appends to out a data event, if the page has data, and a control event.
func (e *eventEncoder) encode(out []byte, page store.Page) []byte {
	data, next := page.Data, page.Next
	if e.text {
		data = e.wholeCharacters(data, page.Last())
		// A reader who resumes must start at the bytes that were held back.
		next.Bytes -= int64(len(e.partial))
		if next.Bytes == 0 {
			next = store.Offset{}
		}
	} else if page.Empty() {
		data = nil
	}
	offset := next.String()
	if len(data) > 0 {
		if !e.plain {
			out = append(out, "event: data\n"...)
		}
		if e.binary {
			out = append(base64.StdEncoding.AppendEncode(append(out, "data:"...), data), '\n')
		} else {
			out = appendLines(out, data)
		}
		// Both events carry the id, so a break between them repeats nothing.
		out = endEvent(out, offset)
	}
	if e.plain {
		return out
	}
	out = append(append(out, "event: control\ndata:{\"streamNextOffset\":\""...), offset...)
	if page.Last() {
		out = append(out, `","streamClosed":true`...)
		if failure := page.Stream.Failure; failure != "" {
			out, offset = appendFailure(out, failure), offset+failedMark
		}
	} else {
		out = append(append(append(out, `","streamCursor":"`...), e.cursor...), '"')
	}
	if page.UpToDate() {
		out = append(out, `,"upToDate":true`...)
	}
	return endEvent(append(out, "}\n"...), offset)
}

// endEvent gives an event its id, and the blank line that ends it.
func endEvent(out []byte, id string) []byte {
	return append(append(append(out, "id:"...), id...), "\n\n"...)
}

// wholeCharacters holds back a character that an append or a page has split,
// since a browser would decode each half as garbage.
func (e *eventEncoder) wholeCharacters(data []byte, last bool) []byte {
	if len(e.partial) > 0 {
		data, e.partial = append(e.partial, data...), nil
	}
	for i := len(data) - 1; !last && i >= max(len(data)-utf8.UTFMax+1, 0); i-- {
		if utf8.RuneStart(data[i]) {
			if !utf8.FullRune(data[i:]) {
				data, e.partial = data[:i], bytes.Clone(data[i:])
			}
			break
		}
	}
	if len(data) > 0 {
		splitLineEnd := e.afterCR && data[0] == '\n'
		e.afterCR = data[len(data)-1] == '\r'
		if splitLineEnd {
			data = data[1:]
		}
	}
	return data
}

// appendLines writes text as data fields. Every kind of line end starts a new
// field, so the text can never be taken for an event of its own.
func appendLines(out, text []byte) []byte {
	for {
		out = append(out, "data:"...)
		if len(text) > 0 && text[0] == ' ' {
			out = append(out, ' ') // A reader drops the first space after the colon.
		}
		end := bytes.IndexAny(text, "\r\n")
		if end < 0 {
			return append(append(out, text...), '\n')
		}
		out = append(append(out, text[:end]...), '\n')
		if bytes.HasPrefix(text[end:], []byte("\r\n")) {
			end++
		}
		text = text[end+1:]
	}
}
