package harness

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
)

// Choice is a flag that picks names from a list, and all of them by default.
type Choice struct {
	All    []string
	picked []string
}

// Only defines the flag -only, which picks among these names.
func Only(usage string, all ...string) *Choice {
	c := &Choice{All: all}
	flag.Var(c, "only", usage)
	return c
}

// Picked returns the names that were picked, in the order given.
func (c *Choice) Picked() []string {
	if c.picked == nil {
		return c.All
	}
	return c.picked
}

// Run runs the loads that were picked, and prints their figures.
func (c *Choice) Run(ctx context.Context, loads map[string]func(context.Context, *Figures) error) error {
	var results Figures
	for _, name := range c.Picked() {
		log.Print(name)
		if err := loads[name](ctx, &results); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	fmt.Print(&results)
	return nil
}

// Has reports whether name was picked.
func (c *Choice) Has(name string) bool {
	return c.picked == nil || slices.Contains(c.picked, name)
}

func (c *Choice) String() string {
	return strings.Join(c.All, ",")
}

// Set picks the names in a list that commas divide.
func (c *Choice) Set(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(c.All, name) {
			return fmt.Errorf("choose from %s", c)
		}
		c.picked = append(c.picked, name)
	}
	return nil
}
