package supervise

import (
	"cmp"
	"slices"
	"time"
)

// Stats is a snapshot of the workers.
type Stats struct {
	// Wanted is the number of workers being kept.
	Wanted  int           `json:"wanted"`
	Workers []WorkerStats `json:"workers"`
	// WhyOne is set when the app has shown that it must be one process. It is the
	// last words of the worker that could not start.
	WhyOne string `json:"why_one_worker,omitempty"`
	// WhyFewerBackground is set while more background workers would be of use.
	WhyFewerBackground string `json:"why_fewer_background_workers,omitempty"`
	Counters
}

// Counters count events since the start.
type Counters struct {
	Crashes       int64 `json:"crashes"`
	Hangs         int64 `json:"hangs"`
	Recycles      int64 `json:"recycles"`
	Reloads       int64 `json:"reloads"`
	FailedReloads int64 `json:"failed_reloads"`
}

// WorkerStats describes one worker.
type WorkerStats struct {
	Index   int       `json:"index"`
	Pid     int       `json:"pid"`
	Port    int       `json:"port"`
	State   string    `json:"state"` // starting, ready or stopping
	Started time.Time `json:"started"`
	Memory  int64     `json:"memory_bytes"` // as last measured
	Heap    int64     `json:"heap_bytes"`
	// Background says that it runs only jobs, at low priority.
	Background bool `json:"background,omitempty"`
}

// Stats reports what is already known; it measures nothing.
func (s *Supervisor) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := Stats{Wanted: len(s.slots), WhyOne: s.company.why, WhyFewerBackground: s.whyFewer, Counters: s.counters}
	for _, w := range s.live {
		state := "starting"
		switch {
		case w.retired.Load():
			state = "stopping"
		case s.holdsLocked(w):
			state = "ready"
		}
		stats.Workers = append(stats.Workers, WorkerStats{w.index, w.proc.Pid(), w.port, state, w.started, w.memory.Load(), w.heap, w.background})
	}
	slices.SortFunc(stats.Workers, func(a, b WorkerStats) int {
		return cmp.Or(a.Index-b.Index, a.Started.Compare(b.Started))
	})
	return stats
}

func (s *Supervisor) count(counter *int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*counter++
}
