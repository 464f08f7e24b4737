package store

import (
	"context"

	"github.com/brim/brim/internal/hub/store/sqldb"
	"github.com/brim/brim/internal/hub/wire"
)

// A link names a stream, and after a restore that name may come to mean another.
// So each link has a stamp, which the store records and the link's signature covers.
// A backup holds the stamps of exactly the links that were made before it, however
// it was taken and however it is restored.

// CheckLink refuses a link that was made after the backup from which the store was
// restored. The caller has checked its signature. A link from before the store had
// stamps has an empty one.
func (s *Store) CheckLink(ctx context.Context, stream, stamp string) error {
	var known bool
	var err error
	if stamp == "" {
		known, err = s.unstampedLinkHolds(ctx, stream)
	} else {
		known, err = s.HasStamp(ctx, stamp)
	}
	if err == nil && !known {
		return Errorf(Forbidden, "this link was for something that the store no longer has, as after a restore; ask for a new one")
	}
	return err
}

// unstampedLinkHolds judges a link from before the store was upgraded to have stamps.
// It may have been made after a backup, so it must not read what is newer than the
// upgrade: any such job, and once the store is known to be restored, any such stream.
func (s *Store) unstampedLinkHolds(ctx context.Context, stream string) (bool, error) {
	var newer int64
	q := sqldb.Query{
		SQL:  `SELECT count(*) FROM brim.streams, brim.store WHERE name = $1 AND created_at > upgraded_at AND id_floor > 0`,
		Args: []any{stream}, Dest: []any{&newer},
	}
	if queue, id, _, ok := wire.ParseOutputName(stream); ok {
		q.SQL, q.Args = `SELECT count(*) FROM brim.jobs, brim.store WHERE ref = $1 AND enqueued_at > upgraded_at`, []any{jobRef(queue, id)}
	}
	err := s.read(ctx, q)
	return newer == 0, err
}
