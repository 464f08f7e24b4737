// Command queue measures the job queue and its workers. docs/benchmarks/queue.md
// describes the loads.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"

	"github.com/brim/brim/bench/internal/harness"
	"github.com/brim/brim/queue"
	"github.com/brim/brim/stream"
)

var loads = map[string]func(context.Context, *harness.Results) error{
	"mix": mix, "burners": burners, "fleet": fleet, "noop": noOp, "start": startDelay, "backlog": backlog, "kill": kill,
}

var only = flag.String("only", "mix,burners,fleet,noop,start,backlog,kill", "the `loads` to run")

func main() {
	harness.Main(func(ctx context.Context) error {
		if !slices.Contains(strings.Split(*only, ","), "noop") {
			return nil
		}
		return harness.Install(ctx, "redis-server=redis-server")
	}, run)
}

func run(ctx context.Context) error {
	var results harness.Results
	for name := range strings.SplitSeq(*only, ",") {
		if loads[name] == nil {
			return fmt.Errorf("there is no load %q; -h lists them", name)
		}
		log.Print(name)
		if err := loads[name](ctx, &results); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	fmt.Print(&results)
	return nil
}

// hub is a hub process on a new SQLite store, and a client of it.
type hub struct {
	*queue.Client
	addr, store string
	process     *harness.Process
}

func startHub(ctx context.Context) (h *hub, err error) {
	h = &hub{addr: harness.FreeAddr()}
	if h.store, err = harness.TempDir(); err != nil {
		return nil, err
	}
	if h.Client, err = queue.NewClient(queue.Config{Hubs: []string{h.addr}}); err != nil {
		return nil, err
	}
	return h, h.start(ctx)
}

func (h *hub) start(ctx context.Context) (err error) {
	h.process, err = harness.Serve(ctx, harness.Brim("hub", "--listen", h.addr, "--store", h.store), h.addr)
	return err
}

func (h *hub) stop() {
	h.Close()
	h.process.Stop()
}

// work starts brim work with a shell script as its command.
func (h *hub) work(name, script string, flags ...string) (*harness.Process, error) {
	return harness.Start(harness.Brim(slices.Concat([]string{"work", name, "--hub", h.addr}, flags, []string{"--", "sh", "-c", script})...))
}

// checkDone returns a queue's jobs. It fails unless there is one for each payload
// of want, done and with that output.
func (h *hub) checkDone(ctx context.Context, name string, want map[string]string) (jobs []queue.Job, err error) {
	seen := map[string]bool{}
	for j, err := range h.Jobs(ctx, name, "") {
		if err != nil {
			return nil, err
		}
		payload := string(j.Payload)
		if _, known := want[payload]; !known || seen[payload] || j.State != queue.Done {
			return nil, fmt.Errorf("a job is unknown, repeated or not done: %+v", j)
		}
		output, err := io.ReadAll(h.Streams().NewReader(ctx, j.Output, stream.ReaderOptions{}))
		if err != nil {
			return nil, err
		}
		if string(output) != want[payload] {
			return nil, fmt.Errorf("job %d printed %.200q, not %.200q", j.ID, output, want[payload])
		}
		seen[payload], jobs = true, append(jobs, j)
	}
	if len(jobs) != len(want) {
		return nil, fmt.Errorf("the queue has %d of %d jobs", len(jobs), len(want))
	}
	return jobs, nil
}
