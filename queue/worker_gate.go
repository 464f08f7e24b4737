package queue

import (
	"github.com/brim/brim/admission"
	"github.com/brim/brim/internal/work/claimsize"
)

// Gate decides how many jobs a [Worker] claims, for a handler that passes them on to
// something with a scheduler of its own. Every job that is claimed goes to the handler
// at once. The worker calls the methods from one goroutine, and they must not block.
type Gate interface {
	// Room returns how many more jobs to claim now. backlog says whether the hub is
	// known to have some ready. If it has none, the claim waits for them, so a handler
	// must be prepared to find the room gone, and to [Postpone] its job.
	Room(backlog bool) int
	// Opened receives a value when there may be room again, after Room returned zero.
	Opened() <-chan struct{}
	// Expect says that the handler is about to be called for count more jobs.
	Expect(count int)
}

// intake is what paces a worker's loop: admission's limiter, or a Gate. The exported
// methods are the limiter's.
type intake interface {
	// claimSize returns how many jobs to ask the hub for, beyond those that are coming:
	// pooled, or asked for already.
	claimSize(sizer *claimsize.Sizer, coming int, backlog bool) int
	// admit returns how many of the pooled jobs start now. Each is followed by a Release.
	admit(pooled int) int

	Release()
	SetBacklog(waiting bool)
	Freed() <-chan struct{}
	Stats() admission.Stats
}

type limited struct{ *admission.Limiter }

func (l limited) claimSize(sizer *claimsize.Sizer, coming int, _ bool) int {
	return sizer.Size(l.Stats().Free, coming)
}

func (l limited) admit(pooled int) (count int) {
	for count < pooled && l.TryAcquire() {
		count++
	}
	return count
}

// gated has no slots and no limit, so the loop keeps no pool and makes no probes.
type gated struct{ Gate }

func (g gated) claimSize(_ *claimsize.Sizer, coming int, backlog bool) int {
	return min(max(g.Room(backlog)-coming, 0), claimsize.MaxJobs)
}

func (g gated) admit(pooled int) int {
	if pooled > 0 {
		g.Expect(pooled)
	}
	return pooled
}

func (g gated) Freed() <-chan struct{} { return g.Opened() }
func (gated) Release()                 {}
func (gated) SetBacklog(bool)          {}
func (gated) Stats() admission.Stats   { return admission.Stats{} }
