package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/brim/brim/internal/httpcache"
)

const (
	assetCacheSize = 128 << 20
	maxAssetSize   = 16 << 20
	// entryOverhead is a guess at the bytes that an asset's headers and bookkeeping take.
	entryOverhead = 1024
	// unstatedLifetime is how long an asset that states no lifetime is kept. A
	// browser would guess up to days, and go on running old code after a deploy.
	unstatedLifetime = time.Minute
)

var (
	assetType = regexp.MustCompile(`^(image|font)/|^text/css$|script$|^application/(wasm|(x-)?font-)`)
	assetPath = regexp.MustCompile(`\.(m?js|css|wasm|woff2?|[ot]tf|svg|png|jpe?g|gif|webp|avif)$`)
	assetUses = []string{"script", "style", "font", "image"}
)

// assetKey keeps apart answers that were fetched with different rights. Many
// servers fit their CORS headers to the asker and do not say so in Vary.
type assetKey struct {
	url         string
	asker       string // the request's Origin header
	may         reach  // where it was allowed to go
	extraHeader bool   // it carried the operator's extra headers
}

type asset struct {
	header  http.Header
	body    []byte
	variant string
	expires time.Time
}

// assetCache is a shared HTTP cache for public assets. It marks every other
// response no-store, so that the browser's own cache, which outlives a page,
// holds nothing that was meant for one visitor.
type assetCache struct {
	stored   *otter.Cache[assetKey, asset]
	fetching httpcache.Merger[assetKey, struct{}]
}

func newAssetCache() *assetCache {
	return &assetCache{stored: otter.Must(&otter.Options[assetKey, asset]{
		MaximumWeight: assetCacheSize,
		Weigher:       func(k assetKey, a asset) uint32 { return uint32(entryOverhead + len(k.url) + len(a.body)) },
	})}
}

// fetch answers req from the cache, or else by calling origin, and stores the
// answer if it is a public asset.
func (c *assetCache) fetch(req *http.Request, key assetKey, origin func() (*http.Response, error)) (*http.Response, error) {
	// A request for part of a file, for a fresh copy or with credentials bypasses the cache.
	cacheable := req.Method == http.MethodGet && req.Header.Get("Range") == "" && req.Header.Get("Cache-Control") == "" &&
		req.Header.Get("Authorization") == ""
	if cacheable {
		// Tabs that start together want the same assets at the same moment.
		if assetPath.MatchString(req.URL.Path) || slices.Contains(assetUses, req.Header.Get("Sec-Fetch-Dest")) {
			defer c.takeTurn(req, key)()
		}
		if a, ok := c.stored.GetIfPresent(key); ok && time.Now().Before(a.expires) && a.variant == httpcache.Variant(req.Header, a.header) {
			return a.response(), nil
		}
	}
	resp, err := origin()
	if err != nil || resp.StatusCode == http.StatusSwitchingProtocols {
		return resp, err
	}
	lifetime, public := publicLifetime(req, resp)
	if !public {
		resp.Header.Set("Cache-Control", "no-store")
	}
	if !cacheable || lifetime <= 0 || resp.StatusCode != http.StatusOK {
		return resp, nil
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAssetSize))
	if len(body) == maxAssetSize { // It is too large to store, so pass on what was read and the rest.
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(body), resp.Body), resp.Body}
		return resp, nil
	}
	resp.Body.Close()
	if err != nil {
		return nil, err
	}
	a := asset{resp.Header, body, httpcache.Variant(req.Header, resp.Header), time.Now().Add(lifetime)}
	c.stored.Set(key, a)
	return a.response(), nil
}

// takeTurn waits for a fetch of key that is under way. If there is none, others
// wait for the caller until it calls done. No response is handed over, because
// it may turn out to be private; those who waited look in the cache instead.
func (c *assetCache) takeTurn(req *http.Request, key assetKey) (done func()) {
	fetch, leads := c.fetching.Join(key)
	if leads {
		return func() { fetch.Finish(struct{}{}, nil) }
	}
	_, _ = fetch.Wait(req.Context()) // If the request has ended, its own fetch says so.
	return func() {}
}

func (a asset) response() *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Header: a.header.Clone(), ContentLength: int64(len(a.body)), Body: io.NopCloser(bytes.NewReader(a.body))}
}

// publicLifetime reports whether any visitor would get the same response, and
// for how long it may be used without asking again.
func publicLifetime(req *http.Request, resp *http.Response) (lifetime time.Duration, public bool) {
	header := resp.Header
	control, storable := httpcache.Storable(header)
	if !storable {
		return 0, false
	}
	if resp.StatusCode == http.StatusNotModified {
		// The browser revalidates only what it stored, and it was let store only
		// public responses.
		return 0, true
	}
	kind := mediaType(resp)
	isAsset := assetType.MatchString(kind) || control.Public && strings.HasSuffix(kind, "json")
	// Browsers send cookies with everything, so on a file such as app.js they are
	// no sign of a personal answer.
	cookieMatters := req.Header.Get("Cookie") != "" && !assetPath.MatchString(req.URL.Path)
	personal := req.Header.Get("Authorization") != "" || cookieMatters
	if resp.StatusCode != http.StatusOK || !isAsset || personal && !control.Public {
		return 0, false
	}
	// The browser is handed the same header, and must agree on when it has run out.
	lifetime, stated := control.Lifetime(header, httpcache.Browser)
	if !stated && header.Get("Last-Modified") != "" {
		header.Add("Cache-Control", fmt.Sprintf("max-age=%.0f", unstatedLifetime.Seconds()))
		lifetime = unstatedLifetime - httpcache.Age(header)
	}
	return lifetime, true
}
