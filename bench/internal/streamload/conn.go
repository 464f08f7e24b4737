package streamload

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"strconv"
	"time"
)

// Conn is a bare HTTP/1.1 connection. It costs a fraction of what net/http's
// client does, which matters because the load shares the server's CPUs.
type Conn struct {
	net.Conn
	in  *bufio.Reader
	out []byte
}

// Dial connects to addr. The connection fails after five minutes rather than hang.
func Dial(addr string) (*Conn, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: conn, in: bufio.NewReader(conn)}, conn.SetDeadline(time.Now().Add(5 * time.Minute))
}

// Reply is a response to a request about a stream.
type Reply struct {
	Status   int
	Next     string // Stream-Next-Offset
	UpToDate bool
	Body     []byte

	length  int
	chunked bool
}

// Do sends a request for a text stream. target is its name and any query, and
// headers are whole lines. A status of 300 or more is an error.
func (c *Conn) Do(method, target, headers string, body []byte) (Reply, error) {
	reply, err := c.start(method, target, headers, body)
	if err != nil {
		return reply, err
	}
	if reply.chunked {
		if reply.Body, err = io.ReadAll(httputil.NewChunkedReader(c.in)); err == nil {
			_, err = c.in.ReadSlice('\n')
		}
	} else if reply.length > 0 {
		reply.Body = make([]byte, reply.length)
		_, err = io.ReadFull(c.in, reply.Body)
	}
	if err == nil && reply.Status >= 300 {
		err = fmt.Errorf("%s %s: %d %s", method, target, reply.Status, reply.Body)
	}
	return reply, err
}

// start sends a request and reads the reply's headers.
func (c *Conn) start(method, target, headers string, body []byte) (reply Reply, err error) {
	c.out = c.out[:0]
	for _, part := range []string{method, " /v1/stream/", target, " HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\n",
		headers, "Content-Length: ", strconv.Itoa(len(body)), "\r\n\r\n"} {
		c.out = append(c.out, part...)
	}
	c.out = append(c.out, body...)
	if _, err := c.Write(c.out); err != nil {
		return reply, err
	}
	line, err := c.in.ReadSlice('\n')
	if err != nil {
		return reply, err
	}
	if reply.Status, err = strconv.Atoi(string(line[min(9, len(line)):min(12, len(line))])); err != nil {
		return reply, err
	}
	for {
		if line, err = c.in.ReadSlice('\n'); err != nil || len(line) <= 2 {
			return reply, err
		}
		name, value, _ := bytes.Cut(line[:len(line)-2], []byte(": "))
		switch is := func(s string) bool { return len(name) == len(s) && bytes.EqualFold(name, []byte(s)) }; {
		case is("Content-Length"):
			reply.length, _ = strconv.Atoi(string(value))
		case is("Transfer-Encoding"):
			reply.chunked = true
		case is("Stream-Next-Offset"):
			reply.Next = string(value)
		case is("Stream-Up-To-Date"):
			reply.UpToDate = true
		}
	}
}

// ReadAll returns all that a stream holds.
func (c *Conn) ReadAll(name string) ([]byte, error) {
	var all []byte
	for reply := (Reply{Next: "-1"}); !reply.UpToDate; all = append(all, reply.Body...) {
		var err error
		if reply, err = c.Do("GET", name+"?offset="+reply.Next, "", nil); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// ProducerHeaders returns the headers of an idempotent producer's request.
func ProducerHeaders(seq int) string {
	return "Producer-Id: load\r\nProducer-Epoch: 0\r\nProducer-Seq: " + strconv.Itoa(seq) + "\r\n"
}

// RecordSize is the size of what each append carries.
const RecordSize = 100

var filler = bytes.Repeat([]byte{'.'}, RecordSize)

// Record appends to out the nth record of a stream.
func Record(out []byte, stream, n int) []byte {
	start := len(out)
	out = strconv.AppendInt(append(strconv.AppendInt(out, int64(stream), 10), ' '), int64(n), 10)
	return append(append(out, filler[len(out)-start+1:]...), '\n')
}

// CountRecords checks that data is a stream's records in order, and counts them.
func CountRecords(data []byte, stream int) (n int, err error) {
	for want := make([]byte, 0, RecordSize); len(data) > 0; data, n = data[RecordSize:], n+1 {
		if !bytes.HasPrefix(data, Record(want, stream, n)) {
			return n, fmt.Errorf("record %d of stream %d is %.20q", n, stream, data)
		}
	}
	return n, nil
}
