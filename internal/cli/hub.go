package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/brim/brim/internal/hub"
	"github.com/brim/brim/internal/hub/daemon"
	"github.com/brim/brim/internal/hub/store"
)

type hubCmd struct {
	Listen          string        `default:"127.0.0.1:4437" placeholder:"ADDR" help:"Address to listen on (default ${default}). Any but loopback needs --token."`
	Store           string        `placeholder:"DIR|URL" help:"A directory for SQLite, or a postgres:// URL (default: brim/hub in your data directory)."`
	NotifyURL       string        `placeholder:"URL" help:"With --store behind a pooler such as PgBouncer: a direct postgres:// URL on which to hear of other hubs' commits at once."`
	Token           string        `help:"The bearer token that allows everything. Without one, only this user and root may call. Prefer the variable, since other users can see flags."`
	AllowOrigin     []string      `placeholder:"ORIGIN" help:"Let pages from this origin, such as https://app.example.com, use the hub. * admits all."`
	LongPollTimeout time.Duration `default:"20s" help:"How long a long poll waits for data."`
	JobRetention    time.Duration `default:"24h" help:"How long a done or cancelled job and its output stay. Failed jobs stay until they are retried or deleted."`
	KeepSize        byteSize      `default:"1GiB" placeholder:"SIZE" help:"How much output each queue may keep until it is replaced, such as prerendered pages (default ${default})."`
	Memory          byteSize      `env:"BRIM_HUB_MEMORY" placeholder:"SIZE" help:"How much memory the hub may use (default: the container's limit, or else half of the machine's)."`

	AccessLog bool       `group:"Monitoring" help:"Log each request, with its status and time."`
	Admin     adminFlags `embed:"" group:"Monitoring"`
}

const leastHubMemory = 64 << 20

func (c *hubCmd) Validate() (err error) {
	if c.LongPollTimeout <= 0 {
		return errors.New("--long-poll-timeout must be more than zero")
	}
	if c.Memory != 0 && c.Memory < leastHubMemory {
		return errors.New("--memory must be at least 64MiB; write it with its unit")
	}
	if c.JobRetention <= 0 {
		return errors.New("--job-retention must be more than zero")
	}
	if c.Token = strings.TrimSpace(c.Token); strings.ContainsFunc(c.Token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return errors.New("--token must be printable ASCII, to fit in a header")
	}
	for i, origin := range c.AllowOrigin {
		if c.AllowOrigin[i], err = hub.ParseOrigin(origin); err != nil {
			return fmt.Errorf("--allow-origin: %w", err)
		}
	}
	return nil
}

func (c *hubCmd) Run(ctx context.Context, log *slog.Logger) error {
	location, err := storeLocation(c.Store)
	if err != nil {
		return err
	}
	config := daemon.Config{
		Listen: c.Listen,
		Store:  store.Config{Location: location, NotifyURL: c.NotifyURL, JobRetention: c.JobRetention, KeepBytes: int64(c.KeepSize)},
		Server: hub.Config{Token: c.Token, Memory: int64(c.Memory), AllowOrigins: c.AllowOrigin, LongPollTimeout: c.LongPollTimeout},
		Ops:    c.Admin.config("hub", log),
	}
	config.Ops.AccessLog = c.AccessLog
	return daemon.Run(ctx, config)
}

// storeLocation returns the flag's value, or else the default store of brim hub.
func storeLocation(flag string) (string, error) {
	if flag != "" {
		return flag, nil
	}
	return hub.DefaultStore("hub")
}
