package child

import (
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"syscall"
)

const maxNiceness = 19

var findNice = sync.OnceValues(func() (string, error) { return exec.LookPath("nice") })

// startThroughNice has nice(1) run cmd, and reports false in an image that has none. A
// priority that is set after the start comes too late for a short command.
func startThroughNice(cmd *exec.Cmd, by int) bool {
	nice, err := findNice()
	if err == nil {
		cmd.Path, cmd.Args = nice, append([]string{nice, "-n", strconv.Itoa(by)}, cmd.Args...)
	}
	return err == nil
}

func ownNiceness() int {
	priority, err := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	if err == nil && runtime.GOOS == "linux" {
		return maxNiceness + 1 - priority // The system call avoids negative results; see getpriority(2).
	}
	return max(priority, 0)
}
