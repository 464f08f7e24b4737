package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/text/language"

	"github.com/brim/brim/cgroup"
	"github.com/brim/brim/internal/render/gateway"
	"github.com/brim/brim/internal/render/weburl"
)

// Config configures a Renderer. Its zero value has the defaults.
type Config struct {
	// Browser is the executable. By default it is looked for on PATH.
	Browser string
	// NoSandbox turns Chromium's sandbox off, as it always is for root.
	NoSandbox bool
	// BrowserAge and BrowserMemory say when a browser is replaced. The defaults
	// are an hour, and half of the container's memory.
	BrowserAge    time.Duration
	BrowserMemory int64

	// Timeout bounds one page. The default is 30 s.
	Timeout time.Duration
	// WaitFor is a selector that must match before a page is complete.
	WaitFor string
	// TimerHorizon is the longest timer that is waited for. The default is 4 s.
	TimerHorizon time.Duration
	// LazyRounds bounds how often a page is prompted for more. The default is 20.
	LazyRounds int
	// Remove lists selectors of elements to leave out.
	Remove []string
	// UserAgent replaces that of every profile.
	UserAgent string

	// OriginRate caps the pages started each second on one origin. The default
	// is 25.
	OriginRate float64
	Network    gateway.Config
	Logger     *slog.Logger

	// commandTimeout is how long the browser may take over a command that
	// involves no page's code or network.
	commandTimeout time.Duration
}

// Request names a page to render. It is also the payload of a job.
type Request struct {
	URL string `json:"url"`
	// Profile is desktop, mobile or tablet. The default is desktop.
	Profile string `json:"profile,omitempty"`
	// Language is the visitor's, as one tag such as de or pt-BR. The default is
	// the browser's own.
	Language string `json:"language,omitempty"`
	// PublicOnly marks a URL that the operator did not choose, such as one from a
	// public sitemap. It may not be private.
	PublicOnly bool `json:"public_only,omitempty"`
	// NoHeader marks a URL whose site the operator did not choose, so that it does
	// not get the extra headers.
	NoHeader bool `json:"no_header,omitempty"`
	// Follow renders a redirect's target, where the default only reports it.
	Follow bool `json:"follow,omitempty"`
}

// Stats counts a Renderer's work so far.
type Stats struct {
	Complete       int64 `json:"complete"`
	Degraded       int64 `json:"degraded"`
	Failed         int64 `json:"failed"`
	Browsers       int   `json:"browsers"`
	BrowserStarts  int64 `json:"browser_starts"`
	TabsOpened     int64 `json:"tabs_opened"`
	BrowsersMemory int64 `json:"browsers_memory_bytes"`
}

// ErrUnrenderable is in the error of a page that no retry would help.
var ErrUnrenderable = errors.New("cannot be rendered")

// Renderer renders pages. It is safe for concurrent use, and runs as many pages
// at once as it is given.
type Renderer struct {
	cfg     Config
	gateway *gateway.Gateway
	pool    *pool
	pacer   *pacer
	caution caution

	complete, degraded, failed atomic.Int64
}

// New starts a browser and checks the settings against it.
func New(ctx context.Context, cfg Config) (*Renderer, error) {
	if err := cfg.applyDefaults(); err != nil {
		return nil, err
	}
	network, err := gateway.New(cfg.Network)
	if err != nil {
		return nil, err
	}
	r := &Renderer{cfg: cfg, gateway: network, pool: newPool(cfg, network), pacer: newPacer(cfg.OriginRate)}
	if err := r.check(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (c *Config) applyDefaults() (err error) {
	if c.BrowserMemory == 0 {
		group, err := cgroup.Self()
		if err != nil {
			return err
		}
		c.BrowserMemory = cmp.Or(group.Limits().Memory, group.Limits().HostMemory, 8<<30) / 2
	}
	c.BrowserAge = cmp.Or(c.BrowserAge, time.Hour)
	c.Timeout = cmp.Or(c.Timeout, 30*time.Second)
	c.TimerHorizon = cmp.Or(c.TimerHorizon, 4*time.Second)
	c.LazyRounds = cmp.Or(c.LazyRounds, 20)
	c.OriginRate = cmp.Or(c.OriginRate, 25)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.commandTimeout = cmp.Or(c.commandTimeout, 15*time.Second)
	c.Browser, err = findBrowser(c.Browser)
	return err
}

// patience is how long a page that never stops, such as one that polls or has a
// live stream, is followed before it is taken as it is.
func (c *Config) patience() time.Duration { return min(10*time.Second, c.Timeout/2) }

// check makes a browser that cannot start, or a mistyped selector, one error at
// the start and not one for each page.
func (r *Renderer) check(ctx context.Context) error {
	b, err := r.pool.join(ctx)
	if err != nil {
		return err
	}
	defer r.pool.leave(b)
	selectors := r.cfg.Remove
	if r.cfg.WaitFor != "" {
		selectors = append([]string{r.cfg.WaitFor}, selectors...)
	}
	if len(selectors) == 0 {
		return nil
	}
	t, err := r.pool.openTab(ctx, b, tabKey{profile: DefaultProfile})
	if err != nil {
		return err
	}
	defer t.close()
	for _, selector := range selectors {
		if t.page.Evaluate(ctx, fmt.Sprintf("void document.querySelector(%s)", jsonText(selector)), nil) != nil {
			return fmt.Errorf("%q is not a CSS selector", selector)
		}
	}
	return nil
}

// Close ends every browser, and with them any render under way.
func (r *Renderer) Close() {
	r.pool.close()
	r.gateway.Close()
}

// Stats returns the counters as they are now.
func (r *Renderer) Stats() Stats {
	stats := r.pool.stats()
	stats.Complete, stats.Degraded, stats.Failed = r.complete.Load(), r.degraded.Load(), r.failed.Load()
	return stats
}

// render makes one attempt at a page, and counts it by its outcome. A result may be
// degraded. An error means that there is none, and is a [*BackOffError] if the origin
// was not even asked.
func (r *Renderer) render(ctx context.Context, req Request) (*draft, error) {
	result, err := r.follow(ctx, req)
	var backOff *BackOffError
	switch {
	case errors.As(err, &backOff):
	case err != nil:
		r.failed.Add(1)
	case len(result.Degraded) > 0:
		r.degraded.Add(1)
	default:
		r.complete.Add(1)
	}
	return result, err
}

// target is one URL to load, with the rights that it is loaded under.
type target struct {
	url      *url.URL
	profile  string
	language string
	// named says that the operator chose the URL, so it may be a private address.
	named bool
	// home is the origin first asked for. Only it gets the extra headers, even
	// after a redirect.
	home string
	// homeNamed and noHeader are as in gateway.Page.
	homeNamed, noHeader bool
}

func (req Request) target() (target, error) {
	u, err := weburl.Parse(req.URL)
	if err != nil {
		return target{}, err
	}
	profile := cmp.Or(req.Profile, DefaultProfile)
	if _, ok := profiles[profile]; !ok {
		return target{}, fmt.Errorf("there is no profile %q; choose desktop, mobile or tablet", profile)
	}
	to := target{url: u, profile: profile, named: !req.PublicOnly, home: weburl.Origin(u), homeNamed: !req.PublicOnly, noHeader: req.NoHeader}
	if req.Language != "" {
		tag, err := language.Raw.Parse(req.Language)
		if err != nil {
			return target{}, fmt.Errorf("%.50q is not a language; write one tag, as in de or pt-BR", req.Language)
		}
		to.language = tag.String()
	}
	return to, nil
}

// load renders one URL in a tab, when its origin's turn has come.
func (r *Renderer) load(ctx context.Context, to target, jar *cookies) (*draft, error) {
	origin := weburl.Origin(to.url)
	if err := r.pacer.wait(ctx, origin); err != nil {
		return nil, err
	}
	t, err := r.pool.acquire(ctx, tabKey{origin, to.profile, to.language, to.named})
	if err != nil {
		return nil, err
	}
	jar.give(ctx, t, to.url)
	v := newVisit(r, t, to)
	result, err := v.run(ctx)
	// A tab that was given cookies and then no document has not been wiped of them.
	clean := err == nil && v.wipe(ctx) && (len(jar.set) == 0 || !v.network.Document().Withheld)
	v.end()
	r.pool.release(t, clean)
	if err != nil {
		return nil, err
	}
	if result.originPause = r.pacer.pauseLeft(origin); len(result.Degraded) == 0 {
		r.pacer.succeeded(origin)
	}
	return result, nil
}
