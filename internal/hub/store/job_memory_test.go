package store

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/brim/brim/internal/hub/wire"
)

// checkRemembered compares each running job that the committer remembers with its stored
// row, and returns how many there are.
func (q queueTest) checkRemembered() (count int) {
	q.Helper()
	q.ok(q.s.commit(q.Context(), funcOp{do: func(tx *tx) error {
		var size int64
		for name, remembered := range tx.memory.running.rows {
			var stored *jobRow
			if err := tx.read(selectByID(name.queue, []int64{name.id}, func(r *jobRow) { stored = r })); err != nil {
				return err
			}
			if !reflect.DeepEqual(remembered, stored) {
				q.Errorf("remembered %+v, but stored %+v", remembered, stored)
			}
			size += remembered.heldBytes()
		}
		if count = len(tx.memory.running.rows); size != tx.memory.running.bytes {
			q.Errorf("the remembered jobs take %d bytes, and are counted as %d", size, tx.memory.running.bytes)
		}
		return nil
	}}, 0))
	return count
}

func TestAJobIsRememberedOnlyWhileItRuns(t *testing.T) {
	testQueue(t, Config{}, func(q queueTest) {
		remembers := func(want int) {
			q.Helper()
			if q.s.engine.Shared() {
				want = 0
			}
			if got := q.checkRemembered(); got != want {
				q.Fatalf("%d jobs are remembered, want %d", got, want)
			}
		}
		q.enqueue(wire.New{Key: "a"}, wire.New{Payload: bytes.Repeat([]byte("x"), 2*smallPayload)}, wire.New{}, wire.New{})
		jobs := q.claim("", 4)
		remembers(4)
		q.enqueue(wire.New{Key: "a"}) // This changes a running job that it finds by its key.
		q.renew(jobs[1])
		remembers(4)

		q.finish(jobs[1], wire.Result{Outcome: wire.Succeed})
		_, err := q.s.Cancel(q.Context(), "q", "", wire.Selection{IDs: []int64{jobs[2].ID}})
		q.ok(err)
		_, err = q.s.DeleteJobs(q.Context(), "q", "", wire.Selection{IDs: []int64{jobs[3].ID}})
		q.ok(err)
		remembers(1)
		q.want([]bool{q.renew(jobs[0]), q.renew(jobs[1]), q.renew(jobs[2]), q.renew(jobs[3])}, "[true false false false]")
	})
}

func TestRunningJobsAreRememberedWithinALimit(t *testing.T) {
	var running runningJobs
	const limit = 3 * rowOverhead
	for id := range int64(5) {
		running.note("q", &jobRow{id: id, state: stateRunning}, limit)
	}
	if len(running.rows) != 3 || running.bytes != limit {
		t.Fatalf("%d jobs are remembered in %d bytes, want 3 in %d", len(running.rows), running.bytes, limit)
	}
}
