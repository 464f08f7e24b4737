package store

// The rows of running jobs may take one part in runningShare of Store.maxRemembered.
const runningShare = 2

// runningJobs holds, from one group to the next, the rows of jobs that have a lease. Each
// renewal, append and result needs its job's row, and is spared reading it back. Where
// hubs share the database another may have changed the rows, so there it stays empty.
//
// It matches the database because every changed row passes through note, a group changes
// only its own copies, and a group that fails wipes the whole recollection.
type runningJobs struct {
	rows  map[jobName]*jobRow
	bytes int64
}

type jobName struct {
	queue string
	id    int64
}

// note takes a row that a group has written, and keeps it if it is running and fits in limit bytes.
func (j *runningJobs) note(queue string, r *jobRow, limit int64) {
	name := jobName{queue, r.id}
	if old := j.rows[name]; old != nil {
		j.bytes -= old.heldBytes()
		delete(j.rows, name)
	}
	// A payload or value that this group set may be large, or part of its request's memory.
	if r.state != stateRunning || r.change&(jobCreated|jobReplaced|jobValued) != 0 || j.bytes+r.heldBytes() > limit {
		return
	}
	if j.rows == nil {
		j.rows = map[jobName]*jobRow{}
	}
	r.change = 0
	j.rows[name] = r
	j.bytes += r.heldBytes()
}

// recall gives the group its own copies of those jobs that are remembered, and returns the
// ids of the others.
func (q *queueTx) recall(ids []int64) (unread []int64) {
	for _, id := range ids {
		if r := q.tx.memory.running.rows[jobName{q.name, id}]; r == nil {
			unread = append(unread, id)
		} else if q.jobs[id] == nil {
			q.adopt(new(*r))
		}
	}
	return unread
}
