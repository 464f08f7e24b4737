package wire

import (
	"mime"
	"strconv"
	"strings"
)

// OutputPrefix begins the name of every output stream.
const OutputPrefix = "_jobs/"

// OutputName names the stream of a job's nth lease. It counts leases, not
// attempts, because a job that is given back uses no attempt, and its next run
// still needs a stream of its own.
func OutputName(queue string, id int64, n int) string {
	return OutputPrefix + queue + "/" + strconv.FormatInt(id, 10) + "/" + strconv.Itoa(n)
}

// ParseOutputName is the inverse of OutputName.
func ParseOutputName(name string) (queue string, id int64, n int, ok bool) {
	parts := strings.Split(name, "/")
	if len(parts) != 4 {
		return "", 0, 0, false
	}
	// A part that is no number fails the comparison below.
	id, _ = strconv.ParseInt(parts[2], 10, 64)
	n, _ = strconv.Atoi(parts[3])
	return parts[1], id, n, n > 0 && name == OutputName(parts[1], id, n)
}

// LinkPrefix begins the path of every link to a job's output. QUEUE/ID follows it.
const LinkPrefix = "/_brim/jobs/"

// JobStream names a job's one output, which shows its current or successful attempt.
func JobStream(queue string, id int64) string {
	return OutputPrefix + queue + "/" + strconv.FormatInt(id, 10)
}

// ParseJobStream is the inverse of JobStream.
func ParseJobStream(name string) (queue string, id int64, ok bool) {
	rest, ok := strings.CutPrefix(name, OutputPrefix)
	queue, digits, _ := strings.Cut(rest, "/")
	if !ok || strings.Contains(digits, "/") {
		return "", 0, false
	}
	id, _ = strconv.ParseInt(digits, 10, 64) // What is no number fails the comparison below.
	return queue, id, id > 0 && name == JobStream(queue, id)
}

// IsJobStream reports whether JobStream could have made name.
func IsJobStream(name string) bool {
	_, _, ok := ParseJobStream(name)
	return ok
}

// EndHeader gives the End in a reply about a job's output.
const EndHeader = "Brim-Job-End"

// An End says why a reader of a job's output gets no more. Those that cut an attempt
// or a link are also the cause in the error that the reader gets. None says why a job failed,
// since the holder of a link may be anyone.
type End string

// The ends.
const (
	EndDone      End = "done"
	EndRestarted End = "restarted"
	EndFailed    End = "failed"
	EndCancelled End = "cancelled"
	EndDeleted   End = "deleted"
	EndExpired   End = "expired"
	// EndUnreadable is only for an EventSource. Other readers get the error itself.
	EndUnreadable End = "unreadable"
)

func (e End) Error() string {
	switch e {
	case EndRestarted:
		return "the job has been restarted; discard what you have read, and read again from the start"
	case EndFailed:
		return "the job failed"
	case EndCancelled:
		return "the job was cancelled"
	case EndDeleted:
		return "there is no such job; it was deleted, or its time to be kept is over"
	case EndExpired:
		return "the link or token has expired or was revoked; ask for a new one"
	}
	return "the job is " + string(e)
}

// An attempt's stream always holds plain bytes, so that a write may be split anywhere,
// even inside a JSON value. The handler's own type is kept in the parameter that
// RFC 2046 has for this, as in: application/octet-stream; type="text/plain".
const (
	// BytesType is the type of an attempt's stream, and of output that was given none.
	BytesType = "application/octet-stream"
	// maxOutputType is the longest type that a stream may have.
	maxOutputType = 256
)

// OutputType returns the type of an attempt's stream that holds handlerType. It drops
// whatever is malformed or too long, since a job must not fail for its label.
func OutputType(handlerType string) string {
	if handlerType == "" {
		return BytesType
	}
	media, params, _ := mime.ParseMediaType(handlerType)
	if media == BytesType || !strings.Contains(media, "/") {
		return BytesType
	}
	for _, inner := range []string{mime.FormatMediaType(media, params), media} {
		if outer := mime.FormatMediaType(BytesType, map[string]string{"type": inner}); len(outer) <= maxOutputType {
			return outer
		}
	}
	return BytesType
}

// HandlerType is the inverse of OutputType.
func HandlerType(outputType string) string {
	if _, params, _ := mime.ParseMediaType(outputType); params["type"] != "" {
		return params["type"]
	}
	return BytesType
}
