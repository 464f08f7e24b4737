package supervise

import (
	"cmp"
	"fmt"
	"math"

	"github.com/brim/brim/cgroup"
)

const (
	mib = 1 << 20

	// workerMemory is the least that a worker is planned with.
	workerMemory = 512 * mib
	// leastHostBudget is what the workers divide on a machine that has even less
	// available. That figure is one moment's, and with next to no heap a worker
	// could not start.
	leastHostBudget = 256 * mib
	// sharedWorkers is the most to start with on a machine that may be shared.
	sharedWorkers = 4

	// heapPart of the budget goes to the workers' heaps, and sharePart to the
	// workers altogether. The rest is for brim, and for a replacement to start in.
	heapPart  = 0.6
	sharePart = 0.85
	// cachePart is a third of that rest. maxCache holds the assets of most sites many times over.
	cachePart = 0.05
	maxCache  = 256 * mib

	// leastHub carries a thousand readers, and ampleHub a few thousand. See hubMemory.
	leastHub, ampleHub = 160 * mib, 512 * mib

	// requestMemory is what a request in flight is taken to hold, in brim and in the
	// app together. unknownBudget stands in where memory cannot be read.
	requestMemory = 128 << 10
	unknownBudget = 4096 * mib
)

// NoHeap is the override that leaves the runtimes' heap settings alone.
const NoHeap = -1

// Overrides are the operator's own figures. Zero leaves one to the plan.
type Overrides struct {
	Workers     int
	MaxInflight int
	Heap        int64
	// Jobs says that the app runs jobs.
	Jobs bool
	// InnerHub says that brim has a hub inside it, and HubMemory what that may use.
	InnerHub  bool
	HubMemory int64
}

// Plan is how a container's limits are spent.
type Plan struct {
	// Workers is the number to start, and MaxWorkers the number to grow to
	// while they are saturated. Why explains both.
	Workers, MaxWorkers int
	Why                 string
	// Background allows more workers besides, which run only jobs.
	Background bool
	// Budget is the memory to divide, in bytes. It is 0 if that is unknown, or
	// if the machine has none available.
	Budget int64
	// HubMemory is the part of Budget that goes to a hub inside brim, or 0 without one.
	HubMemory int64
	// Expendable reports that no limit protects the machine's other programs,
	// so the kernel should kill a worker first.
	Expendable bool

	leastBudget int64 // leastHostBudget where the Budget is the machine's, else 0
	overrides   Overrides
}

// NewPlan divides limits among workers.
func NewPlan(limits cgroup.Limits, o Overrides) Plan {
	p := Plan{Budget: limits.Memory, Background: o.Jobs && o.Workers == 0, overrides: o}
	if limits.Memory == 0 || limits.HostMemory > 0 && limits.Memory > limits.HostMemory {
		p.Budget, p.Expendable = limits.HostAvailable, true
	}
	if p.Expendable && limits.HostMemory > 0 {
		p.leastBudget = leastHostBudget
	}

	p.MaxWorkers, p.Why = max(1, int(math.Ceil(limits.CPUs))), "one for each CPU, rounded up"
	if fit := int(max(1, p.divided()/workerMemory)); p.divided() > 0 && fit < p.MaxWorkers {
		p.MaxWorkers, p.Why = fit, "fewer than the CPUs, to give each 512 MiB"
	}
	p.Workers = p.MaxWorkers
	switch {
	case o.Workers > 0:
		p.Workers, p.MaxWorkers, p.Why = o.Workers, o.Workers, "set by --workers or WEB_WORKERS"
	case !limits.CPULimited && p.Workers > sharedWorkers:
		p.Workers = sharedWorkers
		p.Why = fmt.Sprintf("no CPU limit, so the machine may be shared; up to %d while saturated", p.MaxWorkers)
	}
	// The hub's memory makes each worker smaller. To have fewer would leave a CPU idle.
	if o.InnerHub {
		p.HubMemory = cmp.Or(o.HubMemory, hubMemory(cmp.Or(p.divided(), unknownBudget)))
	}
	return p
}

// hubMemory is the part of a budget for a hub inside brim. That is a quarter, but up to a
// third of a small budget and down to a sixteenth of a large one.
func hubMemory(budget int64) int64 {
	return max(min(budget/3, leastHub), min(budget/4, ampleHub), budget/16)
}

// divided is the memory that the workers are planned with. It is 0 only if
// memory is unknown.
func (p Plan) divided() int64 {
	whole := max(p.Budget, p.leastBudget)
	return max(whole-p.HubMemory, whole/4) // However much the hub is promised, a worker must be able to start.
}

// Heap is the heap ceiling of each of n workers, in whole MiB of bytes, or 0
// for none.
func (p Plan) Heap(n int) int64 {
	heap := p.overrides.Heap
	if heap == 0 {
		heap = int64(heapPart * float64(p.divided()) / float64(n))
	}
	if heap <= 0 {
		return 0
	}
	return max(mib, heap/mib*mib)
}

// Share is the memory past which one of n workers is replaced, or 0 for none.
func (p Plan) Share(n int) int64 {
	share := int64(sharePart * float64(p.divided()) / float64(n))
	if share == 0 {
		return 0
	}
	// A heap that the operator asked for must be allowed to fill.
	return max(share, int64(float64(p.overrides.Heap)*sharePart/heapPart))
}

// MaxInflight is the ceiling on requests inside all workers together. By default it
// only keeps a hung upstream from filling the memory; dispatch finds the other limits.
func (p Plan) MaxInflight() int {
	if p.overrides.MaxInflight > 0 {
		return p.overrides.MaxInflight
	}
	return max(1, int(cmp.Or(p.divided(), unknownBudget)/requestMemory))
}

// CacheBytes is the memory for stored replies, which comes out of brim's own part.
func (p Plan) CacheBytes() int64 {
	return min(int64(cachePart*float64(cmp.Or(p.divided(), unknownBudget))), maxCache)
}
