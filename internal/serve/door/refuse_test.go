package door

import (
	"encoding/json"
	"html"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestRefusalSuitsTheCaller(t *testing.T) {
	play(t, Config{}, func(s *scene) {
		s.ticketHolder().page().refuse() // so that pages carry the script too
		for _, tt := range []struct {
			method, target string
			header         []string
			want           string
		}{
			{"GET", "/", []string{"Accept", browserAccept}, "text/html"},
			{"GET", "/", []string{"Sec-Fetch-Mode", "navigate"}, "text/html"},
			{"GET", "/", []string{"Accept", browserAccept, "Sec-Purpose", "prefetch"}, "text/plain"},
			{"GET", "/", []string{"Accept", "*/*"}, "text/plain"},
			{"GET", "/feed.xml", []string{"Accept", browserAccept}, "text/plain"},
			{"GET", "/feed", []string{"Accept", "application/atom+xml,text/html;q=0.9"}, "text/plain"},
			{"GET", "/api", []string{"Accept", "application/json, text/plain, */*"}, "application/json"},
			{"POST", "/form", []string{"Accept", browserAccept, "Sec-Fetch-Mode", "navigate"}, "text/plain"},
			{"POST", "/api", []string{"Content-Type", "application/json"}, "application/json"},
		} {
			w := s.newcomer().send(tt.method, tt.target, tt.header...).refuse()
			h := w.Header()
			if w.Code != http.StatusServiceUnavailable || !strings.HasPrefix(h.Get("Content-Type"), tt.want) ||
				h.Get("Retry-After") != "1" || h.Get("Cache-Control") != "no-store" ||
				h.Get("Content-Length") != strconv.Itoa(w.Body.Len()) ||
				(h.Get("Refresh") == "1; url=./") != (tt.want == "text/html") ||
				json.Valid(w.Body.Bytes()) != (tt.want == "application/json") {
				s.Errorf("%s %s %q: got %d %v\n%s", tt.method, tt.target, tt.header, w.Code, h, w.Body)
			}
		}
	})
}

func TestLongWaitReloadsLessOften(t *testing.T) {
	play(t, Config{}, func(s *scene) {
		c := s.ticketHolder()
		time.Sleep(slowAfter)
		w := c.page().refuse()
		if w.Header().Get("Refresh") != "4; url=./article" || w.Header().Get("Retry-After") != "4" {
			s.Errorf("got %v\n%s", w.Header(), w.Body)
		}
	})
}

func TestCrowdOfTicketHoldersBacksOff(t *testing.T) {
	play(t, Config{}, func(s *scene) {
		c := s.ticketHolder()
		wait := func(c *caller) string { return c.page().refuse().Header().Get("Retry-After") }
		alone := wait(c)
		for range 20 {
			wait(c)
		}
		if crowded, newcomer := wait(c), wait(s.newcomer()); alone != "1" || crowded != "2" || newcomer != "1" {
			s.Errorf("waits are %s alone, %s in a crowd and %s for a newcomer", alone, crowded, newcomer)
		}
	})
}

func TestPageReloadsItsOwnURL(t *testing.T) {
	meta := regexp.MustCompile(`<meta http-equiv="refresh" content="1; url=([^"<>]*)">`)
	play(t, Config{}, func(s *scene) {
		for _, target := range []string{
			"/", "/a/b/", "/a/b?", "/a%2Fb?next=/c/d&e", "//evil.example", "/javascript:alert(1)", `/a?"><script>'&amp;`,
		} {
			own, _ := url.Parse("http://site.test" + target)
			match := meta.FindStringSubmatch(s.newcomer().get(target).refuse().Body.String())
			if match == nil {
				s.Fatalf("%s: the page does not reload", target)
			}
			if got, err := own.Parse(html.UnescapeString(match[1])); err != nil || got.String() != own.String() {
				s.Errorf("%s reloads %v (%v)", target, got, err)
			}
		}
	})
}

func TestOperatorsPage(t *testing.T) {
	const custom = "<!doctype html><h1>Très bientôt, à 100%</h1>"
	play(t, Config{Page: []byte(custom)}, func(s *scene) {
		if w := s.newcomer().page().refuse(); !strings.HasPrefix(w.Body.String(), custom+"\n<meta http-equiv") {
			s.Errorf("got %v\n%s", w.Header(), w.Body)
		}
		if w := s.ticketHolder().page().refuse(); !strings.HasPrefix(w.Body.String(), custom) || !asksForWork(w) {
			s.Errorf("with work: got %s", w.Body)
		}
	})
}

func TestFixedRate(t *testing.T) {
	config := Config{Rate: Rate{6, time.Minute}, AheadRanges: []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24")}, AheadCookies: []string{"session"}}
	play(t, config, func(s *scene) {
		var last *httptest.ResponseRecorder
		allowed := func(want int, send func() *call) {
			s.Helper()
			got := 0
			for range 20 {
				call := send()
				if last = httptest.NewRecorder(); !s.door.Intercept(last, call.r, &call.v) {
					got++
				}
			}
			if got != want {
				s.Fatalf("%d of 20 requests were allowed, want %d", got, want)
			}
		}
		c := s.newcomer()
		allowed(6, c.page)
		if last.Code != http.StatusTooManyRequests || last.Header().Get("Retry-After") != "10" || last.Header().Get("Cache-Control") != "no-store" {
			s.Errorf("got %d %v", last.Code, last.Header())
		}
		allowed(0, func() *call { return c.get("/", "Cookie", "session=fake") })
		allowed(20, func() *call { return c.get("/robots.txt") })
		allowed(6, s.newcomer().page)
		time.Sleep(10 * time.Second)
		allowed(1, c.page)
		if stats := s.door.Stats(); stats.Open {
			s.Errorf("got %+v", stats)
		}
		c.addr = "203.0.113.1"
		allowed(20, c.page)
	})
}

// discard is the cheapest http.ResponseWriter.
type discard http.Header

func (d discard) Header() http.Header             { return http.Header(d) }
func (discard) Write(b []byte) (int, error)       { return len(b), nil }
func (discard) WriteString(s string) (int, error) { return len(s), nil }
func (discard) WriteHeader(int)                   {}

func BenchmarkDoor(b *testing.B) {
	r := httptest.NewRequest(http.MethodGet, "/article", nil)
	r.Header.Set("Accept", browserAccept)
	r.Header.Set(forwardedFor, "192.0.2.1")
	r.RemoteAddr = "10.0.0.1:50000"
	w := discard{}
	config := Config{Address: DefaultAddressRule(environment(""))}
	b.Run("with room", func(b *testing.B) {
		d := New(config)
		for b.Loop() {
			v := d.Identify(r)
			d.Intercept(w, r, &v)
			d.Admit(w.Header(), &v, false)
		}
	})
	b.Run("refusal", func(b *testing.B) {
		d := New(config)
		for b.Loop() {
			clear(w)
			v := d.Identify(r)
			d.Refuse(w, r, &v)
		}
	})
}
