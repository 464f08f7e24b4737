package store

import (
	"bytes"

	"github.com/brim/brim/internal/hub/wire"
)

// A key stands for something that may change, such as a record. The rules here see
// that it is worked on after its last change, and by one job at a time:
//
//  1. The newest job with a key holds it.
//  2. While the holder waits, a new job is merged into it.
//  3. While the holder runs, it may have read the record already. A new job then takes
//     the key, and waits its turn until the old one has finished.
//  4. If it is cancelled meanwhile, it gives the key back, so that the next waits too.

// waitsItsTurn is added to the due time of a delayed job that waits by rule 3, which
// puts that time beyond any clock.
const waitsItsTurn = 1 << 60

// standsFor reports whether the holder of a key makes a new job with that key needless.
func (r *jobRow) standsFor(j wire.New) bool {
	switch {
	case r.finished():
		return j.Once
	case r.state == stateRunning:
		return j.Once || j.Join
	}
	return true
}

// merge gives an unfinished holder the higher of the two priorities, and the newer payload.
func (q *queueTx) merge(holder *jobRow, j wire.New) {
	if holder.finished() {
		return
	}
	if int64(j.Priority) > holder.priority {
		holder.priority = int64(j.Priority)
		q.mark(holder, jobChanged)
		if holder.state == stateReady || holder.state == stateHeld {
			q.makeReady(holder)
		}
	}
	if j.Once || j.Join {
		return
	}
	if holder.state == stateResting { // The change may be just what it lacked.
		q.schedule(holder, stateRetrying, q.delayOf(j))
	}
	// A large payload has not been read, and so is written even if it is the same.
	same := holder.size == int64(len(j.Payload)) && bytes.Equal(holder.payload, j.Payload)
	if !same {
		holder.setPayload(j.Payload)
		holder.failures = 0
		q.mark(holder, jobReplaced)
	}
}

// enter gives a new job its key and its first state.
func (q *queueTx) enter(r *jobRow, delay int64) {
	if holder := q.byKey[r.key]; holder != nil && holder.state == stateRunning {
		r.waitsFor = holder.id
		q.move(r, stateDelayed, waitsItsTurn+q.tx.now+delay)
	} else {
		q.schedule(r, stateDelayed, delay)
	}
	q.takeKey(r)
}

func (r *jobRow) hasLostItsKey() bool { return r.key != "" && r.holdsKey == 0 }

func (r *jobRow) isWaitingItsTurn() bool { return r.state == stateDelayed && r.due >= waitsItsTurn }

// passTurn lets go the job that waits for r, which has just finished.
func (q *queueTx) passTurn(r *jobRow) {
	if !r.hasLostItsKey() {
		return
	}
	q.readKeySharers([]int64{r.id})
	if next := q.byKey[r.key]; next != nil && next.isWaitingItsTurn() {
		q.schedule(next, stateDelayed, next.due-waitsItsTurn-q.tx.now)
	}
}

// giveUpTurn keeps rule 4 for r, which is about to be cancelled.
func (q *queueTx) giveUpTurn(r *jobRow) {
	if !r.isWaitingItsTurn() {
		return
	}
	q.readKeySharers([]int64{r.id})
	if ahead := q.job(r.waitsFor); ahead != nil {
		q.takeKey(ahead)
	}
}

// readKeySharers reads the jobs that have since taken these jobs' keys, and those that
// these wait for, unless the group has them. Most jobs have neither, and cost no read.
func (q *queueTx) readKeySharers(ids []int64) {
	var keys []string
	var ahead []int64
	for _, id := range ids {
		switch r := q.job(id); {
		case r == nil:
		case r.hasLostItsKey() && q.byKey[r.key] == nil:
			keys = append(keys, r.key)
		case r.isWaitingItsTurn() && q.jobs[r.waitsFor] == nil:
			ahead = append(ahead, r.waitsFor)
		}
	}
	if keys != nil {
		_ = q.tx.read(q.selectByKey(keys))
	}
	if ahead != nil {
		_ = q.tx.read(selectByID(q.name, ahead, q.adopt))
	}
}

// takeKey makes r the job that its key finds. The group must have read the holder.
func (q *queueTx) takeKey(r *jobRow) {
	if r.key == "" {
		return
	}
	if holder := q.byKey[r.key]; holder != nil {
		holder.holdsKey = 0
		q.mark(holder, jobChanged)
	}
	r.holdsKey, q.byKey[r.key] = 1, r
	q.mark(r, jobChanged)
}
