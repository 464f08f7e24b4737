// Package lines turns input into the payloads of jobs, and hands them on as they
// arrive.
package lines

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"

	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/internal/sys/bom"
	"github.com/brim/brim/internal/sys/shutdown"
	"github.com/brim/brim/queue"
)

const (
	firstBufferSize = 64 << 10
	// readAhead bounds the bytes that wait in memory while a batch is being sent.
	readAhead = 8 << 20
)

var errInterrupted = errors.New("interrupted")

// Read yields the lines of r that are not blank, without their ends: LF, CRLF or
// CR. A byte-order mark is obeyed and dropped. Each line is the caller's to keep,
// and an error ends the sequence.
func Read(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		text, err := bom.Obey(r)
		if err != nil {
			yield(nil, err)
			return
		}
		scanner := bufio.NewScanner(text)
		scanner.Buffer(make([]byte, firstBufferSize), queue.MaxPayload+1)
		scanner.Split(splitAtAnyLineEnd())
		count := 0
		// After a failed read, the scanner would pass the start of a line for a whole one.
		for scanner.Scan() && scanner.Err() == nil {
			if line := scanner.Bytes(); len(bytes.TrimSpace(line)) > 0 {
				if count++; !yield(bytes.Clone(line), nil) {
					return
				}
			}
		}
		switch err := scanner.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(nil, fmt.Errorf("the line for job %d is longer than %s; put the data in a file, and its name in the job",
				count+1, humanize.IBytes(queue.MaxPayload)))
		case err != nil:
			yield(nil, err)
		}
	}
}

// splitAtAnyLineEnd splits at each CR and each LF. CRLF thus leaves an empty
// line, which Read skips.
func splitAtAnyLineEnd() bufio.SplitFunc {
	searched := 0 // A long line comes in many reads, and is searched only once.
	return func(data []byte, atEOF bool) (int, []byte, error) {
		from := searched
		searched = 0
		if i := bytes.IndexAny(data[from:], "\r\n"); i >= 0 {
			return from + i + 1, data[:from+i], nil
		}
		if atEOF {
			return bufio.ScanLines(data, atEOF)
		}
		searched = len(data)
		return 0, nil, nil
	}
}

// Whole yields all of r as one payload, byte for byte.
func Whole(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		payload, err := io.ReadAll(io.LimitReader(r, queue.MaxPayload+1))
		if len(payload) > queue.MaxPayload {
			err = fmt.Errorf("the input is longer than %s; put the data in a file, and its name in the job", humanize.IBytes(queue.MaxPayload))
		}
		yield(payload, err)
	}
}

// InBatches sends the input as it comes: a lone line at once, and what arrives
// during one send in the next. An input error follows the lines before it.
func InBatches(ctx context.Context, input iter.Seq2[[]byte, error], send func([][]byte) error) error {
	room := semaphore.NewWeighted(readAhead)
	lines := make(chan []byte, wire.MaxBatch)
	var inputErr error
	// A read of standard input cannot be interrupted, so nothing waits for this.
	go func() {
		defer close(lines)
		for line, err := range input {
			if inputErr = cmp.Or(err, room.Acquire(ctx, int64(len(line)))); inputErr != nil {
				return
			}
			lines <- line
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return errInterrupted
		case first, ok := <-lines:
			// A Ctrl-C also ends the program that feeds the input, perhaps in mid-line.
			if shutdown.Requested(ctx) {
				return errInterrupted
			}
			if !ok {
				return inputErr
			}
			batch, size := [][]byte{first}, len(first)
			for range min(len(lines), wire.MaxBatch-1) {
				line := <-lines
				batch, size = append(batch, line), size+len(line)
			}
			room.Release(int64(size))
			if err := send(batch); err != nil {
				return err
			}
		}
	}
}
