package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/brim/brim/bench/internal/jobload"
)

type riverJob struct{ Payload string }

func (riverJob) Kind() string { return "noop" }

// riverNoOp is jobload.NoOp for River. A cooldown of zero is its default.
func riverNoOp(ctx context.Context, url string, cooldown time.Duration, n int) (float64, error) {
	pool, err := pgxpool.New(ctx, url+"&pool_max_conns=16")
	if err != nil {
		return 0, err
	}
	defer pool.Close()
	driver, quiet := riverpgxv5.New(pool), slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return 0, err
	}

	tally, all := make(jobload.Tally, n), make(chan struct{})
	var handled atomic.Int64
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, j *river.Job[riverJob]) error {
		err := tally.Mark([]byte(j.Args.Payload))
		if handled.Add(1) == int64(n) {
			close(all)
		}
		return err
	}))
	client, err := river.NewClient(driver, &river.Config{
		FetchCooldown: cooldown, Logger: quiet, Workers: workers,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: slots}},
	})
	if err != nil {
		return 0, err
	}
	var jobs []river.InsertManyParams
	for _, j := range jobload.Numbered(n) {
		jobs = append(jobs, river.InsertManyParams{Args: riverJob{string(j.Payload)}})
	}
	if _, err := client.InsertManyFast(ctx, jobs); err != nil {
		return 0, err
	}
	if _, err := pool.Exec(ctx, "ANALYZE river_job"); err != nil {
		return 0, err
	}

	if err := client.Start(ctx); err != nil {
		return 0, err
	}
	// The clock misses the start and the last completions, which favours River.
	began := time.Now()
	select {
	case <-all:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	rate := float64(n) / time.Since(began).Seconds()
	if err := client.Stop(ctx); err != nil {
		return 0, err
	}
	var done int
	if err := pool.QueryRow(ctx, `SELECT count(*) FROM river_job WHERE state = 'completed'`).Scan(&done); err != nil {
		return 0, err
	}
	if done != n {
		return 0, fmt.Errorf("%d of River's %d jobs are completed", done, n)
	}
	return rate, tally.Check()
}
