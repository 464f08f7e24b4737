package proxy

import (
	"math"
	"runtime"
	"runtime/debug"
)

// cpusPerThread is how many CPUs of workers one thread of brim can feed with
// trivial requests.
const cpusPerThread = 4

// ballast is never touched, so it takes no memory, but the collector counts it.
// With a low GC percentage that gives a headroom which is large enough for a
// small heap, and does not double a large one.
var ballast []byte //nolint:unused // it only has to stay reachable

// TuneRuntime sets up the Go runtime for a process that is only a Proxy, beside
// workers that want all of the given CPUs. Spare threads would spend more on
// waking each other than on requests.
func TuneRuntime(cpus float64) {
	runtime.GOMAXPROCS(int(math.Ceil(cpus / cpusPerThread)))
	ballast = make([]byte, 32<<20)
	debug.SetGCPercent(20)
}
