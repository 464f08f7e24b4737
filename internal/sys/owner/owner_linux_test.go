package owner

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
)

func inodeOf(t *testing.T, conn net.Conn) uint64 {
	t.Helper()
	var stat syscall.Stat_t
	raw, _ := conn.(syscall.Conn).SyscallConn()
	var failed error
	if err := raw.Control(func(fd uintptr) { failed = syscall.Fstat(int(fd), &stat) }); err != nil || failed != nil {
		t.Fatal(err, failed)
	}
	return stat.Ino
}

func TestBothLookUpsFindAnOpenSocketAndNoClosedOne(t *testing.T) {
	for name, find := range map[string]func(ends) (Socket, error){"sock_diag": askSockDiag, "proc": searchProc} {
		t.Run(name, func(t *testing.T) {
			accepted, caller := connect(t, "127.0.0.1:0", "127.0.0.1")
			socket := ends{addrPort(caller.LocalAddr()), addrPort(caller.RemoteAddr())}
			found, err := find(socket)
			if err != nil && !errors.Is(err, errGone) {
				t.Skipf("this kernel lacks it: %v", err)
			}
			if want := (Socket{uint32(os.Geteuid()), inodeOf(t, caller)}); err != nil || found != want {
				t.Errorf("got %+v, %v; want %+v", found, err, want)
			}
			caller.Close()
			_, _ = io.Copy(io.Discard, accepted)
			if found, err := find(socket); !errors.Is(err, errGone) {
				t.Errorf("a closed socket gave %+v, %v", found, err)
			}
		})
	}
}

func TestACallerWhoResetIsNotTakenForTheNextUserOfItsPort(t *testing.T) {
	accepted, caller := connect(t, "127.0.0.1:0", "127.0.0.1")
	_ = caller.(*net.TCPConn).SetLinger(0)
	caller.Close()
	_, _ = io.Copy(io.Discard, accepted)
	if connected(accepted) {
		t.Error("our end still counts as connected")
	}
	if ln, err := net.Listen("tcp", caller.LocalAddr().String()); err == nil {
		defer ln.Close()
	}
	if err := Check(accepted); !errors.Is(err, errGone) {
		t.Errorf("got %v", err)
	}
}

func TestAUserNamespaceIsRecognised(t *testing.T) {
	if !mapsEveryUser("         0          0 4294967295\n") || mapsEveryUser("0 1000 1\n1 100000 65536\n") || mapsEveryUser("") {
		t.Error("a mapping was misread")
	}
}
