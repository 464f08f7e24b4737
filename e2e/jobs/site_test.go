package jobs

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brim/brim/internal/testkit"
	"github.com/brim/brim/queue"
)

// site is a user's machine, with testdata/app.mjs behind brim.
type site struct {
	t    *testing.T
	addr string
	home string
	env  []string // of brim and of the user's shell
	brim *testkit.Process
}

func newSite(t *testing.T, env ...string) *site {
	testkit.Need(t, "node")
	s := &site{t: t, addr: testkit.FreeAddr(t), home: t.TempDir()}
	s.env = slices.Concat(testkit.ShellEnv(t, s.home), []string{"BRIM_RUN_DIR=" + testkit.RunDir(t)}, env)
	return s
}

// run starts brim with args.
func (s *site) run(args ...string) *testkit.Process {
	cmd := exec.Command(testkit.Binary(s.t), args...)
	cmd.Env = s.env
	return testkit.Start(s.t, cmd)
}

func (s *site) launch(flags ...string) *testkit.Process {
	return s.run(slices.Concat([]string{"serve", "--listen", s.addr, "--jobs", "holds=/jobs/hold"}, flags, []string{"--", "node", "testdata/app.mjs"})...)
}

// serve runs the site until a worker is ready.
func (s *site) serve(flags ...string) {
	s.brim = s.launch(flags...)
	s.brim.AwaitOutput("worker is ready", 1)
}

// shell runs a brim command that must succeed, and returns what it printed.
func (s *site) shell(args ...string) string {
	s.t.Helper()
	p := s.run(args...)
	if status := p.Wait(); status != 0 {
		s.t.Fatalf("brim %s: exit status %d", strings.Join(args, " "), status)
	}
	return p.Stdout.String()
}

var client = &http.Client{Timeout: testkit.Patience, Transport: &http.Transport{DisableKeepAlives: true}}

func (s *site) open(method, path, body string) *http.Response {
	s.t.Helper()
	r, _ := http.NewRequest(method, "http://"+s.addr+path, strings.NewReader(body))
	resp, err := client.Do(r)
	s.check(err)
	s.t.Cleanup(func() { resp.Body.Close() })
	return resp
}

// fetch returns the status and the body of a reply.
func (s *site) fetch(method, path, body string) (int, string) {
	s.t.Helper()
	resp := s.open(method, path, body) //nolint:bodyclose // open closes it
	text, err := io.ReadAll(resp.Body)
	s.check(err)
	return resp.StatusCode, string(text)
}

func (s *site) get(path string) string {
	s.t.Helper()
	status, text := s.fetch(http.MethodGet, path, "")
	if status != http.StatusOK {
		s.t.Fatalf("GET %s: %d %s", path, status, text)
	}
	return text
}

// settings are what the app was told.
type settings struct{ Hub, Token, Secret string }

func (s *site) settings() (told settings) {
	s.check(json.Unmarshal([]byte(s.get("/settings")), &told))
	return told
}

// job is a job that runs until it is let go.
type job struct {
	site     *site
	id, link string
	gate     string
	worker   string // its process id
	reader   *bufio.Reader
}

// hub returns a client with the app's own access.
func (s *site) hub() *queue.Client {
	s.t.Helper()
	told := s.settings()
	hub, err := queue.NewClient(queue.Config{Hubs: strings.Split(told.Hub, ","), Token: told.Token})
	s.check(err)
	s.t.Cleanup(func() { hub.Close() })
	return hub
}

// enqueue adds a job as the app would.
func (s *site) enqueue() *job {
	s.t.Helper()
	gate := filepath.Join(s.t.TempDir(), "gate")
	added, err := s.hub().Enqueue(s.t.Context(), "holds", queue.NewJob{Payload: []byte(gate)})
	s.check(err)
	return &job{site: s, id: fmt.Sprint(added[0].ID), link: added[0].Link, gate: gate}
}

// follow reads the job's link through the public port, until the job has begun.
func (j *job) follow() *job {
	j.site.t.Helper()
	j.reader = bufio.NewReader(j.site.open(http.MethodGet, j.link, "").Body) //nolint:bodyclose // open closes it
	line, err := j.reader.ReadString('\n')
	j.site.check(err)
	_, j.worker, _ = strings.Cut(strings.TrimSpace(line), " in ")
	return j
}

func (j *job) letGo() { j.site.check(os.WriteFile(j.gate, nil, 0o600)) }

// finish lets the job go, and wants the attempt that is being followed to end whole.
func (j *job) finish() {
	j.site.t.Helper()
	j.letGo()
	if rest, err := io.ReadAll(j.reader); string(rest) != "end\n" || err != nil {
		j.site.t.Errorf("the job's reader got %q, and the error %v", rest, err)
	}
}

// wantCut wants the job's reader to be broken off.
func (j *job) wantCut() {
	j.site.t.Helper()
	if rest, err := io.ReadAll(j.reader); err == nil {
		j.site.t.Errorf("the job's reader got a clean end after %q", rest)
	}
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) want(what, got, part string) {
	s.t.Helper()
	if !strings.Contains(got, part) {
		s.t.Errorf("%s lacks %q: %s", what, part, got)
	}
}
