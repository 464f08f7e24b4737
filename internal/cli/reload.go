package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

type reloadCmd struct {
	Pid     string     `arg:"" optional:"" help:"The process id of the brim serve to reload, if several are running."`
	Sockets runDirFlag `embed:""`
}

func (c *reloadCmd) Help() string {
	return "Waits until the new workers take the requests. If one does not start, the old ones stay, and the exit status is 1."
}

func (c *reloadCmd) Run(ctx context.Context) error { return printableError(c.reload(ctx)) }

func (c *reloadCmd) reload(ctx context.Context) error {
	found, err := c.Sockets.find(cmp.Or(c.Pid, "serve"))
	switch {
	case err != nil:
		return err
	case len(found) > 1:
		return fmt.Errorf("several are running: %s; name one, as in: brim reload %s", nameAll(found), found[0].Pid)
	case found[0].Command != "serve":
		return fmt.Errorf("%s has no workers to reload; restart it instead", found[0])
	}
	began := time.Now()
	if err := found[0].Reload(ctx); ctx.Err() != nil {
		return errors.New("stopped waiting, but the reload goes on; the log of brim serve will say how it went")
	} else if err != nil {
		return err
	}
	_, err = fmt.Printf("Reloaded %s in %v.\n", found[0], time.Since(began).Round(100*time.Millisecond))
	return err
}
