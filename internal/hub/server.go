// Package hub serves a store's streams and jobs over HTTP.
package hub

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/brim/brim/cgroup"
	"github.com/brim/brim/internal/hub/memory"
	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/internal/sys/accesslog"
	"github.com/brim/brim/internal/sys/httpserver"
)

// Config is how a hub treats its callers.
type Config struct {
	// Token, if set, allows everything, and other requests need a limited token or a
	// link. Without one, the hub's own user and root take its place.
	Token string
	// Memory is how many bytes the process may use. It defaults to DefaultMemory.
	Memory int64
	// SpoolDir is where bodies and replies go when memory is short. If that is no
	// directory on a disk, they go to the system's temporary one.
	SpoolDir string
	// AllowOrigins are the sites whose pages may call the hub. "*" is all of them.
	AllowOrigins []string
	// LongPollTimeout is how long a long poll waits for data. It defaults to 20 s.
	LongPollTimeout time.Duration
	// Log defaults to discarding.
	Log *slog.Logger
	// AccessLog, if set, gets a line for each request but those of health checks.
	AccessLog *accesslog.Log
}

// Server is the hub's HTTP API. It holds nothing that matters: any Server on
// the same store gives the same answers.
type Server struct {
	store   *store.Store
	config  Config
	log     *slog.Logger
	mux     *http.ServeMux
	memory  *memory.Budget
	maxBody int64

	requests, errors, readers atomic.Int64
}

// New returns a Server for st, which stays the caller's to close.
func New(st *store.Store, config Config) *Server {
	config.LongPollTimeout = cmp.Or(config.LongPollTimeout, 20*time.Second)
	if config.Memory == 0 {
		config.Memory = DefaultMemory()
	}
	s := &Server{
		store: st, config: config, mux: http.NewServeMux(),
		log:     cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		memory:  memory.NewBudget(config.Memory, config.SpoolDir, os.TempDir(), "/var/tmp"),
		maxBody: min(maxBody, config.Memory/(2*jsonCopies)),
	}
	s.handle("GET /v1/streams", s.listStreams)
	s.handle("POST "+wire.AppendsPath, s.appendToMany)
	s.handle("POST /v1/links", s.mintLink)
	s.handle("POST /v1/tokens", s.mintToken)
	s.handle("DELETE /v1/tokens/{id}", s.revokeToken)
	s.handle("GET "+healthPath, s.health)
	s.jobRoutes()
	return s
}

// HasDisk reports whether the hub has found a directory for its temporary files.
func (s *Server) HasDisk() bool { return s.memory.HasDisk() }

// DefaultMemory returns the container's limit, or with none half of the machine's memory.
func DefaultMemory() int64 {
	const ifUnknown = 4 << 30
	group, err := cgroup.Self()
	if err != nil {
		return ifUnknown
	}
	limits := group.Limits()
	return cmp.Or(limits.Memory, limits.HostMemory/2, ifUnknown)
}

const healthPath = "/healthz"

const (
	// The hub's callers are workers, whose CPUs may be too full to send promptly
	// and who keep their connections between jobs.
	readHeaderTimeout = 30 * time.Second
	idleTimeout       = 5 * time.Minute
	// stopGrace is short, because a request that takes longer has stalled, and
	// its client will try again.
	stopGrace = 2 * time.Second
)

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	c := callerOf(r)
	c.inHeader.Store(false)
	c.account.HubsTurn()
	defer c.account.CallersTurn()
	defer c.account.ReleaseWork()
	if r.URL.Path == healthPath {
		s.route(w, r)
	} else {
		s.config.AccessLog.Serve(w, r, s.route)
	}
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	answered, err := s.guard(w, r, callerOf(r))
	if err == nil && !answered {
		// Streams bypass the mux, which would redirect a name that it finds unclean.
		if name, ok := strings.CutPrefix(r.URL.Path, streamPath); ok {
			err = s.serveStream(w, r, name)
		} else if job, ok := strings.CutPrefix(r.URL.Path, wire.LinkPrefix); ok {
			err = s.serveJobLink(w, r, wire.OutputPrefix+job)
		} else {
			s.mux.ServeHTTP(w, r)
		}
	}
	if err != nil {
		s.writeError(w, r, err)
	}
}

// health keeps the cause of a failure out of its reply, since anyone may ask.
func (s *Server) health(_ http.ResponseWriter, r *http.Request) (any, error) {
	switch err := s.store.Ping(r.Context()); {
	case errors.Is(err, store.Damaged):
		return nil, store.Errorf(store.Unavailable, "the store is damaged; see the hub's log, and run brim store check")
	case err != nil:
		return nil, store.Errorf(store.Unavailable, "the store does not answer")
	}
	return map[string]bool{"ok": true}, nil
}

// Serve answers requests on ln until ctx ends. It then ends the requests that
// are only waiting, and lets the others finish.
func (s *Server) Serve(ctx context.Context, ln net.Listener) error {
	server := httpserver.New(nil, s.log)
	s.Attach(&server.Server)
	server.Wrap = s.Admit
	limitUnsent(ln)
	server.ReadHeaderTimeout, server.IdleTimeout = readHeaderTimeout, idleTimeout
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	return server.Run(ctx, ln, stopGrace)
}

// Stats counts what a Server has done.
type Stats struct {
	Requests int64
	Errors   int64 // replies with a status of 500 or more
	Readers  int64 // long polls and event streams open now
	Memory   memory.Stats
	Store    store.Stats
}

// Stats returns a snapshot.
func (s *Server) Stats() Stats {
	return Stats{s.requests.Load(), s.errors.Load(), s.readers.Load(), s.memory.Stats(), s.store.Stats()}
}
