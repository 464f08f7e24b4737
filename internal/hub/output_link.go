package hub

import (
	"context"
	"crypto/hmac"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/brim/brim/internal/hub/store"
	"github.com/brim/brim/internal/hub/token"
	"github.com/brim/brim/internal/hub/wire"
)

// A link to a job is /_brim/jobs/QUEUE/ID?signature=BORN-EXPIRES-MAKER.MAC, and making
// one writes nothing to the store.
//
//   - BORN is when the job was enqueued. A store gives out no id twice, but one that was
//     rolled back without noticing might, and that other job would be born at another time.
//   - EXPIRES is left out of an enqueue's link, which lasts as long as its job is kept. A
//     job may wait for days, and its link must not end before it has run.
//   - MAKER is the id of the limited token that made the link, if any. The link ends when
//     that token expires or is revoked.

const (
	// linkMACLength is how much of the MAC a link holds, which in base64 is over 128 bits. More
	// would only lengthen every enqueue's reply.
	linkMACLength = 22
	claimBase     = 36
)

func (s *Server) signJobLink(name, claims string) string {
	return claims + "." + s.sign("job", name+" "+claims)[:linkMACLength]
}

// jobLinkPath returns a link's path and query. It needs no escaping, because a queue's name does not.
func (s *Server) jobLinkPath(maker *grant, name string, born int64, expires time.Time) string {
	var until, makerID string
	if !expires.IsZero() {
		until = strconv.FormatInt(expires.Unix(), claimBase)
	}
	if maker != nil {
		makerID = maker.id
	}
	claims := strconv.FormatInt(born, claimBase) + strings.TrimRight("-"+until+"-"+makerID, "-")
	return wire.LinkPrefix + strings.TrimPrefix(name, wire.OutputPrefix) + "?signature=" + s.signJobLink(name, claims)
}

// addLinks gives each job that was enqueued the name of its output, and a link if the
// maker may read that. A token that can only write gets none: it would gain the right to
// read its own jobs' output, and by their keys that of others.
func (s *Server) addLinks(ctx context.Context, maker *grant, queue string, jobs []wire.Enqueued) error {
	if len(jobs) > 0 && jobs[0].Born == 0 { // The request is a repeat, and a stored reply has only ids.
		ids := make([]int64, len(jobs))
		for i, job := range jobs {
			ids[i] = job.ID
		}
		born, err := s.store.Born(ctx, queue, ids...)
		if err != nil {
			return err
		}
		for i := range jobs {
			jobs[i].Born = born[i]
		}
	}
	var expires time.Time
	if maker != nil {
		expires = maker.expires
	}
	mayRead := maker.allowStream(wire.OutputPrefix+queue+"/", token.Read) == nil
	for i := range jobs {
		job := &jobs[i]
		if job.Stream = wire.JobStream(queue, job.ID); mayRead {
			job.Link = s.jobLinkPath(maker, job.Stream, job.Born, expires)
		}
	}
	return nil
}

// jobLink returns the path, with its query, of a new link to a job that exists.
func (s *Server) jobLink(ctx context.Context, maker *grant, name string, expires time.Time) (string, error) {
	born, err := s.born(ctx, name)
	return s.jobLinkPath(maker, name, born, expires), err
}

// born returns when the job that has this output was enqueued.
func (s *Server) born(ctx context.Context, name string) (int64, error) {
	queue, id, _ := wire.ParseJobStream(name)
	born, err := s.store.Born(ctx, queue, id)
	if err != nil {
		return 0, err
	}
	if born[0] == 0 {
		return 0, errJobDeleted
	}
	return born[0], nil
}

var (
	errJobDeleted = store.Errorf(store.NotFound, "%w", wire.EndDeleted)
	errGrantEnded = store.Errorf(store.Forbidden, "%w", wire.EndExpired)
	// A new token or a new store makes good links bad, and their readers must hear of an end.
	errBadLink = store.Errorf(store.Forbidden, "this link is not valid for this job, or %w", wire.EndExpired)
)

// serveJobLink answers every request under wire.LinkPrefix. name is the output that its path stands for.
func (s *Server) serveJobLink(w http.ResponseWriter, r *http.Request, name string) error {
	// The link is in the URL, so a page that a handler wrote must not pass it to the sites it names.
	w.Header().Set("Referrer-Policy", "no-referrer")
	g := callerOf(r).grant
	g.link = name
	err := s.checkJobLink(r, g)
	if err == nil {
		err = s.serveOutput(w, r, name)
	}
	return s.explainOutput(w, r, err)
}

// checkJobLink checks the signature of a link to g.link, and gives g its limits.
func (s *Server) checkJobLink(r *http.Request, g *grant) error {
	signature := r.URL.Query().Get("signature")
	claims, _, _ := strings.Cut(signature, ".")
	if !wire.IsJobStream(g.link) || !hmac.Equal([]byte(signature), []byte(s.signJobLink(g.link, claims))) {
		return errBadLink
	}
	signedBorn, limits, _ := strings.Cut(claims, "-")
	until, makerID, _ := strings.Cut(limits, "-")
	if seconds, err := strconv.ParseInt(until, claimBase, 64); err == nil {
		g.expires = time.Unix(seconds, 0)
	}
	g.id = makerID
	if err := s.checkLasting(r.Context(), g); err != nil {
		return err
	}
	born, err := s.born(r.Context(), g.link)
	if err == nil && strconv.FormatInt(born, claimBase) != signedBorn {
		return errJobDeleted
	}
	return err
}

// checkLasting refuses a grant that has expired, or whose limited token was revoked.
func (s *Server) checkLasting(ctx context.Context, g *grant) error {
	switch {
	case g == nil:
		return nil
	case g.expired():
		return errGrantEnded
	case g.id == "" || time.Since(g.checked) < eventStreamLife:
		return nil
	}
	known, err := s.store.HasStamp(ctx, g.id)
	if err == nil && !known {
		return errGrantEnded
	}
	if err == nil {
		g.checked = time.Now()
	}
	return err
}

// runnableType matches each type that the MIME Sniffing standard takes for JavaScript, and multipart pages.
var runnableType = regexp.MustCompile(`(java|ecma|j|live)script|^multipart/x-mixed-replace$`)

// harmlessType returns the type under which a link serves an output. A link is on the
// app's own origin. The sandbox keeps a page that is opened there from running, but not a
// script that another page loads, nor each part of a multipart reply in every browser.
func harmlessType(contentType string) string {
	if runnableType.MatchString(store.MediaType(contentType)) {
		return "text/plain; charset=utf-8"
	}
	return contentType
}
