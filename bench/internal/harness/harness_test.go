package harness

import (
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

func start(t *testing.T, script string) *Process {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the harness needs /proc")
	}
	scratch = t.TempDir()
	p, err := Start(exec.Command("bash", "-c", script))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func TestTreeKeepsOrphansAndTheirCPU(t *testing.T) {
	// One orphan spins until the kernel ends it, after a second of CPU time.
	// Another starts a session of its own and stays.
	p := start(t, `(setsid sleep 600 &); ( (ulimit -t 1; while :; do :; done) & ) | cat; echo spun; exec sleep 600`)
	err := p.Await(t.Context(), "the spinner's end", func() bool {
		return strings.Contains(p.Output(), "spun") && len(p.PIDs()) == 2
	})
	if err != nil {
		t.Fatal(err)
	}
	pids, during, own := p.PIDs(), p.CPU(), p.OwnCPU()
	if p.Memory() == 0 || p.OwnPeakMemory() == 0 {
		t.Error("no memory was counted")
	}
	p.Stop()
	if after := p.CPU(); during < time.Second/2 || after < during || own > during/2 {
		t.Errorf("CPU: %v while running, %v afterwards, %v of its own", during, after, own)
	}
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d outlived Stop", pid)
		}
	}
}

func TestFailureQuotesOutput(t *testing.T) {
	err := start(t, "echo no $((6*7)) >&2; exit 3").Wait()
	if err == nil || !strings.Contains(err.Error(), "status 3\nno 42") {
		t.Errorf("got %v", err)
	}
}

func TestPercentile(t *testing.T) {
	for p, want := range map[float64]int{0: 1, 50: 2, 51: 3, 99: 4, 100: 4} {
		if got := Percentile([]int{4, 1, 3, 2}, p); got != want {
			t.Errorf("p%v = %d, want %d", p, got, want)
		}
	}
}

func TestTable(t *testing.T) {
	table := NewTable("Rate", "p50", "Met")
	table.Add(12345.6, 61234*time.Nanosecond, true)
	table.Add(0.12345, 1500*time.Millisecond, false)
	const want = `| Rate  | p50     | Met |
|-------|---------|-----|
| 12346 | 61.2 µs | yes |
| 0.123 | 1.50 s  | NO  |
`
	if got := table.String(); got != want {
		t.Errorf("got\n%s", got)
	}
}
