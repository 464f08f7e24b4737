package supervise

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
)

// trial is how long a reload's new workers must last before they are given
// requests. Many servers listen first and load the app after.
const trial = time.Second

// Reload reads the source afresh, replaces every worker, new before old, and returns
// once the new ones are taking the requests. If a new one fails, the old ones stay.
// When memory cannot hold two full sets, it goes a few workers at a time, and a failure
// keeps those not yet replaced. For an app that must be one process, the old goes first.
func (s *Supervisor) Reload(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	if err := s.beginChange(ctx); err != nil {
		return err
	}
	defer s.endChange()

	s.Log.Info("reloading", "workers", s.size())
	if outcome, err := s.reload(ctx); err != nil {
		s.count(&s.counters.FailedReloads)
		if ctx.Err() == nil {
			s.Log.Error("reload failed; "+outcome, errorAttrs(err)...)
		}
		return fmt.Errorf("reload failed, and %s: %w", outcome, err)
	}
	s.count(&s.counters.Reloads)
	s.Log.Info("reloaded", "workers", s.size())
	return nil
}

// reload says, when it fails, what is running now.
func (s *Supervisor) reload(ctx context.Context) (outcome string, err error) {
	total := s.size()
	kept := func(replaced int) string { return fmt.Sprintf("%d of %d old workers were kept", total-replaced, total) }
	r, err := s.readRelease()
	if err != nil {
		return kept(0), err
	}
	if err := r.checkProgram(s.Command[0]); err != nil {
		s.reject(r)
		return kept(0), err
	}
	s.setBackground(0) // They come back if they are wanted, and must not hold up a deploy.
	if !s.isSingle() {
		var replaced int
		replaced, err = s.replaceAll(ctx, r, total)
		outcome = kept(replaced)
	}
	if s.isSingle() || s.mustGoFirst(err) {
		outcome, err = s.replaceSingle(ctx, r)
	}
	if err != nil {
		s.reject(r)
		return outcome, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release, s.rejected = r, ""
	return "", nil
}

func (s *Supervisor) replaceAll(ctx context.Context, r *release, total int) (replaced int, err error) {
	for replaced < total {
		if s.room() < total-replaced {
			s.makeWay(ctx, s.retired()...)
			s.awaitEnd(ctx, s.retired())
		}
		batch := min(s.room(), total-replaced)
		if batch == 0 {
			return replaced, errors.New("too little memory is free to start a new worker beside the old ones; raise the limit, or restart brim")
		}
		if err := s.replace(ctx, r, replaced, batch, trial); err != nil {
			return replaced, err
		}
		replaced += batch
	}
	return replaced, nil
}

// replace starts workers for count slots from first, and installs all or none.
// A slot just past the end is added.
func (s *Supervisor) replace(ctx context.Context, r *release, first, count int, trial time.Duration) error {
	fresh := make([]*worker, count)
	total := max(s.size(), first+count)
	starts, startCtx := errgroup.WithContext(ctx)
	for i := range fresh {
		starts.Go(func() (err error) {
			fresh[i], err = s.start(startCtx, r, first+i, total)
			return err
		})
	}
	err := starts.Wait()
	trialEnds := time.Now().Add(trial)
	for _, w := range fresh {
		if err == nil {
			err = w.passTrial(ctx, trialEnds, s.StartTimeout)
			s.blame(w, err)
		}
	}

	leaving := fresh
	if err == nil {
		s.mu.Lock()
		s.slots = append(s.slots, make([]*worker, total-len(s.slots))...)
		for i, w := range fresh {
			leaving[i] = s.installLocked(w, 0)
		}
		s.mu.Unlock()
	}
	for _, w := range leaving {
		s.retire(w)
	}
	return err
}

// passTrial checks that a worker which was ready still is at the given time.
func (w *worker) passTrial(ctx context.Context, ends time.Time, patience time.Duration) error {
	select {
	case <-time.After(time.Until(ends)):
	case <-w.life.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	if !unresponsive(ctx, w.addr, patience) && w.life.Err() == nil {
		return ctx.Err()
	}
	if !sleep(w.life, time.Second) { // one that has stopped listening is most likely exiting
		return w.exitError("just after it began to listen")
	}
	return &startError{
		what:   fmt.Sprintf("worker %d stopped responding just after it began to listen", w.index),
		advice: exitAdvice("", w.output.LastWords()), output: w.output.LastWords(),
	}
}

// room is the number of new workers that would fit in the memory that is free.
// The first needs what the others took to start; any more must leave room to
// warm up as well.
func (s *Supervisor) room() int {
	var need int64
	s.mu.Lock()
	for _, w := range s.slots {
		if w != nil {
			need = max(need, w.baseline)
		}
	}
	s.mu.Unlock()
	memory, err := s.Memory()
	if err != nil || need == 0 {
		return math.MaxInt
	}
	if memory.Free() < need+need/4 {
		return 0
	}
	return int(max(1, memory.Free()/(2*need)))
}

// retired lists the workers that are stopping, and have yet to give their memory back.
func (s *Supervisor) retired() []*worker {
	return slices.DeleteFunc(s.workers(), func(w *worker) bool { return !w.retired.Load() })
}

func (s *Supervisor) awaitEnd(ctx context.Context, workers []*worker) {
	for _, w := range workers {
		select {
		case <-w.life.Done():
		case <-ctx.Done():
		}
	}
}

// recycle replaces a worker that has grown too large.
func (s *Supervisor) recycle(w *worker) {
	s.count(&s.counters.Recycles)
	w.log.Warn("worker has outgrown its memory; replacing it",
		"memory", humanize.IBytes(uint64(w.memory.Load())), "share", humanize.IBytes(uint64(s.CurrentPlan().Share(s.size()))))
	s.replaceOne(w)
}

// replaceOne replaces a worker, and waits for it to end. With no room for both, the
// old one goes first.
func (s *Supervisor) replaceOne(w *worker) {
	r, err := s.nextRelease()
	switch {
	case err != nil, s.isSingle():
	case s.room() > 0 && !w.background: // No reader waits for one in the background.
		w.whenReplaced.Store(w.memory.Load())
		err = s.replace(s.running, r, w.index, 1, 0)
		w.whenReplaced.Store(0)
		if err != nil && w.retired.Load() { // It could not wait, so its slot is empty.
			defer s.tasks.Go(func() { s.fill(w.index, 1) })
		}
	case s.vacate(w):
		s.retire(w)
		defer s.tasks.Go(func() { s.fill(w.index, 0) })
	}
	if r != nil && (s.isSingle() || s.mustGoFirst(err)) {
		_, err = s.replaceSingle(s.running, r)
	}
	if err != nil {
		s.reject(r)
		s.logStartFailure(w.index, err)
		return
	}
	// Jobs may keep the old worker for much longer, which must not hold up a reload.
	ctx, cancel := context.WithTimeout(s.running, s.DrainTimeout+exitTimeout)
	defer cancel()
	s.awaitEnd(ctx, s.retired())
}

// grow adds a worker.
func (s *Supervisor) grow() {
	index := s.size()
	s.Log.Info("workers are saturated; adding one", "workers", index+1)
	r, err := s.nextRelease()
	if err == nil {
		err = s.replace(s.running, r, index, 1, 0)
	}
	if err != nil {
		s.reject(r)
		s.logStartFailure(index, err)
	}
}

// shrink removes the last slot, and logs why.
func (s *Supervisor) shrink(message string) {
	s.mu.Lock()
	left := len(s.slots) - 1
	last := s.slots[left]
	s.slots = slices.Delete(s.slots, left, left+1)
	s.mu.Unlock()
	s.Log.Info(message, "workers", left)
	s.retire(last)
}
