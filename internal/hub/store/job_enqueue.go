package store

import (
	"cmp"
	"context"
	"hash/crc32"
	"time"

	"github.com/brim/brim/internal/hub/wire"
)

// Enqueue adds all of the jobs to a queue, or none. key, if set, makes it safe
// to repeat.
func (s *Store) Enqueue(ctx context.Context, queue, key string, jobs []wire.New) ([]wire.Enqueued, error) {
	op := &enqueueOp{repeatable: repeatable{queue: queue, key: key}, jobs: jobs}
	if err := cmp.Or(op.check(), invalid(wire.CheckNew(jobs))); err != nil {
		return nil, err
	}
	bytes, sum := 0, crc32.NewIEEE()
	for _, j := range jobs {
		bytes += len(j.Payload)
		sum.Write(j.Payload)
		sum.Write([]byte("\x00" + j.Key + "\x00"))
	}
	op.digest = int64(sum.Sum32()) + 1
	if err := s.commit(ctx, op, bytes+rowOverhead*len(jobs)); err != nil {
		return nil, err
	}
	return op.result, nil
}

// rowOverhead is the bytes that a job counts for beside its contents. Without it,
// empty jobs would escape the bounds on a group's size and on what a queue keeps.
const rowOverhead = 1 << 10

type enqueueOp struct {
	repeatable
	jobs   []wire.New
	result []wire.Enqueued
}

func (op *enqueueOp) plan(tx *tx) {
	q := op.want(tx)
	for _, j := range op.jobs {
		if j.Key != "" {
			q.keys = append(q.keys, j.Key)
		}
	}
}

func (op *enqueueOp) jobsRead() (n int) {
	for _, j := range op.jobs {
		if j.Key != "" {
			n++
		}
	}
	return n
}

func (op *enqueueOp) apply(tx *tx) error {
	op.result = nil
	if repeat, err := op.recall(tx, &op.result); repeat {
		return err
	}
	q := tx.queue(op.queue)
	op.result = make([]wire.Enqueued, len(op.jobs))
	for i, j := range op.jobs {
		op.result[i] = q.enqueue(j)
	}
	op.remember(tx, op.result, rememberOther)
	return nil
}

// enqueue adds a job, unless the one that holds its key stands for it.
func (q *queueTx) enqueue(j wire.New) wire.Enqueued {
	if holder := q.byKey[j.Key]; holder != nil && holder.standsFor(j) {
		q.merge(holder, j)
		return wire.Enqueued{ID: holder.id, Duplicate: true, Born: holder.enqueuedAt}
	}
	r := &jobRow{
		id: q.newID(), state: stateRemoved, priority: int64(j.Priority), enqueuedAt: q.tx.wall,
		maxAttempts: int64(j.MaxAttempts), keep: millis(j.Keep),
		key: j.Key, tenant: j.Tenant, trace: j.Trace,
	}
	r.skipped = q.skipped
	r.setPayload(j.Payload)
	r.setCause("")
	r.setValue(nil)
	q.addJob(r)
	q.mark(r, jobCreated)
	q.enter(r, q.delayOf(j))
	return wire.Enqueued{ID: r.id, Born: r.enqueuedAt}
}

// delayOf returns how long a new job is to wait, in milliseconds.
func (q *queueTx) delayOf(j wire.New) int64 {
	if j.RunAt.IsZero() {
		return millis(j.Delay)
	}
	return millis(wire.Duration(max(j.RunAt.Sub(time.UnixMilli(q.tx.wall)), 0)))
}
