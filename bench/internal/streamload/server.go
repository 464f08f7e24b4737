// Package streamload puts load on servers of the Durable Streams protocol, and
// checks everything that it counts.
package streamload

import (
	"context"
	"net"
	"os/exec"
	"time"

	"github.com/brim/brim/bench/internal/harness"
)

// Server is a running server.
type Server struct {
	*harness.Process
	Addr string
}

// StartHub starts brim hub on store, or on a new SQLite store if that is empty.
func StartHub(ctx context.Context, store string, flags ...string) (_ Server, err error) {
	if store == "" {
		if store, err = harness.TempDir(); err != nil {
			return Server{}, err
		}
	}
	addr := harness.FreeAddr()
	process, err := harness.Serve(ctx, harness.Brim(append([]string{"hub", "--listen", addr, "--store", store}, flags...)...), addr)
	return Server{process, addr}, err
}

var referenceDir = harness.Path("bench", "internal", "streamload", "reference")

// PrepareReference installs what StartReference needs.
func PrepareReference(ctx context.Context) error {
	if err := harness.Install(ctx, "node=nodejs", "npm=npm"); err != nil {
		return err
	}
	return harness.NPMInstall(ctx, referenceDir)
}

// StartReference starts npm's @durable-streams/server with its file store.
func StartReference(ctx context.Context) (Server, error) {
	return startInDir(ctx, func(port, dir string) *exec.Cmd { return exec.Command("node", referenceDir+"/server.js", port, dir) })
}

// StartRedis starts a Redis that syncs before each reply.
func StartRedis(ctx context.Context) (Server, error) {
	return startInDir(ctx, func(port, dir string) *exec.Cmd {
		return exec.Command("redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", dir,
			"--appendonly", "yes", "--appendfsync", "always", "--save", "")
	})
}

func startInDir(ctx context.Context, command func(port, dir string) *exec.Cmd) (Server, error) {
	dir, err := harness.TempDir()
	if err != nil {
		return Server{}, err
	}
	addr := harness.FreeAddr()
	process, err := harness.Serve(ctx, command(harness.Port(addr), dir), addr)
	return Server{process, addr}, err
}

// Distant returns an address that reaches addr with roundTrip added, until ctx ends.
func Distant(ctx context.Context, addr string, roundTrip time.Duration) (string, error) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { ln.Close() })
	go func() {
		for {
			near, err := ln.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", addr)
			if err != nil {
				near.Close()
				continue
			}
			go relay(far, near, roundTrip/2)
			go relay(near, far, roundTrip/2)
		}
	}()
	return ln.Addr().String(), nil
}

func relay(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 1024)
	defer close(inFlight)
	go func() {
		defer to.Close()
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // The other direction notices a broken connection.
		}
	}()
	for {
		data := make([]byte, 16<<10)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		inFlight <- packet{data[:n], time.Now().Add(delay)}
	}
}
