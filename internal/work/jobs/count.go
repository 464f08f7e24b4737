package jobs

import (
	"fmt"

	"github.com/brim/brim/queue"
)

// Missing returns an error if there is no such queue, which is when it has never had a
// job, a schedule or a limit, or has been deleted. A mistyped name would otherwise
// pass for a queue whose work is done.
func Missing(q queue.Stats) error {
	if q != (queue.Stats{Queue: q.Queue}) {
		return nil
	}
	return fmt.Errorf("there is no queue %q: it never had a job, or was deleted; brim jobs lists the queues", q.Queue)
}

// NotAllDone returns an error if a queue holds jobs that finished without being done.
func NotAllDone(q queue.Stats) error {
	switch {
	case q.Failed > 0:
		return fmt.Errorf("%d of the queue's jobs failed; see brim jobs %s --state failed", q.Failed, q.Queue)
	case q.Cancelled > 0:
		return fmt.Errorf("%d of the queue's jobs were cancelled; see brim jobs %s --state cancelled", q.Cancelled, q.Queue)
	}
	return nil
}
