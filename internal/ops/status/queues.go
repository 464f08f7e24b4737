package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/brim/brim/queue"
)

// This file has what workers, hubs and an app's jobs all say about a queue.

const failureLabel = "Failure"

// QueueWork is what this brim does with one queue's jobs.
type QueueWork struct {
	Queue string `json:"queue"`
	// Backlog is the queue as the hub has it, or HubError why it did not say.
	Backlog  *queue.Stats `json:"backlog,omitempty"`
	HubError string       `json:"hub_error,omitempty"`

	Running int `json:"running"`
	// Attempts counts by outcome. Rate is the jobs done each second.
	Attempts map[string]int64 `json:"attempts"`
	Rate     float64          `json:"done_per_second"`
	Failures []Failure        `json:"last_failures"` // newest first
	// Errors counts the attempts that were a Failure, whether or not they are retried.
	Errors int64 `json:"errors"`

	waits histogram
}

func newQueueWork(name string, s queue.WorkerStats) QueueWork {
	return QueueWork{
		Queue: name, Running: s.Admission.Running,
		Attempts: map[string]int64{"done": s.Done, "retried": s.Retried, "failed": s.Failed, "released": s.Released, "lost": s.Lost},
	}
}

func (q *QueueWork) askHub(ctx context.Context, client *queue.Client) {
	if backlog, err := client.Stats(ctx, q.Queue); err == nil {
		q.Backlog = &backlog
	} else {
		q.HubError = describeError(ctx, err)
	}
}

func (r *Report) describeAttempts(q *QueueWork) {
	r.line("Attempts", "%d done, %d retried, %d failed and %d lost since the start", q.Attempts["done"], q.Attempts["retried"], q.Attempts["failed"], q.Attempts["lost"])
	if len(q.Failures) > 0 {
		f := q.Failures[0]
		r.line(failureLabel, "job %d (%s), %v ago: %s", f.Job, f.Payload, max(0, r.Time.Sub(f.Time)).Round(time.Second), f.Error)
	}
}

// HideJobs takes out of a report what its jobs' payloads and errors said.
func (r *Report) HideJobs() {
	if r.Worker != nil {
		r.Worker.Failures = []Failure{}
	}
	for _, q := range r.Jobs {
		q.Failures = []Failure{}
	}
	r.Lines = slices.DeleteFunc(r.Lines, func(line Line) bool { return line.Label == failureLabel })
}

// startable counts the jobs that wait for nothing but a worker.
func startable(q queue.Stats) int64 { return q.Ready - q.Limited }

func (r *Report) bindsNoHub(cause string) {
	r.binds(NoHub, "The hub does not answer: "+cause, "Check the hub, and --hub and --token. brim keeps trying.")
}

func (r *Report) bindsPaused(q queue.Stats) {
	r.binds(Paused, fmt.Sprintf("The queue %s is paused with %s ready.", q.Queue, count(q.Ready, "job")), "Resume it with: brim jobs "+q.Queue+" resume")
}

func (r *Report) bindsQueueLimit(q queue.Stats) {
	r.binds(QueueLimit, fmt.Sprintf("The queue %s holds %s back for its concurrency or rate limit.", q.Queue, count(q.Limited, "job")),
		"More workers would not help. See the limits with: brim jobs "+q.Queue+" limit")
}

// noteFailedJobs says how many failed jobs wait for someone, in the queues that the
// report knows of. They are no part of its health, since they may be weeks old.
func (r *Report) noteFailedJobs() {
	var queues []queue.Stats
	switch {
	case r.Hub != nil:
		queues = r.Hub.Queues
	case r.Worker != nil && !r.Worker.passing:
		queues = append(queues, *orZero(r.Worker.Backlog))
	default:
		for _, q := range r.Jobs {
			queues = append(queues, *orZero(q.Backlog))
		}
	}
	var failed int64
	var worst queue.Stats
	for _, q := range queues {
		if failed += q.Failed; q.Failed > worst.Failed && q.Queue != otherQueues {
			worst = q
		}
	}
	if failed == 0 {
		return
	}
	r.FailedJobs = fmt.Sprintf("%s failed for good, and must be retried or deleted. See: brim jobs %s failures", count(failed, "job"), worst.Queue)
}

func describeQueue(q queue.Stats) string {
	text := fmt.Sprintf("%s: %d ready, %d running, %d retrying, %d delayed, %d failed", q.Queue, q.Ready, q.Running, q.Retrying, q.Delayed, q.Failed)
	if q.Limited > 0 {
		text += fmt.Sprintf(" (%d of the ready wait for a limit)", q.Limited)
	}
	if q.Paused {
		text += " (paused)"
	}
	return text
}
