package dispatch

import (
	"testing"
	"testing/synctest"
	"time"
)

// idleWorker answers every knock at once.
type idleWorker struct{}

func (idleWorker) CPU() time.Duration { return 0 }
func (idleWorker) Knock() bool        { return true }

func TestAHigherCeilingStartsAWaitingRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := New(Config{MaxInflight: 1})
		d.Add(0, idleWorker{}, nil)
		(<-acquireLater(t, d)).Sent()
		second := acquireLater(t, d)
		if len(second) != 0 {
			t.Fatal("a second request started under a ceiling of one")
		}
		d.Resize(2, false, 8)
		synctest.Wait()
		if len(second) != 1 {
			t.Error("the second request is still waiting")
		}
	})
}
