package gateway

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/pquerna/cachecontrol/cacheobject"
)

const (
	assetCacheSize = 128 << 20
	maxAssetSize   = 16 << 20
	// unstatedLifetime is how long an asset that states no lifetime is kept. A
	// browser would guess up to days, and go on running old code after a deploy.
	unstatedLifetime = "max-age=60"
)

var (
	assetType = regexp.MustCompile(`^(image|font)/|^text/css$|script$|^application/(wasm|(x-)?font-)`)
	assetPath = regexp.MustCompile(`\.(m?js|css|wasm|woff2?|[ot]tf|svg|png|jpe?g|gif|webp|avif)$`)
	assetUses = []string{"script", "style", "font", "image"}
)

// assetKey keeps apart answers that were fetched with different rights. Many
// servers fit their CORS headers to the asker and do not say so in Vary.
type assetKey struct {
	url, asker           string
	private, extraHeader bool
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
	fetching sync.Map // assetKey to a channel that is closed when the fetch ends
}

func newAssetCache() *assetCache {
	return &assetCache{stored: otter.Must(&otter.Options[assetKey, asset]{
		MaximumWeight: assetCacheSize,
		Weigher:       func(k assetKey, a asset) uint32 { return uint32(1024 + len(k.url) + len(a.body)) },
	})}
}

func (c *assetCache) fetch(req *http.Request, key assetKey, origin func() (*http.Response, error)) (*http.Response, error) {
	plain := req.Method == http.MethodGet && req.Header.Get("Range") == "" && req.Header.Get("Cache-Control") == "" &&
		req.Header.Get("Authorization") == ""
	if plain {
		// Tabs that start together want the same assets at the same moment.
		if assetPath.MatchString(req.URL.Path) || slices.Contains(assetUses, req.Header.Get("Sec-Fetch-Dest")) {
			defer c.takeTurn(req, key)()
		}
		if a, ok := c.stored.GetIfPresent(key); ok && time.Now().Before(a.expires) && a.variant == variant(req, a.header) {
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
	if !plain || lifetime <= 0 || resp.StatusCode != http.StatusOK {
		return resp, nil
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAssetSize))
	if len(body) == maxAssetSize {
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
	a := asset{resp.Header, body, variant(req, resp.Header), time.Now().Add(lifetime)}
	c.stored.Set(key, a)
	return a.response(), nil
}

// takeTurn waits for a fetch of key that is under way. If there is none, others
// wait for the caller until it calls done.
func (c *assetCache) takeTurn(req *http.Request, key assetKey) (done func()) {
	mine := make(chan struct{})
	if other, busy := c.fetching.LoadOrStore(key, mine); busy {
		select {
		case <-other.(chan struct{}):
		case <-req.Context().Done():
		}
		return func() {}
	}
	return func() {
		c.fetching.Delete(key)
		close(mine)
	}
}

func (a asset) response() *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Header: a.header.Clone(), ContentLength: int64(len(a.body)), Body: io.NopCloser(bytes.NewReader(a.body))}
}

// variant returns the parts of a request that the response says it depends on.
func variant(req *http.Request, header http.Header) string {
	var values []string
	for name := range strings.SplitSeq(strings.Join(header.Values("Vary"), ","), ",") {
		values = append(values, req.Header.Get(strings.TrimSpace(name)))
	}
	return strings.Join(values, "\n")
}

// publicLifetime reports whether any visitor would get the same response, and
// for how long it may be used without asking again.
func publicLifetime(req *http.Request, resp *http.Response) (lifetime time.Duration, public bool) {
	header := resp.Header
	control, err := cacheobject.ParseResponseCacheControl(strings.ToLower(strings.Join(header.Values("Cache-Control"), ",")))
	if err != nil || control.NoStore || control.PrivatePresent || header.Get("Set-Cookie") != "" || header.Get("Vary") == "*" {
		return 0, false
	}
	if resp.StatusCode == http.StatusNotModified {
		return 0, true // Only a public response was left for the browser to ask about.
	}
	kind := mediaType(resp)
	isAsset := assetType.MatchString(kind) || control.Public && strings.HasSuffix(kind, "json")
	personal := req.Header.Get("Authorization") != "" || req.Header.Get("Cookie") != "" && !assetPath.MatchString(req.URL.Path)
	if resp.StatusCode != http.StatusOK || !isAsset || personal && !control.Public {
		return 0, false
	}
	switch {
	case control.NoCachePresent:
	case control.MaxAge >= 0:
		lifetime = time.Duration(control.MaxAge) * time.Second
	case header.Get("Expires") != "":
		expires, _ := http.ParseTime(header.Get("Expires")) // A bad date means the past.
		return time.Until(expires), true
	case header.Get("Last-Modified") != "":
		header.Add("Cache-Control", unstatedLifetime)
		return publicLifetime(req, resp)
	}
	age, _ := strconv.Atoi(header.Get("Age"))
	return lifetime - time.Duration(age)*time.Second, true
}
