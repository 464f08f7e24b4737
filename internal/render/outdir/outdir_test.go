package outdir

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/brim/brim/internal/render/weburl"
)

func TestName(t *testing.T) {
	hash := regexp.MustCompile(`~[0-9a-f]{20}`)
	for raw, want := range map[string]string{
		"https://example.com":                     "example.com/index.html",
		"https://example.com/a/b":                 "example.com/a/b.html",
		"https://example.com/a/":                  "example.com/a/index.html",
		"http://localhost:3000/a":                 "localhost+3000+http/a.html",
		"https://example.com/a?page=2":            "example.com/a~HASH.html",
		"https://example.com/About":               "example.com/about~HASH.html",
		"https://example.com/café":                "example.com/café~HASH.html",
		"https://example.com/%2e%2e/%2e%2e/x":     "example.com/_/_/x~HASH.html",
		"https://example.com/../../etc/cron.html": "example.com/etc/cron_html~HASH.html",
	} {
		u, err := weburl.Parse(raw)
		if err != nil {
			t.Fatal(err)
		}
		if got := hash.ReplaceAllString(Name(u, ""), "~HASH"); got != want {
			t.Errorf("%s: got %s, want %s", raw, got, want)
		}
	}
}

func TestNamesNeverClash(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"/", "/", "/", "a", "A", "index", ".html", ".", "..", "%2F", "%2e", "%00", "?", "#", "@mobile", "~", "_", "é", `\`, ".part", strings.Repeat("x", 300),
	})
	site := rapid.SampledFrom([]string{"https://a", "http://a", "https://a:80", "https://a+80", "https://[::1]", "https://..", "https://_1"})
	rapid.Check(t, func(t *rapid.T) {
		owners := map[string]string{}
		claim := func(name, owner string) {
			if other, ok := owners[strings.ToLower(name)]; ok && other != owner {
				t.Fatalf("%s and %s both use %s", owner, other, name)
			}
			owners[strings.ToLower(name)] = owner
		}
		for range 100 {
			u, err := weburl.Parse(site.Draw(t, "site") + "/" + strings.Join(rapid.SliceOfN(piece, 0, 5).Draw(t, "path"), ""))
			if err != nil {
				continue
			}
			variant := rapid.SampledFrom([]string{"", "mobile"}).Draw(t, "variant")
			name := Name(u, variant)
			if !filepath.IsLocal(name) || path.Clean(name) != name || len(path.Base(name)+degradedSuffix+partialSuffix) > 255 {
				t.Fatalf("%s gets the name %q", u, name)
			}
			for _, suffix := range []string{"", degradedSuffix, partialSuffix} {
				claim(name+suffix, u.String()+" "+variant)
			}
			for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
				claim(dir, "a directory")
			}
		}
	})
}

func TestWrite(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	dir, err := Open(root)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	write := func(html string, degraded bool, want ...string) {
		t.Helper()
		if _, err := dir.Write("site/a.html", html, degraded); err != nil {
			t.Fatal(err)
		}
		var got []string
		files, _ := os.ReadDir(filepath.Join(root, "site"))
		for _, file := range files {
			text, _ := os.ReadFile(filepath.Join(root, "site", file.Name()))
			got = append(got, file.Name()+"="+string(text))
		}
		if strings.Join(got, " ") != strings.Join(want, " ") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	write("half", true, "a.html.degraded=half")
	if dir.Has("site/a.html") {
		t.Error("a degraded page counts as done")
	}
	write("whole", false, "a.html=whole")
	write("half", true, "a.html=whole", "a.html.degraded=half")

	if err := os.Symlink(outside, filepath.Join(root, "link")); err != nil {
		t.Fatal(err)
	}
	if _, err := dir.Write("link/a.html", "", false); err == nil {
		t.Error("a link led outside the directory")
	}
}
