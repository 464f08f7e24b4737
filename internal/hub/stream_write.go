package hub

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/brim/brim/internal/hub/memory"
	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/token"
	"github.com/brim/brim/internal/hub/wire"
)

const streamPath = "/v1/stream/"

// serveStream speaks the Durable Streams protocol.
func (s *Server) serveStream(w http.ResponseWriter, r *http.Request, name string) error {
	if name == "__ds" || strings.HasPrefix(name, "__ds/") {
		return store.Errorf(unsupported, "this hub does not have the protocol's subscriptions; use its job queue")
	}
	if err := callerOf(r).grant.allowStreamRequest(r, name); err != nil {
		return err
	}
	if wire.IsJobStream(name) {
		return s.explainOutput(w, r, s.serveOutput(w, r, name))
	}
	switch r.Method {
	case http.MethodGet:
		return s.readStream(w, r, name)
	case http.MethodHead:
		return s.headStream(w, r, name)
	case http.MethodDelete:
		err := s.store.Delete(r.Context(), name)
		if err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
		return err
	case http.MethodPost, http.MethodPut:
	default:
		w.Header().Set("Allow", allowedMethods)
		return store.Errorf(badMethod, "a stream takes %s", allowedMethods)
	}

	var extra int64
	if r.Header["Stream-Fork-Sub-Offset"] != nil {
		extra = memory.Everything // The store reads a whole append to find such a place.
	}
	body, err := s.readBody(w, r, extra)
	if err != nil {
		return err
	}
	if r.Method == http.MethodPut {
		return s.createStream(w, r, name, body)
	}
	return s.appendStream(w, r, name, body)
}

func asksToClose(r *http.Request) bool { return strings.EqualFold(header(r, "Stream-Closed"), "true") }

func (s *Server) createStream(w http.ResponseWriter, r *http.Request, name string, body []byte) (err error) {
	if givenFailure(r) != "" {
		return store.Errorf(store.Invalid, "a stream cannot be created as failed; send Stream-Error with a POST")
	}
	request := store.Create{
		Stream: name, ContentType: header(r, "Content-Type"), Data: body,
		Closed: asksToClose(r), ExpiresAt: header(r, "Stream-Expires-At"),
	}
	if ttl := r.Header.Values("Stream-TTL"); len(ttl) > 0 {
		seconds, err := wholeNumber("Stream-TTL", ttl[0])
		if err != nil {
			return err
		}
		request.TTL = &seconds
	}
	if request.Fork, err = parseFork(r); err != nil {
		return err
	}
	if request.Fork != nil {
		if err := callerOf(r).grant.allowStream(request.Fork.Source, token.Read); err != nil {
			return err
		}
	}
	stream, isNew, err := s.store.Create(r.Context(), request)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", stream.ContentType)
	setPosition(w, stream.Tail, stream.Closed, stream.Failure)
	if isNew {
		w.Header().Set("Location", streamURL(r, name).String())
		w.WriteHeader(http.StatusCreated)
	}
	return nil
}

func parseFork(r *http.Request) (*store.Fork, error) {
	source, offset, extra := header(r, "Stream-Forked-From"), header(r, "Stream-Fork-Offset"), r.Header["Stream-Fork-Sub-Offset"]
	if source == "" {
		if offset != "" || extra != nil {
			return nil, store.Errorf(store.Invalid, "a fork's offset needs Stream-Forked-From too")
		}
		return nil, nil
	}
	path, err := url.PathUnescape(source)
	name, ok := strings.CutPrefix(path, streamPath)
	if err != nil || !ok {
		return nil, store.Errorf(store.Invalid, "Stream-Forked-From must be a path such as %sNAME", streamPath)
	}
	fork := &store.Fork{Source: name}
	if fork.At, err = store.ParseOffset(cmp.Or(offset, "now")); err == nil && extra != nil {
		fork.Extra, err = wholeNumber("Stream-Fork-Sub-Offset", extra[0])
	}
	return fork, err
}

func (s *Server) appendStream(w http.ResponseWriter, r *http.Request, name string, body []byte) error {
	producer, err := parseProducer(r)
	if err != nil {
		return err
	}
	failure := givenFailure(r)
	result, err := s.store.Append(r.Context(), store.Append{
		Stream: name, ContentType: header(r, "Content-Type"), Data: body,
		Close: asksToClose(r) || failure != "", Failure: failure, WriterSeq: header(r, "Stream-Seq"), Producer: producer,
	})
	if err == nil || result.Closed {
		setPosition(w, result.Tail, result.Closed, result.Failure)
	}
	set := func(key string, n int64) { w.Header()[key] = []string{strconv.FormatInt(n, 10)} }
	switch {
	case errors.Is(err, store.ErrSequenceGap):
		set("Producer-Expected-Seq", result.Producer.Seq+1)
		set("Producer-Received-Seq", producer.Seq)
	case errors.Is(err, store.Forbidden):
		set("Producer-Epoch", result.Producer.Epoch)
	case err == nil && producer.ID != "":
		set("Producer-Epoch", result.Producer.Epoch)
		set("Producer-Seq", result.Producer.Seq)
	}
	if err != nil {
		return err
	}
	// The protocol tells a producer's new data from a repeat by the status alone.
	if producer.ID != "" && len(body) > 0 && !result.Duplicate {
		w.WriteHeader(http.StatusOK)
	} else {
		w.WriteHeader(http.StatusNoContent)
	}
	return nil
}

func parseProducer(r *http.Request) (p store.Producer, err error) {
	id, epoch, seq := r.Header["Producer-Id"], r.Header["Producer-Epoch"], r.Header["Producer-Seq"]
	if id == nil && epoch == nil && seq == nil {
		return p, nil
	}
	if id == nil || epoch == nil || seq == nil || id[0] == "" {
		return p, store.Errorf(store.Invalid, "give all of Producer-Id, Producer-Epoch and Producer-Seq, or none")
	}
	p.ID = id[0]
	if p.Epoch, err = wholeNumber("Producer-Epoch", epoch[0]); err == nil {
		p.Seq, err = wholeNumber("Producer-Seq", seq[0])
	}
	return p, err
}

func setPosition(w http.ResponseWriter, next store.Offset, closed bool, failure string) {
	w.Header()["Stream-Next-Offset"] = []string{next.String()}
	if closed {
		setEnd(w, failure)
	}
}
