package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/internal/work/jobs"
	"github.com/brim/brim/queue"
)

// jobsCmd takes its action after the queue, and not as a subcommand, so that a
// queue can have any name, even "list".
type jobsCmd struct {
	Queue  string   `arg:"" optional:"" help:"The queue. Without one, counts the jobs of every queue."`
	Action string   `arg:"" optional:"" default:"list" choices:"list,failures,count,output,wait,cancel,retry,delete,pause,resume,limit" help:"One of the actions above."`
	IDs    []string `arg:"" optional:"" name:"id" help:"The jobs to act on."`

	Hub   hubFlags    `embed:""`
	JSON  bool        `help:"Print one JSON object a line."`
	State queue.State `choices:"ready,delayed,retrying,running,done,failed,cancelled" help:"With list, cancel, retry and delete: every job that is ready, delayed, retrying, running, done, failed or cancelled. delete ignores the variable."`
	// These have no variables, so that nothing meant for brim work can delete or limit a queue.
	All         bool       `env:"-" help:"With delete: the whole queue, with its schedules and limits."`
	Tenant      string     `env:"-" placeholder:"NAME" help:"With limit: this tenant in place of the queue. * is each tenant that has no limit of its own."`
	Concurrency *int       `env:"-" placeholder:"N" help:"With limit: how many jobs may run at once, across all workers. 0 is no bound."`
	Rate        *jobs.Rate `env:"-" placeholder:"N/DURATION" help:"With limit: how many jobs may start in any such period, as in 10/s or 500/15m. 0 is no bound."`

	ids []int64
}

func (c *jobsCmd) Help() string {
	return `The actions:

  brim jobs QUEUE [list [ID…]]           list jobs
  brim jobs QUEUE failures               list the newest that failed
  brim jobs QUEUE count                  count them by state
  brim jobs QUEUE output ID…             wait for jobs and print their output
  brim jobs QUEUE wait [ID…]             wait, and fail unless they are done
  brim jobs QUEUE cancel ID…             or --state ready, say
  brim jobs QUEUE retry ID…              or --state failed, say
  brim jobs QUEUE delete ID…             with their output; or --state, or --all
  brim jobs QUEUE pause, resume          stop and restart claims
  brim jobs QUEUE limit                  list its limits
  brim jobs QUEUE limit --rate 10/s      or --concurrency; for the queue or a --tenant`
}

func (c *jobsCmd) Validate(parsed *kong.Context) error {
	if !jobs.IsAction(c.Action) {
		return fmt.Errorf("%q is not an action; write brim jobs QUEUE ACTION, with list, failures, count, output, wait, cancel, retry, delete, pause, resume or limit", c.Action)
	}
	for _, text := range c.IDs {
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil || id < 1 {
			return fmt.Errorf("%q is not a job's id; brim jobs %s lists them", text, c.Queue)
		}
		c.ids = append(c.ids, id)
	}
	is := func(actions ...string) bool { return slices.Contains(actions, c.Action) }
	named := len(c.ids) > 0
	// BRIM_STATE may have been set for another use, so it never chooses what to delete.
	if !onCommandLine(parsed, "state") && (named || !is("list", "cancel", "retry")) {
		c.State = ""
	}
	switch {
	case named && is("failures", "count", "pause", "resume", "limit"):
		return fmt.Errorf("%s acts on the whole queue, and takes no ids", c.Action)
	case c.State != "" && (named || !is("list", "cancel", "retry", "delete")):
		return errors.New("--state takes the place of ids, with list, cancel, retry or delete")
	case c.All && (named || c.State != "" || !is("delete")):
		return errors.New("--all takes the place of ids or --state, with delete")
	case c.limit().Changes() && !is("limit"):
		return errors.New("--concurrency and --rate go with limit, as in brim jobs QUEUE limit --concurrency 5")
	case c.Tenant != "" && !c.limit().Changes():
		return errors.New("--tenant goes with limit, and with --concurrency or --rate")
	case !named && c.State == "" && !c.All && is("delete"):
		return errors.New("name the jobs to delete, by id or with --state, or add --all to delete the queue")
	case !named && c.State == "" && is("cancel", "retry"):
		return fmt.Errorf("name the jobs to %s, by id or with --state", c.Action)
	case !named && is("output"):
		return errors.New("name the jobs whose output to print")
	case c.State != "":
		return wire.CheckState(wire.State(c.State))
	}
	return nil
}

func (c *jobsCmd) limit() jobs.LimitChange {
	return jobs.LimitChange{Tenant: c.Tenant, Concurrency: c.Concurrency, Rate: c.Rate}
}

func (c *jobsCmd) Run(ctx context.Context) error {
	if c.Queue == "" {
		c.Action = "count"
	}
	request := jobs.Request{Action: c.Action, Queue: c.Queue, IDs: c.ids, State: c.State, JSON: c.JSON, Limit: c.limit()}
	return c.Hub.withQueueClient(func(client *queue.Client) error { return jobs.Do(ctx, client, request) })
}
