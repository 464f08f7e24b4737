package queue

import (
	"time"

	"github.com/brim/brim/internal/hub/wire"
)

// Replies are decoded straight into the types that have JSON tags, so a job is
// never copied from one form to another. A test keeps them in step with the
// hub's own, in package wire.

// MaxPayload is the size of the largest payload, in bytes.
const MaxPayload = 1 << 20

// NewJob is a job to enqueue.
type NewJob struct {
	// Payload, up to MaxPayload bytes, is kept byte for byte.
	Payload []byte
	// Priority orders ready jobs, highest first. Equals start oldest first.
	Priority int
	// Delay holds the job back.
	Delay time.Duration
	// RunAt holds it back until a time, in place of a Delay. A time that has passed is now.
	RunAt time.Time
	// Tenant says whose job it is, such as a customer or a host, for the limits that
	// Client.SetLimit puts on tenants. It has up to 256 bytes and no control characters.
	Tenant string
	// Key, if set, makes this a duplicate of a waiting job with the same key, which
	// takes its payload and any higher priority. If that job is running, this one is
	// added, and starts once that has finished. So that this one does not wait for
	// hours, that job is then not retried from its fifth failure on, unless it set MaxAttempts.
	Key string
	// Join makes it a duplicate of a running job too, and leaves that job's payload.
	// It suits a request that any run would satisfy, such as to fill a cache.
	Join bool
	// Once is Join, and makes it a duplicate of a finished job too, for as long as
	// that is kept. It is how a batch resumes.
	Once bool
	// MaxAttempts is how many attempts may fail. The default is 25, which
	// take about 12 hours: the waits start at a second and double, up to an hour.
	MaxAttempts int
	// Keep is how long the job and its output stay once it has finished. The
	// default is the hub's, and for a failed job until it is retried or deleted.
	Keep time.Duration
	// Trace reaches the worker unchanged. It is meant for a W3C traceparent.
	Trace string
}

// Job is a job as the hub has it. Its JSON form is that of the HTTP API.
type Job struct {
	// ID is unique in its queue, and grows in the order of enqueueing.
	ID int64 `json:"id"`
	// State is where the job was in its life when the hub answered.
	State State `json:"state"`
	// Attempt numbers the current or last run, from 1.
	Attempt int `json:"attempt"`
	// Output names the stream that holds that attempt's output. Read it through
	// Client.Streams.
	Output string `json:"output"`

	// Payload, Priority, Key, Tenant and Trace come from the NewJob.
	Payload  Bytes  `json:"payload"`
	Priority int    `json:"priority,omitempty"`
	Key      string `json:"key,omitempty"`
	Tenant   string `json:"tenant,omitempty"`
	Trace    string `json:"trace,omitempty"`

	// Failures counts failed attempts. At MaxAttempts the job has failed.
	Failures    int `json:"failures,omitempty"`
	MaxAttempts int `json:"max_attempts"`
	// Error is the cause of the last failure.
	Error string `json:"error,omitempty"`
	// Value is what the last attempt reported beside its output.
	Value Bytes `json:"value,omitempty"`
	// KeptAs is the key under which Client.Kept finds the job, if any.
	KeptAs string `json:"kept_as,omitempty"`

	// Worker is the name that the last claim gave.
	Worker string `json:"worker,omitempty"`
	// Lease proves the claim. Only the reply to a claim has it.
	Lease string `json:"lease,omitempty"`

	// EnqueuedAt is when the hub took the job.
	EnqueuedAt time.Time `json:"enqueued_at"`
	// RunAt is when a delayed or retrying job becomes ready.
	RunAt time.Time `json:"run_at,omitzero"`
	// StartedAt and FinishedAt are zero until the job has got that far.
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// State is where a job is in its life.
type State string

// The states of a job.
const (
	Ready     State = "ready"     // waits for a worker
	Delayed   State = "delayed"   // waits for its time
	Retrying  State = "retrying"  // waits for its time after a failure
	Running   State = "running"   // is leased to a worker
	Done      State = "done"      // succeeded, with all its output durable
	Failed    State = "failed"    // has no attempts left
	Cancelled State = "cancelled" // was cancelled
)

// Finished reports whether s is Done, Failed or Cancelled. Only [Client.Retry]
// and [Client.RetryAll] make such a job run again.
func (s State) Finished() bool { return wire.State(s).Finished() }

// Bytes is a []byte, and can be used wherever one can. In JSON it is a string
// or, if it is not UTF-8, {"$base64": "…"}.
type Bytes []byte

// MarshalJSON implements [encoding/json.Marshaler].
func (b Bytes) MarshalJSON() ([]byte, error) { return wire.Bytes(b).MarshalJSON() }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (b *Bytes) UnmarshalJSON(raw []byte) error { return (*wire.Bytes)(b).UnmarshalJSON(raw) }

// Stats counts a queue's jobs by state. Finished jobs count until the hub
// removes them.
type Stats struct {
	// Queue is the queue's name.
	Queue string `json:"queue"`
	// Paused is set between Client.Pause and Client.Resume.
	Paused bool `json:"paused"`

	Ready     int64 `json:"ready"`
	Delayed   int64 `json:"delayed"`
	Retrying  int64 `json:"retrying"`
	Running   int64 `json:"running"`
	Done      int64 `json:"done"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`

	// Limited is how many of the Ready jobs a limit keeps from starting now.
	Limited int64 `json:"limited,omitempty"`
	// HasLimits is set if the queue or any of its tenants has a limit.
	HasLimits bool `json:"has_limits,omitempty"`
	// Schedules counts the queue's schedules.
	Schedules int64 `json:"schedules,omitempty"`

	// Emptied tells a queue whose jobs have all finished and expired from one that was
	// deleted or never used. Only Client.Stats sets it. The hub remembers names by a
	// short hash, so one that has seen thousands of queues may set it for a new name.
	Emptied bool `json:"emptied,omitempty"`
}

// Unfinished counts the jobs that have yet to reach a final state.
func (s Stats) Unfinished() int64 { return wire.Stats(s).Unfinished() }
