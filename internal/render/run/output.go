package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/brim/brim/internal/render"
	"github.com/brim/brim/internal/render/outdir"
	"github.com/brim/brim/internal/render/snapshot"
	"github.com/brim/brim/internal/sys/terminal"
	"github.com/brim/brim/queue"
)

// Output says what becomes of the pages of a list.
type Output struct {
	// Dir gets a file for each page. Without it, pages go to standard output.
	Dir string
	// Fresh and Resume are those of batch.Earlier, and matter only with a Dir.
	Fresh, Resume bool
	// JSON prints each result as a line of JSON.
	JSON bool
	// FollowRedirects writes the page that a redirect leads to, and not a stub.
	FollowRedirects bool
}

func fileName(req render.Request) string {
	u, _ := url.Parse(req.URL) // It is in normal form.
	if req.Profile == render.DefaultProfile {
		return outdir.Name(u, "")
	}
	return outdir.Name(u, req.Profile)
}

// pageWriter writes each page's last result to a file or to standard output.
type pageWriter struct {
	Output
	log   *slog.Logger
	files *outdir.Dir // nil without a Dir

	printing sync.Mutex // keeps the pages on standard output apart
}

// deliver writes a result and returns its job's verdict. An error page is printed
// but gets no file, because a web server would send that file with status 200.
func (o *pageWriter) deliver(req render.Request, result *snapshot.Result, verdict error, saved io.Writer) (err error) {
	for _, warning := range result.Warnings {
		o.log.Warn(warning, "url", req.URL)
	}
	if result.Redirect != "" {
		o.log.Info("redirected", "url", req.URL, "to", result.Redirect, "status", result.Status)
	}
	status := max(result.Status, result.FinalStatus)
	if o.files != nil && (result.Missing || verdict == nil && snapshot.SaysDeleted(status)) {
		if err := o.files.Remove(fileName(req)); err != nil {
			return err
		}
	}
	if verdict == nil && status >= http.StatusBadRequest {
		verdict = queue.Permanent(fmt.Errorf("the page's status is %d", status))
	}
	line := resultLine{Result: result}
	if o.files != nil && status < http.StatusBadRequest {
		name := fileName(req)
		if result.Detour {
			if verdict == nil && o.files.WouldLose(name, result.HTML) {
				why := fmt.Sprintf("its temporary redirect to %s may be an outage, so %s stays; delete that file if the change is meant",
					result.Redirect, filepath.Join(o.Dir, name))
				result.Degraded, verdict = []string{why}, queue.Permanent(errors.New(why))
			}
			result.HTML += outdir.DetourMark
		}
		if name, err = o.files.Write(name, result.HTML, verdict != nil); err != nil {
			return err
		}
		line.File, result.HTML = filepath.Join(o.Dir, name), ""
	}
	if err := o.print(line, saved); err != nil {
		return queue.Permanent(err)
	}
	return verdict
}

// resultLine is what --json prints of a page.
type resultLine struct {
	*snapshot.Result
	File string `json:"file,omitempty"`
}

// print writes a page to standard output, unless its file is all that was asked for. A
// file's line of JSON also goes to saved, for a run that resumes to print again.
func (o *pageWriter) print(line resultLine, saved io.Writer) (err error) {
	o.printing.Lock()
	defer o.printing.Unlock()
	if stdout := terminal.Writer(os.Stdout); o.JSON {
		if o.files != nil {
			stdout = io.MultiWriter(stdout, saved)
		}
		encoder := json.NewEncoder(stdout)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(line)
	} else if o.files == nil && line.HTML != "" {
		_, err = fmt.Fprintln(stdout, line.HTML)
	}
	return err
}
