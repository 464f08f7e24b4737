package front

import (
	"crypto/tls"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/brim/brim/internal/sys/httpserver"
)

const (
	// handshakesAtOnce may start on each of brim's threads in handshakeSlot. A handshake
	// costs as much as ten requests, so a flood of them would otherwise fill the run queue
	// ahead of the requests on kept connections and of the workers' replies.
	handshakesAtOnce = 3
	handshakeSlot    = time.Millisecond

	protocolHTTP2 = "h2"
)

// secured returns config with what the public port needs.
func secured(config *tls.Config) *tls.Config {
	config = config.Clone()
	config.NextProtos = slices.Concat([]string{protocolHTTP2, "http/1.1"}, config.NextProtos)
	config.DynamicRecordSizingDisabled = true // Each small record would take a system call.
	slots := make(chan struct{}, handshakesAtOnce*runtime.GOMAXPROCS(0))
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		select {
		case slots <- struct{}{}:
			time.AfterFunc(handshakeSlot, func() { <-slots })
			return nil, nil
		case <-hello.Context().Done():
			return nil, hello.Context().Err()
		}
	}
	return config
}

// divert hands a connection to the HTTP/2 server if that is what its caller chose.
func (s *Server) divert(conn *tls.Conn) bool {
	if conn.ConnectionState().NegotiatedProtocol != protocolHTTP2 {
		return false
	}
	httpserver.NoteHTTP2(conn)
	select {
	case s.handover.conns <- conn:
	case <-s.handover.closed:
		conn.Close()
	}
	return true
}

// handover is the listener of the HTTP/2 server. It yields connections whose handshakes are done.
type handover struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newHandover() *handover {
	closed := make(chan struct{})
	return &handover{conns: make(chan net.Conn), closed: closed, close: sync.OnceFunc(func() { close(closed) })}
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handover) Close() error {
	h.close()
	return nil
}

func (h *handover) Addr() net.Addr { return &net.TCPAddr{} }
