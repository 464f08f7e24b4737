package store

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brim/brim/internal/hub/store/sqldb"
	"github.com/brim/brim/internal/hub/wire"
)

// The stored states of a job. The comments say what its due time means.
const (
	stateReady     int64 = iota // not a time, but its rank
	stateDelayed                // when it is ready
	stateRetrying               // when it is ready
	stateRunning                // when its lease runs out
	stateDone                   // when it is removed
	stateFailed                 // when it is removed, but see untilHandled
	stateCancelled              // when it is removed
	stateKept                   // when it was done; it stays until it is replaced
	stateHeld                   // its rank; it would be ready but for its tenant's limit, as tenant.go explains
	stateResting                // when it is ready; see job_retry.go
	stateCount
	stateRemoved = stateCount // only in memory
)

var stateNames = [stateCount]wire.State{
	wire.Ready, wire.Delayed, wire.Retrying, wire.Running, wire.Done, wire.Failed, wire.Cancelled, wire.Done,
	wire.Ready, wire.Retrying,
}

// timedStates are those in which a job waits for its due time, and is then ready.
var timedStates = []int64{stateDelayed, stateRetrying, stateResting}

// smallPayload is the largest payload or value that is read with its row. The others
// are read only for the jobs that a reply has room for.
const smallPayload = 4 << 10

// jobRow is a row of the jobs table. Times are in Unix milliseconds.
type jobRow struct {
	id, state, due int64
	leases         int64 // how many it has had; the last one names its output
	attempt        int64 // leases that were not given back
	recordedLease  int64 // the last lease whose result was recorded; the column is "settled"
	startedAt      int64
	finishedAt     int64
	worker         string

	priority  int64
	failures  int64
	losses    int64  // leases that ran out
	holdsKey  int64  // 1 for the latest job with a key, which alone is found by it
	keptAs    string // the key under which it stays until it is replaced
	keptBytes int64  // what it counts for against the queue's limit on such jobs
	cause     string // of the last failure; the column is "error"
	causeSum  int64

	value               []byte // empty unless it has been read
	valueSize, valueSum int64

	enqueuedAt  int64
	maxAttempts int64 // 0 for the default
	keep        int64 // 0 for the hub's retention
	key, trace  string
	tenant      string
	size        int64  // of the payload
	payload     []byte // empty unless it has been read
	payloadSum  int64
	waitsFor    int64 // the job that was running with its key when it came, or 0
	skipped     int64 // how many of the ids below its own its queue has passed over

	change jobChange
}

// jobChange records what a group has done to a job's row.
type jobChange uint8

const (
	jobMoved    jobChange = 1 << iota // only movingColumns
	jobChanged                        // changingColumns too
	jobValued                         // both of those, and valueColumns
	jobReplaced                       // both of those, and payloadColumns
	jobCreated
)

var (
	movingColumns   = []string{"ref:text", "state", "due", "leases", "attempt", "settled", "started_at", "finished_at", "worker:text"}
	changingColumns = []string{"priority", "failures", "losses", "holds_key", "kept_as:text", "kept_bytes", "error:text", "error_sum"}
	valueColumns    = []string{"value:bytes", "value_sum"}
	payloadColumns  = []string{"payload:bytes", "payload_sum"}
	fixedColumns    = []string{"queue:text", "id", "enqueued_at", "max_attempts", "keep", "key:text", "key_hash", "trace:text", "tenant:text", "waits_for", "skipped"}

	moveJob   = sqldb.Update("jobs", movingColumns...)
	updateJob = map[jobChange]*sqldb.Shape{
		0:                       updateJobWith(),
		jobValued:               updateJobWith(valueColumns...),
		jobReplaced:             updateJobWith(payloadColumns...),
		jobValued | jobReplaced: updateJobWith(slices.Concat(valueColumns, payloadColumns)...),
	}
	insertJob = sqldb.Insert("jobs", slices.Concat(movingColumns, changingColumns, valueColumns, payloadColumns, fixedColumns)...)
	removeJob = sqldb.Remove("jobs", "ref:text")
)

func updateJobWith(more ...string) *sqldb.Shape {
	return sqldb.Update("jobs", slices.Concat(movingColumns, changingColumns, more)...)
}

// write writes the row with the smallest shape that covers its changes, so that a
// claim or a renewal does not send the payload again.
func (r *jobRow) write(tx *tx, queue string) {
	if r.state == stateRemoved {
		tx.write(removeJob, jobRef(queue, r.id))
		return
	}
	shape := moveJob
	if r.change&jobCreated != 0 {
		shape = insertJob
	} else if r.change >= jobChanged {
		shape = updateJob[r.change&(jobValued|jobReplaced)]
	}
	values := append(make([]any, 0, shape.Width()),
		jobRef(queue, r.id), r.state, r.due, r.leases, r.attempt, r.recordedLease, r.startedAt, r.finishedAt, r.worker)
	if r.change >= jobChanged {
		values = append(values, r.priority, r.failures, r.losses, r.holdsKey, r.keptAs, r.keptBytes, r.cause, r.causeSum)
	}
	if r.change&(jobValued|jobCreated) != 0 {
		values = append(values, r.value, r.valueSum)
	}
	if r.change&(jobReplaced|jobCreated) != 0 {
		values = append(values, r.payload, r.payloadSum)
	}
	if r.change&jobCreated != 0 {
		values = append(values, queue, r.id, r.enqueuedAt, r.maxAttempts, r.keep, r.key, keyHash(queue, r.key), r.trace, r.tenant, r.waitsFor, r.skipped)
	}
	tx.write(shape, values...)
}

var selectJobsSQL = `SELECT id, state, due, leases, attempt, settled, started_at, finished_at, worker,
	priority, failures, losses, holds_key, kept_as, kept_bytes, error, enqueued_at, max_attempts, keep, key, trace, tenant,
	waits_for, skipped, error_sum, value_sum, payload_sum,
	length(value), CASE WHEN length(value) <= ` + strconv.Itoa(smallPayload) + ` THEN value ELSE '' END,
	length(payload), CASE WHEN length(payload) <= ` + strconv.Itoa(smallPayload) + ` THEN payload ELSE '' END
	FROM brim.jobs WHERE `

// selectJobs returns a query for jobs. Its condition must name the terms of one
// index, as the schema explains.
func selectJobs(where string, each func(*jobRow), args ...any) sqldb.Query {
	var r jobRow
	return sqldb.Query{
		SQL:  selectJobsSQL + where,
		Args: args,
		Dest: []any{
			&r.id, &r.state, &r.due, &r.leases, &r.attempt, &r.recordedLease, &r.startedAt, &r.finishedAt, &r.worker,
			&r.priority, &r.failures, &r.losses, &r.holdsKey, &r.keptAs, &r.keptBytes, &r.cause,
			&r.enqueuedAt, &r.maxAttempts, &r.keep, &r.key, &r.trace, &r.tenant, &r.waitsFor, &r.skipped, &r.causeSum, &r.valueSum, &r.payloadSum,
			&r.valueSize, &r.value, &r.size, &r.payload,
		},
		Row: func() {
			if r.state < 0 || r.state >= stateCount { // Only damage does this, so the job must fail its check.
				r.state, r.payloadSum = stateFailed, 0
			}
			each(new(r))
		},
	}
}

// dueBetween finds a queue's jobs in one state by their due times, in the terms of the index jobs_by_due.
const dueBetween = `queue = $1 AND state = $2 AND due >= $3 AND due <= $4`

// jobRef is a job's primary key, which sorts by id within a queue.
func jobRef(queue string, id int64) string {
	const zeros = "0000000000000000"
	digits := strconv.FormatInt(id, 10)
	return queue + "/" + zeros[min(len(digits), len(zeros)):] + digits
}

func jobRefs(queue string, ids []int64) []string {
	refs := make([]string, len(ids))
	for i, id := range ids {
		refs[i] = jobRef(queue, id)
	}
	return refs
}

func selectByID(queue string, ids []int64, each func(*jobRow)) sqldb.Query {
	return selectJobs(`ref = ANY($1)`, each, jobRefs(queue, ids))
}

// selectByKey finds the jobs that hold keys, and on SQLite perhaps others. Here and in
// selectKept, the queue is spelt as in the index that is meant, which keeps the planner
// from any other.
func (q *queueTx) selectByKey(keys []string) sqldb.Query {
	if q.tx.store.engine.Shared() {
		return selectJobs(`holds_key = 1 AND key = ANY($1) AND queue || '' = $2`, q.adopt, keys, q.name)
	}
	hashes := make([]int64, len(keys))
	for i, key := range keys {
		hashes[i] = keyHash(q.name, key)
	}
	return selectJobs(`ref IN (SELECT format('%s/%016d', $2, id) FROM job_keys WHERE level IN `+sqldb.KeyLevels+` AND hash = ANY($1))`,
		q.adopt, hashes, q.name)
}

// keyHash is what SQLite finds a key by. It is stored, so its formula must stay.
func keyHash(queue, key string) int64 {
	if key == "" {
		return 0
	}
	sum := sha256.Sum256([]byte(queue + "/" + key))
	return int64(binary.BigEndian.Uint64(sum[:]) >> (64 - sqldb.KeyHashBits))
}

func selectKept(queue string, keys []string, each func(*jobRow)) sqldb.Query {
	return selectJobs(`kept_as <> '' AND kept_as = ANY($1) AND queue || '' = $2`, each, keys, queue)
}

// replyBytes is about what the job adds to a reply.
func (r *jobRow) replyBytes() int64 { return r.size + r.valueSize + int64(len(r.cause)) }

// heldBytes is about what the row takes in memory.
func (r *jobRow) heldBytes() int64 {
	return int64(rowOverhead + len(r.payload) + len(r.value) + len(r.cause) + len(r.key) + len(r.keptAs))
}

func (r *jobRow) setCause(cause string) {
	r.cause = cause
	r.causeSum = r.causeChecksum()
}

func (r *jobRow) setPayload(payload []byte) {
	r.payload, r.size = payload, int64(len(payload))
	r.payloadSum = r.payloadChecksum()
}

func (r *jobRow) setValue(value []byte) {
	r.value, r.valueSize = value, int64(len(value))
	r.valueSum = r.valueChecksum()
}

func (r *jobRow) finished() bool {
	return r.state >= stateDone && r.state <= stateKept || r.state == stateRemoved
}

// idBits is how many of a rank's low bits hold the job's id, less the ids that were skipped.
const idBits = 42

// rank orders ready jobs, lowest first: by priority, then by id. It is stored as a
// ready job's due time, so that one index orders the jobs in every state.
func (r *jobRow) rank() int64 { return -r.priority<<idBits + r.id - r.skipped }

// lease returns the token of the job's last lease. It has the time in it because a
// store that is wiped or restored gives out the same ids and lease numbers again,
// and a worker from before that must not pass for the new holder.
func (r *jobRow) lease() string {
	return strconv.FormatInt(r.leases, 10) + "-" + strconv.FormatInt(r.startedAt, 36)
}

// leaseNumber returns which of a job's leases a token is for, or 0.
func leaseNumber(token string) int64 {
	number, _, _ := strings.Cut(token, "-")
	n, _ := strconv.ParseInt(number, 10, 32)
	return n
}

func (r *jobRow) output(queue string) string { return wire.OutputName(queue, r.id, int(r.leases)) }

func (r *jobRow) describe(queue string, clock *clock) wire.Job {
	j := wire.Job{
		ID: r.id, State: stateNames[r.state], Attempt: int(r.attempt), Payload: r.payload, Priority: int(r.priority),
		Key: r.key, Tenant: r.tenant, Trace: r.trace, Failures: int(r.failures), MaxAttempts: int(r.attemptsAllowed()), Error: r.cause,
		Value: r.value, KeptAs: r.keptAs, Worker: r.worker,
		EnqueuedAt: timeAt(r.enqueuedAt), StartedAt: timeAt(r.startedAt), FinishedAt: timeAt(r.finishedAt),
	}
	if r.leases > 0 {
		j.Output = r.output(queue)
	}
	if slices.Contains(timedStates, r.state) && !r.isWaitingItsTurn() {
		j.RunAt = timeAt(clock.toWall(r.due))
	}
	return j
}

func timeAt(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// millis rounds up, so that a short duration does not become none.
func millis(d wire.Duration) int64 { return (time.Duration(d) + time.Millisecond - 1).Milliseconds() }
