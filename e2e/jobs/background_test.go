package jobs

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/brim/brim/internal/ops/status"
	"github.com/brim/brim/internal/testkit"
	"github.com/brim/brim/queue"
)

// spin adds jobs that each keep a worker's event loop for that much CPU time.
func (s *site) spin(count int, milliseconds string) {
	s.t.Helper()
	jobs := slices.Repeat([]queue.NewJob{{Payload: []byte(milliseconds)}}, count)
	_, err := s.hub().Enqueue(s.t.Context(), "spins", jobs...)
	s.check(err)
}

// awaitBackground returns the process id of the first background worker, once that is
// not the one given and has run a job. Meanwhile it reads pages, which must never go there.
func (s *site) awaitBackground(other int) (pid int) {
	s.t.Helper()
	var servedBy []string
	testkit.Eventually(s.t, "a job in a new background worker", func() bool {
		servedBy = append(servedBy, s.get("/"))
		var report status.Report
		s.check(json.Unmarshal([]byte(s.shell("status", "--json")), &report))
		i := slices.IndexFunc(report.Serve.Workers, func(w status.WebWorker) bool { return w.Background && w.Index == 1000 && w.State == "ready" })
		if i >= 0 {
			pid = report.Serve.Workers[i].Pid
		}
		return i >= 0 && pid != other && strings.Contains(s.brim.Stdout.String(), fmt.Sprintf("spinning in %d ", pid))
	})
	for range 10 {
		servedBy = append(servedBy, s.get("/"))
	}
	if slices.Contains(servedBy, fmt.Sprint(pid)) {
		s.t.Error("a background worker served a page")
	}
	return pid
}

// It is not parallel, since it keeps the CPUs busy.
func TestLongJobsMoveToTheBackground(t *testing.T) {
	// Beside other tests a worker at the lowest priority might never run, so this nice(1)
	// only says what it was asked for.
	dir := t.TempDir()
	s := newSite(t, "PATH="+dir+":"+os.Getenv("PATH"))
	s.check(os.WriteFile(filepath.Join(dir, "nice"), []byte("#!/bin/sh\nexport NICENESS=$2; shift 2; exec \"$@\"\n"), 0o700))
	s.serve("--jobs=spins=/jobs/spin")
	s.spin(1000, "20")
	s.spin(1000, "20")
	first := s.awaitBackground(0)
	s.want("the app's output", s.brim.Stdout.String(), fmt.Sprintf("spinning in %d at a niceness of 19", first))
	s.want("the status", s.shell("status"), "more in the background")

	s.check(syscall.Kill(first, syscall.SIGKILL))
	second := s.awaitBackground(first)
	s.shell("reload")
	third := s.awaitBackground(second)
	testkit.Eventually(t, "the old background worker to end", func() bool { return syscall.Kill(second, 0) != nil })

	s.brim.Signal(syscall.SIGTERM)
	if status := s.brim.Wait(); status != 0 || syscall.Kill(third, 0) == nil {
		t.Errorf("brim's exit status is %d, or its background worker outlived it", status)
	}
}

func TestAJobThatComputesIsNoHangUntilItTimesOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// The job lasts for longer than even a server with a pool of threads may be silent.
	s.serve("--workers=1", "--jobs=spins=/jobs/spin", "--hang-timeout=2s", "--job-timeout=10s")
	hung := s.get("/")
	_, err := s.hub().Enqueue(t.Context(), "spins", queue.NewJob{Payload: []byte("for ever"), MaxAttempts: 1})
	s.check(err)

	s.brim.AwaitOutput("stopped responding", 1)
	s.brim.AwaitOutput("timed out after 10s", 1) // A job whose worker was killed first would fail otherwise.
	if s.get("/") == hung {
		t.Error("the hung worker was not replaced")
	}
}
