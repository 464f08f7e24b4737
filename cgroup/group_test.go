package cgroup

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/tools/txtar"
)

const (
	gib   = 1 << 30
	sysfs = "/sys/fs/cgroup/"
)

func fixture(t testing.TB, name string) fstest.MapFS {
	t.Helper()
	archive, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
	if err != nil {
		t.Fatal(err)
	}
	files := fstest.MapFS{}
	for _, f := range archive.Files {
		files[f.Name] = &fstest.MapFile{Data: f.Data}
	}
	return files
}

func open(t *testing.T, fsys fs.FS) *Group {
	t.Helper()
	g, err := Open(fsys)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

var hostUse = Memory{Used: 128 * gib, Limit: 256 * gib, Host: true}

// A zero reading stands for ErrUnavailable.
var fixtures = map[string]struct {
	limits   Limits
	pressure time.Duration
	usage    CPUUsage
	memory   Memory
}{
	"v2-container": {
		Limits{CPUs: 2.5, CPUSource: sysfs + "cpu.max", CPULimited: true, Quota: 2.5, Memory: 4 * gib, MemorySource: sysfs + "memory.max"},
		1500 * time.Millisecond, CPUUsage{9 * time.Second, 100, 25, 2 * time.Second}, Memory{Used: 1e9, Limit: 4 * gib},
	},
	"v2-ancestor": {
		Limits{CPUs: 0.5, CPUSource: sysfs + "ecstasks.slice/task/cpu.max", CPULimited: true, Quota: 0.5, Memory: gib, MemorySource: sysfs + "ecstasks.slice/task/memory.max"},
		0, CPUUsage{5 * time.Second, 10, 1, time.Millisecond}, Memory{Used: 1e9, Limit: gib},
	},
	"v2-unlimited": {
		Limits{CPUs: 64, CPUSource: "/sys/devices/system/cpu/online"},
		2 * time.Second, CPUUsage{Used: 3 * time.Second}, hostUse,
	},
	"v2-cpuset": {
		Limits{CPUs: 6, CPUSource: sysfs + "cpuset.cpus.effective", CPULimited: true, Quota: 24, Memory: 8 * gib, MemorySource: sysfs + "memory.high"},
		0, CPUUsage{}, hostUse,
	},
	"affinity": {
		Limits{CPUs: 3, CPUSource: "/proc/self/status", CPULimited: true},
		0, CPUUsage{}, hostUse,
	},
	"v1-docker": {
		Limits{CPUs: 24, CPUSource: sysfs + "cpu,cpuacct/cpu.cfs_quota_us", CPULimited: true, Quota: 24, Memory: 32 * gib, MemorySource: sysfs + "memory/memory.limit_in_bytes"},
		0, CPUUsage{7 * time.Second, 40, 4, 3 * time.Second}, Memory{Used: 2000, Limit: 32 * gib},
	},
	"v1-hidden-ancestor": {
		Limits{CPUs: 64, CPUSource: "/sys/devices/system/cpu/online", Memory: 2 * gib, MemorySource: sysfs + "memory/memory.stat"},
		0, CPUUsage{}, hostUse,
	},
	"hybrid": {
		Limits{CPUs: 1.5, CPUSource: "/my cgroups/cpu/app/cpu.cfs_quota_us", CPULimited: true, Quota: 1.5, Memory: gib / 2, MemorySource: "/my cgroups/memory/app/memory.limit_in_bytes"},
		3 * time.Second, CPUUsage{Used: time.Second}, hostUse,
	},
}

func checkReading[T comparable](t *testing.T, read func() (T, error), want T) {
	t.Helper()
	var zero T
	if got, err := read(); got != want || errors.Is(err, ErrUnavailable) != (want == zero) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestV1IsFoundWithoutProcSelf(t *testing.T) {
	for _, missing := range [][]string{{"cgroup"}, {"mountinfo"}, {"cgroup", "mountinfo"}} {
		files := fixture(t, "v1-docker")
		for _, name := range missing {
			delete(files, "proc/self/"+name)
		}
		if got := open(t, files).Limits(); got.CPUs != 24 || got.Memory != 32*gib {
			t.Errorf("without %v: got %+v, want 24 CPUs and 32 GiB", missing, got)
		}
	}
}

func TestFixtures(t *testing.T) {
	edits := map[string]func(string) string{
		"as written": func(s string) string { return s },
		"as saved by an editor": func(s string) string {
			return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n\r\n")
		},
	}
	for name, want := range fixtures {
		for how, edit := range edits {
			t.Run(name+" "+how, func(t *testing.T) {
				files := fixture(t, name)
				for _, f := range files {
					f.Data = []byte(edit(string(f.Data)))
				}
				g := open(t, files)
				want.limits.HostMemory, want.limits.HostAvailable = 256*gib, 128*gib
				if got := g.Limits(); got != want.limits {
					t.Errorf("got  %+v\nwant %+v", got, want.limits)
				}
				checkReading(t, g.CPUPressure, want.pressure)
				checkReading(t, g.CPUUsage, want.usage)
				checkReading(t, g.Memory, want.memory)
			})
		}
	}
}

func TestGroupOutsideTheNamespace(t *testing.T) {
	files := fixture(t, "v2-container")
	files["proc/self/cgroup"].Data = []byte("0::/../../elsewhere\n")
	if got := open(t, files).Limits().CPUs; got != 2.5 {
		t.Fatalf("got %v CPUs, want the mounted group's 2.5", got)
	}
}

func TestBadFileIsNamed(t *testing.T) {
	for _, file := range []string{"cpu.max", "memory.max", "cpuset.cpus.effective"} {
		files := fixture(t, "v2-container")
		files["sys/fs/cgroup/"+file].Data = []byte("lots\n")
		if _, err := Open(files); err == nil || !strings.Contains(err.Error(), file+`: "lots" is not`) {
			t.Errorf("%s: got %v", file, err)
		}
	}
}

// psiOff refuses to read pressure files, as a kernel booted with psi=0 does.
type psiOff struct{ fs.FS }

func (p psiOff) Open(name string) (fs.File, error) {
	if strings.Contains(name, "pressure") {
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.ENOTSUP}
	}
	return p.FS.Open(name)
}

func TestPressureSwitchedOff(t *testing.T) {
	checkReading(t, open(t, psiOff{fixture(t, "v2-container")}).CPUPressure, 0)
}

func TestNearLimit(t *testing.T) {
	for m, want := range map[Memory]bool{
		{Used: 890, Limit: 1000}:                          false,
		{Used: 910, Limit: 1000}:                          true,
		{Used: 61 * gib, Limit: 64 * gib}:                 false,
		{Used: 63 * gib, Limit: 64 * gib}:                 true,
		{Used: 63 * gib, Limit: 64 * gib, Host: true}:     false,
		{Used: 64*gib - 1e8, Limit: 64 * gib, Host: true}: true,
		{}: false,
	} {
		if m.NearLimit() != want {
			t.Errorf("%+v: want %v", m, want)
		}
	}
}

func TestSelf(t *testing.T) {
	g, err := Self()
	if err != nil {
		t.Fatal(err)
	}
	if l := g.Limits(); l.CPUs <= 0 || l.CPUs > float64(runtime.NumCPU()) || l.CPUSource == "" {
		t.Errorf("got %+v on %d CPUs", l, runtime.NumCPU())
	}
	if _, err := os.Stat("/proc/meminfo"); err == nil {
		if m, err := g.Memory(); err != nil || m.Used <= 0 {
			t.Errorf("got %+v, %v", m, err)
		}
	}
}

// FuzzFiles replaces one file of a fixture, which reaches every parser.
func FuzzFiles(f *testing.F) {
	trees := map[string]fstest.MapFS{}
	for name := range fixtures {
		trees[name] = fixture(f, name)
		for file, content := range trees[name] {
			f.Add(name, file, content.Data)
		}
	}
	f.Fuzz(func(t *testing.T, name, file string, data []byte) {
		content := trees[name][file]
		if content == nil {
			t.Skip()
		}
		defer func(was []byte) { content.Data = was }(content.Data)
		content.Data = data
		g, err := Open(trees[name])
		if err != nil {
			return
		}
		if l := g.Limits(); !(l.CPUs > 0) || math.IsInf(l.CPUs, 0) || l.Memory < 0 || l.HostAvailable < 0 {
			t.Errorf("impossible limits %+v", l)
		}
		pressure, _ := g.CPUPressure()
		usage, _ := g.CPUUsage()
		memory, _ := g.Memory()
		if pressure < 0 || usage.Used < 0 || usage.Throttled < 0 || memory.Used < 0 {
			t.Errorf("impossible readings %v %+v %+v", pressure, usage, memory)
		}
	})
}
