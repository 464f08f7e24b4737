package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/brim/brim/queue"
)

// openInput opens a file, or standard input for "-".
func openInput(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(name)
}

// readLines yields the lines of r that are not blank, without their ends: LF,
// CRLF or CR. A byte-order mark is obeyed and dropped. Each line is the caller's
// to keep, and an error ends the sequence.
func readLines(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		scanner.Buffer(make([]byte, 64<<10), queue.MaxPayload+1)
		searched := 0 // A long line comes in many reads, and is searched only once.
		scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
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
		})
		count := 0
		for scanner.Scan() {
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
