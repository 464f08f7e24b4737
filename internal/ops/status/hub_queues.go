package status

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/brim/brim/internal/hub"
	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/queue"
)

const (
	// maxQueues bounds the queues that a report names, since each becomes a label.
	maxQueues = 100
	// failedPlaces of those go to the queues with most failed jobs, which busier ones
	// would otherwise hide.
	failedPlaces = 20
	// otherQueues stands for the queues past maxQueues. No queue can have this name.
	otherQueues = "(others)"

	// A survey of many queues is repeated only after restFactor times as long as it
	// took, so that reports never take much of the store's time.
	restFactor    = 20
	surveyTimeout = time.Minute
)

// surveyor finds the busiest queues of a store. It is safe for concurrent use. A few
// are read for each report. Many are read in the background, and reports share the result.
type surveyor struct {
	store   *store.Store
	running context.Context

	mu       sync.Mutex // guards the rest
	latest   []queue.Stats
	failure  error
	underWay chan struct{} // is closed when the survey ends; nil if there is none
	due      time.Time
}

// queues returns nil, and no error, if there are many and the first survey is not over.
func (s *surveyor) queues(ctx context.Context) ([]queue.Stats, error) {
	page, next, err := s.store.QueuePage(ctx, "", "", wire.MaxBatch)
	if err != nil || next == "" {
		queues := make([]queue.Stats, len(page))
		for i, stats := range page {
			queues[i] = queue.Stats(stats)
		}
		return busiest(queues), err
	}
	if done := s.startIfDue(); done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		case <-time.After(askTimeout / 2):
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest, s.failure
}

// startIfDue returns the channel of the survey that is under way, if any.
func (s *surveyor) startIfDue() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.underWay == nil && time.Now().After(s.due) {
		s.underWay = make(chan struct{})
		go func() {
			began := time.Now()
			queues, err := s.survey()
			s.mu.Lock()
			defer s.mu.Unlock()
			close(s.underWay)
			s.latest, s.failure, s.underWay = queues, err, nil
			s.due = time.Now().Add(min(restFactor*time.Since(began), surveyTimeout))
		}()
	}
	return s.underWay
}

func (s *surveyor) survey() (queues []queue.Stats, err error) {
	ctx, cancel := context.WithTimeout(s.running, surveyTimeout)
	defer cancel()
	for stats, err := range hub.EachQueue(ctx, s.store, "", "") {
		if err != nil {
			return nil, err
		}
		if queues = append(queues, queue.Stats(stats)); len(queues) > wire.MaxBatch {
			queues = busiest(queues)
		}
	}
	return busiest(queues), nil
}

// busiest chooses the queues that a report names, those with most unfinished jobs first,
// and sums up the rest. An earlier sum among them goes into the new one.
func busiest(queues []queue.Stats) []queue.Stats {
	slices.SortStableFunc(queues, mostFirst(queue.Stats.Unfinished))
	if len(queues) <= maxQueues {
		return queues
	}
	slices.SortStableFunc(queues[maxQueues-failedPlaces:], mostFirst(func(q queue.Stats) int64 { return q.Failed }))
	rest := queue.Stats{Queue: otherQueues}
	for _, q := range queues[maxQueues:] {
		rest.Ready += q.Ready
		rest.Limited += q.Limited
		rest.Delayed += q.Delayed
		rest.Retrying += q.Retrying
		rest.Running += q.Running
		rest.Done += q.Done
		rest.Failed += q.Failed
		rest.Cancelled += q.Cancelled
	}
	return append(queues[:maxQueues], rest)
}

// mostFirst orders queues by measure and then by their failed jobs. The sum of the
// others comes last.
func mostFirst(measure func(queue.Stats) int64) func(a, b queue.Stats) int {
	rank := func(q queue.Stats) int64 {
		if q.Queue == otherQueues {
			return -1
		}
		return measure(q)
	}
	return func(a, b queue.Stats) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(b.Failed, a.Failed))
	}
}
