// Package owncall tells the app's calls to itself from all others.
//
// Nothing in a request can. A page that fetches its own API may pass on its
// visitor's headers, and then looks just like an edge on the same machine; and an
// edge may add no header at all. So the kernel is asked who holds the other end of
// the connection. Only Linux is asked.
package owncall

import (
	"hash/maphash"
	"net"
	"net/http"
	"net/netip"

	"github.com/brim/brim/internal/serve/recent"
)

// Finder asks the kernel once for each connection. It is safe for concurrent use.
type Finder struct {
	processes func() []int
	seed      maphash.Seed
	known     recent.Map[connection] // by the peer's address and port
}

type connection struct {
	// local is allocated for each connection, so it tells this one from a later one
	// that has the same ports.
	local *net.TCPAddr
	own   bool
}

// NewFinder returns a Finder for the app whose processes are listed.
func NewFinder(processes func() []int) *Finder {
	return &Finder{processes: processes, seed: maphash.MakeSeed()}
}

// IsOwn reports whether one of the app's processes sent r.
func (f *Finder) IsOwn(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if local == nil || err != nil {
		return false
	}
	// A call to one of this machine's addresses comes from that same address.
	from, to := plain(peer), plain(local.AddrPort())
	if !from.Addr().IsLoopback() && from.Addr() != to.Addr() {
		return false
	}
	key := maphash.Comparable(f.seed, from)
	c, _ := f.known.Get(key)
	if c.local != local {
		c = connection{local, heldBy(from, to, f.processes)}
		f.known.Set(key, c)
	}
	return c.own
}

func plain(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(a.Addr().Unmap().WithZone(""), a.Port())
}
