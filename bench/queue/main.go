// Command queue measures the job queue and its workers. docs/benchmarks/queue.md
// describes the loads.
package main

import (
	"context"
	"slices"

	"github.com/brim/brim/bench/internal/harness"
	"github.com/brim/brim/bench/internal/jobload"
	"github.com/brim/brim/bench/internal/peer"
)

var loads = map[string]func(context.Context, *harness.Figures) error{
	"mix": mix, "burners": burners, "fleet": fleet, "noop": noOp, "start": startDelay, "backlog": backlog, "kill": kill,
}

var only = harness.Only("the `loads` to run", "mix", "burners", "fleet", "noop", "start", "backlog", "kill")

func main() {
	harness.Main(func(ctx context.Context) error {
		if !only.Has("noop") {
			return nil
		}
		return peer.PrepareRedis(ctx)
	}, func(ctx context.Context) error { return only.Run(ctx, loads) })
}

// work starts brim work with a shell script as its command.
func work(h *jobload.Hub, name, script string, flags ...string) (*harness.Process, error) {
	return harness.Start(harness.Brim(slices.Concat([]string{"work", name, "--hub", h.Addr}, flags, []string{"--", "sh", "-c", script})...))
}
