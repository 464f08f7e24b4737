package child

import (
	"os"
	"path/filepath"
	"time"
)

// MkdirTemp makes a directory as os.MkdirTemp("", pattern) does. It is removed
// by RemoveTemp, or else when this program ends, after its trees.
func MkdirTemp(pattern string) (string, error) { return MkdirTempIn(os.TempDir(), pattern) }

// MkdirTempIn is MkdirTemp under another parent.
func MkdirTempIn(parent, pattern string) (string, error) {
	self.mu.Lock()
	defer self.mu.Unlock()
	if err := self.openLocked(); err != nil {
		return "", err
	}
	base, err := filepath.Abs(parent)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(base, pattern)
	if err == nil {
		self.guardLocked(dir, true)
	}
	return dir, err
}

// RemoveTemp removes a directory that MkdirTemp made.
func RemoveTemp(dir string) error {
	if err := removeAll(dir); err != nil {
		return err
	}
	self.mu.Lock()
	defer self.mu.Unlock()
	self.guardLocked(dir, false)
	return nil
}

// removeAll tries twice, since a killed process's last thread may still have
// been creating a file.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	time.Sleep(100 * time.Millisecond)
	return os.RemoveAll(dir)
}
