package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// maxFields bounds the fields of one head. It is far above real use, and below
// what would make a Layout slow.
const maxFields = 1000

// usualFields is how many fields can be put in order without an allocation.
const usualFields = 32

var (
	errTooLarge = errors.New("the header is too large")
	errLineEnds = errors.New("the header's lines do not all end alike")
)

// Layout is the order and the spelling of the fields of a head, which an http.Header
// does not keep. The zero value is that of a head with no fields.
type Layout []placedField

type placedField struct {
	name string // as it was spelt
	key  string // as an http.Header spells it
	nth  int    // its index among the values of key
}

// Append appends the fields of h, but for the keys that skip names. Those that are
// in the layout keep their place and spelling, and the rest follow by name. The
// values must be valid.
func (l Layout) Append(b []byte, h http.Header, skip func(key string) bool) []byte {
	placed := 0
	for _, field := range l {
		if values := h[field.key]; field.nth < len(values) {
			if placed++; !skip(field.key) {
				b = AppendField(b, field.name, values[field.nth])
			}
		}
	}
	total := 0
	for _, values := range h {
		total += len(values)
	}
	if placed == total {
		return b
	}
	rest := make([]string, 0, usualFields)
	for key, values := range h {
		if len(values) > l.count(key) && !skip(key) {
			rest = append(rest, key)
		}
	}
	// V8 gives each order of fields a hidden class, so Node is slower if the order varies.
	slices.Sort(rest)
	for _, key := range rest {
		for _, value := range h[key][l.count(key):] {
			b = AppendField(b, key, value)
		}
	}
	return b
}

func (l Layout) count(key string) (n int) {
	for _, field := range l {
		if field.key == key {
			n++
		}
	}
	return n
}

// AppendField appends one line of a head.
func AppendField(b []byte, name, value string) []byte {
	b = append(append(b, name...), ": "...)
	return append(append(b, value...), "\r\n"...)
}

// appendLine appends the next line of r with its end, unless b would pass limit.
func appendLine(b []byte, r *bufio.Reader, limit int) ([]byte, error) {
	for {
		part, err := r.ReadSlice('\n')
		switch b = append(b, part...); {
		case len(b) > limit:
			return nil, errTooLarge
		case errors.Is(err, io.EOF):
			return nil, io.ErrUnexpectedEOF
		case !errors.Is(err, bufio.ErrBufferFull):
			return b, err
		}
	}
}

// readFieldLines returns the lines of r up to and with the first blank one.
func readFieldLines(r *bufio.Reader, limit int) (text string, err error) {
	b := make([]byte, 0, 2<<10)
	for count := 0; count <= maxFields; count++ {
		start := len(b)
		if b, err = appendLine(b, r, limit); err != nil {
			return "", err
		}
		if line := b[start:]; len(line) == 1 || bytes.Equal(line, []byte("\r\n")) {
			return string(b), nil
		}
	}
	return "", errTooLarge
}

// fields gathers the fields of a head.
type fields struct {
	header http.Header
	layout Layout
	spare  []string // one allocation for the values of all keys that come once
}

func newFields(text string) fields {
	n := strings.Count(text, "\n") - 1
	return fields{make(http.Header, n), make(Layout, 0, n), make([]string, n)}
}

func (f *fields) add(name, value string) {
	key := http.CanonicalHeaderKey(name)
	values := f.header[key]
	if values == nil {
		values, f.spare = f.spare[:0:1], f.spare[1:]
	}
	f.layout = append(f.layout, placedField{name, key, len(values)})
	f.header[key] = append(values, value)
}

func trimBlanks(text string) string { return strings.Trim(text, " \t") }

// readCallersFields reads fields strictly, because an edge in front of brim must
// have found the same ones. Every line must have the given end.
func readCallersFields(r *bufio.Reader, lineEnd string, limit int) (fields, error) {
	text, err := readFieldLines(r, limit)
	if err != nil {
		return fields{}, err
	}
	f := newFields(text)
	for line := range strings.Lines(text) {
		line, ended := strings.CutSuffix(line, lineEnd)
		if !ended || strings.HasSuffix(line, "\r") {
			return fields{}, errLineEnds
		}
		if line == "" {
			break
		}
		name, value, isField := strings.Cut(line, ":")
		if !isField || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fields{}, errors.New("a line of the header is not a valid field")
		}
		f.add(name, trimBlanks(value))
	}
	return f, nil
}

// repairs turns a reply's folded lines and forbidden bytes into spaces (RFC 9112,
// section 5.2, and RFC 9110, section 5.5).
var repairs = strings.NewReplacer("\r\n ", " ", "\r\n\t", " ", "\n ", " ", "\n\t", " ", "\r\n", "\r\n", "\r", " ", "\x00", " ")

// readWorkersFields reads fields as a browser would, passing over a line that is
// not one. What it returns is safe to write again.
func readWorkersFields(r *bufio.Reader, limit int) (fields, error) {
	text, err := readFieldLines(r, limit)
	if err != nil {
		return fields{}, err
	}
	if strings.Contains(text, "\n ") || strings.Contains(text, "\n\t") || strings.Contains(text, "\x00") ||
		strings.Count(text, "\r") != strings.Count(text, "\r\n") {
		text = repairs.Replace(text)
	}
	f := newFields(text)
	for line := range strings.Lines(text) {
		name, value, isField := strings.Cut(strings.TrimRight(line, "\r\n"), ":")
		if name = trimBlanks(name); isField && httpguts.ValidHeaderFieldName(name) {
			f.add(name, trimBlanks(value))
		}
	}
	return f, nil
}
