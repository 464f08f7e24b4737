package supervise

import (
	"cmp"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/brim/brim/cgroup"
)

// The monitor reads the container's memory once a second. It measures the
// workers, which costs more, only when that has moved or now and then, and it
// looks more often while memory is moving fast.
const (
	calmTick     = time.Second
	busyTick     = 100 * time.Millisecond
	measureEvery = 10 * time.Second
)

// monitor feeds the policy and carries out its decisions until the supervisor stops.
func (s *Supervisor) monitor() {
	var (
		p            policy
		memory       cgroup.Memory
		shortage     shortage
		holding      bool
		measuredAt   time.Time
		measuredUsed int64
	)
	for tick := calmTick; sleep(s.running, tick); {
		p.plan = s.CurrentPlan()
		// A failed reading leaves the last one standing. With none at all it is zero,
		// which is never near a limit.
		if reading, err := s.Memory(); err == nil {
			memory = reading
		}
		if short := shortage.step(memory, time.Now()); short != holding {
			holding = short
			s.holdForMemory(short, memory)
		}

		// A step is small beside both a worker's share and the room that is left.
		step := max(mib, min(p.plan.Share(s.size()), memory.Free())/50)
		moved := max(memory.Used-measuredUsed, measuredUsed-memory.Used) > step
		if tick = calmTick; moved || memory.NearLimit() {
			tick = busyTick
		}
		due := moved || time.Since(measuredAt) > measureEvery
		if due {
			measuredAt, measuredUsed = time.Now(), memory.Used
		}
		for _, w := range s.workers() {
			// A living process has some memory, so zero is a reading that failed.
			if due || w.memory.Load() == 0 {
				w.memory.Store(cmp.Or(w.proc.Memory(), w.memory.Load()))
			}
		}
		s.act(&p, memory)
	}
}

func (s *Supervisor) holdForMemory(hold bool, memory cgroup.Memory) {
	s.HoldForMemory(hold)
	log := s.Log.With("used", humanize.IBytes(uint64(memory.Used)), "limit", humanize.IBytes(uint64(memory.Limit)))
	if hold {
		log.Warn("memory is running out; holding requests back")
	} else {
		log.Info("memory is no longer running out")
	}
}

// act takes one step of the policy.
func (s *Supervisor) act(p *policy, memory cgroup.Memory) {
	r := reading{now: time.Now(), memory: memory, saturated: s.Saturated()}
	if s.BackgroundWanted != nil {
		r.backgroundWanted = s.BackgroundWanted()
	}
	select {
	case s.changing <- struct{}{}:
	default:
		r.changing = true
	}
	var workers []*worker
	s.mu.Lock()
	r.slots, r.backgroundSlots, r.single = len(s.slots), len(s.background), s.company.single
	for _, w := range s.live {
		if w.route != nil { // it has been installed, so start has done with its baseline
			w.baseline = cmp.Or(w.baseline, w.memory.Load())
			workers = append(workers, w)
			r.workers = append(r.workers, footprint{
				memory: w.memory.Load(), baseline: w.baseline, heap: w.heap, whenReplaced: w.whenReplaced.Load(),
				serving: s.holdsLocked(w), background: w.background, lacksPreload: !s.noPreloads.Load() && w.bunPreload != s.NodePreload,
			})
		}
	}
	s.mu.Unlock()

	var change func()
	action, target := p.step(r)
	s.noteWhyFewer(p.whyFewer)
	switch action {
	case background:
		change = func() { s.setBackground(target) }
	case kill:
		w := workers[target]
		message := "memory is about to run out; killing the worker that has grown most"
		if w.background {
			message = "memory is about to run out; killing a background worker"
		}
		w.log.Error(message, "memory", humanize.IBytes(uint64(w.memory.Load())))
		w.proc.Kill()
		sleep(w.life, calmTick) // so that the next reading has its memory back
	case evict:
		if w := workers[target]; s.vacate(w) {
			w.log.Warn("worker is growing too fast to wait for its replacement; draining it now")
			s.retire(w)
		}
	case recycle:
		change = func() { s.recycle(workers[target]) }
	case renew:
		change = func() { s.renew(workers[target]) }
	case grow:
		change = s.grow
	case extend:
		change = s.extend
	case shrink:
		change = func() { s.shrink("workers have been keeping up; removing one") }
	case trim:
		change = func() { s.shrink("the limits allow fewer workers; removing one") }
	}
	switch {
	case change != nil:
		s.tasks.Go(func() {
			change()
			s.endChange()
		})
	case !r.changing:
		s.endChange()
	}
}
