package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/brim/brim/bench/internal/harness"
)

const (
	apiLatency = 30 * time.Millisecond
	lightItems = 50
	heavyItems = 20 * lightItems
	// cycle is how often a heavy page comes. Runs count whole cycles.
	cycle = 10
)

const shell = `<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Loading</title><link rel="stylesheet" href="/assets/main.css"><script type="module" src="/assets/main.js"></script><div id="app"></div>`

type item struct {
	ID    string   `json:"id"`
	Name  string   `json:"name"`
	Text  string   `json:"text"`
	Cents int      `json:"cents"`
	Tags  []string `json:"tags"`
}

var words = strings.Fields(`amber basalt cedar delta ember fjord garnet harbour indigo juniper kelp linen marble nickel
	olive pewter quartz russet slate teak umber velvet walnut yarrow zinc of the and with for a in`)

func itemCount(page int) int {
	if page%cycle == 0 {
		return heavyItems
	}
	return lightItems
}

func items(page int) []item {
	random := rand.New(rand.NewPCG(uint64(page), 0))
	pick := func(n int) (picked []string) {
		for range n {
			picked = append(picked, words[random.IntN(len(words))])
		}
		return picked
	}
	list := make([]item, itemCount(page))
	for i := range list {
		list[i] = item{fmt.Sprintf("%d-%d", page, i), strings.Join(pick(3), " "), strings.Join(pick(24), " "), random.IntN(20000), words[i%20:][:3]}
	}
	return list
}

// complete reports whether html has the title and every item of the page at url.
func complete(url, html string) bool {
	page, _ := strconv.Atoi(path.Base(url))
	all := items(page)
	return strings.Contains(html, fmt.Sprintf("<h1>Page %d</h1>", page)) &&
		strings.Count(html, fmt.Sprintf(`data-item="%d-`, page)) == len(all) &&
		strings.Contains(html, all[len(all)-1].Text)
}

func bundleDir(site string) string { return harness.Path("bin", "bench", "render-sites", site) }

// serveSite starts an origin. Its assets may be cached, as a real build's are.
func serveSite(site string) *httptest.Server {
	mux := http.NewServeMux()
	assets := http.StripPrefix("/assets/", http.FileServer(http.Dir(bundleDir(site))))
	api := func(pattern string, answer func(page int) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			page, _ := strconv.Atoi(r.PathValue("n"))
			time.Sleep(apiLatency)
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer(page)) // The browser may have been stopped.
		})
	}
	api("/api/page/{n}", func(n int) any {
		return map[string]string{"title": fmt.Sprint("Page ", n), "items": fmt.Sprint("/api/items/", n)}
	})
	api("/api/items/{n}", func(n int) any { return items(n) })
	mux.HandleFunc("/page/{n}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, shell) })
	mux.HandleFunc("/assets/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		assets.ServeHTTP(w, r)
	})
	mux.HandleFunc("/avatar/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=86400")
		w.Header().Set("Content-Type", "image/svg+xml")
		fmt.Fprint(w, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1" fill="#69c"/></svg>`)
	})
	return httptest.NewServer(mux)
}
