package owncall

import (
	"fmt"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/brim/brim/internal/sys/owner"
)

// heldBy reports whether one of the processes holds the socket that connects from
// one address to the other.
func heldBy(from, to netip.AddrPort, processes func() []int) bool {
	s, err := owner.FindSocket(from, to)
	// Only root can start a process as another user, or look into one.
	if self := os.Geteuid(); err != nil || self != 0 && s.User != uint32(self) {
		return false
	}
	link := fmt.Sprintf("socket:[%d]", s.Inode)
	return slices.ContainsFunc(processes(), func(pid int) bool { return hasOpen(pid, link) })
}

// hasOpen reports whether one of a process's descriptors links to the given name.
// A process that has ended has none.
func hasOpen(pid int, link string) bool {
	dir, err := os.Open(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	fd, target := int(dir.Fd()), make([]byte, len(link)+1)
	return slices.ContainsFunc(names, func(name string) bool {
		n, err := unix.Readlinkat(fd, name, target)
		return err == nil && string(target[:n]) == link
	})
}
