package commands

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/brim/brim/internal/testkit"
)

// spa is a site whose pages show what /api returns: the page's path and the
// site's version. While broken is set, /api fails for paths that begin /flaky.
type spa struct {
	*httptest.Server
	mux     *http.ServeMux
	version atomic.Int64
	broken  atomic.Bool

	mu    sync.Mutex
	loads map[string]int
}

func startSPA(t *testing.T) *spa {
	testkit.Need(t, "chromium-headless-shell", "chromium")
	s := &spa{mux: http.NewServeMux(), loads: map[string]int{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.loads[r.URL.Path]++
		s.mu.Unlock()
		s.mux.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!DOCTYPE html><body>shell<script>fetch("/api" + location.pathname).then((r) => r.text()).then((text) => document.body.append(text))</script>`)
	})
	s.mux.HandleFunc("/api/{path...}", func(w http.ResponseWriter, r *http.Request) {
		switch path := r.PathValue("path"); {
		case path == "hang":
			<-r.Context().Done()
		case strings.HasPrefix(path, "flaky") && s.broken.Load():
			http.Error(w, "", http.StatusInternalServerError)
		default:
			fmt.Fprintf(w, "[%s v%d]", path, s.version.Load())
		}
	})
	s.mux.HandleFunc("/moved", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("to"), http.StatusMovedPermanently)
	})
	s.mux.HandleFunc("/missing", http.NotFound)
	return s
}

func (s *spa) loaded(path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loads[path]
}

// finished runs brim to its end, and checks its exit status.
func finished(t *testing.T, status int, args ...string) *testkit.Process {
	t.Helper()
	p := testkit.Brim(t, args...)
	if got := p.Wait(); got != status {
		t.Fatalf("exit status %d, want %d", got, status)
	}
	return p
}

func mentions(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestRenderPrintsAPageAfterARetry(t *testing.T) {
	t.Parallel()
	site := startSPA(t)
	site.mux.HandleFunc("/busy", func(w http.ResponseWriter, r *http.Request) {
		if site.loaded("/busy") == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		http.Redirect(w, r, "/page", http.StatusFound)
	})
	html := finished(t, 0, "render", site.URL+"/busy").Stdout.String()
	if want := `<!DOCTYPE html><html><head><meta charset="utf-8"></head><body>shell[page v0]</body></html>` + "\n"; html != want {
		t.Errorf("got %s", html)
	}
}

func TestRenderWritesASitemapAndResumes(t *testing.T) {
	t.Parallel()
	site, out := startSPA(t), t.TempDir()
	site.broken.Store(true)
	site.mux.HandleFunc("/sitemap.xml", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<urlset>")
		for _, path := range []string{"/", "/a", "/a", "/a/b", "/flaky"} {
			fmt.Fprintf(w, "<url><loc>%s</loc></url>", site.URL+path)
		}
		fmt.Fprint(w, "</urlset>")
	})
	expect := func(want ...string) {
		t.Helper()
		var got []string
		dirs, _ := filepath.Glob(filepath.Join(out, "*"))
		fs.WalkDir(os.DirFS(dirs[0]), ".", func(name string, entry fs.DirEntry, _ error) error { //nolint:errcheck // A missing file fails the test.
			if html, _ := os.ReadFile(filepath.Join(dirs[0], name)); !entry.IsDir() {
				page, _, _ := strings.Cut(string(html), "</body>")
				_, body, _ := strings.Cut(page, "shell")
				got = append(got, name+" "+strings.TrimSpace(body))
			}
			return nil
		})
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	args := []string{"render", "--from", site.URL + "/sitemap.xml", "--out", out, "--max-attempts=2", "--json"}

	stderr := finished(t, 1, append(args, site.URL+"/missing", "ftp://nowhere")...).Stderr.String()
	mentions(t, stderr, "2 of 5 jobs failed", "/flaky: degraded: "+site.URL+"/api/flaky failed: status 500",
		"/missing: the page's status is 404", `"ftp://nowhere" is not a web address`)
	expect("a/b.html [a/b v0]", "a.html [a v0]", "flaky.html.degraded ", "index.html [ v0]")
	if flaky, missing := site.loaded("/flaky"), site.loaded("/missing"); flaky != 2 || missing != 1 {
		t.Errorf("the degraded page was tried %d times, and the missing one %d", flaky, missing)
	}

	site.broken.Store(false)
	site.version.Store(1)
	var result struct {
		URL, File string
		Status    int
		Indexable bool
	}
	// With --resume only the page that failed is rendered, but each has its line.
	lines := finished(t, 0, append(args, "--resume")...).Stdout.String()
	flakyLine := regexp.MustCompile(`.*/flaky.*`).FindString(lines)
	if err := json.Unmarshal([]byte(flakyLine), &result); err != nil || strings.Count(lines, "\n") != 4 {
		t.Fatalf("got %s: %v", lines, err)
	}
	if result.URL != site.URL+"/flaky" || result.Status != 200 || !result.Indexable || filepath.Base(result.File) != "flaky.html" {
		t.Errorf("got %+v", result)
	}
	expect("a/b.html [a/b v0]", "a.html [a v0]", "flaky.html [flaky v1]", "index.html [ v0]")

	// That run has finished, so the next renders every page. One of them is now gone.
	site.mux.HandleFunc("/a", func(w http.ResponseWriter, r *http.Request) {
		if site.version.Load() == 1 {
			http.NotFound(w, r)
		} else {
			http.Redirect(w, r, "/page", http.StatusFound)
		}
	})
	finished(t, 1, args...)
	expect("a/b.html [a/b v1]", "flaky.html [flaky v1]", "index.html [ v1]")

	// A page whose file has been deleted is not done.
	site.version.Store(2)
	index, _ := filepath.Glob(filepath.Join(out, "*", "index.html"))
	if err := os.Remove(index[0]); err != nil {
		t.Fatal(err)
	}
	finished(t, 0, append(args, "--resume")...)
	expect("a/b.html [a/b v1]", "a.html [page v2]", "flaky.html [flaky v1]", "index.html [ v2]")

	// After a run with no failures, --resume renders only the pages that have no file.
	site.version.Store(3)
	if err := os.Remove(index[0]); err != nil {
		t.Fatal(err)
	}
	finished(t, 0, append(args, "--resume")...)
	expect("a/b.html [a/b v1]", "a.html [page v2]", "flaky.html [flaky v1]", "index.html [ v3]")
}

func TestRenderKeepsItsFilesThroughMaintenance(t *testing.T) {
	t.Parallel()
	site, out := startSPA(t), t.TempDir()
	site.mux.Handle("/always", http.RedirectHandler("/en", http.StatusFound))
	site.mux.Handle("/old-name", http.RedirectHandler("/shop", http.StatusMovedPermanently))
	site.mux.HandleFunc("/shop", func(w http.ResponseWriter, r *http.Request) {
		if site.broken.Load() {
			http.Redirect(w, r, "/maintenance", http.StatusFound)
		} else {
			fmt.Fprint(w, "<!DOCTYPE html>our goods")
		}
	})
	args := []string{"render", "--out", out, site.URL + "/always", site.URL + "/old-name", site.URL + "/shop"}
	finished(t, 0, args...)
	dirs, _ := filepath.Glob(filepath.Join(out, "*"))
	file := func(name string) string {
		html, _ := os.ReadFile(filepath.Join(dirs[0], name)) // A missing file mentions nothing.
		return string(html)
	}

	site.broken.Store(true)
	site.version.Store(1)
	mentions(t, finished(t, 1, args...).Stderr.String(), "2 of 3 jobs failed", "/maintenance may be an outage")
	mentions(t, file("shop.html"), "our goods")
	mentions(t, file("old-name.html"), "our goods")
	mentions(t, file("shop.html.degraded"), "[maintenance v1]")
	mentions(t, file("always.html"), "[en v1]")

	// The operator means the change for one of the two.
	if err := os.Remove(filepath.Join(dirs[0], "shop.html")); err != nil {
		t.Fatal(err)
	}
	mentions(t, finished(t, 1, append(args, "--resume")...).Stderr.String(), "1 of 3 jobs failed")
	mentions(t, file("shop.html"), "[maintenance v1]")
}

func TestRenderLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		site, temp := startSPA(t), t.TempDir()
		leftovers := func() (found []string) {
			commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			for _, name := range commands {
				if command, _ := os.ReadFile(name); strings.Contains(string(command), temp) {
					found = append(found, name)
				}
			}
			files, _ := filepath.Glob(filepath.Join(temp, "*"))
			return append(found, files...)
		}
		cmd := exec.Command(testkit.Binary(t), "render", "--drain-timeout=0", site.URL+"/hang")
		cmd.Env = append(os.Environ(), "TMPDIR="+temp)
		p := testkit.Start(t, cmd)
		testkit.Eventually(t, "the page to start", func() bool { return site.loaded("/api/hang") > 0 })
		if found := leftovers(); len(found) < 4 {
			t.Fatalf("a running browser shows only as %q", found)
		}
		p.Signal(signal)
		p.Wait()
		if found := leftovers(); signal == syscall.SIGTERM && len(found) > 0 {
			t.Errorf("left behind: %q", found)
		}
		testkit.Eventually(t, "the browser and its profile to go", func() bool { return len(leftovers()) == 0 })
	}
}
