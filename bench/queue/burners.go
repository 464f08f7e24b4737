package main

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"time"

	"github.com/brim/brim/admission"
	"github.com/brim/brim/bench/internal/harness"
)

// burnTime is long enough for pressure to have lowered the limit too, which the recovery must undo.
const burnTime = 5 * time.Second

// burners times the limit's fall to its minimum beside two busy processes for
// each CPU, and its return to its maximum after them.
func burners(ctx context.Context, results *harness.Figures) error {
	limiter, err := admission.New(admission.Config{})
	if err != nil {
		return err
	}
	defer limiter.Close()
	limiter.SetBacklog(true)
	timeUntil := func(limit int) (time.Duration, error) {
		began := time.Now()
		for limiter.Stats().Limit != limit {
			for limiter.TryAcquire() {
				continue
			}
			if time.Sleep(10 * time.Millisecond); ctx.Err() != nil || time.Since(began) > time.Minute {
				return 0, fmt.Errorf("the limit did not reach %d: %+v", limit, limiter.Stats())
			}
		}
		// The jobs end, so that a rise cannot count from them.
		for range limiter.Stats().Running {
			limiter.Release()
		}
		return time.Since(began), nil
	}

	script := fmt.Sprintf("for i in $(seq %d); do while :; do :; done & done; wait", 2*runtime.NumCPU())
	busy, err := harness.Start(exec.Command("sh", "-c", script))
	if err != nil {
		return err
	}
	bounds := limiter.Stats()
	fall, err := timeUntil(bounds.Min)
	time.Sleep(burnTime)
	if busy.Kill(); err != nil {
		return err
	}
	rise, err := timeUntil(bounds.Max)
	if err != nil {
		return err
	}
	results.Add("Beside CPU burners",
		fmt.Sprintf("the limit falls from %d to %d in %s, and is back in %s", bounds.Max, bounds.Min, harness.Format(fall), harness.Format(rise)))
	return nil
}
