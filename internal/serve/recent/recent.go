// Package recent remembers a bounded number of keys, for what callers can create
// without limit.
package recent

import (
	"sync"
	"sync/atomic"
)

// Generation is how many other keys a Map takes in before it may forget one.
const Generation = 50_000

// Map maps keys to values, and holds at most two generations of them. A key
// that is in use moves to the young generation, so only idle keys are
// forgotten. It is safe for concurrent use, and the zero value is empty.
type Map[V any] struct {
	everUsed atomic.Bool

	mu         sync.Mutex // guards the rest
	young, old map[uint64]V
}

// Update calls change with the key's value, or with a zero one, and stores the
// result if change returns true.
func (m *Map[V]) Update(key uint64, change func(value V, known bool) (V, bool)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, young := m.young[key]
	known := young
	if !young {
		value, known = m.old[key]
	}
	value, store := change(value, known)
	if !store {
		return
	}
	if !young {
		delete(m.old, key)
		if len(m.young) == Generation {
			clear(m.old)
			m.young, m.old = m.old, m.young
		}
		if m.young == nil {
			m.young = map[uint64]V{}
			m.everUsed.Store(true)
		}
	}
	m.young[key] = value
}

// Get returns a key's value, and counts as a use of it.
func (m *Map[V]) Get(key uint64) (value V, known bool) {
	m.Update(key, func(kept V, has bool) (V, bool) {
		value, known = kept, has
		return kept, has
	})
	return value, known
}

// Set gives a key its value.
func (m *Map[V]) Set(key uint64, value V) {
	m.Update(key, func(V, bool) (V, bool) { return value, true })
}

// Take removes a key, and returns its value.
func (m *Map[V]) Take(key uint64) (value V, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value, known = m.young[key]; !known {
		value, known = m.old[key]
	}
	delete(m.young, key)
	delete(m.old, key)
	return value, known
}

// Len returns how many keys are held.
func (m *Map[V]) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.young) + len(m.old)
}

// Unused reports, without taking the lock, that nothing has ever been stored.
func (m *Map[V]) Unused() bool { return !m.everUsed.Load() }
