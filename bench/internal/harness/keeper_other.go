//go:build !linux

package harness

import "errors"

func adoptOrphans() error {
	return errors.New("the benchmarks measure through /proc; run them on Linux")
}
