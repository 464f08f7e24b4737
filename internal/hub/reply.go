package hub

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/brim/brim/internal/hub/memory"
)

// A reply is built in memory for work, and leaves it for a memory.Buffer before any
// of it is sent. So a reader who is slow holds nothing that another request waits for.

// errLeft means that a reply was begun, and that its caller did not take all of it.
var errLeft = errors.New("the caller has left")

// send writes data to the caller, who must keep up the pace. Unless the error is
// errLeft, nothing was sent. Keep no other reference to data, which may be moved to disk.
func send(w http.ResponseWriter, r *http.Request, data []byte) error {
	account := callerOf(r).account
	if len(data) <= memory.Free {
		account.ReleaseWork()
		return startReply(w, account).write(data)
	}
	buffer := account.NewBuffer(r.Context())
	defer buffer.Close()
	if err := buffer.Keep(data); err != nil {
		return err
	}
	return sendBuffer(w, account, buffer)
}

// sendNow is send for a part of a reply, after which the hub may wait for the next.
func sendNow(w http.ResponseWriter, r *http.Request, data []byte) error {
	control := http.NewResponseController(w)
	// The last part's deadline may be long past, and send sets none if there is no data.
	if len(data) == 0 {
		_ = control.SetWriteDeadline(startPace().deadline) // If this fails, so does the flush.
	}
	if err := send(w, r, data); err != nil {
		return err
	}
	if control.Flush() != nil {
		return errLeft
	}
	callerOf(r).account.HubsTurn()
	return nil
}

func sendBuffer(w http.ResponseWriter, account *memory.Account, buffer *memory.Buffer) error {
	account.ReleaseWork()
	reply := startReply(w, account)
	if data, ok := buffer.InMemory(); ok {
		return reply.write(data)
	}
	if _, err := io.CopyBuffer(reply, buffer.Reader(), make([]byte, memory.FilePart)); err != nil {
		return errLeft // The reply is short of its length, so the caller knows that it failed.
	}
	return nil
}

// writeJSON sends value as the reply.
func writeJSON(w http.ResponseWriter, r *http.Request, status int, value any) error {
	body, err := marshal(value)
	if err != nil {
		return err
	}
	setJSONHeaders(w, int64(len(body)))
	if status != http.StatusOK {
		w.WriteHeader(status)
	}
	return send(w, r, body)
}

// marshal returns value as a line of JSON.
func marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.Bytes(), err
}

func setJSONHeaders(w http.ResponseWriter, length int64) {
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.FormatInt(length, 10))
	h.Set("Cache-Control", "no-store")
}

// longList is a reply that is encoded an item at a time, because all of it at once
// could take too much memory.
type longList struct {
	// frame is the reply without the items. Its first field is their list, and is empty.
	frame any
	// items calls add with each item.
	items func(add func(item any) error) error
}

// encode returns the reply in a Buffer, which the caller closes.
func (l longList) encode(r *http.Request) (*memory.Buffer, error) {
	frame, err := marshal(l.frame)
	if err != nil {
		return nil, err
	}
	buffer := callerOf(r).account.NewBuffer(r.Context())
	split := bytes.IndexByte(frame, ']')
	// Small items are gathered, so that each is not a write to a file.
	pending, comma := bytes.Clone(frame[:split]), ""
	err = l.items(func(item any) error {
		line, err := marshal(item)
		if err != nil {
			return err
		}
		pending, comma = append(append(pending, comma...), line[:len(line)-1]...), ","
		if len(pending) >= memory.FilePart {
			_, err = buffer.Write(pending)
			pending = pending[:0]
		}
		return err
	})
	if err == nil {
		_, err = buffer.Write(append(pending, frame[split:]...))
	}
	if err != nil {
		buffer.Close()
		return nil, err
	}
	return buffer, nil
}

// writeReply sends the successful reply of a request that is answered in JSON.
func writeReply(w http.ResponseWriter, r *http.Request, reply any) error {
	list, isLong := reply.(longList)
	if !isLong {
		return writeJSON(w, r, http.StatusOK, reply)
	}
	buffer, err := list.encode(r)
	if err != nil {
		return err
	}
	defer buffer.Close()
	setJSONHeaders(w, buffer.Len())
	return sendBuffer(w, callerOf(r).account, buffer)
}
