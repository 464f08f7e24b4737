package lines

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/brim/brim/queue"
)

func TestRead(t *testing.T) {
	for name, text := range map[string]string{
		"clean":        "é a\n b\n",
		"no last end":  "é a\n b",
		"CRLF":         "é a\r\n b\r\n",
		"CR":           "é a\r b\r",
		"blank rows":   "\n\né a\n \t\n b\n\n",
		"UTF-8 mark":   "\ufeffé a\n b\n",
		"UTF-16, mark": "\xff\xfe\xe9\x00 \x00a\x00\r\x00\n\x00 \x00b\x00",
	} {
		var got []string
		for line, err := range Read(iotest.OneByteReader(strings.NewReader(text))) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, string(line))
		}
		if want := []string{"é a", " b"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestReadKeepsBytesUpToTheLimit(t *testing.T) {
	longest := strings.Repeat("\xe9", queue.MaxPayload)
	var got []string
	var last error
	for line, err := range Read(strings.NewReader(longest + "\r\n" + longest + "x\n")) {
		got, last = append(got, string(line)), err
	}
	if len(got) != 2 || got[0] != longest || last == nil || !strings.Contains(last.Error(), "job 2 is longer than 1.0 MiB") {
		t.Errorf("got %d lines, then %v", len(got), last)
	}
}

func TestAShortFirstLineDoesNotWaitForMore(t *testing.T) {
	for _, first := range []string{"a", "\xff"} {
		synctest.Test(t, func(t *testing.T) {
			r, w := io.Pipe()
			defer w.Close()
			got := make(chan string, 1)
			go func() {
				for line, err := range Read(r) {
					if err != nil {
						t.Error(err)
					}
					got <- string(line)
				}
			}()
			fmt.Fprintln(w, first)
			synctest.Wait()
			if len(got) == 0 || <-got != first {
				t.Errorf("%q was not yielded while the input was open", first)
			}
		})
	}
}

func TestALineThatAnErrorCutShortIsNoJob(t *testing.T) {
	reset := errors.New("connection reset")
	var got []string
	var last error
	for line, err := range Read(io.MultiReader(strings.NewReader("tmp/a\ntmp/"), iotest.ErrReader(reset))) {
		if last = err; err == nil {
			got = append(got, string(line))
		}
	}
	if !slices.Equal(got, []string{"tmp/a"}) || !errors.Is(last, reset) {
		t.Errorf("got %q, then %v", got, last)
	}
}
