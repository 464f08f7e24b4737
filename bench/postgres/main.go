// Command postgres measures hubs that share one PostgreSQL, beside River and the
// reference Durable Streams server. docs/benchmarks/postgres.md describes the loads.
package main

import (
	"context"
	"errors"
	"flag"
	"os"
	"time"

	"github.com/brim/brim/bench/internal/harness"
	"github.com/brim/brim/bench/internal/streamload"
	"github.com/brim/brim/internal/testkit/pgtest"
	"github.com/brim/brim/queue"
)

var (
	only     = harness.Only("the `loads` to run", "appends", "noop", "across", "kill", "million")
	duration = flag.Duration("duration", 3*time.Second, "appends: how long each load runs, each time")
	rounds   = flag.Int("rounds", 3, "appends, noop, kill: how many times each load runs")
	backlog  = flag.Int("jobs", 1_000_000, "million: the number of jobs")
)

var loads = map[string]func(context.Context, *harness.Figures) error{
	"appends": appends, "noop": noOp, "across": across, "kill": kill, "million": million,
}

// server has PostgreSQL's default settings. Each measurement gets a database.
var server *pgtest.Cluster

func main() { harness.Main(prepare, run) }

func prepare(ctx context.Context) error {
	if *rounds < 1 || *backlog < 10 {
		return errors.New("-rounds must be at least 1, and -jobs at least 10")
	}
	return errors.Join(harness.Install(ctx, "/usr/lib/postgresql/*/bin/initdb=postgresql"), streamload.PrepareReference(ctx))
}

func run(ctx context.Context) error {
	dir, err := harness.TempDir()
	if err != nil {
		return err
	}
	os.Setenv("TMPDIR", dir) // An interrupted run leaves no cluster behind.
	if server, err = pgtest.NewCluster(); err != nil {
		return err
	}
	defer server.Close()
	return only.Run(ctx, loads)
}

// withDatabase measures on a new database, and drops it afterwards so that its
// vacuuming does not fall on the next measurement.
func withDatabase[T any](measure func(url string) (T, error)) (result T, err error) {
	name, err := server.NewDatabase()
	if err != nil {
		return result, err
	}
	result, err = measure(server.URL(name))
	return result, errors.Join(err, server.Exec("postgres", "DROP DATABASE "+name+" WITH (FORCE)"))
}

// fleet is hubs that share a database, and a client that prefers the first.
type fleet struct {
	hubs   []streamload.Server
	addrs  []string
	client *queue.Client
}

func withFleet[T any](ctx context.Context, hubs int, measure func(fleet) (T, error)) (T, error) {
	return withDatabase(func(url string) (result T, err error) {
		var f fleet
		for range hubs {
			hub, err := streamload.StartHub(ctx, url)
			if err != nil {
				return result, err
			}
			defer hub.Kill()
			f.hubs, f.addrs = append(f.hubs, hub), append(f.addrs, hub.Addr)
		}
		if f.client, err = queue.NewClient(queue.Config{Hubs: f.addrs}); err != nil {
			return result, err
		}
		defer f.client.Close()
		return measure(f)
	})
}

// inTurns runs each of n loads -rounds times. They take turns, so that a slow
// spell of the disk falls on them all.
func inTurns[T any](n int, measure func(i int) (T, error)) ([][]T, error) {
	runs := make([][]T, n)
	for range *rounds {
		for i := range runs {
			got, err := measure(i)
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], got)
		}
	}
	return runs, nil
}

func spread(least, most any) string { return harness.Format(least) + " to " + harness.Format(most) }
