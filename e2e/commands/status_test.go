package commands

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/brim/brim/internal/ops/status"
	"github.com/brim/brim/internal/testkit"
)

const markup = `<img src=x onerror=alert(1)>`

// watched is a brim with an admin port and a run directory of its own.
type watched struct {
	*testkit.Process
	t                  *testing.T
	admin, dir, listen string
}

// startWatched adds the flags after the command, and replaces ADDR with a free one.
func startWatched(t *testing.T, command string, args ...string) *watched {
	w := &watched{t: t, admin: "http://" + testkit.FreeAddr(t), dir: testkit.RunDir(t), listen: testkit.FreeAddr(t)}
	if i := slices.Index(args, "ADDR"); i >= 0 {
		args[i] = w.listen
	}
	port := strings.TrimPrefix(w.admin, "http://127.0.0.1:")
	w.Process = testkit.Brim(t, append([]string{command, "--admin", port, "--run-dir", w.dir}, args...)...)
	w.AwaitOutput(`"url":"`+w.admin, 1) // a bare port is on loopback
	return w
}

func (w *watched) get(path string, want int) string { return crawl(w.t, "test", w.admin+path, want) }

func (w *watched) ask(exit int, args ...string) string {
	w.t.Helper()
	p := finished(w.t, exit, append(args, "--run-dir", w.dir)...)
	return p.Stdout.String() + p.Stderr.String()
}

func (w *watched) await(what string, done func(*status.Report) bool) {
	w.t.Helper()
	testkit.Eventually(w.t, what, func() bool {
		var report status.Report
		_, body, _ := strings.Cut(w.get("/status.json", 200), "\r\n{")
		if err := json.Unmarshal([]byte("{"+body), &report); err != nil {
			w.t.Fatal(err)
		}
		return done(&report)
	})
}

// awaitStatus waits for brim status to name a limit, and returns its text.
func (w *watched) awaitStatus(limit status.Limit) (text string) {
	w.t.Helper()
	testkit.Eventually(w.t, "the limit "+string(limit), func() bool {
		w.await("the limit "+string(limit), func(r *status.Report) bool { return r.Limit == limit })
		text = w.ask(0, "status")
		return strings.Contains(text, strings.ReplaceAll(string(limit), "_", " ")+". ")
	})
	if strings.Contains(text, "\x1b") {
		w.t.Errorf("an escape reached the terminal: %q", text)
	}
	return text
}

// metrics checks them with promtool, and that the manual lists each.
func (w *watched) metrics() string {
	w.t.Helper()
	_, text, _ := strings.Cut(w.get("/metrics", 200), "\r\n#")
	check := exec.Command(testkit.Need(w.t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader("#" + text)
	if out, err := check.CombinedOutput(); err != nil {
		w.t.Errorf("promtool: %v\n%s", err, out)
	}
	manual := readRepoFile(w.t, "docs", "metrics.md")
	for _, name := range regexp.MustCompile(`# TYPE (brim_\w+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(manual, "`"+name[1]+"`") {
			w.t.Errorf("docs/metrics.md lacks %s", name[1])
		}
	}
	return text
}

func readRepoFile(t *testing.T, path ...string) string {
	text, err := os.ReadFile(testkit.Path(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// page opens the live page until a table has the text awaited.
func (w *watched) page(awaited string, charts int, alsoFetched ...string) string {
	w.t.Helper()
	var found struct {
		Text                          string
		Charts, Markup, ReboundStatus int
		Errors, Fetched               []string
		Overflows                     bool
	}
	testkit.Browse(w.t, &found, "testdata/admin-page.mjs", w.admin+"/", awaited)
	if found.Charts != charts || found.Markup > 0 || len(found.Errors) > 0 || found.Overflows ||
		found.ReboundStatus != http.StatusForbidden || !slices.Equal(found.Fetched, append([]string{"", "status.json"}, alsoFetched...)) {
		w.t.Errorf("the page: %+v", found)
	}
	return found.Text
}

// press keeps callers asking for a path until the test ends or stop is called.
func (w *watched) press(path string, callers int) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for pace := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-pace {
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+w.listen+path, nil)
				if resp, err := http.DefaultClient.Do(req); err == nil {
					_, _ = io.Copy(io.Discard, resp.Body)
					resp.Body.Close()
				}
			}
		})
	}
	w.t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

func serveHello(t *testing.T, flags ...string) *watched {
	hello := testkit.Path("examples", "hello", "server.mjs")
	w := startWatched(t, "serve", append(flags, "--listen", "ADDR", "--workers=1", "--", testkit.Need(t, "node"), hello)...)
	w.await("readiness", func(r *status.Report) bool { return r.Ready })
	return w
}

func TestStatusOfAnOverloadedSite(t *testing.T) {
	w := serveHello(t, "--max-wait=300ms", "--drain-delay=1m")
	mentions(t, w.awaitStatus(status.None), "brim serve on "+w.listen, "1 of 1 ready")
	for _, path := range []string{"/metrics", "/status.json", "/readyz", "/debug/pprof/"} {
		mentions(t, crawl(t, "test", "http://"+w.listen+path, 404), "Hello from worker")
	}

	w.press("/"+url.PathEscape(strings.ReplaceAll(markup, "1", "")+"\x1b\xff"), 1)
	stop := w.press("/costly", 12)
	w.await("refusals", func(r *status.Report) bool { return r.Serve.Recent["refused"] > 0 && r.Load > 1 })
	mentions(t, w.awaitStatus(status.CPU), "CPUs or replicas", "GET /costly: ", "refused", "the waiting room is open")
	w.get("/readyz", 200)
	mentions(t, w.metrics(), `brim_route_cost_seconds{route="GET /costly"}`, "brim_request_queue_seconds_bucket", "brim_waiting_room_open 1")
	mentions(t, w.page(`GET /<img src=x onerror=alert()>\x1b\xff`, 4), "Workers", "Queue", "Routes", "Waiting room", "GET /costly")
	stop()

	w.Signal(syscall.SIGTERM)
	w.AwaitOutput("draining", 1)
	w.get("/readyz", 503)
	w.get("/livez", 200)
	mentions(t, w.ask(0, "status"), "not ready", "brim is stopping")
	mentions(t, w.ask(1, "reload"), "is stopping")
	testkit.Eventually(t, "brim to hurry", func() bool {
		w.Signal(os.Interrupt)
		return strings.Contains(w.Stderr.String(), "stopping now")
	})
	w.Wait()
	mentions(t, w.Stderr.String(), "refused requests")
	mentions(t, w.ask(1, "status"), "no running brim")
}

func TestStatusOfASlowUpstream(t *testing.T) {
	t.Parallel()
	w := serveHello(t, "--max-inflight=4")
	w.press("/waiting", 10)
	mentions(t, w.awaitStatus(status.Upstream), "GET /waiting holds", "--max-inflight")
}

func TestReload(t *testing.T) {
	t.Parallel()
	broken := filepath.Join(t.TempDir(), "broken")
	const script = `if [ -e "$0" ]; then printf 'bad \033[2J release\n'; exit 3; fi; exec node "$1"`
	w := startWatched(t, "serve", "--listen", "ADDR", "--workers=1", "--overlap", "--", "sh", "-c", script, broken, testkit.Path("examples", "hello", "server.mjs"))
	worker := func() string {
		return regexp.MustCompile(`pid \d+`).FindString(crawl(t, "test", "http://"+w.listen, 200))
	}
	first := worker()
	mentions(t, w.ask(0, "reload"), "Reloaded brim serve")
	second := worker()

	if err := os.WriteFile(broken, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	mentions(t, w.ask(1, "reload"), "1 of 1 old workers were kept", "exit status 3", "bad ")
	if third := worker(); first == second || second != third {
		t.Errorf("workers were %s, %s and %s", first, second, third)
	}

	other := testkit.Brim(t, "serve", "--run-dir", w.dir, "--listen", testkit.FreeAddr(t), "--workers=1", "--", "sleep", "100")
	other.AwaitOutput("listening", 1)
	pid := fmt.Sprint(other.Cmd.Process.Pid)
	mentions(t, w.ask(1, "reload"), "several are running", "pid "+pid)
	mentions(t, w.ask(1, "purge", "/blog/"), "as in: brim purge /blog/ ")
	mentions(t, w.ask(0, "status", pid), "not ready", "No worker is ready")
	if lines := strings.Count(w.ask(0, "status", "--json"), "\n"); lines != 2 {
		t.Errorf("two brims took %d lines of JSON", lines)
	}
	other.Signal(syscall.SIGKILL)
	other.Wait()
	mentions(t, w.ask(1, "status", pid), "there is only brim serve")
}

func TestStatusOfAHubAndItsWorker(t *testing.T) {
	t.Parallel()
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	hub := startWatched(t, "hub", "--listen", "ADDR", "--store", t.TempDir())
	enqueue := exec.Command(testkit.Binary(t), "enqueue", "q", "--hub", hub.listen, "--max-attempts=1")
	enqueue.Stdin, enqueue.Env = strings.NewReader(markup+"\x1b[2J\nslow\nslow\n"), append(os.Environ(), "TRACEPARENT="+trace)
	testkit.Start(t, enqueue).Wait()
	mentions(t, hub.awaitStatus(status.NoWorker), "The queue q has 3 jobs ready", "brim work q")
	mentions(t, hub.metrics(), `brim_queue_jobs{queue="q",state="ready"} 3`, "brim_ready 1")
	mentions(t, hub.ask(1, "reload", "hub"), "no workers to reload")

	const script = `grep -q slow && exec sleep 1000; echo "trace=$TRACEPARENT" >&2; exit 1`
	w := startWatched(t, "work", "q", "--hub", hub.listen, "--concurrency=1", "--drain-timeout=0", "--access-log", "--", "sh", "-c", script)
	w.await("a failure", func(r *status.Report) bool {
		return r.Worker != nil && r.Worker.Attempts["failed"] == 1 && r.Load == 2
	})
	mentions(t, w.ask(0, "status"), markup+`\x1b[2J`, "trace="+trace, "q: 1 ready, 1 running")
	mentions(t, w.Stderr.String(), `"msg":"job","job":1,"attempt":1,"outcome":"error","worker":"`, `"queue_ms":`, `"trace":"`+trace)
	mentions(t, w.metrics(), `brim_job_attempts_total{outcome="failed"} 1`, "brim_job_queue_seconds_count 2", "brim_load_ratio 2")
	w.page(markup, 4)
	mentions(t, hub.page(markup, 3, "jobs.json?queue=q"), "running for", "exit status 1: trace=", "1 job failed for good")

	hub.Signal(syscall.SIGTERM)
	hub.Wait()
	mentions(t, w.ask(0, "status"), "The hub does not answer")
	w.Signal(syscall.SIGKILL) // it would wait for the hub to take its job back
}

func TestStatusOfARenderService(t *testing.T) {
	t.Parallel()
	site := startSPA(t)
	w := startWatched(t, "render", "--listen", "ADDR", "--allow-origin", site.URL, "--store", t.TempDir())
	w.AwaitOutput("service listening", 1)
	crawl(t, googlebot, "http://"+w.listen+"/"+site.URL+"/missing", 404)
	mentions(t, w.ask(0, "status"), "brim render on "+w.listen, "1 complete", "1 misses")
	mentions(t, w.metrics(), `brim_render_requests_total{outcome="miss"} 1`, "brim_render_browsers 1")
}

func TestMonitoringGoneWrong(t *testing.T) {
	t.Parallel()
	addr := testkit.FreeAddr(t)
	hub := []string{"hub", "--listen", addr, "--store", t.TempDir()}
	mentions(t, finished(t, 1, append(hub, "--admin", addr)...).Stderr.String(), "--admin", "address already in use", "choose a free port")
	mentions(t, finished(t, 1, append(hub, "--profiling")...).Stderr.String(), "add --admin")

	p := testkit.Brim(t, append(hub, "--run-dir", os.DevNull)...)
	p.AwaitOutput("will not find this brim", 1)
	crawl(t, "test", "http://"+addr+"/healthz", 200)
}

func TestExampleAlerts(t *testing.T) {
	for _, args := range [][]string{
		{"check", "rules", testkit.Path("examples", "alerts.yml")},
		{"test", "rules", "testdata/alerts_test.yml"},
	} {
		if out, err := exec.Command(testkit.Need(t, "promtool"), args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, out)
		}
	}
	manual := readRepoFile(t, "docs", "metrics.md")
	for _, name := range regexp.MustCompile(`brim_\w+`).FindAllString(readRepoFile(t, "examples", "alerts.yml"), -1) {
		mentions(t, manual, "`"+strings.TrimSuffix(name, "_bucket")+"`")
	}
}
