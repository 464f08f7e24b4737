package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path"
	"slices"
	"strings"

	"github.com/brim/brim/internal/hub/hubclient"
	"github.com/brim/brim/internal/hub/wire"
)

// A tampering changes a POST, or a read of a job's link, on its way to the hub, and
// returns its new body.
type tampering func(r *http.Request, body []byte) []byte

// newTap returns the address of a proxy to a hub. It records what the hub tells
// workers, drops replies while the fleet is dropping, and holds planted bugs. If
// the hub fails, it breaks the connection as the hub would have.
func (f *fleet) newTap(hub string) string {
	upstream := &http.Transport{MaxIdleConnsPerHost: 100}
	links := f.newLinkRelay(upstream, hub)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, wire.LinkPrefix) {
			links.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		reply, err := f.forward(upstream, hub, r, body)
		if err != nil || reply.Status >= http.StatusInternalServerError {
			f.count(requestBroken)
		}
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		if reply.Status == http.StatusInsufficientStorage {
			f.count(refusedForSpace)
		}
		if r.Method == http.MethodPost && reply.Status < http.StatusMultipleChoices {
			dropped := f.observe(r, body, reply)
			if f.dropping.Load() && dropped != "" && rand.IntN(3) == 0 {
				f.count(dropped)
				panic(http.ErrAbortHandler)
			}
		}
		maps.Copy(w.Header(), reply.Header)
		w.WriteHeader(reply.Status)
		_, _ = w.Write(reply.Body) // The client may have gone.
	}))
	f.onClose(func() {
		server.CloseClientConnections()
		server.Close()
		upstream.CloseIdleConnections()
	})
	return server.Listener.Addr().String()
}

// newLinkRelay passes on the reads of jobs' links, whose replies are live.
func (f *fleet) newLinkRelay(upstream http.RoundTripper, hub string) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			if r.Out.URL.Scheme, r.Out.URL.Host = "http", hub; f.tamper != nil {
				f.tamper(r.Out, nil)
			}
		},
		Transport:     upstream,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
}

func (f *fleet) forward(upstream http.RoundTripper, hub string, r *http.Request, body []byte) (*hubclient.Response, error) {
	out := r.Clone(r.Context())
	out.URL.Scheme, out.URL.Host, out.RequestURI = "http", hub, ""
	if f.tamper != nil && r.Method == http.MethodPost {
		body = f.tamper(out, body)
	}
	if out.ContentLength = int64(len(body)); len(body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(body))
	}
	resp, err := upstream.RoundTrip(out)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	return &hubclient.Response{Status: resp.StatusCode, Header: resp.Header, Body: reply}, err
}

// observe records a change that a hub has made, and returns the event that
// dropping its reply would be, if any.
func (f *fleet) observe(r *http.Request, body []byte, reply *hubclient.Response) (dropped string) {
	switch verb := path.Base(r.URL.Path); {
	case strings.HasPrefix(r.URL.Path, "/v1/stream/"):
		if reply.Status == http.StatusNoContent && r.Header.Get("Producer-Id") != "" {
			f.count(appendRepeated)
		}
		return appendDropped
	case r.URL.Path == wire.AppendsPath:
		return appendDropped
	case verb == "jobs":
		return enqueueDropped
	case verb == "claim", verb == "finish":
		f.observeResults(body, reply.Body)
		return resultDropped
	}
	return ""
}

func (f *fleet) observeResults(body, reply []byte) {
	var sent wire.Finish
	var got wire.Claimed
	f.clientFailed(json.Unmarshal(body, &sent))
	f.clientFailed(json.Unmarshal(reply, &got))
	f.record(func() {
		for _, j := range got.Jobs {
			if !strings.HasPrefix(j.Lease, "1-") {
				f.Counts[jobRerun]++
			}
		}
		for _, result := range sent.Results {
			switch {
			case result.Outcome != wire.Succeed && result.Outcome != "":
			case slices.ContainsFunc(got.Refused, func(r wire.Refusal) bool { return r.ID == result.ID }):
				f.Counts[staleSuccess]++
			case !slices.Contains(f.Completions[result.ID], result.Lease):
				f.Completions[result.ID] = append(f.Completions[result.ID], result.Lease)
			}
		}
	})
}
