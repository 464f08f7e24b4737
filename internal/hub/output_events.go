package hub

import (
	"errors"
	"net/http"
	"time"

	"github.com/brim/brim/internal/hub/framing"
	"github.com/brim/brim/internal/hub/wire"
)

const (
	// endName and endID are those of the event that says how a job's output ended.
	endName, endID = "job", "end"
	// handlersEndName is given to a handler's own events of that name, which a page would take for the end.
	handlersEndName = "handler-job"
	// shortestEventStream is how long an event stream is kept open, if it ends before its
	// output does. After three shorter ones in a row the official client stops asking, and
	// ends its stream as if that were whole.
	shortestEventStream = time.Second
)

// appendEnd appends the last event that a reader of a job's output gets.
func appendEnd(out []byte, end wire.End) []byte {
	return endEvent(append(out, "event: "+endName+"\ndata:{\"end\":\""+string(end)+"\"}\n"...), endID)
}

// sendEnd answers an EventSource with nothing but the end.
func sendEnd(w http.ResponseWriter, r *http.Request, end wire.End) error {
	new(eventEncoder).setHeaders(w)
	return send(w, r, appendEnd([]byte(promptRetry), end))
}

// sendEvents sends the output as server-sent events, for as long as one connection may last.
func (o *outputReader) sendEvents(w http.ResponseWriter, r *http.Request, events eventEncoder) error {
	page, err := o.next(atOnce)
	if err != nil {
		return err
	}
	// The headers cannot wait for the type: a proxy would time out, and an EventSource give up.
	events.setType(page.Stream.ContentType)
	events.binary = events.binary && page.format == framing.None && (o.raw || page.Stream.Tail.Bytes > 0)
	events.setHeaders(w)
	saidBinary := events.binary

	began, life := time.Now(), o.grant.lasts(eventStreamLife)
	ticker := time.NewTicker(max(min(heartbeat, life), time.Millisecond))
	defer ticker.Stop()
	events.pending = events.encodeOutput([]byte(promptRetry), page)
	for {
		page.Data = nil // Nothing large may be kept while the reader takes its time.
		if sendNow(w, r, events.take()) != nil || page.Last() {
			return nil
		}
		if page, err = o.next(ticker.C); err != nil || time.Since(began) >= life {
			break
		}
		if page.Empty() && !page.Last() {
			events.pending = append(events.pending, ":\n\n"...)
			continue
		}
		events.pending = events.encodeOutput(events.pending, page)
		if events.binary && !saidBinary && !events.plain && !page.Empty() {
			// Only a header can say that the data is in base64, so the reader must ask again.
			_ = sendNow(w, r, []byte("retry:1\n\n"))
			return nil
		}
	}
	// After any other error the reader reconnects, and gets the cause as that request's.
	if end, ok := errors.AsType[wire.End](err); ok && sendNow(w, r, appendEnd(nil, end)) != nil {
		return nil
	}
	if !events.plain {
		select {
		case <-time.After(shortestEventStream - time.Since(began)):
		case <-o.ctx.Done():
		}
	}
	return nil
}

// encodeOutput is encode for a page of a job's output.
func (e *eventEncoder) encodeOutput(out []byte, page outputPage) []byte {
	if e.plain && page.format != framing.None {
		for message := range page.format.Messages(page.Data, page.Last()) {
			if string(message.Name) == endName {
				message.Name = []byte(handlersEndName)
			}
			if len(message.Name) > 0 {
				out = append(append(append(out, "event: "...), message.Name...), '\n')
			}
			out = endEvent(appendLines(out, message.Data), page.after(message.End).String())
		}
	} else {
		sent := page.inProtocol()
		e.setType(sent.Stream.ContentType)
		out = e.encode(out, sent)
	}
	if page.Last() {
		out = appendEnd(out, wire.EndDone)
	}
	return out
}
