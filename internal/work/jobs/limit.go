package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/brim/brim/internal/hub/wire"
	"github.com/brim/brim/queue"
)

// Rate is a number of jobs in a period.
type Rate struct {
	Jobs int
	Per  time.Duration
}

// UnmarshalText takes a form such as 10/s or 500/15m, or 0.
func (r *Rate) UnmarshalText(text []byte) (err error) {
	jobs, per, _ := strings.Cut(string(text), "/")
	if r.Jobs, err = strconv.Atoi(jobs); err == nil && r.Jobs != 0 {
		if r.Per, err = time.ParseDuration(per); err != nil {
			r.Per, err = time.ParseDuration("1" + per)
		}
	}
	if err != nil || r.Jobs != 0 && r.Per <= 0 {
		return fmt.Errorf("%q is not a rate; write it like 10/s or 500/15m", text)
	}
	return nil
}

// LimitChange changes the limit of a queue or a tenant. What is nil stays as it is.
type LimitChange struct {
	Tenant      string
	Concurrency *int
	Rate        *Rate
}

// Changes reports whether there is anything to change.
func (c LimitChange) Changes() bool { return c.Concurrency != nil || c.Rate != nil }

// appliedTo returns the changed limit. A tenant with none of its own starts from the
// limit for each tenant, which is what has applied to it so far.
func (c LimitChange) appliedTo(limits []queue.Limit) (limit queue.Limit) {
	for _, l := range limits {
		if l.Tenant == c.Tenant {
			limit = l
			break
		}
		if l.Tenant == queue.EachTenant && c.Tenant != "" {
			limit = l
		}
	}
	limit.Tenant = c.Tenant
	if c.Concurrency != nil {
		limit.Concurrency = *c.Concurrency
	}
	if c.Rate != nil {
		limit.Rate, limit.Per = c.Rate.Jobs, c.Rate.Per
	}
	return limit
}

// limit makes the request's change, if it has one, and prints the queue's limits.
func (a *action) limit(ctx context.Context) error {
	limits, err := a.client.Limits(ctx, a.Queue)
	// A change of both bounds needs nothing from the old limit, so it can mend a damaged one.
	setsBoth := a.Limit.Concurrency != nil && a.Limit.Rate != nil
	if setsBoth || a.Limit.Changes() && err == nil {
		if err = a.client.SetLimit(ctx, a.Queue, a.Limit.appliedTo(limits)); err == nil {
			limits, err = a.client.Limits(ctx, a.Queue)
		}
	}
	if err != nil {
		return err
	}
	return a.printLimits(limits)
}

func (a *action) printLimits(limits []queue.Limit) error {
	if a.JSON {
		for _, l := range limits {
			line := wire.Limit{Tenant: l.Tenant, Concurrency: l.Concurrency, Rate: l.Rate, Per: wire.Duration(l.Per)}
			if err := json.NewEncoder(a.out).Encode(line); err != nil {
				return err
			}
		}
		return nil
	}
	if len(limits) == 0 {
		fmt.Fprintf(os.Stderr, "%s has no limits\n", a.Queue)
		return nil
	}
	table := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FOR\tCONCURRENCY\tRATE")
	for _, l := range limits {
		whom, concurrency, rate := "the tenant "+strconv.Quote(l.Tenant), "-", "-"
		switch l.Tenant {
		case "":
			whom = "the queue"
		case queue.EachTenant:
			whom = "each tenant"
		}
		if l.Concurrency > 0 {
			concurrency = strconv.Itoa(l.Concurrency)
		}
		if l.Rate > 0 {
			rate = fmt.Sprintf("%d/%s", l.Rate, l.Per)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", whom, concurrency, rate)
	}
	return table.Flush()
}
