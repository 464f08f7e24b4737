package store

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// lockClass is the first half of every advisory lock's key: "brim".
	lockClass = 0x6272696d
	// Keys share this many locks, so that any number of hubs fit in the lock
	// table of a server with default settings.
	lockBuckets   = 4096
	migrationLock = lockBuckets

	readTimeout = 10 * time.Second
	clockSQL    = `(extract(epoch FROM clock_timestamp()) * 1000)::bigint`

	// settingsSQL lasts for one transaction, so it holds through a pooler and
	// leaves nothing behind there. A commit is synced and replicated whatever the
	// server's default, and a hub that freezes loses its locks.
	settingsSQL = `SELECT
		set_config('synchronous_commit',
			CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true),
		set_config('idle_in_transaction_session_timeout', '3s', true)`
	// beginSQL names the level because queries after the locks need a fresh snapshot.
	beginSQL = `BEGIN ISOLATION LEVEL READ COMMITTED`
)

// postgresEngine shares its database with other hubs. A group takes an advisory
// lock for each of its keys, so groups that have none in common run side by side.
type postgresEngine struct {
	name    string
	writer  *pgxpool.Pool // apart, so that readers cannot starve the committer
	readers *pgxpool.Pool
	id      string // marks this process's notifications
	version int64
	// statements holds the SQL for each list of shapes that a group has written.
	statements map[string]string
}

func openPostgres(ctx context.Context, location string) (*postgresEngine, error) {
	config, err := parsePostgres(location)
	if err != nil {
		return nil, err
	}
	e := &postgresEngine{name: describePostgres(config), id: newNotifierID(), statements: map[string]string{}}
	if e.readers, e.writer, err = connectPostgres(ctx, config); err != nil {
		return nil, fmt.Errorf("cannot reach the store %s: %w", e.name, err)
	}
	if err := pgx.BeginTxFunc(ctx, e.writer, pgx.TxOptions{BeginQuery: beginSQL}, func(t pgx.Tx) error { return e.migrate(ctx, t) }); err != nil {
		_ = e.close()
		if _, ok := errors.AsType[*pgconn.PgError](err); ok {
			err = fmt.Errorf(`cannot set up the schema "brim" in %s: %w`, e.name, err)
		}
		return nil, err
	}
	return e, nil
}

func (e *postgresEngine) migrate(ctx context.Context, t pgx.Tx) error {
	if _, err := t.Exec(ctx, fmt.Sprintf(`%s; SELECT pg_advisory_xact_lock(%d, %d)`, settingsSQL, lockClass, migrationLock)); err != nil {
		return err
	}
	var hasSchema, hasStore bool
	err := t.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'brim'),
		EXISTS (SELECT FROM pg_tables WHERE schemaname = 'brim' AND tablename = 'store')`).Scan(&hasSchema, &hasStore)
	if err == nil && hasStore {
		err = t.QueryRow(ctx, `SELECT version FROM brim.store`).Scan(&e.version)
	}
	if err != nil {
		return err
	}
	script, err := upgrade("postgres", e.name, int(e.version))
	if err != nil || script == "" {
		return err
	}
	if !hasSchema { // IF NOT EXISTS would need the right to create one even so.
		script = "CREATE SCHEMA brim;\n" + script
	}
	if _, err := t.Exec(ctx, script); err != nil {
		return err
	}
	return t.QueryRow(ctx, `SELECT version FROM brim.store`).Scan(&e.version)
}

func (e *postgresEngine) begin(ctx context.Context, keys []string, queries []query) (transaction, int64, error) {
	conn, err := e.writer.Acquire(ctx)
	if err != nil {
		return nil, 0, err
	}
	// Every hub takes its locks in the same order, so none can deadlock.
	locks := make([]int32, len(keys))
	for i, key := range keys {
		locks[i] = int32(crc32.ChecksumIEEE([]byte(key)) % lockBuckets)
	}
	slices.Sort(locks)
	var now, version int64
	t := &postgresTx{e, conn}
	err = t.read(ctx, append([]query{
		{sql: beginSQL},
		{sql: settingsSQL},
		{
			sql: `SELECT ` + clockSQL + `, version FROM brim.store,
				(SELECT count(pg_advisory_xact_lock($1, k)) FROM unnest($2::int[]) k) locks WHERE locks.count >= 0`,
			args: []any{int32(lockClass), slices.Compact(locks)}, dest: []any{&now, &version},
		},
	}, queries...))
	if err == nil && version != e.version {
		err = Errorf(Unavailable, "another hub has moved the store %s to schema version %d; upgrade this one", e.name, version)
	}
	if err != nil {
		t.rollback(ctx)
		return nil, 0, err
	}
	return t, now, nil
}

func (e *postgresEngine) read(ctx context.Context, queries []query) error {
	if err := ctx.Err(); err != nil || len(queries) == 0 {
		return err
	}
	// Giving up on a query costs its connection, so a caller that leaves does not.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	if len(queries) > 1 {
		// A batch is one transaction, whose snapshots depend on the server's default.
		queries = slices.Concat([]query{{sql: beginSQL}}, queries, []query{{sql: "COMMIT"}})
	}
	started, err := runQueries(ctx, e.readers.SendBatch, queries)
	if err != nil && e.classify(err) == Unavailable {
		// The other connections have most likely gone too, and a new one may work.
		if e.readers.Reset(); !started && ctx.Err() == nil {
			_, err = runQueries(ctx, e.readers.SendBatch, queries)
		}
	}
	return err
}

// runQueries makes one round trip. started reports that some row was passed on.
func runQueries(ctx context.Context, send func(context.Context, *pgx.Batch) pgx.BatchResults, queries []query) (started bool, err error) {
	var batch pgx.Batch
	for _, q := range queries {
		queued := batch.Queue(q.sql, q.args...)
		if q.dest == nil {
			continue
		}
		queued.Query(func(rows pgx.Rows) error {
			_, err := pgx.ForEachRow(rows, q.dest, func() error {
				if started = true; q.row != nil {
					q.row()
				}
				return nil
			})
			return err
		})
	}
	err = send(ctx, &batch).Close()
	return started, err
}

func (e *postgresEngine) now(ctx context.Context) (now int64, err error) {
	err = e.read(ctx, []query{{sql: "SELECT " + clockSQL, dest: []any{&now}}})
	return now, err
}

func (e *postgresEngine) shared() bool                  { return true }
func (e *postgresEngine) reclaim(context.Context) error { return nil } // Autovacuum does.
func (e *postgresEngine) String() string                { return e.name }

func (e *postgresEngine) classify(err error) Kind {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || failure.SeverityUnlocalized != "ERROR" {
		return Unavailable
	}
	if failure.Code == "53100" {
		return Full
	}
	switch failure.Code[:2] {
	case "22", "23", "42", "54", "P0": // bad data, a constraint, bad SQL, a limit, a trigger
		return Internal
	}
	return Unavailable
}

func (e *postgresEngine) close() error {
	e.readers.Close()
	e.writer.Close()
	return nil
}

type postgresTx struct {
	engine *postgresEngine
	conn   *pgxpool.Conn
}

func (t *postgresTx) read(ctx context.Context, queries []query) error {
	_, err := runQueries(ctx, t.conn.SendBatch, queries)
	return err
}

func (t *postgresTx) commit(ctx context.Context, writes []rows, topics []string) error {
	var batch pgx.Batch
	if len(writes) > 0 {
		batch.Queue(t.engine.statement(writes), columnsOf(writes)...)
	}
	committed := false
	batch.Queue("COMMIT").Exec(func(pgconn.CommandTag) error { committed = true; return nil })
	if len(topics) > 0 {
		// Inside the transaction, this would hold a lock that all notifiers share
		// until the sync had finished.
		batch.Queue(`SELECT pg_notify('`+notifyChannel+`', $1)`, notification(t.engine.id, topics))
	}
	if err := t.conn.SendBatch(ctx, &batch).Close(); !committed {
		return err
	}
	return nil
}

func (t *postgresTx) rollback(ctx context.Context) {
	if conn := t.conn.Conn(); conn.PgConn().TxStatus() != 'I' {
		// Closing does it too, and leaves a server that has become a standby.
		_ = conn.Close(ctx)
	}
	t.conn.Release()
}

// statement returns one statement that makes all the writes. It takes each
// column of each shape as an array.
func (e *postgresEngine) statement(writes []rows) string {
	var key strings.Builder
	for _, w := range writes {
		fmt.Fprintf(&key, "%p", w.shape)
	}
	if text, ok := e.statements[key.String()]; ok {
		return text
	}
	steps, params := make([]string, len(writes)), 0
	for i, w := range writes {
		// Each step waits on the one before, or the order would be unspecified.
		after := "true"
		if i > 0 {
			after = fmt.Sprintf("(SELECT count(*) FROM step%d) >= 0", i-1)
		}
		steps[i] = fmt.Sprintf("step%d AS (%s RETURNING 1)", i, postgresStep(w.shape, params, after))
		params += len(w.shape.columns)
	}
	text := fmt.Sprintf("WITH %s SELECT count(*) FROM step%d", strings.Join(steps, ",\n"), len(steps)-1)
	e.statements[key.String()] = text
	return text
}

func postgresStep(s *shape, params int, after string) string {
	types := map[string]string{"": "bigint", "text": "text", "bytes": "bytea"}
	names := strings.Join(s.columns, ", ")
	given := "unnest(" + s.each(0, len(s.columns), ", ", func(i int, _ string) string {
		return fmt.Sprintf("$%d::%s[]", params+i+1, types[s.types[i]])
	}) + ") AS given(" + names + ")"
	match := " WHERE " + after + " AND " + s.each(0, s.keys, " AND ", func(_ int, c string) string { return "t." + c + " = given." + c })
	switch s.verb {
	case verbRemove:
		return "DELETE FROM brim." + s.table + " t USING " + given + match
	case verbUpdate:
		set := s.each(s.keys, len(s.columns), ", ", func(_ int, c string) string { return c + " = given." + c })
		return "UPDATE brim." + s.table + " t SET " + set + " FROM " + given + match
	}
	return "INSERT INTO brim." + s.table + " (" + names + ") SELECT * FROM " + given + " WHERE " + after + s.onConflict()
}

func columnsOf(writes []rows) (arrays []any) {
	for _, w := range writes {
		for i, kind := range w.shape.types {
			switch kind {
			case "text":
				arrays = append(arrays, column[string](w, i))
			case "bytes":
				arrays = append(arrays, column[[]byte](w, i))
			default:
				arrays = append(arrays, column[int64](w, i))
			}
		}
	}
	return arrays
}

func column[T any](w rows, index int) []T {
	width := len(w.shape.columns)
	values := make([]T, len(w.values)/width)
	for i := range values {
		values[i] = w.values[i*width+index].(T)
	}
	return values
}
