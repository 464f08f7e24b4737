package owner

import (
	"encoding/binary"
	"errors"
	"math"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// noInode marks a socket that no process has open. The kernel may give root as its user.
const noInode = 0

// socketID is struct inet_diag_sockid of sock_diag(7). Its ports are big-endian.
type socketID struct {
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	Interface             uint32
	Cookie                [2]uint32
}

// diagRequest is a netlink message that holds a struct inet_diag_req_v2.
type diagRequest struct {
	Header                          unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              socketID
}

// diagReply is a netlink message that holds a struct inet_diag_msg.
type diagReply struct {
	Header                                unix.NlMsghdr
	Family, State, Timer, Retransmissions uint8
	ID                                    socketID
	Expires, Unread, Unsent, User, Inode  uint32
}

// askSockDiag finds one socket in the kernel's hash table, at a cost that does not
// depend on how many there are. Any error but errGone means that the kernel would not say.
func askSockDiag(socket ends) (Socket, error) {
	reply, err := lookUp(socket)
	if errors.Is(err, unix.ENOENT) {
		// A kernel without the tcp_diag module gives this error for every socket,
		// so see whether it knows our own end.
		if _, err := lookUp(socket.reversed()); err != nil {
			return Socket{}, err
		}
		return Socket{}, errGone
	}
	if err != nil {
		return Socket{}, err
	}
	// If the socket has gone, the kernel offers any that listens on its port.
	if reply.State == unix.BPF_TCP_LISTEN || reply.Inode == noInode {
		return Socket{}, errGone
	}
	return Socket{User: reply.User, Inode: uint64(reply.Inode)}, nil
}

func lookUp(socket ends) (reply diagReply, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return reply, err
	}
	defer unix.Close(fd)
	message, err := binary.Append(nil, binary.NativeEndian, requestFor(socket))
	if err != nil {
		return reply, err
	}
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return reply, err
	}
	// The kernel has answered by the time that Sendto returns.
	var buffer [1024]byte
	n, _, err := unix.Recvfrom(fd, buffer[:], unix.MSG_DONTWAIT)
	if err != nil {
		return reply, err
	}
	var failure struct {
		Header unix.NlMsghdr
		Errno  int32
	}
	if _, err := binary.Decode(buffer[:n], binary.NativeEndian, &failure); err != nil {
		return reply, err
	}
	if failure.Header.Type == unix.NLMSG_ERROR {
		return reply, syscall.Errno(-failure.Errno)
	}
	_, err = binary.Decode(buffer[:n], binary.NativeEndian, &reply)
	return reply, err
}

// requestFor asks by IPv4 for an IPv4 connection, which also finds an IPv6 socket
// that has made one through a mapped address.
func requestFor(socket ends) diagRequest {
	const all = math.MaxUint32 // As a cookie, it means that none is to be checked.
	request := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: all}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if socket.local.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	request.ID.Cookie = [2]uint32{all, all}
	request.ID.Local, request.ID.LocalPort = onWire(socket.local)
	request.ID.Remote, request.ID.RemotePort = onWire(socket.remote)
	return request
}

func onWire(end netip.AddrPort) (addr [16]byte, port [2]byte) {
	copy(addr[:], end.Addr().AsSlice())
	binary.BigEndian.PutUint16(port[:], end.Port())
	return addr, port
}
