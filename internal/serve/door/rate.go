package door

import (
	"net/http"
	"strconv"
	"time"
)

// Rate is a fixed limit for each address: Requests in each Period, which may
// all come at once. The zero value sets no limit.
type Rate struct {
	Requests int
	Period   time.Duration
}

func (r Rate) step() time.Duration { return r.Period / time.Duration(r.Requests) }

// Intercept answers 429 and returns true if the caller is past the fixed rate.
// The rate is counted by address, because tickets are free. The app's own calls are
// not counted, since the visit that caused them was.
func (d *Door) Intercept(w http.ResponseWriter, r *http.Request, v *Visit) bool {
	rate := d.config.Rate
	if rate.Requests == 0 || v.exempt || d.ownCalls.IsOwn(r) {
		return false
	}
	step, now := rate.step(), d.now()
	var wait time.Duration
	d.rates.Update(addressKey(v.Addr), func(b bucket, _ bool) (bucket, bool) {
		if wait = b.level(now) + step - rate.Period; wait <= 0 {
			b = b.add(now, step, rate.Period)
		}
		return b, true
	})
	if v.counted = wait <= 0; v.counted {
		return false
	}
	w.Header().Set("Retry-After", strconv.Itoa(int((wait+time.Second-1)/time.Second)))
	tooFast.pick(r).write(w, http.StatusTooManyRequests)
	return true
}

// Anyone can claim to be a browser, so an address gets back only as many requests as
// a few waiting tabs make: one in each refundStep, with refundBurst's worth at once.
const (
	refundStep  = maturity / 2
	refundBurst = 16 * refundStep
)

// uncount takes v's request off the fixed rate, so that a visit counts once however
// often the waiting room has it ask.
func (d *Door) uncount(v *Visit, now instant) {
	if !v.counted {
		return
	}
	key, due := addressKey(v.Addr), false
	d.refunds.Update(key, func(b bucket, _ bool) (bucket, bool) {
		if due = b.level(now)+refundStep <= refundBurst; due {
			b = b.add(now, refundStep, refundBurst)
		}
		return b, true
	})
	if due {
		d.rates.Update(key, func(b bucket, known bool) (bucket, bool) {
			return b - bucket(d.config.Rate.step()), known
		})
	}
}
