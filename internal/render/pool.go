package render

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brim/brim/internal/render/gateway"
)

const (
	// pagesPerTab is how many pages a tab renders before it is replaced, because
	// its process leaks a little memory with each.
	pagesPerTab = 64
	// spareTabs is how many idle tabs are kept for origins that may come again.
	// Past that, opening a tab closes the one that has been idle longest.
	spareTabs = 8
	// tabIdleTime is how long a tab may be idle before it is closed.
	tabIdleTime = time.Minute
	// checkEvery is how often a browser's health, age and memory are checked.
	checkEvery = 2 * time.Second
)

// pool hands out clean tabs. New pages go to the current browser. One that is
// retired takes no more, and ends with its last page; so replacing a browser
// needs no idle moment and interrupts nothing.
type pool struct {
	cfg     Config
	gateway *gateway.Gateway
	agent   scripts

	watchers           sync.WaitGroup
	starts, tabsOpened atomic.Int64

	mu       sync.Mutex
	current  *browser
	browsers map[*browser]struct{}
	closed   bool
}

func newPool(cfg Config, network *gateway.Gateway) *pool {
	return &pool{cfg: cfg, gateway: network, agent: agentScripts(cfg), browsers: map[*browser]struct{}{}}
}

// acquire returns a clean tab, which the caller must release.
func (p *pool) acquire(ctx context.Context, key tabKey) (*tab, error) {
	b, err := p.join(ctx)
	if err != nil {
		return nil, err
	}
	t := p.takeIdle(b, key)
	if t != nil && t.key == key && !t.crashed.Load() {
		return t, nil
	}
	if t != nil {
		t.close()
	}
	if t, err = p.openTab(ctx, b, key); err != nil {
		p.leave(b)
	}
	return t, err
}

// takeIdle returns the idle tab for key that was used last. If there is none and
// too many tabs are idle, it returns the oldest, for the caller to close.
// Otherwise it returns nil.
func (p *pool) takeIdle(b *browser, key tabKey) *tab {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, t := range slices.Backward(b.idle) {
		oldestOfTooMany := i == 0 && len(b.idle) >= spareTabs
		if t.key == key || oldestOfTooMany {
			b.idle = slices.Delete(b.idle, i, i+1)
			return t
		}
	}
	return nil
}

// release takes a tab back. Only one that was wiped clean is used again.
func (p *pool) release(t *tab, clean bool) {
	defer p.leave(t.browser)
	t.pages++
	t.idleSince = time.Now()
	p.mu.Lock()
	keep := clean && t.pages < pagesPerTab && t.browser == p.current
	if keep {
		t.browser.idle = append(t.browser.idle, t)
	}
	p.mu.Unlock()
	if !keep {
		t.close()
	}
}

// join returns a running browser, which lasts until the caller leaves it.
func (p *pool) join(ctx context.Context) (*browser, error) {
	b, err := p.reserve()
	if err != nil {
		return nil, err
	}
	select {
	case <-b.ready:
		err = b.startErr
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		p.leave(b)
		return nil, err
	}
	return b, nil
}

// reserve counts the caller as a user of the current browser, and launches one
// if there is none. The browser may still be starting.
func (p *pool) reserve() (*browser, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.New("the renderer is closed")
	}
	if p.current == nil || p.current.dead() {
		b, err := launch(p.cfg, p.gateway.KeyHash())
		if err != nil {
			return nil, err
		}
		p.current, p.browsers[b] = b, struct{}{}
		p.starts.Add(1)
		p.watchers.Go(func() { p.watch(b) })
	}
	p.current.users++
	return p.current, nil
}

// leave undoes join. The last user of a retired browser ends it.
func (p *pool) leave(b *browser) {
	p.mu.Lock()
	b.users--
	last := b.users == 0 && b != p.current
	p.mu.Unlock()
	if last {
		b.process.Kill()
	}
}

// retire gives b no more pages, and reports whether it was the current browser.
func (p *pool) retire(b *browser) bool {
	p.mu.Lock()
	wasCurrent := p.current == b
	if wasCurrent {
		p.current = nil
	}
	b.users++ // so that the leave below ends a browser which has no other user
	p.mu.Unlock()
	p.closeIdle(b, 0)
	p.leave(b)
	return wasCurrent
}

// closeIdle closes the tabs that have been idle for at least idleFor.
func (p *pool) closeIdle(b *browser, idleFor time.Duration) {
	p.mu.Lock()
	n := 0
	for n < len(b.idle) && time.Since(b.idle[n].idleSince) >= idleFor {
		n++
	}
	stale := slices.Clone(b.idle[:n])
	b.idle = slices.Delete(b.idle, 0, n)
	p.mu.Unlock()
	for _, t := range stale {
		t.close()
	}
}

// watch looks after a browser for its whole life.
func (p *pool) watch(b *browser) {
	<-b.ready
	ticker := time.NewTicker(min(checkEvery, p.cfg.BrowserAge))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			p.inspect(b)
		case <-b.gone:
			if p.retire(b) && b.startErr == nil {
				p.cfg.Logger.Warn("the browser died; its pages will be retried in a new one", "pid", b.process.Pid())
			}
			p.mu.Lock()
			delete(p.browsers, b)
			p.mu.Unlock()
			return
		}
	}
}

// inspect retires a browser that is too old or too large. One that is frozen is
// killed by the ping.
func (p *pool) inspect(b *browser) {
	if err := b.ping(); err != nil {
		return
	}
	age, memory := time.Since(b.born), b.process.Memory()
	b.memory.Store(memory)
	if (age >= p.cfg.BrowserAge || memory > p.cfg.BrowserMemory) && p.retire(b) {
		p.cfg.Logger.Info("retiring the browser", "age", age.Round(time.Second), "memory_mib", memory>>20)
	}
	p.closeIdle(b, tabIdleTime)
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed, p.current = true, nil
	browsers := slices.Collect(maps.Keys(p.browsers))
	p.mu.Unlock()
	for _, b := range browsers {
		b.process.Kill()
	}
	p.watchers.Wait()
}

func (p *pool) stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := Stats{Browsers: len(p.browsers), BrowserStarts: p.starts.Load(), TabsOpened: p.tabsOpened.Load()}
	for b := range p.browsers {
		stats.BrowsersMemory += b.memory.Load()
	}
	return stats
}
