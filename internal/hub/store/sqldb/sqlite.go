package sqldb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// sqliteEngine has one connection that writes and a few that read. In WAL mode
// with synchronous=FULL, SQLite shows readers a commit only after syncing it.
type sqliteEngine struct {
	dir     string
	lock    *os.File
	readers *sqliteDB

	writing sync.Mutex // held from begin to the end of the transaction
	writer  *sqliteDB
	shapes  map[sqliteWrite]driver.Stmt

	// These are guarded by writing too.
	started      bool    // it has opened, and has not been closed
	homeless     bool    // settle has yet to succeed
	restored     bool    // so settle must raise the floor
	marked       bool    // the last checkpoint could not clear its mark
	logPagesLeft int64   // what the log held after that checkpoint
	pagesGuessed int     // about how many have been written since the log was last measured
	keyCells     []int64 // for each level of job_keys, whose turn it is
}

// Begin ignores the keys, because SQLite lets in one writer at a time whatever it writes.
func (e *sqliteEngine) Begin(_ context.Context, _ []string, queries []Query) (Tx, int64, error) {
	e.writing.Lock()
	t := &sqliteTx{engine: e}
	err := e.settle()
	if err == nil {
		e.tidy()
		err = e.writer.exec("BEGIN IMMEDIATE")
	}
	if err == nil {
		err = e.writer.read(queries)
	}
	if err != nil {
		t.Rollback(context.Background())
		return nil, 0, err
	}
	return t, time.Now().UnixMilli(), nil
}

func (e *sqliteEngine) Read(ctx context.Context, queries []Query) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return e.readers.read(queries)
}

func (e *sqliteEngine) Now(_ context.Context, first Query) (int64, error) {
	err := e.readers.run(first)
	return time.Now().UnixMilli(), err
}

func (e *sqliteEngine) Shared() bool   { return false }
func (e *sqliteEngine) String() string { return e.dir }

// Reclaim shrinks the file a step at a time, so that commits get in between.
func (e *sqliteEngine) Reclaim(ctx context.Context) error {
	const sparePages = 256 // left free, since new rows would soon need them again
	for shrunk := false; ctx.Err() == nil; shrunk = true {
		var free int64
		if err := e.readers.read([]Query{{SQL: "PRAGMA freelist_count", Dest: []any{&free}}}); err != nil {
			return err
		}
		if free <= sparePages {
			if !shrunk {
				return nil
			}
			return e.maintain(e.shrinkLog)
		}
		if err := e.maintain(func() error { return e.writer.exec("PRAGMA incremental_vacuum(512)") }); err != nil {
			return err
		}
	}
	return nil
}

// maintain runs a step between two commits.
func (e *sqliteEngine) maintain(step func() error) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	e.pagesGuessed = checkpointPages // Nothing counts what a step writes.
	e.tidy()
	return step()
}

// Verify uses a new connection, which has cached nothing and holds up no reader. The
// log cannot start over during a check, so the quick kind takes one table at a time.
func (e *sqliteEngine) Verify(ctx context.Context, thorough bool) (problems []string, err error) {
	// The readers start afresh too, so that the caller's own checks see what is on disk.
	e.readers.SetMaxIdleConns(0)
	e.readers.SetMaxIdleConns(sqliteReaders)
	db := newSQLiteReaders(e.dir, 1)
	defer db.Close()
	checks := []string{"PRAGMA integrity_check(10)"}
	if !thorough {
		tables, err := db.tables("chunks")
		if err != nil {
			return nil, err
		}
		checks = nil
		for _, table := range tables {
			checks = append(checks, fmt.Sprintf("PRAGMA quick_check(%q)", table))
		}
	}
	for _, check := range checks {
		var result string
		if err := db.QueryRowContext(ctx, check).Scan(&result); err != nil {
			return problems, err
		}
		if result != "ok" {
			first, _, _ := strings.Cut(strings.TrimPrefix(result, "*** in database main ***\n"), "\n")
			problems = append(problems, sqliteFile+" is damaged: "+first)
		}
	}
	return problems, nil
}

func (e *sqliteEngine) Classify(err error) Failure {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if errors.Is(err, errWrongType) {
		return Corrupt
	}
	if !ok {
		return Refused
	}
	const primaryCode = 0xff // The higher bits only add detail.
	switch failure.Code() & primaryCode {
	case sqlite3.SQLITE_FULL:
		return DiskFull
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return Corrupt
	case sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_MISMATCH:
		return Refused
	}
	return Unavailable
}

func (e *sqliteEngine) Close() error {
	if e.writer == nil { // It was only inspected.
		return e.readers.Close()
	}
	if e.started {
		e.started = false
		_ = e.renewHome() // If this fails, the next start takes the store for a restored one.
	}
	for _, statement := range e.shapes {
		_ = statement.Close()
	}
	clear(e.shapes)
	return errors.Join(e.readers.Close(), e.clearMarkOrKeepLog(), e.writer.Close(), e.lock.Close())
}

type sqliteTx struct {
	engine    *sqliteEngine
	committed bool
}

func (t *sqliteTx) Read(_ context.Context, queries []Query) error {
	return t.engine.writer.read(queries)
}

func (t *sqliteTx) Commit(_ context.Context, writes Writes) error {
	e := t.engine
	writes.sort()
	for _, w := range writes {
		if err := e.write(w); err != nil {
			return err
		}
	}
	err := e.writer.exec("COMMIT")
	t.committed = err == nil
	return err
}

// insertRun is how many rows one statement inserts, while that many are left. They share
// its cursors, which cost more to open than a row does to add.
const insertRun = 16

// A sqliteWrite names the statement that writes so many rows of a shape.
type sqliteWrite struct {
	shape *Shape
	rows  int
}

// write goes straight to the driver, since database/sql would add half as much
// again to the cost of each row.
func (e *sqliteEngine) write(w rows) error {
	conn, err := e.writer.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(raw any) error {
		var args []driver.NamedValue
		for left := w.values; len(left) > 0; {
			next := sqliteWrite{w.shape, 1}
			if w.shape.verb == verbInsert && len(left) >= insertRun {
				next.rows = insertRun
			}
			statement := e.shapes[next]
			if statement == nil {
				if statement, err = raw.(driver.Conn).Prepare(next.statement()); err != nil {
					return err
				}
				e.shapes[next] = statement
			}
			args = slices.Grow(args[:0], next.rows*w.shape.Width())
			for _, row := range left[:next.rows] {
				args = e.appendArgs(args, w.shape, row)
			}
			if _, err := statement.(driver.StmtExecContext).ExecContext(context.Background(), args); err != nil {
				return err
			}
			left = left[next.rows:]
		}
		return nil
	})
}

// appendArgs appends a row's values in the order that its statement takes them.
func (e *sqliteEngine) appendArgs(args []driver.NamedValue, s *Shape, row []any) []driver.NamedValue {
	first := 0
	if s.verb == verbUpdate { // It names its keys last.
		first = s.keys
	}
	for _, part := range [][]any{row[first:], row[:first]} {
		for _, value := range part {
			args = append(args, driver.NamedValue{Ordinal: len(args) + 1, Value: value})
			if data, ok := value.([]byte); ok {
				e.pagesGuessed += len(data) / pageSize
			}
		}
	}
	e.pagesGuessed++
	return args
}

func (t *sqliteTx) Rollback(context.Context) {
	if !t.committed {
		_ = t.engine.writer.exec("ROLLBACK") // Most failures have rolled back already.
	}
	t.engine.writing.Unlock()
}

// statement has parameters without numbers, because the driver would look each number up.
// OR FAIL spares SQLite a journal with which to undo the statement alone. It leaves in
// place the rows before one that breaks a constraint, so any error must end in Rollback.
func (w sqliteWrite) statement() string {
	s := w.shape
	equals := func(_ int, column string) string { return column + " = ?" }
	where := " WHERE " + s.joinColumns(0, s.keys, " AND ", equals)
	switch s.verb {
	case verbRemove:
		return "DELETE FROM " + s.table + where
	case verbUpdate:
		return "UPDATE OR FAIL " + s.table + " SET " + s.joinColumns(s.keys, s.Width(), ", ", equals) + where
	}
	row := "(?" + strings.Repeat(", ?", s.Width()-1) + ")"
	return "INSERT OR FAIL INTO " + s.table + " (" + strings.Join(s.columns, ", ") + ") VALUES " +
		row + strings.Repeat(", "+row, w.rows-1) + s.onConflict()
}
