package main

import (
	"context"
	"fmt"
	"time"

	"github.com/brim/brim/bench/internal/load"
	"github.com/brim/brim/bench/internal/peer"
)

const usualWindow = 5 * time.Second

// mixLoad is the CPU that the full mix asks for, as a multiple of capacity.
const mixLoad = float64(50*peer.CostlyCPU+100*peer.CheapCPU) / float64(peer.Workers*time.Second)

// mixAt returns the mix, scaled to this multiple of capacity.
func mixAt(multiple float64) []load.Flow {
	scale := multiple / mixLoad
	return []load.Flow{
		{Name: "costly", Visit: peer.Costly, Rate: 50 * scale},
		{Name: "cheap", Visit: peer.Cheap, Rate: 100 * scale},
		{Name: "waiting", Visit: peer.Waiting, Rate: 50 * scale},
	}
}

func (b *bench) mix(ctx context.Context) error {
	c := &contest{
		title:   "The mix at 3× capacity",
		flows:   mixAt(mixLoad),
		window:  b.window(usualWindow),
		maxconn: []int{4, 6, 8, 12, peer.Unlimited},
	}
	if err := b.hold(ctx, c, everyKind...); err != nil {
		return err
	}
	b.fullMix = c
	if brim, rival, ok := c.finalists(); ok {
		ratio, measured := goodputRatio(brim, rival)
		b.results.Add(c.title, "at least 2.5× the best peer's goodput", measured, ratio >= 2.5)
		costly := brim.routes[0].Goodput()
		b.results.Add(c.title, "at least 9 costly pages a second",
			sprintf("%v (%v: %v)", costly, rival.name, rival.routes[0].Goodput()), costly >= 9)
	}
	return nil
}

func goodputRatio(brim, rival trial) (ratio float64, measured string) {
	ratio = brim.all.Goodput() / rival.all.Goodput()
	return ratio, sprintf("%v×: %v a second against %v (%v)", ratio, brim.all.Goodput(), rival.all.Goodput(), rival.name)
}

// secondMix is a check on tuning, so never tune to it. It asks for 5.7 CPUs.
func (b *bench) secondMix(ctx context.Context) error {
	c := &contest{
		title: "A second mix at 3× capacity",
		flows: []load.Flow{
			{Name: "listing", Visit: load.Page("", "/listing?page=%d"), Rate: 12},
			{Name: "product", Visit: load.Page("", "/product/blue-kettle-%d"), Rate: 48},
			{Name: "suggest", Visit: load.Page("", "/suggest?q=item+%d"), Rate: 60},
			{Name: "api", Visit: load.Page("", "/api/v2/sessions/%d"), Rate: 90},
			{Name: "payment", Visit: load.Page("POST", "/payment/%d/confirm"), Rate: 10},
			{Name: "static", Visit: load.Page("", "/static/photo-%d.webp"), Rate: 80},
		},
		window:  b.window(usualWindow),
		maxconn: []int{4, 8, 16, 24, peer.Unlimited},
	}
	if err := b.hold(ctx, c, everyKind...); err != nil {
		return err
	}
	if brim, rival, ok := c.finalists(); ok {
		_, measured := goodputRatio(brim, rival)
		b.results.Note(c.title, measured)
	}
	return nil
}

// pageLoads are the multiples of capacity at which one kind of page is offered.
var pageLoads = []float64{2, 10}

func (b *bench) pageContest(app string, visit load.Visit, multiple, capacity float64, maxconn ...int) *contest {
	return &contest{
		title:   fmt.Sprintf("One %s page at %g× capacity", app, multiple),
		flows:   []load.Flow{{Visit: visit, Rate: multiple * capacity}},
		window:  b.window(usualWindow),
		maxconn: append(maxconn, peer.Unlimited),
	}
}

func (b *bench) judgePage(c *contest) {
	if brim, rival, ok := c.finalists(); ok {
		ratio, measured := goodputRatio(brim, rival)
		b.results.Add(c.title, "at least 0.95× the best peer's goodput", measured, ratio >= 0.95)
		ours, theirs := brim.all.Latency(50), rival.all.Latency(50)
		b.results.Add(c.title, "at most 0.333× its median latency",
			sprintf("%v×: %v against %v", float64(ours)/float64(theirs), ours, theirs), ours > 0 && 3*ours <= theirs)
	}
}

func (b *bench) page(ctx context.Context) error {
	for _, multiple := range pageLoads {
		c := b.pageContest("synthetic", peer.Costly, multiple, peer.Workers/peer.CostlyCPU.Seconds(), 1, 2)
		if err := b.hold(ctx, c, everyKind...); err != nil {
			return err
		}
		b.judgePage(c)
	}
	return nil
}

// nextWarmup is how long V8 takes to optimise the page.
const nextWarmup = 6 * time.Second

// next differs from page in that a server must be warmed, so each is kept for
// every load, and HAProxy's workers for its whole sweep.
func (b *bench) next(ctx context.Context) error {
	warmed := &contest{title: "Next.js at saturation"}
	var contests []*contest
	for _, first := range b.entrants(unlimited, everyKind...) {
		err := serve(ctx, first, peer.Next, func(server *peer.Server) error {
			load.Saturate(ctx, server.Addr, saturating, nextWarmup, peer.Product)
			full := saturate(ctx, server, saturating, 2*time.Second, peer.Product)
			warmed.record(first, full)
			capacity, err := full.all.Throughput(), full.all.Err()
			if err != nil {
				return err
			}
			for _, multiple := range pageLoads[len(contests):] {
				contests = append(contests, b.pageContest("Next.js", peer.Product, multiple, capacity, 1, 2, 4))
			}
			for _, c := range contests {
				for _, e := range b.entrants(b.sweep(c), first.kind) {
					if e.Proxy {
						err = server.Switch(ctx, e.Peer)
					} else {
						err = server.Settle(ctx)
					}
					if err != nil {
						return err
					}
					c.record(e, b.offer(ctx, server, c))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	warmed.print()
	b.judgeScaling(warmed)
	for _, c := range contests {
		c.print()
		b.judgePage(c)
	}
	return nil
}
