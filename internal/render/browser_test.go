package render

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/brim/brim/internal/testkit"
)

func (p *pool) currentBrowser() *browser {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// held starts a page that waits for its site. finish lets it go on, and returns
// how it ended.
func held(t *testing.T, r *Renderer) (finish func() error) {
	s, release, ended := newSite(t), make(chan struct{}), make(chan error, 1)
	s.HandleFunc("/held", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	page := s.page("/", `<script>fetch("/held").then(done)</script>`)
	go func() {
		result, err := r.render(t.Context(), Request{URL: page})
		if err == nil && (len(result.Degraded) > 0 || !strings.Contains(result.HTML, "DONE")) {
			err = fmt.Errorf("incomplete: %+v", result)
		}
		ended <- err
	}()
	s.await(t, "/held")
	return func() error {
		close(release)
		return <-ended
	}
}

func renderers(b *browser) (pids []int) {
	for _, pid := range b.process.Pids() {
		if cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(cmdline), "--type=renderer") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
}

func TestCrashedTabCostsOnlyItsPage(t *testing.T) {
	t.Parallel()
	needLinux(t)
	r := start(t, Config{})
	victim := held(t, r)
	pids := renderers(r.pool.currentBrowser())
	bystander := held(t, r)
	for _, pid := range pids {
		syscall.Kill(pid, syscall.SIGKILL) //nolint:errcheck // The victim's error shows that it worked.
	}
	if err := victim(); !errors.Is(err, errCrashed) {
		t.Errorf("the crashed page gave %v", err)
	}
	if err := bystander(); err != nil {
		t.Errorf("the other page gave %v", err)
	}
}

func TestEndlessLoopIsEnded(t *testing.T) {
	t.Parallel()
	needLinux(t)
	r, s := start(t, Config{Timeout: 2 * time.Second}), newSite(t)
	if _, err := r.render(t.Context(), Request{URL: s.page("/", "<script>for (;;);</script>")}); err == nil {
		t.Fatal("no error")
	}
	testkit.Eventually(t, "the looping process to end", func() bool { return len(renderers(r.pool.currentBrowser())) == 0 })
}

func TestDeadOrFrozenBrowserIsReplaced(t *testing.T) {
	t.Parallel()
	r := start(t, Config{commandTimeout: 6 * time.Second})
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		finish := held(t, r)
		b := r.pool.currentBrowser()
		b.process.Signal(signal)
		if finish() == nil {
			t.Errorf("a page survived signal %d", signal)
		}
		<-b.gone
	}
	if err := held(t, r)(); err != nil {
		t.Error(err)
	}
}

func TestBusyBrowserRetires(t *testing.T) {
	t.Parallel()
	needLinux(t)
	for name, cfg := range map[string]Config{"age": {BrowserAge: 2 * time.Second}, "memory": {BrowserMemory: 1}} {
		t.Run(name, func(t *testing.T) {
			r := start(t, cfg)
			old, err := r.pool.join(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			finish := held(t, r)
			r.pool.leave(old)
			testkit.Eventually(t, "retirement", func() bool { return r.pool.currentBrowser() != old })
			if err := held(t, r)(); err != nil {
				t.Errorf("a new page gave %v", err)
			}
			if err := finish(); err != nil {
				t.Errorf("the page in the old browser gave %v", err)
			}
			<-old.gone
		})
	}
}

func TestBrowserThatCannotStart(t *testing.T) {
	t.Parallel()
	broken := filepath.Join(t.TempDir(), "browser")
	if err := os.WriteFile(broken, []byte("#!/bin/sh\necho 'No usable sandbox!' >&2\nexit 1\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{broken: "--no-sandbox", broken + "-missing": "apt-get install chromium-headless-shell"} {
		_, err := New(t.Context(), Config{Browser: path})
		contains(t, fmt.Sprint(err), want)
	}
}

func TestBrowserGetsOnlyTheEnvironmentItNeeds(t *testing.T) {
	t.Setenv("DATABASE_URL", "postgres://secret")
	t.Setenv("TZ", "Europe/Oslo")
	browser := filepath.Join(t.TempDir(), "browser")
	if err := os.WriteFile(browser, []byte("#!/bin/sh\necho \"[$TZ][$DATABASE_URL]\" >&2\nexit 1\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	_, err := New(t.Context(), Config{Browser: browser})
	contains(t, fmt.Sprint(err), "[Europe/Oslo][]")
}
