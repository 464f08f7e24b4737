package cli

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/brim/brim/internal/ops/control"
	"github.com/brim/brim/internal/sys/terminal"
)

type purgeCmd struct {
	Prefix  string     `arg:"" help:"The start of the paths to purge, such as /blog/, or of the URLs, to purge one host. / is everything."`
	Pid     string     `arg:"" optional:"" help:"The process id of the brim serve, if several are running."`
	Sockets runDirFlag `embed:""`
}

func (c *purgeCmd) Run(ctx context.Context) error { return terminal.SafeError(c.purge(ctx)) }

func (c *purgeCmd) purge(ctx context.Context) error {
	where, err := url.Parse(strings.TrimSuffix(c.Prefix, "*"))
	if err != nil || where.Host == "" && !strings.HasPrefix(c.Prefix, "/") {
		return fmt.Errorf("%q is neither a path such as /blog/ nor a URL", c.Prefix)
	}
	serve, err := control.ChooseServe(c.Sockets.parents(), c.Pid, "brim purge "+c.Prefix)
	if err != nil {
		return err
	}
	count, err := serve.Purge(ctx, where.Host, where.RequestURI())
	if err == nil {
		_, err = fmt.Printf("Purged %s from %s.\n", english.Plural(count, "stored reply", "stored replies"), serve)
	}
	return err
}
