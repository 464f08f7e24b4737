package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/brim/brim/admission"
	"github.com/brim/brim/queue"
)

// console shares the terminal between a progress line and everything else.
var console statusLine

// statusLine keeps one line at the foot of the terminal. Whatever is written
// through it erases the line first, and the next show draws it again.
type statusLine struct {
	mu      sync.Mutex
	shown   bool
	midLine bool // a line of someone else's is unfinished, and must not be erased
}

func (s *statusLine) show(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.midLine {
		return
	}
	// A line that wrapped could not be erased.
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		text = fmt.Sprintf("%.*s", width-1, text)
	}
	fmt.Fprint(os.Stderr, "\r", text, "\x1b[K")
	s.shown = text != ""
}

func (s *statusLine) eraseLocked() {
	if s.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
		s.shown = false
	}
}

// writer returns a writer to f that does not garble the line.
func (s *statusLine) writer(f *os.File) io.Writer {
	if !term.IsTerminal(int(f.Fd())) {
		return f
	}
	return statusWriter{s, f}
}

type statusWriter struct {
	*statusLine
	file *os.File
}

func (w statusWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(p) > 0 {
		w.eraseLocked()
		w.midLine = p[len(p)-1] != '\n'
	}
	return w.file.Write(p)
}

// logger returns a logger that does not garble the line.
func (s *statusLine) logger(log *slog.Logger) *slog.Logger {
	if _, wrapped := log.Handler().(statusHandler); wrapped {
		return log
	}
	return slog.New(statusHandler{log.Handler(), s})
}

type statusHandler struct {
	slog.Handler
	line *statusLine
}

func (h statusHandler) Handle(ctx context.Context, r slog.Record) error {
	h.line.mu.Lock()
	defer h.line.mu.Unlock()
	h.line.eraseLocked()
	if h.line.midLine {
		fmt.Fprintln(os.Stderr)
		h.line.midLine = false
	}
	return h.Handler.Handle(ctx, r)
}

func (h statusHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return statusHandler{h.Handler.WithAttrs(attrs), h.line}
}

func (h statusHandler) WithGroup(name string) slog.Handler {
	return statusHandler{h.Handler.WithGroup(name), h.line}
}

// showProgress draws a worker's progress until ctx ends. With a total it draws
// a bar; without, the queue may grow, so it only counts.
func showProgress(ctx context.Context, w *queue.Worker, total int) {
	defer console.show("")
	began := time.Now()
	for tick := time.Tick(250 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		console.show(progressLine(w.Stats(), int64(total), time.Since(began)))
	}
}

func progressLine(s queue.WorkerStats, total int64, elapsed time.Duration) string {
	const barWidth = 16
	finished := s.Done + s.Failed
	parts := []string{humanize.Comma(s.Done) + " done"}
	if total > 0 {
		finished = min(finished, total)
		full := int(finished * barWidth / total)
		parts[0] = fmt.Sprintf("%s%s %s/%s", strings.Repeat("█", full), strings.Repeat("░", barWidth-full), humanize.Comma(finished), humanize.Comma(total))
		if finished > 0 {
			left := time.Duration(float64(elapsed) * float64(total-finished) / float64(finished))
			parts = append(parts, left.Round(time.Second).String()+" left")
		}
	}
	if s.Failed > 0 {
		parts = append(parts, humanize.Comma(s.Failed)+" failed")
	}
	a := s.Admission
	parts = append(parts, fmt.Sprintf("%d running, limit %d", a.Running, a.Limit))
	switch {
	case a.LowMemory:
		parts = append(parts, "waiting for memory")
	case a.Signal == admission.Pressure:
		parts = append(parts, fmt.Sprintf("pressure %.0f%%", a.Pressure))
	case a.Signal == admission.Use:
		parts = append(parts, fmt.Sprintf("CPU %.0f%%", a.Use))
	}
	return strings.Join(parts, " · ")
}
