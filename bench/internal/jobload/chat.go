package jobload

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Chat is the payload of a job that streams tokens, the first of them at once.
type Chat struct {
	Name   string `json:"name"`
	Tokens int    `json:"tokens"`
	Pace   int    `json:"pace"` // milliseconds from one token to the next
}

// Answer returns what the run with this number writes.
func (c Chat) Answer(run int) string {
	var text strings.Builder
	for i := range c.Tokens {
		fmt.Fprintf(&text, "%s.%d.%d;", c.Name, run, i)
	}
	return text.String()
}

// RunOf returns the number of the run that began text. If the text is too short
// to say, any run's answer begins with it.
func (c Chat) RunOf(text string) (run int) {
	_, _ = fmt.Sscanf(strings.TrimPrefix(text, c.Name), ".%d", &run)
	return run
}

// Length returns the time from the chat's first token to its last.
func (c Chat) Length() time.Duration {
	return time.Duration((c.Tokens-1)*c.Pace) * time.Millisecond
}

// Question is the job that the App's public route enqueues.
type Question struct {
	Chat Chat   `json:"payload"`
	Keep string `json:"keep,omitempty"`
}

// Asked is that route's answer.
type Asked struct {
	ID   int64
	Link string
}

// Ask has the App enqueue a chat. Asking again by the same name adds no job.
func (c *Caller) Ask(ctx context.Context, q Question) (asked Asked, err error) {
	err = c.Call(ctx, "/chat", q, &asked)
	return asked, err
}

// The ends of a reading that a caller acts on. The hub has others.
const (
	Done      = "done"
	Restarted = "restarted"
)

// Reading is what a reader has been shown of one attempt.
type Reading struct {
	Text  strings.Builder
	Began time.Time // when the first of the text came
	End   string    // how the reader was told that it ended, if it was
	// LongestGap is the longest wait for more text, once some had come.
	LongestGap time.Duration

	latest time.Time // when text last came
	offset string    // where to go on from
}

func (r *Reading) add(text string) {
	if text == "" {
		return
	}
	now := time.Now()
	if r.Began.IsZero() {
		r.Began, r.latest = now, now
	}
	r.LongestGap, r.latest = max(r.LongestGap, now.Sub(r.latest)), now
	r.Text.WriteString(text)
}

// Check fails unless the reader got the whole of the chat's first attempt.
func (r *Reading) Check(chat Chat) error {
	if r.End != Done || r.Text.String() != chat.Answer(1) {
		return fmt.Errorf("chat %s ended as %q after %d bytes, of %d: %.80q", chat.Name, r.End, r.Text.Len(), len(chat.Answer(1)), r.Text.String())
	}
	return nil
}

// Listen reads a link over one connection, as an EventSource does. If r has no End
// afterwards, another call resumes it.
func (c *Caller) Listen(ctx context.Context, link string, r *Reading) error {
	header := http.Header{"Accept": {"text/event-stream"}}
	if r.offset != "" {
		header.Set("Last-Event-ID", r.offset)
	}
	resp, err := c.send(ctx, http.MethodGet, link, header, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var data []string
	event, id := "", r.offset
	for lines := bufio.NewReader(resp.Body); r.End == ""; {
		// An event that is cut off counts for nothing, and neither does its id.
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "\n":
			if err := r.dispatch(event, strings.Join(data, "\n")); err != nil {
				return err
			}
			r.offset, event, data = id, "", data[:0]
		case field == "event":
			event = value
		case field == "data":
			data = append(data, value)
		case field == "id":
			id = value
		}
	}
	return nil
}

func (r *Reading) dispatch(event, data string) (err error) {
	switch event {
	case "", "message":
		r.add(data)
	case "job":
		var told struct{ End string }
		err = json.Unmarshal([]byte(data), &told)
		r.End = told.End
	}
	return err
}

// Fetch reads a link with a plain GET. The body's clean end means that the job is
// done, and such a reading cannot be resumed.
func (c *Caller) Fetch(ctx context.Context, link string, r *Reading) error {
	resp, err := c.send(ctx, http.MethodGet, link, http.Header{}, nil)
	if err != nil {
		return r.refused(err)
	}
	return r.readAll(resp)
}

// Poll reads a link by long polls, as a Durable Streams client does. After an
// error, another call resumes it.
func (c *Caller) Poll(ctx context.Context, link string, r *Reading) error {
	for r.End == "" {
		resp, err := c.send(ctx, http.MethodGet, link+"&live=long-poll&offset="+url.QueryEscape(cmp.Or(r.offset, "-1")), http.Header{}, nil)
		if err != nil {
			return r.refused(err)
		}
		page, err := io.ReadAll(resp.Body)
		if resp.Body.Close(); err != nil {
			return err
		}
		r.add(string(page))
		if r.offset = resp.Header.Get("Stream-Next-Offset"); resp.Header.Get("Stream-Closed") == "true" {
			r.End = Done
		}
	}
	return nil
}

// refused returns err, unless that is the hub's way to say how the reading ends.
func (r *Reading) refused(err error) error {
	if refusal, ok := errors.AsType[*StatusError](err); ok {
		if r.End = refusal.Header.Get("Brim-Job-End"); r.End != "" {
			return nil
		}
	}
	return err
}

// AskDirectly has the App answer a chat in its reply, with no queue.
func (c *Caller) AskDirectly(ctx context.Context, q Question, r *Reading) error {
	resp, err := c.post(ctx, "/chat/direct", q)
	if err != nil {
		return err
	}
	return r.readAll(resp)
}

// AskAndListen asks, and follows the link that it gets as a page would.
func (c *Caller) AskAndListen(ctx context.Context, q Question, r *Reading) error {
	asked, err := c.Ask(ctx, q)
	if err != nil {
		return err
	}
	return c.Listen(ctx, asked.Link, r)
}

func (r *Reading) readAll(resp *http.Response) error {
	defer resp.Body.Close()
	for buffer := make([]byte, 1<<10); ; {
		n, err := resp.Body.Read(buffer)
		r.add(string(buffer[:n]))
		if errors.Is(err, io.EOF) {
			r.End = Done
			return nil
		} else if err != nil {
			return err
		}
	}
}
