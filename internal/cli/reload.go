package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brim/brim/internal/ops/control"
	"github.com/brim/brim/internal/sys/terminal"
)

type reloadCmd struct {
	Pid     string     `arg:"" optional:"" help:"The process id of the brim serve to reload, if several are running."`
	Sockets runDirFlag `embed:""`
}

func (c *reloadCmd) Help() string {
	return "Waits until the new workers take the requests. If one does not start, the old ones stay, and the exit status is 1."
}

func (c *reloadCmd) Run(ctx context.Context) error { return terminal.SafeError(c.reload(ctx)) }

func (c *reloadCmd) reload(ctx context.Context) error {
	serve, err := control.ChooseServe(c.Sockets.parents(), c.Pid, "brim reload")
	if err != nil {
		return err
	}
	began := time.Now()
	if err := serve.Reload(ctx); ctx.Err() != nil {
		return errors.New("stopped waiting, but the reload goes on; the log of brim serve will say how it went")
	} else if err != nil {
		return err
	}
	_, err = fmt.Printf("Reloaded %s in %v.\n", serve, time.Since(began).Round(100*time.Millisecond))
	return err
}
