package supervise

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// A command may fail bootTries times before it has ever worked, which is to
// have answered a request or stayed up for provenAfter.
const (
	bootTries   = 3
	provenAfter = 10 * time.Second
)

// boot starts all workers at once. If none comes up, only the first is tried
// again, so that a broken command does not bury its own error message.
func (s *Supervisor) boot() {
	errs := make([]error, s.Plan.Workers)
	var first sync.WaitGroup
	for index := range errs {
		first.Add(1)
		s.tasks.Go(func() {
			err := s.tryFill(index, 0)
			errs[index] = err
			first.Done()
			if err == nil {
				return
			}
			select {
			case <-s.listened:
				s.noteStartFailure(index, err)
				s.fill(index, 1)
			case <-s.running.Done():
			}
		})
	}
	first.Wait()

	err := errs[0]
	if i := slices.IndexFunc(errs, lasting); i >= 0 {
		err = errs[i]
	}
	for try := 1; !s.hasListened(); try++ {
		if try == bootTries || lasting(err) || !sleep(s.running, backoff(try+1)) {
			s.halt(err)
			return
		}
		s.Log.Warn("no worker has started; trying one again", errorAttrs(err)...)
		err = s.tryFill(0, 0)
	}
}

func lasting(err error) bool {
	e, ok := errors.AsType[*startError](err)
	return ok && e.lasting
}

func (s *Supervisor) hasListened() bool {
	select {
	case <-s.listened:
		return true
	default:
		return false
	}
}

// steadyAfter is how long a worker must last for its slot's failures to be forgotten.
const steadyAfter = 30 * time.Second

// backoff is the pause after a slot's nth failure in a row. The first costs
// nothing, since most crashes are one bad request.
func backoff(failures int) time.Duration {
	if failures <= 1 {
		return 0
	}
	return min(100*time.Millisecond<<min(failures-2, 10), 10*time.Second)
}

// fill starts workers for an empty slot until one is ready.
func (s *Supervisor) fill(index, failures int) {
	for ; sleep(s.running, backoff(failures)); failures++ {
		err := s.tryFill(index, failures)
		if err == nil {
			return
		}
		s.noteStartFailure(index, err)
	}
}

func (s *Supervisor) tryFill(index, failures int) error {
	if s.isSingle() {
		if err := s.beginChange(s.running); err != nil {
			return err
		}
		defer s.endChange()
	}
	return s.fillOnce(s.running, index, failures)
}

// fillOnce starts one worker for a slot, if that is empty.
func (s *Supervisor) fillOnce(ctx context.Context, index, failures int) error {
	s.mu.Lock()
	total, empty, single := len(s.slots), s.emptyLocked(index), s.company.single
	s.mu.Unlock()
	if !empty {
		return nil
	}
	if single {
		s.awaitEnd(ctx, s.workers())
	}
	r, err := s.nextRelease()
	if err != nil {
		return err
	}
	w, err := s.start(ctx, r, index, total)
	if err == nil && failures > 0 {
		err = s.audition(w)
	}
	if err != nil {
		if !errors.Is(err, errDismissed) {
			s.reject(r)
		}
		return err
	}
	s.mu.Lock()
	installed := s.emptyLocked(index) && !w.retired.Load()
	if installed {
		s.installLocked(w, failures)
	}
	s.mu.Unlock()
	if !installed { // a reload got there first, or the slot has gone
		s.retire(w)
	}
	return nil
}

func (s *Supervisor) emptyLocked(index int) bool {
	slot := s.slotLocked(index)
	return slot != nil && *slot == nil
}

// slotLocked returns the slot with that index, in either row, or nil if there is none.
func (s *Supervisor) slotLocked(index int) **worker {
	row := s.slots
	if s.isBackground(index) {
		row, index = s.background, index-firstBackground
	}
	if index >= len(row) {
		return nil
	}
	return &row[index]
}

func (s *Supervisor) logStartFailure(index int, err error) {
	if s.running.Err() == nil {
		s.Log.With("worker", index).Error("worker did not start", errorAttrs(err)...)
	}
}

// installLocked gives w its slot, and returns the worker that held it, if any,
// for the caller to retire. failures counts the slot's failures in a row.
func (s *Supervisor) installLocked(w *worker, failures int) (old *worker) {
	if s.running.Err() != nil {
		return nil // Run retires every worker
	}
	route, slot := s.Route, s.slotLocked(w.index)
	if w.background {
		route = s.RouteJobs
	}
	w.route = route(w.index, w.addr, w.proc.Pids)
	old, *slot = *slot, w
	first := !s.hasListened()
	if first {
		close(s.listened)
	}
	s.tasks.Go(func() {
		w.log.Info("worker is ready", "port", w.port, "took", time.Since(w.started).Round(time.Millisecond).String())
		if first {
			s.remarkOnExposure(w)
		}
		s.watch(w, failures)
	})
	return old
}

func (s *Supervisor) remarkOnExposure(w *worker) {
	level := slog.LevelInfo
	if s.Env[LoopbackOnly] != "" {
		level = slog.LevelWarn // The routes of jobs are then open too.
	}
	for _, addr := range listeners(w.proc.Pids()) {
		if int(addr.Port()) == w.port && !addr.Addr().IsLoopback() {
			w.log.Log(s.running, level, "workers listen on every interface or on a public one, so whoever can reach their ports bypasses brim; to prevent that, have the app listen on 127.0.0.1")
			return
		}
	}
}

// watch waits for a worker to end or hang, and has its slot filled again.
func (s *Supervisor) watch(w *worker, failures int) {
	since := time.Now()
	defer time.AfterFunc(provenAfter, func() { s.noteLasted(w) }).Stop()
	hung := s.HangTimeout > 0 && w.awaitHang(s.HangTimeout)
	if !hung {
		<-w.life.Done()
	}
	if !s.vacate(w) {
		return
	}
	w.route.Withdraw()
	w.proc.Kill()
	w.route.Drain(ended)
	if time.Since(since) > steadyAfter {
		failures = 0
	}
	if time.Since(since) < provenAfter {
		s.reject(w.release)
	}
	if !hung {
		s.noteEnd(w)
	}
	failures++
	// Many servers listen first and load the app after.
	if !hung && failures >= bootTries && !s.lasted.Load() && !s.Answered() {
		s.halt(w.exitError("each time just after it began to listen"))
		return
	}
	if hung {
		s.count(&s.counters.Hangs)
		w.log.Error("worker stopped responding; replacing it", "hang_timeout", s.HangTimeout.String())
	} else {
		s.count(&s.counters.Crashes)
		w.log.Error("worker ended; replacing it", "status", w.status(), "backoff", backoff(failures).String())
	}
	<-w.life.Done()
	s.fill(w.index, failures)
}

// noteLasted is called when w has been ready for provenAfter.
func (s *Supervisor) noteLasted(w *worker) {
	s.lasted.CompareAndSwap(false, w.life.Err() == nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	// A younger worker may yet fail because of w.
	older := func(other *worker) bool { return other.readyAt.Before(w.readyAt) }
	if s.holdsLocked(w) && slices.ContainsFunc(s.servingLocked(), older) {
		s.company.proven = true
	}
}

// vacate empties w's slot, and reports false if w did not hold one.
func (s *Supervisor) vacate(w *worker) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running.Err() != nil {
		return false
	}
	for _, row := range [][]*worker{s.slots, s.background} {
		if i := slices.Index(row, w); i >= 0 {
			row[i] = nil
			return true
		}
	}
	return false
}

func (s *Supervisor) holdsLocked(w *worker) bool {
	return slices.Contains(s.slots, w) || slices.Contains(s.background, w)
}
