package queue_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/brim/brim/internal/testkit"
	"github.com/brim/brim/queue"
)

func TestAHandlerThatEndsItsGoroutineFailsItsAttempt(t *testing.T) {
	s := newWorkshop(t)
	ids := s.enqueue(2, queue.NewJob{MaxAttempts: 1})
	stop := s.start(1, &queue.Worker{Handler: func(_ context.Context, task *queue.Task) error {
		if task.ID == ids[0] {
			runtime.Goexit()
		}
		return nil
	}})
	if j := s.await(ids[0]); j.State != queue.Failed || !strings.Contains(j.Error, "Goexit") {
		t.Errorf("the first job is %s, with the error %q", j.State, j.Error)
	}
	if j := s.await(ids[1]); j.State != queue.Done {
		t.Errorf("the next job is %s", j.State)
	}
	s.check(stop())
}

func TestAHandlersContextEndsBeforeItsOutputIsDurable(t *testing.T) {
	s, link := newWorkshop(t), &link{}
	id := s.enqueue(1, queue.NewJob{})[0]
	ended := make(chan struct{})
	stop := s.start(1, &queue.Worker{
		Client: s.connect(queue.Config{Transport: link, RetryFor: 2 * testkit.Patience}), Lease: 10 * testkit.Patience,
		Handler: func(ctx context.Context, task *queue.Task) error {
			context.AfterFunc(ctx, func() { close(ended) })
			link.down.Store(true)
			_, err := task.Write([]byte("hello"))
			for link.refused.Load() == 0 && ctx.Err() == nil { // until the output is on its way
				time.Sleep(time.Millisecond)
			}
			return err
		},
	})
	select {
	case <-ended:
	case <-time.After(testkit.Patience):
		t.Error("the context outlived its handler")
	}
	link.down.Store(false)
	if j := s.await(id); j.State != queue.Done || s.output(j) != "hello" {
		t.Errorf("the job is %s, with the output %q", j.State, s.output(j))
	}
	s.check(stop())
}
