package queue_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/brim/brim/internal/work/claimsize"
	"github.com/brim/brim/queue"
)

// seats is a queue.Gate with a fixed number of places.
type seats struct {
	free, fewest atomic.Int64
	opened       chan struct{}
}

func (s *seats) Room(bool) int           { return int(s.free.Load()) }
func (s *seats) Opened() <-chan struct{} { return s.opened }
func (s *seats) Expect(count int)        { s.fewest.Store(min(s.fewest.Load(), s.free.Add(-int64(count)))) }

func (s *seats) leave() {
	s.free.Add(1)
	select {
	case s.opened <- struct{}{}:
	default:
	}
}

// claimTap notes the most claims that were in flight at once.
type claimTap struct {
	mu        sync.Mutex
	now, most int
}

func (tap *claimTap) count(change int) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	tap.now += change
	tap.most = max(tap.most, tap.now)
}

func (tap *claimTap) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasSuffix(r.URL.Path, "/claim") {
		tap.count(1)
		defer tap.count(-1)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestClaimsOverlapOnlyWithinTheGatesRoom(t *testing.T) {
	for name, test := range map[string]struct{ room, mostClaims int }{
		"room for one full claim": {2*claimsize.MaxJobs - 1, 1},
		"room for many":           {5 * claimsize.MaxJobs, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, tap := newWorkshop(t), &claimTap{}
			ids := s.enqueue(12*claimsize.MaxJobs, queue.NewJob{})
			gate := &seats{opened: make(chan struct{}, 1)}
			gate.free.Store(int64(test.room))
			runs := make([]atomic.Int32, len(ids))
			s.check(s.start(0, &queue.Worker{
				Client: s.connect(queue.Config{Transport: tap}), Gate: gate, UntilEmpty: true,
				Handler: func(_ context.Context, task *queue.Task) error {
					runs[task.ID-ids[0]].Add(1)
					gate.leave()
					return nil
				},
			})())

			for i := range runs {
				if n := runs[i].Load(); n != 1 {
					t.Fatalf("job %d ran %d times", ids[i], n)
				}
			}
			if done := s.counts().Done; done != int64(len(ids)) {
				t.Errorf("%d jobs are done, want %d", done, len(ids))
			}
			if over := -gate.fewest.Load(); over > 0 {
				t.Errorf("the worker claimed %d jobs more than it had room for", over)
			}
			if tap.most > test.mostClaims {
				t.Errorf("%d claims were in flight at once, want at most %d", tap.most, test.mostClaims)
			}
		})
	}
}

// lateReply holds back the reply to the second claim until deliver is closed. Meanwhile it
// ends that claim's leases, and only then lets the third claim through, to take the same jobs.
type lateReply struct {
	*workshop
	claims         atomic.Int32
	freed, deliver chan struct{}
}

func (l *lateReply) RoundTrip(r *http.Request) (*http.Response, error) {
	var nth int32
	if strings.HasSuffix(r.URL.Path, "/claim") {
		nth = l.claims.Add(1)
	}
	if nth == 3 {
		<-l.freed
	}
	resp, err := http.DefaultTransport.RoundTrip(r)
	if nth != 2 || err != nil {
		return resp, err
	}
	defer resp.Body.Close()
	var body bytes.Buffer
	var claimed queue.Claimed
	err = json.NewDecoder(io.TeeReader(resp.Body, &body)).Decode(&claimed)
	var results []queue.Result
	for _, j := range claimed.Jobs {
		results = append(results, queue.Result{ID: j.ID, Lease: j.Lease, Outcome: queue.Release})
	}
	if _, finishErr := l.client.Finish(r.Context(), "q", results...); err != nil || finishErr != nil {
		l.Errorf("ending the leases: %v, %v", err, finishErr)
	}
	close(l.freed)
	<-l.deliver
	resp.Body = io.NopCloser(&body)
	return resp, nil
}

func TestALateReplyDoesNotDisplaceNewerLeases(t *testing.T) {
	s := newWorkshop(t)
	ids := s.enqueue(3*claimsize.MaxJobs, queue.NewJob{})
	room := &seats{opened: make(chan struct{}, 1)}
	room.free.Store(int64(len(ids)))
	late := &lateReply{workshop: s, freed: make(chan struct{}), deliver: make(chan struct{})}
	var started, interrupted atomic.Int32
	open := make(chan struct{})
	w := &queue.Worker{
		Client: s.connect(queue.Config{Transport: late}), Gate: room, UntilEmpty: true, Lease: time.Minute,
		Handler: func(ctx context.Context, _ *queue.Task) error {
			defer room.leave()
			switch started.Add(1) {
			case 2 * claimsize.MaxJobs:
				close(late.deliver)
			case 3 * claimsize.MaxJobs:
				close(open)
			}
			select {
			case <-open:
			case <-ctx.Done():
			}
			if ctx.Err() != nil {
				interrupted.Add(1)
			}
			return nil
		},
	}
	s.check(s.start(0, w)())

	if runs, cut := int(started.Load()), interrupted.Load(); runs != len(ids) || cut > 0 {
		t.Errorf("%d jobs ran %d times, and %d runs were interrupted", len(ids), runs, cut)
	}
	if stats := w.Stats(); stats.Done != int64(len(ids)) || stats.Lost != claimsize.MaxJobs {
		t.Errorf("got %+v, want every job done and one claim's leases lost", stats)
	}
}
