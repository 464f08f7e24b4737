package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brim/brim/internal/serve/door"
)

func doorFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a file")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRangesAsPeopleWriteThem(t *testing.T) {
	const want = "[192.0.2.0/24 2001:db8::/32 198.51.100.7/32]"
	for _, list := range [][]string{
		{"192.0.2.0/24", " 2001:DB8::/32", "", "198.51.100.7"},
		{"::ffff:192.0.2.9/120 2001:db8::/32 ::ffff:198.51.100.7"},
		{"@" + doorFile(t, "\ufeff# Monitors\r\n\r\n192.0.2.0/24 # first\r\n\t2001:db8::/32, 198.51.100.7")},
		{"@" + doorFile(t, "\xff\xfe"+strings.Join(strings.Split("192.0.2.0/24", ""), "\x00")+"\x00"), "2001:db8::/32", "198.51.100.7"},
		{"@" + doorFile(t, "# Monitors\r192.0.2.0/24\r2001:db8::/32\r198.51.100.7\r")},
		{"@" + doorFile(t, `{"creationTime": "2026-01-01", "prefixes": [{"ipv4Prefix": "192.0.2.0\/24"}, {"ipv6Prefix": "2001:db8::/32"}]}`), "198.51.100.7"},
	} {
		config, err := doorFlags{AheadRange: list}.config()
		if got := fmt.Sprint(config.AheadRanges); got != want || err != nil {
			t.Errorf("%q: got %s, %v", list, got, err)
		}
	}
}

func TestRateLimitForms(t *testing.T) {
	for text, want := range map[string]door.Rate{
		"":             {},
		"20":           {Requests: 20, Period: time.Second},
		"600 / Minute": {Requests: 600, Period: time.Minute},
		"50/10s":       {Requests: 50, Period: 10 * time.Second},
	} {
		if got, err := door.ParseRate(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestAddressFlagsOverridePlatform(t *testing.T) {
	t.Setenv("FLY_APP_NAME", "site")
	for want, flags := range map[string]doorFlags{
		"Fly's Fly-Client-Ip when the peer is a loopback":  {},
		"Cf-Connecting-Ip when the peer is 192.0.2.0/24; ": {AddressHeader: "CF-Connecting-IP", TrustedEdge: []string{"192.0.2.0/24"}},
		"link-local address or 192.0.2.1/32; ":             {TrustedEdge: []string{"private", "192.0.2.1"}},
		"is Google's balancer; ":                           {TrustedEdge: []string{"Google"}},
		"the socket; forwarded headers are ignored":        {TrustedEdge: []string{"none"}},
	} {
		if config, err := flags.config(); !strings.Contains(config.Address.String(), want) || err != nil {
			t.Errorf("%+v: got %q, %v", flags, config.Address, err)
		}
	}
}

func TestBadDoorFlags(t *testing.T) {
	for want, flags := range map[string]doorFlags{
		`--trusted-edge: "10.0.0.0/33" is not an address`: {TrustedEdge: []string{"10.0.0.0/33"}},
		`"Monitors" is not an address`:                    {AheadRange: []string{"@" + doorFile(t, "Monitors\n192.0.2.1")}},
		"has no ranges":                                   {AheadRange: []string{"@" + doorFile(t, `{"hooks": []}`)}},
		"unexpected end of JSON":                          {AheadRange: []string{"@" + doorFile(t, `{"prefixes": [{"ipv4Prefix": "192.0.2.0/24"},`)}},
		"--address-header: cannot read":                   {AddressHeader: "forwarded"},
		`--rate-limit: "-1/s" is not a rate`:              {RateLimit: "-1/s"},
		`--rate-limit: "5/0s" is not a rate`:              {RateLimit: "5/0s"},
		`--ahead-path: "hooks" is not a path`:             {AheadPath: []string{"hooks"}},
		`--ahead-path: "/*/hook" is not a path`:           {AheadPath: []string{"/*/hook"}},
		"give the name alone":                             {AheadCookie: []string{"session=1"}},
		"is not UTF-8":                                    {WaitingPage: doorFile(t, "caf\xe9")},
		"is empty":                                        {WaitingPage: doorFile(t, "\n")},
		"is over 256 KiB":                                 {WaitingPage: doorFile(t, strings.Repeat("x", door.MaxPage+1))},
		"no such file":                                    {WaitingPage: "missing.html"},
	} {
		if _, err := flags.config(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
