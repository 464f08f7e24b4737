package streamload

import (
	"cmp"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/brim/brim/bench/internal/harness"
)

// Appends is a closed loop: each writer awaits one append before it sends the
// next, to one of its own streams chosen at random.
type Appends struct {
	Addrs     []string // writers are dealt among these
	Writers   int
	Streams   int  // in all; the default is one for each writer
	Producers bool // send idempotent producers' headers
	Duration  time.Duration
}

// Throughput is what a closed loop achieved after warming up.
type Throughput struct {
	Rate     float64 // a second
	P50, P99 time.Duration
}

const warmUp = 500 * time.Millisecond

// Run runs the load, then reads every stream back and checks every record.
func (a Appends) Run() (Throughput, error) {
	each := cmp.Or(a.Streams, a.Writers) / a.Writers
	extra := cmp.Or(a.Streams, a.Writers) % a.Writers
	prefix := rand.Text()[:8] + "/"
	conns, streams := make([]*Conn, a.Writers), make([][]loadedStream, a.Writers)
	defer closeAll(conns)
	err := inParallel(a.Writers, func(w int) (err error) {
		if conns[w], err = Dial(a.Addrs[w%len(a.Addrs)]); err != nil {
			return err
		}
		for i := 0; i < each || i == each && w < extra; i++ {
			// Streams start at different lengths, as they would be in a running system.
			s := loadedStream{id: i*a.Writers + w}
			s.name = prefix + strconv.Itoa(s.id)
			var initial []byte
			for ; s.records < s.id%11; s.records++ {
				initial = Record(initial, s.id, s.records)
			}
			if _, err := conns[w].Do("PUT", s.name, "", initial); err != nil {
				return err
			}
			streams[w] = append(streams[w], s)
		}
		return nil
	})
	if err != nil {
		return Throughput{}, err
	}
	result, err := closedLoop(a.Writers, a.Duration, func(w int, scratch []byte) error {
		s, headers := &streams[w][mathrand.IntN(len(streams[w]))], ""
		if a.Producers {
			headers = ProducerHeaders(s.requests)
		}
		_, err := conns[w].Do("POST", s.name, headers, Record(scratch, s.id, s.records))
		s.records, s.requests = s.records+1, s.requests+1
		return err
	})
	if err != nil {
		return result, err
	}
	return result, inParallel(a.Writers, func(w int) error {
		for _, s := range streams[w] {
			data, err := conns[w].ReadAll(s.name)
			if err != nil {
				return err
			}
			if n, err := CountRecords(data, s.id); err != nil || n != s.records {
				return cmp.Or(err, fmt.Errorf("stream %s has %d records of the %d acknowledged", s.name, n, s.records))
			}
		}
		return nil
	})
}

type loadedStream struct {
	name                  string
	id, records, requests int
}

// RunOnRedis is Run with XADD, one stream for each writer. Each reply must
// repeat the id that the request gave its entry.
func (a Appends) RunOnRedis() (Throughput, error) {
	prefix := rand.Text()[:8]
	conns, counts := make([]*Conn, a.Writers), make([]int, a.Writers)
	defer closeAll(conns)
	if err := inParallel(a.Writers, func(w int) (err error) { conns[w], err = Dial(a.Addrs[0]); return err }); err != nil {
		return Throughput{}, err
	}
	return closedLoop(a.Writers, a.Duration, func(w int, scratch []byte) error {
		counts[w]++
		c, key, id := conns[w], prefix+strconv.Itoa(w), "1-"+strconv.Itoa(counts[w])
		_, err := fmt.Fprintf(c, "*5\r\n$4\r\nXADD\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n$1\r\nd\r\n$%d\r\n%s\r\n",
			len(key), key, len(id), id, RecordSize, Record(scratch, w, counts[w]))
		var line []byte
		if err == nil {
			line, err = c.in.ReadSlice('\n')
		}
		if err == nil && line[0] == '$' {
			line, err = c.in.ReadSlice('\n')
		}
		if err == nil && string(line) != id+"\r\n" {
			err = fmt.Errorf("XADD %s got %q", id, line)
		}
		return err
	})
}

func closedLoop(writers int, duration time.Duration, send func(writer int, scratch []byte) error) (Throughput, error) {
	// One thread is enough, and a second would spend the server's CPU on waking the first.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	start := time.Now().Add(warmUp)
	end := start.Add(duration)
	latencies := make([][]time.Duration, writers)
	err := inParallel(writers, func(w int) error {
		scratch := make([]byte, 0, RecordSize)
		for sent := time.Now(); sent.Before(end); {
			if err := send(w, scratch); err != nil {
				return err
			}
			done := time.Now()
			if done.After(start) && done.Before(end) {
				latencies[w] = append(latencies[w], done.Sub(sent))
			}
			sent = done
		}
		return nil
	})
	all := slices.Concat(latencies...)
	return Throughput{float64(len(all)) / duration.Seconds(), harness.Percentile(all, 50), harness.Percentile(all, 99)}, err
}

func inParallel(n int, do func(i int) error) error {
	var group errgroup.Group
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

func closeAll(conns []*Conn) {
	for _, conn := range conns {
		if conn != nil {
			conn.Close()
		}
	}
}
