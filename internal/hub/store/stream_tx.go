package store

import (
	"slices"

	"github.com/brim/brim/internal/hub/memory"
	"github.com/brim/brim/internal/hub/store/sqldb"
)

const (
	// maxRecent is how many bytes a stream's row holds before they move to a
	// chunk. More would mean fewer chunks, but more to rewrite on each append.
	maxRecent = 512
	// maxChunk bounds what a read fetches beyond what it returns.
	maxChunk = 64 << 10
	// The rows that the committer keeps between groups take at most maxRemembered bytes,
	// and at most one part in rememberedShare of the memory.
	maxRemembered   = 48 << 20
	rememberedShare = 24
	// rememberedRow is about what such a row takes beside its name and its lists.
	rememberedRow = 3 * maxRecent
)

// change records what a group has done to a stream's row.
type change uint8

const (
	changedTail change = 1 << iota
	changedLife        // forks, deadline, failure or origins
	created
	forked // so its recent bytes must go to a chunk, where the fork will look
	removed
)

var (
	insertStream = sqldb.Insert("streams", "id", "name:text", "content_type:text", "created_at", "ttl", "expires_at:text",
		"source:text", "lineage:bytes", "forks", "deadline",
		"version", "state", "tail", "writer_seq:bytes", "producer:text", "producer_epoch", "producer_seq", "cuts:bytes", "recent:bytes", "failure:text",
		"origins:bytes", "checksum")
	updateStream = sqldb.Update("streams", "id", "forks", "deadline", "failure:text", "origins:bytes", "checksum",
		"version", "state", "tail", "writer_seq:bytes", "producer:text", "producer_epoch", "producer_seq", "cuts:bytes", "recent:bytes")
	// updateTail serves a plain append. It sets no indexed column, so the database
	// has no index to update.
	updateTail = sqldb.Update("streams", "id", "checksum",
		"version", "state", "tail", "writer_seq:bytes", "producer:text", "producer_epoch", "producer_seq", "cuts:bytes", "recent:bytes")
	// updateDamaged leaves the rest of a row as it is, so that it still fails its checksum.
	updateDamaged  = sqldb.Update("streams", "id", "forks", "deadline", "state")
	expectStream   = sqldb.Expect("streams", "id", "version")
	removeStream   = sqldb.Remove("streams", "id")
	insertChunk    = sqldb.Insert("chunks", "stream", "stop", "cuts:bytes", "data:bytes", "checksum")
	upsertProducer = sqldb.Upsert("producers", 2, "stream", "id:text", "epoch", "seq")
	insertTrash    = sqldb.Insert("trash", "stream", "source:text")
)

// streamTx holds the streams that one group has read.
type streamTx struct {
	byName  map[string]*streamRow // nil for a name that no stream has
	unread  []string              // wanted, but not yet fetched
	changed []*streamRow
	grown   []growth // their followers are woken with the news, and not by a topic

	wantedProducers []wantedProducer
	producers       map[producerKey]storedProducer
}

type wantedProducer struct{ stream, id string }

type producerKey struct {
	stream *streamRow
	id     string
}

type storedProducer struct {
	Producer
	changed bool
}

// wantStream, called from plan, locks a stream and has its row read. A job's
// output is covered by its queue's lock instead, which the caller takes.
func (tx *tx) wantStream(name string) {
	if _, wanted := tx.streams.byName[name]; wanted {
		return
	}
	if !isOutput(name) && tx.store.engine.Shared() {
		tx.lock(name)
	}
	// A remembered row can be trusted if no other hub can have changed it, or if the
	// commit will check its version.
	var r *streamRow
	if tx.optimistic || !tx.store.engine.Shared() {
		r = tx.memory.streams[name]
	}
	tx.streams.byName[name] = r
	if r == nil {
		tx.streams.unread = append(tx.streams.unread, name)
	} else if tx.optimistic {
		tx.write(expectStream, r.id, r.version)
	}
}

// streamLoads returns the query for the streams that are wanted and unread.
func (tx *tx) streamLoads() []sqldb.Query {
	names := tx.streams.unread
	if tx.streams.unread = nil; len(names) == 0 {
		return nil
	}
	return []sqldb.Query{selectStreams("name = ANY($1)", func(r *streamRow) { tx.streams.byName[r.name] = r }, names)}
}

// stream returns a row, or nil. A job's output may be wanted as late as apply;
// all that are unread are then fetched together.
func (tx *tx) stream(name string) *streamRow {
	r, wanted := tx.streams.byName[name]
	if r == nil {
		if !wanted {
			tx.wantStream(name)
		}
		_ = tx.read(tx.streamLoads()...)
		r = tx.streams.byName[name]
	}
	return r
}

// loadProducers reads the wanted producers that are not in their stream's row.
func (tx *tx) loadProducers() {
	tx.streams.producers = map[producerKey]storedProducer{}
	var queries []sqldb.Query
	for _, want := range tx.streams.wantedProducers {
		r := tx.streams.byName[want.stream]
		if r == nil || r.producer.ID == "" || r.producer.ID == want.id {
			continue
		}
		p := Producer{ID: want.id}
		queries = append(queries, sqldb.Query{
			SQL:  `SELECT epoch, seq FROM brim.producers WHERE stream = $1 AND id = $2`,
			Args: []any{r.id, p.ID}, Dest: []any{&p.Epoch, &p.Seq},
			Row: func() { tx.streams.producers[producerKey{r, p.ID}] = storedProducer{Producer: p} },
		})
	}
	_ = tx.read(queries...)
}

// producer returns the last request that a stream accepted from a producer.
func (tx *tx) producer(r *streamRow, id string) (last Producer, known bool) {
	if r.producer.ID == id {
		return r.producer, true
	}
	stored, known := tx.streams.producers[producerKey{r, id}]
	return stored.Producer, known
}

// setProducer makes p the producer in the stream's row. The one that it displaces
// moves to the producers table.
func (tx *tx) setProducer(r *streamRow, p Producer) {
	if r.producer.ID != "" && r.producer.ID != p.ID {
		tx.streams.producers[producerKey{r, r.producer.ID}] = storedProducer{r.producer, true}
	}
	r.producer = p
	tx.mark(r, changedTail)
}

// mark notes a change to a row, so that the end of the group writes it.
func (tx *tx) mark(r *streamRow, c change) {
	if r.change == 0 {
		tx.streams.changed = append(tx.streams.changed, r)
	}
	r.change |= c
}

func (tx *tx) addStream(r *streamRow) {
	r.id, r.createdAt = tx.newID(), tx.wall
	tx.streams.byName[r.name] = r
	tx.mark(r, created)
}

func (tx *tx) appendBytes(r *streamRow, data []byte) {
	if len(data) == 0 || r.damaged {
		return
	}
	tx.renewOrigin(r)
	if len(r.recent) == 0 && len(data) > maxRecent {
		// This much goes to chunks before the group ends, so the row will not keep the
		// caller's memory and needs no copy. Clip keeps a later append from writing to it.
		r.recent = slices.Clip(data)
	} else {
		r.recent = append(r.recent, data...)
	}
	r.cuts = appendVarint(r.cuts, int64(len(r.recent)))
	r.tail += int64(len(data))
	tx.mark(r, changedTail)
}

// dropStream deletes a stream if there is one. The sweeper frees its chunks.
func (tx *tx) dropStream(name string) {
	switch r := tx.stream(name); {
	case r == nil:
	case r.forks > 0: // Its forks read its chunks, so it stays until they have gone.
		r.state, r.deadline = streamDeleted, 0
		tx.mark(r, changedTail|changedLife)
	default:
		tx.streams.byName[name] = nil
		tx.mark(r, removed)
	}
}

// flushStreams writes what the group has changed, and remembers the rows of open
// streams for the next group.
func (tx *tx) flushStreams() {
	for key, p := range tx.streams.producers {
		if p.changed && key.stream.change&removed == 0 {
			tx.write(upsertProducer, key.stream.id, p.ID, p.Epoch, p.Seq)
		}
	}
	for _, r := range tx.streams.changed {
		tx.flushStream(r)
		r.change = 0
	}
	m := tx.memory
	if m.streams == nil || m.streamBytes > tx.store.maxRemembered {
		m.streams, m.streamBytes = map[string]*streamRow{}, 0
	}
	for name, r := range tx.streams.byName {
		switch known := m.streams[name]; {
		case r == nil || r.state != streamOpen || r.damaged || tx.jobs.ended[name]:
			delete(m.streams, name)
		case known == nil:
			m.streamBytes += int64(rememberedRow + len(name) + len(r.source) + len(r.lineage) + len(r.origins))
			fallthrough
		case known != r:
			m.streams[name] = r
		}
	}
}

// flushStream writes one row with the smallest shape that covers its changes.
func (tx *tx) flushStream(r *streamRow) {
	if r.onlyGrew() {
		tx.streams.grown = append(tx.streams.grown, growth{r, r.recent})
	} else if r.change&(changedTail|created|removed) != 0 {
		tx.wake(r.name)
	}
	if r.change&removed != 0 {
		if r.change&created == 0 {
			tx.write(removeStream, r.id)
		}
		// The sweeper is needed only if there may be chunks, producers or a source.
		if r.tail > int64(len(r.recent)) || r.producer.ID != "" || r.source != "" || r.damaged {
			tx.write(insertTrash, r.id, r.source)
		}
		return
	}
	if r.damaged {
		tx.write(updateDamaged, r.id, r.forks, r.deadline, r.state)
		return
	}
	if len(r.recent) > maxRecent || r.change&forked != 0 {
		tx.moveToChunks(r)
	}
	r.version++
	p, sum := r.producer, r.checksum()
	switch {
	case r.change&created != 0:
		tx.write(insertStream, r.id, r.name, r.contentType, r.createdAt, r.ttl, r.expiresAt, r.source, r.lineage,
			r.forks, r.deadline, r.version, r.state, r.tail, r.writerSeq, p.ID, p.Epoch, p.Seq, r.cuts, r.recent, r.failure, r.origins, sum)
	case r.change&changedLife != 0:
		tx.write(updateStream, r.id, r.forks, r.deadline, r.failure, r.origins, sum,
			r.version, r.state, r.tail, r.writerSeq, p.ID, p.Epoch, p.Seq, r.cuts, r.recent)
	default:
		tx.write(updateTail, r.id, sum, r.version, r.state, r.tail, r.writerSeq, p.ID, p.Epoch, p.Seq, r.cuts, r.recent)
	}
}

// onlyGrew reports whether all that a follower need learn of the group is in the row, and
// is little. The follower of a stream that can expire needs the time as well.
func (r *streamRow) onlyGrew() bool {
	return r.change&^created == changedTail && r.state == streamOpen && r.deadline == 0 && !r.damaged && len(r.recent) <= memory.Free
}

// moveToChunks moves a row's recent bytes to chunks.
func (tx *tx) moveToChunks(r *streamRow) {
	cuts, size := varints(r.cuts), int64(len(r.recent))
	for start := int64(0); start < size; start += maxChunk {
		stop := min(start+maxChunk, size)
		var own []byte // the cuts that fall in this chunk, counted from its start
		for ; len(cuts) > 0 && cuts[0] <= stop; cuts = cuts[1:] {
			own = appendVarint(own, cuts[0]-start)
		}
		end, data := r.tail-size+stop, r.recent[start:stop]
		tx.write(insertChunk, r.id, end, own, data, chunkChecksum(r.id, end, own, data))
	}
	r.recent, r.cuts = nil, nil
}
