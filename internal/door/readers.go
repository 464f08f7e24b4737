package door

import "time"

const (
	// stay is how long a reader may be idle and still be in.
	stay = 30 * time.Minute

	// A reader's pace is five pages or a hundred other requests a second, with
	// two seconds' worth at once. No person keeps that up, and a fleet behind
	// one identity passes it within its first few requests. Requests past the
	// pace count too, so only slowing down ends it.
	pageStep     = 200 * time.Millisecond
	requestStep  = 10 * time.Millisecond
	refusalStep  = 500 * time.Millisecond
	paceBurst    = 2 * time.Second
	paceOverflow = 5 * time.Second
)

// readers remembers who is in, by address or by ticket. Only a request that was
// served adds to it, so a flood cannot push readers out faster than the workers
// can answer.
type readers struct {
	memory[reader]
}

type reader struct {
	inUntil instant
	pace    bucket
}

// arrive notes a request from key. It reports whether key is in and, if so,
// whether it asks for more than a reader would.
func (rs *readers) arrive(key uint64, now instant, step time.Duration) (in, hasty bool) {
	rs.update(key, func(r reader, _ bool) (reader, bool) {
		if in = now < r.inUntil; in {
			r = reader{now + stay, r.pace.add(now, step, paceOverflow)}
			hasty = r.pace.level(now) > paceBurst
		}
		return r, in
	})
	return in, hasty
}

func (rs *readers) admit(key uint64, now instant) {
	rs.update(key, func(r reader, _ bool) (reader, bool) {
		return reader{now + stay, r.pace}, true
	})
}

// dismiss keeps the reader's pace, so that coming back in does not reset it.
func (rs *readers) dismiss(key uint64) {
	rs.update(key, func(r reader, known bool) (reader, bool) {
		return reader{0, r.pace}, known
	})
}
