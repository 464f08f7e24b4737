package pagelist

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/brim/brim/internal/render/gateway"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	fmt.Fprint(w, text)
	w.Close()
	return b.String()
}

func TestFormats(t *testing.T) {
	const list = "https://a.test/\nhttps://a.test/é?a=1&b=2\n"
	const sitemap = `<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:image="i">
		<url><loc>https://a.test/</loc><image:image><image:loc>https://a.test/x.png</image:loc></image:image></url>
		<url><loc>https://a.test/é?a=1&amp;b=2</loc></url></urlset>`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + sitemap)
	for name, text := range map[string]string{
		"list":             list,
		"list as typed":    "\ufeffPages to render\r\n\r\n# the home page\r\n  \"https://a.test/\"\r\nhttps://a.test/é?a=1&b=2\tweekly",
		"list with CR":     strings.ReplaceAll(list, "\n", "\r"),
		"comments":         "https://a.test/ # home\n\ufeffhttps://a.test/é?a=1&b=2\n",
		"CSV":              "Export,,\nURL,Clicks,Title\nhttps://a.test/,10,\"Home, sweet\"\n,,\nhttps://a.test/é?a=1&b=2,5,Other\n",
		"short row":        "url,note\nhttps://a.test/,old\nhttps://a.test/é?a=1&b=2\n",
		"short first row":  "Page;Note\nhttps://a.test/\nhttps://a.test/é?a=1&b=2;new\n",
		"cell of 3 lines":  "URL,Note\nhttps://a.test/,\"see\nhttps://a.test/not\n\"\"this\"\"\"\nhttps://a.test/é?a=1&b=2,\n",
		"title of 2 lines": "Title\tURL\n\"Our\nhome\"\thttps://a.test/\n\thttps://a.test/é?a=1&b=2\n",
		"bars":             "URL|Note\nhttps://a.test/|a,b\nhttps://a.test/é?a=1&b=2|c\n",
		"quoted CSV":       "\"https://a.test/\",\"200\"\n\"https://a.test/é?a=1&b=2\",\"200\"\n",
		"semicolons":       "Name;URL;No.of visits\nOur home;https://a.test/;1,5\nOther;https://a.test/é?a=1&b=2;2\n",
		"second column":    "Our home\thttps://a.test/\nOther\thttps://a.test/é?a=1&b=2\n",
		"from a browser":   "This XML file does not appear to have any style information.\n" + sitemap,
		"joined sitemaps":  `<?xml version="1.0"?>` + strings.Replace(sitemap, "</url>", `</url></urlset><?xml version="1.0"?><urlset>`, 1),
		"trailing markup":  sitemap + "<!-- cached --><script>a < b</script>",
		"gzipped list":     gzipped(list),
		"sitemap":          sitemap,
		"gzipped sitemap":  gzipped("\ufeff\n" + sitemap),
		"bare ampersand":   strings.ReplaceAll(sitemap, "&amp;", "&"),
		"UTF-16":           utf16,
		"Latin-1":          `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.ReplaceAll(sitemap, "é", "\xe9"),
	} {
		if got, err := parse(strings.NewReader(text), ""); err != nil || !slices.Equal(got.Pages, strings.Fields(list)) {
			t.Errorf("%s: got %q, %v", name, got.Pages, err)
		}
	}
	for text, want := range map[string]string{
		"<!DOCTYPE html><html><p>Not found":                            "begins with <html>",
		sitemap[:len(sitemap)-20]:                                      "unexpected EOF",
		gzipped(list)[:25]:                                             "unexpected EOF",
		"https://a.test/,10\nhttps://a.test/b,5":                       "line 1, \"https://a.test/,10\", may be a URL or a row",
		"https://a.test/a,old\nhttps://a.test/b\nhttps://a.test/c,new": "line 1, \"https://a.test/a,old\", may be a URL or a row",
		"Pages, March\nhttps://a.test/@1,2\nhttps://a.test/b":          "line 2, \"https://a.test/@1,2\", may be a URL or a row",
		"URL,Clicks\nhttps://a.test/@1,2,10":                           "more cells than there are headings",
		"URL,Image\n,https://a.test/x.png\nhttps://a.test/,":           "has no URL in column 1",
		"URL,Note\nhttps://a.test/,\"5\nhttps://a.test/b,6":            "never closed",
		"User-agent: *\nDisallow: /a":                                  "no Sitemap line",
		"\nhttps://a.test/ https://a.test/b":                           "line 2",
		"https://a.test/\xe9":                                          "not UTF-8",
	} {
		if _, err := parse(strings.NewReader(text), ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.30q gave %v, want %s", text, err, want)
		}
	}
}

func TestURLsKeepTheirCommas(t *testing.T) {
	want := []string{"https://a.test/@1,2", "https://a.test/a;b"}
	for _, text := range []string{
		"Pages for March\nhttps://a.test/@1,2\nhttps://a.test/a;b",
		"URL,Clicks\n\"https://a.test/@1,2\",1\nhttps://a.test/a;b,2",
		"\"https://a.test/@1,2\"\n\"https://a.test/a;b\"",
	} {
		if got, err := parseLines(text, false); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Title\nhttps://a.test/\n")
	f.Add("<sitemapindex><sitemap><loc>a</loc></sitemap></sitemapindex>")
	f.Fuzz(func(t *testing.T, text string) {
		if list, err := parse(strings.NewReader(text), ""); err == nil && !strings.Contains(text, "<") && slices.Contains(list.Pages, "") {
			t.Errorf("%q has an empty entry", text)
		}
	})
}

func TestIndexesAndTrust(t *testing.T) {
	mux := http.NewServeMux()
	public, private := httptest.NewServer(mux), httptest.NewServer(mux)
	defer public.Close()
	defer private.Close()
	mux.HandleFunc("/index", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "<sitemapindex><sitemap><loc>http://%s%s</loc></sitemap><sitemap><loc>\n%s\n</loc></sitemap></sitemapindex>", r.Host, r.URL, r.FormValue("of"))
	})
	mux.HandleFunc("/pages.xml.gz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, gzipped("<urlset><url><loc> https://a.test/ </loc></url></urlset>"))
	})
	mux.Handle("/moved", http.RedirectHandler(private.URL+"/pages.xml.gz", http.StatusFound))
	mux.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "<sitemapindex><sitemap><loc>http://%s%sx</loc></sitemap></sitemapindex>", r.Host, r.URL)
	})
	network, err := gateway.New(gateway.Config{IsPublic: func(a netip.AddrPort) bool { return a.String() == public.Listener.Addr().String() }})
	if err != nil {
		t.Fatal(err)
	}
	defer network.Close()

	for source, publicOnly := range map[string]bool{
		private.URL + "/index?of=" + private.URL + "/moved":       false,
		private.URL + "/index?of=" + public.URL + "/pages.xml.gz": true,
		public.URL + "/index?of=" + public.URL + "/pages.xml.gz":  true,
	} {
		if got, err := Read(t.Context(), network, source); err != nil || !slices.Equal(got, []Page{{"https://a.test/", publicOnly, true}}) {
			t.Errorf("%s: got %v, %v", source, got, err)
		}
	}
	for _, source := range []string{public.URL + "/moved", public.URL + "/index?of=" + private.URL + "/pages.xml.gz"} {
		if _, err := Read(t.Context(), network, source); !errors.Is(err, gateway.ErrPrivate) {
			t.Errorf("%s gave %v", source, err)
		}
	}
	for path, want := range map[string]string{"/index?of=list.txt": "not a web address", "/endless?": "nest more than", "/missing": "404"} {
		if _, err := Read(t.Context(), network, private.URL+path); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %s", path, err, want)
		}
	}
}

func TestASignalEndsTheWaitForAPipe(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Read(ctx, nil, fmt.Sprint("/dev/fd/", r.Fd())); err == nil || !strings.HasSuffix(err.Error(), "interrupted") {
		t.Errorf("got %v", err)
	}
}
