package hub

import "runtime"

// headroom is never touched, so it takes no memory, but the collector counts it.
// A busy hub's heap is so small that it would be collected dozens of times a second.
var headroom []byte

// TuneRuntime sets up the Go runtime for a process that is only a hub.
func TuneRuntime() {
	headroom = make([]byte, 24<<20)
	runtime.KeepAlive(headroom)
	// The committer keeps its thread through each sync. With only one, no request
	// would be read meanwhile, and groups would never form.
	if runtime.GOMAXPROCS(0) < 2 {
		runtime.GOMAXPROCS(2)
	}
}
