package cli

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/brim/brim/admission"
	"github.com/brim/brim/queue"
)

func TestReadLines(t *testing.T) {
	for name, text := range map[string]string{
		"clean":        "é a\n b\n",
		"no last end":  "é a\n b",
		"CRLF":         "é a\r\n b\r\n",
		"CR":           "é a\r b\r",
		"blank rows":   "\n\né a\n \t\n b\n\n",
		"UTF-8 mark":   "\ufeffé a\n b\n",
		"UTF-16, mark": "\xff\xfe\xe9\x00 \x00a\x00\r\x00\n\x00 \x00b\x00",
	} {
		var got []string
		for line, err := range readLines(iotest.OneByteReader(strings.NewReader(text))) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, string(line))
		}
		if want := []string{"é a", " b"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestReadLinesKeepsBytesUpToTheLimit(t *testing.T) {
	longest := strings.Repeat("\xe9", queue.MaxPayload)
	var got []string
	var last error
	for line, err := range readLines(strings.NewReader(longest + "\r\n" + longest + "x\n")) {
		got, last = append(got, string(line)), err
	}
	if len(got) != 2 || got[0] != longest || last == nil || !strings.Contains(last.Error(), "job 2 is longer than 1.0 MiB") {
		t.Errorf("got %d lines, then %v", len(got), last)
	}
}

func TestProgressLine(t *testing.T) {
	stats := queue.WorkerStats{Done: 990, Failed: 10, Admission: admission.Stats{
		Running: 4, Limit: 5, Reading: admission.Reading{Signal: admission.Pressure, Pressure: 81.4},
	}}
	for total, want := range map[int64]string{
		0:    "990 done · 10 failed · 4 running, limit 5 · pressure 81%",
		4000: "████░░░░░░░░░░░░ 1,000/4,000 · 3m0s left · 10 failed · 4 running, limit 5 · pressure 81%",
	} {
		if got := progressLine(stats, total, time.Minute); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
