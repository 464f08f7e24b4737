package render

import (
	"context"
	"fmt"
	"net/http"

	"github.com/brim/brim/internal/render/gateway"
	"github.com/brim/brim/internal/render/weburl"
)

// maxReloads bounds the reloads of a page that sets a new cookie each time.
const maxReloads = 3

func permanent(status int) bool {
	return status == http.StatusMovedPermanently || status == http.StatusPermanentRedirect
}

// follow loads the page and, if the request asks for it, the pages that it
// redirects to. A redirect that sets a cookie is followed in any case, since it
// may only be testing for cookies: if it leads back, the page is the result.
func (r *Renderer) follow(ctx context.Context, req Request) (*draft, error) {
	to, err := req.target()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnrenderable, err)
	}
	jar := newCookies()
	first, err := r.load(ctx, to, jar)
	if err != nil {
		return nil, err
	}
	last, testsCookies := first, false
	for hops := 0; last.Redirect != "" && last.routedStatus == 0; hops++ {
		from := to.url
		if to.url, err = weburl.Parse(last.Redirect); err != nil {
			return nil, fmt.Errorf("%w: bad redirect: %w", ErrUnrenderable, err)
		}
		first.Detour = first.Detour || last.RedirectBy == "http" && !permanent(last.Status)
		newCookie := jar.keep(from, last.cookies)
		testsCookies = testsCookies || newCookie && last == first && !permanent(first.Status)
		goOn := len(last.Degraded) == 0 && (req.Follow || testsCookies)
		if last.Redirect == last.URL {
			goOn = newCookie && hops < maxReloads
		}
		if !goOn {
			break
		}
		if hops == gateway.MaxRedirects {
			err = fmt.Errorf("%w: it redirects more than %d times", ErrUnrenderable, gateway.MaxRedirects)
			break
		}
		// The page chose this target, and not the operator. So it may be private
		// only if that page was.
		to.named = last.Private || to.url.String() == first.URL && to.homeNamed
		if last, err = r.load(ctx, to, jar); err != nil {
			err = fmt.Errorf("redirected to %s: %w", to.url, err)
			break
		}
		if last.URL == first.URL {
			first, testsCookies = last, false
		}
	}
	switch {
	case !req.Follow:
	case err != nil:
		return nil, err
	case last != first:
		first.followTo(last)
	default:
		first.FinalStatus = first.routedStatus
	}
	return first, nil
}
