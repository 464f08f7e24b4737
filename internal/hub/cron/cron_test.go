package cron

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, text, zone string) *Schedule {
	t.Helper()
	s, err := Parse(text, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestNextRuns(t *testing.T) {
	const layout = "01-02T15:04:05Z07:00"
	for _, c := range []struct{ why, text, zone, after, want string }{
		{"UTC is the default", "30 9 * * mon-fri", "", "2027-01-08T09:30:00Z", "01-11T09:30:00Z 01-12T09:30:00Z"},
		{"either day will do", "0 0 5 * 7", "", "2027-01-01T00:00:00Z", "01-03T00:00:00Z 01-05T00:00:00Z"},
		{"the last day", "0 0 L * *", "", "2028-02-01T00:00:00Z", "02-29T00:00:00Z 03-31T00:00:00Z"},
		{"seconds come first", "*/20 * * * * *", "", "2027-01-01T00:00:20.5Z", "01-01T00:00:40Z 01-01T00:01:00Z"},
		{"an interval may be in any unit", "@every 1.5m", "", "2027-01-01T00:00:10Z", "01-01T00:01:30Z"},
		{"an interval has a fixed start", "@every 90s", "", "2027-01-01T00:00:10Z", "01-01T00:01:30Z 01-01T00:03:00Z"},
		{"the text names the zone", "CRON_TZ=Asia/Tokyo @daily", "", "2027-01-01T00:00:00Z", "01-02T00:00:00+09:00"},
		{"a skipped time runs at the change", "30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "03-28T03:00:00+02:00 03-29T02:30:00+02:00"},
		{"skipped times run once", "0,30 2,3 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "03-28T03:00:00+02:00 03-28T03:30:00+02:00"},
		{"a skipped midnight", "@daily", "America/Santiago", "2024-09-07T12:00:00Z", "09-08T01:00:00-03:00 09-09T00:00:00-03:00"},
		{"half an hour is skipped", "15 2 * * *", "Australia/Lord_Howe", "2024-10-05T00:00:00Z", "10-06T02:30:00+11:00 10-07T02:15:00+11:00"},
		{"a repeated time runs once", "30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", "10-31T02:30:00+02:00 11-01T02:30:00+01:00"},
		{"not even if declared between", "30 2 * * *", "Europe/Berlin", "2027-10-31T01:10:00Z", "11-01T02:30:00+01:00"},
		{"every hour is every real hour", "30 * * * *", "Europe/Berlin", "2027-10-31T00:00:00Z", "10-31T02:30:00+02:00 10-31T02:30:00+01:00 10-31T03:30:00+01:00"},
		{"and no other", "30 * * * *", "Europe/Berlin", "2027-03-28T00:00:00Z", "03-28T01:30:00+01:00 03-28T03:30:00+02:00"},
		{"the end of a leap year", "0 12 * * *", "Europe/Berlin", "2040-12-30T12:00:00Z", "12-31T12:00:00+01:00 01-01T12:00:00+01:00"},
	} {
		s := mustParse(t, c.text, c.zone)
		at, _ := time.Parse(time.RFC3339, c.after)
		var got []string
		for range strings.FieldsSeq(c.want) {
			at = s.Next(at)
			got = append(got, at.In(s.Zone()).Format(layout))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", c.why, got, c.want)
		}
	}
}

func TestADailyScheduleRunsOnceOnEachDayInAnyZone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, zone := range []string{"America/New_York", "America/Havana", "Africa/Casablanca", "Australia/Lord_Howe", "Europe/Dublin", "Antarctica/Troll"} {
		for hour := range 4 {
			s := mustParse(t, time.Date(0, 1, 1, hour, random.IntN(60), 0, 0, time.UTC).Format("4 15 * * *"), zone)
			day := time.Date(2027+random.IntN(30), 1, 10, 12, 0, 0, 0, s.Zone())
			for at, n := day, 0; n < 2*366; n++ {
				at, day = s.Next(at), day.AddDate(0, 0, 1)
				if got, want := at.In(s.Zone()).Format(time.DateOnly), day.Format(time.DateOnly); got != want {
					t.Fatalf("in %s, the run for %s is at %s", zone, want, at.In(s.Zone()))
				}
			}
		}
	}
}

func TestBadSchedulesAreRefused(t *testing.T) {
	for _, c := range []struct{ text, zone, want string }{
		{"", "", "is not a schedule"}, {"* * *", "", "is not a schedule"}, {"61 * * * *", "", "is not a schedule"},
		{"@every 10ms", "", "is not a schedule"}, {"0 0 30 2 *", "", "no time that will ever come"}, {"@triggered", "", "no time that will ever come"},
		{"@every 1500ms", "", `not whole seconds; write it like "@every 2s"`}, {"TZ=UTC @every 1h0.1s", "", "not whole seconds"},
		{"@daily", "Berlin", "is not a time zone"}, {"@daily", "Local", "is not a time zone"}, {"TZ=UTC @daily", "UTC", "twice"},
	} {
		if _, err := Parse(c.text, c.zone); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q in %q: got %v, want %s", c.text, c.zone, err, c.want)
		}
	}
}

func FuzzAnyScheduleThatParsesMovesOn(f *testing.F) {
	for _, text := range []string{"*/5 1-3 L * fri#2", "TZ= TZ=Europe/Berlin 0 0 2 29 2 *", "@every 1h"} {
		f.Add(text, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		if s, err := Parse(text, ""); err == nil {
			if at := time.Unix(int64(seconds), 0); !s.Next(at).After(at) {
				t.Errorf("after %s comes %s", at, s.Next(at))
			}
		}
	})
}
