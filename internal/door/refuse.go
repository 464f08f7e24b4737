package door

import (
	"bytes"
	_ "embed" // for the waiting page and its script
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/brim/brim/internal/dispatch"
)

// Refuse answers a request for which there was no room, and opens the waiting
// room. A caller with no ticket gets one; a caller with one keeps it.
func (d *Door) Refuse(w http.ResponseWriter, r *http.Request, v *Visit) {
	d.refused[v.Standing].Add(1)
	h := w.Header()
	h["Retry-After"] = d.pages.soon.seconds
	if v.Standing == dispatch.Speculative {
		busy.pick(r).write(w, http.StatusServiceUnavailable)
		return
	}

	wall := time.Now()
	now := wall.Sub(d.start)
	d.room.refuse(now, v.Standing, v.hasty)
	t := v.ticket
	switch {
	case t.text == "":
		if v.in || v.guest {
			// The address stands for more than one reader, or is one of too
			// many. Whoever is behind it waits once, for a ticket of their own.
			d.addresses.dismiss(v.Caller)
			d.guests.update(v.Caller, func(_ instant, known bool) (instant, bool) { return 0, known })
		}
		t = d.signer.issue(wall)
		d.issued.Add(1)
		h["Set-Cookie"] = append(h["Set-Cookie"], t.cookie())
	case v.in:
		d.tickets.arrive(t.id, now, refusalStep)
	}
	if !v.page {
		busy.pick(r).write(w, http.StatusServiceUnavailable)
		return
	}

	age, page := t.age(wall), &d.pages.soon
	if age > slowAfter {
		page = &d.pages.later
	}
	h["Retry-After"], h["Refresh"] = page.seconds, page.seconds
	if t.proven || v.hasty || !d.room.asksForWork(now) {
		page.write(w, http.StatusServiceUnavailable)
		return
	}
	script := fmt.Appendf(make([]byte, 0, 128), `<script data-ticket="%s" data-bits="%d" data-wait="%d">`,
		t.text, workBits, max(maturity-age, 0).Milliseconds())
	page.write(w, http.StatusServiceUnavailable, script, workScript)
}

// slowAfter is the wait after which the page reloads less often, which gives a
// screen reader the time to read it out.
const slowAfter = 10 * time.Second

var (
	//go:embed page.html
	defaultPage []byte
	//go:embed work.js
	workSource []byte
	workScript = append(bytes.Clone(workSource), "</script>\n"...)
)

type pages struct {
	soon, later page
}

type page struct {
	reply
	seconds []string // until it reloads
}

func newPages(custom []byte) pages {
	build := func(seconds string) page {
		body := custom
		if body == nil {
			body = bytes.Replace(defaultPage, []byte(`"refresh" content="1"`), []byte(`"refresh" content="`+seconds+`"`), 1)
		}
		return page{newReply("text/html; charset=utf-8", string(body)), []string{seconds}}
	}
	return pages{soon: build("1"), later: build("4")}
}

// reply is an answer prepared once, since refusals must cost next to nothing.
// Its slices are shared between responses and never written to.
type reply struct {
	contentType, length []string
	body                []byte
}

func newReply(contentType, body string) reply {
	return reply{[]string{contentType}, []string{strconv.Itoa(len(body))}, []byte(body)}
}

var noStore = []string{"no-store"}

func (r *reply) write(w http.ResponseWriter, status int, more ...[]byte) {
	h := w.Header()
	h["Cache-Control"], h["Content-Type"], h["Content-Length"] = noStore, r.contentType, r.length
	if len(more) > 0 {
		length := len(r.body)
		for _, part := range more {
			length += len(part)
		}
		h.Set("Content-Length", strconv.Itoa(length))
	}
	w.WriteHeader(status)
	// A failed write means that the caller has left.
	_, _ = w.Write(r.body)
	for _, part := range more {
		_, _ = w.Write(part)
	}
}

// notice is a refusal for a program to read.
type notice struct {
	text, json reply
}

var (
	busy    = newNotice("overloaded", "The server is busy. Try again in a moment.")
	tooFast = newNotice("rate_limited", "Too many requests from your address. Try again later.")
)

func newNotice(code, message string) *notice {
	return &notice{
		text: newReply("text/plain; charset=utf-8", message+"\n"),
		json: newReply("application/json", fmt.Sprintf(`{"error":%q,"message":%q}`+"\n", code, message)),
	}
}

func (n *notice) pick(r *http.Request) *reply {
	if wantsJSON(r.Header) {
		return &n.json
	}
	return &n.text
}
