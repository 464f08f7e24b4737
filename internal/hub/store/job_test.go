package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brim/brim/internal/hub/store/sqldb"
	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/internal/testkit/pgtest"
)

// queueTest drives the queue "q", and fails the test on any error.
type queueTest struct {
	*testing.T
	s *Store
}

func testQueue(t *testing.T, config Config, test func(q queueTest)) {
	pgtest.EachEngine(t, func(t *testing.T, location string) {
		config.Location = location
		s, err := Open(t.Context(), config)
		noError(t, err)
		defer s.Close()
		q := queueTest{t, s}
		test(q)
		q.checkLanes()
		q.checkTenants()
		q.checkRemembered()
		wantWhole(t, s)
	})
}

func (q queueTest) ok(err error) {
	if q.Helper(); err != nil {
		q.Fatal(err)
	}
}

// want compares a value with how it should print.
func (q queueTest) want(got any, want string) {
	if q.Helper(); fmt.Sprint(got) != want {
		q.Fatalf("got %v, want %s", got, want)
	}
}

// added is the part of a wire.Enqueued that is the same in every run.
type added struct {
	ID        int64
	Duplicate bool
}

func whatWasAdded(enqueued []wire.Enqueued) (all []added) {
	for _, e := range enqueued {
		all = append(all, added{e.ID, e.Duplicate})
	}
	return all
}

func (q queueTest) enqueue(jobs ...wire.New) []added {
	q.Helper()
	enqueued, err := q.s.Enqueue(q.Context(), "q", "", jobs)
	q.ok(err)
	return whatWasAdded(enqueued)
}

func (q queueTest) claim(key string, n int) []wire.Job {
	q.Helper()
	claimed, err := q.s.Claim(q.Context(), "q", key, wire.Claim{Max: n, Worker: "w1", Lease: wire.Duration(time.Hour)})
	q.ok(err)
	return claimed.Jobs
}

func (q queueTest) finish(j wire.Job, result wire.Result) (accepted bool) {
	q.Helper()
	result.ID, result.Lease = j.ID, j.Lease
	refused, err := q.s.Finish(q.Context(), "q", wire.Finish{Results: []wire.Result{result}})
	q.ok(err)
	return len(refused) == 0
}

func (q queueTest) renew(j wire.Job) (accepted bool) {
	q.Helper()
	refused, err := q.s.Renew(q.Context(), "q", wire.Renew{Lease: wire.Duration(time.Hour), Jobs: []wire.Held{{ID: j.ID, Lease: j.Lease}}})
	q.ok(err)
	return len(refused) == 0
}

func (q queueTest) job(id int64) wire.Job {
	q.Helper()
	j, err := q.s.Job(q.Context(), "q", id, 0)
	q.ok(err)
	return j
}

func (q queueTest) list(state wire.State) []int64 {
	q.Helper()
	page, err := q.s.Jobs(q.Context(), "q", state, 0, wire.MaxBatch)
	q.ok(err)
	return jobIDs(page.Jobs)
}

func (q queueTest) output(j wire.Job) string {
	page, err := q.s.Read(q.Context(), j.Output, Offset{})
	if err != nil {
		return string(KindOf(err))
	}
	return fmt.Sprintf("%q closed=%t", page.Data, page.Stream.Closed)
}

// pass moves the clock, and sweeps as a hub would that has been up all along.
func (q queueTest) pass(d time.Duration) {
	q.Helper()
	q.s.clockSkew.Add(d.Milliseconds())
	q.s.jobs.mu.Lock()
	q.s.jobs.steadySince, q.s.jobs.lastSweep = time.Time{}, time.Now().Add(time.Hour)
	q.s.jobs.mu.Unlock()
	q.ok(q.s.sweepJobs(q.Context()))
}

// checkLanes compares the queue's summary with its jobs, in one snapshot.
func (q queueTest) checkLanes() {
	q.Helper()
	var state, wrong int64
	q.ok(q.s.read(q.Context(), sqldb.Query{
		SQL: `SELECT state, jobs FROM brim.lanes l
			WHERE jobs <> (SELECT count(*) FROM brim.jobs j WHERE j.queue = l.queue AND j.state = l.state AND j.due >= l.head)
			UNION ALL SELECT -1, last_id FROM brim.queues q
			WHERE kept_bytes <> (SELECT coalesce(sum(j.kept_bytes), 0) FROM brim.jobs j WHERE queue = name)
			OR (SELECT sum(jobs) FROM brim.lanes WHERE queue = name) <> (SELECT count(*) FROM brim.jobs WHERE queue = name)`,
		Dest: []any{&state, &wrong}, Row: func() { q.Errorf("the summary of state %d (%d) does not match its jobs", state, wrong) },
	}))
}

func jobIDs(jobs []wire.Job) (ids []int64) {
	for _, j := range jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

const anHour = wire.Duration(time.Hour)

func TestJobsStartByPriorityThenAge(t *testing.T) {
	testQueue(t, Config{}, func(q queueTest) {
		q.enqueue(wire.New{Priority: -wire.MaxPriority}, wire.New{}, wire.New{Priority: 1}, wire.New{}, wire.New{Priority: 9, Delay: anHour / 2}, wire.New{})
		q.want(jobIDs(q.claim("", 2)), "[3 2]")
		q.enqueue(wire.New{Priority: wire.MaxPriority})
		q.want(jobIDs(q.claim("", 2)), "[7 4]")
		q.s.clockSkew.Add((31 * time.Minute).Milliseconds()) // A claim need not wait for the sweeper.
		q.want(jobIDs(q.claim("", 9)), "[5 6 1]")
	})
}

func TestJobKeys(t *testing.T) {
	testQueue(t, Config{}, func(q queueTest) {
		q.want(q.enqueue(wire.New{}, wire.New{Key: "k"}, wire.New{Key: "k"}), "[{1 false} {2 false} {2 true}]")
		q.want(q.enqueue(wire.New{Key: "k", Priority: 1}), "[{2 true}]")
		j := q.claim("", 1)[0]
		q.want(j.ID, "2")
		q.want(q.enqueue(wire.New{Key: "k", Join: true}), "[{2 true}]")
		q.finish(j, wire.Result{Outcome: wire.Fail})
		q.want(q.enqueue(wire.New{Key: "k", Once: true}, wire.New{Key: "k"}), "[{2 true} {3 false}]")

		retry := func() []int64 {
			changed, err := q.s.Retry(q.Context(), "q", "", wire.Selection{IDs: []int64{2}})
			q.ok(err)
			return changed.IDs
		}
		q.want(retry(), "[]") // Job 3 has the key.
		_, err := q.s.Cancel(q.Context(), "q", "", wire.Selection{IDs: []int64{3}})
		q.ok(err)
		q.want(retry(), "[2]")
		q.want(q.enqueue(wire.New{Key: "k"}), "[{2 true}]")
	})
}

func TestJobsBackOffThenFailWithTheCause(t *testing.T) {
	testQueue(t, Config{}, func(q queueTest) {
		q.enqueue(wire.New{MaxAttempts: 12})
		var attempts []wire.Job
		for n := range 12 {
			j := q.claim("", 1)[0]
			attempts = append(attempts, j)
			q.finish(j, wire.Result{Outcome: wire.Retry, Error: fmt.Sprint("cause\x00", j.Attempt), Output: fmt.Append(nil, n)})
			if j = q.job(1); n < 11 {
				if least := min(time.Second<<n, maxBackoff) * 3 / 4; j.RunAt.Sub(j.StartedAt) < least {
					q.Errorf("attempt %d is followed by a wait under %s: %+v", j.Attempt, least, j)
				}
				q.pass(maxBackoff)
			}
		}
		j := q.job(1)
		q.want([]any{j.State, j.Attempt, j.Error}, "[failed 12 cause?12]")
		q.want(q.output(attempts[3]), `"3" closed=true`)

		_, err := q.s.Retry(q.Context(), "q", "", wire.Selection{State: wire.Failed})
		q.ok(err)
		q.finish(q.claim("", 1)[0], wire.Result{})
		j = q.job(1)
		q.want([]any{j.State, j.Attempt, j.Failures, j.Error}, "[done 13 0 ]")
	})
}

func TestAReleasedJobUsesNoAttempt(t *testing.T) {
	testQueue(t, Config{}, func(q queueTest) {
		q.enqueue(wire.New{MaxAttempts: 1})
		first := q.claim("", 1)[0]
		q.finish(first, wire.Result{Outcome: wire.Release, Delay: anHour, Output: []byte("begun")})
		q.want([]any{q.job(1).State, len(q.claim("", 1))}, "[retrying 0]")
		q.pass(time.Hour)
		second := q.claim("", 1)[0]
		q.want([]any{second.Attempt, q.output(second)}, `[1 "" closed=false]`)
		// A repeat of the release is accepted, and does not touch the new lease.
		q.want([]any{q.finish(first, wire.Result{Outcome: wire.Release}), q.job(1).State}, "[true running]")
	})
}

func TestALostLeaseIsFenced(t *testing.T) {
	testQueue(t, Config{}, func(q queueTest) {
		q.enqueue(wire.New{MaxAttempts: 1})
		late := q.claim("", 1)[0]
		for range 3 {
			q.pass(50 * time.Minute)
			q.want(q.renew(late), "true")
		}
		q.pass(time.Hour)
		q.want(q.output(late), `"" closed=true`)
		current := q.claim("", 1)[0]
		_, err := q.s.Append(q.Context(), Append{Stream: late.Output, ContentType: outputType, Data: []byte("late")})
		q.want([]any{KindOf(err), q.renew(late), q.finish(late, wire.Result{Output: []byte("late")})}, "[conflict false false]")
		for range 2 {
			q.want(q.finish(current, wire.Result{Output: []byte("once")}), "true")
		}
		q.want(q.finish(late, wire.Result{Outcome: wire.Fail}), "false")
		q.want([]any{q.job(1).State, q.output(late), q.output(current)}, `[done "" closed=true "once" closed=true]`)
	})
}

func TestOnlyTheEndOfAnAttemptClosesItsOutput(t *testing.T) {
	testQueue(t, Config{}, func(q queueTest) {
		q.enqueue(wire.New{})
		j := q.claim("", 1)[0]
		for _, data := range []string{"", "a"} {
			_, err := q.s.Append(q.Context(), Append{Stream: j.Output, ContentType: outputType, Data: []byte(data), Close: true})
			q.ok(err)
			q.want(q.output(j), fmt.Sprintf("%q closed=false", data))
		}
		q.want(q.finish(j, wire.Result{Output: []byte("b")}), "true")
		q.want([]any{q.job(1).State, q.output(j)}, `[done "ab" closed=true]`)
	})
}

func TestAJobThatKeepsLosingLeasesFails(t *testing.T) {
	testQueue(t, Config{}, func(q queueTest) {
		q.enqueue(wire.New{})
		for range maxLosses {
			q.want(jobIDs(q.claim("", 1)), "[1]")
			q.pass(time.Hour)
			q.pass(maxBackoff)
		}
		if j := q.job(1); j.State != wire.Failed || !strings.Contains(j.Error, "w1 died") {
			q.Errorf("got %+v", j)
		}
	})
}

func TestLeasesGetAGraceAfterAnOutage(t *testing.T) {
	var jobs jobSettings
	var steady []int
	start := time.Now()
	for _, second := range []int{0, 1, 2, 3, 60, 61, 62} {
		if jobs.steady(start.Add(time.Duration(second) * time.Second)) {
			steady = append(steady, second)
		}
	}
	if want := []int{2, 3, 62}; !slices.Equal(steady, want) {
		t.Errorf("leases were taken back at seconds %v, want %v", steady, want)
	}
}

func TestRepeatedRequestsChangeNothingTwice(t *testing.T) {
	testQueue(t, Config{}, func(q queueTest) {
		batch := []wire.New{{Payload: make([]byte, 2*smallPayload)}, {}, {}}
		for range 2 {
			enqueued, err := q.s.Enqueue(q.Context(), "q", "e", batch)
			q.want([]any{whatWasAdded(enqueued), err}, "[[{1 false} {2 false} {3 false}] <nil>]")
		}
		_, err := q.s.Enqueue(q.Context(), "q", "e", batch[1:])
		q.want(KindOf(err), "conflict")

		first := q.claim("c", 2)
		q.want(q.claim("c", 2), fmt.Sprint(first))
		q.finish(first[1], wire.Result{})
		q.ok(q.s.Abandon(q.Context(), "q", "c"))
		q.ok(q.s.Abandon(q.Context(), "q", "overtaken"))
		q.want([]any{q.claim("c", 2), q.claim("overtaken", 2), q.list(wire.Ready)}, "[[] [] [1 3]]")

		q.pass(rememberOther)
		q.want(countRows(q, q.s, "replies"), "0")
	})
}

func TestAPausedQueueGivesOutNothing(t *testing.T) {
	testQueue(t, Config{}, func(q queueTest) {
		_, err := q.s.Pause(q.Context(), "q", true)
		q.ok(err)
		q.enqueue(wire.New{})
		claimed, err := q.s.Claim(q.Context(), "q", "", wire.Claim{})
		q.want([]any{claimed.Jobs, claimed.Ready, claimed.Empty, err}, "[[] 0 false <nil>]")
		_, err = q.s.Pause(q.Context(), "q", false)
		q.ok(err)
		q.want(jobIDs(q.claim("", 1)), "[1]")
	})
}

func TestFinishedJobsAreRemovedWithTheirOutput(t *testing.T) {
	testQueue(t, Config{JobRetention: time.Hour}, func(q queueTest) {
		q.enqueue(wire.New{Key: "k"}, wire.New{Keep: 3 * anHour})
		q.finish(q.claim("", 1)[0], wire.Result{Outcome: wire.Release, Output: []byte("first")})
		jobs := q.claim("", 2)
		for _, j := range jobs {
			q.finish(j, wire.Result{Output: []byte("out")})
		}
		q.enqueue(make([]wire.New, wire.MaxBatch)...) // More than one step of a sweep takes.
		q.enqueue(make([]wire.New, 10)...)
		for which := (wire.Selection{State: wire.Ready}); len(q.list(wire.Ready)) > 0; {
			_, err := q.s.Cancel(q.Context(), "q", "", which)
			q.ok(err)
		}
		q.pass(50 * time.Minute)
		q.want(q.list(wire.Done), "[1 2]")
		q.pass(10 * time.Minute)
		q.want([]any{q.list(""), countRows(q, q.s, "streams"), q.output(jobs[0])}, "[[2] 1 not_found]")
		q.want(q.enqueue(wire.New{Key: "k", Once: true}), "[{1013 false}]")
		page, err := q.s.Jobs(q.Context(), "q", "", 2, 1) // A listing crosses the gap.
		q.want([]any{jobIDs(page.Jobs), err}, "[[1013] <nil>]")
	})
}

func TestKeptJobsStayUntilReplacedOrCrowdedOut(t *testing.T) {
	testQueue(t, Config{KeepBytes: 25_000}, func(q queueTest) {
		keep := func(key string, outcome wire.Outcome) {
			q.enqueue(wire.New{})
			q.finish(q.claim("", 1)[0], wire.Result{Outcome: outcome, KeepAs: key, Output: make([]byte, 10_000)})
			q.pass(time.Second)
		}
		kept := func(key string) int64 {
			j, err := q.s.Kept(q.Context(), "q", key)
			if !errors.Is(err, NotFound) {
				q.ok(err)
			}
			return j.ID
		}
		keep("a", wire.Succeed)
		keep("b", wire.Succeed)
		keep("a", wire.Succeed)
		keep("a", wire.Fail)
		q.want([]any{kept("a"), kept("b"), q.list(wire.Done)}, "[3 2 [1 2 3]]")
		q.pass(1000 * time.Hour)
		q.want(q.list(""), "[2 3 4]") // The last is there because it failed.
		keep("c", wire.Succeed)
		q.want([]any{kept("a"), kept("b"), kept("c")}, "[3 0 5]")
	})
}
