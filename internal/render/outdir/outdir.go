// Package outdir keeps snapshots as files under one directory.
package outdir

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
)

const (
	degradedSuffix = ".degraded"
	partialSuffix  = ".part"
	// maxPath leaves room for the directory's own name under macOS's limit.
	maxPath = 600
)

// DetourMark must end a snapshot that a temporary redirect led to, so that a later
// run can tell it from the page's own.
const DetourMark = "\n<!-- brim: reached by a temporary redirect -->"

var (
	// plain matches a piece of a URL that can be a file's name as it is.
	plain   = regexp.MustCompile(`^[a-z0-9_-][a-z0-9._-]{0,99}$`)
	awkward = regexp.MustCompile(`[^\pL\pN_-]+`)
)

// Name returns the file for a URL, in its normal spelling, and a variant of it,
// which may be empty.
//
// Two URLs never share a file, even where letter case is ignored, and no file
// has the name of another's directory. A plain URL maps to its own path, as
// https://example.com/a/b does to example.com/a/b.html. Any other gets a
// readable name, then a ~ and a hash of the whole URL.
func Name(u *url.URL, variant string) string {
	// exact stays true while the name alone tells which URL it is for.
	exact := !strings.ContainsAny(u.String(), "?#%")
	clean := func(part string) string {
		// A directory named a.html would clash with the file for the page /a.
		if plain.MatchString(part) && !strings.Contains(part, ".html") {
			return part
		}
		exact = false
		return fmt.Sprintf("%.40s", awkward.ReplaceAllString(strings.ToLower(part), "_"))
	}

	site := clean(u.Hostname())
	if u.Port() != "" {
		site += "+" + u.Port()
	}
	if u.Scheme == "http" {
		site += "+http"
	}
	parts := strings.Split(strings.TrimPrefix(u.Path, "/"), "/")
	switch last := &parts[len(parts)-1]; *last {
	case "":
		*last = "index"
	case "index": // It would otherwise share a file with its directory's own page.
		exact = false
	}
	name := site
	for _, part := range parts {
		if part = clean(part); len(name) > maxPath {
			exact = false
			break
		}
		name = path.Join(name, part)
	}
	if !exact {
		name += fmt.Sprintf("~%.10x", sha256.Sum256([]byte(u.String())))
	}
	if variant != "" {
		name += "@" + variant
	}
	return name + ".html"
}

// Dir is an output directory. Nothing is written outside it, even through a
// symbolic link. It is safe for concurrent use on different names.
type Dir struct{ root *os.Root }

// Open makes the directory if need be.
func Open(dir string) (*Dir, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &Dir{root}, err
}

// Close releases the directory.
func (d *Dir) Close() error { return d.root.Close() }

// Has reports whether name holds a good snapshot. A file is there whole or not
// at all.
func (d *Dir) Has(name string) bool {
	info, err := d.root.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// WouldLose reports whether html, which a temporary redirect led to, would take the
// place of the page's own snapshot. A page that always redirects has none to lose.
func (d *Dir) WouldLose(name, html string) bool {
	old, err := d.root.ReadFile(name)
	return err == nil && string(old) != html && !bytes.HasSuffix(old, []byte(DetourMark))
}

// Remove removes the snapshots, good and degraded, of a page that no longer exists.
func (d *Dir) Remove(name string) error {
	return errors.Join(d.removeIfThere(name), d.removeIfThere(name+degradedSuffix))
}

func (d *Dir) removeIfThere(name string) error {
	if err := d.root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Write stores a snapshot and returns the name that it got. A degraded one goes
// beside its page's file, and never over it.
func (d *Dir) Write(name, html string, degraded bool) (string, error) {
	if degraded {
		name += degradedSuffix
	} else if err := d.removeIfThere(name + degradedSuffix); err != nil {
		return "", err
	}
	if err := d.root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return "", err
	}
	file, err := d.root.Create(name + partialSuffix)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(html)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, d.root.Remove(name+partialSuffix))
	}
	return name, d.root.Rename(name+partialSuffix, name)
}
