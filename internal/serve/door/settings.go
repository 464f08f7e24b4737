package door

// This file reads the settings as operators write them.

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/brim/brim/internal/sys/bom"
)

// ParseRanges reads addresses, CIDR ranges, @FILE, and the words private,
// google and none.
func ParseRanges(list []string) ([]netip.Prefix, error) {
	var ranges []netip.Prefix
	for _, item := range list {
		switch path, isFile := strings.CutPrefix(item, "@"); {
		case strings.EqualFold(item, "none"):
		case strings.EqualFold(item, "private"):
			ranges = append(ranges, PrivateRanges...)
		case strings.EqualFold(item, "google"):
			ranges = append(ranges, googleBalancer...)
		case isFile:
			listed, err := readRanges(path)
			if err != nil {
				return nil, err
			}
			ranges = append(ranges, listed...)
		default:
			prefix, err := parseRange(item)
			if err != nil {
				return nil, err
			}
			ranges = append(ranges, prefix)
		}
	}
	return ranges, nil
}

func parseRange(s string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(s)
	if addr, notAddr := netip.ParseAddr(s); notAddr == nil {
		prefix, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return prefix, fmt.Errorf("%q is not an address or a range; write it like 192.0.2.7, 192.0.2.0/24 or 2001:db8::/32", s)
	}
	if addr := prefix.Addr(); addr.Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(addr.Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), nil
}

// readRanges reads a list with # comments, or the JSON that Google and Bing
// publish for their crawlers.
func readRanges(path string) ([]netip.Prefix, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		var published struct {
			Prefixes []struct{ IPv4Prefix, IPv6Prefix string }
		}
		if err := json.Unmarshal([]byte(text), &published); err != nil {
			return nil, fmt.Errorf("%s: %w; download it again", path, err)
		}
		var lines []string
		for _, p := range published.Prefixes {
			lines = append(lines, p.IPv4Prefix, p.IPv6Prefix)
		}
		text = strings.Join(lines, "\n")
	}
	var ranges []netip.Prefix
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		for item := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			prefix, err := parseRange(item)
			if err != nil {
				return nil, fmt.Errorf("%s: %w, and start a comment with #", path, err)
			}
			ranges = append(ranges, prefix)
		}
	}
	if len(ranges) == 0 {
		return nil, fmt.Errorf("%s has no ranges; give one a line, or JSON with ipv4Prefix and ipv6Prefix keys", path)
	}
	return ranges, nil
}

func readText(path string) (string, error) {
	text, err := bom.ReadFile(path)
	if err == nil && !utf8.ValidString(text) {
		err = fmt.Errorf("%s is not UTF-8; save it in that encoding", path)
	}
	return text, err
}

// MaxPage is generous for a page that goes to every request of a flood.
const MaxPage = 256 << 10

// ReadPage returns the operator's own waiting page, or nil if path is empty.
func ReadPage(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	page, err := readText(path)
	switch {
	case err != nil:
		return nil, err
	case strings.TrimSpace(page) == "":
		return nil, fmt.Errorf("%s is empty; put the page's HTML in it", path)
	case len(page) > MaxPage:
		return nil, fmt.Errorf("%s is over %d KiB, and every refusal would carry it; move images and fonts to another host", path, MaxPage>>10)
	}
	return []byte(page), nil
}

var ratePeriods = map[string]string{
	"": "1s", "s": "1s", "sec": "1s", "second": "1s",
	"m": "1m", "min": "1m", "minute": "1m",
	"h": "1h", "hour": "1h",
}

// ParseRate reads a rate such as 20/s, 600/m or 50/10s. Empty or 0 is no limit.
func ParseRate(s string) (Rate, error) {
	if s == "" || s == "0" {
		return Rate{}, nil
	}
	count, per, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(s, " ", "")), "/")
	if named, ok := ratePeriods[per]; ok {
		per = named
	}
	requests, badCount := strconv.Atoi(count)
	period, badPeriod := time.ParseDuration(per)
	if badCount != nil || badPeriod != nil || requests < 1 || period <= 0 {
		return Rate{}, fmt.Errorf("%q is not a rate; write it like 20/s, 600/m or 50/10s", s)
	}
	return Rate{Requests: requests, Period: period}, nil
}
