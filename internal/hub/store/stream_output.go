package store

import (
	"context"
	"strings"

	"github.com/brim/brim/internal/hub/store/sqldb"
	"github.com/brim/brim/internal/hub/wire"
)

// OutputPrefix begins the name of every job attempt's output stream.
//
// The job's row alone says whether such a stream exists and whether it is
// closed, and the stream has no row of its own until it has bytes. So an attempt
// that prints nothing costs nothing, and the commit that ends an attempt closes
// its output and shuts out its writer, without writing anything more.
const OutputPrefix = wire.OutputPrefix

const outputType = wire.BytesType

type outputState int

const (
	outputAbsent outputState = iota // there is no such attempt
	outputOpen                      // it holds its lease
	outputEnded
)

func isOutput(name string) bool { return strings.HasPrefix(name, OutputPrefix) }

// asOutput returns a copy of an output's row, which may be nil, as its job has it.
func asOutput(name string, r *streamRow, state outputState) *streamRow {
	if state == outputAbsent {
		return nil
	}
	view := streamRow{name: name, contentType: outputType, ttl: NoTTL}
	if r != nil {
		view = *r
	}
	if state == outputEnded && view.state == streamOpen {
		view.state = streamClosed
	}
	return &view
}

// outputRow returns the row of an attempt's output, creating it if need be. Only
// then does handlerType count.
func (tx *tx) outputRow(name, handlerType string) *streamRow {
	r := tx.stream(name)
	if r == nil {
		r = asOutput(name, nil, outputOpen)
		if last := &tx.memory.outputType; last.stored == "" || last.handlers != handlerType {
			last.handlers, last.stored = handlerType, wire.OutputType(handlerType)
		}
		r.contentType = tx.memory.outputType.stored
		tx.addStream(r)
	}
	return r
}

// An owner is the job behind an output's name, as a reader found it.
type owner struct {
	job *jobRow
	// lease is the number of the attempt that the name shows, and source is that attempt's
	// stream. They are zero for a job's one output while it shows none.
	lease  int
	source string
}

// readOwners finds the jobs of those names that are outputs. A name that is left out has none.
func (s *Store) readOwners(ctx context.Context, names []string) (map[string]owner, error) {
	var refs []string
	for _, name := range names {
		if queue, id, _, ok := parseOutput(name); ok {
			refs = append(refs, jobRef(queue, id))
		}
	}
	jobs, err := s.readProgress(ctx, refs)
	if len(jobs) == 0 || err != nil {
		return nil, err
	}
	owners := make(map[string]owner, len(jobs))
	for _, name := range names {
		queue, id, lease, ok := parseOutput(name)
		switch job := jobs[jobRef(queue, id)]; {
		case !ok || job == nil:
		case lease > 0:
			owners[name] = owner{job, lease, name}
		case job.showsAttempt():
			owners[name] = owner{job, int(job.leases), job.output(queue)}
		default:
			owners[name] = owner{job: job}
		}
	}
	return owners, nil
}

// parseOutput reads the name of an attempt's output, or with lease 0 of a job's one output.
func parseOutput(name string) (queue string, id int64, lease int, ok bool) {
	if queue, id, ok := wire.ParseJobStream(name); ok || !isOutput(name) {
		return queue, id, 0, ok
	}
	return wire.ParseOutputName(name)
}

// readProgress returns, by ref, as much of each job as its outputs depend on.
func (s *Store) readProgress(ctx context.Context, refs []string) (map[string]*jobRow, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	var ref string
	var r jobRow
	jobs := map[string]*jobRow{}
	query := sqldb.Query{
		SQL:  `SELECT ref, id, state, leases, enqueued_at FROM brim.jobs WHERE ref = ANY($1)`,
		Args: []any{refs}, Dest: []any{&ref, &r.id, &r.state, &r.leases, &r.enqueuedAt}, Row: func() { jobs[ref] = new(r) },
	}
	if len(refs) == 1 { // Each live reader comes here for each append, and a list costs more.
		query.SQL, query.Args = `SELECT ref, id, state, leases, enqueued_at FROM brim.jobs WHERE ref = $1`, []any{refs[0]}
	}
	return jobs, s.read(ctx, query)
}

// view returns the output that has this name, given the row of its source, which may be nil.
func (o owner) view(name string, source *streamRow) *streamRow {
	if o.job != nil && o.source != name {
		return o.job.asJobStream(name, source)
	}
	return asOutput(name, source, o.job.outputState(o.lease))
}

// outputState is that of the output of the job's nth lease. r may be nil.
func (r *jobRow) outputState(n int) outputState {
	switch {
	case r == nil || int64(n) > r.leases:
		return outputAbsent
	case int64(n) == r.leases && r.state == stateRunning:
		return outputOpen
	}
	return outputEnded
}

// output says whether the attempt that owns an output stream may still write.
func (j *jobTx) output(tx *tx, name string) outputState {
	queue, id, n, ok := wire.ParseOutputName(name)
	if !ok {
		return outputAbsent
	}
	return tx.queue(queue).job(id).outputState(n)
}
