package gateway

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/brim/brim/internal/render/weburl"
)

// ErrBlocked is the fault of a request that was left out on purpose.
var ErrBlocked = errors.New("blocked")

// Fault is what went wrong with a request: an error, or a status from 400 up.
type Fault struct {
	Err    error
	Status int
}

// Page says whose requests a visit makes.
type Page struct {
	// Named says that the operator chose the page, so it may be private. If it
	// is, it may reach other private addresses.
	Named bool
	// Home is the origin that gets the extra headers.
	Home string
	// HomeNamed says that the operator chose Home. Unlike Named, it still holds
	// after a redirect.
	HomeNamed bool
	// NoHeader says that Home is a stranger's, and gets no extra headers after all.
	NoHeader bool
	// Leaving is asked before any document but the first is fetched, and reports
	// whether that document would replace the page and not fill a frame.
	Leaving func() bool
	// Busy is told of each reply with status 429 or 503.
	Busy func(origin string, header http.Header)
}

// Document is the origin's answer for the page itself.
type Document struct {
	Status int
	Header http.Header
	Err    error
	// Private says that the answer came from a private address.
	Private bool
	// Withheld says that there was nothing to render: a redirect, a server's
	// error or a file. The browser was told to stay where it was.
	Withheld bool
}

// Visit is the network's side of one page. It is safe for concurrent use.
type Visit struct {
	ctx     context.Context
	gateway *Gateway
	page    Page

	mu       sync.Mutex
	begun    bool
	origin   string // that of the page, once it has begun
	document Document
	faults   map[string]Fault

	unwipeable atomic.Bool
}

// Begin serves a page until ctx ends, which also cuts off its open requests.
// The first navigation is taken to be the page's own.
func (p *Port) Begin(ctx context.Context, page Page) *Visit {
	v := &Visit{ctx: ctx, gateway: p.gateway, page: page, faults: map[string]Fault{}}
	p.visit.Store(v)
	return v
}

// Document returns the answer for the page, which is zero until there is one.
func (v *Visit) Document() Document {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.document
}

// Fault returns the fault of the last request for url, which is zero if it had none.
func (v *Visit) Fault(url string) Fault {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.faults[url]
}

func (v *Visit) record(req *http.Request, resp *http.Response, err error) {
	url := req.RequestURI // as the browser spells it
	if strings.HasPrefix(url, "/") {
		url = weburl.Origin(req.URL) + url
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case req.Context().Err() != nil: // The page gave up on it.
	case err != nil:
		v.faults[url] = Fault{Err: err}
	case resp.StatusCode >= http.StatusBadRequest:
		v.faults[url] = Fault{Status: resp.StatusCode}
	default:
		delete(v.faults, url)
	}
}

// Unwipeable reports whether the page fetched a service worker, or was asked for
// a password, which the browser would go on sending. Clearing the tab's data
// removes neither, so the tab must not be given to another page.
func (v *Visit) Unwipeable() bool { return v.unwipeable.Load() }

var passwordChallenge = regexp.MustCompile(`(?i)\b(basic|digest|ntlm|negotiate)\b`)

// RoundTrip answers one of the browser's requests. It never fails, because the
// browser would answer a dropped connection by sending the request again.
func (v *Visit) RoundTrip(req *http.Request) (*http.Response, error) {
	// Chromium sends this header with requests for documents, and with no others.
	navigation := req.Header.Get("Upgrade-Insecure-Requests") != ""
	origin := weburl.Origin(req.URL)
	v.mu.Lock()
	first := navigation && !v.begun
	if first {
		v.begun, v.origin = true, origin
	}
	document, page := v.document, v.page
	// Another site's code could read what the extra headers unlock. It runs when a
	// redirect has led away from home, and in a frame, whose calls name their origin.
	asker := req.Header.Get("Origin")
	page.NoHeader = page.NoHeader || v.origin != page.Home || asker != "" && asker != page.Home && asker != "null"
	v.mu.Unlock()
	if req.Header.Get("Service-Worker") != "" {
		v.unwipeable.Store(true)
	}

	out := v.gateway.withHeader(req, page)
	var resp *http.Response
	var err error
	switch {
	case first:
		resp = v.fetchDocument(out)
	// Until the page has its document, any request is left over from the page before.
	case document.Status == 0, v.gateway.blocks(req):
		err = ErrBlocked
	case navigation:
		resp, err = v.fetchFrame(out, document.Private)
	default:
		may := reach{private: document.Private || v.gateway.allowed[origin], ownHost: page.ownsHost(req.URL)}
		key := assetKey{url: req.URL.String(), asker: asker, may: may, extraHeader: origin == page.Home && !page.NoHeader}
		resp, err = v.gateway.assets.fetch(req, key, func() (*http.Response, error) {
			resp, _, err := v.gateway.send(out, may)
			return resp, err
		})
	}
	v.record(req, resp, err)
	if err != nil {
		return emptyResponse(http.StatusBadGateway), nil
	}
	v.noteBusy(origin, resp)
	if slices.ContainsFunc(resp.Header["Www-Authenticate"], passwordChallenge.MatchString) {
		v.unwipeable.Store(true)
	}
	if navigation {
		resp.Header.Set("Cache-Control", "no-store")
	}
	for _, name := range lastingHeaders {
		resp.Header.Del(name)
	}
	return resp, nil
}

// lastingHeaders would make the browser act differently after the page is gone,
// or download the reply.
var lastingHeaders = []string{
	"Accept-Ch", "Alt-Svc", "Clear-Site-Data", "Content-Disposition", "Critical-Ch", "Nel", "Report-To",
	"Reporting-Endpoints", "Strict-Transport-Security", "Use-As-Dictionary",
}

// fetchDocument fetches the page itself. If there is nothing to render, the
// browser gets a 204, which tells it to stay where it is.
func (v *Visit) fetchDocument(req *http.Request) *http.Response {
	resp, private, err := v.gateway.fetch(req, v.page.Named, v.page.ownsHost(req.URL))
	document := Document{Err: err, Private: private, Withheld: true}
	if err == nil {
		document.Status, document.Header, document.Withheld = resp.StatusCode, resp.Header.Clone(), !renderable(resp)
	}
	v.mu.Lock()
	v.document = document
	v.mu.Unlock()
	if !document.Withheld {
		return resp
	}
	if err == nil {
		v.noteBusy(weburl.Origin(req.URL), resp)
		resp.Body.Close()
	}
	return emptyResponse(http.StatusNoContent)
}

// fetchFrame fetches any later document. One that would replace the page is not
// fetched, since a redirect is reported and not followed.
func (v *Visit) fetchFrame(req *http.Request, inPrivatePage bool) (*http.Response, error) {
	if v.page.Leaving() {
		return emptyResponse(http.StatusNoContent), nil
	}
	resp, private, err := v.gateway.fetch(req, inPrivatePage, v.page.ownsHost(req.URL))
	if err == nil && inPrivatePage && !private {
		resp.Body.Close()
		return nil, errors.New("a private page may not embed a public one, which would share its reach")
	}
	return resp, err
}

func (v *Visit) noteBusy(origin string, resp *http.Response) {
	if saysBusy(resp.StatusCode) {
		v.page.Busy(origin, resp.Header)
	}
}

// saysBusy reports whether status asks the client to slow down.
func saysBusy(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
}

// renderable reports whether resp is HTML worth running. A 4xx page is, since an
// app often draws its own "not found".
func renderable(resp *http.Response) bool {
	kind, class := mediaType(resp), resp.StatusCode/100
	return (kind == "" || kind == "text/html" || kind == "application/xhtml+xml") &&
		(class == 2 || class == 4) && !saysBusy(resp.StatusCode) && resp.ContentLength != 0
}

func mediaType(resp *http.Response) string {
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return kind
}

func emptyResponse(status int) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{"Cache-Control": {"no-store"}}, Body: http.NoBody}
}
