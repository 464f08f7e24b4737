package queue_test

import (
	"bytes"
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/brim/brim/queue"
)

func ExampleWorker() {
	client, err := queue.NewClient(queue.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// A signal starts the drain.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	worker := &queue.Worker{
		Client:  client,
		Queue:   "shout",
		Timeout: time.Minute,
		Handler: func(_ context.Context, t *queue.Task) error {
			_, err := t.Write(bytes.ToUpper(t.Payload))
			return err
		},
	}
	if err := worker.Run(ctx); err != nil {
		log.Print(err)
	}
}
