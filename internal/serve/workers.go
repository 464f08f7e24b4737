package serve

import (
	"io"
	"log/slog"
	"os"

	"github.com/brim/brim/cgroup"
	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/supervise"
	"github.com/brim/brim/internal/serve/upstream"
)

// newSupervisor joins the set of workers to the parts that send them requests.
func newSupervisor(w supervise.Config, plan supervise.Plan, group *cgroup.Group, dispatcher *dispatch.Dispatcher, pool *upstream.Pool, log *slog.Logger) *supervise.Supervisor {
	w.Plan, w.Memory = plan, group.Memory
	w.Stdout, w.Stderr, w.Log = workerStdout(), os.Stderr, log
	w.Route = func(index int, addr string, pids func() []int) supervise.Route { return pool.Add(index, addr, pids) }
	w.RouteJobs = func(index int, addr string, pids func() []int) supervise.Route {
		return pool.AddBackground(index, addr, pids)
	}
	w.BackgroundWanted, w.ExpectBackground = dispatcher.BackgroundWanted, dispatcher.ExpectBackground
	w.Answered, w.HoldForMemory = pool.Answered, dispatcher.HoldForMemory
	w.Saturated = func() bool { return dispatcher.Stats().Limit == dispatch.Busy }
	return supervise.New(w)
}

// workerStdout is standard error when both lead to one place. Go writes to one
// *os.File in turn, but the kernel mixes long writes to a pipe from two.
func workerStdout() io.Writer {
	out, err1 := os.Stdout.Stat()
	errs, err2 := os.Stderr.Stat()
	if err1 == nil && err2 == nil && os.SameFile(out, errs) {
		return os.Stderr
	}
	return os.Stdout
}
