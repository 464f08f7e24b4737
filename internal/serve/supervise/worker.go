package supervise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/brim/brim/internal/serve/knock"
	"github.com/brim/brim/internal/sys/child"
	"github.com/brim/brim/internal/sys/shutdown"
)

// worker is one run of the command. Its plain fields are set before it is
// installed and never change after.
type worker struct {
	launch
	command []string
	release *release
	shield  shield
	proc    *child.Process
	log     *slog.Logger
	output  child.Excerpt
	started time.Time
	// life ends when the tree has ended and its output is written.
	life context.Context

	searches int // how often findAddr has read the kernel's table
	addr     string
	readyAt  time.Time
	// baseline is its memory when it became ready. If that could not be read, the
	// monitor sets it from the first reading that can, under the supervisor's lock.
	baseline int64
	route    Route

	memory  atomic.Int64 // as last measured
	retired atomic.Bool
	// whenReplaced is its memory when a replacement began to start beside it, or 0.
	whenReplaced atomic.Int64
}

// errDismissed is the error of a start that the supervisor itself has called off.
var errDismissed = errors.New("the worker is no longer wanted")

// start runs a release as worker number index of total, and waits until it
// is ready. A worker that it does not return has been stopped, or is stopping.
func (s *Supervisor) start(ctx context.Context, r *release, index, total int) (*worker, error) {
	return s.startWithSpares(ctx, r, index, total, sparePorts)
}

// sparePorts is how many more ports a worker is offered if it finds its own taken.
// Nothing holds a port between brim's choice and the app's bind, so any connection
// on the machine may get it first.
const sparePorts = 2

func (s *Supervisor) startWithSpares(ctx context.Context, r *release, index, total, spares int) (*worker, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	w, err := s.spawn(r, index, total)
	if err != nil {
		return nil, err
	}
	switch err := w.awaitReady(ctx, w.patience(s.StartTimeout), s.ReadyPath); {
	case err == nil:
	case w.retired.Load():
		return nil, errDismissed
	case w.couldNotPreload():
		if !s.noPreloads.Swap(true) {
			w.log.Warn("Node cannot read brim's scripts, so the app runs without them; if it is Next.js and revalidates, use --workers 1, since its cache is not shared", "scripts", strings.Join(w.preloads, " "))
		}
		return s.start(ctx, r, index, total)
	case spares > 0 && w.foundItsPortTaken():
		w.log.Info("the worker's port was taken; trying another", "port", w.port)
		return s.startWithSpares(ctx, r, index, total, spares-1)
	default:
		s.blame(w, err)
		s.retire(w)
		return nil, err
	}
	w.readyAt, w.baseline = time.Now(), w.proc.Memory()
	w.memory.Store(w.baseline)
	return w, nil
}

// foundItsPortTaken reports whether a worker has ended over the port that brim gave it.
func (w *worker) foundItsPortTaken() bool {
	output := w.output.FirstWords() + w.output.LastWords()
	return w.life.Err() != nil && portConflict.MatchString(output) && strings.Contains(output, strconv.Itoa(w.port))
}

func (s *Supervisor) spawn(r *release, index, total int) (*worker, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.running.Err(); err != nil {
		return nil, err
	}
	background := s.isBackground(index)
	if s.company.single && (index > 0 || len(s.live) > 0) || background && !s.emptyLocked(index) {
		return nil, errDismissed
	}
	port, err := s.freePortLocked()
	if err != nil {
		return nil, fmt.Errorf("cannot find a loopback port for worker %d: %w", index, err)
	}
	w := &worker{launch: launch{index: index, port: port, background: background, heap: s.CurrentPlan().Heap(total), env: s.Env}, release: r, started: time.Now()}
	if !s.noPreloads.Load() {
		if !hasWord(append([]string{r.env["NODE_OPTIONS"]}, s.Command...), permissionFlag) {
			w.shield = newShield()
		}
		w.bunPreload = s.NodePreload
		w.preloads = slices.DeleteFunc([]string{s.NodePreload, w.shield.script()}, func(path string) bool { return path == "" })
	}
	w.command = w.args(s.Command)
	awaitEnd, err := w.run(s.Stdout, s.Stderr, s.CurrentPlan().Expendable)
	if err != nil {
		w.shield.remove()
		return nil, cannotRun(s.Command[0], err)
	}
	w.log = s.Log.With("worker", index, "pid", w.proc.Pid())
	life, end := context.WithCancel(context.Background())
	w.life, s.live[port] = life, w
	s.tasks.Go(func() {
		awaitEnd()
		w.shield.remove()
		s.mu.Lock()
		delete(s.live, port)
		s.mu.Unlock()
		end()
	})
	return w, nil
}

// run starts the worker's process. The function that it returns must be called, and
// waits until the process has ended and its output is written.
func (w *worker) run(out, errs io.Writer, expendable bool) (awaitEnd func(), err error) {
	program, err := w.release.program(w.command[0])
	if err != nil {
		return nil, err
	}
	// Some servers exit when their input ends, so it stays open, as a terminal would.
	stdin, keptOpen, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	stdout, stderr := &lineWriter{to: out, excerpt: &w.output}, &lineWriter{to: errs, excerpt: &w.output}
	w.proc, err = child.Start(child.Config{
		Args: append([]string{program}, w.command[1:]...), Env: w.environ(w.release.app), Dir: w.release.dir,
		Stdin: stdin, Stdout: stdout, Stderr: stderr, Nice: w.nice(), Expendable: expendable || w.background,
	})
	if err != nil {
		keptOpen.Close()
		return nil, err
	}
	return func() {
		defer keptOpen.Close()
		select {
		case <-shutdown.Begun():
			w.shield.say(drainingFile)
			<-w.proc.Done()
		case <-w.proc.Done():
		}
		stdout.flush()
		stderr.flush()
	}, nil
}

// slowStart is when a worker that has not answered is first remarked on.
const slowStart = 5 * time.Second

func (w *worker) awaitReady(parent context.Context, timeout time.Duration, readyPath string) error {
	target, err := url.Parse(readyPath)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	defer context.AfterFunc(w.life, cancel)()
	remark := time.AfterFunc(w.patience(slowStart), func() {
		w.log.Warn("worker is not ready yet", "port", w.port, "hint", silenceAdvice(listeners(w.proc.Pids()), w.port))
	})
	defer remark.Stop()

	var unready error
	for pause := time.Duration(0); sleep(ctx, pause); pause = min(5*time.Millisecond+time.Since(w.started)/25, 250*time.Millisecond) {
		if w.addr == "" && !w.findAddr(ctx) {
			continue
		}
		remark.Stop()
		if readyPath == "" {
			return nil
		}
		err := askReady(ctx, w.addr, target)
		if err == nil {
			return nil
		}
		if unready == nil || ctx.Err() == nil {
			unready = err
		}
	}

	switch {
	case w.life.Err() != nil:
		return w.exitError("before it was ready")
	case parent.Err() != nil:
		return parent.Err()
	case unready != nil:
		return &startError{
			what:   fmt.Sprintf("worker %d was not ready within %s", w.index, timeout),
			advice: fmt.Sprintf("%v. Check --ready-path. If the app answers only to its own name, give that too, as in https://shop.example%s", unready, target.RequestURI()), output: w.output.LastWords(), lasting: true,
		}
	}
	return &startError{
		what:   fmt.Sprintf("worker %d did not listen on port %d within %s", w.index, w.port, timeout),
		advice: silenceAdvice(listeners(w.proc.Pids()), w.port), output: w.output.LastWords(), lasting: true,
	}
}

// findAddr tries both loopback addresses, since "localhost" may mean either. Then it
// tries any other that the worker has, as one does that listens on $HOSTNAME.
func (w *worker) findAddr(ctx context.Context) bool {
	hosts := []string{loopback, "::1"}
	// The kernel's table of sockets is slow to read, so that is done seldom.
	if time.Since(w.started) > time.Duration(w.searches+1)*time.Second {
		w.searches++
		for _, l := range listeners(w.proc.Pids()) {
			if int(l.Port()) == w.port && !l.Addr().IsUnspecified() {
				hosts = append(hosts, l.Addr().String())
			}
		}
	}
	for _, host := range hosts {
		if addr := net.JoinHostPort(host, strconv.Itoa(w.port)); knock.Knock(ctx, addr) == nil {
			w.addr = addr
			return true
		}
	}
	return false
}

// status waits for the worker to end and says how it did.
func (w *worker) status() string {
	if err := w.proc.Wait(); err != nil {
		return err.Error()
	}
	return "exit status 0"
}

func (w *worker) exitError(when string) error {
	status, output := w.status(), w.output.LastWords()
	return &startError{
		what:   fmt.Sprintf("worker %d ended %s (%s)", w.index, when, status),
		advice: exitAdvice(status, output), output: output,
	}
}

// errorAttrs keeps a worker's output, which has been logged once, out of a log line.
func errorAttrs(err error) []any {
	if e, ok := errors.AsType[*startError](err); ok {
		return []any{"error", e.what, "hint", e.advice}
	}
	return []any{"error", err}
}
