package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// patience bounds the waits for a program to start and to stop.
const patience = 60 * time.Second

// running holds each *Process whose tree is alive.
var running sync.Map

// Process is a program and everything that it starts, orphans included. Its
// methods are safe for concurrent use.
type Process struct {
	// PID is the program's own process id.
	PID int

	name     string
	keeper   int
	logPath  string
	exited   chan struct{} // closed when the program has ended; then status is set
	status   int
	gone     chan struct{} // closed when the whole tree has ended; then totalCPU is set
	totalCPU time.Duration
}

// Start starts cmd, which it takes over: use the Process from then on. Output
// that cmd has no other use for goes to a file, whose end is quoted in errors.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{name: cmd.String(), exited: make(chan struct{}), gone: make(chan struct{})}
	output := os.Stderr
	if !verbose {
		var err error
		if output, err = os.CreateTemp(scratch, "*.log"); err != nil {
			return nil, err
		}
		defer output.Close()
		p.logPath = output.Name()
	}
	if cmd.Stdout == nil {
		cmd.Stdout = output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = output
	}
	report, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Args = append([]string{keeperName, cmd.Path}, cmd.Args...)
	cmd.Path, cmd.ExtraFiles = "/proc/self/exe", []*os.File{w}
	err = cmd.Start()
	w.Close()
	if err != nil {
		report.Close()
		return nil, err
	}
	p.keeper = cmd.Process.Pid
	_, err = fmt.Fscanln(report, &p.PID)
	running.Store(p, nil)
	go func() {
		defer report.Close()
		p.status = -1
		_, _ = fmt.Fscanln(report, &p.status)
		close(p.exited)
		_, _ = fmt.Fscanln(report, &p.totalCPU)
		_ = cmd.Wait()
		running.Delete(p)
		close(p.gone)
	}()
	if err != nil {
		return nil, p.errorf("did not start")
	}
	return p, nil
}

// Serve starts cmd and waits until addr accepts connections.
func Serve(ctx context.Context, cmd *exec.Cmd, addr string) (*Process, error) {
	p, err := Start(cmd)
	if err != nil {
		return nil, err
	}
	err = p.Await(ctx, "a listener on "+addr, func() bool {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
	if err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// Await polls until ready reports true. It fails if the program ends first.
func (p *Process) Await(ctx context.Context, what string, ready func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !ready() {
		select {
		case <-p.exited:
			return p.errorf("ended with status %d before %s", p.status, what)
		case <-ctx.Done():
			return p.errorf("gave up waiting for %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// Signal sends sig to the program alone, if it still runs.
func (p *Process) Signal(sig syscall.Signal) {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(p.PID, sig)
	}
}

// Wait waits for the program to end, then kills what it left behind. It returns
// an error unless the program's exit status was 0.
func (p *Process) Wait() error {
	<-p.exited
	p.Kill()
	if p.status != 0 {
		return p.errorf("ended with status %d", p.status)
	}
	return nil
}

// Stop sends SIGTERM, waits for the program to end, and kills what is left.
func (p *Process) Stop() {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(patience):
	}
	p.Kill()
}

// Kill sends SIGKILL to the whole tree and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	for {
		for _, pid := range p.PIDs() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		select {
		case <-p.gone:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func killAll() {
	for p := range running.Range {
		p.(*Process).Kill()
	}
}

// Output returns what the program has printed so far. It is empty under -v.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

func (p *Process) errorf(format string, args ...any) error {
	output := p.Output()
	return fmt.Errorf("%s: %s\n%s", p.name, fmt.Sprintf(format, args...), output[max(0, len(output)-4000):])
}
