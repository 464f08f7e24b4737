package cache

import (
	"hash/maphash"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/brim/brim/internal/httpcache"
	"github.com/brim/brim/internal/serve/recent"
)

// Mode says when stored replies are used.
type Mode string

// The modes.
const (
	Off    Mode = "off" // The zero value is off too.
	Busy   Mode = "busy"
	Always Mode = "always"
)

const (
	// maxBody is the largest body that is stored, and no body may take more than one
	// part in bodyShare of the cache.
	maxBody   = 16 << 20
	bodyShare = 4
	// maxUnstored bounds the requests that are remembered for a reload, and maxUnstoredKey their size.
	maxUnstored    = 2000
	maxUnstoredKey = 1 << 10
	// maxKey keeps what a caller can make the cache hold in proportion to the replies.
	maxKey = 8 << 10
)

// Config configures a Cache.
type Config struct {
	Mode     Mode
	MaxBytes int64
	// Waiting reports whether any request is waiting for a worker.
	Waiting func() bool
}

// Cache is safe for concurrent use.
type Cache struct {
	config Config
	seed   maphash.Seed
	// A scrape of URLs that never repeat passes through seen. The rules of what was
	// stored are in kept, where it cannot push them out.
	seen, kept recent.Map[rule]
	copies     *otter.Cache[string, *Copy]
	filling    httpcache.Merger[fillKey, *Copy]
	queued     queuedRequests
	// lent counts the bytes of the bodies that are being gathered or sent, which
	// eviction cannot free.
	lent atomic.Int64
	// maxBytes is Config.MaxBytes, until Resize changes it.
	maxBytes atomic.Int64
	// nextPolish is when an asset may next be compressed thoroughly, in Unix nanoseconds.
	nextPolish atomic.Int64

	// changing is held to change a rule, to store a copy and to remove copies. A render
	// that began before a removal therefore cannot be stored after it.
	changing sync.Mutex
	// release counts the reloads, purges the calls of Purge, and stamps the rules' stamps.
	release, purges, stamps atomic.Uint64
	// buildDirs holds the top directories that had scripts, styles or fonts at the last reload.
	buildDirs atomic.Pointer[map[string]bool]

	unstoredMu sync.Mutex
	// unstored has strangers' requests for the code that was seen once. It goes by the path
	// alone, so that a scrape which adds queries takes one place.
	unstored map[string]*http.Request

	hits, rescues atomic.Uint64
	saved         atomic.Int64
}

// New returns an empty Cache.
func New(config Config) *Cache {
	cache := &Cache{
		config: config, seed: maphash.MakeSeed(),
		queued: queuedRequests{byURL: map[uint64]map[*Request]func(){}}, unstored: map[string]*http.Request{},
		copies: otter.Must(&otter.Options[string, *Copy]{
			MaximumWeight: uint64(max(config.MaxBytes, 1)),
			Weigher:       func(key string, c *Copy) uint32 { return uint32(len(key) + c.size()) },
		}),
	}
	cache.maxBytes.Store(config.MaxBytes)
	return cache
}

// Resize changes Config.MaxBytes. Copies that no longer fit are evicted.
func (c *Cache) Resize(maxBytes int64) {
	c.maxBytes.Store(maxBytes)
	c.copies.SetMaximum(uint64(max(maxBytes, 1)))
}

func (c *Cache) maxBody() int { return int(min(maxBody, c.maxBytes.Load()/bodyShare)) }

func (c *Cache) urlKey(host, target string) uint64 {
	return maphash.Comparable(c.seed, [2]string{host, target})
}

func (c *Cache) ruleOf(url uint64) (rule, bool) {
	if c.seen.Unused() {
		return rule{}, false
	}
	if r, known := c.kept.Get(url); known {
		return r, true
	}
	return c.seen.Get(url)
}

// learn gives a URL its first rule, and reports false if it has one.
func (c *Cache) learn(url uint64, s shape) bool {
	c.changing.Lock()
	defer c.changing.Unlock()
	_, known := c.ruleOf(url)
	if !known {
		c.setRuleLocked(url, rule{shape: s, stamp: c.stamps.Add(1)}, false)
	}
	return !known
}

// setRuleLocked sets the rule of a URL. stored says that a copy now depends on it.
func (c *Cache) setRuleLocked(url uint64, r rule, stored bool) {
	c.kept.Update(url, func(_ rule, known bool) (rule, bool) {
		stored = stored || known
		return r, stored
	})
	if !stored {
		c.seen.Set(url, r)
	}
}

// forget makes a URL unknown. Its copies can never be found again, and are left to be evicted.
func (c *Cache) forget(url uint64) {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.kept.Take(url)
	c.seen.Take(url)
}

// Purge removes the copies whose path and query start with prefix, on the host or, if
// that is empty, on any. It returns how many there were.
func (c *Cache) Purge(host, prefix string) int {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.purges.Add(1)
	return c.removeLocked(func(stored *Copy) bool {
		onHost := host == "" || strings.EqualFold(host, stored.host) || strings.EqualFold(host, (&url.URL{Host: stored.host}).Hostname())
		return onHost && strings.HasPrefix(stored.target, prefix)
	})
}

// NewRelease says that the app has been reloaded. Pages are removed. An asset is asked
// for again before it is next used, and stays if the new release no longer has it.
func (c *Cache) NewRelease() {
	c.changing.Lock()
	defer c.changing.Unlock()
	dirs := map[string]bool{}
	for stored := range c.copies.Values() {
		if stored.asset && stored.content == code {
			dirs[topDir(stored.target)] = true
		}
	}
	c.buildDirs.Store(&dirs)
	c.release.Add(1)
	c.removeLocked(func(stored *Copy) bool { return !stored.asset })
}

// topDir returns the first directory of a request's target, which is empty for the root.
func topDir(target string) string {
	path, _, _ := strings.Cut(target, "?")
	if dir, _, nested := strings.Cut(strings.TrimPrefix(path, "/"), "/"); nested {
		return dir
	}
	return ""
}

func (c *Cache) removeLocked(unwanted func(*Copy) bool) (count int) {
	for key, stored := range c.copies.All() {
		if unwanted(stored) {
			c.copies.Invalidate(key)
			count++
		}
	}
	return count
}

func (c *Cache) noteUnstored(stranger *http.Request) {
	c.unstoredMu.Lock()
	defer c.unstoredMu.Unlock()
	if path := stranger.URL.Path; c.unstored[path] == nil && len(c.unstored) < maxUnstored {
		c.unstored[path] = stranger
	}
}

func (c *Cache) noteAsked(stranger *http.Request) {
	c.unstoredMu.Lock()
	defer c.unstoredMu.Unlock()
	delete(c.unstored, stranger.URL.Path)
}

// TakeUnstored returns requests for the scripts, styles and fonts that have been asked for
// only once, and so are not stored. Making them before a reload keeps those too.
func (c *Cache) TakeUnstored() []*http.Request {
	c.unstoredMu.Lock()
	defer c.unstoredMu.Unlock()
	defer clear(c.unstored)
	return slices.Collect(maps.Values(c.unstored))
}

// Stats is a snapshot of a Cache.
type Stats struct {
	Mode            Mode
	Copies          int
	Bytes, MaxBytes int64
	// Hits counts the requests that needed no worker, and Rescues those of them that
	// would have been refused. Saved is the CPU time that they would have taken.
	Hits, Rescues uint64
	Saved         time.Duration
}

// Stats returns a snapshot.
func (c *Cache) Stats() Stats {
	return Stats{
		Mode: c.config.Mode, Copies: c.copies.EstimatedSize(), Bytes: int64(c.copies.WeightedSize()), MaxBytes: c.maxBytes.Load(),
		Hits: c.hits.Load(), Rescues: c.rescues.Load(), Saved: time.Duration(c.saved.Load()),
	}
}
