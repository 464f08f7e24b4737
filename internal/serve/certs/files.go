// Package certs has the certificates of the public port: the operator's own files, or
// ones that it gets and renews by ACME.
package certs

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/brim/brim/internal/sys/bom"
)

// Files is a certificate and its key in PEM files. It is safe for concurrent use.
type Files struct {
	certPath, keyPath string
	log               *slog.Logger
	current           atomic.Pointer[tls.Certificate]
}

// OpenFiles reads a certificate, with its chain, and its key.
func OpenFiles(certPath, keyPath string, log *slog.Logger) (*Files, error) {
	f := &Files{certPath: certPath, keyPath: keyPath, log: log}
	return f, f.Reload()
}

// Reload reads the files again. After an error the last certificate stays in use.
func (f *Files) Reload() error {
	cert, err := readPEM(f.certPath)
	if err != nil {
		return fmt.Errorf("--tls-cert: %w", err)
	}
	key, err := readPEM(f.keyPath)
	if err != nil {
		return fmt.Errorf("--tls-key: %w", err)
	}
	if encrypted.Match(key) {
		return fmt.Errorf("--tls-key: %s has a password; save it without one, as openssl pkey does", f.keyPath)
	}
	certificate, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return fmt.Errorf("--tls-cert %s with --tls-key %s: %w; give PEM files, with the site's certificate before its chain", f.certPath, f.keyPath, err)
	}
	// It is served all the same, since callers that do not check it would lose the site too.
	if end := certificate.Leaf.NotAfter; time.Now().After(end) {
		f.log.Warn("the certificate has expired, so browsers will refuse it; renew it, and run brim reload", "file", f.certPath, "expired", end)
	}
	f.current.Store(&certificate)
	return nil
}

var (
	encrypted = regexp.MustCompile(`BEGIN ENCRYPTED PRIVATE KEY|Proc-Type: 4,ENCRYPTED`)
	boundary  = regexp.MustCompile(`\s*(-----(BEGIN|END) [A-Z0-9 ]+-----)\s*`)
)

// readPEM reads a file with each boundary on a line of its own. Package pem silently skips
// a block that follows a byte-order mark, an indent, or a file that had no last line end.
func readPEM(path string) ([]byte, error) {
	text, err := bom.ReadFile(path)
	return []byte(boundary.ReplaceAllString(text, "\n$1\n")), err
}

// Get returns the certificate for a handshake.
func (f *Files) Get(*tls.ClientHelloInfo) (*tls.Certificate, error) { return f.current.Load(), nil }
