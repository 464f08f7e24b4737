package store

import "context"

// jobTx holds the queues and jobs that one group has read.
type jobTx struct{}

// loads returns the queries that fetch what the group's plans asked for.
func (j *jobTx) loads() []query { return nil }

// flush writes each changed row.
func (j *jobTx) flush(*tx) {}

// planOutput locks and asks for the job that owns an output stream.
func (j *jobTx) planOutput(*tx, string) {}

// output says whether the attempt that owns an output stream may still write.
func (j *jobTx) output(*tx, string) outputState { return outputAbsent }

// outputStates is output for readers. A name that is left out is absent.
func (s *Store) outputStates(context.Context, []string) (map[string]outputState, error) {
	return nil, nil
}

// sweepJobs does the queue's periodic work.
func (s *Store) sweepJobs(context.Context) error { return nil }
