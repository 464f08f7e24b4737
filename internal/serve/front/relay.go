package front

import (
	"errors"
	"hash/maphash"
	"maps"
	"net/http"
	"net/netip"

	"github.com/brim/brim/internal/serve/cache"
	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/http1"
	"github.com/brim/brim/internal/serve/session"
	"github.com/brim/brim/internal/serve/standin"
	"github.com/brim/brim/internal/serve/upstream"
)

// relay is the end of the chain. It has a worker answer the request.
func (s *Server) relay(c *call) {
	start, rest, err := c.readAhead(s.config.MaxBody)
	if err != nil {
		c.refuseBody()
		return
	}
	x := &c.exchange // It may have a worker already, from waiting to share a reply.
	x.Request, x.Layout, x.Body, x.MoreBody, x.DoneSending = c.r, c.w.RequestLayout(), start, rest, c.w.DoneSending()
	x.From, x.Peer, x.ID, x.Claim, x.Interim = c.visit.Addr, s.peerKind(c.visit.Peer), c.id, s.claim(c), c
	defer c.closeExchange()
	if c.exchange.Claim.Handshake {
		s.handshakes.Add(1)
		defer s.handshakes.Add(-1)
	}

	reply, err := s.workers.Send(c.r.Context(), &c.exchange)
	if c.bodyTooLarge() {
		c.refuseBody() // The worker can only say that the body broke off.
		return
	}
	if err == nil {
		err = s.passOn(c, reply)
	}
	switch {
	case err == nil:
	case errors.Is(err, dispatch.ErrRefused):
		s.refuse(c)
	case c.bodyTooLarge():
		c.refuseBody()
	case c.exchange.Withdrawn():
		c.outcome = Left
		panic(http.ErrAbortHandler) // Returning would answer 200.
	default:
		s.fail(c, err)
	}
}

func (s *Server) peerKind(peer netip.Addr) standin.Kind {
	if s.config.LoopbackPeer {
		return standin.Local
	}
	return standin.KindOf(peer)
}

// refuse answers a request that there was no room for.
func (s *Server) refuse(c *call) {
	if stored := c.shared.Rescue(); stored != nil {
		s.answerFrom(c, stored, cache.Rescued)
		return
	}
	c.outcome = Refused
	s.door.Refuse(c.w, c.r, &c.visit)
}

// refuseBody ends a call whose body could not be taken.
func (c *call) refuseBody() {
	c.outcome = BadRequest
	switch {
	case c.status != 0:
		panic(http.ErrAbortHandler)
	case c.bodyTooLarge():
		c.answer(http.StatusRequestEntityTooLarge, "The request's body is too large.")
	default:
		c.answer(http.StatusBadRequest, "The request's body did not arrive whole.")
	}
}

// claim describes the request to dispatch.
func (s *Server) claim(c *call) dispatch.Request {
	r := c.r
	claim := dispatch.Request{
		Path:      r.URL.Path,
		Writes:    r.Method != http.MethodGet && r.Method != http.MethodHead,
		Standing:  c.visit.Standing,
		Handshake: upstream.UpgradeOf(r.Header) != "",
		Caller:    c.visit.Caller,
		Affinity:  s.sessions.Affinity(r),
		// Anyone can add the query to a costly page, so the path must agree.
		Poll: (r.URL.Path == "/socket.io/" || r.URL.Path == "/engine.io/") && session.IsEngineIO(r),
	}
	if s.config.Sticky && claim.Affinity == 0 {
		claim.Affinity = dispatch.ByKey(maphash.Comparable(s.stickySeed, c.visit.Addr))
	}
	return claim
}

// passOn gives the caller the worker's final reply.
func (s *Server) passOn(c *call, reply *http1.Reply) error {
	worker, _ := c.exchange.Worker()
	c.announcement = s.sessions.NoteHead(c.r, reply.Header, worker)
	c.status = reply.StatusCode
	if reply.StatusCode == http.StatusSwitchingProtocols {
		return c.switchProtocols(reply)
	}
	upstream.CopyEndToEnd(c.w.Header(), reply.Header)
	if reply.StatusCode == http.StatusUpgradeRequired && reply.Header["Upgrade"] != nil {
		c.w.Header()["Upgrade"] = reply.Header["Upgrade"] // It says what to ask for.
	}
	s.door.Admit(c.w.Header(), &c.visit, c.exchange.Contended())
	c.sayOfCache(c.shared.Observe(reply.StatusCode, reply.Header))
	compressor := c.compressing(reply)
	c.w.WriteHead(reply.StatusCode, reply.Reason, reply.Layout)
	c.w.SetTrailer(reply.Trailer)
	if compressor == nil {
		return c.exchange.CopyBody(c)
	}
	defer compressor.Abandon()
	if err := c.exchange.CopyBody(compressor); err != nil {
		return err
	}
	return compressor.Close()
}

// switchProtocols hands the caller's connection to a tunnel. The handler then
// returns, which frees all that the server keeps for a connection.
func (c *call) switchProtocols(reply *http1.Reply) error {
	maps.Copy(c.w.Header(), reply.Header)
	c.w.WriteHead(reply.StatusCode, reply.Reason, reply.Layout)
	conn, buffered, err := c.w.Hijack()
	if err != nil {
		return err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // It cannot fail on what is buffered.
	c.exchange.Tunnel(conn, early)
	return nil
}

// fail ends a call that the worker broke off.
func (s *Server) fail(c *call, err error) {
	c.outcome = Failed
	s.failureLog.Do(func() {
		worker, _ := c.exchange.Worker()
		s.config.Log.Warn("a worker gave no complete reply",
			"worker", worker, "method", c.r.Method, "path", c.r.URL.EscapedPath(), "request_id", c.id, "error", err)
	})
	switch {
	case c.status != 0:
		panic(http.ErrAbortHandler) // Only a broken connection says that the reply is cut short.
	case errors.Is(err, upstream.ErrTimeout):
		c.answer(http.StatusGatewayTimeout, "The server did not answer in time.")
	default:
		c.answer(http.StatusBadGateway, "The server did not finish this request.")
	}
}
