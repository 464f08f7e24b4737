package proxy

import (
	"os/exec"
	"testing"

	"github.com/brim/brim/internal/brimtest"
)

func TestSocketIOWorksWithItsDefaultTransports(t *testing.T) {
	node, addr := brimtest.Need(t, "node"), brimtest.FreeAddr(t)
	brimtest.NPMInstall(t, "testdata/socketio")
	brim := brimtest.Brim(t, "serve", "--listen", addr, "--workers", "2", "--", node, "testdata/socketio/server.js")
	brim.AwaitOutput("worker is ready", 2)

	clients := brimtest.Start(t, exec.Command(node, "testdata/socketio/clients.js", "http://"+addr))
	equal(t, "exit status", clients.Wait(), 0)
	equal(t, "output", clients.Stdout.String(), "answered by 2 workers\n")
}
