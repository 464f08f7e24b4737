package hub

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/brim/brim/internal/hub/memory"
	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/wire"
)

// A body is first received whole, at its sender's pace, into a memory.Buffer. Only
// then does it wait for the memory that working on it takes. So a sender who is
// slow holds nothing that another request waits for.
const (
	maxBody = 32 << 20
	// streamCopies and jsonCopies are how many copies of a body exist at once, on its
	// way to a stream or to a queue. itemCost is what each item of a list adds.
	streamCopies = 3
	jsonCopies   = 4
	itemCost     = 512
	// After a refusal, up to maxDiscarded of the body is read for up to discardFor.
	maxDiscarded = 4 * maxBody
	discardFor   = 30 * time.Second
)

// readBody returns a request's body. It reserves extra bytes of memory with it.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request, extra int64) ([]byte, error) {
	if encoding := header(r, "Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, store.Errorf(store.Invalid, "the hub does not decode Content-Encoding; send the bytes as they should be read")
	}
	account := callerOf(r).account
	if size := r.ContentLength; size >= 0 && size <= memory.Free && extra == 0 {
		body := make([]byte, size)
		account.CallersTurn()
		_, err := io.ReadFull(r.Body, body)
		account.HubsTurn()
		return body, notWhole(err)
	}
	body, err := s.receive(w, r, func([]byte) error { return nil })
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if err := account.ReserveBody(r.Context(), streamCopies*body.Len()+extra); err != nil {
		return nil, err
	}
	return body.Bytes()
}

// readJSON decodes a request's body, if it has one, whatever its Content-Type.
func (s *Server) readJSON(w http.ResponseWriter, r *http.Request, into any) error {
	var shape shape
	body, err := s.receive(w, r, shape.check)
	if err != nil {
		return err
	}
	defer body.Close()
	if !shape.begun {
		return nil
	}
	if err := callerOf(r).account.ReserveBody(r.Context(), jsonCopies*body.Len()+itemCost*int64(shape.items)); err != nil {
		return err
	}
	// The decoder puts three bytes in place of each that is not UTF-8, which only a
	// small body has room for.
	if body.Len() > wire.MaxPayload {
		if _, err := io.Copy(io.Discard, transform.NewReader(body.Reader(), encoding.UTF8Validator)); errors.Is(err, encoding.ErrInvalidUTF8) {
			return store.Errorf(store.Invalid, `the body is not UTF-8; send such bytes as {"$base64": "…"}`)
		}
	}
	text := body.Reader()
	_, _ = io.CopyN(io.Discard, text, shape.start) // If this fails, so does decoding.
	decoder := json.NewDecoder(text)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return store.Errorf(store.Invalid, "the body is not the JSON that this request takes: %s", wire.Cause(err.Error()))
	}
	return nil
}

// receive reads a whole body, and shows each part to check as it comes. The sender
// must keep up the pace.
func (s *Server) receive(w http.ResponseWriter, r *http.Request, check func(part []byte) error) (_ *memory.Buffer, err error) {
	if r.ContentLength > s.maxBody {
		return nil, s.bodyTooLarge()
	}
	account := callerOf(r).account
	body := account.NewBuffer(r.Context())
	defer func() {
		if account.HubsTurn(); err != nil {
			body.Close()
		}
	}()
	body.Expect(r.ContentLength)
	control, pace := http.NewResponseController(w), startPace()
	paced := r.ContentLength < 0 || r.ContentLength > memory.Free
	for ended := r.ContentLength == 0; !ended; {
		account.CallersTurn()
		if paced {
			_ = control.SetReadDeadline(pace.deadline) // If this fails, so does the read.
		}
		part, err := body.ReadPart(r.Body)
		if ended = errors.Is(err, io.EOF) || body.Len() == r.ContentLength; err != nil && !ended {
			return nil, notWhole(err)
		}
		if body.Len() > s.maxBody {
			return nil, s.bodyTooLarge()
		}
		if err := check(part); err != nil {
			return nil, earlyRefusal{err}
		}
		pace.moved(len(part))
	}
	if paced {
		_ = control.SetReadDeadline(time.Time{})
	}
	return body, nil
}

func notWhole(err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, memory.ErrNoRoom):
		return earlyRefusal{err}
	}
	return store.Errorf(store.Invalid, "the request's body did not arrive whole: %w", err)
}

func (s *Server) bodyTooLarge() error {
	advice := "send it in parts"
	if s.maxBody < maxBody {
		advice += ", or give the hub more memory"
	}
	return earlyRefusal{store.Errorf(store.TooLarge, "a request's body can be at most %s; %s", humanize.IBytes(uint64(s.maxBody)), advice)}
}

// earlyRefusal is the error of a request whose body may still be arriving.
type earlyRefusal struct{ error }

func (e earlyRefusal) Unwrap() error { return e.error }

// refuseEarly sends a refusal at once, and then reads the rest of the body and drops
// it. Many clients look for a reply only when they have sent everything, and would
// otherwise report a broken connection in place of the cause.
func refuseEarly(w http.ResponseWriter, r *http.Request, refuse func()) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // Every HTTP/1 connection has it.
	w.Header().Set("Connection", "close")
	refuse()
	callerOf(r).account.CallersTurn()
	if control.Flush() == nil && control.SetReadDeadline(time.Now().Add(discardFor)) == nil {
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscarded) // However it ends, the connection is closed.
	}
}
