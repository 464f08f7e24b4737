// Package cron says when a schedule is next due.
//
// A library parses the expression and finds the next date and time of day that
// match it, always as if in UTC. This package turns that into an instant in the
// schedule's zone, so that one rule holds however a zone's clocks change:
//
//   - A schedule for every hour goes by the time that really passes. It runs in both
//     of two repeated hours, and makes up for no hour that is skipped.
//   - Any other runs once for each time that it names: at the first of two repeats,
//     and at the moment of the change if the clocks skip that time.
package cron

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // An image may have no zones of its own.

	library "github.com/netresearch/go-cron"
)

// searchYears spans the longest wait for the 29th of February on a given weekday.
const searchYears = 40

var (
	// As in a crontab, a day of the month and a day of the week are alternatives.
	parser = library.MustNewParser(library.SecondOptional | library.Minute | library.Hour | library.Dom | library.Month |
		library.Dow | library.Descriptor | library.Extended | library.DowOrDom).WithMaxSearchYears(searchYears)

	zonePrefix = regexp.MustCompile(`^(?:CRON_)?TZ=(\S*)\s*`)
)

// A Schedule is a set of instants. It is safe for concurrent use.
type Schedule struct {
	// It has either an interval, or times in a zone.
	every time.Duration
	times *library.SpecSchedule
	zone  *time.Location
}

// Parse takes five fields as in a crontab, six with the seconds first, or a form such
// as "@daily" or "@every 90s". zone is a name such as "Europe/Berlin", or empty for
// UTC. The text may name the zone instead, by starting with "CRON_TZ=NAME ".
func Parse(text, zone string) (*Schedule, error) {
	text = strings.TrimSpace(text)
	for prefix := zonePrefix.FindStringSubmatch(text); prefix != nil; prefix = zonePrefix.FindStringSubmatch(text) {
		if zone != "" {
			return nil, errors.New("the schedule names its time zone twice")
		}
		text, zone = text[len(prefix[0]):], prefix[1]
	}
	location, err := time.LoadLocation(cmp.Or(zone, "UTC"))
	if err != nil || location == time.Local { // Hubs need not agree on what is local.
		return nil, fmt.Errorf("%.64q is not a time zone; use a name such as Europe/Berlin or UTC", zone)
	}
	parsed, err := parser.Parse(text)
	if err != nil {
		return nil, fmt.Errorf(`%.64q is not a schedule (%w); write it like "30 9 * * mon-fri", "@daily" or "@every 90s"`, text, err)
	}
	s := &Schedule{zone: location}
	switch parsed := parsed.(type) {
	case library.ConstantDelaySchedule:
		// The library drops a part of a second, and would then run the job too often.
		if given, _ := time.ParseDuration(strings.TrimPrefix(text, "@every ")); given != parsed.Delay {
			return nil, fmt.Errorf(`the interval of %.64q is not whole seconds; write it like "@every %s"`, text, given.Round(time.Second))
		}
		s.every = parsed.Delay
	case *library.SpecSchedule:
		s.times = parsed
	}
	if s.every == 0 && (s.times == nil || s.Next(time.Now()).IsZero()) {
		return nil, fmt.Errorf("the schedule %.64q names no time that will ever come", text)
	}
	return s, nil
}

// Zone returns the zone of the schedule's times.
func (s *Schedule) Zone() *time.Location { return s.zone }

// Next returns the first instant after the given one, or zero if there is none.
func (s *Schedule) Next(after time.Time) time.Time {
	if s.every > 0 {
		// Counting from a fixed time gives the same instants whenever it was declared.
		every := int64(s.every / time.Second)
		return time.Unix((after.Unix()/every+1)*every, 0).UTC()
	}
	// Each turn looks in one period during which the zone's offset stays the same.
	for in := after; ; {
		start, end := in.In(s.zone).ZoneBounds()
		if !end.IsZero() && !end.After(in) {
			end = in.Add(24 * time.Hour) // ZoneBounds ends a leap year a day early.
		}
		from := s.onTheClock(after, in)
		if !start.IsZero() && !s.runsEveryHour() {
			// Going on from where the clock stood before it changed leaves out the times that
			// it repeats, and takes in those that it skips.
			last := start.Add(-time.Second)
			if stood := s.onTheClock(last, last); after.Before(start) || from.Before(stood) {
				from = stood
			}
		}
		match := s.times.Next(from)
		if match.IsZero() {
			return match
		}
		next := match.Add(-s.offset(in))
		if next.Before(start) {
			next = start.UTC()
		}
		if end.IsZero() || next.Before(end) {
			return next
		}
		after, in = end.Add(-time.Second), end
	}
}

func (s *Schedule) runsEveryHour() bool {
	const allHours = 1<<24 - 1
	return s.times.Hour&allHours == allHours
}

func (s *Schedule) offset(at time.Time) time.Duration {
	_, seconds := at.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// onTheClock returns, as a time in UTC, what a clock shows at t if it has the offset
// that the zone has at another time.
func (s *Schedule) onTheClock(t, offsetAt time.Time) time.Time {
	return t.UTC().Add(s.offset(offsetAt))
}
