package stream_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"

	"github.com/brim/brim/internal/hub"
	"github.com/brim/brim/stream"
)

func Example() {
	ctx := context.Background()
	config, stop := startHub()
	defer stop()
	client, err := stream.NewClient(config) // stream.Config{} finds a local `brim hub`.
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	w, err := client.NewWriter(ctx, "chat/42", stream.WriterOptions{ContentType: "text/plain"})
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for _, token := range []string{"Hello", ", ", "world"} {
			fmt.Fprint(w, token) // It does not wait for the hub. Close reports any failure.
		}
		if err := w.Close(); err != nil {
			log.Fatal(err)
		}
	}()

	if _, err := io.Copy(os.Stdout, client.NewReader(ctx, "chat/42", stream.ReaderOptions{Follow: true})); err != nil {
		log.Fatal(err)
	}
	// Output: Hello, world
}

// printSink takes one chunk at a time.
type printSink struct{}

func (printSink) Append(_ context.Context, chunk []byte) error {
	_, err := fmt.Printf("%q\n", chunk)
	return err
}

func (printSink) Close(context.Context) error { return nil }

func ExampleNewWriter() {
	ready := make(chan struct{})
	w := stream.NewWriter(context.Background(), printSink{}, stream.WriterOptions{Ready: ready})
	fmt.Fprint(w, "early")
	fmt.Println("the sink is ready")
	close(ready)
	fmt.Fprint(w, "late")
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// the sink is ready
	// "early"
	// "late"
}

// startHub stands in for `brim hub`.
func startHub() (config stream.Config, stop func()) {
	dir, err := os.MkdirTemp("", "hub")
	if err != nil {
		log.Fatal(err)
	}
	h, err := hub.StartLocal(context.Background(), dir, slog.New(slog.DiscardHandler))
	if err != nil {
		log.Fatal(err)
	}
	return stream.Config{Hubs: []string{h.URL}, Token: h.Token}, func() {
		h.Close()
		os.RemoveAll(dir)
	}
}
