package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/brim/brim/bench/internal/harness"
)

// page is what a tool made of a URL.
type page struct {
	URL, HTML, File string
	Degraded        []string
	err             error
}

// A tool starts rendering urls, and sends each page until ctx ends.
type tool struct {
	name string
	// slots is how many pages it may have under way.
	slots int
	start func(ctx context.Context, urls []string, pages chan<- page) (*harness.Process, error)
}

// brim takes one of these, or a fixed number of slots.
const (
	onDefaults = 0
	uncapped   = -1
)

func brim(slots int) tool {
	name, flags := "brim, on defaults", []string{"--origin-rate=1000"}
	switch slots {
	case onDefaults:
		slots, flags = defaultSlots, nil
	case uncapped:
		slots, name = defaultSlots, "brim, following pressure"
	default:
		name, flags = fmt.Sprintf("brim, %d fixed slots", slots), append(flags, "--admission=fixed", "--concurrency="+strconv.Itoa(slots))
	}
	return tool{name, slots, printing(func(list string) *exec.Cmd {
		return harness.Brim(append([]string{"render", "--browser", browser, "--from", list, "--out", filepath.Dir(list), "--json"}, flags...)...)
	})}
}

func puppeteer(slots int) tool {
	return tool{fmt.Sprintf("Puppeteer, %d at once", slots), slots, printing(func(list string) *exec.Cmd {
		cmd := exec.Command("node", harness.Path("bench", "render", "peers", "puppeteer.js"), browser, strconv.Itoa(slots), list)
		cmd.Env = append(os.Environ(), "TMPDIR="+filepath.Dir(list))
		return cmd
	})}
}

// printing runs a command that reads a list file and prints a page a line.
func printing(command func(list string) *exec.Cmd) func(context.Context, []string, chan<- page) (*harness.Process, error) {
	return func(ctx context.Context, urls []string, pages chan<- page) (*harness.Process, error) {
		dir, err := harness.TempDir()
		if err != nil {
			return nil, err
		}
		list := filepath.Join(dir, "urls.txt")
		if err := os.WriteFile(list, []byte(strings.Join(urls, "\n")), 0o644); err != nil {
			return nil, err
		}
		lines, stdout, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer stdout.Close()
		go func() {
			defer lines.Close()
			for decoder := json.NewDecoder(lines); ; {
				var p page
				if p.err = decoder.Decode(&p); p.File != "" {
					html, err := os.ReadFile(p.File)
					p.HTML, p.err = string(html), err
				}
				if !send(ctx, pages, p) {
					return
				}
			}
		}()
		cmd := command(list)
		cmd.Stdout = stdout
		return harness.Start(cmd)
	}
}

func prerender(slots int) tool {
	return tool{fmt.Sprintf("prerender, %d at once", slots), slots, func(ctx context.Context, urls []string, pages chan<- page) (*harness.Process, error) {
		addr := harness.FreeAddr()
		script := harness.Path("bench", "render", "peers", "prerender.js")
		server, err := harness.Serve(ctx, exec.Command("node", script, browser, harness.Port(addr), harness.Port(harness.FreeAddr())), addr)
		if err != nil {
			return nil, err
		}
		if err := server.Await(ctx, "its browser", func() bool { return strings.Contains(server.Output(), "Started Chrome") }); err != nil {
			return nil, err
		}
		var taken atomic.Int64
		for range slots {
			go func() {
				for i := taken.Add(1); i <= int64(len(urls)) && send(ctx, pages, ask(ctx, addr, urls[i-1])); {
					i = taken.Add(1)
				}
			}()
		}
		return server, nil
	}}
}

func ask(ctx context.Context, addr, url string) page {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/"+url, nil)
	if err != nil {
		return page{err: err}
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return page{err: err}
	}
	defer resp.Body.Close()
	html, err := io.ReadAll(resp.Body)
	return page{URL: url, HTML: string(html), err: err}
}

// send reports whether to go on.
func send(ctx context.Context, pages chan<- page, p page) bool {
	select {
	case pages <- p:
		return p.err == nil
	case <-ctx.Done():
		return false
	}
}
