package render

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/brim/brim/internal/render/snapshot"
	"github.com/brim/brim/internal/sys/child"
	"github.com/brim/brim/internal/testkit"
)

// defaults is a renderer that tests share, since a browser is costly to start.
var defaults struct {
	once     sync.Once
	renderer *Renderer
	err      error
}

func TestMain(m *testing.M) {
	status := m.Run()
	if defaults.renderer != nil {
		defaults.renderer.Close()
	}
	child.Close()
	if err := goleak.Find(goleak.IgnoreAnyFunction("github.com/maypok86/otter/v2.(*cache[...]).periodicCleanUp")); err != nil && status == 0 {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func shared(t *testing.T) *Renderer {
	t.Helper()
	testkit.Need(t, browserNames...)
	defaults.once.Do(func() {
		defaults.renderer, defaults.err = New(context.Background(), Config{Timeout: testkit.Patience})
	})
	if defaults.err != nil {
		t.Fatal(defaults.err)
	}
	return defaults.renderer
}

func start(t *testing.T, cfg Config) *Renderer {
	t.Helper()
	testkit.Need(t, browserNames...)
	if cfg.Timeout == 0 {
		cfg.Timeout = testkit.Patience
	}
	r, err := New(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// good renders a page that must be complete.
func good(t *testing.T, r *Renderer, url string) *snapshot.Result {
	t.Helper()
	return goodRequest(t, r, Request{URL: url})
}

func goodRequest(t *testing.T, r *Renderer, req Request) *snapshot.Result {
	t.Helper()
	result, err := r.render(t.Context(), req)
	if err != nil {
		t.Fatalf("%s: %v", req.URL, err)
	}
	if len(result.Degraded) > 0 {
		t.Fatalf("%s is degraded: %q", req.URL, result.Degraded)
	}
	return &result.Result
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%.3000s", want, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Errorf("%q should not be in:\n%.3000s", bad, text)
		}
	}
}

// together runs subtests eight at a time, because they mostly wait.
func together[T any](t *testing.T, cases map[string]T, test func(t *testing.T, name string, c T)) {
	slots := make(chan struct{}, 8)
	var wg sync.WaitGroup
	for name, c := range cases {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) { test(t, name, c) })
		})
	}
	wg.Wait()
}

// site is an origin with some stock endpoints. It records what it is asked.
type site struct {
	*httptest.Server
	*http.ServeMux

	mu   sync.Mutex
	seen map[string][]http.Header
}

const prelude = `<!DOCTYPE html><title>test</title><body><script>
const say = (text) => document.body.append(String(text)), done = () => say("DONE");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
</script>`

func newSite(t *testing.T) *site {
	s := unstartedSite(t)
	s.Start()
	return s
}

func unstartedSite(t *testing.T) *site {
	s := &site{ServeMux: http.NewServeMux(), seen: map[string][]http.Header{}}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen[r.URL.Path] = append(s.seen[r.URL.Path], r.Header)
		s.mu.Unlock()
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	s.HandleFunc("/wait", func(w http.ResponseWriter, r *http.Request) {
		pause(r, "ms")
		fmt.Fprint(w, "data")
	})
	s.HandleFunc("/wait.js", func(w http.ResponseWriter, r *http.Request) {
		pause(r, "ms")
		w.Header().Set("Content-Type", "text/javascript")
	})
	s.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		http.Error(w, "no", code)
	})
	s.HandleFunc("/redirect", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("to"), http.StatusMovedPermanently)
	})
	s.HandleFunc("/events", events)
	s.HandleFunc("/echo", echo)
	s.file("/dot.svg", `<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>`, "Content-Type: image/svg+xml")
	s.file("/worker.js", `onmessage = () => setTimeout(() => postMessage(1), 200)`, "Content-Type: text/javascript")
	return s
}

// page serves body as a page, and returns its URL.
func (s *site) page(path, body string, headers ...string) string {
	return s.file(path, prelude+body, append(headers, "Content-Type: text/html; charset=utf-8")...)
}

func (s *site) file(path, body string, headers ...string) string {
	s.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Add(name, value)
		}
		fmt.Fprint(w, body)
	})
	return s.URL + path
}

// requests returns the headers of each request for path so far.
func (s *site) requests(path string) []http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen[path]
}

func (s *site) await(t *testing.T, path string) {
	t.Helper()
	testkit.Eventually(t, "a request for "+path, func() bool { return len(s.requests(path)) > 0 })
}

// pause waits for as many milliseconds as a parameter says, or for ever if there
// is none, and reports whether the caller is still there.
func pause(r *http.Request, parameter string) bool {
	var over <-chan time.Time
	if ms, err := strconv.Atoi(r.FormValue(parameter)); err == nil {
		over = time.After(time.Duration(ms) * time.Millisecond)
	}
	select {
	case <-over:
		return true
	case <-r.Context().Done():
		return false
	}
}

func events(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for n := 0; http.NewResponseController(w).Flush() == nil && pause(r, "every"); n++ {
		fmt.Fprintf(w, "data: %d\n\n", n)
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // The page has gone.
	for {
		kind, message, err := conn.Read(r.Context())
		if err != nil || conn.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}
