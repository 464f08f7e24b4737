// Package serve is brim serve: it listens, runs the workers, reloads and drains.
//
// A request passes through the packages below this one in order: front (with door),
// dispatch, upstream, and a worker that supervise keeps alive. A job joins that path at
// dispatch, from package apphttp; see jobs.go.
package serve

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/brim/brim/cgroup"
	"github.com/brim/brim/internal/ops"
	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/front"
	"github.com/brim/brim/internal/serve/nextjs"
	"github.com/brim/brim/internal/serve/supervise"
	"github.com/brim/brim/internal/serve/upstream"
	"github.com/brim/brim/internal/sys/shutdown"
)

// Config holds the operator's settings. In Front, Workers and Ops, Run itself fills
// in the plan, the logs and the functions that join the parts.
type Config struct {
	// Listen is an address or a port. It defaults to $PORT, or else 3000.
	Listen    string
	Overrides supervise.Overrides
	MaxWait   time.Duration
	// DrainDelay is how long to go on serving after a signal, with the health path failing.
	DrainDelay time.Duration

	Edge    EdgeConfig
	Front   front.Config
	Pool    upstream.Config
	Workers supervise.Config
	Jobs    JobsConfig
	Ops     ops.Config
}

// server is a running brim serve.
type server struct {
	running context.Context // ends with the signal to stop
	edge    *edge
	front   *front.Server
	resizer *resizer
	workers *supervise.Supervisor
	jobs    *jobs           // nil unless the app runs jobs
	preload *nextjs.Preload // nil unless the app may be Next.js
	log     *slog.Logger
}

// Run serves until ctx ends and the requests have drained. It fails if it cannot
// listen, or if the app never starts.
func Run(ctx context.Context, config Config) error {
	shutdown.SurviveClosedPipes()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	if config.Edge.usesACME() {
		config.Listen = cmp.Or(config.Listen, strconv.Itoa(httpsPort))
	}
	ln, err := listen(config.Listen)
	if err != nil {
		return err
	}
	defer ln.Close()

	s := &server{running: ctx}
	config.Ops.Actions = s
	monitoring := ops.New(ctx, config.Ops)
	defer monitoring.Stop()
	s.log = monitoring.Log
	defer s.removePreload()
	if s.edge, err = openEdge(config.Edge, ln.Addr(), s.log); err != nil {
		return err
	}
	defer func() { s.jobs.close() }()
	if err := s.assemble(ctx, config, monitoring); err != nil {
		return err
	}
	monitoring.Monitor.WatchServe(ln.Addr().String(), s.front, s.workers)
	if err := monitoring.Listen(); err != nil {
		return err
	}
	s.logPlan(ln.Addr().String())

	// The workers outlast ctx by the drain.
	tasks, failed := errgroup.WithContext(context.Background())
	working, stopWorkers := context.WithCancel(failed)
	defer stopWorkers()
	if err := s.edge.start(working, s.front.AnswerHealth, s.log); err != nil {
		return err
	}
	tasks.Go(func() error { return s.resizer.follow(working) })
	tasks.Go(func() error { return s.workers.Run(working) })
	tasks.Go(func() error { return s.front.Serve(ln) })
	s.jobs.start(ctx, failed, s.workers.Ready())
	s.reloadOn(ctx, failed, hangups)

	draining, hurry := context.WithCancel(failed)
	defer hurry()
	defer context.AfterFunc(shutdown.HurryOnInterrupt(ctx), func() {
		s.log.Warn("interrupted again; stopping now")
		hurry()
		s.jobs.awaitBriefly()
		s.workers.Kill()
	})()
	s.drain(draining, ln, config.DrainDelay, config.Workers.DrainTimeout)
	s.jobs.await()
	stopWorkers()
	return tasks.Wait()
}

// assemble makes the parts for this container's limits, and joins them.
func (s *server) assemble(running context.Context, config Config, monitoring *ops.Monitoring) error {
	group, err := cgroup.Self()
	if err != nil {
		return err
	}
	limits := group.Limits()
	config.Overrides.Jobs = len(config.Jobs.Routes) > 0
	if config.Overrides.InnerHub = config.Jobs.needsInnerHub(); config.Overrides.InnerHub {
		// The hub keeps the memory that it starts with, even if the limits change.
		config.Overrides.HubMemory = supervise.NewPlan(limits, config.Overrides).HubMemory
	}
	if err := s.shareNextCache(&config, limits); err != nil {
		return err
	}
	plan := supervise.NewPlan(limits, config.Overrides)
	tuneRuntime(running, limits.CPUs, s.edge.tls != nil, config.Overrides.InnerHub)
	dispatcher := dispatch.New(dispatch.Config{
		MaxInflight: plan.MaxInflight(), CPUs: limits.CPUs, Quota: quotaBinds(limits), MaxWait: config.MaxWait, JobTimeout: config.Jobs.Timeout,
	})
	pool := upstream.NewPool(config.Pool, dispatcher)

	if config.Overrides.Jobs {
		if s.jobs, err = openJobs(running, config.Jobs, plan.HubMemory, s.log); err != nil {
			return err
		}
		if err := s.jobs.join(running, dispatcher, pool, monitoring); err != nil {
			return err
		}
		config.Workers.Env, config.Front.Jobs = s.jobs.appEnv, s.jobs.forFront()
	}
	s.workers = newSupervisor(config.Workers, plan, group, dispatcher, pool, s.log)

	f := config.Front
	f.Log, f.AccessLog, f.TLS = s.log, monitoring.AccessLog, s.edge.tls
	f.Cache.MaxBytes = cmp.Or(f.Cache.MaxBytes, plan.CacheBytes())
	f.Healthy = func() bool { return running.Err() == nil && s.workers.Healthy() }
	s.front = front.New(f, dispatcher, pool)
	s.resizer = &resizer{s, config, group, dispatcher}
	return nil
}

func (s *server) logPlan(addr string) {
	plan, heap := s.workers.Plan, "none"
	if size := plan.Heap(plan.Workers); size > 0 {
		heap = humanize.IBytes(uint64(size))
	}
	s.log.Info("listening", "addr", addr, "workers", plan.Workers, "why", plan.Why, "heap", heap, "max_inflight", plan.MaxInflight())
}

// Reload is what SIGHUP and brim reload run. It logs how it went.
func (s *server) Reload() error {
	if s.running.Err() == nil {
		if err := s.reload(); s.running.Err() == nil {
			return err
		}
	}
	return errors.New("brim serve is stopping, so it did not reload")
}

func (s *server) reload() error {
	if err := s.edge.reload(); err != nil {
		s.log.Error("reload failed; the old certificate and workers stay", "error", err)
		return err
	}
	s.front.KeepAssets(s.running)
	// Even a reload that fails may have replaced some workers.
	defer s.front.Cache().NewRelease()
	return s.workers.Reload(s.running)
}

// Purge is what brim purge runs.
func (s *server) Purge(host, prefix string) int { return s.front.Cache().Purge(host, prefix) }

// reloadOn reloads for each signal until either context ends. Signals that
// arrive during a reload cause one more.
func (s *server) reloadOn(running, failed context.Context, signals <-chan os.Signal) {
	for {
		select {
		case <-signals:
			_ = s.Reload() // It logs how it went.
		case <-running.Done():
			return
		case <-failed.Done():
			return
		}
	}
}
