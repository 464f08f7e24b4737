package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/brim/brim/internal/hub"
	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/sys/terminal"
	"github.com/brim/brim/queue"
)

// queueLines is how many queues brim status prints.
const queueLines = 3

// Hub is the section of brim hub, or of the hub inside brim serve.
type Hub struct {
	// Listen is set for a hub inside another command.
	Listen     string `json:"listen,omitempty"`
	Store      string `json:"store"`
	StoreError string `json:"store_error,omitempty"`
	Damaged    bool   `json:"store_damaged,omitempty"`

	Requests      int64   `json:"requests"`
	Errors        int64   `json:"errors"`
	Readers       int64   `json:"readers"`
	Commits       int64   `json:"commits"`
	FailedCommits int64   `json:"failed_commits"`
	CommitTime    float64 `json:"commit_seconds"`
	Writes        int64   `json:"writes"`
	Bytes         int64   `json:"written_bytes"`
	Waiting       int     `json:"waiting_writes"`

	Connections      int64 `json:"connections"`
	MaxConnections   int64 `json:"max_connections"`
	WaitingForMemory int64 `json:"waiting_for_memory"`
	SpooledBytes     int64 `json:"spooled_bytes"`
	CutOff           int64 `json:"cut_off"`
	TurnedAway       int64 `json:"turned_away"`

	RequestRate float64 `json:"requests_per_second"`
	WriteRate   float64 `json:"writes_per_second"`

	// Queues are those with most unfinished jobs, and then some with most failed ones.
	Queues []queue.Stats `json:"queues"`
}

// JobStore is the store of a hub in this process, and the token that its hub asks for.
type JobStore struct {
	*store.Store
	Token string
}

// JobStore returns the zero value unless a hub is being watched.
func (m *Monitor) JobStore() JobStore {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.jobStore
}

// WatchHub adds the hub that listens on addr, and its store.
func (m *Monitor) WatchHub(addr, token string, server *hub.Server, st *store.Store) {
	m.watchHub(token, server, st, func(r *Report) { r.Listen = addr })
	m.watch(part{copy: func(*Report) {}, ready: func(ctx context.Context) bool {
		// A store that is only slow is overloaded, which must not fail readiness.
		return st.Ping(ctx) == nil || errors.Is(ctx.Err(), context.DeadlineExceeded)
	}})
}

// WatchInnerHub is WatchHub for the hub inside brim serve. A site can serve its pages
// without that, so it has no say in the load or in readiness.
func (m *Monitor) WatchInnerHub(addr, token string, server *hub.Server, st *store.Store) {
	m.watchHub(token, server, st, func(r *Report) { r.Hub.Listen = addr })
}

func (m *Monitor) watchHub(token string, server *hub.Server, st *store.Store, locate func(*Report)) {
	m.mu.Lock()
	m.jobStore = JobStore{st, token}
	m.mu.Unlock()
	survey := &surveyor{store: st, running: m.running}
	m.watch(part{
		copy: func(r *Report) {
			s := server.Stats()
			r.Hub = &Hub{
				Store: st.String(), Requests: s.Requests, Errors: s.Errors, Readers: s.Readers,
				Commits: s.Store.Groups, FailedCommits: s.Store.Failures, CommitTime: s.Store.CommitTime.Seconds(),
				Writes: s.Store.Operations, Bytes: s.Store.Bytes, Waiting: s.Store.Waiting,
				Connections: s.Memory.Connections, MaxConnections: s.Memory.MaxConnections, WaitingForMemory: s.Memory.Waiting,
				SpooledBytes: s.Memory.OnDisk, CutOff: s.Memory.CutOff, TurnedAway: s.Memory.TurnedAway,
			}
			locate(r)
		},
		ask: func(ctx context.Context, r *Report) {
			if r.Hub == nil { // The part was added after the snapshot was taken.
				return
			}
			var queues []queue.Stats
			err := st.Ping(ctx)
			if err == nil {
				queues, err = survey.queues(ctx)
			}
			if r.Hub.Queues = append([]queue.Stats{}, queues...); err != nil {
				r.Hub.StoreError, r.Hub.Damaged = describeError(ctx, err), errors.Is(err, store.Damaged)
			}
		},
	})
}

func (r *Report) explainHub(earlier *Hub) {
	h := r.Hub
	h.RequestRate, h.WriteRate = r.rate(float64(h.Requests-earlier.Requests)), r.rate(float64(h.Writes-earlier.Writes))
	committing := h.CommitTime - earlier.CommitTime
	busy := min(1, r.rate(committing))
	inner := h.Listen != ""
	// What holds a site's readers back comes first. A broken store explains a silent hub.
	if r.Limit == None || r.Limit == NoHub {
		r.findHubLimit(earlier, busy)
	}

	if inner {
		r.line("Hub", "on %s, with %s waiting; its store is %s", h.Listen, count(h.Readers, "reader"), terminal.Escape(h.Store))
	} else {
		r.Load = busy
		r.line("Load", "%s of the time in commits: %s/s, %s ms a commit, %d waiting",
			percent(r.Load), count(h.WriteRate, "write"), figure(1000*ratio(committing, float64(h.Commits-earlier.Commits))), h.Waiting)
		r.line("Requests", "%s/s and %s %s; %s waiting", figure(h.RequestRate), count(h.Errors-earlier.Errors, "error"), r.lately(), count(h.Readers, "reader"))
		r.line("Callers", "%d of at most %d connections; %s in transit on disk", h.Connections, h.MaxConnections, humanize.IBytes(uint64(h.SpooledBytes)))
	}
	// The app's own queues have had their lines.
	queues := slices.DeleteFunc(slices.Clone(h.Queues), func(q queue.Stats) bool { return r.appQueue(q.Queue) != nil })
	label := "Queues"
	for _, q := range queues[:min(queueLines, len(queues))] {
		r.line(label, "%s", describeQueue(q))
		label = ""
	}
	if !inner {
		r.line("Store", "%s", terminal.Escape(h.Store))
	}
}

// findHubLimit names what holds a hub back, given the share of its time in commits.
func (r *Report) findHubLimit(earlier *Hub, busy float64) {
	h := r.Hub
	first := func(is func(queue.Stats) bool) int {
		return slices.IndexFunc(h.Queues, func(q queue.Stats) bool { return q.Queue != otherQueues && is(q) })
	}
	unserved := first(func(q queue.Stats) bool {
		return startable(q) > 0 && q.Running == 0 && !q.Paused && r.appQueue(q.Queue) == nil
	})
	paused := first(func(q queue.Stats) bool { return q.Ready > 0 && q.Running == 0 && q.Paused })
	limited := first(func(q queue.Stats) bool { return q.Limited > 0 })
	shortage := r.memoryShortage(earlier)
	switch {
	case h.Damaged:
		r.binds(Store, "The store is damaged: "+h.StoreError, "Run brim store check, and restore a backup.")
	case h.StoreError != "":
		r.binds(Store, "The store does not answer: "+h.StoreError, "Check the database or the disk. Clients keep trying.")
	case h.FailedCommits > earlier.FailedCommits:
		r.binds(Store, "The store is failing to commit.", "The hub's log has the cause. Check for a full disk.")
	case shortage != "":
		r.binds(Memory, "The hub's memory is taken: "+shortage+".", "If this lasts, raise the container's limit or --memory.")
	case busy >= fullShare && r.Container.cpusAreFull():
		r.binds(CPU, "The CPUs are full, and writes wait for their commits.", "Give the hub more CPU, or move its workers to other machines.")
	case busy >= fullShare:
		r.binds(Store, "The store commits without a pause, so writes wait and go in larger groups.", "If writes are too slow, use a faster disk or a nearer database.")
	case unserved >= 0:
		q := h.Queues[unserved]
		advice := "Start a worker: brim work " + q.Queue + " -- CMD"
		if r.Serve != nil {
			advice = "Give it a route: --jobs " + q.Queue + "=/PATH"
		}
		r.binds(NoWorker, fmt.Sprintf("The queue %s has %s ready and none running.", q.Queue, count(q.Ready, "job")), advice)
	case paused >= 0:
		r.bindsPaused(h.Queues[paused])
	case limited >= 0:
		r.bindsQueueLimit(h.Queues[limited])
	}
}

// memoryShortage says whom a lack of memory holds back, or returns "".
func (r *Report) memoryShortage(earlier *Hub) string {
	h := r.Hub
	var effects []string
	if h.WaitingForMemory > 0 {
		effects = append(effects, count(h.WaitingForMemory, "request")+" waiting for it")
	}
	if n := h.TurnedAway - earlier.TurnedAway; n > 0 {
		effects = append(effects, count(n, "request")+" told to try again "+r.lately())
	}
	if n := h.CutOff - earlier.CutOff; n > 0 {
		effects = append(effects, count(n, "slow or idle caller")+" cut off "+r.lately())
	}
	return strings.Join(effects, ", and ")
}
