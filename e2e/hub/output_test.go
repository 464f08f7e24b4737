package hub

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/internal/testkit"
	"github.com/brim/brim/internal/testkit/hubsite"
	"github.com/brim/brim/internal/testkit/pgtest"
	"github.com/brim/brim/queue"
	"github.com/brim/brim/stream"
)

const (
	plainText     = "text/plain; charset=utf-8"
	asEventSource = "Accept: text/event-stream"
	nextOffset    = "Stream-Next-Offset"
)

var eventID = regexp.MustCompile(`id:(.*)\n`)

func endEvent(end wire.End) string {
	return "event: job\ndata:{\"end\":\"" + string(end) + "\"}\nid:end\n\n"
}

// withoutIDs returns the events of a reply to an EventSource, less what serves only to reconnect.
func withoutIDs(events string) string {
	return eventID.ReplaceAllString(strings.TrimPrefix(events, "retry:250\n"), "")
}

func TestEveryReaderIsToldOfACut(t *testing.T) {
	onEachEngine(t, func(s *jobSite) {
		ctx := s.Context()
		for end, cut := range map[wire.End]func(*testJob){
			wire.EndRestarted: func(j *testJob) {
				j.end(queue.Retry).start().write(plainText, "a longer second attempt").end(queue.Succeed)
			},
			wire.EndFailed:    func(j *testJob) { j.end(queue.Fail) },
			wire.EndCancelled: func(j *testJob) { _, err := s.workers.Cancel(ctx, j.queue, j.ID); s.check(err) },
			wire.EndDeleted:   func(j *testJob) { _, err := s.workers.Delete(ctx, j.queue); s.check(err) },
		} {
			j := s.enqueue(string(end)).start().write(plainText, "half")
			offset := s.Want(200, "GET "+j.Link+"&offset=-1", "").Header.Get(nextOffset)
			plain, source := s.open(j.Link), s.open(j.Link, asEventSource)
			plain.until("half")
			source.until("data:half\nid:" + offset + "\n\n")
			polled := s.later(j.Link + "&live=long-poll&cursor=1&offset=" + offset)
			reader := s.readers.Streams().NewReader(ctx, j.Stream, stream.ReaderOptions{Follow: true})
			first, _ := reader.Next()
			s.equal("a Reader's bytes", string(first), "half")
			s.awaitReaders(3)

			cut(j)
			if rest, err := io.ReadAll(plain); len(rest) > 0 || !errors.Is(err, io.ErrUnexpectedEOF) {
				s.Errorf("%s: a plain GET ended with %q, %v", string(end), rest, err)
			}
			s.equal("an EventSource", source.until("id:end\n\n"), endEvent(end))
			s.equal("an EventSource that was away", s.Send("GET "+j.Link, "", asEventSource, "Last-Event-ID: "+offset).Body, "retry:250\n"+endEvent(end))
			s.Want(204, "GET /v1/stream/"+j.Stream, "", asOwner, asEventSource, "Last-Event-ID: end")
			for _, reply := range []hubsite.Reply{polled(), s.later(j.Link + "&offset=" + offset)(), s.later(j.Link + "&live=sse&offset=" + offset)()} {
				if reply.Status/100 != 4 || reply.Header.Get(wire.EndHeader) != string(end) || strings.Contains(fmt.Sprint(reply), secretCause) {
					s.Errorf("%s: a client of the protocol got %v", string(end), reply)
				}
			}
			rest, err := io.ReadAll(reader)
			_, failed := errors.AsType[*stream.FailedError](err)
			if told := map[wire.End]bool{
				wire.EndRestarted: errors.Is(err, stream.ErrRestarted), wire.EndFailed: failed, wire.EndCancelled: failed,
				wire.EndDeleted: errors.Is(err, stream.ErrNotFound),
			}; len(rest) > 0 || !told[end] {
				s.Errorf("%s: a Reader ended with %q, %v", string(end), rest, err)
			}
			s.awaitReaders(0)
		}
	})
}

func TestAReaderWithNothingYetGetsTheGoodAttempt(t *testing.T) {
	onEachEngine(t, func(s *jobSite) {
		j := s.enqueue("q")
		s.Want(200, "HEAD "+j.Link, "")
		if _, err := io.ReadAll(s.readers.Streams().NewReader(s.Context(), j.Stream, stream.ReaderOptions{})); !errors.Is(err, stream.ErrUnfinished) {
			s.Errorf("a Reader that does not follow ended with %v", err)
		}
		plain, source := s.later(j.Link), s.later(j.Link, asEventSource)
		s.awaitReaders(2)
		j.start().end(queue.Retry).start().end(queue.Release).start().write("text/csv", "a,", "b").end(queue.Succeed)
		got := plain()
		s.equal("a plain GET", got.Header.Get("Content-Type")+" "+got.Body, "text/csv a,b")
		if events := source().Body; !strings.HasSuffix(events, endEvent(wire.EndDone)) {
			s.Errorf("an EventSource got %q", events)
		}

		// The start of a message is not yet anything to a reader of messages.
		j = s.enqueue("messages").start().write("application/x-ndjson", `{"cut`)
		first := s.later(j.Link + "&offset=-1")
		s.awaitReaders(1)
		j.end(queue.Retry).start().write("application/json", `{"whole":`, `true}`).end(queue.Succeed)
		got = first()
		s.equal("a first read", got.Header.Get("Content-Type")+" "+got.Body, `application/json [{"whole":true}]`)

		// A job that is cancelled while it waits must wake its readers too.
		j = s.enqueue("waiting")
		plain = s.later(j.Link)
		s.awaitReaders(1)
		_, err := s.workers.Cancel(s.Context(), j.queue, j.ID)
		s.check(err)
		s.equal("the end", plain().Header.Get(wire.EndHeader), "cancelled")
	})
}

func TestAnOffsetOutlivesTheHubButNotItsAttempt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var j *testJob
	var offset string
	t.Run("before", func(t *testing.T) {
		s := newJobSite(t, dir)
		j = s.enqueue("q").start().write(plainText, "one ")
		offset = s.Want(200, "GET "+j.Link+"&offset=-1", "").Header.Get(nextOffset)
	})
	s := newJobSite(t, dir)
	j.site = s
	j.write(plainText, "two")
	s.WantBody(j.Link+"&offset="+offset, "two")
	failedAttempt := j.end(queue.Fail).attempt.Output
	s.Want(410, "GET "+j.Link, "")

	_, err := s.workers.Retry(t.Context(), j.queue, j.ID)
	s.check(err)
	s.equal("the end", s.Want(410, "GET "+j.Link+"&offset="+offset, "").Header.Get(wire.EndHeader), "restarted")
	j.start().write(plainText, "the good attempt").end(queue.Succeed)
	s.Want(410, "GET "+j.Link+"&offset="+offset, "")
	s.WantBody(j.Link, "the good attempt")
	s.WantBody("/v1/stream/"+failedAttempt, "one two", asOwner)
	for _, method := range []string{"POST", "PUT", "DELETE"} {
		s.Want(405, method+" /v1/stream/"+j.Stream, "", asOwner)
	}
}

func TestEachTypeSurvivesWritesThatAreSplitAnywhere(t *testing.T) {
	t.Parallel()
	s := newJobSite(t, t.TempDir())
	for i, c := range []struct{ contentType, output, messages, events string }{
		{"application/json", "[1,\n \"é\"]\n", "[1,\n \"é\"]", "data:[1,\ndata:  \"é\"]\n\n"},
		{"application/x-ndjson", "{\"a\":\"é\"}\r\n\n[2]\noops", `{"a":"é"},[2],"oops"`, "data:{\"a\":\"é\"}\n\ndata:[2]\n\ndata:oops\n\n"},
		{
			"text/event-stream", ": hi\r\n\r\nevent: n\r\nid: 7\r\ndata: {\"a\":1}\r\n\r\ndata:  1.50\ndata\n\ndata: [DONE]\n\n",
			`{"a":1}," 1.50\n"`, "event: n\ndata:{\"a\":1}\n\ndata:  1.50\ndata:\n\ndata:[DONE]\n\n",
		},
	} {
		j := s.enqueue(fmt.Sprint("q", i))
		source := s.open(j.Link, asEventSource)
		j.start()
		// This reader asks again after each byte, and so starts at each offset that it can be given.
		offset, messages := "-1", []string{}
		read := func() {
			reply := s.Want(200, "GET "+j.Link+"&offset="+offset, "")
			if offset = reply.Header.Get(nextOffset); reply.Body != "[]" {
				messages = append(messages, reply.Body[1:len(reply.Body)-1])
			}
		}
		for n := range len(c.output) {
			// A first read waits for a message, and the first has ended by the first blank line.
			if j.write(c.contentType, c.output[n:n+1]); strings.Contains(c.output[:n], "}\r\n\r") || strings.Contains(c.output[:n], "\n\n") {
				read()
			}
		}
		j.end(queue.Succeed)
		read()
		s.equal(c.contentType+" as messages", strings.Join(messages, ","), c.messages)
		s.equal(c.contentType+" as events", withoutIDs(source.until("id:end\n\n")), c.events+withoutIDs(endEvent(wire.EndDone)))
		whole := s.Want(200, "GET "+j.Link, "")
		s.equal("a plain GET", whole.Header.Get("Content-Type")+" "+whole.Body, c.contentType+" "+c.output)
		bytes, err := io.ReadAll(s.readers.Streams().NewReader(t.Context(), j.Stream, stream.ReaderOptions{}))
		s.check(err)
		s.equal("a Reader", string(bytes), c.output)
		s.Want(400, "GET "+j.Link+"&last=1", "")
		s.WantBody(j.Link+"&last=1&raw", c.output[len(c.output)-1:])
	}

	// Only the hub can say that a job has ended.
	j := s.enqueue("named").start().write("text/event-stream", "event: job\ndata: {\"end\":\"done\"}\n\n")
	s.equal("a handler's event", s.open(j.Link, asEventSource).until("data:"), "retry:250\nevent: handler-job\ndata:")

	// A message may be longer than a page.
	long := `"` + strings.Repeat("x", 3<<20) + `"`
	j = s.enqueue("long").start().write("application/x-ndjson", long+"\n").end(queue.Succeed)
	s.WantBody(j.Link+"&offset=-1", "["+long+"]")
	s.WantBody(j.Link, long+"\n")

	// The header that announces base64 cannot be added to a reply that began before the type was known.
	j = s.enqueue("binary")
	early := s.open(j.Link + "&offset=-1&live=sse")
	j.start().write("image/png", "\xff").end(queue.Succeed)
	if events, _ := io.ReadAll(early); strings.Contains(string(events), "event: data") || strings.Contains(string(events), "streamClosed") {
		t.Errorf("a reader that was not told of base64 got %q", events)
	}
	if again := s.Want(200, "GET "+j.Link+"&offset=-1&live=sse", ""); again.Header.Get("Stream-SSE-Data-Encoding") != "base64" || !strings.Contains(again.Body, "data:/w==\n") {
		t.Errorf("it then got %v", again)
	}
}

func TestAnEventSourceIsToldOfOutputThatCannotBeRead(t *testing.T) {
	t.Parallel()
	location := pgtest.Database(t)
	s := newJobSite(t, location)
	part := strings.Repeat("x", 17<<20)
	large := s.enqueue("large").start().write("application/x-ndjson", part, part, "\n").end(queue.Succeed)
	damaged := s.enqueue("damaged").start().write("text/plain", "sound").end(queue.Succeed)
	database, _, _ := strings.Cut(path.Base(location), "?")
	s.check(pgtest.Shared(t).Exec(database, `UPDATE brim.streams SET recent = 'wrong' WHERE recent = 'sound'`))
	for j, status := range map[*testJob]int{large: 413, damaged: 500} {
		s.equal(j.queue, s.Want(200, "GET "+j.Link, "", asEventSource).Body, "retry:250\n"+endEvent(wire.EndUnreadable))
		s.Want(status, "GET "+j.Link+"&offset=-1", "")
	}
}

func TestOverHTTP10APlainGETWaitsForTheWholeAnswer(t *testing.T) {
	t.Parallel()
	s := newJobSite(t, t.TempDir())
	j := s.enqueue("q").start().write(plainText, "half")
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	s.check(err)
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.0\r\n\r\n", j.Link)
	s.awaitReaders(1)
	j.end(queue.Retry).start().write(plainText, "wh", "ole").end(queue.Succeed)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	s.check(err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	s.equal("the reply", fmt.Sprint(response.ContentLength, " ", string(text)), "5 whole")
}

func TestAWorkerGivesItsOutputAType(t *testing.T) {
	t.Parallel()
	s := newJobSite(t, t.TempDir())
	proceed := make(chan struct{})
	worker := &queue.Worker{Client: s.workers, Queue: "q", Handler: func(ctx context.Context, task *queue.Task) error {
		if len(task.Payload) == 0 {
			task.SetContentType(plainText)
			return nil
		}
		task.SetContentType(string(task.Payload))
		fmt.Fprint(task, "one ")
		task.SetContentType("too/late")
		if string(task.Payload) == "text/live" {
			select {
			case <-proceed:
			case <-ctx.Done():
			}
		}
		_, err := fmt.Fprint(task, "two")
		return err
	}}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- worker.Run(ctx) }()
	defer func() { stop(); s.check(<-stopped) }()
	run := func(payload string) queue.Enqueued {
		enqueued, err := s.workers.Enqueue(ctx, "q", queue.NewJob{Payload: []byte(payload)})
		s.check(err)
		return enqueued[0]
	}

	s.WantBody(run("").Link, "")
	s.WantBody("/v1/streams?prefix=_jobs/", `{"streams":[]}`+"\n", asOwner)
	s.open(run("text/live").Link).until("one ")
	close(proceed)
	for given, want := range map[string]string{
		"text/live": "text/live", "Text/Plain;Charset=utf-8": plainText, "nonsense\n": wire.BytesType,
		"text/long; a=" + strings.Repeat("b", 300): "text/long",
	} {
		got := s.Want(200, "GET "+run(given).Link, "")
		s.equal("the output", got.Header.Get("Content-Type")+" "+got.Body, want+" one two")
	}
}

func TestTheCommandsNeverPassACutForWhole(t *testing.T) {
	t.Parallel()
	s := newJobSite(t, t.TempDir())
	start := func(program string, args ...string) *testkit.Process {
		cmd := exec.Command(program, args...)
		cmd.Env = append(testkit.ShellEnv(t, t.TempDir()), "BRIM_HUB="+s.URL, "BRIM_TOKEN="+hubToken)
		return testkit.Start(t, cmd)
	}
	brim := testkit.Binary(t)
	j := s.enqueue("q").start().write(plainText, "half")
	follower, piped := start(brim, "stream", "read", "--follow", j.Stream), start(brim, "jobs", "q", "output", "1")
	onTerminal := start(testkit.Need(t, "script"), "--quiet", "--return", "--command", "brim jobs q output 1", "/dev/null")
	follower.AwaitOutput("half", 1)
	onTerminal.AwaitOutput("half", 1)
	s.equal("the status of a read that does not follow", start(brim, "stream", "read", j.Stream).Wait(), 1)
	j.end(queue.Retry).start().write(plainText, "whole").end(queue.Succeed)

	s.equal("stream read", fmt.Sprint(follower.Wait(), " ", follower.Stdout.String()), "1 half")
	s.equal("jobs output", fmt.Sprint(piped.Wait(), " ", piped.Stdout.String()), "0 whole")
	if status, got := onTerminal.Wait(), onTerminal.Stdout.String(); status != 0 || !regexp.MustCompile(`(?s)half.*restarted.*whole$`).MatchString(got) {
		t.Errorf("on a terminal, jobs output ended with %d after %q", status, got)
	}
	s.equal("the status for no such job", start(brim, "stream", "read", "--follow", "_jobs/q/2").Wait(), 1)
}
