package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/brim/brim/internal/render/weburl"
)

// MaxRedirects is the longest chain of redirects that is followed.
const MaxRedirects = 10

// Download fetches a file, such as a sitemap, under the rules for a page, and
// reports whether it came from a private address. The caller closes the body.
func (g *Gateway) Download(ctx context.Context, url string, named bool) (body io.ReadCloser, private bool, err error) {
	home := ""
	for range MaxRedirects {
		u, err := weburl.Parse(url)
		if err != nil {
			return nil, false, err
		}
		if home == "" {
			home = weburl.Origin(u)
		}
		req := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"User-Agent": {"Prerender (brim)"}}}
		resp, private, err := g.fetch(g.withHeader(req.WithContext(ctx), home), named)
		if err != nil {
			return nil, false, err
		}
		if resp.StatusCode == http.StatusOK {
			return resp.Body, private, nil
		}
		resp.Body.Close()
		next, err := resp.Location()
		if err != nil || resp.StatusCode/100 != 3 {
			return nil, false, fmt.Errorf("the server answered %s", resp.Status)
		}
		url, named = next.String(), private
	}
	return nil, false, fmt.Errorf("it redirects more than %d times", MaxRedirects)
}

// fetch makes one request, and follows no redirect. It reaches a private
// address only if the operator named the URL or allowed its origin, and reports
// whether a named URL was private.
func (g *Gateway) fetch(req *http.Request, named bool) (resp *http.Response, private bool, err error) {
	if named {
		if resp, private, err = g.fetchNamed(req); !errors.Is(err, ErrPrivate) {
			return resp, private, err
		}
	}
	resp, err = g.transport(g.allowed[weburl.Origin(req.URL)]).RoundTrip(req)
	return resp, false, err
}

func (g *Gateway) transport(private bool) *http.Transport {
	if private {
		return g.anywhere
	}
	return g.publicOnly
}

// withHeader returns req, with the extra headers if it is for the home origin.
func (g *Gateway) withHeader(req *http.Request, home string) *http.Request {
	if weburl.Origin(req.URL) != home {
		return req
	}
	req = req.Clone(req.Context())
	// prerender's middleware lets a request with this through to the app.
	req.Header.Set("X-Prerender", "1")
	maps.Copy(req.Header, g.header)
	if host := g.header.Get("Host"); host != "" {
		req.Host = host
	}
	return req
}

// blocks also leaves out prefetches, which are for pages that will not be visited.
func (g *Gateway) blocks(req *http.Request) bool {
	return req.Header.Get("Sec-Purpose") != "" ||
		slices.ContainsFunc(g.block, func(pattern *regexp.Regexp) bool { return pattern.MatchString(req.URL.String()) })
}
