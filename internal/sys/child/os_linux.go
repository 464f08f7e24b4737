package child

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// treeAttributes gives a tree a group and not a session: with the kernel's
// autogroup, niceness has no effect between sessions. The parent-death signal
// covers the command if the watchdog is killed along with this program.
func treeAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// executable still works after a deploy has replaced the file.
func executable() string {
	const link = "/proc/self/exe"
	if _, err := os.Stat(link); err != nil {
		return os.Args[0]
	}
	return link
}

func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, groups are still signalled
}

// kernelListsChildren is false on a kernel built without CONFIG_PROC_CHILDREN.
var kernelListsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid()))
	return err == nil
})

func readTable() table {
	if kernelListsChildren() {
		return nil
	}
	return readWholeTable()
}

func readWholeTable() table {
	t := table{}
	for _, pid := range numberedEntries("/proc") {
		if _, parent, ok := readState(pid); ok {
			t[parent] = append(t[parent], pid)
		}
	}
	return t
}

// orphans lists this program's children, or at least the adopted ones, which
// the kernel gives to the first thread.
func (t table) orphans() []int {
	pid := os.Getpid()
	if t == nil {
		return childrenOfThread(pid, pid)
	}
	return append([]int(nil), t[pid]...)
}

func childrenOf(pid int) (children []int) {
	for _, thread := range numberedEntries(fmt.Sprintf("/proc/%d/task", pid)) {
		children = append(children, childrenOfThread(pid, thread)...)
	}
	return children
}

// A process may end at any moment, so in the functions below a file that
// cannot be read is taken as empty.

func childrenOfThread(pid, thread int) []int {
	list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, thread))
	return numbers(strings.Fields(string(list)))
}

func numberedEntries(dir string) []int {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(-1)
	return numbers(names)
}

func numbers(words []string) (found []int) {
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			found = append(found, n)
		}
	}
	return found
}

// readState reads the start of /proc/PID/stat. It runs for every process of a
// walk, where procfs's full parse would be most of the cost.
func readState(pid int) (running bool, parent int, ok bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The name, in parentheses, may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const state, ppid, threads = 0, 1, 17
	if len(fields) <= threads {
		return false, 0, false
	}
	parent, err := strconv.Atoi(fields[ppid])
	// The state is the first thread's. It shows as a zombie while other threads
	// still hold the process's files, so those count too.
	firstThreadRuns := fields[state] != "Z" && fields[state] != "X"
	hasOtherThreads := fields[threads] != "1" && fields[threads] != "0"
	return firstThreadRuns || hasOtherThreads, parent, err == nil
}

func alive(pid int) bool {
	running, _, _ := readState(pid)
	return running
}

// hasMark reports whether a process's environment holds mark.
//
// In the middle of an exec the environment reads as empty, and so does the
// command line. An empty environment is therefore read again, and is believed
// only once it has been seen a few times while the command line was there.
func hasMark(pid int, mark string) bool {
	for tries, confirmations := 100, 3; tries > 0 && confirmations > 0; tries-- {
		environ, err := readEnviron(pid)
		if err != nil || len(environ) > 0 || !alive(pid) || groupOf(pid) == 0 { // 0 is the kernel's own threads
			return bytes.Contains(environ, []byte(mark))
		}
		if args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); len(args) > 0 {
			confirmations--
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

// readEnviron begins with one large read. os.ReadFile begins with a small one,
// and an exec between two reads cuts the file short.
func readEnviron(pid int) ([]byte, error) {
	f, err := os.Open(fmt.Sprintf("/proc/%d/environ", pid))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	buf := bytes.NewBuffer(make([]byte, 0, 128<<10))
	_, err = buf.ReadFrom(f)
	return buf.Bytes(), err
}

func memoryOf(pid int) int64 {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	pages, _ := proc.Statm()
	return int64(pages.Resident-pages.Shared) * int64(os.Getpagesize())
}

func makeExpendable(pid int) {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("1000"), 0)
}
