package hub

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/brim/brim/internal/hub/memory"
	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/wire"
)

// Kinds of error that arise only in HTTP.
const (
	unauthorized store.Kind = "unauthorized"
	tokenEnded   store.Kind = "token_ended"
	badMethod    store.Kind = "method_not_allowed"
	unsupported  store.Kind = "not_implemented"
)

var statuses = map[store.Kind]int{
	store.Invalid:     http.StatusBadRequest,
	store.NotFound:    http.StatusNotFound,
	store.Conflict:    http.StatusConflict,
	store.Gone:        http.StatusGone,
	store.Forbidden:   http.StatusForbidden,
	store.TooLarge:    http.StatusRequestEntityTooLarge,
	store.Unavailable: http.StatusServiceUnavailable,
	store.Full:        http.StatusInsufficientStorage,
	store.Internal:    http.StatusInternalServerError,
	store.Damaged:     http.StatusInternalServerError,
	unauthorized:      http.StatusUnauthorized,
	tokenEnded:        http.StatusUnauthorized,
	badMethod:         http.StatusMethodNotAllowed,
	unsupported:       http.StatusNotImplemented,
}

// handle adds a route that is answered in JSON.
func (s *Server) handle(pattern string, answer func(http.ResponseWriter, *http.Request) (any, error)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		reply, err := answer(w, r)
		if err == nil {
			err = writeReply(w, r, reply)
		}
		if err != nil {
			s.writeError(w, r, err)
		}
	})
}

func (s *Server) writeError(w http.ResponseWriter, r *http.Request, err error) {
	switch {
	case errors.Is(err, errLeft):
		return
	case errors.Is(err, context.Canceled):
		// A request is cancelled when its caller leaves or when the hub stops. Only in the
		// second case is anyone there to read the reply.
		err = store.Errorf(store.Unavailable, "the hub is shutting down; try again")
	case errors.Is(err, memory.ErrNoRoom):
		w.Header().Set("Retry-After", "1")
		err = store.Errorf(store.Unavailable, "%w", err)
	}
	status := s.noteError(r, err)
	reply := map[string]string{"error": wire.Cause(err.Error()), "code": string(store.KindOf(err))}
	refuse := func() { _ = writeJSON(w, r, status, reply) } // There is nobody to tell of a failure.
	if _, early := errors.AsType[earlyRefusal](err); early {
		refuseEarly(w, r, refuse)
	} else {
		refuse()
	}
}

// noteError returns an error's status, and counts or logs the error if it is the hub's own.
func (s *Server) noteError(r *http.Request, err error) (status int) {
	kind := store.KindOf(err)
	if statuses[kind] >= http.StatusInternalServerError {
		s.errors.Add(1)
	}
	if kind == store.Internal {
		s.log.Error("a request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	return statuses[kind]
}

// wholeNumber parses a decimal number with no sign and no leading zeros, small
// enough for JavaScript to hold.
func wholeNumber(what, text string) (int64, error) {
	n, err := strconv.ParseUint(text, 10, 53)
	if err != nil || len(text) > 1 && text[0] == '0' {
		return 0, store.Errorf(store.Invalid, "%s must be a whole number such as 60, not %.64q", what, text)
	}
	return int64(n), nil
}
