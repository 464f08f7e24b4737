// Scrape floods brim and its peers with fleets of scrapers, and counts the
// pages that real readers still get.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/brim/brim/bench/internal/harness"
	"github.com/brim/brim/bench/internal/load"
	"github.com/brim/brim/bench/internal/peer"
)

var (
	only       = harness.Only("the `loads` to run", loadNames()...)
	window     = flag.Duration("window", 12*time.Second, "how long readers arrive at brim")
	peerWindow = flag.Duration("peer-window", 3*time.Second, "how long they arrive at each peer; 0 leaves the peers out")
	seed       = flag.Uint64("seed", 5, "seed of the arrivals; with the default, new readers come within 2% of their stated rate")
)

var peers = []peer.Peer{peer.Cluster, peer.HAProxy(2), nginx}

func loadNames() (names []string) {
	for _, f := range fleets {
		names = append(names, f.name)
	}
	return append(names, "refusals")
}

func main() {
	harness.Main(func(ctx context.Context) error {
		return harness.Install(ctx, "node=nodejs", "haproxy=haproxy", "nginx=nginx-light", "taskset=util-linux")
	}, run)
}

func run(ctx context.Context) error {
	var results harness.Figures
	table := harness.NewTable("Fleet", "Server", "New readers", "Later pages", "Later p50", "Later p95", "Feed readers", "Fleet's pages", "Goodput/s")
	for _, f := range fleets {
		if only.Has(f.name) {
			if err := compare(ctx, f, table, &results); err != nil {
				return err
			}
		}
	}
	if only.Has("refusals") {
		if err := refusals(ctx, &results); err != nil {
			return err
		}
	}
	fmt.Printf("%s\n%s", table, &results)
	return nil
}

// compare floods brim, then each peer, with one fleet.
func compare(ctx context.Context, f fleet, table *harness.Table, results *harness.Figures) error {
	measure := func(p peer.Peer, window time.Duration) (outcome, error) {
		log.Printf("%s: %s", f.title, p.Name)
		o, err := flood(ctx, p, f, window)
		if all := load.Sum([]load.Tally{o.fresh, o.later, o.feeds, o.fleet}); all.Err() != nil {
			log.Printf("%d visits failed; the first: %v", all.Count(load.Failed), all.Err())
		}
		table.Add(f.title, p.Name, fraction(o.fresh), fraction(o.later), o.later.Latency(50), o.later.Latency(95),
			fraction(o.feeds), fmt.Sprintf("%.1f%%", percent(o.fleet)), o.goodput)
		return o, err
	}
	brim, err := measure(peer.Brim(), *window)
	if err != nil || f.brimAlone {
		return err
	}
	results.Add(f.title+": readers' pages", fmt.Sprintf("%.1f%%", percent(brim.readers())))
	results.Add(f.title+": later pages' median", fmt.Sprintf("%.2f× the %s that they take with no flood",
		float64(brim.later.Latency(50))/float64(brim.unloaded), harness.Format(brim.unloaded)))
	if *peerWindow == 0 {
		return nil
	}
	best := 0.0
	for _, p := range peers {
		o, err := measure(p, *peerWindow)
		if err != nil {
			return err
		}
		best = max(best, o.goodput)
	}
	results.Add(f.title+": goodput", fmt.Sprintf("%.0f%% of the best peer's", 100*brim.goodput/best))
	return nil
}

func percent(t load.Tally) float64 {
	return 100 * float64(t.Count(load.Served)) / float64(len(t.Samples))
}

func fraction(t load.Tally) string {
	return fmt.Sprintf("%d of %d", t.Count(load.Served), len(t.Samples))
}
