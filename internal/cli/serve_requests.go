package cli

import (
	"errors"
	"time"

	"github.com/brim/brim/internal/serve/cache"
	"github.com/brim/brim/internal/serve/front"
	"github.com/brim/brim/internal/serve/session"
)

// requestFlags say what brim serve does with a request.
type requestFlags struct {
	MaxWait        time.Duration `group:"Requests" default:"30s" help:"Longest that a request waits for a worker, and so the largest burst that is absorbed."`
	ReplyTimeout   time.Duration `group:"Requests" placeholder:"TIME" help:"Answer 504 if a worker has neither read more of a request nor begun its reply for this long. Default: no limit."`
	MaxBody        byteSize      `group:"Requests" placeholder:"SIZE" help:"Answer 413 to a request whose body is larger, such as 10MiB. Default: no limit."`
	Cache          cache.Mode    `group:"Requests" enum:"busy,always,off" default:"busy" help:"When replies that the app marks as shareable are answered from memory: busy is immutable assets always, and pages only while requests wait. Or always, or off."`
	CacheSize      byteSize      `group:"Requests" placeholder:"SIZE" help:"Memory for stored replies. The default is a twentieth of the budget, up to 256MiB."`
	SessionCookie  []string      `group:"Requests" placeholder:"NAME" help:"Cookies of sessions that the app keeps in memory, besides the usual ones. A session's requests reach the worker that opened it."`
	SharedSessions bool          `group:"Requests" help:"The app keeps its sessions in a shared store, so any worker may answer their requests."`
	Sticky         bool          `group:"Requests" help:"Send all requests from one address to the same worker. Sessions and socket.io need no flag."`
	LoopbackPeer   bool          `group:"Requests" help:"Connect to workers from 127.0.0.1 whoever is calling, for an app that believes forwarded headers only from loopback."`
	Door           doorFlags     `embed:""`

	AccessLog bool `group:"Monitoring" help:"Log each request that is not refused, with its queue time, worker and outcome."`
}

func (f requestFlags) check() error {
	switch {
	case f.MaxWait <= 0:
		return errors.New("--max-wait must be above zero; give a time such as 10s")
	case f.ReplyTimeout < 0:
		return errors.New("--reply-timeout must not be below zero; give a time such as 60s, or leave it out")
	case f.SharedSessions && len(items(f.SessionCookie)) > 0:
		return errors.New("--session-cookie names a session in one worker's memory, and --shared-sessions says that there is none; give one of them")
	}
	return checkCookieNames("--session-cookie", items(f.SessionCookie))
}

func (f requestFlags) config() (c front.Config, err error) {
	c = front.Config{
		Sessions: session.Config{Shared: f.SharedSessions, Cookies: items(f.SessionCookie)},
		Cache:    cache.Config{Mode: f.Cache, MaxBytes: int64(f.CacheSize)},
		MaxBody:  int64(f.MaxBody), Sticky: f.Sticky, LoopbackPeer: f.LoopbackPeer,
	}
	c.Door, err = f.Door.config()
	return c, err
}
