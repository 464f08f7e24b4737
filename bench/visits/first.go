package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/brim/brim/bench/internal/harness"
	"github.com/brim/brim/bench/internal/load"
	"github.com/brim/brim/bench/internal/peer"
)

// framework is an app to which first visits are made.
type framework struct {
	scenario, name string
	app            peer.App
	build          func(context.Context) error
	assets, prefix string // the build's directory of assets, and the path at which it is served
}

var frameworks = []framework{
	{"next", "Next.js", peer.Next, peer.BuildNext, "bench/apps/next/.next/static", "/_next/static/"},
	{"nuxt", "Nuxt", peer.Nuxt, peer.BuildNuxt, "bench/apps/nuxt/.output/public", "/"},
}

func (f framework) overloadScenario() string { return f.scenario + "-overload" }

func (b *bench) wants(f framework) bool {
	return b.only.Has(f.scenario) || b.only.Has(f.overloadScenario())
}

const (
	// visitors is enough to keep two workers busy, and too few to overload them.
	visitors = 8

	// workerWarmup lets V8 optimise the page, and cacheWarmup lets a proxy store the assets.
	workerWarmup = 9 * time.Second
	cacheWarmup  = time.Second / 2

	overloadMultiple = 3
	visitPatience    = 2 * time.Second
)

// lineup is the servers of first visits, by their part in the comparisons.
type lineup struct {
	brim, shedding entrant
	plain, caching field
}

func (l lineup) peers() field  { return slices.Concat(l.plain, l.caching) }
func (l lineup) judged() field { return append(field{l.brim}, l.peers()...) }

// firstVisits measures capacity, and then overload, whose rate follows from it.
func (b *bench) firstVisits(ctx context.Context, f framework) error {
	all, err := enter(ctx, f.app, peer.Brim(), peer.PM2, peer.Cluster, varnish, cachingNginx, sheddingNginx)
	if err != nil {
		return err
	}
	defer all.stop()
	l := lineup{brim: all[0], plain: all[1:3], caching: all[3:5], shedding: all[5]}

	assets, err := learnSite(ctx, l.plain[0].Addr, os.DirFS(harness.Path(f.assets)), f.prefix)
	if err != nil {
		return err
	}
	visit := fromNewcomers(assets.visit)
	for _, e := range all {
		// Varnish and both nginx servers share their workers, and so share one warm-up.
		warmup := workerWarmup
		switch e.name {
		case varnish.Name:
			warmup -= 2 * cacheWarmup
		case cachingNginx.Name, sheddingNginx.Name:
			warmup = cacheWarmup
		}
		log.Printf("%s: warming %s", f.name, e.name)
		if warm := load.Saturate(ctx, e.Addr, visitors, b.length(warmup), visit); warm.Count(load.Served) == 0 {
			return errors.Join(fmt.Errorf("%s served no whole visit in its warm-up", e.name), warm.Err())
		}
	}
	title := fmt.Sprintf("First visits to %s (a page and %d assets)", f.name, len(assets))
	capacity, err := b.capacity(ctx, title, l, visit)
	if err != nil || !b.only.Has(f.overloadScenario()) {
		return err
	}
	best := capacity.fastest(l.peers()).name
	rate := overloadMultiple * capacity[best].median(trial.Throughput)
	title = fmt.Sprintf("First visits to %s at %s a second, %d× the capacity of %s", f.name, harness.Format(rate), overloadMultiple, best)
	return b.overload(ctx, title, l, load.Flow{Visit: visit, Rate: rate, Patience: visitPatience})
}

func (b *bench) capacity(ctx context.Context, title string, l lineup, visit load.Visit) (scores, error) {
	s := scores{}
	err := s.play(ctx, title, l.judged(), b.rounds(4), func(e entrant) trial {
		return saturate(ctx, e, visitors, b.length(2*time.Second), visit)
	})
	if err != nil {
		return nil, err
	}
	table := harness.NewTable("Server", "Visits a second", "KB a visit", "CPU ms a visit", "Generator, % of CPU", "Not served")
	for _, e := range l.judged() {
		own := s[e.name]
		table.Add(e.name, own.spread(trial.Throughput), own.median(trial.kilobytes), own.spread(trial.serverMillis),
			own.median(trial.generatorShare), own.unserved())
	}
	printTable(title, table)
	b.judgeVisits(title, s, l.brim, s.fastest(l.plain), "the better of pm2 and node:cluster")
	b.judgeVisits(title, s, l.brim, s.fastest(l.caching), "the better of Varnish and nginx")
	return s, nil
}

func (b *bench) judgeVisits(title string, s scores, brim, rival entrant, whom string) {
	b.results.Add(title+", against "+whom, s.compare(brim.name, rival.name, trial.Throughput, "visits a second"))
}

func (b *bench) overload(ctx context.Context, title string, l lineup, flow load.Flow) error {
	s := scores{}
	// The first visits meet empty queues, so they are not counted.
	leadIn, window := b.length(visitPatience), b.length(2*time.Second)
	offer := func(e entrant) trial {
		round := uint64(len(s[e.name]))
		run := load.Start(ctx, e.Addr, b.seed+round, flow)
		defer run.Stop()
		return trial{Tally: run.Count(leadIn, leadIn+window)[0]}
	}
	all := append(l.judged(), l.shedding)
	if err := s.play(ctx, title, all, 1, offer); err != nil {
		return err
	}
	// A peer with no limit takes longer to work off a trial than to run it. So only
	// the best goes on, and only if more rounds could change the verdict.
	const hopeless = 4
	finalists, rival := field{l.brim, l.shedding}, s.fastest(l.peers())
	if hopeless*s[rival.name].count(load.Served) >= s[l.brim.name].count(load.Served) {
		finalists = append(finalists, rival)
	}
	if err := s.play(ctx, title, finalists, b.rounds(3)-1, offer); err != nil {
		return err
	}
	table := harness.NewTable("Server", "Rounds", "Whole within 2 s, a second", "Median ms", "Whole", "Refused", "Too late", "Failed")
	for _, e := range all {
		own := s[e.name]
		table.Add(e.name, len(own), own.spread(trial.Throughput), own.spread(trial.medianMillis),
			own.count(load.Served), own.count(load.Refused), own.count(load.Left), own.count(load.Failed))
	}
	printTable(title, table)
	b.judgeVisits(title, s, l.brim, s.fastest(l.peers()), "the best peer with no tuned limit")
	words := s.compare(l.brim.name, l.shedding.name, trial.Throughput, "visits a second")
	b.results.Add(title, words)
	return nil
}
