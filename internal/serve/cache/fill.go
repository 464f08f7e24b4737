package cache

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/brim/brim/internal/httpcache"
	"github.com/brim/brim/internal/serve/http1"
)

const (
	// passTime is how long a URL is left alone after a stranger got nothing to share,
	// and retryTime how long after the app failed. Each such try costs one more render.
	passTime  = time.Minute
	retryTime = 5 * time.Second
	// leastPatience is how long others wait for a render before they take it to have hung,
	// and go as themselves. A page that was slow last time gets twice that time.
	leastPatience = 5 * time.Second
)

var errNoRoom = errors.New("there is no room to store the reply")

// fillKey names a render. It counts the reloads and the purges, so that a request never
// joins a render from before one.
type fillKey struct {
	key             string
	release, purges uint64
}

func (c *Cache) fillKey(key string) fillKey { return fillKey{key, c.release.Load(), c.purges.Load()} }

// Fill is the making of one copy. Send its Request to a worker, give the head of the
// reply to WantsBody, write the body to it if so, and call Finish whatever happened.
type Fill struct {
	Request *http.Request

	fillKey
	cache   *Cache
	url     uint64
	rule    rule
	earlier *Copy
	fetch   *httpcache.Fetch[*Copy]
	// firstRelease is the release when the request came, whose worker it may have been given.
	firstRelease uint64

	reply     *http1.Reply
	shape     shape
	lifetime  time.Duration
	shareable bool
	body      bytes.Buffer
}

// declaredSize is zero for a reply that does not say how long it is.
func declaredSize(h http.Header) int {
	size, _ := strconv.Atoi(h.Get("Content-Length"))
	return size
}

func (c *Cache) isTooLarge(h http.Header) bool { return declaredSize(h) > c.maxBody() }

// WantsBody takes the head of the reply.
func (f *Fill) WantsBody(reply *http1.Reply) bool {
	f.reply = reply
	f.shape, f.lifetime, f.shareable = judge(reply.StatusCode, reply.Header)
	// The stranger accepts no coding, so one that comes anyway is not for everyone.
	f.shareable = f.shareable && !f.cache.isTooLarge(reply.Header) && reply.Header["Content-Encoding"] == nil
	return f.shareable
}

func (f *Fill) Write(part []byte) (int, error) {
	if f.body.Len()+len(part) > f.cache.maxBody() {
		f.shareable = false
		return 0, errNoRoom
	}
	if f.cache.lent.Load() > f.cache.maxBytes.Load() {
		return 0, errNoRoom
	}
	held := f.body.Cap()
	// Growing step by step would take several times the memory of a large body.
	f.body.Grow(max(len(part), declaredSize(f.reply.Header)-f.body.Len()))
	f.cache.lent.Add(int64(f.body.Cap() - held))
	return f.body.Write(part)
}

// wholeBody returns the body with no room to spare, since the cache counts only its length.
func (f *Fill) wholeBody() []byte {
	if f.body.Len() == declaredSize(f.reply.Header) {
		return f.body.Bytes()
	}
	return bytes.Clone(f.body.Bytes())
}

// Flush does nothing, since nobody is answered before the copy is whole.
func (f *Fill) Flush() error { return nil }

// Finish returns the copy for the request that led, or nil if it must go as itself.
// cost is the CPU time that the render took, and err why the reply is not whole.
func (f *Fill) Finish(cost time.Duration, err error) (stored *Copy) {
	c, now, next := f.cache, time.Now(), f.rule
	c.noteAsked(f.Request)
	switch {
	case f.earlierOutlives(now):
		stored = f.earlier.retired(f.release, now)
	case f.reply == nil || isPassingTrouble(f.reply.StatusCode) || f.shareable && err != nil:
		if until := now.Add(retryTime).UnixNano(); f.earlier != nil {
			f.earlier.usage.retryAt.Store(until)
		} else {
			next.passUntil = until
		}
	case f.earlier == nil && (!f.shareable || f.rule.asset && !f.shape.asset):
		// The cause may be a field of this caller's, so the URL's other copies stay.
		next.passUntil = now.Add(passTime).UnixNano()
	case !f.shareable:
		// What strangers were given is now closed to them, so all its copies go.
		c.copies.Invalidate(f.key)
		next.stamp, next.passUntil = c.stamps.Add(1), now.Add(passTime).UnixNano()
	case !f.rule.covers(f.shape):
		// The stranger's request was not made for this reply, so the next one will be.
		next = rule{shape: f.shape, stamp: c.stamps.Add(1)}
	default:
		stored, next.took = f.newCopy(cost, now), now.Sub(f.fetch.Began)
	}
	f.commit(next, stored)
	c.lent.Add(-int64(f.body.Cap()))
	f.fetch.Finish(stored, nil)
	return stored
}

// isPassingTrouble reports whether a status says nothing of the URL itself. All strangers
// have one address, so an app's own rate limit may well stop them.
func isPassingTrouble(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

// commit keeps the rule and the copy, which may be nil, unless they are out of date already.
func (f *Fill) commit(next rule, stored *Copy) {
	c := f.cache
	c.changing.Lock()
	defer c.changing.Unlock()
	if current, _ := c.ruleOf(f.url); current.stamp != f.rule.stamp {
		return
	}
	c.setRuleLocked(f.url, next, stored != nil)
	if stored != nil && c.purges.Load() == f.purges && (stored.asset || c.release.Load() == f.firstRelease) {
		c.copies.Set(f.key, stored)
	}
}

// earlierOutlives reports whether the earlier copy is an asset that should stay despite
// the reply. Pages that are still open ask for the last release's files.
func (f *Fill) earlierOutlives(now time.Time) bool {
	old, reply := f.earlier, f.reply
	if old == nil || reply == nil || !old.asset || !now.Before(old.expires) {
		return false
	}
	// A single-page app answers with its shell for any path that it does not know.
	lost := reply.StatusCode == http.StatusNotFound || reply.StatusCode == http.StatusGone ||
		reply.StatusCode == http.StatusOK && contentOf(reply.Header) == document && old.content != document
	switch {
	case !old.lostAt.IsZero() && now.Sub(old.lostAt) > retirement:
		return false
	case old.content == code: // A build may remove these some time before the reload.
		return lost || isPassingTrouble(reply.StatusCode)
	case !old.lostAt.IsZero():
		return lost
	}
	// Anything else could be an upload that was deleted, unless it lies among a build's
	// files and went with a reload.
	return lost && f.release != old.release && (*f.cache.buildDirs.Load())[topDir(old.target)]
}
