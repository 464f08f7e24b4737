package store

import (
	"cmp"
	"context"

	"github.com/brim/brim/internal/hub/store/sqldb"
	"github.com/brim/brim/internal/hub/wire"
)

// A claim (job_claim.go) gives each job a lease, and a result (job_finish.go) or the
// sweeper (job_sweep.go) ends it. This file checks, extends and abandons leases in between.

func (q *queueTx) extend(r *jobRow, lease wire.Duration) {
	q.move(r, stateRunning, q.tx.now+millis(lease))
}

// stillHeld reads the jobs of an earlier claim, and returns those that it has not lost.
func (q *queueTx) stillHeld(held []wire.Held) (rows []*jobRow) {
	if len(held) == 0 {
		return nil
	}
	var ids []int64
	for _, h := range held {
		ids = append(ids, h.ID)
	}
	_ = q.tx.read(selectByID(q.name, ids, q.adopt))
	for _, h := range held {
		if r, _ := q.holding(h); r != nil {
			rows = append(rows, r)
		}
	}
	return rows
}

// holding returns the job if the lease is its current one, and otherwise why
// not. A lease that has run out is good until the sweeper takes it back.
func (q *queueTx) holding(h wire.Held) (r *jobRow, reason string) {
	switch r = q.job(h.ID); {
	case r == nil:
		return nil, "the queue has no such job"
	case r.state == stateRunning && r.lease() == h.Lease:
		return r, ""
	case r.state == stateCancelled:
		return nil, "the job was cancelled"
	}
	return nil, "that lease is over; the job is now " + string(stateNames[r.state])
}

// Abandon gives back what the claim with this key leased. If that claim has yet
// to lease anything, it never will.
func (s *Store) Abandon(ctx context.Context, queue, key string) error {
	op := abandonOp{repeatable{queue: queue, key: key}}
	if err := op.check(); err != nil {
		return err
	}
	return s.commit(ctx, op, 0)
}

type abandonOp struct{ repeatable }

func (abandonOp) jobsRead() int { return wire.MaxBatch }

func (op abandonOp) plan(tx *tx) { op.want(tx) }

func (op abandonOp) apply(tx *tx) error {
	var held []wire.Held
	claimed, err := op.recall(tx, &held)
	if err != nil {
		return err
	}
	if !claimed {
		// The claim may still be on its way. It will find this empty reply, take itself
		// for a repeat, and lease nothing.
		op.remember(tx, held, rememberClaim)
	}
	q := tx.queue(op.queue)
	for _, r := range q.stillHeld(held) {
		q.release(r, 0)
	}
	return nil
}

// RenewClaim extends the leases that the claim with this key still holds. It is for
// a caller who cannot name them yet, because the claim's reply is still arriving.
func (s *Store) RenewClaim(ctx context.Context, queue, key string, request wire.RenewClaim) error {
	claim := repeatable{queue: queue, key: key}
	if err := cmp.Or(claim.check(), invalid(request.Check())); err != nil {
		return err
	}
	return s.commit(ctx, renewClaimOp{claim, request.Lease}, 0)
}

type renewClaimOp struct {
	repeatable
	lease wire.Duration
}

func (renewClaimOp) jobsRead() int { return wire.MaxBatch }

func (op renewClaimOp) plan(tx *tx) { op.want(tx) }

func (op renewClaimOp) apply(tx *tx) error {
	var held []wire.Held
	if _, err := op.recall(tx, &held); err != nil {
		return err
	}
	q := tx.queue(op.queue)
	for _, r := range q.stillHeld(held) {
		q.extend(r, op.lease)
	}
	return nil
}

// Renew extends leases, and returns those that are lost.
func (s *Store) Renew(ctx context.Context, queue string, request wire.Renew) ([]wire.Refusal, error) {
	if err := invalid(wire.CheckQueue(queue), request.Check()); err != nil {
		return nil, err
	}
	op := &renewOp{queue: queue, Renew: request}
	if err := s.commit(ctx, op, 0); err != nil {
		return nil, err
	}
	return op.refused, nil
}

type renewOp struct {
	queue string
	wire.Renew
	refused []wire.Refusal
}

func (op *renewOp) jobsRead() int { return len(op.Jobs) }

func (op *renewOp) plan(tx *tx) {
	q := tx.queue(op.queue)
	for _, h := range op.Jobs {
		q.ids = append(q.ids, h.ID)
	}
}

func (op *renewOp) apply(tx *tx) error {
	op.refused = []wire.Refusal{}
	q := tx.queue(op.queue)
	for _, h := range op.Jobs {
		if r, reason := q.holding(h); r != nil {
			q.extend(r, op.Lease)
		} else {
			op.refused = append(op.refused, wire.Refusal{ID: h.ID, Reason: reason})
		}
	}
	return nil
}

// Holds reports whether a job is running under the lease.
func (s *Store) Holds(ctx context.Context, queue string, held wire.Held) (holds bool, err error) {
	if err := invalid(wire.CheckQueue(queue), held.Check()); err != nil {
		return false, err
	}
	var r jobRow
	err = s.read(ctx, sqldb.Query{
		SQL:  `SELECT state, leases, started_at FROM brim.jobs WHERE ref = ANY($1)`,
		Args: []any{jobRefs(queue, []int64{held.ID})}, Dest: []any{&r.state, &r.leases, &r.startedAt},
		Row: func() { holds = r.state == stateRunning && r.lease() == held.Lease },
	})
	return holds, err
}
