package queue

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/brim/brim/internal/sys/gist"
	"github.com/brim/brim/internal/work/claimsize"
)

const (
	// claimWait is how long the hub holds a claim while the queue is dry.
	claimWait = 25 * time.Second
	// fullClaims is how many claims of the largest size may be in flight. With two, the
	// hub commits one while the other is on its way there or back.
	fullClaims = 2
	// retryPause follows a request that failed after the client's own retries.
	retryPause = 500 * time.Millisecond
)

// request runs call on a goroutine of its own, so that the loop never waits for
// the hub, and then runs done on the loop's.
func (l *loop) request(ctx context.Context, call func() error, done func(error)) {
	l.goroutines.Go(func() {
		err := call()
		if err != nil && ctx.Err() == nil {
			l.send(func() { l.failed(err) })
			pause(ctx, retryPause)
		}
		l.send(func() {
			if err == nil {
				l.answered()
			}
			done(err)
		})
	})
}

// send has the loop call event, unless the loop has returned.
func (l *loop) send(event func()) {
	select {
	case l.events <- event:
	case <-l.returned:
	}
}

func (l *loop) answered() {
	if l.outage {
		l.log.Info("the hub answers again")
	}
	l.reached, l.outage = true, false
}

// failed handles a request's error. If no request has ever succeeded, a refusal
// means a wrong token or URL and ends the run. So does a missing hub with
// UntilEmpty, where somebody is waiting for the run to end. Any other error may
// pass, so it is only logged, once for each outage.
func (l *loop) failed(err error) {
	switch {
	case !l.reached && (l.UntilEmpty || !errors.Is(err, ErrUnavailable)):
		l.err = err
		l.stop()
	case !l.outage:
		l.outage = true
		l.log.Warn("the hub is not serving this worker, which keeps trying", "error", err)
	}
}

// claim asks for as many jobs as there is room for, and reports whether it did. With a
// backlog the hub answers at once, so the claim also carries the results, which saves a
// commit. Without one it is a long poll, which would delay the answer to them.
func (l *loop) claim() bool {
	// While the hub is slow to take results, more jobs would only add to them.
	resultsPilingUp := l.reporting > 0 && len(l.unreported) > fullClaims*claimsize.MaxJobs
	mayOverlap := l.backlog && l.asked >= claimsize.MaxJobs && l.asked < fullClaims*claimsize.MaxJobs
	if resultsPilingUp || l.asked > 0 && !mayOverlap {
		return false
	}
	req := ClaimRequest{
		Max:   l.intake.claimSize(&l.sizer, len(l.pool)+l.asked, l.backlog),
		Lease: l.lease, Worker: l.name, UntilEmpty: l.UntilEmpty,
	}
	if req.Max == 0 || l.asked > 0 && req.Max < claimsize.MaxJobs {
		return false
	}
	var carried []*Task
	if !l.backlog {
		req.Wait = claimWait
	} else if l.reporting < fullClaims {
		carried, req.Results = l.takeResults()
	}

	l.asked += req.Max
	began := time.Now()
	var got Claimed
	l.request(l.claiming, func() (err error) {
		got, err = l.Client.Claim(l.claiming, l.Queue, req)
		return err
	}, func(err error) {
		l.asked -= req.Max
		if len(carried) > 0 {
			l.reported(carried, got.Refused, err)
		}
		if err != nil {
			return
		}
		took := time.Since(began)
		l.sizer.Claimed(claimsize.Claim{
			Asked: req.Max, Got: len(got.Jobs), More: got.Ready > 0,
			IdleSlots: l.intake.Stats().Free, Took: took,
		})
		l.linger = nil
		if d := l.sizer.Linger(took); d > 0 {
			l.linger = time.After(d)
		}
		l.backlog = l.sizer.Backlog()
		l.accept(got.Jobs, began)
		if l.UntilEmpty && got.Empty && len(got.Jobs) == 0 {
			l.stop()
		}
	})
	return true
}

// accept pools the jobs of a claim that was sent at the given time.
func (l *loop) accept(jobs []Job, sent time.Time) {
	if len(jobs) == 0 {
		return
	}
	l.counts.Claims++
	l.counts.Claimed += int64(len(jobs))
	now := time.Now()
	for _, j := range jobs {
		const reason = "the job was claimed again"
		t := &Task{Job: j, claimedAt: now}
		if other := l.held[j.ID]; other != nil {
			// A reply can be so late that its leases have run out, and a claim that overlapped
			// it has taken the same jobs. Numbers alone cannot tell, since a store that was
			// restored gives out low ones again.
			if other.claimedAt.After(sent) && other.leaseNumber() > t.leaseNumber() {
				l.countLost(t, reason)
				continue
			}
			l.lose(other, reason)
		}
		l.held[j.ID] = t
		l.pool = append(l.pool, t)
	}
}

// report sends the results that no claim took.
func (l *loop) report() {
	if l.reporting > 0 || len(l.unreported) == 0 || l.alive.Err() != nil {
		return
	}
	tasks, results := l.takeResults()
	var refused []Refusal
	l.request(l.alive, func() (err error) {
		refused, err = l.Client.Finish(l.alive, l.Queue, results...)
		return err
	}, func(err error) { l.reported(tasks, refused, err) })
}

// takeResults hands over the unreported results, for the caller to send.
func (l *loop) takeResults() ([]*Task, []Result) {
	tasks := l.unreported
	if l.unreported = nil; len(tasks) > 0 {
		l.reporting++
	}
	results := make([]Result, len(tasks))
	for i, t := range tasks {
		results[i] = t.result
	}
	return tasks, results
}

// reported counts the results that the hub has answered. After an error it keeps
// them for the next request, since a result is safe to send twice.
func (l *loop) reported(tasks []*Task, refused []Refusal, err error) {
	l.reporting--
	if err != nil {
		l.unreported = append(tasks, l.unreported...)
		return
	}
	reasons := make(map[int64]string, len(refused))
	for _, r := range refused {
		reasons[r.ID] = r.Reason
	}
	for _, t := range tasks {
		if l.held[t.ID] == t {
			delete(l.held, t.ID)
		}
		reason, lost := reasons[t.ID]
		switch outcome := t.result.Outcome; {
		case lost:
			l.countLost(t, reason)
		case outcome == Succeed:
			l.counts.Done++
		case outcome == Release:
			l.counts.Released++
			// A gate shares its room among the queues that are known to have jobs ready.
			l.backlog = l.backlog || l.Gate != nil && t.result.Delay == 0
		case outcome == Retry && !t.LastAttempt():
			l.counts.Retried++
			l.log.Warn("job failed, and will be retried", "job", t.ID, "attempt", t.Attempt, "error", gist.Of(t.result.Error))
		default:
			l.counts.Failed++
			l.log.Error("job failed", "job", t.ID, "attempt", t.Attempt, "error", gist.Of(t.result.Error))
		}
	}
}

// renew renews every lease. It does not wait for an earlier renewal, which may
// be stuck on a dead connection.
func (l *loop) renew() {
	if len(l.held) == 0 {
		return
	}
	tasks := maps.Clone(l.held)
	jobs := make([]Job, 0, len(tasks))
	for id, t := range tasks {
		jobs = append(jobs, Job{ID: id, Lease: t.Lease})
	}
	var reply Renewed
	l.request(l.alive, func() (err error) {
		ctx, cancel := context.WithTimeoutCause(l.alive, l.lease, errRenewalLate)
		defer cancel()
		reply, err = l.Client.Renew(ctx, l.Queue, l.lease, jobs...)
		return err
	}, func(error) {
		for _, r := range reply.Refused {
			if t := tasks[r.ID]; t != nil {
				l.lose(t, r.Reason)
			}
		}
	})
}

var errRenewalLate = errors.New("it did not renew the leases within their length")

// probe asks whether jobs are ready while every slot is taken, since no claim is
// then made that would tell. Without it the limit could not rise beside long jobs.
func (l *loop) probe() {
	if !l.probeDue || l.probeInFlight || l.asked > 0 || l.backlog {
		return
	}
	l.probeDue = false
	if slots := l.intake.Stats(); slots.Running < slots.Limit || slots.Limit == slots.Max {
		return
	}
	l.probeInFlight = true
	var queue Stats
	l.request(l.claiming, func() (err error) {
		queue, err = l.Client.Stats(l.claiming, l.Queue)
		return err
	}, func(error) {
		l.probeInFlight = false
		l.backlog = l.backlog || queue.Ready > queue.Limited && !queue.Paused
	})
}
