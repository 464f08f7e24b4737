package store

import (
	"cmp"
	"math"
	"slices"

	"github.com/brim/brim/internal/hub/store/sqldb"
	"github.com/brim/brim/internal/hub/wire"
)

// maxReadyWanted bounds the ready jobs that one group reads for a queue's claims.
const maxReadyWanted = 4 * wire.MaxBatch

// jobTx holds the queues and jobs that one group has read.
type jobTx struct {
	queues    map[string]*queueTx
	replies   map[string]*storedReply // nil for a key that is wanted, and not found
	schedules map[string]*scheduleRow // by ref
	ended     map[string]bool         // the outputs whose attempts it has ended
	balanced  int64                   // how many jobs it has read to balance tenants
	heldBytes int64                   // of the jobs that it has read
}

// queueTx is one queue in a group, which holds its lock. The rules change a job
// only through move, which keeps these true:
//
//  1. Each lane counts the jobs in its state.
//  2. No job is due before its lane's head.
//  3. When an attempt ends, the readers of its output wake.
//  4. When there may be work, or none is left, waiting claims wake.
//  5. Each tenant counts its jobs, and is balanced before the commit.
type queueTx struct {
	tx   *tx
	name string
	queueRow
	stored queueRow // as it was read, to tell what must be written

	// What the group's plans ask for.
	ids            []int64
	keys, keptKeys []string
	readyWanted    int64

	jobs    map[int64]*jobRow
	byKey   map[string]*jobRow
	kept    map[string]*jobRow
	changed []*jobRow

	// ready holds every ready job whose rank is at most readThrough. Past that rank
	// the database may have jobs that the group has not read, so none can be given
	// out in order. The list may also hold jobs that are no longer ready.
	ready       []*jobRow
	readThrough int64
	unsorted    bool // ready has been added to since it was sorted
	gainedWork  bool // a job will be able to start, so waiting claims must look again
	mayStart    bool // a job became ready or a slot came free, though a claim may have used it since

	tenants       map[string]*tenantTx
	touched       []*tenantTx // to be balanced
	wokeTenants   bool
	limitsChanged bool // the limitsRow must be written

	retireIfUnused bool
	deleted        bool // it retires because it was deleted
	putOff         bool // the group held too much already to read the jobs that are due
}

// queue returns a queue. The first call for each must come from plan.
func (tx *tx) queue(name string) *queueTx {
	q := tx.jobs.queues[name]
	if q == nil {
		if tx.jobs.queues == nil {
			tx.jobs.queues = map[string]*queueTx{}
		}
		q = &queueTx{
			tx: tx, name: name, readThrough: math.MaxInt64,
			jobs: map[int64]*jobRow{}, byKey: map[string]*jobRow{}, kept: map[string]*jobRow{},
		}
		tx.jobs.queues[name] = q
		tx.lockQueue(name)
	}
	return q
}

// loads returns the queries that fetch what the group's plans asked for.
func (j *jobTx) loads() []sqldb.Query {
	queries := append(j.replyLoads(), j.scheduleLoads()...)
	for _, q := range j.queues {
		queue := selectQueues(`brim.queues WHERE name = $1`, func(string) *queueRow { return &q.stored }, q.name)
		scan := queue.Row
		queue.Row = func() { scan(); q.queueRow = q.stored }
		queries = append(queries, queue)
		if unread := q.recall(q.ids); len(unread) > 0 {
			queries = append(queries, selectByID(q.name, unread, q.adopt))
		}
		if len(q.keys) > 0 {
			queries = append(queries, q.selectByKey(q.keys))
		}
		if len(q.keptKeys) > 0 {
			queries = append(queries, selectKept(q.name, q.keptKeys, q.adopt))
		}
		if q.readyWanted > 0 {
			queries = append(queries, q.selectReady())
		}
	}
	return queries
}

// selectReady reads as many of the first ready jobs as the group's claims could take.
func (q *queueTx) selectReady() sqldb.Query {
	limit := min(q.readyWanted, maxReadyWanted)
	const where = `queue = $1 AND state = $2
		AND due >= (SELECT head FROM brim.lanes WHERE queue = $1 AND state = $2) ORDER BY due LIMIT $3`
	return selectJobs(where, func(r *jobRow) {
		q.adopt(r)
		q.ready = append(q.ready, q.jobs[r.id])
		if len(q.ready) == 1 {
			q.lanes[stateReady].head = r.due
		}
		if int64(len(q.ready)) == limit {
			q.readThrough = r.due
		}
	}, q.name, stateReady, limit)
}

// adopt takes in a row that was read, unless the group has it already.
func (q *queueTx) adopt(r *jobRow) {
	if q.jobs[r.id] != nil {
		return
	}
	q.addJob(r)
	q.tx.jobs.heldBytes += r.heldBytes()
	if r.holdsKey == 1 {
		q.byKey[r.key] = r
	}
	if r.state == stateKept {
		q.kept[r.keptAs] = r
	}
}

func (q *queueTx) addJob(r *jobRow) {
	q.jobs[r.id] = r
	if r.tenant != "" {
		t := q.tenant(r.tenant)
		t.jobs = append(t.jobs, r)
	}
}

// job returns a job that the group has read, or nil.
func (q *queueTx) job(id int64) *jobRow {
	if r := q.jobs[id]; r != nil && r.state != stateRemoved {
		return r
	}
	return nil
}

func (q *queueTx) mark(r *jobRow, c jobChange) {
	if r.change == 0 {
		q.changed = append(q.changed, r)
	}
	r.change |= c
}

// move puts a job in a state. A new job comes from stateRemoved.
func (q *queueTx) move(r *jobRow, state, due int64) {
	if r.tenant != "" {
		q.countMove(r, state, due)
	}
	if state == stateReady || r.state == stateRunning && state != stateRunning && q.full() {
		q.mayStart = true
	}
	if r.state != stateRemoved {
		q.lanes[r.state].jobs--
	}
	if r.state == stateRunning && state != stateRunning {
		q.tx.endOutput(r.output(q.name))
	}
	if state != stateRemoved {
		l := &q.lanes[state]
		l.jobs++
		if l.jobs == 1 || due < l.head {
			l.head = due
		}
	}
	if state == stateReady {
		q.ready, q.unsorted = append(q.ready, r), true
	}
	if slices.Contains(timedStates, state) {
		q.gainedWork = true
	}
	r.state, r.due = state, due
	q.mark(r, jobMoved)
}

// schedule makes a job ready, after a delay spent in the given state if there is one.
func (q *queueTx) schedule(r *jobRow, waiting, delay int64) {
	if delay > 0 {
		q.move(r, waiting, q.tx.now+delay)
	} else {
		q.makeReady(r)
	}
}

// makeReady puts a job in line. One with a tenant is held until that has been balanced.
func (q *queueTx) makeReady(r *jobRow) {
	if r.tenant == "" {
		q.move(r, stateReady, r.rank())
	} else {
		q.move(r, stateHeld, r.rank())
	}
}

// finish puts a job in a final state.
func (q *queueTx) finish(r *jobRow, state int64) {
	r.finishedAt = q.tx.wall
	q.move(r, state, q.removalTime(r, state))
	q.passTurn(r)
}

// nextReady returns the first job in line, or nil if the group knows of none.
func (q *queueTx) nextReady() *jobRow {
	if q.unsorted {
		slices.SortFunc(q.ready, func(a, b *jobRow) int { return cmp.Compare(a.rank(), b.rank()) })
		q.unsorted = false
	}
	for len(q.ready) > 0 && q.ready[0].state != stateReady {
		q.ready = q.ready[1:]
	}
	if len(q.ready) == 0 || q.ready[0].due > q.readThrough {
		return nil
	}
	return q.ready[0]
}

// holdsTooMuch reports whether jobs that are due must be left for a later group.
func (q *queueTx) holdsTooMuch() bool {
	tooMuch := q.tx.jobs.heldBytes > maxGroupBytes
	q.putOff = q.putOff || tooMuch
	return tooMuch
}

// eachDue gives visit a batch of the jobs in a state that are due by now,
// earliest first, and then moves the lane's head up to the first that is left.
func (q *queueTx) eachDue(state int64, visit func([]*jobRow)) {
	l, now := &q.lanes[state], q.tx.now
	if !l.dueBy(now) || q.holdsTooMuch() {
		return
	}
	var due []*jobRow
	var read, last int64
	next := int64(math.MaxInt64)
	if state == stateRunning {
		// Every lease that was renewed or ended leaves a dead index entry at a time
		// still to come, so the search for the next live one could be long. Looking only
		// one interval ahead keeps a sweep from holding up its group.
		next = now + sweepInterval.Milliseconds()
	}
	_ = q.tx.read(selectJobs(dueBetween+` ORDER BY due LIMIT $5`, func(r *jobRow) {
		q.adopt(r)
		read, last = read+1, r.due
		if r = q.jobs[r.id]; r.state == state && r.due <= now {
			due = append(due, r)
		}
	}, q.name, state, l.head, now, int64(wire.MaxBatch)), sqldb.Query{
		SQL:  `SELECT due FROM brim.jobs WHERE queue = $1 AND state = $2 AND due > $3 AND due < $4 ORDER BY due LIMIT 1`,
		Args: []any{q.name, state, now, next}, Dest: []any{&next},
	})
	visit(due)
	l.head = next
	if read == wire.MaxBatch { // More may be due than one batch held.
		l.head = last
	}
	// The queries did not see the changes that this group has yet to write.
	for _, r := range q.jobs {
		if r.state == state {
			l.head = min(l.head, r.due)
		}
	}
}

// promote makes ready the jobs whose time has come, and wakes the tenants whose time has.
func (q *queueTx) promote() {
	q.wakeTenants()
	for _, state := range timedStates {
		q.eachDue(state, func(due []*jobRow) {
			for _, r := range due {
				q.makeReady(r)
			}
		})
	}
}

// flush writes each changed row.
func (j *jobTx) flush(tx *tx) {
	retired := map[int64]int64{}
	for _, q := range j.queues {
		q.balance()
		q.writeTenants()
		for _, r := range q.changed {
			r.write(tx, q.name)
			if !tx.store.engine.Shared() {
				tx.memory.running.note(q.name, r, tx.store.maxRemembered/runningShare)
			}
		}
		if q.retireIfUnused && q.unused() {
			q.retire(retired)
		} else {
			q.write()
		}
		resumed := q.paused == 0 && q.stored.paused != 0
		emptied := q.pending() == 0 && q.stored.pending() > 0
		startable := q.mayStart && q.lanes[stateReady].jobs > 0 && !q.full()
		if q.gainedWork || startable || resumed || emptied {
			tx.wake(queueTopic(q.name))
		}
	}
	j.writeSchedules(tx)
	for bucket, lastID := range retired {
		tx.write(upsertRetired, bucket, lastID)
	}
}

// queueTopic is what waiting claims watch. No stream's name starts with a slash.
func queueTopic(queue string) string { return "/queue/" + queue }

// endOutput notes that an attempt has ended, which closes its output though that row does not change.
func (tx *tx) endOutput(name string) {
	if tx.jobs.ended == nil {
		tx.jobs.ended = map[string]bool{}
	}
	tx.jobs.ended[name] = true
	delete(tx.memory.streams, name)
	tx.wake(name)
}

// planOutput locks and asks for the job that owns an output stream.
func (j *jobTx) planOutput(tx *tx, name string) {
	if queue, id, _, ok := wire.ParseOutputName(name); ok {
		q := tx.queue(queue)
		q.ids = append(q.ids, id)
	}
}
