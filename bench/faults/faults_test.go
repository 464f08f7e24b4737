package main

import (
	"maps"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/brim/brim/queue"
)

// TestShortForm runs the suite by its one command, which builds brim afresh.
func TestShortForm(t *testing.T) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("the suite needs Linux, and most of a minute")
	}
	cmd := exec.Command("../run", "faults", "-seed", "1")
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
}

// TestCheck covers what the planted bugs do not: the rules that are a second way
// to find a breach, and what the checker must allow.
func TestCheck(t *testing.T) {
	a, b, c, unacknowledged := chunk(0, 0), chunk(0, 1), chunk(1, 0), chunk(1, 1)
	done := jobState{ID: 1, Payload: "x 0 0", State: queue.Done, Stream: "_jobs/faults/1/2", Output: "begin x\nend x\n"}
	stored := func(data string) func(*history) {
		return func(h *history) { h.Final.Streams["s"], h.Readers = data, nil }
	}
	for _, test := range []struct {
		name   string
		change func(*history)
		want   []breach
	}{
		{"nothing wrong", func(*history) {}, nil},
		{"an unacknowledged chunk is stored", stored(a + b + c + unacknowledged), nil},
		{"writers that overlapped change places", stored(a + c + b), nil},
		{"a later writer comes first", stored(c + a + b), []breach{chunkReordered}},
		{"the tail is lost", stored(a + b), []breach{chunkLost}},
		{"a chunk is torn", stored(a + b + c + unacknowledged[:4]), []breach{garbled}},
		{"a reader is ended early", func(h *history) { h.Readers[0].Ended = true }, []breach{chunkLost}},
		{"a reader sees another order", func(h *history) { h.Readers[0].Batches = []string{a, c} }, []breach{vanished}},
		{"a reader sees an uncommitted chunk", func(h *history) {
			h.Readers[0].Batches = []string{a, b, c, unacknowledged}
		}, []breach{vanished}},
		{"a done job comes undone", func(h *history) { h.Final.Jobs[0].State = queue.Failed }, []breach{jobLost, vanished}},
		{"a job is done before its output", func(h *history) { h.Sightings[0].Output = "begin x\n" }, []breach{partialOutput, vanished}},
		{"a stale success is accepted", func(h *history) { h.Completions[1] = []string{"1-a"} }, []breach{completedTwice}},
		{"an enqueue is stored twice", func(h *history) {
			h.Final.Jobs = append(h.Final.Jobs, done)
			h.Final.Jobs[1].ID = 2
		}, []breach{completedTwice}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := &history{
				Writers: []*writerLog{
					{"s", []time.Duration{1, 3}, []time.Duration{2, 6}},
					{"s", []time.Duration{4, 7}, []time.Duration{5}},
				},
				Readers:     []*readerLog{{Stream: "s", Batches: []string{a, b}}},
				Enqueued:    map[string]int64{done.Payload: 1},
				Completions: map[int64][]string{1: {"2-a"}},
				Sightings:   []jobState{done},
				Final:       &finalState{map[string]string{"s": a + b + c}, []jobState{done}},
			}
			test.change(h)
			if found := h.check(); !slices.Equal(slices.Sorted(maps.Keys(found)), test.want) {
				t.Errorf("found %v, want %v", found, test.want)
			}
		})
	}
}
