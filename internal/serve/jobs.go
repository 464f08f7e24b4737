package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/brim/brim/internal/hub"
	"github.com/brim/brim/internal/hub/hubclient"
	"github.com/brim/brim/internal/ops"
	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/front"
	"github.com/brim/brim/internal/serve/jobpath"
	"github.com/brim/brim/internal/serve/supervise"
	"github.com/brim/brim/internal/serve/upstream"
	"github.com/brim/brim/internal/sys/secrets"
	"github.com/brim/brim/internal/sys/shutdown"
	"github.com/brim/brim/internal/work/apphttp"
	"github.com/brim/brim/queue"
)

// HubVariable tells brim, and then the app, where the hub is.
const HubVariable = "BRIM_HUB"

const (
	// innerLease is shorter than a worker's usual one, since no network can delay a renewal.
	// It is how long a reader waits for the next attempt after brim was killed.
	innerLease = 5 * time.Second
	// refusedPause is how long brim waits to ask again of a hub that has refused it.
	refusedPause = 10 * time.Second
	// lastWordsGrace lets the end of the last job reach its readers before they are cut off.
	// A stop waits for it only while there are readers.
	lastWordsGrace = 3 * time.Second
	// giveBackGrace is how long jobs have to go back when the workers are about to be killed.
	giveBackGrace = time.Second
)

// JobsConfig says which jobs the app runs, and where they wait. With no Routes it runs none.
type JobsConfig struct {
	Routes []apphttp.Route
	// Crons gives the schedule of each queue that has one.
	Crons map[string]string
	// Host, unless empty, is the name by which jobs call the app.
	Host string
	// Hubs are the URLs of the hub. With none, a hub runs inside brim, on Store.
	Hubs  []string
	Token string
	Store string
	// Timeout bounds an attempt, unless it is zero. Lease is how soon a dead brim's jobs
	// return, and DrainTimeout how long jobs may go on after the signal to stop.
	Timeout, Lease, DrainTimeout time.Duration
}

func (c JobsConfig) needsInnerHub() bool { return len(c.Routes) > 0 && len(c.Hubs) == 0 }

// jobs runs the app's jobs. The methods that Run calls do nothing on a nil one.
//
// The hub is there before the first worker starts and until the last has ended. Jobs run
// from when a worker is ready until before the workers are stopped.
type jobs struct {
	config JobsConfig
	log    *slog.Logger

	inner  *hub.Local // nil with a hub outside brim
	hub    *hubclient.Client
	client *queue.Client
	appEnv map[string]string

	// Each queue has its own runner, so that one which the hub refuses holds up no other.
	runners []*apphttp.Runner
	abort   context.CancelFunc // gives the running jobs back
	ended   chan struct{}      // closed when no job runs, or ever will
	// drained ends a little after that.
	drained    context.Context
	endDrained context.CancelFunc
}

// openJobs starts the hub if it is to be inside brim. It does not call one that is outside,
// so the site is served whether or not that is up. Close the result even after an error.
func openJobs(running context.Context, config JobsConfig, hubMemory int64, log *slog.Logger) (j *jobs, err error) {
	j = &jobs{config: config, log: log, ended: make(chan struct{})}
	j.drained, j.endDrained = context.WithCancel(context.Background())
	reach := hubclient.Config{Hubs: config.Hubs, Token: config.Token}
	if config.needsInnerHub() {
		if j.inner, err = startInnerHub(running, config, hubMemory, log); err != nil {
			return j, err
		}
		reach = hubclient.Config{Hubs: []string{j.inner.URL}, Token: j.inner.Token, Transport: j.inner.Transport}
		j.config.Lease = cmp.Or(config.Lease, innerLease)
	}
	if j.hub, err = hubclient.New(reach); err != nil {
		return j, err
	}
	if j.client, err = queue.NewClient(queue.Config{Transport: hubclient.Share(j.hub)}); err != nil {
		return j, err
	}
	token := config.Token
	if j.inner != nil {
		// A signal that comes now is dealt with once brim has started.
		token, err = tokenForApp(context.WithoutCancel(running), j.hub)
	}
	j.appEnv = map[string]string{HubVariable: strings.Join(j.hub.URLs(), ","), secrets.HubToken: token, supervise.LoopbackOnly: "1"}
	return j, err
}

// join gives the jobs their way to the workers, and their place in brim status.
func (j *jobs) join(running context.Context, dispatcher *dispatch.Dispatcher, pool *upstream.Pool, monitoring *ops.Monitoring) error {
	var aborted context.Context
	aborted, j.abort = context.WithCancel(shutdown.Hurry(running))
	for _, route := range j.config.Routes {
		runner, err := apphttp.New(apphttp.Config{
			Client: j.client, Routes: []apphttp.Route{route}, Host: j.config.Host, Pool: pool, Dispatcher: dispatcher,
			Timeout: j.config.Timeout, Lease: j.config.Lease, Abort: aborted.Done(), Log: j.log,
			DrainTimeout: max(j.config.DrainTimeout, time.Nanosecond), // Zero would mean the default.
			Watch:        func(w *queue.Worker) { monitoring.Monitor.WatchAppWorker(w, monitoring.AccessLog) },
		})
		if err != nil {
			return fmt.Errorf("--jobs: %w", err)
		}
		j.runners = append(j.runners, runner)
	}
	if j.inner != nil {
		monitoring.Monitor.WatchInnerHub(strings.TrimPrefix(j.inner.URL, "http://"), j.inner.Token, j.inner.Server, j.inner.Store)
	}
	return nil
}

func (j *jobs) forFront() *front.Jobs {
	var paths []string
	for _, route := range j.config.Routes {
		paths = append(paths, route.Path)
	}
	return &front.Jobs{Guard: jobpath.NewGuard(paths), Hub: j.hub, Ended: j.ended, Drained: j.drained}
}

// start runs jobs from when ready is closed until running ends, and then drains them. A
// second signal cuts the drain short, and so does the end of failed.
func (j *jobs) start(running, failed context.Context, ready <-chan struct{}) {
	if j == nil {
		return
	}
	claiming, stopClaiming := context.WithCancel(running)
	context.AfterFunc(failed, func() {
		stopClaiming()
		j.abort()
	})
	go func() {
		select {
		case <-ready:
		case <-claiming.Done():
		}
		var all sync.WaitGroup
		for _, runner := range j.runners {
			all.Go(func() { j.keepTrying(claiming, "cannot run jobs", runner.Run) })
		}
		all.Go(func() { j.keepTrying(claiming, "cannot set the schedules", j.setSchedules) })
		all.Wait()
		close(j.ended)
		time.AfterFunc(lastWordsGrace, j.endDrained)
	}()
}

// flagSchedule is the name of the schedule that the command line gives a queue.
const flagSchedule = "brim-serve"

// setSchedules makes the hub's schedules those of the command line. It removes one only
// from the hub inside brim, since on another it may be a different replica's.
func (j *jobs) setSchedules(ctx context.Context) error {
	for _, route := range j.config.Routes {
		var err error
		if cron, has := j.config.Crons[route.Queue]; has {
			_, err = j.client.SetSchedule(ctx, route.Queue, flagSchedule, queue.NewSchedule{Cron: cron})
		} else if j.inner != nil {
			_, err = j.client.DeleteSchedule(ctx, route.Queue, flagSchedule)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keepTrying calls try until it succeeds or ctx ends. The site must not go down because a
// hub refuses brim.
func (j *jobs) keepTrying(ctx context.Context, failure string, try func(context.Context) error) {
	for ctx.Err() == nil {
		err := try(ctx)
		if err == nil || errors.Is(err, context.Canceled) {
			return
		}
		j.log.Error(failure, "error", err)
		select {
		case <-time.After(refusedPause):
		case <-ctx.Done():
		}
	}
}

// await returns when the jobs have ended or gone back to their queues.
func (j *jobs) await() {
	if j != nil {
		<-j.ended
	}
}

// awaitBriefly is await for when the workers are to be killed. A job that died with its
// worker would use up an attempt.
func (j *jobs) awaitBriefly() {
	if j != nil {
		select {
		case <-j.ended:
		case <-time.After(giveBackGrace):
		}
	}
}

// close is for when the workers have ended.
func (j *jobs) close() {
	if j == nil {
		return
	}
	j.endDrained()
	if j.hub != nil {
		j.hub.Close()
	}
	if j.inner != nil {
		if err := j.inner.Close(); err != nil {
			j.log.Error("the hub did not stop cleanly", "error", err)
		}
	}
}
