package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

// Hubs that share a database tell each other which topics a group changed. That
// is only a hint: each also polls for what its callers are waiting on.
const (
	notifyChannel = "brim"
	// maxNotification is PostgreSQL's limit on a payload.
	maxNotification = 7999

	pollWhileListening = time.Second
	pollWhileDeaf      = 50 * time.Millisecond
)

func newNotifierID() string { return rand.Text()[:10] }

// notification is the sender and then the topics, one a line. The sender alone
// says that there were too many to name.
func notification(sender string, topics []string) string {
	var text strings.Builder
	text.WriteString(sender)
	for _, topic := range topics {
		if text.Len()+1+len(topic) > maxNotification {
			return sender
		}
		text.WriteByte('\n')
		text.WriteString(topic)
	}
	return text.String()
}

// eavesdropper fires a store's watches for what other hubs commit.
type eavesdropper struct {
	store     *Store
	self      string
	config    *pgx.ConnConfig
	listening atomic.Bool
	pollNow   chan struct{}
}

func newEavesdropper(s *Store, self string, config Config) (*eavesdropper, error) {
	parsed, err := parsePostgres(cmp.Or(config.NotifyURL, config.Location))
	if err != nil {
		return nil, err
	}
	return &eavesdropper{store: s, self: self, config: parsed.ConnConfig, pollNow: make(chan struct{}, 1)}, nil
}

var errPooled = errors.New("a pooler passes no notifications")

func (e *eavesdropper) listenUntilDone(ctx context.Context) {
	for first := true; ; first = false {
		err := e.listen(ctx)
		wasListening := e.listening.Swap(false)
		signal(e.pollNow)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errPooled):
			e.store.log.Info("the store is behind a pooler, so other hubs' commits are polled for; "+
				"--notify-url with a direct connection would show them at once", "every", pollWhileDeaf)
			return
		case first || wasListening:
			e.store.log.Warn("cannot hear of other hubs' commits; polling for them meanwhile", "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

func (e *eavesdropper) listen(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, e.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if pooled, err := isPooled(ctx, conn); err != nil {
		return err
	} else if pooled {
		return errPooled
	}
	for {
		// Saying it again does no harm, and shows whether a quiet connection is alive.
		bounded, cancel := context.WithTimeout(ctx, readTimeout)
		if _, err := conn.Exec(bounded, "LISTEN "+notifyChannel); err != nil {
			cancel()
			return err
		}
		e.listening.Store(true)
		err := e.hear(bounded, conn)
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}

func (e *eavesdropper) hear(ctx context.Context, conn *pgx.Conn) error {
	for {
		heard, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		switch sender, topics, named := strings.Cut(heard.Payload, "\n"); {
		case sender == e.self:
		case named:
			e.store.watches.fire(strings.Split(topics, "\n")...)
		default:
			signal(e.pollNow)
		}
	}
}

func (e *eavesdropper) pollUntilDone(ctx context.Context) {
	for ctx.Err() == nil {
		started := time.Now()
		e.poll(ctx)
		interval := pollWhileDeaf
		if e.listening.Load() {
			interval = pollWhileListening
		}
		select {
		case <-time.After(max(interval, 4*time.Since(started))):
		case <-e.pollNow:
		case <-ctx.Done():
		}
	}
}

// poll fires the watches of streams that differ from what their followers saw,
// and all other watches, whose holders look for themselves.
func (e *eavesdropper) poll(ctx context.Context) {
	set := &e.store.watches
	set.mu.Lock()
	watched := maps.Clone(set.byTopic)
	set.mu.Unlock()
	var streams []string
	for topic, w := range watched {
		if w.followed.any() {
			streams = append(streams, topic)
		} else {
			set.fire(topic)
		}
	}
	for names := range slices.Chunk(streams, 1024) {
		rows, err := e.store.loadAll(ctx, names)
		for _, name := range names {
			// On a failure too, so that a reader hears of it and can try another hub.
			if r := rows[name]; err != nil || r == nil || !watched[name].followed.saw(r.describe()) {
				set.fire(name)
			}
		}
	}
}
