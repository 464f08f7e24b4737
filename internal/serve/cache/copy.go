package cache

import (
	"bytes"
	"maps"
	"math"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/brim/brim/internal/httpcache"
	"github.com/brim/brim/internal/serve/compress"
	"github.com/brim/brim/internal/serve/http1"
	"github.com/brim/brim/internal/serve/upstream"
)

const (
	// busyLifetime is how long a page is used in mode Busy.
	busyLifetime = time.Second
	// recheckTime is how often the app is asked for an asset again, so that one that was
	// deleted or closed to strangers goes, whatever its lifetime.
	recheckTime = time.Minute
	// retirement is how long an asset stays after its release has lost it.
	retirement = 24 * time.Hour
	// overhead is a guess at the bytes of a copy's maps and bookkeeping.
	overhead = 4 << 10
	// polishRest is how many times as long brim rests from compressing thoroughly as it
	// worked, so that callers cannot keep it from their requests.
	polishRest = 4
)

// Status says in the words of Cache-Status (RFC 9211) how a reply came about.
type Status string

// The statuses.
const (
	Hit       Status = "brim; hit"
	Rescued   Status = "brim; hit; detail=overload"
	Stored    Status = "brim; fwd=miss; stored"
	Collapsed Status = "brim; fwd=miss; collapsed"
	Missed    Status = "brim; fwd=miss"
	Bypassed  Status = "brim; fwd=request"
)

// Copy is a stored reply. It never changes, but for its usage.
type Copy struct {
	key, host, target string
	asset             bool
	content           content
	tag               string // the app's own ETag
	layout            http1.Layout
	// forms starts with the body as it is, and ends with the smallest coding.
	forms    []Form
	polished bool

	// Its Age runs from born. checked is when the app was last asked for it.
	born, checked, expires time.Time
	lostAt                 time.Time     // when the app was found no longer to have it
	release                uint64        // the count of reloads at that check
	cost                   time.Duration // the CPU time of its render
	usage                  *usage
}

// usage is what changes about a copy.
type usage struct {
	hits, senders atomic.Int64
	// retryAt is when the app may be asked again after it has failed, in Unix nanoseconds.
	retryAt atomic.Int64
}

// Form is a copy in one coding. Nobody may change it.
type Form struct {
	Header http.Header
	Body   []byte
	coding string
}

func (f *Fill) newCopy(cost time.Duration, now time.Time) *Copy {
	h := http.Header{}
	upstream.CopyEndToEnd(h, f.reply.Header)
	delete(h, "Age")
	delete(h, upstream.RequestIDField)
	c := &Copy{
		key: f.key, host: f.Request.Host, target: f.Request.RequestURI, asset: f.shape.asset, content: f.shape.content,
		tag: h.Get("Etag"), layout: f.reply.Layout, release: f.release, cost: cost, usage: new(usage),
		born: now.Add(-httpcache.Age(f.reply.Header)), checked: now, expires: now.Add(f.lifetime),
	}
	body := f.wholeBody()
	h.Set("Content-Length", strconv.Itoa(len(body)))
	c.forms = []Form{{Header: h, Body: body}}
	switch {
	case !compress.Suits(h):
	case f.earlier != nil && bytes.Equal(f.earlier.forms[0].Body, body):
		c.polished = f.earlier.polished
		for _, form := range f.earlier.forms[1:] {
			c.addForm(form.coding, form.Body)
		}
	default:
		c.addForm(compress.Gzip, compress.Quickly(body))
	}
	if len(c.forms) > 1 {
		compress.Describe(h, "")
	}
	return c
}

func (c *Copy) addForm(coding string, body []byte) {
	if len(body) < len(c.forms[len(c.forms)-1].Body) {
		h := maps.Clone(c.forms[0].Header)
		compress.Describe(h, coding)
		h.Set("Content-Length", strconv.Itoa(len(body)))
		c.forms = append(c.forms, Form{h, body, coding})
	}
}

func (c *Copy) wantsPolish() bool { return c.asset && !c.polished && len(c.forms) > 1 }

// polish compresses an asset thoroughly, which is too slow for anyone to wait for.
func (c *Cache) polish(rough *Copy) {
	began := time.Now()
	defer func() { c.nextPolish.Store(time.Now().Add(polishRest * time.Since(began)).UnixNano()) }()
	fine := *rough
	fine.forms, fine.polished = rough.forms[:1:1], true
	for _, coding := range []string{compress.Gzip, compress.Brotli} {
		fine.addForm(coding, compress.Thoroughly(rough.forms[0].Body, coding))
	}
	c.copies.ComputeIfPresent(rough.key, func(current *Copy) (*Copy, otter.ComputeOp) {
		if current != rough {
			return current, otter.CancelOp
		}
		return &fine, otter.WriteOp
	})
}

func (c *Copy) size() int {
	size := overhead + len(c.target)
	for name, values := range c.forms[0].Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	for _, form := range c.forms {
		size += len(form.Body)
	}
	return size
}

// For returns the smallest form that the request accepts. A range is of the plain body.
func (c *Copy) For(request http.Header) Form {
	for i := len(c.forms) - 1; i > 0 && request["Range"] == nil; i-- {
		if compress.Accepts(request, c.forms[i].coding) {
			return c.forms[i]
		}
	}
	return c.forms[0]
}

// Layout returns how the app ordered and spelt the fields.
func (c *Copy) Layout() http1.Layout { return c.layout }

// Age returns the value of the Age field.
func (c *Copy) Age() string { return strconv.Itoa(int(time.Since(c.born) / time.Second)) }

func (c *Cache) mayUse(stored *Copy, now time.Time) bool {
	switch sinceCheck := now.Sub(stored.checked); {
	case !now.Before(stored.expires):
		return false
	case stored.asset:
		return stored.release == c.release.Load() && sinceCheck < recheckTime
	default:
		return c.config.Mode == Always || sinceCheck < busyLifetime && (c.config.Waiting() || stored.inDemand(now))
	}
}

// count notes a hit, and may start to polish the copy. One is polished at a time.
func (c *Cache) count(used *Copy) *Copy {
	used.usage.hits.Add(1)
	c.hits.Add(1)
	c.saved.Add(int64(used.cost))
	if used.wantsPolish() {
		if next := c.nextPolish.Load(); time.Now().UnixNano() >= next && c.nextPolish.CompareAndSwap(next, math.MaxInt64) {
			go c.polish(used)
		}
	}
	return used
}

// Lend says that a copy is being sent to a caller, until Return. A slow caller keeps it
// in memory even after it has been evicted, so that has to hold back new copies.
func (c *Cache) Lend(stored *Copy) {
	if stored.usage.senders.Add(1) == 1 {
		c.lent.Add(int64(len(stored.forms[0].Body)))
	}
}

// Return ends what Lend began.
func (c *Cache) Return(stored *Copy) {
	if stored.usage.senders.Add(-1) == 0 {
		c.lent.Add(-int64(len(stored.forms[0].Body)))
	}
}

// inDemand reports whether rendering the page for all who have used this copy would have
// filled a worker. The queue is then empty only thanks to the copy, and would form again.
func (c *Copy) inDemand(now time.Time) bool {
	return c != nil && time.Duration(c.usage.hits.Load())*c.cost > max(now.Sub(c.checked), c.cost)
}

// retired returns an asset that the app no longer has, as if it had just been checked.
func (c *Copy) retired(release uint64, now time.Time) *Copy {
	kept := *c
	if kept.release, kept.checked = release, now; kept.lostAt.IsZero() {
		kept.lostAt = now
	}
	return &kept
}
