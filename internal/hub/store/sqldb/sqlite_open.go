package sqldb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
)

const (
	sqliteReaders = 4 // Each has SQLite's default cache, of 2 MB.
	// The writer's cache holds this much, or one part in writerCacheShare of the memory.
	// It takes twice what it holds, since the driver rounds each page up to a power of two.
	maxWriterCache   = 64 << 20
	writerCacheShare = 32
)

// openSQLite opens a store for writing, even one that has been moved.
func openSQLite(ctx context.Context, dir string, options Options) (_ *sqliteEngine, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	e := &sqliteEngine{dir: dir, shapes: map[sqliteWrite]driver.Stmt{}}
	if e.lock, err = lockDir(dir); err != nil {
		return nil, err
	}
	// This fails on macOS, which has no fdatasync and goes by the fullfsync pragma.
	_, _ = sqlite.Fdatasync(true)
	cache := int64(maxWriterCache)
	if options.Memory > 0 {
		cache = min(cache, options.Memory/writerCacheShare)
	}
	e.writer = newSQLiteDB(filepath.Join(dir, sqliteFile), "rw", 1,
		"synchronous(full)", "fullfsync(on)", // A commit is on disk before it returns.
		fmt.Sprintf("cache_size(-%d)", cache>>10), // A negative size is in KiB.
		"wal_autocheckpoint(0)",                   // See sqlite_log.go.
		keepLogSize,
		"temp_store(memory)",
		// The only writer has to wait only when it restarts the log. A backup may be
		// reading the log for a long time, so it soon gives up and lets commits go on.
		"busy_timeout(50)")
	e.readers = newSQLiteReaders(dir, sqliteReaders)
	if err := e.start(ctx, options.Log); err != nil {
		_ = e.Close()
		return nil, e.explainOpen(err)
	}
	return e, nil
}

func newSQLiteReaders(dir string, connections int) *sqliteDB {
	mode := "ro"
	// Even a reader creates a log, which it cannot do on a snapshot that is mounted
	// read-only. With no log, the file is all of the store and no hub has it open.
	if fileSize(dir, logFile) < 0 && unix.Access(dir, unix.W_OK) != nil {
		mode = immutable
	}
	return newSQLiteDB(filepath.Join(dir, sqliteFile), mode, connections, "busy_timeout(5000)")
}

func (e *sqliteEngine) explainOpen(err error) error {
	if _, ok := errors.AsType[*sqlite.Error](err); !ok {
		return err
	}
	if e.Classify(err) == Corrupt {
		return notWhole(e.dir, fmt.Errorf("%s is damaged or cut short (%w)", sqliteFile, err))
	}
	return fmt.Errorf("cannot open the store %s: %w", e.dir, err)
}

func (e *sqliteEngine) start(ctx context.Context, log *slog.Logger) error {
	existed, err := hasDatabase(e.dir)
	if err == nil && !existed {
		err = createSQLite(ctx, e.dir)
	}
	if err != nil {
		return err
	}
	header, err := checkLog(e.dir)
	if err != nil {
		return err
	}
	interrupted := fileSize(e.dir, logFile) > 0
	found, err := placeOf(e.dir)
	if err != nil {
		return err
	}
	// A store from before the home table shows that it is a backup only by its header.
	if err := e.migrate(ctx, log, found, !existed || header.usesLog); err != nil {
		return err
	}
	var home place
	if err := e.writer.read([]Query{{SQL: `SELECT files, boot FROM home`, Dest: []any{&home.files, &home.boot}}}); err != nil {
		return err
	}
	elsewhere := home.files != found.files || interrupted && home.boot != found.boot
	if e.restored = existed && (elsewhere || !header.usesLog); e.restored {
		log.Info(restoredMessage, "store", e.dir)
	}
	if _, err := e.writer.ExecContext(ctx, "PRAGMA journal_mode = wal"); err != nil {
		return err
	}
	// A hub that was killed may have left a commit written but not synced, which no
	// reader may see until it is. A checkpoint starts by syncing the log. Its later
	// steps need space, so a full disk is no reason to refuse to open.
	if err := e.checkpoint("passive"); err != nil && e.Classify(err) != DiskFull {
		return err
	}
	if err := e.renewHome(); err != nil && e.Classify(err) != DiskFull {
		return err
	}
	e.started = true
	return nil
}

// renewHome changes the store's place, so that no copy from before now matches it.
func (e *sqliteEngine) renewHome() error {
	_ = signLock(e.lock)
	e.homeless = true
	return e.settle()
}

// createSQLite builds a new store under another name, so that a database file with
// nothing in it is never one that a hub left.
func createSQLite(ctx context.Context, dir string) error {
	path := filepath.Join(dir, newFile)
	// SQLite would create the file readable by all, and gives its log the same mode.
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return fmt.Errorf("cannot create the store: %w", err)
	}
	script, err := upgrade("sqlite", dir, 0)
	if err != nil {
		return err
	}
	// Reclaim needs auto_vacuum, which can be set only before the first table is made.
	db := newSQLiteDB(path, "rw", 1, "journal_mode(memory)", "synchronous(off)", "auto_vacuum(incremental)")
	_, err = db.ExecContext(ctx, "BEGIN;\n"+sqliteSQL(script)+"\nCOMMIT;")
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	return publish(path)
}

// migrate brings the schema up to date. If that adds the home table, atHome says
// whether to take the store for one that has always been here.
func (e *sqliteEngine) migrate(ctx context.Context, log *slog.Logger, here place, atHome bool) error {
	version, err := e.writer.version(ctx, e.dir)
	if err != nil {
		return err
	}
	script, err := upgrade("sqlite", e.dir, version)
	if err != nil || script == "" {
		return err
	}
	log.Info(upgradingMessage, "store", e.dir)
	script = sqliteSQL(script)
	if version < homeVersion && atHome {
		script += fmt.Sprintf("\nUPDATE home SET files = '%s', boot = '%s';", here.files, here.boot)
	}
	// A migration may sort a whole table, which would not fit in memory. Its temporary
	// files go beside the store, since a container's /tmp is often read-only or is memory too.
	toFiles := fmt.Sprintf("PRAGMA temp_store = file; PRAGMA temp_store_directory = '%s';\n", strings.ReplaceAll(e.dir, "'", "''"))
	const toMemory = "PRAGMA temp_store_directory = ''; PRAGMA temp_store = memory;"
	_, err = e.writer.ExecContext(ctx, toFiles+"BEGIN IMMEDIATE;\n"+script+"\nCOMMIT;"+toMemory)
	if e.Classify(err) == DiskFull {
		return fmt.Errorf("the disk has no room to upgrade the store %s, which is unchanged; free up to three times its size, and start again", e.dir)
	}
	return err
}

// settle records where the store now lives, and raises its floor if it was restored.
// On a full disk that has to wait, so each Begin tries it first.
func (e *sqliteEngine) settle() error {
	if !e.homeless {
		return nil
	}
	here, err := placeOf(e.dir)
	if err != nil {
		return err
	}
	queries := []Query{{SQL: `UPDATE brim.home SET files = $1, boot = $2`, Args: []any{here.files, here.boot}}}
	if e.restored {
		queries = append(queries, raiseFloor(time.Now()))
	}
	if err := e.writer.transact(queries...); err != nil {
		return err
	}
	e.homeless, e.restored = false, false
	return nil
}

// refuseIfMoved keeps a hub from serving what PostgreSQL has since moved on from.
func (e *sqliteEngine) refuseIfMoved() error {
	var to string
	if err := e.readers.read([]Query{{SQL: `SELECT moved_to FROM store`, Dest: []any{&to}}}); err != nil || to == "" {
		return e.explainOpen(err)
	}
	return fmt.Errorf("the store %s was moved to %s by brim store copy, so its data is stale; give --store that database, "+
		"or go back to this data with brim store restore %[1]s --store NEW", e.dir, to)
}

// inspectSQLite opens a store for reading, whether or not a hub has it open.
func inspectSQLite(ctx context.Context, dir string, withoutLog bool) (e *sqliteEngine, version int, err error) {
	if dir, err = existingStore(dir); err != nil {
		return nil, 0, err
	}
	// A store that some process has open has both of these files, and its header is left to SQLite.
	if fileSize(dir, logFile) <= 0 || fileSize(dir, indexFile) < 0 {
		_, err = checkLog(dir)
	} else if logIsDamaged(dir) {
		err = logError(dir, "damaged")
	}
	if err != nil && (!withoutLog || !errors.Is(err, errLog)) {
		return nil, 0, err
	}
	e = &sqliteEngine{dir: dir, readers: newSQLiteReaders(dir, 1)}
	if version, err = e.readers.version(ctx, dir); err != nil {
		_ = e.Close()
		return nil, 0, e.explainOpen(err)
	}
	return e, version, nil
}

// existingStore returns the absolute path of a SQLite store.
func existingStore(dir string) (string, error) {
	if err := checkDirectory(dir); err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is a file; give the directory that has %s in it", dir, sqliteFile)
	}
	exists, err := hasDatabase(dir)
	if err != nil {
		return "", err
	}
	if !exists {
		return "", fmt.Errorf("there is no store in %s", dir)
	}
	return filepath.Abs(dir)
}
