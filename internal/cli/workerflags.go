package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/brim/brim/admission"
	"github.com/brim/brim/internal/ops"
	"github.com/brim/brim/internal/work"
	"github.com/brim/brim/queue"
)

// workerFlags are those of every command that runs a queue.Worker.
type workerFlags struct {
	Concurrency    *int          `help:"The most jobs at once; fewer run if they fill the CPUs (default: 8 a CPU, bounded by memory)." placeholder:"N"`
	Admission      string        `help:"pressure runs fewer while the CPUs are past full; fixed runs exactly --concurrency." enum:"pressure,fixed" default:"pressure"`
	MinConcurrency *int          `help:"Run this many at once whatever they cost (default: as the CPUs allow)." placeholder:"N"`
	MaxConcurrency *int          `help:"The highest that the limit rises (default: --concurrency)." placeholder:"N"`
	PressureLow    *float64      `help:"Raise the limit up to this pressure (default: by the number of CPUs)." placeholder:"PERCENT" and:"thresholds"`
	PressureHigh   *float64      `help:"Lower the limit above this pressure." placeholder:"PERCENT" and:"thresholds"`
	StepInterval   time.Duration `help:"The time between steps of the limit." default:"200ms"`
	Prefetch       int           `help:"The most jobs to claim ahead of free slots. It helps only very short jobs." placeholder:"N"`
	Lease          time.Duration `help:"How soon the jobs of a dead worker return. It is renewed while a job runs." default:"10s"`
	DrainTimeout   time.Duration `help:"How long running jobs may go on after SIGTERM, before they are stopped and given back." default:"25s"`
	UntilEmpty     bool          `help:"End when no job is ready, leased or about to be retried, and fail if any failed meanwhile."`
	StatsInterval  time.Duration `help:"The time between stats lines while there is work, or 0 for none." default:"10s"`

	AccessLog bool       `group:"Monitoring" help:"Log each attempt at a job, with its queue time, worker and outcome, and each request to the prerender service."`
	Admin     adminFlags `embed:"" group:"Monitoring"`
}

// start makes the command visible, until the runner's Stop.
func (f *workerFlags) start(ctx context.Context, log *slog.Logger, command string) (work.Runner, error) {
	config := f.Admin.config(command, log)
	config.AccessLog = f.AccessLog
	monitoring, err := ops.Start(ctx, config)
	return work.Runner{Monitoring: monitoring, StatsInterval: f.StatsInterval}, err
}

// Validate refuses a flag that is set to zero, because queue and admission take a
// zero to mean their default, and would silently do something else.
func (f *workerFlags) Validate() error {
	switch {
	case f.PressureHigh != nil && *f.PressureHigh == 0:
		return errors.New("--pressure-high is 0; the thresholds must satisfy 0 ≤ low < high < 100")
	case f.Lease == 0 || f.StepInterval == 0:
		return errors.New("--lease and --step-interval cannot be 0; leave them out for their defaults")
	case f.StatsInterval < 0:
		return errors.New("--stats-interval cannot be negative")
	}
	return cmp.Or(
		atLeastOne("--concurrency", f.Concurrency),
		atLeastOne("--min-concurrency", f.MinConcurrency),
		atLeastOne("--max-concurrency", f.MaxConcurrency),
		f.worker().Admission.Validate())
}

// worker returns a worker that lacks only its Client, Queue and Handler.
func (f *workerFlags) worker() *queue.Worker {
	return &queue.Worker{
		Admission: admission.Config{
			Concurrency: orZero(f.Concurrency), Fixed: f.Admission == "fixed",
			Min: orZero(f.MinConcurrency), Max: orZero(f.MaxConcurrency),
			Low: orZero(f.PressureLow), High: orZero(f.PressureHigh), Interval: f.StepInterval,
		},
		Prefetch: f.Prefetch, Lease: f.Lease, UntilEmpty: f.UntilEmpty,
		// A Worker would take a zero for its default, where the flag means no wait.
		DrainTimeout: cmp.Or(f.DrainTimeout, time.Nanosecond),
	}
}
