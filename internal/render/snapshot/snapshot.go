// Package snapshot is the stored form of a rendered page, which a hub keeps for
// longer than any one version of brim runs. It has no browser in it.
//
// A page is one job. The job's output is the HTML, and its value is the rest of
// the Result as JSON, with the number of the format. The hub keeps the latest
// good one under the page's Key.
package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/brim/brim/queue"
	"github.com/brim/brim/stream"
)

// Result is a snapshot and what is known about it.
type Result struct {
	URL     string `json:"url"`
	Profile string `json:"profile"`
	// Status is the origin's, or the page's prerender-status-code. It is 302 for
	// a redirect by a script.
	Status int `json:"status"`
	// Redirect is where the page sends a visitor, and RedirectBy is how: "http",
	// "script" or "meta". If redirects were followed, it is where they ended, and
	// FinalStatus and HTML are that page's.
	Redirect    string `json:"redirect,omitempty"`
	RedirectBy  string `json:"redirect_by,omitempty"`
	FinalStatus int    `json:"final_status,omitempty"`
	// SetsCookie says that the redirect sets a cookie, which its target may need.
	SetsCookie bool `json:"sets_cookie,omitempty"`
	// Detour says that a server's temporary redirect lies on the way to the HTML. That
	// is also how a site under maintenance answers. It is not stored.
	Detour bool `json:"-"`
	// Header has the origin's cache and robots headers, and the page's
	// prerender-header tags.
	Header http.Header `json:"headers"`

	// Private says that the page came from a private address.
	Private bool `json:"private,omitempty"`

	Indexable    bool   `json:"indexable"`
	NotIndexable string `json:"not_indexable,omitempty"`
	Canonical    string `json:"canonical,omitempty"`

	// Degraded says why the snapshot may be incomplete. It is empty for a good one.
	Degraded []string `json:"degraded,omitempty"`
	// Missing says that data which the page needed answered 404 or 410, and that
	// nothing else went wrong. The page has probably been deleted.
	Missing bool `json:"missing,omitempty"`
	// Warnings are faults that a visitor would have met too.
	Warnings []string `json:"warnings,omitempty"`

	RenderedAt time.Time `json:"rendered_at"`
	Timings    Timings   `json:"timings"`
	HTML       string    `json:"html,omitempty"`
}

// Lasting reports whether the result is a page or a permanent redirect. Any other may
// have come from an outage that will soon be over.
func (r *Result) Lasting() bool {
	return r.Status < http.StatusMultipleChoices || r.Status == http.StatusMovedPermanently || r.Status == http.StatusPermanentRedirect
}

// SaysDeleted reports whether status is a site's word that a page is no more.
func SaysDeleted(status int) bool {
	return status == http.StatusNotFound || status == http.StatusGone || status == http.StatusUnavailableForLegalReasons
}

// Timings are in milliseconds from the start of navigation.
type Timings struct {
	Document int64 `json:"document_ms"`
	Total    int64 `json:"total_ms"`
}

// format numbers the layout of a job's value. Stores hold values that released
// versions wrote, so a change that those cannot be read under needs a new number,
// and Read must go on taking the old one.
const format = 1

// These bound the final statuses that HTTP can carry.
const minStatus, maxStatus = 200, 999

// value is a job's value. Its HTML is empty, since that is the job's output.
type value struct {
	Format int `json:"version"`
	Result
}

// Key names a page in the hub. The URL must be in its normal spelling, or one
// page would have several keys.
func Key(profile, url string) string {
	return fmt.Sprintf("%s/%.16x", profile, sha256.Sum256([]byte(url)))
}

// Write makes result the output and the value of a running job.
func Write(task *queue.Task, result Result) (err error) {
	if _, err := io.WriteString(task, result.HTML); err != nil {
		return err
	}
	task.Report, err = encode(result)
	return err
}

// Read returns the result of a job's last attempt, or nil if it had none.
func Read(ctx context.Context, client *queue.Client, job queue.Job) (*Result, error) {
	if len(job.Value) == 0 {
		return nil, nil
	}
	result, ok := decode(job.Value)
	if !ok {
		return nil, fmt.Errorf("job %d is damaged, or was not done by this version of brim render", job.ID)
	}
	var html strings.Builder
	if _, err := io.Copy(&html, client.Streams().NewReader(ctx, job.Output, stream.ReaderOptions{})); err != nil {
		return nil, err
	}
	if result.HTML = html.String(); result.HTML == "" && result.Status == http.StatusOK && result.Redirect == "" && len(result.Degraded) == 0 {
		return nil, fmt.Errorf("job %d has lost its HTML", job.ID)
	}
	return &result, nil
}

func encode(result Result) ([]byte, error) {
	result.HTML = ""
	return json.Marshal(value{format, result})
}

func decode(text []byte) (result Result, ok bool) {
	var stored value
	err := json.Unmarshal(text, &stored)
	return stored.Result, err == nil && stored.Format == format && stored.Status >= minStatus && stored.Status <= maxStatus
}
