// Package bom obeys the byte-order mark with which Notepad and PowerShell begin a
// text, which may then be UTF-16.
package bom

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// byteOrderMarks are those of UTF-8, and of UTF-16 in both orders.
var byteOrderMarks = []string{"\xef\xbb\xbf", "\xfe\xff", "\xff\xfe"}

// ReadFile returns the text of a file, decoded if it begins with a mark.
func ReadFile(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	return text, err
}

// Obey returns the text of r, decoded if it begins with a mark. The
// decoder alone would wait for three bytes, and so hold back a first line of one
// character. This waits only while the bytes so far could still become a mark.
func Obey(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	for n := 1; ; n++ {
		start, err := buffered.Peek(n)
		begins := func(mark string) bool { return strings.HasPrefix(mark, string(start)) }
		switch {
		case errors.Is(err, io.EOF):
			// A terminal reports its end only once, so it must not be read again.
			return bytes.NewReader(start), nil
		case err != nil:
			return nil, err
		case slices.Contains(byteOrderMarks, string(start)):
			return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)), nil
		case !slices.ContainsFunc(byteOrderMarks, begins):
			return buffered, nil
		}
	}
}
