package hub

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/token"
	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/internal/sys/owner"
)

// trustFor is how long a connection's limited token goes without another look in
// the store, and so how long a revoked one may still work.
const trustFor = 2 * time.Second

// grant is what a request may do. A nil grant allows everything: it is that of the
// hub's own token, or with no token that of the hub's user.
type grant struct {
	scope token.Scope
	// job, if set, limits the request to one job. link limits it to reading one stream.
	job  *token.Job
	link string
	// id is that of the limited token that the grant comes from, if any.
	id      string
	expires time.Time // zero for never

	text    string // the token
	checked time.Time
}

// authenticate finds what a request that comes by no link may do.
func (s *Server) authenticate(w http.ResponseWriter, r *http.Request, c *caller) (*grant, error) {
	scheme, text, _ := strings.Cut(header(r, "Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		text = ""
	}
	var g *grant
	err := token.ErrInvalid
	switch {
	case s.config.Token != "" && subtle.ConstantTimeCompare([]byte(text), []byte(s.config.Token)) == 1:
		return nil, nil
	case token.IsLimited(text):
		g, err = s.limitedGrant(r.Context(), c, text)
	case token.IsForJob(text):
		g, err = s.jobGrant(r.Context(), text)
	}
	if errors.Is(err, token.ErrInvalid) {
		// A hub with no token ignores one that is meant for another hub.
		if s.config.Token == "" && !token.IsLimited(text) {
			return nil, c.checkOwner(r)
		}
		err = store.Errorf(unauthorized, `the hub's token is missing or wrong; set BRIM_TOKEN, or send "Authorization: Bearer TOKEN"`)
	}
	if errors.Is(err, unauthorized) || errors.Is(err, tokenEnded) {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	return g, err
}

func (c *caller) checkOwner(r *http.Request) error {
	if c.ownersHost != "" && c.ownersHost == r.Host {
		return nil
	}
	// A site can point its own name at 127.0.0.1. Its pages then count as the hub's
	// own origin and pass the CORS check, but the Host header gives them away.
	if !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return store.Errorf(store.Forbidden,
			"a hub with no token answers only to localhost, not to %.256q; start it with --token to use other names", r.Host)
	}
	if err := owner.CheckRequest(r); err != nil {
		return store.Errorf(store.Forbidden,
			"a hub with no token serves only the user who runs it, and root; %w; set the same BRIM_TOKEN for the hub and its callers", err)
	}
	c.ownersHost = r.Host
	return nil
}

func (s *Server) limitedGrant(ctx context.Context, c *caller, text string) (*grant, error) {
	// Only this connection has sent the last token, so the time of comparing tells it nothing.
	if g := c.lastGrant; g != nil && g.text == text && time.Since(g.checked) < trustFor && !g.expired() {
		return g, nil
	}
	limited, err := token.Verify(s.signToken, text)
	if err != nil {
		return nil, err
	}
	g, err := s.grantOf(ctx, limited)
	if err == nil {
		g.text, g.checked, c.lastGrant = text, time.Now(), g
	}
	return g, err
}

// grantOf checks that a limited token, whose signature is good, is still in force.
func (s *Server) grantOf(ctx context.Context, limited *token.Limited) (*grant, error) {
	g := &grant{scope: limited.Scope, id: limited.ID}
	if limited.Expires != 0 {
		g.expires = time.Unix(limited.Expires, 0)
	}
	if g.expired() {
		return nil, store.Errorf(tokenEnded, "this token has expired; make another with brim token")
	}
	known, err := s.store.HasStamp(ctx, g.id)
	if err == nil && !known {
		err = store.Errorf(tokenEnded, "this token was revoked, or made after the backup that the store was restored from; make another with brim token")
	}
	return g, err
}

func (s *Server) jobGrant(ctx context.Context, text string) (*grant, error) {
	job, worker, err := token.VerifyJob(s.signToken, s.config.Token, text)
	if err != nil {
		return nil, err
	}
	g := new(grant)
	if worker != nil {
		if g, err = s.grantOf(ctx, worker); err != nil {
			return nil, err
		}
		if err := g.allowQueue(job.Queue, token.Both); err != nil {
			return nil, err
		}
	}
	// A lease has its time in it, so no job of a restored store has an earlier one's.
	held, err := s.store.Holds(ctx, job.Queue, job.Held)
	if err == nil && !held {
		err = store.Errorf(tokenEnded, "this token was for an attempt at a job, and that attempt is over")
	}
	return &grant{job: job, id: g.id, expires: g.expires}, err
}

func (g *grant) expired() bool { return !g.expires.IsZero() && !time.Now().Before(g.expires) }

// lasts returns d, or less if the grant ends sooner.
func (g *grant) lasts(d time.Duration) time.Duration {
	if g == nil || g.expires.IsZero() {
		return d
	}
	return min(d, time.Until(g.expires))
}

func (g *grant) allowQueue(queue string, need token.Right) error {
	if g == nil || g.scope.AllowsQueue(queue, need) {
		return nil
	}
	return g.refusal()
}

// allowJob is allowQueue for reading one job, which that job may do too.
func (g *grant) allowJob(queue string, id int64) error {
	if g != nil && g.job != nil && g.job.Queue == queue && g.job.ID == id {
		return nil
	}
	return g.allowQueue(queue, token.Read)
}

// allowStream also serves for all the streams that start with name.
func (g *grant) allowStream(name string, need token.Right) error {
	switch {
	case g == nil, g.scope.AllowsStream(name, need):
		return nil
	case g.link != "" && g.link == name && need == token.Read:
		return nil
	case g.job != nil && strings.HasPrefix(name+"/", wire.JobStream(g.job.Queue, g.job.ID)+"/"):
		return nil // Of a job's outputs, the store takes appends only to the current attempt's.
	}
	return g.refusal()
}

// allowStreamRequest decides by a request's method.
func (g *grant) allowStreamRequest(r *http.Request, name string) error {
	switch {
	case g == nil:
		return nil
	case r.Method == http.MethodHead && g.allowStream(name, token.Write) == nil:
		return nil // A writer needs to know the type of a stream that it joins.
	case r.Method == http.MethodHead, r.Method == http.MethodGet:
		return g.allowStream(name, token.Read)
	case r.Method == http.MethodDelete && g.job != nil:
		return g.refusal()
	}
	return g.allowStream(name, token.Write)
}

func (g *grant) refusal() error {
	switch {
	case g.job != nil:
		return store.Errorf(store.Forbidden, "a job's token reaches only that job and its output; for more, make a token with brim token and give it to brim work as BRIM_JOB_TOKEN")
	case g.link != "":
		return store.Errorf(store.Forbidden, "this link can only read")
	}
	return store.Errorf(store.Forbidden, "this token can only %v", g.scope)
}

func (s *Server) signToken(text string) string { return s.sign("token", strconv.Quote(text)) }

// maxTokenLife is how long the store remembers a token that does not expire.
const maxTokenLife = 100 * 365 * 24 * time.Hour

var errNotMaster = store.Errorf(store.Forbidden, "only the hub's own token can make or revoke tokens")

func (s *Server) mintToken(w http.ResponseWriter, r *http.Request) (any, error) {
	if callerOf(r).grant != nil {
		return nil, errNotMaster
	}
	var request token.Request
	if err := s.readJSON(w, r, &request); err != nil {
		return nil, err
	}
	if err := request.Check(); err != nil {
		return nil, store.Errorf(store.Invalid, "%w", err)
	}
	if most := int64(maxTokenLife / time.Second); request.Seconds < 0 || request.Seconds > most {
		return nil, store.Errorf(store.Invalid, "ttl_seconds must be from 1 to %d, or left out", most)
	}
	life := time.Duration(request.Seconds) * time.Second
	id, err := s.store.StampLink(r.Context(), cmp.Or(life, maxTokenLife))
	if err != nil {
		return nil, err
	}
	issued, limited := token.Issued{ID: id}, token.Limited{ID: id, Scope: request.Scope}
	if life > 0 {
		issued.ExpiresAt = expiryAfter(life)
		limited.Expires = issued.ExpiresAt.Unix()
	}
	issued.Token = limited.Signed(s.signToken)
	return issued, nil
}

func (s *Server) revokeToken(_ http.ResponseWriter, r *http.Request) (any, error) {
	if callerOf(r).grant != nil {
		return nil, errNotMaster
	}
	id, err := token.ParseID(r.PathValue("id"))
	if err != nil {
		return nil, store.Errorf(store.Invalid, "%w", err)
	}
	known, err := s.store.HasStamp(r.Context(), id)
	if err != nil {
		return nil, err
	}
	if !known {
		return nil, store.Errorf(store.NotFound, "no token has the id %s; it may have expired or been revoked already", id)
	}
	return struct{}{}, s.store.RemoveStamp(r.Context(), id)
}
