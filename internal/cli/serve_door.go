package cli

import (
	"fmt"
	"net/http"
	"os"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/brim/brim/internal/serve/door"
)

type doorFlags struct {
	TrustedEdge   []string `group:"Callers" placeholder:"RANGE" help:"Peers whose forwarded headers are believed: addresses, CIDR ranges, @FILE, private, google or none. Default: private,google, which is loopback, private and link-local peers and Google Cloud's load balancer."`
	AddressHeader string   `group:"Callers" placeholder:"NAME" help:"Header in which a trusted edge gives the caller's address. Default: the platform's own, else X-Forwarded-For."`
	RateLimit     string   `group:"Callers" placeholder:"N/PERIOD" help:"Answer 429 past this many requests from one address, such as 600/m or 50/10s. Default: no limit."`

	AheadPath   []string `group:"Waiting room" placeholder:"PATH" help:"Paths that go ahead under overload, with everything below them."`
	AheadRange  []string `group:"Waiting room" placeholder:"RANGE" help:"Callers that go ahead under overload and have no rate limit: addresses, CIDR ranges or @FILE."`
	AheadCookie []string `group:"Waiting room" placeholder:"NAME" help:"Cookies whose holders go ahead under overload, such as the app's session cookie."`
	WaitingPage string   `group:"Waiting room" placeholder:"FILE" help:"Self-contained HTML file to show in place of brim's waiting page."`
	Secret      string   `group:"Waiting room" placeholder:"TEXT" help:"Signs tickets, so that they survive restarts and hold across replicas. Prefer the variable to the flag. Default: random."`
}

func (f doorFlags) config() (door.Config, error) {
	c := door.Config{Secret: strings.TrimSpace(f.Secret), AheadPaths: items(f.AheadPath), AheadCookies: items(f.AheadCookie)}
	var err error
	if c.Address, err = f.addressRule(); err != nil {
		return c, err
	}
	if c.AheadRanges, err = door.ParseRanges(items(f.AheadRange)); err != nil {
		return c, fmt.Errorf("--ahead-range: %w", err)
	}
	if c.Rate, err = door.ParseRate(f.RateLimit); err != nil {
		return c, fmt.Errorf("--rate-limit: %w", err)
	}
	if c.Page, err = door.ReadPage(f.WaitingPage); err != nil {
		return c, fmt.Errorf("--waiting-page: %w", err)
	}
	for _, path := range c.AheadPaths {
		if !strings.HasPrefix(path, "/") || strings.ContainsAny(strings.TrimSuffix(path, "*"), "*?") {
			return c, fmt.Errorf("--ahead-path: %q is not a path; write it like /webhooks or /feed*, with no query", path)
		}
	}
	return c, checkCookieNames("--ahead-cookie", c.AheadCookies)
}

func (f doorFlags) addressRule() (door.AddressRule, error) {
	rule := door.DefaultAddressRule(os.Getenv)
	if f.AddressHeader != "" {
		rule.Header, rule.Platform = http.CanonicalHeaderKey(f.AddressHeader), ""
		if rule.Header == "Forwarded" || !httpguts.ValidHeaderFieldName(rule.Header) {
			return rule, fmt.Errorf("--address-header: cannot read %q; name a header that holds bare addresses, such as X-Forwarded-For or CF-Connecting-IP", f.AddressHeader)
		}
	}
	if edges := items(f.TrustedEdge); len(edges) > 0 {
		var err error
		if rule.Edges, err = door.ParseRanges(edges); err != nil {
			return rule, fmt.Errorf("--trusted-edge: %w", err)
		}
	}
	return rule, nil
}
