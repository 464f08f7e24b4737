package queue

import (
	"cmp"
	"context"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"

	"github.com/brim/brim/internal/hub/hubclient"
	"github.com/brim/brim/internal/hub/wire"
)

// abandonTimeout bounds the effort to undo a claim whose caller has left. If
// that fails, the jobs still go back when their leases run out.
const abandonTimeout = 2 * time.Second

// Claim records req.Results, then leases up to req.Max ready jobs. If ctx ends
// first, whatever the hub had leased goes back, and the results may or may not
// be recorded: it is safe to send them again.
func (c *Client) Claim(ctx context.Context, queue string, req ClaimRequest) (Claimed, error) {
	var refused []Refusal
	// Results that are too many for one request cannot travel with the claim.
	if len(slices.Collect(batches(req.Results, Result.size))) > 1 {
		var err error
		if refused, err = c.Finish(ctx, queue, req.Results...); err != nil {
			return Claimed{Refused: refused}, err
		}
		req.Results = nil
	}
	in := wire.Claim{
		Max: min(req.Max, wire.MaxBatch), Wait: wire.Duration(req.Wait), Lease: wire.Duration(req.Lease),
		Worker: req.Worker, UntilEmpty: req.UntilEmpty, Results: wireResults(req.Results),
	}
	key := newIdempotencyKey()
	call := idempotent(key)
	call.Wait = req.Wait
	var out Claimed
	if req.Wait == 0 && len(req.Results) > 0 { // There is a backlog, so the claim is likely to be filled.
		out.Jobs = make([]Job, 0, max(in.Max, 0))
	}
	traced, stopRenewing := c.renewDuringReply(ctx, queue, key, cmp.Or(req.Lease, wire.DefaultLease))
	err := c.call(traced, http.MethodPost, queue, "/claim", call, in, &out)
	stopRenewing()
	if err != nil && ctx.Err() != nil {
		// The hub may have leased jobs in a reply that nobody will read.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
		defer cancel()
		_ = c.call(ctx, http.MethodDelete, queue, "/claim/"+key, hubclient.Request{}, nil, nil)
	}
	out.Refused = append(refused, out.Refused...)
	return out, err
}

// renewDuringReply keeps a claim's leases alive from the first byte of its reply
// until stop. On a slow link, megabytes of payloads take longer than a lease to
// arrive, and until they have the caller does not know which jobs to renew.
// The claim must be sent with the context that is returned.
func (c *Client) renewDuringReply(ctx context.Context, queue, key string, lease time.Duration) (traced context.Context, stop func()) {
	renewing, stop := context.WithCancel(ctx)
	renew := func() {
		for {
			if pause(renewing, lease/renewalsPerLease); renewing.Err() != nil {
				return
			}
			// After a failure the leases may run out, which the caller's next Renew reports.
			_ = c.call(renewing, http.MethodPost, queue, "/claim/"+key+"/renew", hubclient.Request{}, wire.RenewClaim{Lease: wire.Duration(lease)}, nil)
		}
	}
	// A claim that is sent again has a first byte for each try.
	firstByte := sync.OnceFunc(func() { go renew() })
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: firstByte}), stop
}

// Finish records results, and returns those that were refused because their
// lease is lost. A result that is recorded already is not refused.
func (c *Client) Finish(ctx context.Context, queue string, results ...Result) (refused []Refusal, err error) {
	for batch := range batches(results, Result.size) {
		var out struct{ Refused []Refusal }
		if err := c.call(ctx, http.MethodPost, queue, "/finish", hubclient.Request{}, wire.Finish{Results: wireResults(batch)}, &out); err != nil {
			return refused, err
		}
		refused = append(refused, out.Refused...)
	}
	return refused, nil
}

// Renew extends the leases of claimed jobs to lease from now, and returns those
// that are lost. A lease that has run out can be renewed until the hub has
// taken the job back.
func (c *Client) Renew(ctx context.Context, queue string, lease time.Duration, jobs ...Job) (all Renewed, err error) {
	for batch := range slices.Chunk(jobs, wire.MaxBatch) {
		in := wire.Renew{Lease: wire.Duration(lease), Jobs: make([]wire.Held, len(batch))}
		for i, j := range batch {
			in.Jobs[i] = wire.Held{ID: j.ID, Lease: j.Lease}
		}
		var out struct{ Refused []Refusal }
		if err := c.call(ctx, http.MethodPost, queue, "/renew", hubclient.Request{}, in, &out); err != nil {
			return all, err
		}
		all.Refused = append(all.Refused, out.Refused...)
	}
	return all, nil
}

func (r Result) size() int {
	return len(r.Output) + len(r.ContentType) + len(r.KeepAs) + len(r.Value) + min(len(r.Error), wire.MaxError)
}

func wireResults(results []Result) []wire.Result {
	sent := make([]wire.Result, len(results))
	for i, r := range results {
		sent[i] = wire.Result{
			ID: r.ID, Lease: r.Lease, Outcome: wire.Outcome(r.Outcome), Error: wire.Cause(r.Error), Delay: wire.Duration(r.Delay),
			Value: r.Value, KeepAs: r.KeepAs, Output: r.Output, ContentType: r.ContentType,
		}
	}
	return sent
}
