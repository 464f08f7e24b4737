package upstream

import (
	"net/http"
	"strconv"

	"golang.org/x/net/http/httpguts"

	"github.com/brim/brim/internal/serve/http1"
)

// writeRequest writes the request's head and the part of its body that is at hand,
// and starts the upload of the rest.
func (x *Exchange) writeRequest() error {
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	out := appendBodyPart(x.appendHead(buf[:0]), x.Request, x.Body, x.MoreBody == nil)
	if _, err := x.conn.tcp.Write(out); err != nil {
		return err
	}
	if x.MoreBody != nil {
		x.startUpload()
	} else {
		x.replyTimer.start()
	}
	return nil
}

// appendHead appends the request's line and fields.
func (x *Exchange) appendHead(b []byte) []byte {
	r := x.Request
	version := " HTTP/1.1\r\n"
	if isOldVersion(r) {
		version = " HTTP/1.0\r\n"
	}
	b = append(append(append(append(b, r.Method...), ' '), r.RequestURI...), version...)
	if r.Header["Host"] == nil && r.Host != "" {
		b = http1.AppendField(b, "Host", r.Host)
	}
	b = x.Layout.Append(b, r.Header, func(key string) bool {
		return key == "Expect" && httpguts.HeaderValuesContainsToken(r.Header[key], "100-continue") || isHopByHop(key)
	})
	if x.Fields != nil {
		b = x.Fields(b)
	}
	return append(x.appendConnectionFields(x.appendCallerFields(b)), "\r\n"...)
}

// appendCallerFields tells the app who is calling, where no edge has. brim adds no hop
// of its own, so an app that counts trusted hops counts the same with brim as without.
func (x *Exchange) appendCallerFields(b []byte) []byte {
	h := x.Request.Header
	lacks := func(key string) bool { return h[key] == nil }
	if lacks("X-Forwarded-For") && x.From.IsValid() {
		b = append(x.From.AppendTo(append(b, "X-Forwarded-For: "...)), "\r\n"...)
	}
	if lacks("X-Forwarded-Host") && x.Request.Host != "" {
		b = http1.AppendField(b, "X-Forwarded-Host", x.Request.Host)
	}
	if lacks("X-Forwarded-Proto") {
		b = http1.AppendField(b, "X-Forwarded-Proto", SchemeOf(x.Request))
	}
	if lacks(RequestIDField) && x.ID != "" {
		b = http1.AppendField(b, RequestIDField, x.ID)
	}
	return b
}

// appendConnectionFields appends the fields that are about brim's own connection.
func (x *Exchange) appendConnectionFields(b []byte) []byte {
	r := x.Request
	switch upgrade := UpgradeOf(r.Header); {
	case upgrade != "":
		b = http1.AppendField(http1.AppendField(b, "Connection", "Upgrade"), "Upgrade", upgrade)
	case spoilsConnection(r):
		b = http1.AppendField(b, "Connection", "close")
	case isOldVersion(r):
		b = http1.AppendField(b, "Connection", "keep-alive")
	}
	if httpguts.HeaderValuesContainsToken(r.Header["Te"], "trailers") {
		b = http1.AppendField(b, "TE", "trailers")
	}
	if r.ContentLength < 0 {
		return http1.AppendField(b, "Transfer-Encoding", "chunked")
	}
	if r.ContentLength > 0 && r.Header["Content-Length"] == nil {
		return http1.AppendField(b, "Content-Length", strconv.FormatInt(r.ContentLength, 10))
	}
	return b
}

// isOldVersion reports whether r must go as HTTP/1.0, since it has no Host. Any other goes
// as HTTP/1.1, whose connections can be kept after a reply of unknown length.
func isOldVersion(r *http.Request) bool { return r.Host == "" && r.Header["Host"] == nil }

// spoilsConnection reports whether no other caller's request may follow r. Some servers
// take the body of a GET for a further request, and some stop speaking HTTP on a
// connection whose upgrade they refused. Some send a body after the reply to a HEAD,
// which would be taken for the next caller's reply.
func spoilsConnection(r *http.Request) bool {
	return r.ContentLength != 0 && isSafe(r.Method) || UpgradeOf(r.Header) != "" || r.Method == http.MethodHead
}

// appendBodyPart appends part of r's body in that body's framing.
func appendBodyPart(b []byte, r *http.Request, part []byte, last bool) []byte {
	if r.ContentLength >= 0 {
		return append(b, part...)
	}
	if b = http1.AppendChunk(b, part); !last {
		return b
	}
	// Some servers merge the trailer into the header, where no edge has checked it.
	return http1.AppendLastChunk(b, r.Trailer, func(key string) bool {
		return IsForwarded(key) || IsServerVariable(key) || !httpguts.ValidTrailerHeader(key)
	})
}
