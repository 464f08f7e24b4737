package store

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/brim/brim/internal/hub/store/sqldb"
)

// A stamp is a random name that the store records for a link or a limited token, which
// works only while the store has it; link.go says why. It is kept as a stored reply with
// nothing in it, and is forgotten as one.

const (
	stampPrefix = "/link/" // No queue's name starts with a slash.
	// stampSlack keeps a stamp for longer than its link, which goes by a hub's clock.
	stampSlack = time.Hour
)

// StampLink records a new link that lasts for lifetime. The stamp has only capital
// letters and digits.
func (s *Store) StampLink(ctx context.Context, lifetime time.Duration) (stamp string, err error) {
	op := stampOp{rand.Text(), lifetime}
	return op.stamp, s.commit(ctx, op, 0)
}

type stampOp struct {
	stamp    string
	lifetime time.Duration
}

func (stampOp) plan(*tx) {}

func (op stampOp) apply(tx *tx) error {
	tx.write(insertReply, stampPrefix+op.stamp, int64(0), tx.now+(op.lifetime+stampSlack).Milliseconds(), []byte{})
	return nil
}

// HasStamp reports whether the store has a stamp.
func (s *Store) HasStamp(ctx context.Context, stamp string) (known bool, err error) {
	err = s.read(ctx, sqldb.Query{
		SQL:  `SELECT digest FROM brim.replies WHERE key = $1`,
		Args: []any{stampPrefix + stamp}, Dest: []any{new(int64)}, Row: func() { known = true },
	})
	return known, err
}

// RemoveStamp forgets a stamp, which revokes what it was made for.
func (s *Store) RemoveStamp(ctx context.Context, stamp string) error {
	return s.commit(ctx, removeStampOp(stamp), 0)
}

type removeStampOp string

func (removeStampOp) plan(*tx) {}

func (stamp removeStampOp) apply(tx *tx) error {
	tx.write(removeReply, stampPrefix+string(stamp))
	return nil
}
