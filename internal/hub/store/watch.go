package store

import (
	"bytes"
	"strings"
	"sync"
)

// A watch tells of the next change to a topic, which is a stream's name or a
// key of the job rules. Take it before looking, so that no change falls between
// the look and the wait. It may fire when nothing has changed.
type watch struct {
	changed chan struct{} // closed on a change
	topic   string
	set     *watches
	holders int // guarded by set.mu

	// news is the stream as the commit that fired the last watch left it, or nil if that
	// did more than append. It cannot go stale unnoticed, since any later change fires this one.
	news     *streamRow
	followed followed
}

// watches holds the current watch on each topic that someone waits on. All who wait
// on a topic share its watch, so a commit wakes any number of them by closing one
// channel. A watch fires once; the next caller gets a new one.
type watches struct {
	mu      sync.Mutex
	byTopic map[string]*watch
}

// watch returns the current watch on topic, which the caller must release.
func (s *Store) watch(topic string) *watch {
	set := &s.watches
	set.mu.Lock()
	defer set.mu.Unlock()
	w := set.byTopic[topic]
	if w == nil {
		w = set.addLocked(topic)
	}
	w.holders++
	return w
}

func (set *watches) addLocked(topic string) *watch {
	if set.byTopic == nil {
		set.byTopic = map[string]*watch{}
	}
	w := &watch{changed: make(chan struct{}), topic: topic, set: set}
	set.byTopic[topic] = w
	return w
}

func (w *watch) release() {
	w.set.mu.Lock()
	defer w.set.mu.Unlock()
	w.holders--
	// The current watch may be a later one, which was made to hold news and never taken.
	if current := w.set.byTopic[w.topic]; current != nil && current.holders == 0 {
		delete(w.set.byTopic, w.topic)
	}
}

// A growth is a stream that a commit has only appended to, and its newest bytes. The row
// may have lost those to a chunk.
type growth struct {
	row    *streamRow
	recent []byte
}

func (set *watches) fire(topics ...string) { set.fireAfter(nil, topics) }

// fireAfter fires the watches of a commit. The topics come last, so that they undo the news
// of an output whose attempt ended in the same commit.
func (set *watches) fireAfter(grown []growth, topics []string) {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, g := range grown {
		set.fireLocked(g.row.name, g)
	}
	for _, topic := range topics {
		set.fireLocked(topic, growth{})
	}
}

func (set *watches) fireLocked(topic string, g growth) {
	topics := append(make([]string, 0, 2), topic)
	// A job's one output changes only when an attempt's does, so no commit need name it.
	if isOutput(topic) {
		topics = append(topics, topic[:strings.LastIndexByte(topic, '/')])
	}
	for _, topic := range topics {
		w := set.byTopic[topic]
		if w == nil {
			continue
		}
		delete(set.byTopic, topic)
		if g.row != nil {
			news := *g.row // The committer goes on changing its own.
			news.name, news.recent, news.cuts = topic, bytes.Clone(g.recent), nil
			set.addLocked(topic).news = &news
		}
		close(w.changed)
	}
}

func (set *watches) len() int {
	set.mu.Lock()
	defer set.mu.Unlock()
	return len(set.byTopic)
}
