package store

import (
	"cmp"
	"context"
	"time"

	"github.com/brim/brim/internal/hub/memory"
	"github.com/brim/brim/internal/hub/wire"
)

// Claim records results, then leases ready jobs, waiting for the first if asked
// to. key, if set, makes it safe to repeat: the repeat gets the same jobs.
func (s *Store) Claim(ctx context.Context, queue, key string, request wire.Claim) (wire.Claimed, error) {
	op := &claimOp{repeatable: repeatable{queue: queue, key: key}}
	if err := cmp.Or(op.check(), invalid(request.Check())); err != nil {
		return wire.Claimed{}, err
	}
	op.Claim, op.results = request, finishOp{queue: queue, results: request.Results}
	var refused []wire.Refusal
	deadline := time.Now().Add(time.Duration(request.Wait))
	for {
		again, err := s.claimOrWait(ctx, op, deadline)
		if err != nil {
			return wire.Claimed{}, err
		}
		refused = append(refused, op.results.refused...)
		if !again {
			op.result.Refused = refused
			op.result.Jobs, err = s.handOut(ctx, queue, op.leased)
			return op.result, err
		}
		op.results.results = nil // The first try has recorded them.
	}
}

// handOut describes the jobs that a claim has leased. One that is damaged fails there
// and then, so that no worker gets it and it holds up no other.
func (s *Store) handOut(ctx context.Context, queue string, leased []*jobRow) ([]wire.Job, error) {
	leased, err := s.readLarge(ctx, queue, leased)
	if err != nil {
		return nil, err
	}
	jobs, damaged := make([]wire.Job, 0, len(leased)), finishOp{queue: queue}
	for _, r := range leased {
		if err := s.noteDamage(r.intact(queue)); err != nil {
			damaged.results = append(damaged.results, wire.Result{ID: r.id, Lease: r.lease(), Outcome: wire.Fail, Error: err.Error()})
			continue
		}
		job := r.describe(queue, &s.clock)
		job.Lease = r.lease()
		jobs = append(jobs, job)
	}
	if len(damaged.results) > 0 {
		_ = s.commit(ctx, &damaged, 0) // If this fails, their leases run out.
	}
	return jobs, nil
}

// claimOrWait tries a claim once. If that gets nothing, it waits until another try
// might, and reports whether to make one.
func (s *Store) claimOrWait(ctx context.Context, op *claimOp, deadline time.Time) (again bool, err error) {
	w := s.watch(queueTopic(op.queue))
	defer w.release()
	// The rows that the claim takes are held while it waits for room for their payloads.
	if err := memory.Reserve(ctx, int64(op.Max)*rowOverhead/2); err != nil {
		return false, err
	}
	if err := s.commit(ctx, op, op.results.bytes()); err != nil {
		return false, err
	}
	left := time.Until(deadline)
	switch {
	case op.repeat || len(op.leased) > 0 || op.UntilEmpty && op.result.Empty:
		return false, nil
	case op.result.Ready > 0:
		// There are jobs, but other claims in the group took all that it had read.
		return true, nil
	case left <= 0:
		return false, nil
	}
	memory.Release(ctx)
	select {
	case <-w.changed:
	case <-time.After(min(left, op.nextDue)):
	case <-ctx.Done():
		return false, ctx.Err()
	}
	return true, nil
}

type claimOp struct {
	repeatable
	wire.Claim
	results finishOp

	leased  []*jobRow    // copies, since later operations in the group may change the rows
	result  wire.Claimed // but for its jobs
	repeat  bool
	nextDue time.Duration // until a waiting job may be able to start
}

func (op *claimOp) jobsRead() int { return op.Max + op.results.jobsRead() }

func (op *claimOp) plan(tx *tx) {
	op.want(tx).readyWanted += int64(op.Max)
	op.results.plan(tx)
}

func (op *claimOp) apply(tx *tx) (err error) {
	var held []wire.Held
	if op.repeat, err = op.recall(tx, &held); err != nil {
		return err
	}
	q := tx.queue(op.queue)
	if err := q.limitsIntact(q.name); err != nil {
		return err
	}
	if err := op.results.apply(tx); err != nil {
		return err
	}
	var rows []*jobRow
	if op.repeat {
		rows = q.stillHeld(held)
		for _, r := range rows {
			q.extend(r, op.Lease)
		}
	} else {
		q.promote()
		q.balance()
		if q.paused == 0 {
			rows = op.take(q)
		}
	}

	op.result, op.leased, held = wire.Claimed{Empty: q.pending() == 0}, make([]*jobRow, len(rows)), make([]wire.Held, len(rows))
	for i, r := range rows {
		op.leased[i], held[i] = new(*r), wire.Held{ID: r.id, Lease: r.lease()}
	}
	if len(held) > 0 && !op.repeat {
		op.remember(tx, held, rememberClaim)
	}
	if q.paused == 0 {
		op.result.Ready = q.startable(tx.now)
	}
	next := earlier(tx.now+wire.MaxWait.Milliseconds(), q.nextRoom())
	for _, state := range timedStates {
		if l := q.lanes[state]; l.dueBy(next) {
			next = l.head
		}
	}
	op.nextDue = time.Duration(next-tx.now) * time.Millisecond
	return nil
}

// take leases the first ready jobs, as many as the claim, the queue's limit and one
// reply have room for.
func (op *claimOp) take(q *queueTx) (rows []*jobRow) {
	most := int(min(int64(op.Max), q.startable(q.tx.now)))
	for bytes := int64(0); len(rows) < most && bytes < wire.BatchBytes; {
		r := q.nextReady()
		if r == nil {
			break
		}
		r.leases++
		r.attempt++
		r.startedAt, r.worker = q.tx.wall, op.Worker
		q.move(r, stateRunning, q.tx.now+millis(op.Lease))
		q.countStart(r)
		rows, bytes = append(rows, r), bytes+r.replyBytes()
	}
	return rows
}
