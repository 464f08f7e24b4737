// Streams measures brim hub beside the protocol's reference server and Redis.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"time"

	"github.com/brim/brim/bench/internal/harness"
	"github.com/brim/brim/bench/internal/streamload"
)

var (
	only     = harness.Only("the `parts` to run", "appends", "writer", "tokens", "readers", "resume", "kills")
	duration = flag.Duration("duration", 3*time.Second, "how long each throughput load runs, each time")
	repeats  = flag.Int("repeats", 3, "how many times each append load runs; the median counts")
	rounds   = flag.Int("rounds", 200, "how many times the hub is killed")
	store    = flag.String("store", "", "measure a hub on this postgres:// `URL` instead of SQLite")
)

var parts = map[string]func(context.Context, *harness.Figures) error{
	"appends": appends, "writer": writerLoop, "tokens": tokens, "readers": readers, "resume": resume, "kills": kills,
}

func main() { harness.Main(prepare, run) }

func prepare(ctx context.Context) error {
	return errors.Join(harness.Install(ctx, "redis-server=redis-server"), streamload.PrepareReference(ctx))
}

func run(ctx context.Context) error { return only.Run(ctx, parts) }

const brim, reference, redis = "brim", "reference", "Redis"

// withServer gives each measurement a new server, with nothing else running.
func withServer[T any](ctx context.Context, name string, measure func(addr string) (T, error)) (result T, err error) {
	server, err := map[string]func(context.Context) (streamload.Server, error){
		brim:      func(ctx context.Context) (streamload.Server, error) { return streamload.StartHub(ctx, *store) },
		reference: streamload.StartReference,
		redis:     streamload.StartRedis,
	}[name](ctx)
	if err != nil {
		return result, err
	}
	defer server.Stop()
	return measure(server.Addr)
}

func appends(ctx context.Context, results *harness.Figures) error {
	type load struct {
		server           string
		writers, streams int
		producers        bool
	}
	loads := []load{
		{brim, 1, 1, false}, {reference, 1, 1, false}, {redis, 1, 1, false},
		{brim, 64, 64, false}, {reference, 64, 64, false}, {redis, 64, 64, false},
		{brim, 512, 512, false}, {brim, 64, 20000, false}, {brim, 64, 64, true},
	}
	// The loads take turns, so that a slow spell of the disk falls on them all.
	runs := map[load][]streamload.Throughput{}
	for range *repeats {
		for _, l := range loads {
			got, err := withServer(ctx, l.server, func(addr string) (streamload.Throughput, error) {
				a := streamload.Appends{Addrs: []string{addr}, Writers: l.writers, Streams: l.streams, Producers: l.producers, Duration: *duration}
				if l.server == redis {
					return a.RunOnRedis()
				}
				return a.Run()
			})
			if err != nil {
				return fmt.Errorf("%+v: %w", l, err)
			}
			runs[l] = append(runs[l], got)
		}
	}
	table := harness.NewTable("Server", "Writers", "Streams", "Appends a second", "Slowest and fastest run", "p50", "p99")
	median := make([]streamload.Throughput, len(loads))
	for i, l := range loads {
		all := slices.SortedFunc(slices.Values(runs[l]), func(a, b streamload.Throughput) int { return int(a.Rate - b.Rate) })
		median[i] = all[len(all)/2]
		if l.producers {
			l.server += ", idempotent producers"
		}
		spread := harness.Format(all[0].Rate) + " to " + harness.Format(all[len(all)-1].Rate)
		table.Add(l.server, l.writers, l.streams, median[i].Rate, spread, median[i].P50, median[i].P99)
	}
	fmt.Println(table)

	one, refOne, many, refMany, more, spread := median[0], median[1], median[3], median[4], median[6], median[7]
	results.Ratio("64 writers: rate against the reference's", many.Rate/refMany.Rate)
	results.Ratio("64 writers: the reference's p99 against brim's", float64(refMany.P99)/float64(many.P99))
	results.Ratio("512 writers: rate against 64 writers'", more.Rate/many.Rate)
	results.Ratio("20,000 streams: rate against 64 streams'", spread.Rate/many.Rate)
	results.Ratio("One writer: rate against the reference's", one.Rate/refOne.Rate)
	return nil
}
