// Package pagelist reads the URLs in a list file, a sitemap or a robots.txt.
package pagelist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/brim/brim/internal/render/gateway"
	"github.com/brim/brim/internal/render/weburl"
)

// The limits are above those of the sitemap protocol, which allows 50 MiB and
// 50,000 entries a file, and no index inside an index.
const (
	maxFileSize  = 128 << 20
	maxDepth     = 4
	maxSitemaps  = 50_001
	maxPages     = 5_000_000
	fetchTimeout = 2 * time.Minute
)

// Page is one entry of a list. Its URL is as written, and may not be valid.
type Page struct {
	URL string
	// PublicOnly says that the entry came from a public server, and so was not
	// the operator's choice.
	PublicOnly bool
	// Foreign says that the entry is not on its list's own origin, so that only the
	// list's author chose its site.
	Foreign bool
}

// ErrIncomplete is in the error of Read when some of the sitemaps that a source
// names could not be read. The pages of the others come with it.
var ErrIncomplete = errors.New("some of its sitemaps could not be read")

// Read returns the pages that source lists. It is a URL, a file, or - for
// standard input; and holds a sitemap, a sitemap index, a robots.txt or one URL a
// line, gzipped or not.
func Read(ctx context.Context, network *gateway.Gateway, source string) ([]Page, error) {
	r := reader{network: network, seen: map[string]bool{}}
	var err error
	if strings.Contains(source, "://") {
		err = r.download(ctx, source, gateway.Page{Named: true, Home: weburl.OriginOf(source), HomeNamed: true}, 0)
	} else {
		err = r.open(ctx, source)
	}
	switch {
	case err != nil:
	case len(r.pages) == 0:
		err = cmp.Or(errors.Join(r.unread...), errors.New("it lists no URLs"))
	case len(r.unread) > 0:
		return r.pages, fmt.Errorf("reading %s: %w:\n%w", source, ErrIncomplete, errors.Join(r.unread...))
	default:
		return r.pages, nil
	}
	return nil, fmt.Errorf("reading %s: %w", source, err)
}

type reader struct {
	network *gateway.Gateway
	seen    map[string]bool
	pages   []Page
	unread  []error // one for each sitemap that was named and could not be read
}

// errTooMuch is in the errors that end the whole reading, and not one sitemap's.
var errTooMuch = errors.New("give the sitemaps a few at a time")

// author is whoever wrote a list, and says what its entries may do.
type author struct {
	// operator says that the list is the operator's own, so every site in it is too.
	operator bool
	// home is the origin that the operator chose, if any.
	home string
	// private says that the list came from this machine or a private address, and
	// so may name private addresses.
	private bool
	// proxied says that only a proxy can find home, so its pages need the operator's word.
	proxied bool
}

// entry returns a URL with the rights that it has in this author's list.
func (a author) entry(url string) Page {
	url = strings.TrimSpace(url)
	own := a.operator || weburl.OriginOf(url) == a.home
	named := a.private || own && a.proxied
	return Page{URL: url, PublicOnly: !named, Foreign: !own}
}

// soleOrigin returns the origin that all the URLs share, or "" if there is none.
func soleOrigin(urls []string) (sole string) {
	for _, url := range urls {
		origin := weburl.OriginOf(url)
		if sole = cmp.Or(sole, origin); origin != sole && origin != "" {
			return ""
		}
	}
	return sole
}

func (r *reader) open(ctx context.Context, name string) error {
	var list listing
	parsed := make(chan error, 1)
	// A read of a pipe or a terminal cannot be interrupted, so it is left behind.
	go func() {
		var err error
		list, err = parseFile(name)
		parsed <- err
	}()
	select {
	case <-ctx.Done():
		return errors.New("interrupted")
	case err := <-parsed:
		if err != nil {
			return err
		}
	}
	by := author{operator: list.typed, private: true}
	if !list.typed {
		// A sitemap is a site's work even on disk, and does not say which site's.
		by.home = soleOrigin(slices.Concat(list.Pages, list.Sitemaps))
	}
	return r.add(ctx, list, by, 0)
}

// download reads the list at url, with the rights that as grants.
func (r *reader) download(ctx context.Context, url string, as gateway.Page, depth int) error {
	r.seen[url] = true
	timed, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	file, err := r.network.Download(timed, url, as)
	if err != nil {
		return err
	}
	list, err := parse(file, file.URL.Path)
	file.Close()
	if err != nil {
		return err
	}
	if list.typed && len(list.Pages) == 0 { // It is likely an error message, sent with status 200.
		return errors.New("it lists no URLs")
	}
	for i, sitemap := range list.Sitemaps {
		if strings.HasPrefix(sitemap, "/") { // The protocol forbids it, but it can mean only one thing.
			if full, err := file.URL.Parse(sitemap); err == nil {
				list.Sitemaps[i] = full.String()
			}
		}
	}
	proxied := weburl.Origin(file.URL) == as.Home && r.network.OnlyProxyFinds(ctx, file.URL)
	return r.add(ctx, list, author{home: as.Home, private: file.Private, proxied: proxied}, depth)
}

// add takes the pages of a list and follows its sitemaps.
func (r *reader) add(ctx context.Context, list listing, by author, depth int) error {
	for _, url := range list.Pages {
		r.pages = append(r.pages, by.entry(url))
	}
	if len(r.pages) > maxPages {
		return fmt.Errorf("there are more than %d URLs; %w", maxPages, errTooMuch)
	}
	for _, url := range list.Sitemaps {
		if url = strings.TrimSpace(url); r.seen[url] {
			continue
		}
		if depth == maxDepth || len(r.seen) == maxSitemaps {
			return fmt.Errorf("its indexes nest more than %d deep, or name more than %d sitemaps; %w", maxDepth, maxSitemaps-1, errTooMuch)
		}
		err := r.download(ctx, url, gateway.Page{Named: by.private, Home: by.home, HomeNamed: true}, depth+1)
		if errors.Is(err, errTooMuch) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if err != nil {
			r.unread = append(r.unread, fmt.Errorf("%s: %w", url, err))
		}
	}
	return nil
}
