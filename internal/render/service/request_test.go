package service

import (
	"testing"

	"github.com/brim/brim/internal/render/weburl"
)

func TestURLInPath(t *testing.T) {
	for requestURI, want := range map[string]string{
		"/https://a.test/p?x=1&y=a%26b":                 "https://a.test/p?x=1&y=a%26b",
		"/https://a.test/a%2Fb%20c":                     "https://a.test/a%2Fb%20c",
		"/https://a.test/p?next=%3Fa%2520":              "https://a.test/p?next=%3Fa%2520",
		"/https://a.test/p%3Fx=1&y=a%2526b":             "https://a.test/p?x=1&y=a%26b",
		"/https://a.test/caf%25C3%25A9":                 "https://a.test/caf%C3%A9",
		"/https%3A%2F%2Fa.test%2Fp%3Fx%3D1":             "https://a.test/p?x=1",
		"//https:/a.test/p":                             "https://a.test/p",
		"/https://a.test/p?_escaped_fragment_=":         "https://a.test/p",
		"/https://a.test/?x=1&_escaped_fragment_=%2Fto": "https://a.test/?x=1#!/to",
	} {
		if got, err := pageURL(urlInPath(requestURI)); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v; want %s", requestURI, got, err, want)
		}
	}
}

func TestOrigins(t *testing.T) {
	origins, err := ParseOrigins([]string{"HTTPS://a.test:443/", "https://*.b.test"})
	if err != nil {
		t.Fatal(err)
	}
	for raw, want := range map[string][2]bool{
		"https://a.test/p":        {true, true},
		"https://x.y.b.test/":     {true, false},
		"http://a.test/":          {},
		"https://a.test:8443/":    {},
		"https://a.test.c.test/":  {},
		"https://notb.test/":      {},
		"https://c.test/x.b.test": {},
	} {
		u, _ := weburl.Parse(raw)
		if allowed, named := origins.match(u); [2]bool{allowed, named} != want {
			t.Errorf("%s: allowed %v, named %v", raw, allowed, named)
		}
	}
	for _, bad := range [][]string{nil, {"a.test"}, {"https://a.test/path"}, {"https://*"}, {"https://a*.test"}} {
		if _, err := ParseOrigins(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
