package render

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/publicsuffix"

	"github.com/brim/brim/internal/render/gateway"
	"github.com/brim/brim/internal/render/weburl"
)

// Result is a snapshot and what is known about it.
type Result struct {
	URL     string `json:"url"`
	Profile string `json:"profile"`
	// Status is the origin's, or the page's prerender-status-code. It is 302 for
	// a redirect by a script.
	Status int `json:"status"`
	// Redirect is where the page sends a visitor, and RedirectBy is how: "http",
	// "script" or "meta". If redirects were followed, it is where they ended, and
	// FinalStatus and HTML are that page's.
	Redirect    string `json:"redirect,omitempty"`
	RedirectBy  string `json:"redirect_by,omitempty"`
	FinalStatus int    `json:"final_status,omitempty"`
	// Header has the origin's cache and robots headers, and the page's
	// prerender-header tags.
	Header http.Header `json:"headers"`

	// Private says that the page came from a private address.
	Private bool `json:"private,omitempty"`

	Indexable    bool   `json:"indexable"`
	NotIndexable string `json:"not_indexable,omitempty"`
	Canonical    string `json:"canonical,omitempty"`

	// Degraded says why the snapshot may be incomplete. It is empty for a good one.
	Degraded []string `json:"degraded,omitempty"`
	// Warnings are faults that a visitor would have met too.
	Warnings []string `json:"warnings,omitempty"`

	RenderedAt time.Time `json:"rendered_at"`
	Timings    Timings   `json:"timings"`
	HTML       string    `json:"html,omitempty"`

	noindex, blank bool
	originHeld     time.Duration
}

// Timings are in milliseconds from the start of navigation.
type Timings struct {
	Document int64 `json:"document_ms"`
	Total    int64 `json:"total_ms"`
}

var carriedHeaders = []string{"Cache-Control", "Content-Language", "Etag", "Expires", "Last-Modified", "Link", "Retry-After", "Vary", "X-Robots-Tag"}

// reservedHeaders describe a connection, a body or a visitor, so a page cannot
// set them on a snapshot that is sent to many.
var reservedHeaders = []string{"Connection", "Content-Encoding", "Content-Length", "Keep-Alive", "Set-Cookie", "Trailer", "Transfer-Encoding", "Upgrade"}

const maxNotes = 10

func newResult(to target) *Result {
	return &Result{URL: to.url.String(), Profile: to.profile, Header: http.Header{}, RenderedAt: time.Now()}
}

func (r *Result) elapsed() int64 { return time.Since(r.RenderedAt).Milliseconds() }

func (r *Result) degrade(format string, args ...any) { note(&r.Degraded, format, args...) }
func (r *Result) warn(format string, args ...any)    { note(&r.Warnings, format, args...) }

func note(notes *[]string, format string, args ...any) {
	if len(*notes) < maxNotes {
		*notes = append(*notes, fmt.Sprintf("%.500s", fmt.Sprintf(format, args...)))
	}
}

func (r *Result) fromDocument(document gateway.Document) {
	r.Status, r.Private = document.Status, document.Private
	for _, name := range carriedHeaders {
		if values := document.Header[name]; values != nil {
			r.Header[name] = values
		}
	}
}

// fromWithheld records an answer that had no page in it.
func (r *Result) fromWithheld(document gateway.Document) error {
	if errors.Is(document.Err, gateway.ErrPrivate) {
		return fmt.Errorf("%w: %w", ErrUnrenderable, document.Err)
	}
	if document.Err != nil {
		return document.Err
	}
	r.fromDocument(document)
	switch location := document.Header.Get("Location"); {
	case r.Status/100 == 3 && location != "":
		r.redirectTo(location, r.Status, "http")
	case temporary(r.Status):
		r.degrade("the origin answered %d", r.Status)
	case r.Status == http.StatusOK && strings.Contains(document.Header.Get("Content-Type"), "/xml"):
		return fmt.Errorf("%w: the answer is XML, and holds no HTML; a sitemap goes after --from", ErrUnrenderable)
	case r.Status < http.StatusBadRequest:
		return fmt.Errorf("%w: the answer (status %d, %s) holds no HTML", ErrUnrenderable, r.Status, cmp.Or(document.Header.Get("Content-Type"), "no type"))
	}
	return nil
}

func temporary(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

func (r *Result) redirectTo(location string, status int, by string) {
	r.Status, r.Redirect, r.RedirectBy = status, r.resolve(location), by
	switch {
	case !isWeb(r.Redirect):
		r.degrade("it redirects to %q, which is not a web address", location)
	case r.Redirect == r.URL:
		r.degrade("it reloads or redirects to itself")
	case r.HTML == "":
		r.HTML = fmt.Sprintf(`<!DOCTYPE html><meta charset="utf-8"><meta http-equiv="refresh" content="0; url=%[1]s">`+
			`<link rel="canonical" href="%[1]s"><title>Moved</title><a href="%[1]s">%[1]s</a>`, html.EscapeString(r.Redirect))
	}
}

// resolve makes a reference absolute, and returns "" if it is no web address.
func (r *Result) resolve(reference string) string {
	base, _ := url.Parse(r.URL)
	u, err := base.Parse(strings.TrimSpace(reference))
	if err == nil {
		u, err = weburl.Parse(u.String())
	}
	if err != nil {
		return ""
	}
	return u.String()
}

func (r *Result) fromSnapshot(page *snapshot) {
	r.HTML = page.HTML
	declared := http.Header{}
	for _, line := range page.Headers[:min(len(page.Headers), 50)] {
		name, value, _ := strings.Cut(line, ":")
		name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) || len(line) > weburl.MaxLength || slices.Contains(reservedHeaders, name) {
			r.warn("ignored the prerender-header %q", line)
			continue
		}
		declared.Add(name, value)
		r.Header[name] = declared[name]
	}
	if status, err := strconv.Atoi(strings.TrimSpace(page.Status)); err == nil && status >= 200 && status < 600 {
		r.Status = status
	}
	if location := declared.Get("Location"); location != "" && r.Status/100 == 3 {
		r.Header.Del("Location")
		r.redirectTo(location, r.Status, "meta")
	}
	if page.Canonical != "" {
		r.Canonical = r.resolve(page.Canonical)
	}
	r.noindex = slices.ContainsFunc(page.Robots, saysNoindex)

	if temporary(r.Status) {
		r.degrade("the page reports status %d", r.Status)
	}
	if r.blank = page.Blank; r.blank && page.Thrown != "" {
		r.degrade("the page shows no text, and threw %s", page.Thrown)
	} else if page.Thrown != "" {
		r.warn("the page threw %s", page.Thrown)
	}
	if page.Early && len(r.Degraded) == 0 && r.Status == http.StatusOK {
		r.degrade("the page shows nothing, and has a timer still to run; raise --timer-horizon, or name its content with --wait-for")
	}
	if page.Endless {
		r.warn("the page goes on adding content without end; this is its beginning")
	}
}

func (r *Result) addFailures(failures []failure) {
	for _, f := range failures {
		record := r.warn
		if (f.sameOrigin || f.feedsPage() && (r.blank || sameSite(f.url, r.URL))) && !r.expected(f) {
			record = r.degrade
		}
		record("%s failed: %s", f.url, f.reason)
	}
}

// sameSite reports whether two URLs are on different hosts of one domain, as a
// site and its API often are.
func sameSite(a, b string) bool {
	var hosts, sites [2]string
	for i, raw := range []string{a, b} {
		if u, err := url.Parse(raw); err == nil {
			hosts[i] = u.Hostname()
			sites[i], _ = publicsuffix.EffectiveTLDPlusOne(hosts[i]) // An address has none.
		}
	}
	return sites[0] != "" && sites[0] == sites[1] && hosts[0] != hosts[1]
}

// expected reports whether a failure is an answer that the page is built to
// meet, or one that cannot change its HTML.
func (r *Result) expected(f failure) bool {
	switch {
	case f.status == 0 || temporary(f.status):
		return false
	case f.kind == "Fetch" || f.kind == "XHR" || f.kind == "EventSource":
		// A crawler is not signed in; and a page that has found nothing may say so.
		return f.status == http.StatusUnauthorized || f.status == http.StatusForbidden || r.Status != http.StatusOK || r.noindex
	default:
		return f.kind != "Script" && f.kind != "Stylesheet"
	}
}

var canonicalLink = regexp.MustCompile(`(?i)<([^>]*)>[^<]*;\s*rel="?canonical\b`)

func (r *Result) finish() {
	r.Timings.Total = r.elapsed()
	if link := canonicalLink.FindStringSubmatch(strings.Join(r.Header["Link"], ",")); link != nil && r.Canonical == "" {
		r.Canonical = r.resolve(link[1])
	}
	withoutFragment := func(url string) string { return strings.SplitN(url, "#", 2)[0] }
	switch {
	case r.Redirect != "":
		r.NotIndexable = "redirect"
	case r.Status != http.StatusOK:
		r.NotIndexable = "status"
	case r.noindex || slices.ContainsFunc(r.Header["X-Robots-Tag"], saysNoindex):
		r.NotIndexable = "noindex"
	case r.Canonical != "" && withoutFragment(r.Canonical) != withoutFragment(r.URL):
		r.NotIndexable = "canonical"
	}
	r.Indexable = r.NotIndexable == ""
}

// saysNoindex reads a robots tag or header. Rules for one crawler, as in
// "otherbot: noindex", count only if it is Google's.
func saysNoindex(rules string) bool {
	applies := true
	for rule := range strings.SplitSeq(strings.ToLower(rules), ",") {
		if name, rest, ok := strings.Cut(rule, ":"); ok {
			if name = strings.TrimSpace(name); strings.HasPrefix(name, "max-") || strings.ContainsAny(name, "_ ") {
				continue // a rule with a value, or the rest of a date
			}
			applies, rule = name == "googlebot", rest
		}
		if words := strings.Fields(rule); applies && (slices.Contains(words, "noindex") || slices.Equal(words, []string{"none"})) {
			return true
		}
	}
	return false
}

// followTo makes r, a redirect, carry the page that it led to.
func (r *Result) followTo(next *Result) {
	r.Redirect, r.FinalStatus, r.HTML = next.URL, next.Status, next.HTML
	r.Degraded, r.Warnings, r.originHeld = next.Degraded, next.Warnings, next.originHeld
	r.Timings.Total = r.elapsed()
}
