// Package command runs a program for each job of a queue.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brim/brim/internal/hub/token"
	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/internal/sys/child"
	"github.com/brim/brim/internal/sys/secrets"
	"github.com/brim/brim/queue"
)

// killAfter is how long a job that must stop has between SIGTERM and SIGKILL.
const killAfter = 2 * time.Second

// Command is a program to run once for each job. It gets the payload on
// standard input, or in place of a Placeholder, and its standard output is the job's output.
type Command struct {
	Args  []string
	Queue string
	// OutputType, if set, is the content type of the jobs' output.
	OutputType string
	// JobToken, if set, is the hub token that every job gets. Otherwise each gets one
	// for its own attempt, made from WorkerToken, if the worker has one.
	JobToken, WorkerToken string
	// Nice is the CPU priority of the job's processes.
	Nice int
	// FatalExits are the exit statuses that no retry would cure.
	FatalExits []int
	// Stderr gets the standard error of all jobs, from many goroutines.
	Stderr io.Writer
}

// Check fails if the program cannot be found, which would fail every job. It warns of
// a Placeholder that would not be replaced.
func (c *Command) Check(log *slog.Logger) error {
	if slices.ContainsFunc(c.Args, hasIdlePlaceholder) {
		log.Warn(Placeholder + ` is replaced only as a whole argument or in --name=` + Placeholder + `, so that it cannot become code; in a script, write: sh -c '… "$1"' -- ` + Placeholder)
	}
	if _, err := exec.LookPath(c.Args[0]); err != nil {
		return fmt.Errorf("cannot run the command: %w; no shell reads it, so write a pipeline as: -- sh -c '…'", err)
	}
	return nil
}

// Handle is a queue.Handler. It returns once the job's whole process tree has
// ended.
func (c *Command) Handle(ctx context.Context, t *queue.Task) error {
	args, stdin, err := c.withPayload(t.Payload)
	if err != nil {
		return queue.Permanent(err)
	}
	if c.OutputType != "" {
		t.SetContentType(c.OutputType)
	}
	env := append(secrets.Environ(),
		"BRIM_JOB_QUEUE="+c.Queue,
		"BRIM_JOB_ID="+strconv.FormatInt(t.ID, 10),
		"BRIM_JOB_ATTEMPT="+strconv.Itoa(t.Attempt),
		"BRIM_JOB_TENANT="+t.Tenant,
		"BRIM_JOB_OUTPUT="+t.Output)
	if token := c.tokenFor(t); token != "" {
		env = append(env, secrets.HubToken+"="+token)
	}
	if t.Trace != "" {
		env = append(env, "TRACEPARENT="+t.Trace)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var stderr child.Excerpt
	cfg := child.Config{
		Args: args, Env: env, Nice: c.Nice, Expendable: true,
		Stdin: stdin, Stdout: stopOnError{t, stop}, Stderr: io.MultiWriter(&stderr, ignoreErrors{c.Stderr}),
	}
	tree, err := child.Start(cfg)
	if err != nil {
		return err
	}

	select {
	case <-tree.Done():
		if err = tree.Wait(); tree.Interrupted() {
			return queue.Postpone(0) // The signal that stops the worker reached the job too.
		}
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), killAfter)
		defer cancel()
		// A job that was cut short has not succeeded, whatever its status.
		_ = tree.Stop(grace)
		err = errors.New("the command was stopped")
	}
	if err == nil {
		return nil
	}
	if said := stderr.Explanation(); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && slices.Contains(c.FatalExits, exit.ExitCode()) {
		return queue.Permanent(err)
	}
	return err
}

func (c *Command) tokenFor(t *queue.Task) string {
	if worker := strings.TrimSpace(c.WorkerToken); c.JobToken == "" && worker != "" {
		return token.ForJob(worker, c.Queue, wire.Held{ID: t.ID, Lease: t.Lease})
	}
	return c.JobToken
}

// ignoreErrors keeps a broken log from failing the job that writes to it.
type ignoreErrors struct{ log io.Writer }

func (w ignoreErrors) Write(p []byte) (int, error) {
	_, _ = w.log.Write(p)
	return len(p), nil
}
