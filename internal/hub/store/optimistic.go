package store

import (
	"time"

	"github.com/brim/brim/internal/hub/store/sqldb"
)

// A group on PostgreSQL takes two round trips: one to lock and read its rows, and
// one to write them. But a stream usually has one writer, who stays with one hub,
// so its row is usually just as this hub left it. A group of plain appends is
// therefore optimistic: it works from the rows that the hub remembers, and skips
// the first round trip. Its commit checks their versions under the locks. If
// another hub has changed one, nothing is written and the group runs again in the
// ordinary way.

const (
	// clockTrustedFor is how long the hub estimates the database's time from its last
	// reading. An optimistic group takes no reading of its own.
	clockTrustedFor = time.Second
	// optimismPause is how long the hub runs only ordinary groups after a wrong
	// guess. A wrong guess costs a round trip, and one is likely to follow another.
	optimismPause = time.Second
)

// canBeOptimistic reports whether the hub remembers all that a group would read.
func (s *Store) canBeOptimistic(group []*request) bool {
	c := &s.commits
	if _, ok := s.engine.(sqldb.OptimisticEngine); !ok {
		return false
	}
	if time.Since(c.memory.clockRead) > clockTrustedFor || time.Since(c.lastOutdated) < optimismPause {
		return false
	}
	// The time is only an estimate, so it must not decide whether a stream has expired.
	soon := c.memory.now().plus(s.clockSkew.Load() + clockTrustedFor.Milliseconds())
	for _, request := range group {
		// An append to a job's output needs the job's row, which has no version to check.
		op, ok := request.op.(*appendOp)
		if !ok || isOutput(op.Stream) {
			return false
		}
		r := c.memory.streams[op.Stream]
		if r == nil || r.expired(soon) {
			return false
		}
		// A stream's row holds only its latest producer. Any other has to be read.
		if op.Producer.ID != "" && op.Producer.ID != r.producer.ID {
			return false
		}
	}
	return true
}

// now estimates the time.
func (m *recollection) now() moment { return m.clock.plus(time.Since(m.clockRead).Milliseconds()) }
