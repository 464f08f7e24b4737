package stream_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/brim/brim/stream"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errSink = errors.New("the sink failed")

// heldSink holds each call until the test answers it.
type heldSink struct {
	answer chan error

	mu     sync.Mutex
	groups [][]string
	closes int
}

func newHeldSink() *heldSink { return &heldSink{answer: make(chan error)} }

func (s *heldSink) Append(ctx context.Context, chunk []byte) error {
	return s.AppendGroup(ctx, [][]byte{chunk})
}

func (s *heldSink) AppendGroup(ctx context.Context, chunks [][]byte) error {
	var group []string
	for _, chunk := range chunks {
		group = append(group, string(chunk))
	}
	s.mu.Lock()
	s.groups = append(s.groups, group)
	s.mu.Unlock()
	select {
	case err := <-s.answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *heldSink) Close(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closes++
	return nil
}

// settle answers the call in flight and lets the Writer react.
func (s *heldSink) settle(err error) {
	s.answer <- err
	synctest.Wait()
}

func (s *heldSink) sent() [][]string {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.groups)
}

// expect compares the calls so far, written as "a b,c".
func (s *heldSink) expect(t *testing.T, want string) {
	t.Helper()
	var groups []string
	for _, group := range s.sent() {
		groups = append(groups, strings.Join(group, ","))
	}
	if got := strings.Join(groups, " "); got != want {
		t.Fatalf("the sink got %q, want %q", got, want)
	}
}

func write(t *testing.T, w io.Writer, chunks ...string) {
	t.Helper()
	for _, chunk := range chunks {
		if n, err := io.WriteString(w, chunk); err != nil || n != len(chunk) {
			t.Fatalf("writing %.20q: %d, %v", chunk, n, err)
		}
	}
}

// start runs f until it returns or blocks.
func start(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	synctest.Wait()
	return result
}

func startWrite(w io.Writer, chunk string) <-chan error {
	return start(func() error {
		_, err := io.WriteString(w, chunk)
		return err
	})
}

func blocked(t *testing.T, result <-chan error) {
	t.Helper()
	if synctest.Wait(); len(result) > 0 {
		t.Fatalf("the call returned %v; it should wait", <-result)
	}
}

func is(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// bubble runs a test on a Writer whose sink is held, with fake time.
func bubble(t *testing.T, opts stream.WriterOptions, test func(*testing.T, *stream.Writer, *heldSink)) {
	synctest.Test(t, func(t *testing.T) {
		sink := newHeldSink()
		test(t, stream.NewWriter(t.Context(), sink, opts), sink)
	})
}

func TestWhatArrivesDuringARequestIsTheNextGroup(t *testing.T) {
	bubble(t, stream.WriterOptions{}, func(t *testing.T, w *stream.Writer, sink *heldSink) {
		reused := []byte("a")
		_, _ = w.Write(reused)
		reused[0] = 'X'
		sink.expect(t, "a")
		write(t, w, "b", "", "c")
		sink.expect(t, "a")
		sink.settle(nil)
		sink.expect(t, "a b,c")
		drained := start(func() error { return w.Drain(t.Context()) })
		write(t, w, "d")
		blocked(t, drained)
		sink.settle(nil)
		is(t, <-drained, nil)
		sink.expect(t, "a b,c d")
	})
}

func TestAWriteAsARequestSettlesIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := newHeldSink()
		w := stream.NewWriter(t.Context(), sink, stream.WriterOptions{})
		write(t, w, "x")
		for i := range 500 {
			sink.answer <- nil // No Wait: the write races with the sender's exit.
			write(t, w, "x")
			if got := len(sink.sent()); got != i+2 {
				t.Fatalf("%d requests after %d writes", got, i+2)
			}
		}
	})
}

func TestTheBufferCountsTheRequestInFlight(t *testing.T) {
	for name, fill := range map[string][]string{
		"chunks": slices.Repeat([]string{"x"}, 1000),
		"bytes":  slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 8),
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, stream.WriterOptions{}, func(t *testing.T, w *stream.Writer, sink *heldSink) {
				write(t, w, fill[0])
				synctest.Wait()
				write(t, w, fill[1:]...)
				over := startWrite(w, "y")
				blocked(t, over)
				sink.settle(nil)
				is(t, <-over, nil)
			})
		})
	}
}

func TestGroupsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink, ready := newHeldSink(), make(chan struct{})
		w := stream.NewWriter(t.Context(), sink, stream.WriterOptions{BufferChunks: 5000, Ready: ready})
		half := strings.Repeat("x", 512<<10)
		write(t, w, half, half, "a", half+half+half)
		write(t, w, slices.Repeat([]string{"b"}, 1001)...)
		close(ready)
		close(sink.answer)
		is(t, w.Close(), nil)
		var sizes []int
		for _, group := range sink.sent() {
			sizes = append(sizes, len(group))
		}
		if want := []int{2, 1, 1, 1000, 1}; !slices.Equal(sizes, want) {
			t.Errorf("groups of %v chunks, want %v", sizes, want)
		}
	})
}

func TestAChunkLargerThanTheBufferGoesAlone(t *testing.T) {
	bubble(t, stream.WriterOptions{BufferBytes: 4}, func(t *testing.T, w *stream.Writer, sink *heldSink) {
		write(t, w, "a")
		large := startWrite(w, "oversized")
		blocked(t, large)
		sink.settle(nil)
		is(t, <-large, nil)
		blocked(t, startWrite(w, "b"))
		sink.settle(nil)
		sink.expect(t, "a oversized b")
	})
}

func TestWindow(t *testing.T) {
	bubble(t, stream.WriterOptions{Window: time.Second, BufferChunks: 3}, func(t *testing.T, w *stream.Writer, sink *heldSink) {
		close(sink.answer)
		write(t, w, "a")
		time.Sleep(time.Second - time.Nanosecond)
		write(t, w, "b")
		sink.expect(t, "")
		time.Sleep(time.Nanosecond)
		sink.expect(t, "a,b")

		began := time.Now()
		write(t, w, "c", "d", "e", "f")
		is(t, w.Drain(t.Context()), nil)
		sink.expect(t, "a,b c,d,e f")
		if waited := time.Since(began); waited != 0 {
			t.Errorf("a full buffer or a drain waited %s for the window", waited)
		}
	})
}

func TestASinkWithoutGroupsGetsChunksOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := newHeldSink()
		w := stream.NewWriter(t.Context(), struct{ stream.Sink }{sink}, stream.WriterOptions{})
		write(t, w, "a", "b", "c")
		sink.expect(t, "a")
		close(sink.answer)
		sink.expect(t, "a b c")
	})
}

func TestTheGateCountsAsWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink, ready := newHeldSink(), make(chan struct{})
		var groups []stream.Group
		w := stream.NewWriter(t.Context(), sink, stream.WriterOptions{Ready: ready, OnGroup: func(g stream.Group) { groups = append(groups, g) }})
		write(t, w, "ab")
		time.Sleep(time.Second)
		write(t, w, "c")
		closed := start(w.Close)
		time.Sleep(time.Second)
		sink.expect(t, "")
		close(ready)
		time.Sleep(time.Second)
		sink.settle(nil)
		is(t, <-closed, nil)
		if want := []stream.Group{{Chunks: 2, Bytes: 3, Waited: 2 * time.Second}}; !slices.Equal(groups, want) {
			t.Errorf("reported %v, want %v", groups, want)
		}
	})
}

func TestCloseAndAbortDrainFirst(t *testing.T) {
	for closes, end := range []func(*stream.Writer) error{(*stream.Writer).Abort, (*stream.Writer).Close} {
		bubble(t, stream.WriterOptions{BufferChunks: 1}, func(t *testing.T, w *stream.Writer, sink *heldSink) {
			write(t, w, "a")
			late := startWrite(w, "b")
			ended := start(func() error { return end(w) })
			if <-late == nil {
				t.Error("a blocked write was accepted after the end")
			}
			time.Sleep(24 * time.Hour)
			blocked(t, ended)
			if sink.closes != 0 {
				t.Error("the stream was closed before it was drained")
			}
			sink.settle(nil)
			is(t, <-ended, nil)
			is(t, w.Close(), nil)
			sink.expect(t, "a")
			if sink.closes != closes {
				t.Errorf("closed %d times, want %d", sink.closes, closes)
			}
		})
	}
}

func TestAFailureIsFinalAndKeepsTheGroup(t *testing.T) {
	bubble(t, stream.WriterOptions{BufferChunks: 2}, func(t *testing.T, w *stream.Writer, sink *heldSink) {
		write(t, w, "a")
		synctest.Wait()
		write(t, w, "b")
		waiting := startWrite(w, "c")
		sink.settle(errSink)
		is(t, <-waiting, errSink)
		is(t, <-startWrite(w, "d"), errSink)
		is(t, w.Drain(t.Context()), errSink)
		is(t, w.Close(), errSink)
		is(t, w.Abort(), errSink)
		sink.expect(t, "a")
		if pending := bytes.Join(w.Pending(), []byte(",")); string(pending) != "a,b" || sink.closes != 0 {
			t.Errorf("pending %q after %d closes", pending, sink.closes)
		}
	})
}

func TestGivingUpOnADrainHarmsNothing(t *testing.T) {
	bubble(t, stream.WriterOptions{}, func(t *testing.T, w *stream.Writer, sink *heldSink) {
		write(t, w, "a")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		is(t, w.Drain(ctx), context.DeadlineExceeded)
		sink.settle(nil)
		is(t, w.Close(), nil)
	})
}

func TestEndingTheContextFailsAGatedWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		w := stream.NewWriter(ctx, newHeldSink(), stream.WriterOptions{Ready: make(chan struct{})})
		write(t, w, "a")
		is(t, w.Close(), context.DeadlineExceeded)
	})
}

func TestACopyDrainsBeforeItReportsItsSourcesFailure(t *testing.T) {
	bubble(t, stream.WriterOptions{}, func(t *testing.T, w *stream.Writer, sink *heldSink) {
		errSource := errors.New("the source failed")
		copied := start(func() error {
			_, err := io.Copy(w, struct{ io.Reader }{io.MultiReader(strings.NewReader("a"), iotest.ErrReader(errSource))})
			return err
		})
		blocked(t, copied)
		sink.settle(nil)
		is(t, <-copied, errSource)
		sink.expect(t, "a")
	})
}
