package supervise

import (
	"slices"
	"time"
)

// This file is for background workers: copies of the app that run at low priority, and get
// only jobs. They have a row of slots of their own, which is as long as Config.BackgroundWanted
// and the memory allow. In all else they are workers like any other.

const (
	// firstBackground is the index of the first. So none is the worker in which an app runs
	// its cron, and none shares an index with another when the limits change.
	firstBackground = 1000

	// backgroundNice is the lowest priority. At 12, pages of 70 ms were an eighth slower.
	backgroundNice = 19
	// backgroundPatience is how many times as long they may take to start, since they have
	// only the CPU time that is left.
	backgroundPatience = 20

	// shortMemoryPause keeps them from coming back as soon as their going has freed memory.
	shortMemoryPause = time.Minute
)

// The reasons for having fewer than are wanted.
const (
	fewerFixed     = "--workers fixes the number of workers"
	fewerSingle    = "the app must be one process"
	fewerForMemory = "there is too little memory"
)

// backgroundSlots returns how many background workers to have, and why if that is fewer than
// would be of use. They get only memory that the others have no need of.
func (p *policy) backgroundSlots(r reading) (count int, whyFewer string) {
	wanted := min(r.backgroundWanted, r.slots)
	switch {
	case wanted == 0:
		return 0, ""
	case !p.plan.Background:
		return 0, fewerFixed
	case r.single:
		return 0, fewerSingle
	case r.now.Before(p.noneUntil):
		return 0, fewerForMemory
	}

	var used, largest int64
	unborn := r.slots + r.backgroundSlots // slots whose workers have yet to take their memory
	for _, w := range r.workers {
		used += w.memory
		if w.serving {
			largest, unborn = max(largest, w.memory), unborn-1
		}
	}
	allowed := p.plan.Share(1)
	if r.backgroundSlots > 0 && (r.memory.NearLimit() || allowed > 0 && used > allowed) || r.slots < p.plan.Workers {
		p.shortUntil = r.now.Add(shortMemoryPause)
		return max(min(r.backgroundSlots-1, wanted), 0), fewerForMemory
	}
	for count = min(r.backgroundSlots, wanted); count < wanted; count++ {
		unborn++
		need := int64(unborn) * 2 * largest // Each must have room to warm up.
		after := r.memory
		after.Used += need
		if after.NearLimit() || allowed > 0 && used+need > allowed || r.now.Before(p.shortUntil) {
			return count, fewerForMemory
		}
	}
	return count, ""
}

// noteWhyFewer logs a new reason for having fewer background workers than would be of use.
func (s *Supervisor) noteWhyFewer(why string) {
	s.mu.Lock()
	before := s.whyFewer
	s.whyFewer = why
	s.mu.Unlock()
	if why != "" && why != before {
		s.Log.Info("long jobs share workers with readers, who may wait for them", "why", why)
	}
}

// setBackground makes their row that long. New slots are filled as after a crash, as in
// extend. Workers that lose their slots first finish their jobs.
func (s *Supervisor) setBackground(count int) {
	s.mu.Lock()
	before := len(s.background)
	s.background = append(s.background[:min(count, before)], make([]*worker, max(count-before, 0))...)
	s.mu.Unlock()
	if count != before {
		s.ExpectBackground(count)
	}
	switch {
	case count > before:
		s.Log.Info("long jobs have a backlog; adding workers that run only jobs, at low priority", "background_workers", count)
	case count < before:
		s.Log.Info("removing background workers", "background_workers", count)
	}
	for i := before; i < count; i++ {
		s.tasks.Go(func() { s.fill(firstBackground+i, asAfterOneCrash) })
	}
	// Those that are still starting go too, or one could bring an old release to a later slot.
	for _, w := range slices.DeleteFunc(s.workers(), func(w *worker) bool { return !w.background || w.index < firstBackground+count }) {
		s.retire(w)
	}
}

// isBackground reports whether index is of the background's row.
func (s *Supervisor) isBackground(index int) bool {
	return s.CurrentPlan().Background && index >= firstBackground
}

func (l launch) nice() int {
	if l.background {
		return backgroundNice
	}
	return 0
}

// patience is how long w has for something that takes other workers at most timeout.
func (w *worker) patience(timeout time.Duration) time.Duration {
	if w.background {
		return backgroundPatience * timeout
	}
	return timeout
}
