package serve

import (
	"cmp"
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/brim/brim/cgroup"
	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/supervise"
)

// refreshEvery is how often the container's limits are read again. They are polled,
// since the kernel tells nobody when an ancestor's quota or a cpuset changes.
const refreshEvery = time.Second

// resizer keeps the parts of a server sized for the container's limits, which a
// platform may change while brim runs.
type resizer struct {
	*server
	config     Config
	group      *cgroup.Group
	dispatcher *dispatch.Dispatcher
}

// follow applies each change until ctx ends.
func (r *resizer) follow(ctx context.Context) error {
	for tick := time.Tick(refreshEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		before := r.group.Limits()
		if _, err := r.group.Refresh(); err != nil {
			r.log.Debug("cannot read the container's limits, so the last ones stand", "error", err)
		} else if now := r.group.Limits(); now.CPUs != before.CPUs || now.Quota != before.Quota || supervise.NewPlan(now, r.config.Overrides) != r.workers.CurrentPlan() {
			r.apply(now)
		}
	}
}

// quotaBinds reports whether it is a quota that sets the container's CPUs, and not its cores.
func quotaBinds(limits cgroup.Limits) bool { return limits.Quota > 0 && limits.Quota <= limits.CPUs }

func (r *resizer) apply(limits cgroup.Limits) {
	// An app that had one worker has had no need to share its cache until now.
	if r.workers.CurrentPlan().MaxWorkers == 1 {
		_ = r.shareNextCache(&r.config, limits) // Its only error would have stopped the start.
		r.workers.SetNodePreload(r.config.Workers.NodePreload)
	}
	plan := supervise.NewPlan(limits, r.config.Overrides)
	r.log.Info("the container's limits have changed",
		"cpus", limits.CPUs, "memory_budget", humanize.IBytes(uint64(plan.Budget)), "workers", plan.Workers, "why", plan.Why)
	setThreads(limits.CPUs, r.edge.tls != nil, r.config.Overrides.InnerHub)
	r.dispatcher.Resize(limits.CPUs, quotaBinds(limits), plan.MaxInflight())
	r.front.Cache().Resize(cmp.Or(r.config.Front.Cache.MaxBytes, plan.CacheBytes()))
	r.workers.Resize(plan)
}
