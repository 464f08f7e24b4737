package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// AppendsPath takes appends to several streams in one request.
const AppendsPath = "/v1/appends"

// An Append is one part of such a request. It is sent as a line of JSON and then Data
// itself, which in JSON would cost several times as much to send and to receive.
type Append struct {
	Stream      string `json:"stream"`
	ContentType string `json:"content_type"`
	// Producer and Seq are as the protocol's Producer-Id and Producer-Seq, in epoch 0.
	Producer string `json:"producer,omitempty"`
	Seq      int64  `json:"seq,omitempty"`
	Data     []byte `json:"-"`
}

type appendLine struct {
	Append
	Bytes int `json:"bytes"`
}

// AddTo adds a to a request's body.
func (a Append) AddTo(body *bytes.Buffer) {
	_ = json.NewEncoder(body).Encode(appendLine{a, len(a.Data)}) // Strings and numbers cannot fail.
	body.Write(a.Data)
}

// ParseAppends reads a request's body, whose memory the appends' Data share.
func ParseAppends(body []byte) (all []Append, err error) {
	for len(body) > 0 {
		if len(all) == MaxBatch {
			return nil, fmt.Errorf("a request can hold at most %d appends", MaxBatch)
		}
		text, rest, _ := bytes.Cut(body, []byte("\n"))
		var line appendLine
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		switch err := decoder.Decode(&line); {
		case err != nil:
			return nil, fmt.Errorf("append %d does not begin with its line of JSON: %s", len(all), Cause(err.Error()))
		case len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0:
			return nil, fmt.Errorf("append %d needs a line break after its JSON", len(all))
		case line.Bytes < 1 || line.Bytes > len(rest):
			return nil, fmt.Errorf("append %d must give its length as bytes, from 1 to the %d that follow", len(all), len(rest))
		case line.Seq < 0:
			return nil, fmt.Errorf("append %d has a negative seq", len(all))
		}
		line.Data, body = rest[:line.Bytes:line.Bytes], rest[line.Bytes:]
		all = append(all, line.Append)
	}
	if len(all) == 0 {
		return nil, errors.New("the body is empty; send a line of JSON and then the bytes, for each append")
	}
	return all, nil
}

// Appended answers a request with several appends. Those that it does not list are durable.
type Appended struct {
	Refused []RefusedAppend `json:"refused"`
}

// RefusedAppend is what an append would have been told if it had come alone.
type RefusedAppend struct {
	Index  int    `json:"index"`
	Status int    `json:"status"`
	Error  string `json:"error"`
	Closed bool   `json:"closed,omitempty"`
}
