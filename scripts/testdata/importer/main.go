// Command importer uses the four public packages from a module of its own. Its
// argument is a hub's URL.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/brim/brim/admission"
	"github.com/brim/brim/cgroup"
	"github.com/brim/brim/queue"
	"github.com/brim/brim/stream"
)

func main() {
	ctx := context.Background()
	cpus := must(cgroup.Self()).Limits().CPUs
	must(admission.New(admission.Config{})).Close()

	client := must(queue.NewClient(queue.Config{Hubs: os.Args[1:]}))
	id := must(client.Enqueue(ctx, "shout", queue.NewJob{Payload: []byte("hello")}))[0].ID
	worker := &queue.Worker{Client: client, Queue: "shout", Handler: func(_ context.Context, t *queue.Task) error {
		_, err := t.Write(bytes.ToUpper(t.Payload))
		return err
	}}
	go func() { log.Fatal(worker.Run(ctx)) }()
	job := must(client.Await(ctx, "shout", id))

	streams := must(stream.NewClient(stream.Config{Hubs: os.Args[1:]}))
	output := must(io.ReadAll(streams.NewReader(ctx, job.Output, stream.ReaderOptions{})))
	fmt.Printf("job %d says %s on %g CPUs\n", id, output, cpus)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
