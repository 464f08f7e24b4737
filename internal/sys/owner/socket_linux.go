package owner

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/prometheus/procfs"
)

// Socket is what the kernel says of one end of a TCP connection.
type Socket struct {
	User  uint32 // who made it
	Inode uint64
}

// FindSocket returns the socket with these addresses, if some process has it open. An
// IPv4 address must not be in its mapped form.
func FindSocket(local, remote netip.AddrPort) (Socket, error) {
	found, err := askSockDiag(ends{local, remote})
	if err != nil && !errors.Is(err, errGone) {
		return searchProc(ends{local, remote})
	}
	return found, err
}

// searchProc reads the table of all sockets, which is slow on a busy machine. It is
// for where sock_diag is missing, as on gVisor, or forbidden by a sandbox.
func searchProc(socket ends) (Socket, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return Socket{}, err
	}
	// Linux writes the table out in parts, and can skip a row if others close meanwhile.
	const tries = 3
	for range tries {
		v4, err := proc.NetTCP() //nolint:staticcheck // Its replacement is sock_diag.
		if err != nil {
			return Socket{}, err
		}
		v6, _ := proc.NetTCP6() //nolint:staticcheck // As above. A kernel without IPv6 has no such table.
		for _, row := range slices.Concat(v4, v6) {
			found := ends{endpoint(row.LocalAddr, uint16(row.LocalPort)), endpoint(row.RemAddr, uint16(row.RemPort))}
			if found == socket && row.Inode != noInode {
				return Socket{User: uint32(row.UID), Inode: row.Inode}, nil
			}
		}
	}
	return Socket{}, errGone
}
