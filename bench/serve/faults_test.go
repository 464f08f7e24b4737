package main

import (
	"testing"

	"github.com/brim/brim/bench/internal/load"
)

func TestBlame(t *testing.T) {
	const victim, survivor = 1, 2
	d := death{pid: victim, signalled: 100, gone: 110}
	for name, test := range map[string]struct {
		sample  load.Sample
		readers []int
		want    [3]int
	}{
		"retried":             {load.Sample{Due: 90, Latency: 50, Outcome: load.Served}, []int{victim, survivor}, [3]int{}},
		"inside":              {load.Sample{Due: 90, Latency: 20, Outcome: load.Failed}, []int{victim}, [3]int{1, 0, 0}},
		"sent as it died":     {load.Sample{Due: 105, Latency: 5, Outcome: load.Failed}, nil, [3]int{0, 1, 0}},
		"sent after it died":  {load.Sample{Due: 111, Latency: 5, Outcome: load.Failed}, nil, [3]int{0, 0, 1}},
		"failed before":       {load.Sample{Due: 50, Latency: 5, Outcome: load.Failed}, []int{victim}, [3]int{0, 0, 1}},
		"inside the survivor": {load.Sample{Due: 90, Latency: 20, Outcome: load.Failed}, []int{survivor}, [3]int{0, 0, 1}},
		"refused":             {load.Sample{Due: 105, Latency: 5, Outcome: load.Refused}, nil, [3]int{0, 0, 1}},
	} {
		read, unread, others := d.blame([]load.Sample{test.sample}, map[int][]int{0: test.readers})
		if got := [3]int{read, unread, others}; got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
