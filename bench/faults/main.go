// Command faults runs writers, readers and workers against real brim processes
// while it breaks things, then checks what they recorded against the hub's
// promises. README.md describes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/brim/brim/bench/internal/harness"
)

var (
	seed   = flag.Uint64("seed", rand.Uint64N(1e6), "chooses the order, targets and lengths of the faults; random unless given")
	rounds = flag.Int("rounds", 1, "how many times each fault strikes")
	only   = harness.Only("the `parts` to run", "postgres", "sqlite", "plants", "app")
)

var parts = map[string]func(context.Context) error{
	"postgres": func(ctx context.Context) error {
		return survive(ctx, "PostgreSQL", withWorkers(onPostgres), processFaults, slices.Concat(networkFaults, postgresFaults))
	},
	"sqlite": func(ctx context.Context) error {
		return survive(ctx, "SQLite", withWorkers(onSmallDisk), processFaults, slices.Concat(networkFaults, sqliteFaults))
	},
	"plants": func(ctx context.Context) error { return catchPlants(ctx, plants) },
	"app":    surviveInApp,
}

func main() { harness.Main(prepare, run) }

func prepare(ctx context.Context) error {
	if *rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	return harness.Install(ctx, "/usr/lib/postgresql/*/bin/initdb=postgresql", "unshare=util-linux", "mount=mount", "node=nodejs")
}

func run(ctx context.Context) error {
	log.Printf("seed %d", *seed)
	dir, err := harness.TempDir()
	if err != nil {
		return err
	}
	// Whatever is killed leaves its files where the harness removes them.
	os.Setenv("TMPDIR", dir)
	for _, name := range only.Picked() {
		log.Print(name)
		if err := parts[name](ctx); err != nil {
			return fmt.Errorf("%s, with -seed %d: %w", name, *seed, err)
		}
	}
	return nil
}

// survive fails unless a fleet keeps every promise through the lanes of faults.
func survive(ctx context.Context, name string, start setup, lanes ...[]fault) error {
	h, err := trial(ctx, start, nil, func(f *fleet) error { return f.strike(lanes...) })
	broken := h.check()
	fmt.Printf("### %s\n\n%s\n%s\n", name, h.summary(), broken.table())
	if len(broken) > 0 {
		err = errors.Join(err, errors.New("a promise was broken"))
	}
	if len(h.Errors) > 0 {
		err = errors.Join(err, fmt.Errorf("%d errors that no fault excuses, the first: %s", len(h.Errors), h.Errors[0]))
	}
	return h.keepIf(err)
}

// trial starts a fleet, puts it under load while script runs, lets it settle,
// and returns the history, which after an error is unfinished.
func trial(ctx context.Context, start setup, tamper tampering, script func(*fleet) error) (*history, error) {
	f := newFleet(ctx, tamper)
	defer f.close()
	settle, err := start(f)
	if err != nil {
		return f.history, err
	}
	if err = f.awaitProgress(); err == nil {
		err = script(f)
	}
	if err != nil {
		f.cancel()
	}
	if settled := settle(); err == nil {
		err = settled
	}
	return f.history, err
}
