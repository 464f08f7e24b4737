package pagelist

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// listing is what one file names.
type listing struct {
	XMLName  xml.Name
	Pages    []string `xml:"url>loc"`
	Sitemaps []string `xml:"sitemap>loc"`
	// typed says that it is lines or a table, as people write, and not a sitemap.
	typed bool
}

const (
	gzipMagic = "\x1f\x8b"
	// markupWithin is how far into a file markup is looked for.
	markupWithin = 1024
)

// markup matches the start of XML. A sitemap that was copied from a browser has
// the browser's own sentence above it, so its first tag may be on a later line.
var markup = regexp.MustCompile(`^\s*<|(?m)^\s*<(urlset|sitemapindex)\b`)

func parseFile(name string) (list listing, err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return list, err
		}
		defer file.Close()
	}
	return parse(file, name)
}

// parse reads a list of any form. Of its name, only the extension counts.
func parse(file io.Reader, name string) (list listing, err error) {
	buffered := bufio.NewReader(file)
	file = buffered
	if magic, _ := buffered.Peek(len(gzipMagic)); string(magic) == gzipMagic {
		if file, err = gzip.NewReader(buffered); err != nil {
			return list, err
		}
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	switch {
	case err != nil:
		return list, err
	case len(text) > maxFileSize:
		return list, fmt.Errorf("it is over %d MiB; split it", maxFileSize>>20)
	case markup.Match(text[:min(len(text), markupWithin)]):
		return parseSitemap(text)
	}
	lines := lineEnds.Replace(string(text))
	if robotsRule.MatchString(lines) {
		return parseRobots(lines)
	}
	list.typed = true
	list.Pages, err = parseLines(lines, strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".csv"))
	return list, err
}

var (
	// robotsRule matches a line that only a robots.txt has.
	robotsRule    = regexp.MustCompile(`(?im)^[ \t]*(user-agent[ \t]*:|sitemap[ \t]*:[ \t]*(/|https?://))`)
	robotsSitemap = regexp.MustCompile(`(?im)^[ \t]*sitemap[ \t]*:([^#\n]*)`)
)

func parseRobots(text string) (list listing, err error) {
	for _, line := range robotsSitemap.FindAllStringSubmatch(text, -1) {
		if url := strings.TrimSpace(line[1]); url != "" {
			list.Sitemaps = append(list.Sitemaps, url)
		}
	}
	if len(list.Sitemaps) == 0 {
		err = errors.New("it is a robots.txt with no Sitemap line")
	}
	return list, err
}

func parseSitemap(text []byte) (list listing, err error) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.Strict = false // Many generators leave & unescaped.
	decoder.CharsetReader = func(label string, text io.Reader) (io.Reader, error) {
		if strings.EqualFold(label, "utf-16") {
			return text, nil // Its byte-order mark has been obeyed.
		}
		return charset.NewReaderLabel(label, text)
	}
	// Several may have been joined into one file, and a server may append anything.
	for first := true; ; first = false {
		list.XMLName = xml.Name{}
		err = decoder.Decode(&list)
		switch root := list.XMLName.Local; {
		case root == "urlset" || root == "sitemapindex":
			if err != nil {
				return list, err
			}
		case first && root != "":
			return list, fmt.Errorf("it begins with <%s>, where a sitemap has <urlset> or <sitemapindex>", root)
		case first:
			return list, fmt.Errorf("it is not a sitemap: %w", err)
		case err != nil:
			return list, nil
		}
	}
}
