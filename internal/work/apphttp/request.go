package apphttp

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/http1"
	"github.com/brim/brim/internal/serve/upstream"
	"github.com/brim/brim/queue"
)

// withHead is how much of a payload is written with the request's head. The rest is sent
// while the reply is awaited, since an app may refuse a large body without reading it.
const withHead = 32 << 10

var loopback = netip.MustParseAddr("127.0.0.1")

// commonHeader is shared by all requests, and so is never changed. It calls them HTTPS,
// since they cross no network and an app that insists on HTTPS would redirect them.
var commonHeader = http.Header{"X-Forwarded-Proto": {"https"}}

// exchange returns the request that runs a job.
func (h *handler) exchange(job *queue.Job) *upstream.Exchange {
	x := &upstream.Exchange{
		Request: &http.Request{Method: http.MethodPost, RequestURI: h.Path, Host: h.host, Header: commonHeader, ContentLength: int64(len(job.Payload))},
		Fields:  func(head []byte) []byte { return h.appendFields(head, job) },
		Body:    job.Payload,
		From:    loopback,
		Claim:   dispatch.Request{Lane: h.lane, Size: len(job.Payload)},
	}
	if len(job.Payload) > withHead {
		x.Body, x.MoreBody = job.Payload[:withHead], bytes.NewReader(job.Payload[withHead:])
	}
	return x
}

// appendFields describes the job in a request's head.
func (h *handler) appendFields(head []byte, job *queue.Job) []byte {
	add := func(name, value string) {
		if value != "" && httpguts.ValidHeaderFieldValue(value) {
			head = http1.AppendField(head, name, value)
		}
	}
	add("User-Agent", "brim")
	add("Accept", "*/*")
	add("Accept-Encoding", "identity")
	add("Content-Type", contentType(job.Payload))
	if len(job.Payload) == 0 { // Package upstream adds only a length above zero.
		add("Content-Length", "0")
	}
	add("Traceparent", job.Trace)

	add("Brim-Job-Queue", h.Queue)
	add("Brim-Job-Id", strconv.FormatInt(job.ID, 10))
	// A run whose worker died raises the attempt too, but only failures count towards Max-Attempts.
	add("Brim-Job-Attempt", strconv.Itoa(job.Attempt))
	add("Brim-Job-Failures", strconv.Itoa(job.Failures))
	add("Brim-Job-Max-Attempts", strconv.Itoa(job.MaxAttempts))
	add("Brim-Job-Enqueued-At", job.EnqueuedAt.UTC().Format(time.RFC3339Nano))
	add("Brim-Job-Key", url.PathEscape(job.Key))
	add("Brim-Job-Tenant", url.PathEscape(job.Tenant))
	return head
}

// contentType returns the type under which stock body parsers accept a payload. Those of
// Express and Fastify refuse an empty body that is called JSON, and Express's refuses
// any JSON but an object or an array.
func contentType(payload []byte) string {
	start := bytes.TrimLeft(payload, " \t\r\n")
	switch {
	case len(payload) == 0:
		return ""
	case !utf8.Valid(payload):
		return "application/octet-stream"
	case len(start) > 0 && (start[0] == '{' || start[0] == '[') && json.Valid(payload):
		return "application/json"
	}
	return "text/plain; charset=utf-8"
}
