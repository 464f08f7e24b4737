package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"

	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/token"
	"github.com/brim/brim/internal/sys/httpserver"
)

// Local is a hub inside this process, on a loopback port and with a token of
// its own, so that only its starter can use it.
type Local struct {
	URL   string
	Token string
	// Transport reaches the hub with no socket, for a client in this process.
	Transport http.RoundTripper

	Server *Server
	Store  *store.Store
	close  func() error
}

// LocalConfig is for a Local that others rely on from one run to the next.
type LocalConfig struct {
	// Location is a directory for SQLite, or a postgres:// URL.
	Location string
	// Token defaults to one that goes with the store, so that the links and limited tokens
	// which it signs hold after a restart, and on every hub that shares the store.
	Token string
	// Memory is how many bytes the hub may use.
	Memory int64
	Log    *slog.Logger
}

// StartLocal opens the store at location and serves it until Close. The hub
// outlives ctx, so that a worker can still report its jobs while it shuts down.
func StartLocal(ctx context.Context, location string, log *slog.Logger) (*Local, error) {
	return LocalConfig{Location: location, Token: rand.Text(), Memory: DefaultMemory(), Log: log}.Start(ctx)
}

// Start is StartLocal with these settings.
func (c LocalConfig) Start(ctx context.Context) (*Local, error) {
	st, err := store.Open(ctx, store.Config{Location: c.Location, Memory: c.Memory, Log: c.Log})
	if err != nil {
		return nil, err
	}
	derive := token.Signer(st.Secret())
	ln, err := listenLocally(derive("the port of a local hub"))
	if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	l := &Local{URL: "http://" + ln.Addr().String(), Token: cmp.Or(c.Token, derive("the token of a local hub")), Store: st}
	l.Server = New(st, Config{Token: l.Token, Memory: c.Memory, SpoolDir: c.Location, Log: c.Log})
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- l.Server.Serve(ctx, ln) }()
	direct := &inProcess{server: l.Server, ctx: ctx}
	l.Transport = direct
	l.close = sync.OnceValue(func() error {
		stop()
		direct.wait()
		return errors.Join(<-served, st.Close())
	})
	return l, nil
}

// These ports lie above those that Linux hands out by itself.
const firstLocalPort, localPorts = 61000, 4500

// listenLocally takes the same port each time for one seed, so that a client finds the hub
// again after a restart. If that port is taken, any other will do.
func listenLocally(seed string) (net.Listener, error) {
	port := firstLocalPort + int(crc32.ChecksumIEEE([]byte(seed))%localPorts)
	if ln, err := httpserver.Listen(httpserver.Address(strconv.Itoa(port), httpserver.Loopback)); err == nil {
		return ln, nil
	}
	return httpserver.Listen(httpserver.AnyLoopbackPort)
}

// Stats returns a snapshot.
func (l *Local) Stats() Stats { return l.Server.Stats() }

// Close stops the hub and releases its store. It may be called more than once.
func (l *Local) Close() error { return l.close() }
