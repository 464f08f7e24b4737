package serve

import (
	"fmt"
	"os"
	"strings"

	"github.com/brim/brim/cgroup"
	"github.com/brim/brim/internal/serve/nextjs"
	"github.com/brim/brim/internal/serve/supervise"
)

// nextCacheVariable overrules brim's guess at whether the app is Next.js. The preload names it too.
const nextCacheVariable = "BRIM_NEXT_CACHE"

// shareNextCache sets config up so that no worker serves a page that another has
// revalidated: by a preload, or else by running one worker.
func (s *server) shareNextCache(config *Config, limits cgroup.Limits) error {
	setting := strings.ToLower(strings.TrimSpace(os.Getenv(nextCacheVariable)))
	if setting != "" && setting != "on" && setting != "off" {
		return fmt.Errorf("%s is %q; set it to on or off", nextCacheVariable, setting)
	}
	plan := supervise.NewPlan(limits, config.Overrides)
	if setting == "off" || s.preload != nil || plan.MaxWorkers == 1 && !plan.Background {
		return nil
	}
	app := nextjs.Inspect(config.Workers.Command, config.Workers.Dir)
	if setting == "on" {
		app.Next = nextjs.Likely
	}
	if app.Next == nextjs.Unlikely {
		return nil
	}
	preload, err := app.Install()
	switch {
	case err == nil:
		s.preload, config.Workers.NodePreload = preload, preload.Script()
	case app.Next == nextjs.Likely:
		config.Overrides.Workers = 1
		s.log.Warn("running one worker, since Next's cache cannot be shared; if the app never revalidates, set "+
			nextCacheVariable+"=off to run them all", "error", err)
	}
	return nil
}

// removePreload is for when the workers have ended.
func (s *server) removePreload() {
	if s.preload == nil {
		return
	}
	if err := s.preload.Remove(); err != nil {
		s.log.Warn("cannot remove Next's shared cache", "error", err)
	}
}
