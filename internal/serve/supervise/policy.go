package supervise

import (
	"slices"
	"time"

	"github.com/brim/brim/cgroup"
)

const (
	// growAfter is how long saturation must last, since the last change, before
	// a worker is added; shrinkAfter is how long it must stay away before one goes.
	growAfter   = time.Second
	shrinkAfter = 5 * time.Minute
	// recycleEvery spaces replacements while memory is not short, so that an app
	// which simply needs more than its share does not spend its life starting.
	recycleEvery = 5 * time.Second
)

type action int

const (
	nothing action = iota
	kill
	recycle    // replace a worker that is too large
	evict      // drain one whose replacement is not ready yet
	renew      // replace one that was started for other limits
	grow       // add one because all are saturated
	shrink     // and give it back
	extend     // add one because the limits have risen
	trim       // remove one because they have fallen
	background // change the number of background workers
)

// reading is what the monitor sees at one moment.
type reading struct {
	now       time.Time
	memory    cgroup.Memory
	saturated bool
	changing  bool // a planned change is under way
	single    bool // the app must be one process
	slots     int
	workers   []footprint

	backgroundSlots, backgroundWanted int
}

// largestInBackground returns its index in r.workers, or -1 if there is none.
func (r reading) largestInBackground() int {
	largest := -1
	for i, w := range r.workers {
		if w.background && (largest < 0 || w.memory > r.workers[largest].memory) {
			largest = i
		}
	}
	return largest
}

// footprint is one worker's memory, now and when it became ready.
type footprint struct {
	memory, baseline int64
	heap             int64 // the ceiling that it was started with; 0 for none
	whenReplaced     int64 // its memory when a replacement began to start beside it; else 0
	serving          bool
	background       bool
	lacksPreload     bool // it was started before the script that workers must now load
}

// outrunsReplacement reports that a worker is growing so fast that memory may run out
// before its replacement is ready.
func (w footprint) outrunsReplacement(memory cgroup.Memory) bool {
	return w.serving && w.whenReplaced > 0 && memory.NearLimit() && w.memory-w.whenReplaced > memory.Free()/5
}

// policy decides when to replace, add and remove workers. It does no I/O.
type policy struct {
	plan           Plan
	saturatedSince time.Time // zero while not saturated
	calmSince      time.Time
	recycled       time.Time
	shortUntil     time.Time // no background worker is added before then
	noneUntil      time.Time // and none is kept before then, since one had to be killed
	whyFewer       string    // than are wanted
}

// step returns what to do, and the index in r.workers of the worker to do it to, if
// any, or the number of background workers to have. While r.changing it returns nothing, kill or evict.
func (p *policy) step(r reading) (action, int) {
	if r.saturated || r.changing || p.calmSince.IsZero() {
		p.calmSince = r.now
	}
	if !r.saturated || r.changing {
		p.saturatedSince = time.Time{}
	} else if p.saturatedSince.IsZero() {
		p.saturatedSince = r.now
	}

	target, outdated := p.overgrown(r), p.outdated(r)
	critical := r.memory.NearLimit() && r.memory.Free() < r.memory.Limit/30
	inBackground := r.largestInBackground()
	backgroundSlots := r.backgroundSlots
	if !r.changing {
		backgroundSlots, p.whyFewer = p.backgroundSlots(r)
	}
	switch {
	// The kernel's own kill may take the whole container, so past this point
	// there is no time to drain.
	case critical && inBackground >= 0:
		p.noneUntil = r.now.Add(shortMemoryPause)
		return kill, inBackground
	case critical && target >= 0:
		return kill, target
	// Requests can wait for the replacement, but those inside a killed worker are lost.
	case r.changing && target >= 0 && r.workers[target].outrunsReplacement(r.memory):
		return evict, target
	case r.changing:
	case backgroundSlots < r.backgroundSlots:
		return background, backgroundSlots
	// This comes before the shares, which it makes larger.
	case r.slots > p.plan.MaxWorkers:
		return trim, 0
	case target >= 0:
		if r.workers[target].serving && (r.memory.NearLimit() || r.now.Sub(p.recycled) >= recycleEvery) {
			p.recycled = r.now
			return recycle, target
		}
	case outdated >= 0:
		if r.now.Sub(p.recycled) >= recycleEvery {
			p.recycled = r.now
			return renew, outdated
		}
	case r.slots < p.plan.Workers && p.canGrow(r):
		return extend, 0
	case r.saturated && r.now.Sub(p.saturatedSince) >= growAfter && p.canGrow(r):
		p.saturatedSince = time.Time{}
		return grow, 0
	case r.slots > p.plan.Workers && r.now.Sub(p.calmSince) >= shrinkAfter:
		p.calmSince = r.now
		return shrink, 0
	case backgroundSlots > r.backgroundSlots:
		return background, backgroundSlots
	}
	return nothing, 0
}

// overgrown picks the largest worker that is past its share, or past half of it
// when memory is short; -1 if there is none. A worker that has hardly grown
// since it started is spared, because its replacement would be as large.
func (p *policy) overgrown(r reading) int {
	allowed := p.plan.Share(r.slots)
	if r.memory.NearLimit() && r.largestInBackground() < 0 { // Otherwise their going will free some.
		allowed /= 2
	}
	target := -1
	for i, w := range r.workers {
		if allowed > 0 && w.memory > max(allowed, w.baseline+w.baseline/4) && (target < 0 || w.memory > r.workers[target].memory) {
			target = i
		}
	}
	return target
}

// outdated picks a worker that must be started again to suit the plan; -1 if there
// is none. A heap ceiling is fixed at the start, but a worker that is far from its
// own would gain nothing from a higher one, and so keeps running.
func (p *policy) outdated(r reading) int {
	planned := p.plan.Heap(max(r.slots, p.plan.Workers))
	return slices.IndexFunc(r.workers, func(w footprint) bool {
		cramped := w.heap > 0 && planned >= w.heap+w.heap/4 && w.memory > w.heap*2/3
		return w.serving && (cramped || w.lacksPreload)
	})
}

// canGrow reports that one more worker, as large as the largest, would fit
// without bringing memory near its limit or any worker near its smaller share.
func (p *policy) canGrow(r reading) bool {
	var largest int64
	serving := 0
	for _, w := range r.workers {
		if w.serving && !w.background {
			largest = max(largest, w.memory)
			serving++
		}
	}
	after := r.memory
	after.Used += max(largest, workerMemory)
	return !r.single && serving == r.slots && r.slots < p.plan.MaxWorkers && !after.NearLimit() &&
		largest+largest/4 <= p.plan.Share(r.slots+1)
}
