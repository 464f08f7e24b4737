package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/brim/brim/internal/hub/memory"
)

// A Follower reads a stream as it grows. It holds at most one page, and neither
// writers nor other followers ever wait for it. It is not safe for concurrent use.
type Follower struct {
	store  *Store
	name   string
	size   int64 // of a page
	watch  *watch
	begun  bool      // whether it has returned a page
	page   Page      // the last one returned
	readAt time.Time // when that page was read
}

// Follow returns the page at from, which may be empty, and a Follower for the
// pages after it. Close the Follower unless there is an error.
func (s *Store) Follow(ctx context.Context, name string, from Offset) (*Follower, Page, error) {
	return s.follow(ctx, name, from, maxPage)
}

// FollowInSmallPages is Follow for a reader who makes no request for each page. Such
// a reader loses nothing by them, and holds less if it stalls.
func (s *Store) FollowInSmallPages(ctx context.Context, name string, from Offset) (*Follower, Page, error) {
	return s.follow(ctx, name, from, maxChunk)
}

func (s *Store) follow(ctx context.Context, name string, from Offset, size int64) (*Follower, Page, error) {
	f := &Follower{store: s, name: name, size: size, watch: s.watch(name), readAt: time.Now()}
	read := f.readShared
	if s.engine.Shared() {
		// Another hub may have acknowledged an append that this one has yet to hear of.
		// A new reader must see that append, so it cannot reuse an earlier read.
		read = f.readAlone
	}
	page, err := read(ctx, from)
	if err != nil {
		f.Close()
		return nil, Page{}, err
	}
	f.advance(page)
	return f, page, nil
}

// Close releases the Follower.
func (f *Follower) Close() { f.watch.release() }

// Next waits for more data or for the stream to close. If timeout fires first,
// it returns an empty page.
func (f *Follower) Next(ctx context.Context, timeout <-chan time.Time) (Page, error) {
	for {
		read := f.readAlone
		if f.page.UpToDate() {
			select {
			case <-f.watch.changed:
				read = f.readNews
			case <-f.keepAlive():
			case <-timeout:
				return f.emptyPage(), nil
			case <-ctx.Done():
				return Page{}, ctx.Err()
			}
		}
		// The new watch is taken before the read, so that no change can fall between them.
		previous := f.watch
		f.watch, f.readAt = f.store.watch(f.name), time.Now()
		previous.release()
		page, err := read(ctx, f.page.Next)
		if err != nil {
			return Page{}, err
		}
		// A new id means that another stream has taken the name. That cannot happen to a
		// job's output, whose id changes with its first bytes and with each attempt.
		if f.page.Stream.ID != page.Stream.ID && !isOutput(f.name) {
			return Page{}, Errorf(NotFound, "the stream %q was deleted while it was being read", f.name)
		}
		f.advance(page)
		if !page.Empty() || page.Last() {
			return page, nil
		}
	}
}

func (f *Follower) emptyPage() Page {
	page := f.page
	page.Start = page.Next
	if IsJSON(page.Stream.ContentType) {
		page.Data = joinMessages(nil)
	}
	return page
}

// keepAlive fires a third of the way through the stream's TTL. Reading it again
// then restarts the TTL, so that it does not expire while a reader is waiting.
func (f *Follower) keepAlive() <-chan time.Time {
	if f.page.Stream.TTL <= 0 {
		return nil
	}
	return time.After(time.Duration(f.page.Stream.TTL)*time.Second/3 - time.Since(f.readAt))
}

// advance notes the page that was read. If it shows a change that the stream's other
// followers have not seen, such as another hub's, it wakes them.
func (f *Follower) advance(page Page) {
	f.begun, f.page, f.page.Data = true, page, nil
	if !f.watch.followed.unchanged(page.Stream) {
		f.store.watches.fire(f.name)
	}
}

func (f *Follower) readAlone(ctx context.Context, from Offset) (Page, error) {
	return f.store.readPage(ctx, f.name, from, f.size)
}

// readNews takes the page from what the commit left with the watch, if that has all of it.
func (f *Follower) readNews(ctx context.Context, from Offset) (Page, error) {
	if r := f.watch.news; r != nil && from.Bytes >= r.tail-int64(len(r.recent)) {
		// The follower may have read past the news, through a commit of another hub.
		if start, err := r.position(from); err == nil {
			return f.store.pageOf(ctx, r, moment{}, start, f.size)
		}
	}
	return f.readShared(ctx, from)
}

// readShared makes one read serve all the followers at one offset.
func (f *Follower) readShared(ctx context.Context, from Offset) (Page, error) {
	// A quiet stream's watch lasts long, so what it holds on to is bounded: in the
	// number of offsets, and in the bytes of a page that outlives its read.
	const maxReads, maxKept = 16, 16 << 10
	shared := &f.watch.followed
	shared.mu.Lock()
	read := shared.reads[from]
	if read == nil {
		if len(shared.reads) == 0 || len(shared.reads) == maxReads {
			shared.reads = map[Offset]func() (Page, error){}
		}
		store, name, size := f.store, f.name, f.size
		if f.begun {
			size = maxPage // These followers are at the tail, and this one read can serve them all.
		}
		read = sync.OnceValues(func() (Page, error) {
			// Other followers wait for this read, so it goes on if the first one leaves.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), groupTimeout)
			defer cancel()
			return store.readPage(ctx, name, from, size)
		})
		shared.reads[from] = read
	}
	shared.mu.Unlock()
	page, err := read()
	// The page of a stream that can expire is not kept either: no watch fires when
	// its time is up, and each later read has to restart its TTL.
	if err != nil || len(page.Data) > maxKept || !page.Stream.Deadline.IsZero() {
		shared.mu.Lock()
		delete(shared.reads, from)
		shared.mu.Unlock()
	}
	if err == nil {
		err = memory.ReserveShared(ctx, page.Data) // Each follower makes its own reply of it.
	}
	if errors.Is(err, memory.ErrNoRoom) {
		return f.readAlone(ctx, from)
	}
	return page, err
}

// followed is what a stream's followers have read since they took one watch. It
// cannot go stale unnoticed, because any later change fires that watch.
type followed struct {
	mu    sync.Mutex
	reads map[Offset]func() (Page, error)
	seen  *progress
}

// progress is as much of a stream as tells whether its followers have more to read.
type progress struct {
	id, tail int64
	closed   bool
}

// unchanged reports whether a stream is as it was first seen under this watch.
// The first call records how that was.
func (f *followed) unchanged(s Stream) bool {
	now := progress{s.ID, s.Tail.Bytes, s.Closed}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.seen == nil {
		f.seen = new(now)
	}
	return *f.seen == now
}

// hasBeenRead reports whether a follower has read the stream under this watch.
func (f *followed) hasBeenRead() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seen != nil
}
