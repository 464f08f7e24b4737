// Package hubtest starts hubs for tests.
package hubtest

import (
	"testing"

	"github.com/brim/brim/internal/hub"
)

// Start runs a hub in this process, on an empty SQLite store, until the test ends.
func Start(t testing.TB) *hub.Local {
	t.Helper()
	return StartOn(t, t.TempDir())
}

// StartOn is Start for the store at location.
func StartOn(t testing.TB, location string) *hub.Local {
	t.Helper()
	h, err := hub.StartLocal(t.Context(), location, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := h.Close(); err != nil {
			t.Error(err)
		}
	})
	return h
}
