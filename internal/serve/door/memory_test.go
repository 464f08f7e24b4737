package door

import (
	"net/http"
	"net/netip"
	"net/url"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/recent"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Every address is served, which is the case that stores the most.
func TestTenMillionAddresses(t *testing.T) {
	addresses := 10_000_000
	if underRace() || testing.Short() {
		addresses = 6 * recent.Generation
	}
	before := liveHeap()
	d := New(Config{Rate: Rate{1, time.Hour}})
	r, w := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/"}}, discard{}
	visit := func(n int) (v Visit, limited bool) {
		r.RemoteAddr = netip.AddrFrom4([4]byte{20, byte(n >> 16), byte(n >> 8), byte(n)}).String()
		v = d.Identify(r)
		limited = d.Intercept(w, r, &v)
		d.Admit(w.Header(), &v, false)
		return v, limited
	}
	for n := range addresses {
		visit(n)
		if n%(recent.Generation/2) != 0 {
			continue
		}
		if v, limited := visit(0); !limited || v.Standing > dispatch.Waited {
			t.Fatalf("an address in use was forgotten after %d others", n)
		}
	}
	grown := liveHeap() - before
	t.Logf("%d addresses take %.1f MiB", addresses, float64(grown)/(1<<20))
	if held := d.addresses.Len(); grown > 12<<20 || held > 2*recent.Generation {
		t.Errorf("%d addresses are held, in %d bytes", held, grown)
	}
}

// underRace reports whether the race detector is on, which slows a test tenfold.
func underRace() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
