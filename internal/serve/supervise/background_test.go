package supervise

import (
	"testing"
	"time"

	"github.com/brim/brim/cgroup"
)

func TestHowManyBackgroundWorkers(t *testing.T) {
	// The workers may have 1,741 MiB between them, and memory is near the limit with 204 free.
	limits := cgroup.Limits{CPUs: 2, CPULimited: true, Memory: 2048 * mib}
	type moment struct {
		second, have, draining, wanted int
		eachMiB, freeMiB               int64
		single, changing               bool
	}
	for name, c := range map[string]struct {
		workers int // as given by the operator
		moments []moment
		want    action
		count   int
		why     string
	}{
		"none is wanted":              {0, []moment{{eachMiB: 100, freeMiB: 1700}}, nothing, 0, ""},
		"one for each CPU at most":    {0, []moment{{wanted: 8, eachMiB: 100, freeMiB: 1700}}, background, 2, ""},
		"one is idle":                 {0, []moment{{have: 2, wanted: 1, eachMiB: 100, freeMiB: 1500}}, background, 1, ""},
		"a fixed count":               {2, []moment{{wanted: 2, eachMiB: 100, freeMiB: 1700}}, nothing, 0, fewerFixed},
		"one process":                 {0, []moment{{wanted: 2, eachMiB: 100, freeMiB: 1700, single: true}}, nothing, 0, fewerSingle},
		"during a reload":             {0, []moment{{wanted: 2, eachMiB: 100, freeMiB: 1700, changing: true}}, nothing, 0, ""},
		"free memory for one":         {0, []moment{{wanted: 2, eachMiB: 100, freeMiB: 500}}, background, 1, fewerForMemory},
		"the plan has room for one":   {0, []moment{{wanted: 2, eachMiB: 350, freeMiB: 1300}}, background, 1, fewerForMemory},
		"the plan has room for none":  {0, []moment{{wanted: 2, eachMiB: 450, freeMiB: 1140}}, nothing, 0, fewerForMemory},
		"they may use what they took": {0, []moment{{have: 2, wanted: 2, eachMiB: 400, freeMiB: 300}}, nothing, 0, ""},
		"past the plan":               {0, []moment{{have: 2, wanted: 2, eachMiB: 440, freeMiB: 250}}, background, 1, fewerForMemory},
		"they go before others do":    {0, []moment{{have: 1, wanted: 2, eachMiB: 500, freeMiB: 150}}, background, 0, fewerForMemory},
		"no time to drain":            {0, []moment{{have: 1, wanted: 2, eachMiB: 100, freeMiB: 20}}, kill, 2, fewerForMemory},
		"killed before others are":    {0, []moment{{have: 1, wanted: 2, eachMiB: 670, freeMiB: 20}}, kill, 2, fewerForMemory},
		"not restarted after a kill": {0, []moment{
			{have: 1, wanted: 2, eachMiB: 100, freeMiB: 20}, {second: 1, have: 1, wanted: 2, eachMiB: 100, freeMiB: 1600},
		}, background, 0, fewerForMemory},
		"others are spared while one drains": {0, []moment{{draining: 1, wanted: 2, eachMiB: 630, freeMiB: 150}}, nothing, 0, fewerForMemory},
		"not back at once": {0, []moment{
			{have: 1, wanted: 2, eachMiB: 100, freeMiB: 150}, {second: 10, wanted: 2, eachMiB: 100, freeMiB: 1700},
		}, nothing, 0, fewerForMemory},
		"back later": {0, []moment{
			{have: 1, wanted: 2, eachMiB: 100, freeMiB: 150}, {second: 60, wanted: 2, eachMiB: 100, freeMiB: 1700},
		}, background, 2, ""},
	} {
		p := policy{plan: NewPlan(limits, Overrides{Jobs: true, Workers: c.workers})}
		var got action
		var count int
		for _, m := range c.moments {
			r := reading{
				now: time.Unix(int64(m.second), 0), slots: 2, backgroundSlots: m.have, backgroundWanted: m.wanted, single: m.single, changing: m.changing,
				memory: cgroup.Memory{Used: limits.Memory - m.freeMiB*mib, Limit: limits.Memory},
			}
			for i := range r.slots + m.have + m.draining {
				r.workers = append(r.workers, footprint{memory: m.eachMiB * mib, baseline: 50 * mib, serving: i < r.slots+m.have, background: i >= r.slots})
			}
			got, count = p.step(r)
		}
		if got != c.want || count != c.count || p.whyFewer != c.why {
			t.Errorf("%s: got action %d on %d, because %q; want %d on %d, because %q", name, got, count, p.whyFewer, c.want, c.count, c.why)
		}
	}
}

func TestABackgroundWorkerCountsAgainstTheAppOnlyForAConflict(t *testing.T) {
	for _, c := range []struct {
		background bool
		output     string
		want       bool
	}{
		{false, "SyntaxError: Unexpected token", true},
		{true, "SyntaxError: Unexpected token", false},
		{true, "Error: the database is locked", true},
	} {
		app := &release{dir: "/app"}
		s := &Supervisor{slots: []*worker{{release: app}}}
		err := &startError{output: c.output}
		s.blame(&worker{release: app, started: time.Now(), launch: launch{background: c.background}}, err)
		if err.blocked != c.want {
			t.Errorf("background %v, %q: blamed on the running worker: %v", c.background, c.output, err.blocked)
		}
	}
}
