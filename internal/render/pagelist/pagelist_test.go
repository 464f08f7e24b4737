package pagelist

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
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
		"list":            list,
		"list as typed":   "\ufeffPages to render\r\n\r\n# the home page\r\n  \"https://a.test/\"\r\nhttps://a.test/é?a=1&b=2\tweekly",
		"list with CR":    strings.ReplaceAll(list, "\n", "\r"),
		"gzipped list":    gzipped(list),
		"sitemap":         sitemap,
		"gzipped sitemap": gzipped("\ufeff\n" + sitemap),
		"bare ampersand":  strings.ReplaceAll(sitemap, "&amp;", "&"),
		"UTF-16":          utf16,
		"Latin-1":         `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.ReplaceAll(sitemap, "é", "\xe9"),
	} {
		if got, err := parse(strings.NewReader(text)); err != nil || !slices.Equal(got.Pages, strings.Fields(list)) {
			t.Errorf("%s: got %q, %v", name, got.Pages, err)
		}
	}
	for text, want := range map[string]string{
		"<!DOCTYPE html><html><p>Not found": "begins with <html>",
		sitemap[:len(sitemap)-20]:           "unexpected EOF",
		gzipped(list)[:25]:                  "unexpected EOF",
		"https://a.test/\xe9":               "not UTF-8",
	} {
		if _, err := parse(strings.NewReader(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.30q gave %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Title\nhttps://a.test/\n")
	f.Add("<sitemapindex><sitemap><loc>a</loc></sitemap></sitemapindex>")
	f.Fuzz(func(t *testing.T, text string) {
		if list, err := parse(strings.NewReader(text)); err == nil && list.XMLName.Local == "" && slices.Contains(list.Pages, "") {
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
		if got, err := Read(t.Context(), network, source); err != nil || !slices.Equal(got, []Page{{"https://a.test/", publicOnly}}) {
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
