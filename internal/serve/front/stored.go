package front

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/brim/brim/internal/serve/cache"
	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/upstream"
)

const (
	// fillTimeout bounds a render that others may be waiting for. It goes on when the
	// caller whose turn it took leaves.
	fillTimeout = 30 * time.Second
	// keepTime and keepAtOnce bound the storing of assets before a reload.
	keepTime   = 2 * time.Second
	keepAtOnce = 4
	// storedPart is how much of a stored body a caller has callerTimeout to read.
	storedPart = 256 << 10
)

// share answers from the cache where it can. A request that might share a render waits
// for its worker here, and next is left those that go as themselves.
func (s *Server) share(next handler) handler {
	return func(c *call) {
		c.shared = s.cache.Consider(c.r)
		for {
			if stored, status := c.shared.Find(c.r.Context()); stored != nil {
				s.answerFrom(c, stored, status)
				return
			}
			if !c.shared.MayShare() {
				break
			}
			if answered, again := s.queueToShare(c); answered {
				return
			} else if !again {
				break
			}
		}
		next(c)
	}
}

// queueToShare waits for a worker, or for another request to start on the same reply.
// again says that the cache should be asked once more. With neither result, c has a
// worker and goes as itself.
func (s *Server) queueToShare(c *call) (answered, again bool) {
	x := &c.exchange
	x.Claim = s.claim(c)
	ctx, endWait := c.shared.WhileQueued(c.r.Context())
	err := s.workers.Reserve(ctx, x)
	endWait()
	switch {
	case errors.Is(err, dispatch.ErrRefused):
		s.refuse(c)
		return true, false
	case c.r.Context().Err() != nil:
		x.Close()
		c.outcome = Left
		panic(http.ErrAbortHandler)
	case err != nil:
		return false, true
	}

	fill, follow := c.shared.Lead(x.Queued() > 0)
	if fill == nil {
		if follow {
			x.Close()
		}
		return false, follow
	}
	if stored := s.fill(context.WithoutCancel(c.r.Context()), x, fill, c.id); stored != nil {
		s.answerFrom(c, stored, cache.Stored)
		return true, false
	}
	*x = upstream.Exchange{}
	return false, false
}

// fill spends the worker that x has reserved on a stranger's request.
func (s *Server) fill(ctx context.Context, x *upstream.Exchange, fill *cache.Fill, id string) *cache.Copy {
	ctx, cancel := context.WithTimeout(ctx, fillTimeout)
	defer cancel()
	x.Request, x.From, x.Peer, x.ID = fill.Request, cache.StrangersAddr, s.peerKind(cache.StrangersAddr), id
	reply, err := s.workers.Send(ctx, x)
	if err == nil && fill.WantsBody(reply) {
		err = x.CopyBody(fill)
	}
	x.Close()
	// An abandoned request may end as if it were whole.
	return fill.Finish(x.Cost(), errors.Join(err, ctx.Err()))
}

// answerFrom sends a stored reply.
func (s *Server) answerFrom(c *call, stored *cache.Copy, status cache.Status) {
	s.cache.Lend(stored)
	defer s.cache.Return(stored)
	form, h := stored.For(c.r.Header), c.w.Header()
	maps.Copy(h, form.Header)
	h["Age"] = []string{stored.Age()}
	c.sayOfCache(status)
	s.door.Admit(h, &c.visit, false)
	if asks := c.r.Header; asks["Range"] != nil || asks["If-None-Match"] != nil || asks["If-Modified-Since"] != nil ||
		asks["If-Match"] != nil || asks["If-Unmodified-Since"] != nil {
		modified, _ := http.ParseTime(h.Get("Last-Modified"))
		delete(h, "Content-Length")
		h["Content-Type"] = form.Header["Content-Type"] // A key with no value keeps net/http from guessing one.
		http.ServeContent(c, c.r, "", modified, bytes.NewReader(form.Body))
		return
	}
	c.status = http.StatusOK
	c.w.WriteHead(c.status, "OK", stored.Layout())
	for part := range slices.Chunk(form.Body, storedPart) {
		if _, err := c.Write(part); err != nil {
			c.outcome = Left
			return
		}
	}
}

func (c *call) sayOfCache(status cache.Status) {
	if c.cacheStatus = status; status != "" {
		h := c.w.Header()
		h["Cache-Status"] = append(slices.Clip(h["Cache-Status"]), string(status))
	}
}

// KeepAssets stores the assets that have been asked for only once. Call it before a
// reload, while the workers still have them.
func (s *Server) KeepAssets(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, keepTime)
	defer cancel()
	var all errgroup.Group
	all.SetLimit(keepAtOnce)
	for _, r := range s.cache.TakeUnstored() {
		all.Go(func() error {
			x := &upstream.Exchange{Claim: dispatch.Request{Path: r.URL.Path, Standing: dispatch.Speculative}}
			defer x.Close()
			if ctx.Err() == nil && s.workers.Reserve(ctx, x) == nil {
				shared := s.cache.Consider(r)
				if fill, _ := shared.Lead(false); fill != nil {
					s.fill(ctx, x, fill, "")
				}
			}
			return nil
		})
	}
	_ = all.Wait() // None of them fails.
}
