package render

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/brim/brim/internal/render/snapshot"
)

// servePages serves the pages of ready.txtar, and returns their URLs by name.
func servePages(t *testing.T) map[string]string {
	archive, err := txtar.ParseFile("testdata/ready.txtar")
	if err != nil {
		t.Fatal(err)
	}
	s, urls := newSite(t), map[string]string{}
	s.file("/answers-late.js", `onmessage = (e) => e.waitUntil(new Promise((r) => setTimeout(r, 1500)).then(() => e.source.postMessage(1)))`, "Content-Type: text/javascript")
	for _, file := range archive.Files {
		urls[file.Name] = s.page("/"+file.Name, string(file.Data))
	}
	return urls
}

func TestPagesAreComplete(t *testing.T) {
	t.Parallel()
	r := shared(t)
	together(t, servePages(t), func(t *testing.T, name, url string) {
		result := good(t, r, url)
		contains(t, result.HTML, "DONE")
		warned := strings.Contains(strings.Join(result.Warnings, "\n"), "without end")
		if endless := name == "endless-feed" || name == "ticker-that-appends"; warned != endless {
			t.Errorf("warnings: %q", result.Warnings)
		}
	})
}

// The browser's own process, which carries the network, and the pages' take turns
// to be stopped for longer than any quiet period.
func TestStarvedPagesAreComplete(t *testing.T) {
	t.Parallel()
	needLinux(t)
	r, all, urls := start(t, Config{}), servePages(t), map[string]string{}
	for _, name := range []string{"chained-requests", "dynamic-import", "timers-and-requests", "scheduler-that-yields", "intersection", "indexeddb", "worker-from-file"} {
		urls[name] = all[name]
	}
	b := r.pool.currentBrowser()
	ctx, stop := context.WithCancel(t.Context())
	var starver sync.WaitGroup
	defer starver.Wait()
	defer stop()
	starver.Go(func() {
		for turn := 0; ctx.Err() == nil; turn++ {
			pages := renderers(b)
			for _, pid := range b.process.Pids() {
				if slices.Contains(pages, pid) == (turn%2 == 0) {
					_ = syscall.Kill(pid, syscall.SIGSTOP) // It may have ended.
				}
			}
			time.Sleep(120 * time.Millisecond)
			b.process.Signal(syscall.SIGCONT)
		}
	})
	together(t, urls, func(t *testing.T, _, url string) { contains(t, good(t, r, url).HTML, "DONE") })
}

func TestFailuresDegrade(t *testing.T) {
	t.Parallel()
	r, s, other := shared(t), newSite(t), newSite(t)
	s.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100000")
		fmt.Fprint(w, strings.Repeat("x", 50000))
	})
	s.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	s.HandleFunc("/query", func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	s.page("/shell.js", "")
	together(t, map[string]struct{ body, reason string }{
		"api-error":             {`<script>fetch("/status/500")</script>`, "/status/500 failed: status 500"},
		"api-missing":           {`<script>fetch("/status/404")</script>`, "/status/404 failed: status 404"},
		"script-missing":        {`<script src="/status/404"></script>`, "/status/404 failed: status 404"},
		"style-missing":         {`<link rel=stylesheet href="/status/404">`, "/status/404 failed: status 404"},
		"script-is-html":        {`<script type=module src="/shell.js"></script>`, "HTML, not a script"},
		"body-cut-short":        {`<script>fetch("/cut").then((r) => r.text())</script>`, "/cut failed"},
		"connection-dropped":    {`<script>fetch("/drop")</script>`, "/drop failed"},
		"blank-after-error":     {`<script>null.x</script>`, "shows no text, and threw Uncaught TypeError"},
		"blank-without-bundle":  {`<noscript>Enable scripts</noscript><script src="` + other.URL + `/status/502"></script>`, "status 502"},
		"page-reports-error":    {`<meta name=prerender-status-code content=503>`, "status 503"},
		"one-post-of-two":       {`<script>fetch("/query", { method: "POST" }).then(() => fetch("/query", { method: "POST", body: "fine" }))</script>`, "/query failed: status 500"},
		"page-times-out":        {`<script>fetch("/hang", { signal: AbortSignal.timeout(6000) }).catch(() => say("Sorry"))</script>`, "gave up waiting"},
		"socket-refused":        {`Connecting<script>new WebSocket("ws://" + location.host + "/status/502")</script>`, "/status/502 failed: status 502"},
		"blank-before-timer":    {`<script>setTimeout(done, 60000)</script>`, "--timer-horizon"},
		"api-is-html":           {`Loading<script>fetch("/shell.js").then((r) => r.json())</script>`, "HTML, not JSON"},
		"blank-after-rejection": {`<script>fetch("/wait?ms=0").then(() => null.x)</script>`, "shows no text, and threw TypeError"},
		"blank-after-bad-json":  {`<script>fetch("/wait?ms=0").then((r) => r.json())</script>`, "shows no text, and threw SyntaxError"},
		"declared-closed-root":  {`Welcome<div><template shadowrootmode=closed>Price</template></div>`, "<div> a closed shadow root"},
		"reload":                {`<script>location.reload()</script>`, "reloads"},
	}, func(t *testing.T, name string, c struct{ body, reason string }) {
		result, err := r.render(t.Context(), Request{URL: s.page("/"+name, c.body)})
		if err != nil {
			t.Fatal(err)
		}
		contains(t, strings.Join(result.Degraded, "\n"), c.reason)
	})
}

func TestBrokenImagesHideNoFailedAPI(t *testing.T) {
	r := newRequests("", 0, nil)
	for i := range 2 * maxFailures {
		r.add(failure{url: fmt.Sprint("https://images.test/", i), kind: "Image", status: http.StatusNotFound})
	}
	r.add(failure{url: "https://api.a.test/", kind: "Fetch", reason: "no answer"})
	result := draft{Result: snapshot.Result{URL: "https://www.a.test/"}}
	failures, gotData := r.outcomes()
	result.judge(&capture{}, failures, gotData)
	contains(t, strings.Join(result.Degraded, "\n"), "api.a.test")
}

func TestHarmlessFailuresOnlyWarn(t *testing.T) {
	t.Parallel()
	r, s, other := shared(t), newSite(t), newSite(t)
	result := good(t, r, s.page("/third-party", `text<script src="`+other.URL+`/status/500"></script>`))
	contains(t, strings.Join(result.Warnings, "\n"), "status 500")

	result = good(t, r, s.page("/gone", `<meta name=prerender-status-code content=404><script>fetch("/status/404")</script>`))
	if result.Status != http.StatusNotFound {
		t.Errorf("status %d", result.Status)
	}
}

func TestSameSite(t *testing.T) {
	for other, want := range map[string]bool{
		"https://api.shop.co.uk/x": true, "https://www.shop.co.uk:8443/": false, "https://other.co.uk/": false, "http://127.0.0.1/": false,
	} {
		if got := sameSite(other, "https://www.shop.co.uk/"); got != want {
			t.Errorf("%s: got %v", other, got)
		}
	}
}

func TestTimeouts(t *testing.T) {
	t.Parallel()
	r, s := start(t, Config{Timeout: 6 * time.Second, WaitFor: "#content"}), newSite(t)
	const content = "<p id=content>so far</p>"
	together(t, map[string]struct{ body, degraded, err string }{
		"request":      {body: content + `<script>fetch("/hang")</script>`, degraded: "waiting for " + s.URL + "/hang"},
		"never-ready":  {body: content + `<script>prerenderReady = false</script>`, degraded: "waiting for window.prerenderReady"},
		"no-selector":  {body: "so far", degraded: "waiting for the selector #content"},
		"endless-loop": {body: `<script>for (;;);</script>`, err: "endless loop"},
	}, func(t *testing.T, name string, c struct{ body, degraded, err string }) {
		result, err := r.render(t.Context(), Request{URL: s.page("/"+name, c.body)})
		if err != nil {
			if c.err == "" || !strings.Contains(err.Error(), c.err) {
				t.Error(err)
			}
			return
		}
		contains(t, strings.Join(result.Degraded, "\n"), "timed out", c.degraded)
		contains(t, result.HTML, "so far")
	})
	if stats := r.Stats(); stats.BrowserStarts != 1 || stats.Degraded != 3 || stats.Failed != 1 {
		t.Errorf("stats: %+v", stats)
	}
}

func TestSettings(t *testing.T) {
	t.Parallel()
	r, s := start(t, Config{WaitFor: "#late", Remove: []string{".ad", "x-card"}, TimerHorizon: time.Millisecond}), newSite(t)
	result := good(t, r, s.page("/", `<p class=ad>BUY</p><x-card>CARD</x-card>
		<script>setTimeout(() => document.body.insertAdjacentHTML("beforeend", "<p id=late>DONE"), 500)</script>`))
	contains(t, result.HTML, "DONE")
	lacks(t, result.HTML, "BUY", "CARD")

	_, err := New(t.Context(), Config{Remove: []string{"p[["}})
	if err == nil || !strings.Contains(err.Error(), `"p[[" is not a CSS selector`) {
		t.Errorf("a bad selector gave: %v", err)
	}
}

func TestUnrenderable(t *testing.T) {
	t.Parallel()
	r, s := shared(t), newSite(t)
	for _, req := range []Request{
		{URL: "file:///nonexistent/brim-test"},
		{URL: "javascript:alert(1)"},
		{URL: s.URL, Profile: "watch"},
		{URL: s.file("/report.pdf", "%PDF", "Content-Type: application/pdf")},
	} {
		if _, err := r.render(t.Context(), req); !errors.Is(err, ErrUnrenderable) {
			t.Errorf("%+v gave %v", req, err)
		}
	}
}
