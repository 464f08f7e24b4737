package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
)

// link is a network path that can be cut, delayed and stalled.
type link struct {
	*toxiproxy.Proxy
	addr string
}

func (f *fleet) newLink(to string) (*link, error) {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, to, "127.0.0.1:0", to)
	if err := proxy.Start(); err != nil {
		return nil, err
	}
	f.onClose(proxy.Stop)
	return &link{proxy, proxy.Listen}, nil
}

func (l *link) leadTo(addr string) error {
	return l.Update(&toxiproxy.Proxy{Listen: l.addr, Upstream: addr, Enabled: true})
}

// cut closes the links' connections, and refuses new ones until wait returns.
func (f *fleet) cut(links []*link, wait func() error) error {
	for _, l := range links {
		l.Stop()
	}
	if err := wait(); err != nil {
		return err
	}
	for _, l := range links {
		if err := f.until("a proxy's port to be free", func() bool { return l.Start() == nil }); err != nil {
			return err
		}
	}
	return nil
}

// A toxic is one of toxiproxy's, as JSON. Replies flow downstream.
type toxic string

const (
	slowRequests toxic = `{"type": "latency", "stream": "upstream", "attributes": {"latency": 30, "jitter": 30}}`
	slowReplies  toxic = `{"type": "latency", "stream": "downstream", "attributes": {"latency": 30, "jitter": 30}}`
	noReplies    toxic = `{"type": "timeout", "stream": "downstream", "attributes": {"timeout": 0}}`
	lostCommits  toxic = `{"type": "lose_commit", "stream": "downstream"}`
)

// poison applies toxics to the links until wait returns.
func poison(links []*link, wait func() error, all ...toxic) error {
	for _, l := range links {
		defer l.Toxics.ResetToxics(context.Background())
		for _, t := range all {
			if _, err := l.Toxics.AddToxicJson(strings.NewReader(string(t))); err != nil {
				return fmt.Errorf("adding %s: %w", t, err)
			}
		}
	}
	return wait()
}

// loseCommit now and then closes a connection in place of passing on
// PostgreSQL's word that a transaction has committed.
type loseCommit struct{}

// commitsLost is global because toxiproxy makes each toxic from JSON.
var commitsLost atomic.Int64

func init() { toxics.Register("lose_commit", new(loseCommit)) }

func (*loseCommit) Pipe(stub *toxics.ToxicStub) {
	for {
		select {
		case <-stub.Interrupt:
			return
		case packet := <-stub.Input:
			if packet == nil {
				stub.Close()
				return
			}
			if bytes.Contains(packet.Data, []byte("COMMIT\x00")) && rand.IntN(10) == 0 {
				commitsLost.Add(1)
				stub.Close()
				return
			}
			stub.Output <- packet
		}
	}
}
