package store

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math"
	"strings"

	"github.com/brim/brim/internal/hub/memory"
	"github.com/brim/brim/internal/hub/store/sqldb"
	"github.com/brim/brim/internal/hub/wire"
)

// maxPage bounds one read, except that a JSON message is never split.
const maxPage = 1 << 20

// maxMessage is the longest JSON message, which is the longest body that a hub takes.
const maxMessage = 32 << 20

// A Page is part of a stream.
type Page struct {
	Stream      Stream
	Start, Next Offset
	// Data is the bytes, or for a JSON stream an array of the messages. Readers
	// share it, so it must not be changed.
	Data []byte
}

// Empty reports whether the page has no bytes or messages.
func (p Page) Empty() bool { return p.Start.Bytes == p.Next.Bytes }

// UpToDate reports whether the page reaches the stream's tail.
func (p Page) UpToDate() bool { return p.Next == p.Stream.Tail }

// Last reports whether nothing will ever follow the page.
func (p Page) Last() bool { return p.UpToDate() && p.Stream.Closed }

// Head describes a stream, without counting as a use of it.
func (s *Store) Head(ctx context.Context, name string) (Stream, error) {
	r, now, err := s.load(ctx, name)
	if err != nil {
		return Stream{}, err
	}
	return r.describeAt(now), nil
}

// Read returns the page that starts at from, and restarts the stream's TTL.
func (s *Store) Read(ctx context.Context, name string, from Offset) (Page, error) {
	return s.readPage(ctx, name, from, maxPage)
}

func (s *Store) readPage(ctx context.Context, name string, from Offset, size int64) (Page, error) {
	r, now, err := s.load(ctx, name)
	if err != nil {
		return Page{}, err
	}
	start, err := r.position(from)
	if err != nil {
		return Page{}, err
	}
	if r.needsKeepAlive(now.now) {
		// A failure is ignored, so that a stream stays readable while the disk is full.
		_ = s.commit(ctx, keepAliveOp(name), 0)
	}
	return s.pageOf(ctx, r, now, start, size)
}

func (s *Store) pageOf(ctx context.Context, r *streamRow, now moment, start, size int64) (Page, error) {
	read := s.readMessages
	if !IsJSON(r.contentType) {
		read = s.readRange
	}
	data, err := read(ctx, r, start, start+size)
	if err != nil {
		return Page{}, err
	}
	page := Page{Stream: r.describeAt(now), Start: r.offset(start), Next: r.offset(start + int64(len(data))), Data: data}
	if IsJSON(r.contentType) {
		page.Data = joinMessages(data)
	}
	return page, nil
}

// Last returns the offset of a stream's last n bytes, or last n JSON messages.
func (s *Store) Last(ctx context.Context, name string, n int64) (Offset, error) {
	r, _, err := s.load(ctx, name)
	if err != nil {
		return Offset{}, err
	}
	if !IsJSON(r.contentType) {
		return r.offset(max(r.tail-n, 0)), nil
	}
	defer memory.Release(ctx)
	// The last n lines start after the (n+1)th line break from the end.
	for stop, step := r.tail, int64(maxRecent); stop > 0 && n < r.tail; step = min(step*4, maxPage) {
		start := max(stop-step, 0)
		data, err := s.readRange(ctx, r, start, stop)
		if err != nil {
			return Offset{}, err
		}
		for i := bytes.LastIndexByte(data, '\n'); i >= 0; i = bytes.LastIndexByte(data[:i], '\n') {
			if n--; n < 0 {
				return r.offset(start + int64(i) + 1), nil
			}
		}
		stop = start
	}
	return Offset{}, nil
}

// List returns up to limit streams whose names start with prefix and sort after
// after, in byte order. If there may be more, next is the after that finds them.
func (s *Store) List(ctx context.Context, prefix, after string, limit int) (streams []Stream, next string, err error) {
	for _, text := range []string{prefix, after} {
		if err := checkText("a stream's name", text, maxName); err != nil {
			return nil, "", err
		}
	}
	var found []*streamRow
	var outputs []string
	err = s.read(ctx, selectStreams("name >= $1 AND name <> $2 ORDER BY name LIMIT $3", func(r *streamRow) {
		if strings.HasPrefix(r.name, prefix) {
			found = append(found, r)
			if isOutput(r.name) {
				outputs = append(outputs, r.name)
			}
		}
	}, max(prefix, after), after, int64(limit+1)))
	if err != nil {
		return nil, "", err
	}
	if len(found) > limit {
		found, next = found[:limit], found[limit-1].name
	}
	now, err := s.now(ctx)
	if err != nil {
		return nil, "", err
	}
	// Only its job says whether an output is closed. loadAll reads the job and then the
	// row again, so that a closed output is never listed with too few bytes.
	current, err := s.loadAll(ctx, outputs)
	for _, r := range found {
		if isOutput(r.name) {
			r = current[r.name]
		}
		if unusable := r.usable("", now); unusable == nil {
			streams = append(streams, r.describeAt(now))
		} else if errors.Is(unusable, Damaged) {
			return nil, "", s.noteDamage(unusable)
		}
	}
	return streams, next, err
}

// load returns a stream's row and, if the row has a deadline, the time.
func (s *Store) load(ctx context.Context, name string) (r *streamRow, now moment, err error) {
	if err := CheckName(name); err != nil {
		return nil, moment{}, err
	}
	all, err := s.loadAll(ctx, []string{name})
	r = all[name]
	if err == nil && r != nil && r.deadline > 0 {
		now, err = s.now(ctx)
	}
	if err != nil {
		return nil, moment{}, err
	}
	if wire.IsJobStream(name) {
		if err := r.jobCut(); err != nil {
			return nil, moment{}, err
		}
	}
	return r, now, s.noteDamage(r.usable(name, now))
}

// loadAll returns the rows of those named streams that exist, expired or not.
func (s *Store) loadAll(ctx context.Context, names []string) (map[string]*streamRow, error) {
	// Jobs are read before their outputs. An output that is read after its attempt was
	// seen to end has all its bytes. In the other order the last bytes could land
	// between the two reads, and a reader would be told that a short output is closed.
	owners, err := s.readOwners(ctx, names)
	if err != nil {
		return nil, err
	}
	sources := make([]string, 0, len(names))
	for _, name := range names {
		if !isOutput(name) {
			sources = append(sources, name)
		} else if source := owners[name].source; source != "" {
			sources = append(sources, source)
		}
	}
	rows := make(map[string]*streamRow, len(names))
	found := func(r *streamRow) { rows[r.name] = r }
	if len(sources) == 1 {
		err = s.read(ctx, selectStreams("name = $1", found, sources[0]))
	} else if len(sources) > 1 {
		err = s.read(ctx, selectStreams("name = ANY($1)", found, sources))
	}
	if err != nil || len(owners) == 0 {
		return rows, err
	}
	// If an attempt has ended and its output has no row, either it printed nothing, or
	// the job was removed between the two reads. Reading the job again tells which.
	var empty []string
	all := maps.Clone(rows)
	for name, o := range owners {
		all[name] = o.view(name, rows[o.source])
		if o.source != "" && rows[o.source] == nil && o.job.outputState(o.lease) == outputEnded {
			empty = append(empty, name)
		}
	}
	again, err := s.readOwners(ctx, empty)
	for _, name := range empty {
		if again[name].job == nil {
			delete(all, name)
		}
	}
	return all, err
}

// readMessages returns the whole lines from start to stop, or more if there are none.
func (s *Store) readMessages(ctx context.Context, r *streamRow, start, stop int64) ([]byte, error) {
	if err := s.checkBoundary(ctx, r, start); err != nil {
		return nil, err
	}
	first, err := s.readRange(ctx, r, start, stop)
	if end := bytes.LastIndexByte(first, '\n'); err != nil || end >= 0 || start == r.tail {
		return first[:end+1], err
	}
	// The message is longer than a page. That page is dropped and read again, so that
	// nothing is held while waiting for the memory that the whole message may take.
	memory.Release(ctx)
	if stop-start < maxPage {
		return s.readMessages(ctx, r, start, start+maxPage)
	}
	if err := memory.Reserve(ctx, min(r.tail-start, maxMessage+maxPage)); err != nil {
		return nil, err
	}
	var lines []byte
	for at := start; at < r.tail; at += maxPage {
		data, err := s.readRange(ctx, r, at, at+maxPage)
		if err != nil {
			return nil, err
		}
		if end := bytes.LastIndexByte(data, '\n'); end >= 0 {
			return append(lines, data[:end+1]...), nil
		}
		lines = append(lines, data...)
	}
	return lines, nil
}

// checkBoundary refuses a position that is inside a JSON message.
func (s *Store) checkBoundary(ctx context.Context, r *streamRow, position int64) error {
	if position == 0 || position == r.tail || !IsJSON(r.contentType) {
		return nil
	}
	before, err := s.readRange(ctx, r, position-1, position)
	if err == nil && before[0] != '\n' {
		return Errorf(Invalid, "the offset is inside a message; use a Stream-Next-Offset from this stream")
	}
	return err
}

// readRange returns the bytes from start to stop, or to the tail if that is sooner.
func (s *Store) readRange(ctx context.Context, r *streamRow, start, stop int64) ([]byte, error) {
	stop = min(stop, r.tail)
	recentStart := r.tail - int64(len(r.recent))
	if start >= recentStart {
		return r.recent[start-recentStart : stop-recentStart], nil
	}
	if err := memory.Reserve(ctx, stop-start); err != nil {
		return nil, err
	}
	// The bytes come from the chunks of each ancestor in turn, then from the stream's
	// own chunks, and last from its row.
	data := make([]byte, 0, stop-start)
	var queries []sqldb.Query
	var damage error
	from := start
	for _, a := range append(r.ancestors(), ancestor{r.id, recentStart}) {
		to := min(a.stop, stop)
		if from >= to {
			continue
		}
		var end, sum int64
		var cuts, chunk []byte
		queries = append(queries, sqldb.Query{
			SQL:  `SELECT stop, cuts, data, checksum FROM brim.chunks WHERE stream = $1 AND stop > $2 AND stop < $3 ORDER BY stop`,
			Args: []any{a.id, from, min(to+maxChunk, chunksEnd(a, r))}, Dest: []any{&end, &cuts, &chunk, &sum},
			Row: func() {
				// Take the part of the chunk that carries on from the bytes so far.
				begin, next := end-int64(len(chunk)), start+int64(len(data))
				if begin <= next && next < min(end, to) {
					if sum != chunkChecksum(a.id, end, cuts, chunk) {
						damage = errDamaged("bytes %d to %d of the stream %q fail their checksum", begin, end, r.name)
					}
					data = append(data, chunk[next-begin:min(end, to)-begin]...)
				}
			},
		})
		from = to
	}
	if err := s.read(ctx, queries...); err != nil {
		return nil, err
	}
	if damage != nil {
		return nil, s.noteDamage(damage)
	}
	if reached := start + int64(len(data)); reached != min(stop, recentStart) {
		return nil, s.explainGap(ctx, r, reached)
	}
	return append(data, r.recent[:max(stop-recentStart, 0)]...), nil
}

// explainGap says why a stream has no chunk at a position. Chunks are freed only after
// the stream's row has gone.
func (s *Store) explainGap(ctx context.Context, r *streamRow, position int64) error {
	var rows int64
	if err := s.read(ctx, sqldb.Query{SQL: `SELECT count(*) FROM brim.streams WHERE id = $1`, Args: []any{r.id}, Dest: []any{&rows}}); err != nil {
		return err
	}
	if rows == 0 {
		return Errorf(NotFound, "the stream %q was deleted while it was being read", r.name)
	}
	return s.noteDamage(errDamaged("the stream %q has lost the bytes after %d", r.name, position))
}

// chunksEnd bounds the search for chunks. The stream's own end exactly at a.stop, and
// any beyond are newer than the row that was read. An ancestor's last chunk may run
// on past a.stop, since a fork can start in the middle of one.
func chunksEnd(a ancestor, r *streamRow) int64 {
	if a.id == r.id {
		return a.stop + 1
	}
	return math.MaxInt64
}

// restOfAppend returns the bytes from start to the end of the append there.
func (s *Store) restOfAppend(ctx context.Context, r *streamRow, start int64) ([]byte, error) {
	recentStart := r.tail - int64(len(r.recent))
	stop := r.tail
	cutAt := func(begin int64, cuts []byte) {
		for _, cut := range varints(cuts) {
			if begin+cut > start {
				stop = min(stop, begin+cut)
			}
		}
	}
	cutAt(recentStart, r.cuts)
	for _, a := range append(r.ancestors(), ancestor{r.id, recentStart}) {
		if start >= a.stop {
			continue
		}
		if a.id != r.id {
			stop = min(stop, a.stop)
		}
		// Two chunks are read because all the cuts of the first may be before start.
		var begin int64
		var cuts []byte
		err := s.read(ctx, sqldb.Query{
			SQL: `SELECT stop - length(data), cuts FROM brim.chunks
				WHERE stream = $1 AND stop > $2 AND length(cuts) > 0 ORDER BY stop LIMIT 2`,
			Args: []any{a.id, start}, Dest: []any{&begin, &cuts}, Row: func() { cutAt(begin, cuts) },
		})
		if err != nil {
			return nil, err
		}
		break
	}
	return s.readRange(ctx, r, start, stop)
}
