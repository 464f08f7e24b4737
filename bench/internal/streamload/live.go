package streamload

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http/httputil"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/brim/brim/bench/internal/harness"
	"github.com/brim/brim/stream"
)

// Tokens has one stream.Writer write tokens at a steady rate to live readers.
type Tokens struct {
	WriteAddr, ReadAddr string // ReadAddr defaults to WriteAddr
	Count, PerSecond    int
	JSON                bool
	Readers             int  // the default is one
	SSE                 bool // read by server-sent events rather than with stream.Reader
}

// Delivery is the time from a token's Write to a reader's having it.
type Delivery struct {
	P50, P99 time.Duration
	Last     time.Duration // from the last Write until every reader had everything
}

// Run fails unless every reader gets every token, once and in order.
func (t Tokens) Run(ctx context.Context) (Delivery, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	t.ReadAddr, t.Readers = cmp.Or(t.ReadAddr, t.WriteAddr), max(t.Readers, 1)
	client, err := stream.NewClient(stream.Config{Hubs: []string{"http://" + t.WriteAddr}})
	if err != nil {
		return Delivery{}, err
	}
	defer client.Close()
	name, options := rand.Text(), stream.WriterOptions{ContentType: "text/plain"}
	if t.JSON {
		options.ContentType = "application/json"
	}
	writer, err := client.NewWriter(ctx, name, options)
	if err != nil {
		return Delivery{}, err
	}

	// Token 0 is not timed. It shows that each reader has connected.
	tokens := make([][]byte, t.Count+1)
	for n := range tokens {
		if tokens[n] = []byte("token" + strconv.Itoa(n) + ";"); t.JSON {
			tokens[n] = []byte(`{"token":` + strconv.Itoa(n) + "}")
		}
	}
	var connected sync.WaitGroup
	group, ctx := errgroup.WithContext(ctx)
	arrivals := make([][]time.Time, t.Readers)
	for r := range arrivals {
		connected.Add(1)
		group.Go(func() error {
			ready := sync.OnceFunc(connected.Done)
			defer ready()
			return t.read(ctx, name, func(data []byte) (done bool, err error) {
				defer ready()
				for now := time.Now(); ; arrivals[r] = append(arrivals[r], now) {
					n := len(arrivals[r])
					if data = bytes.TrimLeft(data, "[,]\n"); len(data) == 0 {
						return n == len(tokens), nil
					}
					if n == len(tokens) || !bytes.HasPrefix(data, tokens[n]) {
						return false, fmt.Errorf("token %d arrived as %.40q", n, data)
					}
					data = data[len(tokens[n]):]
				}
			})
		})
	}
	written := make([]time.Time, len(tokens))
	group.Go(func() error {
		if _, err := writer.Write(tokens[0]); err != nil {
			return err
		}
		connected.Wait()
		start := time.Now().Add(200 * time.Millisecond)
		for n := 1; n < len(tokens); n++ {
			time.Sleep(time.Until(start.Add(time.Duration(n) * time.Second / time.Duration(t.PerSecond))))
			written[n] = time.Now()
			if _, err := writer.Write(tokens[n]); err != nil {
				return err
			}
		}
		return writer.Drain(ctx)
	})
	if err := cmp.Or(group.Wait(), writer.Close()); err != nil {
		return Delivery{}, err
	}

	var delays, lasts []time.Duration
	for _, times := range arrivals {
		for n := 1; n < len(times); n++ {
			delays = append(delays, times[n].Sub(written[n]))
		}
		lasts = append(lasts, delays[len(delays)-1])
	}
	return Delivery{harness.Percentile(delays, 50), harness.Percentile(delays, 99), slices.Max(lasts)}, nil
}

// read passes a stream's data to got until it says that it is done.
func (t Tokens) read(ctx context.Context, name string, got func([]byte) (done bool, err error)) error {
	var next func() ([]byte, error)
	if t.SSE {
		conn, err := Dial(t.ReadAddr)
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if next, err = conn.events(name); err != nil {
			return err
		}
	} else {
		client, err := stream.NewClient(stream.Config{Hubs: []string{"http://" + t.ReadAddr}})
		if err != nil {
			return err
		}
		defer client.Close()
		next = client.NewReader(ctx, name, stream.ReaderOptions{Follow: true}).Next
	}
	for {
		data, err := next()
		if err != nil {
			return err
		}
		if done, err := got(data); done || err != nil {
			return err
		}
	}
}

// events follows a stream, and returns a function that gives each line of data.
func (c *Conn) events(name string) (func() ([]byte, error), error) {
	reply, err := c.start("GET", name+"?offset=-1&live=sse", "", nil)
	if err != nil || reply.Status != 200 || !reply.chunked {
		return nil, cmp.Or(err, fmt.Errorf("following %s got status %d", name, reply.Status))
	}
	lines, inData := bufio.NewReaderSize(httputil.NewChunkedReader(c.in), 16<<10), false
	return func() ([]byte, error) {
		for {
			line, err := lines.ReadSlice('\n')
			if err != nil {
				return nil, err
			}
			if event, ok := bytes.CutPrefix(line, []byte("event:")); ok {
				inData = string(bytes.TrimSpace(event)) == "data"
			} else if data, ok := bytes.CutPrefix(line, []byte("data:")); ok && inData {
				return data, nil
			}
		}
	}, nil
}
