package child

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// markVariable holds "OWNER.N": which run of this program, and which tree.
const markVariable = "BRIM_PROCESS_TREE"

// self is this program's state as a parent. There is one, because adoption and
// SIGCHLD belong to the whole process.
var self = parent{waited: map[int]bool{}, guarded: map[string]bool{}}

// parent guarantees that each child is waited for exactly once, by its starter
// or else by the reaper, and that a running watchdog knows all that is guarded.
type parent struct {
	// forking is held shared from a fork until its pid is in waited, and
	// exclusively to reap, so that the reaper never takes a command's status.
	forking sync.RWMutex

	mu       sync.Mutex
	owner    string          // a random name for this run; empty until first use, and after Close
	trees    int             // how many have been started, which numbers their marks
	waited   map[int]bool    // children that a goroutine waits for
	guarded  map[string]bool // the process groups and directories that the watchdog cleans up
	watchdog *watchdog
	exits    chan os.Signal
	reaper   sync.WaitGroup
}

// openLocked makes sure that the reaper and the watchdog are running.
func (p *parent) openLocked() error {
	if p.owner == "" {
		p.owner = rand.Text()
		adoptOrphans()
		exits := make(chan os.Signal, 1)
		signal.Notify(exits, syscall.SIGCHLD)
		p.exits = exits
		p.reaper.Go(func() {
			for range exits {
				p.reap()
			}
		})
	}
	// When process 1 ends, the kernel kills all others, a watchdog included.
	if p.watchdog != nil || os.Getpid() == 1 {
		return nil
	}
	return p.startWatchdogLocked()
}

// newMark returns the environment entry for a new tree.
func (p *parent) newMark() (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.openLocked()
	p.trees++
	return fmt.Sprintf("%s=%s.%d", markVariable, p.owner, p.trees), err
}

func (p *parent) start(cmd *exec.Cmd) error {
	p.forking.RLock()
	defer p.forking.RUnlock()
	if err := cmd.Start(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waited[cmd.Process.Pid] = true
	p.guardLocked(strconv.Itoa(cmd.Process.Pid), true)
	return nil
}

func (p *parent) forget(pid int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waited, pid)
	p.guardLocked(strconv.Itoa(pid), false)
}

// unwaited lists the adopted processes, which no goroutine waits for. Each may
// have lost its parent in some tree.
func (p *parent) unwaited(t table) []int {
	pids := t.orphans()
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(pids, func(pid int) bool { return p.waited[pid] })
}

// reap collects the adopted processes that have ended.
func (p *parent) reap() {
	ended := slices.DeleteFunc(p.unwaited(readTable()), func(pid int) bool {
		// A child in this program's own group was started through os/exec, which
		// needs its status. Process 1 has no choice: all orphans come to it.
		startedElsewhere := os.Getpid() != 1 && groupOf(pid) == syscall.Getpgrp()
		return alive(pid) || startedElsewhere
	})
	if len(ended) == 0 {
		return
	}
	p.forking.Lock()
	defer p.forking.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pid := range ended {
		if !p.waited[pid] {
			_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // its status is no one's concern
		}
	}
}

// Started lists the living commands that Start started, and their descendants.
// Children that this program inherited or adopted are not among them.
func Started() []int {
	self.mu.Lock()
	commands := slices.Collect(maps.Keys(self.waited))
	self.mu.Unlock()
	return readTable().trees(commands, func(int) bool { return true })
}

// Close kills any tree that still runs, removes the temporary directories and
// ends the watchdog and the package's goroutines. Exiting without it has the
// same effect a moment later. The package may be used again afterwards.
func Close() {
	p := &self
	p.mu.Lock()
	dog, exits := p.watchdog, p.exits
	p.owner, p.watchdog, p.exits = "", nil, nil
	clear(p.guarded)
	p.mu.Unlock()
	if dog != nil {
		dog.pipe.Close()
		<-dog.exited
	}
	if exits != nil {
		signal.Stop(exits)
		close(exits)
		p.reaper.Wait()
		p.reap()
	}
}
