package store

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/brim/brim/internal/hub/store/sqldb"
	"github.com/brim/brim/internal/hub/wire"
)

type countedKey struct{}

// readCounter counts the reads whose context has a countedKey.
type readCounter struct {
	sqldb.Engine
	reads *atomic.Int64
}

func (e readCounter) Read(ctx context.Context, queries []sqldb.Query) error {
	if ctx.Value(countedKey{}) != nil {
		e.reads.Add(1)
	}
	return e.Engine.Read(ctx, queries)
}

func (q queueTest) write(ctx context.Context, j wire.Job, text string) {
	if _, err := q.s.Append(ctx, Append{Stream: j.Output, ContentType: wire.BytesType, Data: []byte(text)}); err != nil {
		q.Error(err)
	}
}

func TestAFollowerAtTheTailIsHandedEachAppend(t *testing.T) {
	var reads atomic.Int64
	q := queueTest{t, openWith(t, Config{
		Location: t.TempDir(), wrapEngine: func(e sqldb.Engine) sqldb.Engine { return readCounter{e, &reads} },
	})}
	q.enqueue(wire.New{})
	j := q.claim("", 1)[0]
	follower, _, err := q.s.Follow(t.Context(), wire.JobStream("q", j.ID), Offset{})
	q.ok(err)
	counted := context.WithValue(t.Context(), countedKey{}, true)
	next := func(want string, appends ...string) {
		t.Helper()
		for _, text := range appends {
			q.write(t.Context(), j, text)
		}
		page, err := follower.Next(counted, nil)
		q.ok(err)
		q.want(string(page.Data), want)
	}
	chunk := strings.Repeat("c", maxRecent+1)
	next("a", "a")
	next("bc", "b", "c")
	next(chunk, chunk)
	next("d", "d")
	q.want(reads.Load(), "0")
	next(chunk+"e", chunk, "e") // It has fallen behind what the row holds.
	if reads.Load() == 0 {
		t.Error("no read was counted")
	}

	q.write(t.Context(), j, "never read")
	follower.Close()
	q.want(q.s.Stats().Watched, "0")
}

func TestAFollowerHearsOfAnEndThatCameWithAnAppend(t *testing.T) {
	testQueue(t, Config{}, func(q queueTest) {
		q.enqueue(wire.New{})
		j := q.claim("", 1)[0]
		q.write(q.Context(), j, "a")
		follower, _, err := q.s.Follow(q.Context(), wire.JobStream("q", j.ID), Offset{})
		q.ok(err)
		defer follower.Close()
		inOneGroup(q, q.s, func(ctx context.Context) { q.write(ctx, j, "b") }, func(ctx context.Context) {
			_, _ = q.s.Finish(ctx, "q", wire.Finish{Results: []wire.Result{{ID: j.ID, Lease: j.Lease, Outcome: wire.Fail}}})
		})
		if page, err := follower.Next(q.Context(), nil); !errors.Is(err, wire.EndFailed) {
			q.Errorf("got %q, %v", page.Data, err)
		}
	})
}
