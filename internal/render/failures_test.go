package render

import (
	"fmt"
	"strings"
	"testing"
)

func TestFailuresCountByWhetherThePageNeededThem(t *testing.T) {
	t.Parallel()
	r, s, other := shared(t), newSite(t), newSite(t)
	s.file("/words.json", "{}", "Content-Type: application/json")
	expand := strings.NewReplacer(
		"$OTHER", other.URL,
		"$NAV", `<nav><a href=/>Home</a> <a href=/about>About</a></nav>`,
		"$ARTICLE", "<article>"+strings.Repeat("<p>A sentence of the article.", 30)+"</article>",
	).Replace
	const good, degraded, missing = "good", "degraded", "missing"
	together(t, map[string]struct{ body, want string }{
		"cms-down":                  {`$NAV<script>fetch("$OTHER/status/503").then((r) => r.json()).catch(() => say("Etwas lief schief"))</script>`, degraded},
		"cms-down-quietly":          {`$ARTICLE<script>(async () => { try { say(await (await fetch("$OTHER/status/503")).text()) } catch {} })()</script>`, degraded},
		"graphql-down":              {`$ARTICLE<script>fetch("$OTHER/status/503", { method: "POST", body: '{"query":"{a}"}' }).then(done, () => {})</script>`, degraded},
		"cdn-down":                  {`$ARTICLE<script src="$OTHER/status/503"></script><script>Framework.start()</script>`, degraded},
		"module-cdn-down":           {`$ARTICLE<script type=module>import "$OTHER/status/503"</script>`, degraded},
		"throws-under-a-bar":        {`$NAV<div id=page></div><script>null.x</script>`, degraded},
		"error-boundary":            {`$NAV<script>try { null.x } catch (e) { console.error(e); say("Something went wrong") }</script>`, degraded},
		"stuck-on-loading":          {`$NAV<p>Loading…</p>`, degraded},
		"xhr-gets-html":             {`$NAV<script>const x = new XMLHttpRequest(); x.open("GET", location); x.responseType = "json"; x.onload = () => x.response; x.send()</script>`, degraded},
		"deleted":                   {`$NAV<script>fetch("/status/404?id=deleted").then((r) => r.ok || say("Kein solcher Artikel"))</script>`, missing},
		"deleted-in-an-outage":      {`$NAV<script>fetch("/status/404").then(() => fetch("/status/500")).then(() => say("Not found"))</script>`, degraded},
		"short-but-not-deleted":     {`<p>Write to us</p><script>fetch("/status/404").then(done)</script>`, degraded},
		"optional-beside-a-spinner": {`$ARTICLE<p class=spinner>x</p><script>fetch("/status/404").then(done)</script>`, good},
		"own-tracker-down":          {`$ARTICLE<script async src="/status/500"></script><script>fetch("/status/502", { method: "POST" }).catch(() => {})</script>`, good},
		"other-tracker-down":        {`$ARTICLE<script src="$OTHER/status/500"></script><script>fetch("$OTHER/status/502", { method: "POST" }).then(done, done)</script>`, good},
		"own-image-down":            {`$ARTICLE<img src="/status/500">`, good},
		"optional-translation":      {`<script>fetch("/status/404").then(() => fetch("/words.json")).then(done)</script>`, good},
		"harmless-error":            {`$ARTICLE<script>null.x</script>`, good},
	}, func(t *testing.T, name string, c struct{ body, want string }) {
		result, err := r.render(t.Context(), Request{URL: s.page("/"+name, expand(c.body))})
		if err != nil {
			t.Fatal(err)
		}
		if len(result.Degraded) > 0 != (c.want != good) || result.Missing != (c.want == missing) {
			t.Errorf("want it %s; got missing %v, degraded %q, warnings %q", c.want, result.Missing, result.Degraded, result.Warnings)
		}
	})
}

func TestSiteEarnsTheFastPathAndLosesIt(t *testing.T) {
	var c caution
	cautiousOf := func(pages int, surprised bool) (n int) {
		for range pages {
			if c.due("a") {
				n++
				c.learn("a", surprised)
			}
		}
		return n
	}
	if n := cautiousOf(2*checkOneIn, false); n != probation+2 {
		t.Errorf("a quiet site had %d cautious renders", n)
	}
	cautiousOf(checkOneIn, true)
	if n := cautiousOf(afterSurprise, false); n != afterSurprise {
		t.Errorf("after a surprise it had %d", n)
	}
	for i := range 2 * maxSites {
		c.due(fmt.Sprint(i))
	}
	if len(c.sites) > maxSites {
		t.Errorf("%d sites are remembered", len(c.sites))
	}
}

// The agent does not track the start of an animation, which only a frame announces.
func TestSiteThatNeedsFramesUnannouncedKeepsThem(t *testing.T) {
	t.Parallel()
	r, s := start(t, Config{}), newSite(t)
	page := s.page("/", `<style>@keyframes in { from { opacity: 0 } }</style><p style="animation: in 1ms" onanimationstart="done()">Welcome</p>`)
	for range probation + 2 {
		contains(t, good(t, r, page).HTML, "DONE")
	}
}
