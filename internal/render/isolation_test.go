package render

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// leaveTraces reports whatever an earlier page stored, then stores all it can.
const leaveTraces = `<script>
const request = (r) => new Promise((resolve) => r.onsuccess = () => resolve(r.result));
const write = () => { document.cookie = "script=1; max-age=999"; localStorage.a = sessionStorage.a = window.name = "1" };
(async () => {
  prerenderReady = false;
  const files = await navigator.storage.getDirectory();
  const found = {
    cookie: document.cookie, local: localStorage.length, session: sessionStorage.length, name: window.name,
    history: history.length > 2, referrer: top === window && document.referrer, global: window.left,
    indexedDB: (await indexedDB.databases()).length, caches: (await caches.keys()).length,
    files: (await Array.fromAsync(files.keys())).length, buckets: (await navigator.storageBuckets.keys()).length,
    locks: (await navigator.locks.query()).held.length,
    serviceWorkers: (await navigator.serviceWorker.getRegistrations()).length,
  };
  write(); window.left = 1; history.pushState(1, "", "#a"); history.pushState(2, "", "#b");
  for (const type of ["pagehide", "unload", "visibilitychange"]) addEventListener(type, write);
  setInterval(write, 5);
  await request(indexedDB.open("db")); await (await caches.open("c")).put("/x", new Response("x"));
  await files.getFileHandle("f", { create: true }); await navigator.storageBuckets.open("bucket");
  navigator.locks.request("lock", () => new Promise(() => {}));
  if (location.search) { await navigator.serviceWorker.register("/sw.js"); await navigator.serviceWorker.ready }
  const report = "found[" + Object.keys(found).filter((key) => found[key]) + "]";
  say(report); parent.postMessage(report, "*");
  prerenderReady = true;
})();
</script>`

func TestNothingIsLeftForTheNextPage(t *testing.T) {
	t.Parallel()
	r, s, other := start(t, Config{}), newSite(t), newSite(t)
	page := s.page("/", leaveTraces, "Set-Cookie: header=1; HttpOnly")
	s.file("/sw.js", `onfetch = (e) => e.respondWith(new Response("from the service worker"))`, "Content-Type: text/javascript")
	frame := strings.Replace(other.page("/", leaveTraces), "127.0.0.1", "localhost", 1)
	framing := s.page("/framing", `<script>prerenderReady = false; onmessage = (e) => { say(e.data); prerenderReady = true }</script><iframe src="`+frame+`"></iframe>`)

	for range 4 {
		contains(t, good(t, r, page).HTML, "found[]")
	}
	if tabs := r.Stats().TabsOpened; tabs != 1 {
		t.Errorf("pages that could be wiped took %d tabs", tabs)
	}
	for _, url := range []string{page + "?service-worker", page, framing, framing} {
		contains(t, good(t, r, url).HTML, "found[]")
	}
	for _, header := range s.requests("/") {
		if cookie := header.Get("Cookie"); cookie != "" {
			t.Errorf("a page was requested with the cookie %s", cookie)
		}
	}
}

func TestPasswordsAreNotKept(t *testing.T) {
	t.Parallel()
	r, s := shared(t), newSite(t)
	s.HandleFunc("/me", func(w http.ResponseWriter, r *http.Request) {
		user, _, ok := r.BasicAuth()
		if !ok {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, "user[%s]", user)
	})
	page := s.page("/", `<script>const x = new XMLHttpRequest(); x.onload = () => say(x.response);
		location.search ? x.open("GET", "/me", true, "first", "password") : x.open("GET", "/me"); x.send()</script>`)
	contains(t, good(t, r, page+"?sign-in").HTML, "user[first]")
	contains(t, good(t, r, page).HTML, "user[]")
}

func TestSitesShareAnAssetButNotItsCORSHeaders(t *testing.T) {
	t.Parallel()
	r, cdn := shared(t), newSite(t)
	cdn.HandleFunc("/app.js", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		w.Header().Set("Content-Type", "text/javascript")
		w.Header().Set("Cache-Control", "max-age=999")
		fmt.Fprint(w, "done()")
	})
	for range 2 {
		contains(t, good(t, r, newSite(t).page("/", `Loading<script type=module src="`+cdn.URL+`/app.js"></script>`)).HTML, "DONE")
	}
}

func TestPagesAtTheSameTimeShareNothing(t *testing.T) {
	t.Parallel()
	r, s := shared(t), newSite(t)
	s.page("/stays", `<script>document.cookie = "a=1"; localStorage.a = 1; fetch("/hang")</script>`)
	go r.render(t.Context(), Request{URL: s.URL + "/stays"}) //nolint:errcheck // It ends with the test.
	s.await(t, "/hang")
	contains(t, good(t, r, s.page("/", leaveTraces)).HTML, "found[]")
}

func TestOnlyPublicAssetsAreCached(t *testing.T) {
	t.Parallel()
	r, s := shared(t), newSite(t)
	var serial atomic.Int64
	personal := func(path, kind string, headers ...string) {
		s.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			for i := 0; i < len(headers); i += 2 {
				w.Header().Set(headers[i], headers[i+1])
			}
			fmt.Fprintf(w, "void %d", serial.Add(1))
		})
	}
	personal("/private.js", "text/javascript", "Cache-Control", "private, max-age=999")
	personal("/cookie.js", "text/javascript", "Cache-Control", "max-age=999", "Set-Cookie", "a=1")
	personal("/me", "application/json", "Cache-Control", "max-age=999", "Etag", `"1"`)
	s.file("/app.js", "done()", "Content-Type: text/javascript", "Cache-Control: max-age=999", "Vary: Accept-Encoding")
	s.file("/plain.css", "p {}", "Content-Type: text/css", "Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT")
	page := s.page("/", `<link rel=stylesheet href=/plain.css><script src=/private.js></script><script src=/cookie.js></script>
		<script src=/app.js></script><script>fetch("/me", { cache: "force-cache" }).then((r) => r.text())</script>`, "Cache-Control: max-age=999")

	const rounds, tabs = 2, 3
	for range rounds {
		together(t, map[string]int{"a": 0, "b": 0, "c": 0}, func(t *testing.T, _ string, _ int) {
			contains(t, good(t, r, page).HTML, "DONE")
		})
	}
	const pages = rounds * tabs
	for path, want := range map[string]int{"/": pages, "/private.js": pages, "/cookie.js": pages, "/me": pages, "/app.js": 1, "/plain.css": 1} {
		if got := len(s.requests(path)); got != want {
			t.Errorf("%s was fetched %d times for %d pages, want %d", path, got, pages, want)
		}
	}
}
