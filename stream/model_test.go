package stream_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brim/brim/stream"
)

// faultyHub is a model of one stream on a hub, behind a network that drops
// requests and replies, delays them, and may go down for good.
type faultyHub struct {
	t       *testing.T
	rand    *rand.Rand
	downAt  int // the append at which the outage begins
	maxBody int

	mu      sync.Mutex
	busy    bool
	appends int
	groups  [][]byte
	data    []byte
	closed  bool
}

func (h *faultyHub) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	h.mu.Lock()
	if h.busy {
		h.t.Error("two requests are in flight")
	}
	h.busy = true
	h.appends++
	fault, delay := h.rand.IntN(10), time.Duration(h.rand.IntN(4))*time.Millisecond
	h.mu.Unlock()

	time.Sleep(delay)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.busy = false
	if fault == 0 || h.appends >= h.downAt {
		return nil, errors.New("the request was lost")
	}
	reply := httptest.NewRecorder()
	if fault == 1 {
		reply.WriteHeader(http.StatusServiceUnavailable)
		return reply.Result(), nil
	}
	h.applyLocked(r, body)
	if fault == 2 {
		return nil, errors.New("the reply was lost")
	}
	reply.Header().Set("Stream-Next-Offset", strconv.Itoa(len(h.data)))
	return reply.Result(), nil
}

func (h *faultyHub) applyLocked(r *http.Request, body []byte) {
	seq, _ := strconv.Atoi(r.Header.Get("Producer-Seq"))
	switch {
	case r.Header.Get("Stream-Closed") == "true":
		h.closed = true
	case h.closed || seq > len(h.groups) || len(body) > h.maxBody:
		h.t.Errorf("append %d of %d bytes after %d others; closed: %t", seq, len(body), len(h.groups), h.closed)
	case seq < len(h.groups):
		if !bytes.Equal(body, h.groups[seq]) {
			h.t.Errorf("a retry changed group %d", seq)
		}
	default:
		h.groups, h.data = append(h.groups, body), append(h.data, body...)
	}
}

func (h *faultyHub) state() (data []byte, closed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.data, h.closed
}

func TestWriterAgainstAModelUnderFaults(t *testing.T) {
	failures := 0
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if runModel(t, seed) != nil {
					failures++
				}
			})
		})
	}
	if failures < 30 || failures > 270 {
		t.Errorf("%d of 300 runs ended in an outage; the seeds no longer cover both ends", failures)
	}
}

func runModel(t *testing.T, seed uint64) (failure error) {
	const largest = 40
	random := rand.New(rand.NewPCG(seed, 0))
	reported := 0
	opts := stream.WriterOptions{
		NoCreate:     true,
		BufferChunks: 1 + random.IntN(12),
		BufferBytes:  1 + random.IntN(200),
		Window:       time.Duration(random.IntN(3)) * time.Millisecond,
		OnGroup:      func(g stream.Group) { reported += g.Bytes },
	}
	hub := &faultyHub{t: t, rand: rand.New(rand.NewPCG(seed, 1)), downAt: 1 + random.IntN(200), maxBody: max(opts.BufferBytes, largest)}
	client, err := stream.NewClient(stream.Config{Transport: hub})
	is(t, err, nil)
	w, err := client.NewWriter(t.Context(), "model", opts)
	is(t, err, nil)

	var accepted []byte
	// check takes a call's result, and whether success promises that all is durable.
	check := func(err error, drained bool) {
		t.Helper()
		if failure != nil || err != nil {
			is(t, err, stream.ErrUnavailable)
			failure = err
		}
		pending := w.Pending()
		unsettled := bytes.Join(pending, nil)
		stored, _ := hub.state()
		switch {
		case !bytes.HasPrefix(accepted, stored):
			t.Fatalf("the hub has %q, which is no prefix of %q", stored, accepted)
		case !bytes.HasSuffix(accepted, unsettled) || len(stored)+len(unsettled) < len(accepted):
			t.Fatalf("of %q, only %q is stored and %q pending", accepted, stored, unsettled)
		case len(pending) > opts.BufferChunks || len(pending) > 1 && len(unsettled) > opts.BufferBytes:
			t.Fatalf("%d chunks and %d bytes are pending under %+v", len(pending), len(unsettled), opts)
		case drained && err == nil && len(stored) != len(accepted):
			t.Fatalf("%d of %d bytes are stored after a drain", len(stored), len(accepted))
		}
	}
	for i := range 100 {
		switch step := random.IntN(20); {
		case step == 0:
			check(w.Drain(t.Context()), true)
		case step == 1: // Left alone, the Writer sends everything or fails.
			if time.Sleep(time.Hour); len(w.Pending()) > 0 && hub.appends < hub.downAt {
				t.Fatal("a chunk was stranded")
			}
		case step < 8: // Whole milliseconds make writes coincide with replies.
			time.Sleep(time.Duration(random.IntN(4)) * time.Millisecond)
		default:
			chunk := fmt.Appendf(nil, "%*d", 1+random.IntN(largest), i)
			n, err := w.Write(chunk)
			accepted = append(accepted, chunk[:n]...)
			check(err, false)
		}
	}
	closing := random.IntN(2) == 0
	if closing {
		check(w.Close(), true)
	} else {
		check(w.Abort(), true)
	}
	stored, closed := hub.state()
	if closed && (!closing || len(stored) != len(accepted)) || failure == nil && (closed != closing || reported != len(accepted)) {
		t.Fatalf("closed: %t, want %t; %d bytes accepted, %d stored, %d reported", closed, closing, len(accepted), len(stored), reported)
	}
	return failure
}
