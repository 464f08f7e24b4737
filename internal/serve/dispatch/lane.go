package dispatch

import (
	"slices"
	"time"
)

// Lane is the way in for one queue's jobs. It says how many are worth claiming, and
// each one that is claimed then comes to Acquire with the lane in its Request. It is
// a queue.Gate, and is safe for concurrent use.
type Lane struct {
	dispatcher *Dispatcher
	name       string
	opened     chan struct{}

	// The rest is guarded by the dispatcher's lock.
	route  route // holds what the jobs cost, and is in no tree
	window jobWindow

	backlog      bool // the hub has more of its jobs ready
	backlogSince time.Duration
	wantsRoom    bool // it was told that there is none, and has not been told otherwise
	hold         Hold

	expected int // claimed, and on their way to Acquire
	waiting  list[Flight]
	running  int
	slots    int // what the running ones take of the jobs' ceiling
	lastSize int // the size of the latest payload

	served time.Duration // CPU time, for sharing with other lanes
	dueAt  time.Duration // when a job may next go ahead of readers
	// blocked is the longest that a job has kept a worker from answering, less a little
	// for each job since.
	blocked time.Duration
	// occupied is how long its latest job kept a worker from the next request, if that
	// was long enough to be sure of. In a server with one thread, waiting does that too.
	occupied time.Duration
	streams  bool // its latest answer went on as a stream
}

// Hold is what keeps more of a lane's jobs from starting.
type Hold uint8

// The holds.
const (
	NoHold        Hold = iota
	HoldReaders        // readers are waiting, or need every worker
	HoldBusy           // the workers that it may use are busy
	HoldWindow         // more at once may only make the app's answers slower
	HoldOthers         // another queue has had less of the CPU
	HoldCeiling        // the jobs' own ceiling is reached
	HoldMemory         // memory is running out
	HoldNoWorkers      // no worker is ready

	holds = iota
)

func (h Hold) String() string {
	return [holds]string{"none", "readers", "busy workers", "slower answers", "other queues", "ceiling", "memory", "no worker"}[h]
}

// LaneStats describes one queue's jobs.
type LaneStats struct {
	Name    string
	Running int
	Hold    Hold
}

// NewLane returns a lane for the queue with that name. Close it when its last job has ended.
func (d *Dispatcher) NewLane(name string) *Lane {
	d.lock()
	defer d.unlock()
	l := d.scheduler.addLane(name)
	l.dispatcher = d
	return l
}

// Lanes describes the lanes, in the order that they were made.
func (d *Dispatcher) Lanes() (all []LaneStats) {
	d.lock()
	defer d.unlock()
	for _, l := range d.scheduler.jobs.lanes {
		all = append(all, LaneStats{Name: l.name, Running: l.running, Hold: l.hold})
	}
	return all
}

// StopJobs gives t no more jobs. It still gets readers' requests.
func (d *Dispatcher) StopJobs(t *Target) {
	d.lock()
	defer d.unlock()
	t.jobs.stopped = true
}

// Room returns how many more jobs could start now, or in about the time that claiming
// them takes. backlog says whether the hub is known to have some ready.
func (l *Lane) Room(backlog bool) int {
	defer l.dispatcher.unlock()
	return l.dispatcher.scheduler.askRoom(l, backlog, l.dispatcher.lock())
}

// Opened receives a value when there may be room again, after Room returned zero.
func (l *Lane) Opened() <-chan struct{} { return l.opened }

// Expect says that count jobs have been claimed. Each must come to Acquire.
func (l *Lane) Expect(count int) {
	l.dispatcher.lock()
	defer l.dispatcher.unlock()
	l.expected += count
}

// Close removes the lane.
func (l *Lane) Close() {
	l.dispatcher.lock()
	defer l.dispatcher.unlock()
	jobs := &l.dispatcher.scheduler.jobs
	jobs.lanes = slices.DeleteFunc(jobs.lanes, func(other *Lane) bool { return other == l })
	jobs.byService = slices.DeleteFunc(jobs.byService, func(other *Lane) bool { return other == l })
}

// claimed counts the jobs that brim holds and has not started.
func (l *Lane) claimed() int { return l.expected + l.waiting.len }

func (l *Lane) cost() time.Duration { return l.route.cost.mean() }

// turn is how long one of its jobs is expected to keep a worker from the next request.
func (l *Lane) turn() time.Duration {
	switch {
	case l.blocked == 0 && !l.window.answered && l.window.begun:
		return max(l.route.cost.measured(), l.occupied, jobAllowance)
	case l.mayBlock():
		return max(l.cost(), lookahead)
	}
	return max(l.cost(), l.occupied)
}

// mayBlock reports whether its jobs are known to block a worker, or are not known at all.
func (l *Lane) mayBlock() bool { return l.blocked > 0 || !l.window.answered }

// contends reports whether it has jobs that want a worker.
func (l *Lane) contends() bool { return l.backlog || l.claimed() > 0 }
