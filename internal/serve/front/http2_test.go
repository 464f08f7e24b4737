package front

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func TestAnHTTP2CallerWhoOpensNoWindowIsCutOff(t *testing.T) {
	// The first body fits in net/http's buffer, so no write of the handler's waits.
	for _, size := range []int{100, 100 << 10} {
		synctest.Test(t, func(t *testing.T) {
			server := new(Server).newHTTP2Server(func(c *call) { _, _ = c.Write(make([]byte, size)) })
			server.Protocols = new(http.Protocols)
			server.Protocols.SetUnencryptedHTTP2(true)
			ln := newHandover()
			server.Start(ln)
			defer server.Close()
			conn, accepted := net.Pipe()
			defer conn.Close()
			ln.conns <- accepted

			var block bytes.Buffer
			encoder := hpack.NewEncoder(&block)
			for name, value := range map[string]string{":method": "GET", ":scheme": "http", ":path": "/", ":authority": "a"} {
				_ = encoder.WriteField(hpack.HeaderField{Name: name, Value: value})
			}
			framer, began := http2.NewFramer(conn, conn), time.Now()
			_ = conn.SetDeadline(began.Add(2 * callerTimeout))
			_, _ = io.WriteString(conn, http2.ClientPreface)
			go func() {
				_ = framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0})
				_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
			}()
			for reset := false; !reset; {
				frame, err := framer.ReadFrame()
				if err != nil {
					t.Fatalf("a reply of %d bytes was never given up: %v", size, err)
				}
				reset = frame.Header().Type == http2.FrameRSTStream
			}
			equal(t, "the wait", time.Since(began), callerTimeout)
		})
	}
}
