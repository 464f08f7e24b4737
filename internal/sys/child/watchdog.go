package child

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// watchdogName is the argv[0] that makes this executable a watchdog.
const watchdogName = "brim-watchdog"

func init() {
	if len(os.Args) == 2 && os.Args[0] == watchdogName {
		watch(os.Args[1])
		syscall.Exit(0) // os.Exit would run a test binary's exit hooks
	}
}

// watchdog is the parent's handle on the watchdog process. Each message on the
// pipe is "+" or "-", then a process group's id or an absolute path, then NUL.
type watchdog struct {
	pipe   *os.File
	exited chan struct{}
}

func (p *parent) startWatchdogLocked() error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	cmd := &exec.Cmd{
		Path:  executable(),
		Args:  []string{watchdogName, p.owner},
		Env:   []string{"GOMAXPROCS=1", "GOGC=25"},
		Stdin: r,
		// A signal to this program's group or terminal must not reach it.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		w.Close()
		return fmt.Errorf("cannot start the watchdog that cleans up child processes: %w", err)
	}
	dog := &watchdog{pipe: w, exited: make(chan struct{})}
	p.watchdog, p.waited[cmd.Process.Pid] = dog, true
	for item := range p.guarded {
		p.guardLocked(item, true)
	}
	go func() {
		defer close(dog.exited)
		_ = cmd.Wait() // the status is read below
		w.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waited, cmd.Process.Pid)
		if p.watchdog == dog {
			p.watchdog = nil
			// A watchdog that was killed by a signal is replaced now. One that
			// exited by itself would only fail again, so the next Start replaces
			// it, and also reports the error if it cannot be started.
			if cmd.ProcessState.ExitCode() == -1 {
				_ = p.startWatchdogLocked()
			}
		}
	}()
	return nil
}

// guardLocked adds a process group or a directory to what the watchdog cleans
// up, or takes it off.
func (p *parent) guardLocked(item string, on bool) {
	sign := "+"
	if on {
		p.guarded[item] = true
	} else {
		delete(p.guarded, item)
		sign = "-"
	}
	if p.watchdog != nil {
		_, _ = p.watchdog.pipe.WriteString(sign + item + "\x00") // if it has died, the next is told everything
	}
}

// watch is the watchdog's main function. It follows the parent's messages until
// the pipe closes, which means that the parent has ended, and then cleans up.
func watch(owner string) {
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	guarded := map[string]bool{}
	for in := bufio.NewReader(os.Stdin); ; {
		message, err := in.ReadString(0)
		if err != nil {
			break
		}
		if item := strings.TrimSuffix(message[1:], "\x00"); message[0] == '+' {
			guarded[item] = true
		} else {
			delete(guarded, item)
		}
	}

	var groups []int
	var dirs []string
	for item := range guarded {
		if group, err := strconv.Atoi(item); err == nil {
			groups = append(groups, group)
		} else {
			dirs = append(dirs, item)
		}
	}
	killAll(func() []int {
		table := readWholeTable()
		return table.trees(table.all(), func(pid int) bool {
			return slices.Contains(groups, groupOf(pid)) || hasMark(pid, markVariable+"="+owner+".")
		})
	}, groups...)
	for _, dir := range dirs {
		_ = removeAll(dir) // no one is left to tell
	}
}
