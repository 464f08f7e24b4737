package queue

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/brim/brim/internal/hub/wire"
)

// Handler runs one attempt at a job. Returning nil completes the job. An error
// or a panic fails the attempt, and the job is retried while it has attempts
// left; [Permanent], [RetryAfter] and [Postpone] change that.
//
// Its context ends when it returns, at the worker's Timeout, when a drain runs out
// of time, and, with the cause [ErrLeaseLost], when the job is cancelled or given to
// another worker.
//
// Its goroutine may go on to run other jobs, so it must undo any [runtime.LockOSThread].
type Handler func(ctx context.Context, t *Task) error

// Task is one attempt at a job, and the io.Writer of that attempt's output. It
// is the handler's until the handler returns.
type Task struct {
	// Job is the job as it was claimed. Do not change it.
	Job
	// Report, up to 64 KiB, becomes the job's Value when the attempt ends.
	Report []byte
	// KeepAs is Result.KeepAs, if the attempt succeeds.
	KeepAs string

	output *Output

	// The rest belongs to the worker's loop.
	claimedAt time.Time
	cancel    context.CancelCauseFunc // nil until the task starts
	ended     bool
	result    Result
}

// Write appends to the attempt's output, which readers can follow live. It
// blocks while the hub is behind, and is safe for concurrent use.
func (t *Task) Write(p []byte) (int, error) { return t.output.Write(p) }

// SetContentType gives the output its type, such as text/plain, for the readers of
// [Enqueued.Stream]. It has no effect after the first Write. The default, which a
// malformed type gets too, is application/octet-stream.
func (t *Task) SetContentType(contentType string) { t.output.SetContentType(contentType) }

// LastAttempt reports whether this is the last of the job's MaxAttempts, so that a
// failure now is final. An earlier failure is final in one case, of which a worker is
// not told: a job with the default MaxAttempts stops at its fifth failure, or any later
// one, if a newer job with the same Key is waiting for it.
func (t *Task) LastAttempt() bool { return t.Failures+1 >= t.MaxAttempts }

// leaseNumber counts the times that the job has been claimed, this one included.
func (t *Task) leaseNumber() int {
	_, _, n, _ := wire.ParseOutputName(t.Output)
	return n
}

// outcomeError is an error that chooses what becomes of the job.
type outcomeError struct {
	error
	outcome Outcome
	delay   time.Duration
}

func (v *outcomeError) Unwrap() error { return v.error }

func withOutcome(err error, outcome Outcome, delay time.Duration) error {
	if err == nil {
		return nil
	}
	return &outcomeError{err, outcome, min(max(delay, 0), wire.MaxDelay)}
}

// Permanent marks a handler's error as one that no retry would cure. It returns
// nil if err is nil.
func Permanent(err error) error { return withOutcome(err, Fail, 0) }

// RetryAfter marks a handler's error so that the retry waits d instead of the
// usual back-off. It returns nil if err is nil.
func RetryAfter(err error, d time.Duration) error { return withOutcome(err, Retry, d) }

// ErrPostponed is in the errors of [Postpone], for code that wraps a handler.
var ErrPostponed = errors.New("postponed")

// Postpone returns an error that makes a handler give its job back for d,
// without using an attempt.
func Postpone(d time.Duration) error {
	return withOutcome(fmt.Errorf("%w for %v", ErrPostponed, d), Release, d)
}

// conclude returns the result of an attempt whose handler ended with err. It waits for
// the output to be durable whatever the outcome, so that a failed attempt's can be read
// too. writing is the output's context.
func (t *Task) conclude(writing context.Context, err error) Result {
	rest, outputErr := t.output.End()

	result := Result{Outcome: Retry, Value: t.Report, Output: rest}
	if len(rest) > 0 {
		result.ContentType = t.output.contentType
	}
	chosen, _ := errors.AsType[*outcomeError](err)
	switch tooBig := t.checkSizes(); {
	case tooBig != nil:
		result.Outcome, result.Value, err = Fail, nil, tooBig
	case errors.Is(outputErr, ErrUnavailable), outputErr != nil && writing.Err() != nil:
		// The job is not to blame, so it loses no attempt.
		result.Outcome, err = Release, nil
	case outputErr != nil:
		err = fmt.Errorf("writing the job's output: %w", outputErr)
	case err == nil:
		result.Outcome, result.KeepAs = Succeed, t.KeepAs
	case chosen != nil:
		result.Outcome, result.Delay = chosen.outcome, chosen.delay
	}
	if err != nil && result.Outcome != Release {
		result.Error = err.Error()
	}
	return result
}

// checkSizes catches what would make the hub refuse a whole batch of results.
func (t *Task) checkSizes() error {
	if len(t.Report) > wire.MaxValue {
		return fmt.Errorf("the task's Report is %d bytes, over the limit of %d; write it to the output instead", len(t.Report), wire.MaxValue)
	}
	return wire.CheckText("the task's KeepAs", t.KeepAs, wire.MaxKey)
}

// handle calls the handler under the Timeout, and turns a panic into an error.
func (l *loop) handle(ctx context.Context, t *Task) (err error) {
	if l.Timeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, l.Timeout)
		defer stop()
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()

	err = l.Handler(ctx, t)
	switch cause := context.Cause(ctx); {
	case err == nil:
	case errors.Is(cause, errInterrupted):
		// The shutdown stopped the job, so it goes back and loses no attempt.
		return Postpone(0)
	case errors.Is(cause, context.DeadlineExceeded):
		return fmt.Errorf("timed out after %v: %w", l.Timeout, err)
	}
	return err
}
