package hub

import (
	"cmp"
	"context"
	"crypto/hmac"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/token"
	"github.com/brim/brim/internal/hub/wire"
)

const (
	defaultLinkSeconds = 60 * 60
	maxLinkSeconds     = 30 * 24 * 60 * 60
)

// A link's signature is STAMP.MAC. The store keeps the stamp, so that a restore undoes
// the links that were made after its backup. If a limited token made the link, STAMP is
// followed by a dash and that token's id, so that revoking the token undoes it too.
// A signature with no stamp is from before there were any.

// mintLink makes a URL that reads one stream until a set time. The stream need
// not exist yet.
func (s *Server) mintLink(w http.ResponseWriter, r *http.Request) (any, error) {
	request := struct {
		Stream  string `json:"stream"`
		Seconds int64  `json:"ttl_seconds"`
	}{Seconds: defaultLinkSeconds}
	if err := s.readJSON(w, r, &request); err != nil {
		return nil, err
	}
	maker := callerOf(r).grant
	if err := cmp.Or(store.CheckName(request.Stream), maker.allowStream(request.Stream, token.Read)); err != nil {
		return nil, err
	}
	if request.Seconds < 1 || request.Seconds > maxLinkSeconds {
		return nil, store.Errorf(store.Invalid, "ttl_seconds must be from 1 to %d", maxLinkSeconds)
	}
	life := time.Duration(request.Seconds) * time.Second
	expires := expiryAfter(life)
	if maker != nil && !maker.expires.IsZero() && maker.expires.Before(expires) {
		expires = maker.expires.UTC()
	}
	makePath := s.streamLink
	if wire.IsJobStream(request.Stream) {
		makePath = s.jobLink
	}
	path, err := makePath(r.Context(), maker, request.Stream, expires)
	return map[string]any{"url": hubURL(r).String() + path, "path": path, "expires_at": expires}, err
}

// streamLink returns the path, with its query, of a new link to a stream.
func (s *Server) streamLink(ctx context.Context, maker *grant, name string, expires time.Time) (string, error) {
	stamps, err := s.store.StampLink(ctx, time.Until(expires))
	if maker != nil && maker.id != "" {
		stamps += "-" + maker.id
	}
	link := url.URL{Path: streamPath + name, RawQuery: url.Values{
		"expires":   {strconv.FormatInt(expires.Unix(), 10)},
		"signature": {s.signLink(name, expires.Unix(), stamps)},
	}.Encode()}
	return link.RequestURI(), err
}

// expiryAfter rounds up to a whole second, so that what expires lasts at least life.
func expiryAfter(life time.Duration) time.Time {
	return time.Now().Add(life + time.Second).Truncate(time.Second).UTC()
}

// sign returns the MAC of a link or a token, which holds for one purpose. It mixes in the
// hub's token so that changing that revokes them all, and the store's secret so that none
// gives a way to guess the hub's token.
func (s *Server) sign(purpose, text string) string {
	return token.Signer(s.store.Secret())(fmt.Sprintf("%s %q %s", purpose, s.config.Token, text))
}

func (s *Server) signLink(stream string, expires int64, stamps string) string {
	text := fmt.Sprintf("%q %d", stream, expires)
	if stamps == "" {
		return s.sign("link", text)
	}
	return stamps + "." + s.sign("link", text+" "+stamps)
}

func (s *Server) isLinkRequest(r *http.Request) bool {
	return r.URL.RawQuery != "" && strings.HasPrefix(r.URL.Path, streamPath) && r.URL.Query().Has("signature")
}

// checkLink returns the grant of the link that a request came by.
func (s *Server) checkLink(r *http.Request) (*grant, error) {
	query := r.URL.Query()
	seconds, _ := strconv.ParseInt(query.Get("expires"), 10, 64)
	g := &grant{link: strings.TrimPrefix(r.URL.Path, streamPath), expires: time.Unix(seconds, 0)}
	signature := query.Get("signature")
	stamps := signature[:max(strings.IndexByte(signature, '.'), 0)]
	switch {
	case !hmac.Equal([]byte(signature), []byte(s.signLink(g.link, seconds, stamps))):
		return nil, store.Errorf(store.Forbidden, "this link is not valid for this stream; ask for a new one")
	case g.expired():
		return nil, store.Errorf(store.Forbidden, "this link has expired; ask for a new one")
	}
	stamp, makerID, _ := strings.Cut(stamps, "-")
	if makerID != "" {
		known, err := s.store.HasStamp(r.Context(), makerID)
		if err != nil || !known {
			return nil, cmp.Or(err, store.Errorf(store.Forbidden, "the token that made this link was revoked; ask for a new link"))
		}
	}
	return g, s.store.CheckLink(r.Context(), g.link, stamp)
}

func streamURL(r *http.Request, name string) *url.URL {
	u := hubURL(r)
	u.Path = streamPath + name
	return u
}

// hubURL returns the scheme and host by which a request reached the hub.
func hubURL(r *http.Request) *url.URL {
	u := &url.URL{Scheme: "http", Host: r.Host}
	if r.TLS != nil || header(r, "X-Forwarded-Proto") == "https" {
		u.Scheme = "https"
	}
	return u
}
