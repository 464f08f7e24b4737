// Package session remembers which worker opened each session, so that the session's
// later requests reach the one process that has it in memory.
//
// It learns from replies and changes nothing in them. A request that carries no
// session that it knows is free to go to any worker.
package session

import (
	"hash/maphash"
	"net/http"
	"strings"

	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/recent"
)

// Config configures a Table.
type Config struct {
	// Shared says that the app keeps its sessions where every worker finds them.
	// Those of socket.io and its like are connections, and are followed even so.
	Shared bool
	// Cookies names session cookies besides the usual ones.
	Cookies []string
}

// Table is safe for concurrent use, and its memory is bounded.
type Table struct {
	config Config
	seed   maphash.Seed
	// A scraper opens a session with each request and never returns. So sessions that
	// have been used again are kept apart, where no number of new ones pushes them out.
	opened, used recent.Map[int32]
}

// New returns a Table that knows no session.
func New(config Config) *Table { return &Table{config: config, seed: maphash.MakeSeed()} }

// Affinity returns the worker that r must reach, or zero if any will do.
func (t *Table) Affinity(r *http.Request) dispatch.Affinity {
	if id := sockJSSession(r.URL.Path); id != "" {
		return dispatch.ByKey(t.key(id)) // The client chooses it, so there is no reply to learn from.
	}
	if t.opened.Unused() {
		return 0
	}
	for id := range t.carriedBy(r) {
		if worker, known := t.find(t.key(id)); known {
			return dispatch.ToWorker(int(worker))
		}
	}
	return 0
}

func (t *Table) find(key uint64) (worker int32, known bool) {
	t.used.Update(key, func(kept int32, has bool) (int32, bool) {
		if worker, known = kept, has; !has {
			worker, known = t.opened.Take(key)
		}
		return worker, known
	})
	return worker, known
}

// NoteHead learns from the header of a worker's reply to r. If the session is
// announced in the body instead, it returns an Announcement to give that to.
func (t *Table) NoteHead(r *http.Request, reply http.Header, worker int) *Announcement {
	for id := range t.openedBy(reply) {
		t.open(id, worker)
	}
	if pattern := announcementPattern(r, reply); pattern != nil {
		return &Announcement{table: t, worker: worker, pattern: pattern}
	}
	return nil
}

func (t *Table) open(id string, worker int) {
	key := t.key(id)
	var inUse bool
	t.used.Update(key, func(_ int32, known bool) (int32, bool) {
		inUse = known
		return int32(worker), known
	})
	if !inUse {
		t.opened.Set(key, int32(worker))
	}
}

// key keeps only a hash, so that no session's secret stays in brim's memory.
func (t *Table) key(id string) uint64 { return maphash.String(t.seed, strings.Trim(id, `"`)) }
