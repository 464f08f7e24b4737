package store

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/brim/brim/internal/hub/store/sqldb"
	"github.com/brim/brim/internal/hub/wire"
)

// A group is the operations that share one transaction, and so one sync to disk.
// It takes whatever arrived while the last group was committing, up to these
// bounds, so a quiet hub adds no delay and a busy one syncs seldom. An operation
// that is larger than the bound goes alone. A busy hub may wait for more; see gather.go.
const (
	maxGroupOps   = 1024
	maxGroupBytes = 8 << 20
	maxGroupJobs  = 2 * wire.MaxBatch // that its operations name or claim, and so read
	groupTimeout  = 15 * time.Second
)

// An op is one request to change the store. Its methods run on the committer's
// goroutine, and run again if the group has to be retried or split.
type op interface {
	// plan names the locks and rows that apply will need.
	plan(tx *tx)
	// apply changes rows in memory. An error refuses this operation while the rest
	// of the group commits, and nothing is undone, so it must come before any change.
	apply(tx *tx) error
}

// A jobReader is an op that may read many jobs, however small its request is.
type jobReader interface {
	// jobsRead is the most that it asks for.
	jobsRead() int
}

// A request is an op and the caller who waits for it.
type request struct {
	ctx   context.Context
	op    op
	bytes int
	jobs  int
	err   error
	done  chan struct{}
}

// committer runs one group of operations at a time. It guarantees that:
//
//  1. Operations apply in the order in which they arrived.
//  2. No caller returns, and no watch fires, before the group is durable. That
//     holds for refusals too, since an operation may be refused because of a
//     change that an earlier one in its group made.
//  3. An operation that the database rejects fails alone.
//  4. What it remembers between groups was committed.
type committer struct {
	wake    chan struct{}
	stopped chan struct{}

	mu      sync.Mutex
	waiting []*request
	wanted  int // how many must be waiting before one of them wakes the committer
	closed  bool
	stats   Stats

	// These belong to the committer's goroutine.
	memory       recollection
	failing      bool      // whether the last group failed
	lastOutdated time.Time // when an optimistic group last proved wrong
}

// A recollection is what one group leaves for the next. A failure wipes it, because
// the failed group may have changed these rows without committing them.
type recollection struct {
	// nextID and endID bound what is left of the block of ids that newID reserved.
	nextID, endID int64
	idFloor       int64 // see restored.go
	// streams holds the rows of open streams, to save reading them back. Where hubs
	// share the database another may have changed them; see optimistic.go.
	streams     map[string]*streamRow
	streamBytes int64 // about what those take
	running     runningJobs
	// outputType is that of the last output to be created, since the next mostly has the same.
	outputType struct{ handlers, stored string }
	// clock is the time as it was at clockRead.
	clock     moment
	clockRead time.Time
	timeNoted int64 // see noteTime
}

// commit runs op in the next group and returns when that is durable. bytes is
// the size of its payload. Once the group has started ctx is ignored, so that
// the caller always learns of a change that was made.
func (s *Store) commit(ctx context.Context, op op, bytes int) error {
	r := newRequest(ctx, op, bytes)
	s.commits.submit(r)
	return s.await(r)
}

func newRequest(ctx context.Context, op op, bytes int) *request {
	r := &request{ctx: ctx, op: op, bytes: bytes, done: make(chan struct{})}
	if reader, ok := op.(jobReader); ok {
		r.jobs = reader.jobsRead()
	}
	return r
}

// submit queues requests together, so that they share a group if they fit in one.
func (c *committer) submit(requests ...*request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		for _, r := range requests {
			r.err = Errorf(Unavailable, "the hub is shutting down; try again")
			close(r.done)
		}
		return
	}
	c.waiting = append(c.waiting, requests...)
	if len(c.waiting) >= c.wanted {
		nudge(c.wake)
	}
}

// await returns the fate of a request that was submitted.
func (s *Store) await(r *request) error {
	<-r.done
	return s.noteDamage(r.err)
}

// nudge wakes the goroutine that waits on c, which has room for one value. It never
// blocks: if c is full, a wake-up is pending already.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (c *committer) start(s *Store) {
	c.wake, c.stopped = make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(c.stopped)
		var gathering gathering
		for {
			group, closed := c.take()
			switch {
			case len(group) > 0:
				s.runGroup(group)
				if gathering.worthTrying(len(group)) {
					gathering.tried(c.gather())
				}
			case closed:
				return
			default:
				<-c.wake
			}
		}
	}()
}

// stop refuses new operations, and returns once those that were waiting are done.
func (c *committer) stop() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	nudge(c.wake)
	<-c.stopped
}

// take removes the next group from the queue. It is empty if nothing is waiting.
func (c *committer) take() (group []*request, closed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	group = make([]*request, 0, min(len(c.waiting), maxGroupOps))
	taken, bytes, jobs := 0, 0, 0
	for _, r := range c.waiting {
		if len(group) == maxGroupOps || len(group) > 0 && (bytes+r.bytes > maxGroupBytes || jobs+r.jobs > maxGroupJobs) {
			break
		}
		taken++
		if r.err = r.ctx.Err(); r.err != nil { // Its caller left while it waited.
			close(r.done)
			continue
		}
		group, bytes, jobs = append(group, r), bytes+r.bytes, jobs+r.jobs
	}
	left := copy(c.waiting, c.waiting[taken:])
	clear(c.waiting[left:])
	c.waiting = c.waiting[:left]
	return group, c.closed
}

func (c *committer) snapshot() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Waiting = len(c.waiting)
	return stats
}

// runGroup commits a group, or as much of it as can be, and answers its callers.
func (s *Store) runGroup(group []*request) {
	started := time.Now()
	sent, err := s.attempt(group, s.canBeOptimistic(group))
	if errors.Is(err, sqldb.ErrOutdated) {
		s.commits.lastOutdated = time.Now()
		sent, err = s.attempt(group, false)
	}
	if errors.Is(err, Unavailable) && !sent && time.Since(started) < groupTimeout {
		// The likeliest cause is a connection that went stale while idle. The commit was
		// never sent, so trying again cannot apply anything twice.
		_, err = s.attempt(group, false)
	}
	s.record(group, time.Since(started), err)
	if err != nil && len(group) > 1 && !errors.Is(err, Unavailable) {
		// The database rolled back, perhaps because of a single operation. Halving the
		// group until that one is alone lets the others through.
		s.runGroup(group[:len(group)/2])
		s.runGroup(group[len(group)/2:])
		return
	}
	for _, r := range group {
		if err != nil {
			r.err = err
		}
		close(r.done)
	}
}

// attempt runs a group in one transaction. sent reports that it got as far as
// asking the database to commit.
func (s *Store) attempt(group []*request, optimistic bool) (sent bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), groupTimeout)
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			s.log.Error("a rule panicked", "panic", p, "stack", string(debug.Stack()))
			err = Errorf(Internal, "the hub has a bug: %v", p)
		}
		if err = s.explain(err); err != nil {
			s.commits.memory = recollection{}
		}
	}()

	tx := &tx{ctx: ctx, store: s, memory: &s.commits.memory, optimistic: optimistic}
	tx.streams.byName = make(map[string]*streamRow, len(group))
	for _, r := range group {
		r.op.plan(tx)
	}
	if err := tx.begin(); err != nil {
		return false, err
	}
	defer tx.db.Rollback(ctx)
	tx.loadProducers()
	for _, r := range group {
		if tx.err == nil {
			r.err = r.op.apply(tx)
		}
	}
	if tx.err == nil {
		tx.jobs.flush(tx)
		tx.flushStreams()
		tx.noteTime()
	}
	if tx.err != nil {
		return false, tx.err
	}
	if err := tx.db.Commit(ctx, tx.writes); err != nil {
		return true, err
	}
	s.watches.fireAfter(tx.streams.grown, tx.topics)
	if s.others != nil {
		for _, g := range tx.streams.grown {
			tx.wake(g.row.name)
		}
		s.others.notifier.Tell(tx.topics)
	}
	return true, nil
}

// record counts a group, and logs once when commits start or stop failing.
func (s *Store) record(group []*request, took time.Duration, err error) {
	c := &s.commits
	if failing := err != nil; failing != c.failing {
		c.failing = failing
		if failing {
			s.log.Error("a commit failed", "store", s.String(), "error", err)
		} else {
			s.log.Info("commits succeed again", "store", s.String())
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.CommitTime += took
	if err != nil {
		c.stats.Failures++
		return
	}
	c.stats.Groups++
	c.stats.Operations += int64(len(group))
	for _, r := range group {
		c.stats.Bytes += int64(r.bytes)
	}
}
