package main

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/brim/brim/bench/internal/harness"
	"github.com/brim/brim/bench/internal/load"
	"github.com/brim/brim/bench/internal/peer"
)

const (
	capacity = peer.Workers * float64(time.Second) / float64(peer.CostlyCPU) // pages a second
	patience = 3 * time.Second

	newRate   = capacity / 3
	laterRate = capacity / 6
	feedRate  = 1
	regulars  = 6 // readers from before the flood

	// onset is left out of goodput, so that no server gains from its empty queue.
	onset = time.Second
)

// outcome is what one server made of one flood.
type outcome struct {
	fresh, later, feeds, fleet load.Tally
	unloaded                   time.Duration // a page's median latency before the flood
	goodput                    float64
}

func (o outcome) readers() load.Tally {
	return load.Sum([]load.Tally{o.fresh, o.later})
}

// audience is the readers who are in: the regulars, then those let in since.
type audience struct {
	site *site
	mu   sync.Mutex
	in   []*browser
}

func (a *audience) arrive(ctx context.Context, id int) load.Reply {
	b := a.site.newBrowser(true)
	reply := b.open(ctx, id)
	if reply.Outcome == load.Served {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.in = append(a.in, b)
	}
	return reply
}

// readOn loads a later page, half of the time for a regular.
func (a *audience) readOn(ctx context.Context, id int) load.Reply {
	a.mu.Lock()
	from := a.in[:regulars]
	if id%2 == 0 && len(a.in) > regulars {
		from = a.in[regulars:]
	}
	b := from[id/2%len(from)]
	a.mu.Unlock()
	return b.open(ctx, id)
}

// flood starts a server and floods it. Readers are counted from the flood's
// first instant, before any waiting room is open.
func flood(ctx context.Context, p peer.Peer, f fleet, window time.Duration) (o outcome, err error) {
	server, err := p.Start(ctx, peer.Synthetic)
	if err != nil {
		return o, err
	}
	defer server.Stop()
	s := &site{addr: server.Addr}
	a := &audience{site: s}

	var latencies []time.Duration
	for id := range regulars {
		start := time.Now()
		ctx, cancel := context.WithTimeout(ctx, patience)
		reply := a.arrive(ctx, id)
		cancel()
		if reply.Outcome != load.Served {
			return o, fmt.Errorf("%s did not serve a reader before the flood: status %d, %w", p.Name, reply.Status, reply.Err)
		}
		latencies = append(latencies, time.Since(start))
	}
	o.unloaded = harness.Percentile(latencies, 50)

	feed := func(ctx context.Context, id int) load.Reply {
		return s.get(ctx, s.newAddress(), id, "Accept: */*\r\n")
	}
	run := load.Start(ctx, s.addr, *seed,
		visit(a.arrive).flow(newRate), visit(a.readOn).flow(laterRate), visit(feed).flow(feedRate), f.start(s).flow(f.load*capacity))
	defer run.Stop()
	run.SleepUntil(onset)
	before, cpu, own, idle := s.answers.Load(), server.CPU(), harness.SelfCPU(), idleSeconds()
	tallies := run.Count(0, window)
	seconds := (run.Elapsed() - onset).Seconds()
	o.goodput = float64(s.answers.Load()-before) / seconds
	cpu = server.CPU().Sub(cpu)
	log.Printf("CPUs in use: workers %.2f, %s %.2f, load generator %.2f; idle %.2f",
		(cpu.Total-cpu.Front).Seconds()/seconds, p.Name, cpu.Front.Seconds()/seconds,
		(harness.SelfCPU()-own).Seconds()/seconds, (idleSeconds()-idle)/seconds)
	o.fresh, o.later, o.feeds, o.fleet = tallies[0], tallies[1], tallies[2], tallies[3]
	return o, nil
}

// idleSeconds tells workers that were left idle from workers that lost their
// CPUs to some other program.
func idleSeconds() float64 {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	stat, _ := fs.Stat()
	return stat.CPUTotal.Idle
}
