package hub

import (
	"context"
	"errors"
	"net/http"

	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/token"
	"github.com/brim/brim/internal/hub/wire"
)

// leastAppend is the fewest bytes of a body that one append can take.
const leastAppend = len(`{"bytes":1}` + "\nx")

// appendToMany makes several appends, each of which succeeds or is refused by itself.
func (s *Server) appendToMany(w http.ResponseWriter, r *http.Request) (any, error) {
	most := int64(wire.MaxBatch)
	if r.ContentLength >= 0 {
		most = min(most, r.ContentLength/int64(leastAppend))
	}
	body, err := s.readBody(w, r, most*itemCost)
	if err != nil {
		return nil, err
	}
	parts, err := wire.ParseAppends(body)
	if err != nil {
		return nil, store.Errorf(store.Invalid, "%w", err)
	}
	appends := make([]store.Append, len(parts))
	for i, part := range parts {
		if err := callerOf(r).grant.allowStream(part.Stream, token.Write); err != nil {
			return nil, err
		}
		if wire.IsJobStream(part.Stream) {
			return nil, errOnlyRead
		}
		appends[i] = store.Append{
			Stream: part.Stream, ContentType: part.ContentType, Data: part.Data,
			Producer: store.Producer{ID: part.Producer, Seq: part.Seq},
		}
	}

	reply := wire.Appended{Refused: []wire.RefusedAppend{}}
	results, errs := s.store.AppendAll(r.Context(), appends)
	for i, err := range errs {
		switch {
		case err == nil:
		case errors.Is(err, store.Unavailable), errors.Is(err, context.Canceled):
			return nil, err // Its fate is not known, so the caller must ask again.
		default:
			reply.Refused = append(reply.Refused, wire.RefusedAppend{
				Index: i, Status: s.noteError(r, err), Error: wire.Cause(err.Error()), Closed: results[i].Closed,
			})
		}
	}
	return reply, nil
}
