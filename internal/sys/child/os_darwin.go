package child

import (
	"bytes"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func treeAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func executable() string {
	path, _ := os.Executable() // starting an empty path reports the failure
	return path
}

// adoptOrphans does nothing: on macOS they all go to launchd.
func adoptOrphans() {}

func (t table) orphans() []int { return append([]int(nil), t[1]...) }

func readTable() table { return readWholeTable() }

func readWholeTable() table {
	t := table{}
	procs, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // without it, groups are still signalled
	for _, p := range procs {
		t[int(p.Eproc.Ppid)] = append(t[int(p.Eproc.Ppid)], int(p.Proc.P_pid))
	}
	return t
}

func childrenOf(pid int) []int { return readWholeTable()[pid] }

func alive(pid int) bool {
	const zombie = 5 // SZOMB in sys/proc.h
	p, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && p.Proc.P_stat != zombie
}

func hasMark(pid int, mark string) bool {
	argsAndEnv, _ := unix.SysctlRaw("kern.procargs2", pid) // fails for other users' processes
	return bytes.Contains(argsAndEnv, []byte(mark))
}

func memoryOf(pid int) int64 {
	info, _ := readTaskInfo(pid) // one that has ended counts for nothing
	return int64(info.resident)
}

func makeExpendable(int) {}
