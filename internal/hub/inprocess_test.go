package hub_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/brim/brim/internal/hub"
	"github.com/brim/brim/internal/testkit"
)

// inProcessSite is a hub with a running job, whose output holds "first".
type inProcessSite struct {
	*testing.T
	*hub.Local
}

const jobsOutput = "/v1/stream/_jobs/q/1"

func newInProcessSite(t *testing.T) inProcessSite {
	local, err := hub.StartLocal(t.Context(), t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { local.Close() })
	s := inProcessSite{t, local}
	s.want(200, "POST /v1/queue/q/jobs", `{"jobs":[{}]}`)
	s.want(200, "POST /v1/queue/q/claim", `{"lease":"1h"}`)
	s.want(204, "POST "+jobsOutput+"/1", "first")
	return s
}

func (s inProcessSite) open(ctx context.Context, request, body string) (*http.Response, error) {
	method, path, _ := strings.Cut(request, " ")
	r, _ := http.NewRequestWithContext(ctx, method, s.URL+path, strings.NewReader(body))
	r.Header = http.Header{"Authorization": {"Bearer " + s.Token}, "Content-Type": {"application/octet-stream"}}
	return s.Transport.RoundTrip(r)
}

// tryOnly returns the error of a request that got no reply.
func (s inProcessSite) tryOnly(ctx context.Context, request string) error {
	reply, err := s.open(ctx, request, "")
	if err == nil {
		reply.Body.Close()
	}
	return err
}

func (s inProcessSite) want(status int, request, body string) string {
	s.Helper()
	reply, err := s.open(s.Context(), request, body)
	if err != nil {
		s.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != status {
		s.Fatalf("%s: got %d %q, %v", request, reply.StatusCode, text, err)
	}
	return string(text)
}

func TestInProcessAReplyThatIsCutEndsInAnError(t *testing.T) {
	for name, cut := range map[string]func(inProcessSite, context.CancelFunc){
		"the job is cancelled": func(s inProcessSite, _ context.CancelFunc) { s.want(200, "POST /v1/queue/q/cancel", `{"ids":[1]}`) },
		"the hub stops":        func(s inProcessSite, _ context.CancelFunc) { s.Close() },
		"the caller leaves":    func(_ inProcessSite, leave context.CancelFunc) { leave() },
	} {
		// A reader who has taken one byte leaves the handler in the middle of a write.
		for _, taken := range []int{1, len("first")} {
			s := newInProcessSite(t)
			ctx, leave := context.WithCancel(t.Context())
			reply, err := s.open(ctx, "GET "+jobsOutput, "")
			if err != nil {
				t.Fatal(err)
			}
			if _, err := io.ReadFull(reply.Body, make([]byte, taken)); err != nil {
				t.Fatal(err)
			}
			cut(s, leave)
			if _, err := io.ReadAll(reply.Body); err == nil {
				t.Errorf("when %s, the reply looks whole", name)
			}
			testkit.Eventually(t, "the request to end", func() bool { return s.Stats().Memory.Connections == 0 })
			reply.Body.Close()
			leave()
		}
	}
}

func TestInProcessRequestsAreAnsweredAsOnASocket(t *testing.T) {
	s := newInProcessSite(t)
	if got := s.want(404, "HEAD /v1/stream/absent", ""); got != "" {
		t.Errorf("a HEAD has the body %q", got)
	}
	large := strings.Repeat("x", 1<<20)
	s.want(201, "PUT /v1/stream/a", large)
	if got := s.want(200, "GET /v1/stream/a", ""); got != large {
		t.Errorf("read %d bytes", len(got))
	}

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	failed := make(chan error, 1)
	go func() { failed <- s.tryOnly(ctx, "GET /v1/stream/a?offset=now&live=long-poll") }()
	testkit.Eventually(t, "the poll to wait", func() bool { return s.Stats().Readers == 1 })
	if leave(); !errors.Is(<-failed, context.Canceled) {
		t.Error("a caller who left was not told so")
	}

	stranger := s
	stranger.Local = &hub.Local{URL: s.URL, Token: "wrong", Transport: s.Transport}
	stranger.want(401, "GET /v1/queues", "")
	s.Close()
	if s.tryOnly(t.Context(), "GET /healthz") == nil {
		t.Error("a hub that has stopped answered")
	}
}
