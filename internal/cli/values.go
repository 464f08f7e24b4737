package cli

// This file has what several commands need to read and check their flags.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"golang.org/x/net/http/httpguts"
)

// byteSize is a number of bytes, written with a unit. It is zero if it was not given.
type byteSize int64

func (b *byteSize) UnmarshalText(text []byte) error {
	word := strings.TrimSpace(string(text))
	if word == "" { // A variable may be set and empty.
		return nil
	}
	n, err := humanize.ParseBytes(word)
	if err != nil || n == 0 || n > humanize.PiByte {
		return fmt.Errorf("%q is not a size above zero; write it like 500MB or 2GiB", text)
	}
	*b = byteSize(n)
	return nil
}

// items drops the spaces and empty entries that a typed list may have. Only a
// file's name may hold a space.
func items(list []string) (cleaned []string) {
	for _, item := range list {
		if item = strings.TrimSpace(item); strings.HasPrefix(item, "@") {
			cleaned = append(cleaned, item)
		} else {
			cleaned = append(cleaned, strings.Fields(item)...)
		}
	}
	return cleaned
}

func checkCookieNames(flag string, names []string) error {
	for _, name := range names {
		if !httpguts.ValidHeaderFieldName(name) {
			return fmt.Errorf("%s: %q is not a cookie's name; give the name alone, without a value", flag, name)
		}
	}
	return nil
}

func atLeastOne(flag string, n *int) error {
	if n != nil && *n < 1 {
		return fmt.Errorf("%s is %d; give a whole number, 1 or more", flag, *n)
	}
	return nil
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// onCommandLine reports whether a flag was typed. Its variable does not count,
// because that may have been set for another command.
func onCommandLine(parsed *kong.Context, flag string) bool {
	return slices.ContainsFunc(parsed.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == flag && !p.Resolved })
}
