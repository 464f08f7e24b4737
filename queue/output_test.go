package queue_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/internal/testkit"
	"github.com/brim/brim/queue"
	"github.com/brim/brim/stream"
)

// appendTap passes each request that appends, with its streams, to around.
type appendTap struct {
	http.Transport
	around func(ctx context.Context, appends []wire.Append, send func() (*http.Response, error)) (*http.Response, error)
}

func (tap *appendTap) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path != wire.AppendsPath {
		return tap.Transport.RoundTrip(r)
	}
	again, _ := r.GetBody()
	body, _ := io.ReadAll(again)
	appends, _ := wire.ParseAppends(body)
	return tap.around(r.Context(), appends, func() (*http.Response, error) { return tap.Transport.RoundTrip(r) })
}

func (c clientTest) claimNew(n int) []queue.Job {
	c.enqueue(make([]queue.NewJob, n)...)
	return c.claim(queue.ClaimRequest{Max: n, Lease: 10 * testkit.Patience}).Jobs
}

func (c clientTest) awaitOutput(j queue.Job, want string) {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), testkit.Patience)
	defer cancel()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c.Streams().NewReader(ctx, j.Output, stream.ReaderOptions{Follow: true}), got); err != nil || string(got) != want {
		c.Errorf("%s begins %.80q, %v; want %.80q", j.Output, got, err, want)
	}
}

func TestOutputsAreWholeThoughRepliesAreLost(t *testing.T) {
	c := newClientTest(t, &appendTap{around: func(_ context.Context, _ []wire.Append, send func() (*http.Response, error)) (*http.Response, error) {
		reply, err := send()
		if err == nil && rand.N(3) == 0 {
			reply.Body.Close()
			return nil, io.EOF
		}
		return reply, err
	}})
	var all sync.WaitGroup
	for i, j := range c.claimNew(12) {
		all.Go(func() {
			out, sizes := c.Output(t.Context(), j), []int{1, 10, 1000}
			if i < 2 {
				sizes = []int{1, 300 << 10, 1, 1<<20 + 1}
			}
			var written strings.Builder
			for n := range 8 {
				fmt.Fprint(io.MultiWriter(out, &written), j.ID, n, strings.Repeat("x", sizes[n%len(sizes)]))
				if n == 1 || n == 4 {
					c.awaitOutput(j, written.String())
				}
			}
			rest, err := out.End()
			if refused, finishErr := c.Finish(t.Context(), "q", queue.Result{ID: j.ID, Lease: j.Lease, Output: rest}); errors.Join(err, finishErr) != nil || len(refused) > 0 {
				t.Error(err, finishErr, refused)
			}
			got, err := io.ReadAll(c.Streams().NewReader(t.Context(), j.Output, stream.ReaderOptions{}))
			if err != nil || string(got) != written.String() {
				t.Errorf("job %d wrote %d bytes, and its output has %d, %v", j.ID, written.Len(), len(got), err)
			}
		})
	}
	all.Wait()
}

func TestOutputsShareARequestButNotItsFate(t *testing.T) {
	requests, goOn := make(chan int), make(chan struct{})
	c := newClientTest(t, &appendTap{around: func(_ context.Context, appends []wire.Append, send func() (*http.Response, error)) (*http.Response, error) {
		if appends[0].Seq > 0 {
			requests <- len(appends)
			<-goOn
		}
		return send()
	}})
	jobs := c.claimNew(5)
	const ahead, cancelled, abandoned, sound, late = 0, 1, 2, 3, 4
	ctx, abandon := context.WithCancel(t.Context())
	defer abandon()
	outs := make([]*queue.Output, len(jobs))
	for i, j := range jobs {
		if outs[i] = c.Output(t.Context(), j); i == abandoned {
			outs[i] = c.Output(ctx, j)
		}
	}
	// First bytes go one request at a time, so once the next is stored this one has had its answer.
	for _, i := range []int{cancelled, abandoned, sound, ahead} {
		fmt.Fprint(outs[i], "a")
		c.awaitOutput(jobs[i], "a")
	}
	_, err := c.Cancel(t.Context(), "q", jobs[cancelled].ID)
	c.ok(err)

	fmt.Fprint(outs[ahead], "b")
	<-requests
	for _, i := range []int{cancelled, abandoned, sound, late} {
		fmt.Fprint(outs[i], "b")
	}
	c.awaitOutput(jobs[late], "b") // First bytes wait behind no later ones.
	goOn <- struct{}{}
	if n := <-requests; n != 3 {
		t.Errorf("a request has %d appends, want 3", n)
	}
	abandon()
	if _, err := outs[abandoned].End(); !errors.Is(err, context.Canceled) {
		t.Errorf("the abandoned output: %v", err)
	}
	close(goOn)
	if _, err := outs[cancelled].End(); !errors.Is(err, queue.ErrLeaseLost) {
		t.Errorf("the cancelled job's output: %v", err)
	}
	if rest, err := outs[sound].End(); err != nil || len(rest) > 0 {
		t.Errorf("the sound output: %q, %v", rest, err)
	}
	c.awaitOutput(jobs[sound], "ab")
}

func TestAnAppendThatIsRefusedInCompanyIsSentAlone(t *testing.T) {
	for name, refusal := range map[string]struct {
		status int
		body   string
	}{
		"an older hub":    {http.StatusNotFound, "404 page not found"},
		"a passing fault": {http.StatusOK, `{"refused":[{"index":0,"status":500,"error":"no"}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClientTest(t, &appendTap{around: func(context.Context, []wire.Append, func() (*http.Response, error)) (*http.Response, error) {
				return &http.Response{StatusCode: refusal.status, ContentLength: -1, Body: io.NopCloser(strings.NewReader(refusal.body))}, nil
			}})
			j := c.claimNew(1)[0]
			out := c.Output(t.Context(), j)
			for _, soFar := range []string{"x", "xx"} {
				fmt.Fprint(out, "x")
				c.awaitOutput(j, soFar)
			}
			_, err := out.End()
			c.ok(err)
		})
	}
}

func TestARequestEndsWithTheLastOfItsOutputs(t *testing.T) {
	ctx, abandon := context.WithCancel(t.Context())
	ended := make(chan struct{})
	c := newClientTest(t, &appendTap{around: func(ctx context.Context, _ []wire.Append, _ func() (*http.Response, error)) (*http.Response, error) {
		abandon()
		<-ctx.Done()
		close(ended)
		return nil, ctx.Err()
	}})
	out := c.Output(ctx, c.claimNew(1)[0])
	var err error
	for i := 0; i < 3 && err == nil; i++ { // One is in flight, one fills the buffer, and one must wait.
		_, err = out.Write(make([]byte, 1<<20))
	}
	if <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
