package door

import (
	"cmp"
	"hash/maphash"
	"log/slog"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/brim/brim/internal/serve/dispatch"
	"github.com/brim/brim/internal/serve/door/owncall"
	"github.com/brim/brim/internal/serve/recent"
	"github.com/brim/brim/internal/sys/child"
)

// Config sets up a Door. The zero value is ready to use.
type Config struct {
	Address AddressRule
	Rate    Rate

	// AheadPaths, with everything below them, AheadRanges and callers with one
	// of AheadCookies go ahead of the rest. A final * in a path or a cookie's
	// name stands for any text. Only a range cannot be faked.
	AheadPaths   []string
	AheadRanges  []netip.Prefix
	AheadCookies []string

	// Page replaces the waiting page. It is HTML in UTF-8.
	Page []byte
	// Secret signs tickets. Without one they last only as long as the Door.
	Secret string
	Log    *slog.Logger
}

// Door is safe for concurrent use, and its memory is bounded however many
// callers there are.
type Door struct {
	config Config
	start  time.Time
	ahead  rangeSet
	signer *signer
	page   page
	room   room

	links, forms *hold
	notes        notes
	ownCalls     *owncall.Finder

	addresses readers
	tickets   readers
	guests    recent.Map[instant] // addresses whose page's assets are expected, and until when
	rates     recent.Map[bucket]
	refunds   recent.Map[bucket] // by address: the refused requests that were taken off its rate

	refused [dispatch.Standings]atomic.Uint64
	issued  atomic.Uint64
}

// guestStay is how long a page has to ask for its first asset.
const guestStay = 30 * time.Second

// New returns a Door whose waiting room is closed.
func New(config Config) *Door {
	d := &Door{
		config:   config,
		start:    time.Now(),
		ahead:    newRangeSet(config.AheadRanges),
		signer:   newSigner(config.Secret),
		page:     newPage(config.Page),
		links:    newLinkHold(),
		forms:    newFormHold(),
		notes:    notes{seed: maphash.MakeSeed()},
		ownCalls: owncall.NewFinder(child.Started),
	}
	d.room.log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	d.room.now = d.now
	return d
}

func (d *Door) now() instant { return time.Since(d.start) }

// Rule says in words where callers' addresses come from.
func (d *Door) Rule() string { return d.config.Address.String() }

// Visit is what the door knows of one request.
type Visit struct {
	// Addr is the caller's address.
	Addr netip.Addr
	// Peer is the socket's own peer, which is 127.0.0.1 for a Unix socket.
	Peer netip.Addr
	// TrustedPeer reports whether the socket's peer is a trusted edge.
	TrustedPeer bool
	Standing    dispatch.Standing
	// Caller is the same for requests that count as one caller's.
	Caller uint64

	ticket  ticket
	place        // of the ticket, or without one of the address
	page    bool // a page load
	guest   bool // an asset or fetch of a page that was served without a ticket
	exempt  bool // from the fixed rate
	counted bool // towards it

	navigation bool // a browser is following a link or sending a form
	framed     bool
	note       note // from the visit's previous request
	foreign    bool // the waiting page made it, in place of what may be another site's link
}

// Identify names r's caller and standing, and leaves r as it would have been
// without the waiting room. If r comes back from a redirect of Refuse's, it first
// holds r for a moment.
func (d *Door) Identify(r *http.Request) Visit {
	v := Visit{page: isPageLoad(r), navigation: isNavigation(r), framed: isFramed(r), Peer: peerOf(r)}
	v.Addr, v.TrustedPeer = d.config.Address.caller(r)
	v.Caller = addressKey(v.Addr)
	v.exempt = isRobots(r) || d.ahead.contains(v.Addr)
	cookies := takeCookies(r.Header)
	held := (v.navigation || v.page) && d.followNote(r, &v, cookies.notes)
	now := d.now()

	prefetch, step := isPrefetch(r.Header), requestStep
	if prefetch {
		step = 0
	} else if v.page {
		step = pageStep
	}
	mature := d.readTicket(cookies, &v, now, step)
	if v.ticket.text == "" {
		v.place = d.addresses.arrive(v.Caller, now, step)
		v.guest = !v.in && !v.page && d.isGuest(v.Caller, now)
	}

	switch {
	case prefetch:
		v.Standing = dispatch.Speculative
	case v.exempt || under(d.config.AheadPaths, r.URL.Path),
		hasCookie(r.Header, d.config.AheadCookies) && !d.room.crowded(now, dispatch.Ahead):
		v.Standing = dispatch.Ahead
	case v.hasty:
		v.Standing = dispatch.Waited
	case (v.early || v.in && v.ticket.proven) && !d.room.crowded(now, dispatch.Admitted):
		v.Standing = dispatch.Admitted
	case mature && v.ticket.proven:
		v.Standing = dispatch.Proven
	case mature && v.in, (v.in && !v.early || v.guest) && !d.room.crowded(now, dispatch.Returning):
		v.Standing = dispatch.Returning
	case mature, held: // A browser that takes no cookie has waited all the same.
		v.Standing = dispatch.Waited
	case !v.page || isDeclaredBot(r):
		v.Standing = dispatch.Plain
	default:
		v.Standing = dispatch.Unknown
	}
	return v
}

// followNote does what the visit's previous request asked for, and reports whether
// r was held.
func (d *Door) followNote(r *http.Request, v *Visit, cookies []string) (held bool) {
	n := d.notes.take(r, v.Addr, cookies, d.now())
	switch {
	case n.resumed && mayBeFromOwnPage(r):
		v.note, v.navigation = n, true
		v.foreign = n.first.restore(r.Header)
	case n.turns > 0 && !n.resumed:
		v.note = n
		return d.holdFor(r).wait(r.Context(), d.now())
	}
	return false
}

// readTicket fills in v from the best ticket among the cookies, and reports
// whether that ticket has done its waiting.
func (d *Door) readTicket(cookies ownCookies, v *Visit, now instant, step time.Duration) (mature bool) {
	for _, text := range [...]string{cookies.proof, cookies.ticket, cookies.framed} {
		t := d.signer.parse(text)
		if t.text == "" {
			continue
		}
		age := t.age(time.Now())
		v.place = d.tickets.arrive(t.id, now, step)
		if !v.in && age.Abs() > ticketLife {
			continue
		}
		v.ticket = t
		// Until it has waited, a ticket does not part its holder from the
		// address either: one address could otherwise be many callers.
		if mature = v.in || age >= maturity; mature {
			v.Caller = t.id
		}
		break
	}
	return mature
}

func (d *Door) isGuest(key uint64, now instant) (guest bool) {
	if d.room.open.Load() {
		d.guests.Update(key, func(until instant, _ bool) (instant, bool) {
			guest = now < until
			return until, false
		})
	}
	return guest
}

// Admit notes that the app is answering v, with a reply whose header h has not
// been sent yet. contended says whether the request's route has been refusing
// others. Admit changes h only for a page load that got in with no identity while
// the room is open, and for a redirect that answers the waiting page's request.
func (d *Door) Admit(h http.Header, v *Visit, contended bool) {
	switch redirects := h["Location"] != nil; {
	case redirects && v.foreign:
		v.note.passOnward(h, v.framed)
	case !redirects && v.note.resumed:
		d.noteDownload(h, v.note)
	}
	open := d.room.open.Load()
	if v.early || v.in && open || v.Standing == dispatch.Speculative {
		return
	}
	now := d.now()
	// A place won by going ahead is not kept: the claim may have been faked.
	won := contended && v.Standing != dispatch.Ahead
	switch {
	case v.ticket.text != "":
		if won || !open {
			d.tickets.admit(v.ticket.id, now, !open)
		}
	case !open || v.guest:
		d.addresses.admit(v.Caller, now, !open)
	case !won || !v.page:
	case keepPrivate(h):
		t := d.signer.issue(time.Now().Add(-maturity))
		d.issued.Add(1)
		d.tickets.admit(t.id, now, false)
		h.Add("Set-Cookie", t.cookie(v.framed))
	default:
		d.guests.Set(v.Caller, now+guestStay)
	}
}

// Stats is a snapshot of a Door.
type Stats struct {
	Open        bool // the waiting room is open
	AsksForWork bool // and its page offers a proof of work

	Refused       [dispatch.Standings]uint64
	TicketsIssued uint64
}

// Stats returns the door's state and its counts since New.
func (d *Door) Stats() Stats {
	s := Stats{
		Open:          d.room.open.Load(),
		AsksForWork:   d.room.asksForWork(d.now()),
		TicketsIssued: d.issued.Load(),
	}
	for i := range s.Refused {
		s.Refused[i] = d.refused[i].Load()
	}
	return s
}
