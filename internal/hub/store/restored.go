package store

// After a restore, nothing that was given out since the backup may come to name
// something else. The engine notices the restore, and raises the store's id_floor
// above every id that was given out; see sqldb/home.go. From there:
//
//   - New streams and jobs get ids above the floor.
//   - A stream that grows gets a new origin for the offsets past its old tail.
//   - A lease holds the time at which it began; see jobRow.lease.
//   - A link needs its stamp; see link.go.

// newID returns an id that no job of a queue with this name has had.
func (q *queueTx) newID() int64 {
	floor := q.tx.memory.idFloor
	if q.lastID == 0 {
		floor = max(floor, q.lastRetiredID())
	}
	if q.lastID < floor {
		q.skipped, q.lastID = q.skipped+floor-q.lastID, floor
	}
	q.lastID++
	return q.lastID
}

// An origin is in the offsets of a stream's positions after start. A later one is
// larger, so offsets still sort as the positions do.
type origin struct{ id, start int64 }

// allOrigins returns the stream's origins, oldest first. A fork starts with that of
// its oldest ancestor, so that an offset into a source is good in its forks.
func (r *streamRow) allOrigins(all []origin) []origin {
	all = append(all, origin{id: r.id})
	if ancestors := r.ancestors(); len(ancestors) > 0 {
		all[0].id = ancestors[0].id
	}
	for numbers := varints(r.origins); len(numbers) >= 2; numbers = numbers[2:] {
		all = append(all, origin{numbers[0], numbers[1]})
	}
	return all
}

// originAt returns the id of the origin for a position.
func (r *streamRow) originAt(position int64) (id int64) {
	for _, o := range r.allOrigins(make([]origin, 0, 1)) {
		if o.start < position {
			id = o.id
		}
	}
	return id
}

// gave reports whether an offset is in the bytes that this stream has had all along.
func (r *streamRow) gave(o Offset) bool {
	all := r.allOrigins(nil)
	for i := range all {
		if all[i].id == o.Origin {
			return i == len(all)-1 || o.Bytes <= all[i+1].start
		}
	}
	return false
}

func (r *streamRow) addOrigin(o origin) {
	r.origins = appendVarint(appendVarint(r.origins, o.id), o.start)
}

// renewOrigin comes before bytes are added to a stream.
func (tx *tx) renewOrigin(r *streamRow) {
	if floor := tx.memory.idFloor; floor > 0 && r.originAt(r.tail+1) <= floor {
		r.addOrigin(origin{tx.newID(), r.tail})
		tx.mark(r, changedLife)
	}
}
