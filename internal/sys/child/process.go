package child

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/brim/brim/internal/sys/shutdown"
)

// Config describes a command. It is never given to a shell.
type Config struct {
	Args []string // the program, found on PATH, and its arguments
	Env  []string // nil for this program's own; the last duplicate wins
	Dir  string

	// Each may be nil, for the null device. An *os.File is handed over as it
	// is; anything else is copied through a pipe. A writer that blocks holds
	// the command back, and one that fails closes its pipe. Stdout and Stderr
	// are written from different goroutines. Stdin must not block for ever.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// ExtraFiles become descriptors 3 and up. The caller closes its own copies.
	ExtraFiles []*os.File

	// Nice lowers the tree's CPU priority by this much from this program's, as nice -n does.
	Nice int
	// Expendable makes the tree the kernel's first choice when memory runs out.
	Expendable bool
}

// Process is a running tree. It ends as a whole: when the command exits,
// whatever it left behind is killed, unless Stop is giving it time or the tree
// was Interrupted. Its methods are safe for concurrent use, and do nothing once
// it has ended.
type Process struct {
	cmd  *exec.Cmd
	mark string // the entry in the environment that every member inherits

	stopping atomic.Bool // Stop has begun, and will kill the tree if need be
	killOnce sync.Once
	killed   chan struct{}
	gone     atomic.Bool // no member is left, so the ids may be someone else's
	done     chan struct{}

	// These are set before done is closed.
	err         error
	interrupted bool
}

// Start starts a command in a process group of its own.
func Start(c Config) (*Process, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("no command to run")
	}
	mark, err := self.newMark()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	lowerLater := c.Nice > 0 && !startThroughNice(cmd, c.Nice)
	cmd.Env, cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = c.Env, c.Dir, c.ExtraFiles, treeAttributes()
	cmd.Env = append(cmd.Environ(), mark)
	p := &Process{cmd: cmd, mark: mark + "\x00", killed: make(chan struct{}), done: make(chan struct{})}

	started := make(chan error)
	go p.run(c, started)
	if err := <-started; err != nil {
		return nil, err
	}
	// Both settings are hints, and fail only if the command has already ended
	// or the sandbox has no such thing.
	if lowerLater {
		_ = syscall.Setpriority(syscall.PRIO_PGRP, p.Pid(), min(ownNiceness()+c.Nice, maxNiceness))
	}
	if c.Expendable {
		makeExpendable(p.Pid())
		for _, pid := range p.Pids() { // any that it started first
			makeExpendable(pid)
		}
	}
	return p, nil
}

// run starts the command, reports that on started, and then waits for the whole
// tree to end.
func (p *Process) run(c Config, started chan<- error) {
	// The parent-death signal follows the thread that forked, so that thread
	// is kept from other goroutines, which might end it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var pipes pipes
	err := pipes.connect(p.cmd, c)
	if err == nil {
		err = self.start(p.cmd)
	}
	pipes.closeChildEnds()
	if err != nil {
		_ = pipes.finish() // nothing was written
		started <- err
		return
	}
	started <- nil

	exit := p.cmd.Wait()
	// A wrapper such as npm or sh dies of the platform's signal at once, while the
	// program under it is still finishing its work.
	p.interrupted = !p.stopping.Load() && endedByPlatform(exit)
	if p.stopping.Load() || p.interrupted {
		awaitEmpty(p.Pids, p.killed)
	}
	killAll(p.Pids, p.Pid())
	p.gone.Store(true)
	self.forget(p.Pid())
	p.err = cmp.Or(pipes.finish(), exit)
	close(p.done)
}

// SignalSpread is how far apart the copies of one SIGTERM may arrive, when a
// platform sends it to every process in turn.
const SignalSpread = 500 * time.Millisecond

// endedByPlatform reports whether a command failed while this program was being
// told to stop. Only an end that looks like SIGTERM's is worth waiting to see.
func endedByPlatform(err error) bool {
	exit, failed := errors.AsType[*exec.ExitError](err)
	if !failed {
		return false
	}
	const shellSignalBase = 128 // a shell adds it to the signal that ended its child
	status := exit.Sys().(syscall.WaitStatus)
	patience := time.Millisecond
	switch {
	case status.Signal() == syscall.SIGTERM, status.ExitStatus() == shellSignalBase+int(syscall.SIGTERM):
		patience = SignalSpread
	case status.Signaled(): // It crashed or was killed.
		return false
	}
	select {
	case <-shutdown.Begun():
		return true
	case <-time.After(patience):
		return false
	}
}

// Interrupted waits for Done, and reports that the command failed by itself while
// this program was being told to stop. Heroku, and systemd by default, send SIGTERM
// to every process at once, so such a failure says nothing about the command.
func (p *Process) Interrupted() bool {
	<-p.done
	return p.interrupted
}

// Pid is the command's process id, which is also its group's.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed when the whole tree has ended and its output is written.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done. It returns the error of a writer that failed, or else an
// *exec.ExitError if the command did not exit with status 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Pids lists the tree's living processes, parents first.
func (p *Process) Pids() []int {
	if p.gone.Load() {
		return nil
	}
	table := readTable()
	return table.trees(append(self.unwaited(table), p.Pid()), func(pid int) bool {
		return groupOf(pid) == p.Pid() || hasMark(pid, p.mark)
	})
}

// Signal sends sig to every process of the tree, once.
func (p *Process) Signal(sig syscall.Signal) {
	if !p.gone.Load() {
		signalAll(p.Pids(), sig, p.Pid())
	}
}

// Kill kills the tree and does not wait.
func (p *Process) Kill() {
	p.killOnce.Do(func() { close(p.killed) })
	p.Signal(syscall.SIGKILL)
}

// Stop sends SIGTERM to the tree, kills what is left of it when ctx ends, and
// returns as Wait does. It waits for the whole tree, because under "npm start"
// the command exits while the server is still finishing.
func (p *Process) Stop(ctx context.Context) error {
	if !p.stopping.Swap(true) {
		p.Signal(syscall.SIGTERM)
	}
	defer context.AfterFunc(ctx, p.Kill)()
	return p.Wait()
}

// Memory returns the tree's resident anonymous memory in bytes, at the cost of a few small
// reads for each thread. Mapped files are left out, except on macOS, since processes
// share them and the kernel can drop them.
func (p *Process) Memory() (total int64) {
	for _, pid := range p.Pids() {
		total += memoryOf(pid)
	}
	return total
}
