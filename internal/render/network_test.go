package render

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/brim/brim/internal/render/gateway"
)

// world is a network on loopback in which the ports of some sites count as public.
func world(public ...*site) gateway.Config {
	return gateway.Config{
		Resolve: func(string) string { return "127.0.0.1" },
		IsPublic: func(addr netip.AddrPort) bool {
			for _, s := range public {
				if s.Listener.Addr().String() == addr.String() {
					return true
				}
			}
			return false
		},
	}
}

// countConnections starts a site that counts every connection made to it.
func countConnections(t *testing.T) (*site, *atomic.Int64) {
	s, count := unstartedSite(t), new(atomic.Int64)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			count.Add(1)
		}
	}
	s.Start()
	return s, count
}

// reachOut tries every way that a page has of contacting a TCP and a UDP address.
func reachOut(tcp, udp string) string {
	return strings.NewReplacer("$TCP", tcp, "$UDP", udp).Replace(`
	<link rel=preconnect href="http://$TCP"><link rel=prefetch href="http://$TCP/prefetch"><link rel=stylesheet href="http://$TCP/css">
	<img src="http://$TCP/img"><img src="/redirect?to=http://$TCP/redirected"><script src="http://$TCP/script"></script>
	<iframe src="http://$TCP/frame"></iframe><iframe name=f></iframe><object data="http://$TCP/object"></object>
	<form id=form method=post target=f action="http://$TCP/form"></form>
	<script>
	prerenderReady = false;
	const ended = (target, ...types) => new Promise((resolve) => types.forEach((type) => target.addEventListener(type, resolve)));
	const worker = (code) => ended(new Worker(URL.createObjectURL(new Blob([code]))), "message", "error");
	const tries = [
	  () => fetch("http://$TCP/fetch", { mode: "no-cors" }),
	  () => fetch("https://$TCP/tls", { mode: "no-cors" }),
	  () => fetch("http://$TCP/name".replace("127.0.0.1", "inside.test"), { mode: "no-cors" }),
	  () => ended(new WebSocket("ws://$TCP/echo"), "open", "error"),
	  () => ended(new EventSource("http://$TCP/events"), "open", "error"),
	  () => worker('fetch("http://$TCP/worker", { mode: "no-cors" }).finally(() => postMessage(1))'),
	  () => navigator.serviceWorker.register("/sw.js").then(() => navigator.serviceWorker.ready),
	  () => navigator.sendBeacon("http://$TCP/beacon"),
	  () => form.submit(),
	  () => open("http://$TCP/popup"),
	  () => Promise.race([new WebTransport("https://$UDP/").ready, sleep(1000)]),
	  async () => {
	    const peer = new RTCPeerConnection({ iceServers: [{ urls: ["stun:$UDP", "turn:$UDP", "turn:$TCP?transport=tcp"], username: "u", credential: "c" }] });
	    peer.createDataChannel("x");
	    await peer.setLocalDescription();
	    await sleep(1000);
	  },
	];
	Promise.allSettled(tries.map(async (attempt) => attempt())).then(() => { done(); prerenderReady = true });
	</script>`)
}

func TestPublicPagesReachNothingPrivate(t *testing.T) {
	t.Parallel()
	public, allowed := newSite(t), newSite(t)
	private, connections := countConnections(t)
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer udp.Close()
	network := world(public)
	network.AllowPrivate = []string{allowed.URL}
	r := start(t, Config{Network: network})

	public.file("/sw.js", `oninstall = (e) => e.waitUntil(fetch("`+private.URL+`/sw", { mode: "no-cors" }).catch(() => {}))`, "Content-Type: text/javascript")
	attempts := reachOut(private.Listener.Addr().String(), udp.LocalAddr().String())
	contains(t, good(t, r, public.page("/", attempts)).HTML, "DONE")

	for _, req := range []Request{
		{URL: private.URL, PublicOnly: true},
		{URL: public.URL + "/redirect?to=" + private.URL, Follow: true},
		{URL: public.page("/leaves", `<script>location = "`+private.URL+`"</script>`), Follow: true},
	} {
		if _, err := r.render(t.Context(), req); !errors.Is(err, gateway.ErrPrivate) || !errors.Is(err, ErrUnrenderable) {
			t.Errorf("%+v gave %v", req, err)
		}
	}
	if n := connections.Load(); n > 0 {
		t.Errorf("the private site had %d connections: %v", n, private.seen)
	}
	udp.SetReadDeadline(time.Now().Add(10 * time.Millisecond)) //nolint:errcheck // The read would report it.
	if n, _, err := udp.ReadFrom(make([]byte, 1500)); err == nil {
		t.Errorf("the private UDP port got %d bytes", n)
	}

	allowed.file("/app.js", "done()", "Content-Type: text/javascript")
	contains(t, good(t, r, public.page("/allowed", `<script src="`+allowed.URL+`/app.js"></script>`)).HTML, "DONE")

	// The same attempts get through from a private page, so they were real ones.
	inside := newSite(t)
	inside.page("/sw.js", "")
	if _, err := r.render(t.Context(), Request{URL: inside.page("/", attempts)}); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"/img", "/redirected", "/script", "/frame", "/fetch", "/name", "/echo", "/events", "/worker"} {
		if len(private.requests(path)) == 0 {
			t.Errorf("a private page did not reach %s", path)
		}
	}

	// It does not lend its reach to a public page in a frame.
	public.page("/embedded", `<script>parent.postMessage("RAN", "*")</script>`)
	lacks(t, good(t, r, inside.page("/framing", `<script>onmessage = (e) => say(e.data)</script><iframe src="`+public.URL+`/embedded"></iframe>`)).HTML, "RAN")
}

func TestRebindingGetsNowhere(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Config.SetKeepAlivesEnabled(false)
	var rebound atomic.Bool
	s.HandleFunc("/rebind", func(http.ResponseWriter, *http.Request) { rebound.Store(true) })
	s.page("/", `<script>fetch("/rebind").then(() => fetch("/secret"))</script>`)
	network := world()
	network.IsPublic = func(netip.AddrPort) bool { return !rebound.Load() }
	r := start(t, Config{Network: network})

	page := Request{URL: strings.Replace(s.URL, "127.0.0.1", "rebinds.test", 1)}
	result, err := r.render(t.Context(), page)
	if err != nil {
		t.Fatal(err)
	}
	contains(t, strings.Join(result.Degraded, "\n"), "/secret failed", "private address")
	if _, err := r.render(t.Context(), page); !errors.Is(err, gateway.ErrPrivate) {
		t.Errorf("the retry gave %v", err)
	}
	if len(s.requests("/secret")) > 0 || len(s.requests("/")) != 1 {
		t.Errorf("requests got through: %v", s.seen)
	}
}

func TestPagesReadNoFiles(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "secret.js")
	if err := os.WriteFile(file, []byte(`say("SECRET")`), 0o644); err != nil {
		t.Fatal(err)
	}
	r, s := shared(t), newSite(t)
	result := good(t, r, s.page("/", fmt.Sprintf(`<script src=%[1]q></script><iframe src=%[1]q></iframe>
		<script>fetch(%[1]q).then((r) => r.text()).then(say, done); location = %[1]q</script>`, "file://"+file)))
	contains(t, result.HTML, "DONE")
	lacks(t, result.HTML, "SECRET")

	followed, err := r.render(t.Context(), Request{URL: s.URL + "/redirect?to=file://" + file, Follow: true})
	if err != nil || followed.HTML != "" || len(followed.Degraded) == 0 {
		t.Errorf("a redirect to a file gave %+v, %v", followed, err)
	}
}

func TestHTTPSHeadersAndBlocking(t *testing.T) {
	t.Parallel()
	s, other := unstartedSite(t), unstartedSite(t)
	s.EnableHTTP2 = true
	s.StartTLS()
	other.StartTLS()
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	r := start(t, Config{Network: gateway.Config{RootCAs: roots, Header: http.Header{"X-Token": {"secret"}}, Block: []string{"/ads/*.js"}}})

	other.page("/landing", "")
	page := s.page("/", `<img src="`+other.URL+`/dot.svg"><img src="/redirect?to=`+other.URL+`/redirected"><script src="/ads/one.js"></script>
		<script>fetch("/wait?ms=0"); const ws = new WebSocket("`+strings.Replace(other.URL, "https", "wss", 1)+`/echo");
		ws.onopen = () => ws.send("hi"); ws.onmessage = () => say("secure:" + isSecureContext)</script>`)
	contains(t, good(t, r, page).HTML, "secure:true")
	goodRequest(t, r, Request{URL: s.URL + "/redirect?to=" + other.URL + "/landing", Follow: true})
	for origin, paths := range map[*site][]string{s: {"/", "/wait"}, other: {"/dot.svg", "/redirected", "/echo", "/landing"}} {
		for _, path := range paths {
			if seen := origin.requests(path); len(seen) != 1 || (seen[0].Get("X-Token") == "secret") != (origin == s) {
				t.Errorf("%s%s got %v", origin.URL, path, seen)
			}
		}
	}
	if len(s.requests("/ads/one.js")) > 0 {
		t.Error("a blocked URL was fetched")
	}

	if _, err := shared(t).render(t.Context(), Request{URL: page}); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an untrusted certificate gave %v", err)
	}
}

func TestBusyOriginIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := shared(t)
	for _, path := range []string{"/busy", "/calls-busy"} {
		s := newSite(t)
		s.HandleFunc("/busy", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		s.page("/calls-busy", `<script>fetch("/busy")</script>`)
		result, err := r.render(t.Context(), Request{URL: s.URL + path})
		if err != nil {
			t.Fatal(err)
		}
		contains(t, strings.Join(result.Degraded, "\n"), "429")
		var backOff *BackOffError
		if _, err := r.render(t.Context(), Request{URL: s.page("/next", "")}); !errors.As(err, &backOff) || backOff.For < 5*time.Minute {
			t.Errorf("after %s the next page gave %v", path, err)
		}
		if len(s.requests("/next")) > 0 {
			t.Error("the origin was asked again")
		}
	}
}
