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
