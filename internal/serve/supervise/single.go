package supervise

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
)

// This file is for apps that must be one process: those that the operator names with
// --workers 1, and those that show it, by failing to start beside a running worker.

// singleStreamGrace is how long the only worker's WebSockets and event streams may
// hold up its replacement. Every request waits meanwhile, and their clients reconnect.
const singleStreamGrace = 2 * time.Second

// strikesToSettle is how often a slot must fail to start beside the only running
// worker. One failure could be chance.
const strikesToSettle = 2

// company is what is known about whether the app can run more than once.
type company struct {
	// single forbids two workers at once, and why says what the app did to earn that.
	single bool
	why    string
	// proven reports that two workers have run together, so that later failures have
	// another cause.
	proven  bool
	strikes map[int]int // by slot
	// Of the last worker that was ready and soon ended by itself, lived says how long
	// it lasted and ending how it ended.
	lived  time.Duration
	ending string
}

func (s *Supervisor) isSingle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.company.single
}

func (s *Supervisor) servingLocked() []*worker {
	return slices.DeleteFunc(slices.Clone(s.slots), func(w *worker) bool { return w == nil })
}

// suspectLocked returns the worker that may be keeping others from starting, or nil.
func (s *Supervisor) suspectLocked() *worker {
	if serving := s.servingLocked(); len(serving) == 1 && !s.company.proven && !s.company.single {
		return serving[0]
	}
	return nil
}

var (
	portConflict = regexp.MustCompile(`(?i)EADDRINUSE|address (?:already )?in use|connection in use`)
	lockConflict = regexp.MustCompile(`(?i)\b(?:is|already) locked|\blocked by|\bELOCKED|already running|another (?:instance|process)|` +
		`(?:unable to|could not|couldn't|cannot|can't|failed to) (?:(?:acquire|obtain|get|take|create|set) .{0,40})?\block|` +
		`\block\b.{0,80}(?:\bheld|temporarily unavailable)|EEXIST.*(?:lock|\.pid)|BlockingIOError|OverlappingFileLock`)
	digits = regexp.MustCompile(`\d+`)
)

// namesConflict reports whether a worker's last words say that it wants something
// which other has.
func namesConflict(output string, other *worker) bool {
	hasSecondPort := func(l listener) bool { return int(l.Port()) != other.port }
	return lockConflict.MatchString(output) ||
		portConflict.MatchString(output) && slices.ContainsFunc(listeners(other.proc.Pids()), hasSecondPort)
}

// ending describes how w ended, leaving out the times and ids that differ in each run.
func (w *worker) ending() string { return digits.ReplaceAllString(w.output.LastWords(), "") }

// noteEnd weighs the end of a worker that had been ready. Many servers listen first
// and take their locks after.
func (s *Supervisor) noteEnd(w *worker) {
	replies, _ := w.route.Progress()
	crashed := replies > 0 || strings.HasPrefix(w.status(), "signal")
	s.mu.Lock()
	defer s.mu.Unlock()
	if other := s.suspectLocked(); other != nil {
		s.company.proven = crashed && !namesConflict(w.output.LastWords(), other)
		s.company.lived, s.company.ending = min(time.Since(w.readyAt), provenAfter), "\n"+w.ending()
	}
}

// audition keeps a slot's new worker from requests for as long as the last one lasted,
// while it is in doubt whether two can run together.
func (s *Supervisor) audition(w *worker) error {
	s.mu.Lock()
	other, length := s.suspectLocked(), trial+s.company.lived
	s.mu.Unlock()
	if other == nil {
		return nil
	}
	if err := w.passTrial(s.running, w.readyAt.Add(length), w.patience(s.StartTimeout)); err != nil {
		if w.retired.Load() {
			return errDismissed
		}
		s.blame(w, err)
		s.retire(w)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.company.proven = s.company.proven || s.holdsLocked(other)
	return nil
}

// blame marks the error of a worker that the only running one may have kept from starting.
func (s *Supervisor) blame(w *worker, err error) {
	e, ok := errors.AsType[*startError](err)
	s.mu.Lock()
	defer s.mu.Unlock()
	other := s.suspectLocked()
	if !ok || other == nil {
		return
	}
	e.namesConflict = namesConflict(e.output, other)
	// Two that start together may also trip over each other, as in a migration.
	wasRunning := other.readyAt.Before(w.started.Add(time.Since(w.started) / 2))
	// A failure unlike the one that emptied the slot is more likely a broken deploy.
	sameCause := s.company.ending == "" || s.company.ending == "\n"+w.ending() || e.namesConflict
	// A background worker starts long after the other, slowly, and from files that may have changed.
	e.blocked = wasRunning && sameCause && w.release.dir == other.release.dir && (e.namesConflict || !w.background)
}

// noteStartFailure logs why a slot is still empty, or settles for one worker.
func (s *Supervisor) noteStartFailure(index int, err error) {
	e, ok := errors.AsType[*startError](err)
	s.mu.Lock()
	wanted, blocked := s.emptyLocked(index), ok && e.blocked
	if blocked {
		s.company.strikes[index]++
	}
	settle := blocked && (e.lasting || s.company.strikes[index] >= strikesToSettle)
	s.mu.Unlock()
	if wanted && s.isBackground(index) {
		s.ExpectBackground(0) // Jobs must not stand aside for a worker that may never come.
	}
	switch {
	case settle:
		s.settleForOne(e)
	case wanted && !blocked && !errors.Is(err, errDismissed):
		s.logStartFailure(index, err)
	}
}

// settleForOne gives up the other slots. A survivor that is not worker 0 is started
// again as that, since apps run their cron there.
func (s *Supervisor) settleForOne(cause *startError) {
	if s.beginChange(s.running) != nil {
		return
	}
	defer s.endChange()
	total, survivor := s.size(), s.becomeSingle(cause)
	if survivor == nil {
		return
	}
	if survivor.index != 0 {
		if err := s.swap(s.running, survivor.release); err != nil {
			// It fails by itself too, so the other worker was not the cause.
			s.logStartFailure(0, err)
			s.mu.Lock()
			s.company, s.slots = company{proven: true, strikes: map[int]int{}}, make([]*worker, total)
			s.mu.Unlock()
			for index := range total {
				s.tasks.Go(func() { s.fill(index, 0) })
			}
			return
		}
	}
	s.logSingle(cause)
}

// becomeSingle leaves one slot, and stops every worker but the one that is running.
// It returns that one, or nil if the doubt has been settled meanwhile.
func (s *Supervisor) becomeSingle(cause *startError) *worker {
	s.mu.Lock()
	survivor := s.suspectLocked()
	if survivor != nil {
		s.company.single, s.company.why = true, cause.lastWords()
		s.slots, s.background = []*worker{survivor}, nil
	}
	s.mu.Unlock()
	for _, w := range s.workers() {
		if survivor != nil && w != survivor {
			s.retire(w)
		}
	}
	return survivor
}

func (s *Supervisor) logSingle(cause *startError) {
	s.Log.Warn("a second worker cannot start while the first runs, so brim serves this app with one worker, and stops it before it starts another; --workers 1 skips this test",
		"error", cause.what, "last_words", cause.lastWords())
}

// swap stops the only worker, and then starts one of r. Requests wait in brim
// meanwhile. The caller holds the turn for a change, and fills the slot on failure.
func (s *Supervisor) swap(ctx context.Context, r *release) error {
	s.mu.Lock()
	old := s.slots[0]
	s.mu.Unlock()
	s.makeWay(ctx, old) // It goes on answering requests meanwhile.
	if err := ctx.Err(); err != nil {
		return err // brim is stopping, and the worker is needed for the drain.
	}
	s.mu.Lock()
	old = s.slots[0] // It may have crashed meanwhile.
	s.slots[0], s.swapping = nil, old != nil
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.swapping = false
	}()
	s.retire(old)
	s.awaitEnd(ctx, s.workers())
	return s.replace(ctx, r, 0, 1, trial)
}

// replaceSingle is swap for a reload or a recycle. If r does not start, the release
// of the last good reload is started again, and the outcome says how that went.
func (s *Supervisor) replaceSingle(ctx context.Context, r *release) (outcome string, err error) {
	if err = s.swap(ctx, r); err == nil {
		return "", nil
	}
	s.reject(r)
	if s.fillOnce(ctx, 0, 0) == nil {
		return "the old worker had been stopped, so brim started the app again as it was before", err
	}
	s.tasks.Go(func() { s.fill(0, 1) })
	return "the old worker had been stopped, so none is running, and brim keeps trying to start one", err
}

// mustGoFirst reports that a new worker has failed for want of something that the
// old one has, and makes the app a single one if so. That is how an app shows it
// where only one worker was planned. It goes by the worker's words, because to stop
// the old one for a release that is simply broken would take the site down.
func (s *Supervisor) mustGoFirst(err error) bool {
	e, ok := errors.AsType[*startError](err)
	if !ok || !e.namesConflict || s.becomeSingle(e) == nil {
		return false
	}
	s.logSingle(e)
	return true
}
