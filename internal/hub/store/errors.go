package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/brim/brim/internal/hub/store/sqldb"
)

// Kind is a class of error that a caller can act on. Match one with errors.Is.
type Kind string

// The kinds. Only Unavailable leaves it unknown whether a change was made.
const (
	Invalid     Kind = "invalid"
	NotFound    Kind = "not_found"
	Conflict    Kind = "conflict"
	Gone        Kind = "gone"
	Forbidden   Kind = "forbidden"
	TooLarge    Kind = "too_large"
	Unavailable Kind = "unavailable"
	Full        Kind = "disk_full"
	Damaged     Kind = "damaged" // what is stored is not what was written
	Internal    Kind = "internal"
)

func (k Kind) Error() string { return string(k) }

type kindError struct {
	kind Kind
	error
}

func (e kindError) Unwrap() []error { return []error{e.kind, e.error} }

// Errorf formats an error of the given kind.
func Errorf(kind Kind, format string, args ...any) error {
	return kindError{kind, fmt.Errorf(format, args...)}
}

// KindOf returns err's kind, which is Internal if it has none.
func KindOf(err error) Kind {
	if kind, ok := errors.AsType[Kind](err); ok {
		return kind
	}
	return Internal
}

// explain gives a driver's error a kind and a next step.
func (s *Store) explain(err error) error {
	if _, known := errors.AsType[Kind](err); err == nil || known || errors.Is(err, context.Canceled) {
		return err
	}
	if errors.Is(err, sqldb.ErrMigrated) || errors.Is(err, sqldb.ErrOutdated) || errors.Is(err, sqldb.ErrNotWhole) {
		return Errorf(Unavailable, "%w", err)
	}
	switch s.engine.Classify(err) {
	case sqldb.DiskFull:
		return Errorf(Full, "the store's disk is full, so nothing was written; free some space and try again: %w", err)
	case sqldb.Corrupt:
		return s.noteDamage(errDamaged("%v", err))
	case sqldb.Unavailable:
		return Errorf(Unavailable, "the store is failing, so this request may or may not have taken effect; try again: %w", err)
	default:
		return Errorf(Internal, "the store refused this request: %w", err)
	}
}

// invalid returns the first of errs that is not nil, as the caller's fault.
func invalid(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return Errorf(Invalid, "%w", err)
		}
	}
	return nil
}
