package harness

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// keeperName, as argv[0], makes the benchmark's own binary act as a keeper.
const keeperName = "bench-keeper"

func init() {
	if os.Args[0] == keeperName {
		if err := keep(os.Args[1], os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

// keep runs a program and adopts its orphans, so that no process can leave the
// tree and take its CPU time with it. On descriptor 3 it reports three numbers,
// each when it is known: the program's id, its exit status, and the CPU time of
// the whole tree.
func keep(path string, argv []string) error {
	syscall.CloseOnExec(3)
	report := os.NewFile(3, "report")
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM)
	if err := adoptOrphans(); err != nil {
		return err
	}
	program, err := syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	fmt.Fprintln(report, program)
	var cpu time.Duration
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, 0, &usage)
		if errors.Is(err, syscall.ECHILD) {
			fmt.Fprintln(report, int64(cpu))
			return nil
		}
		cpu += cpuTime(&usage)
		if pid == program {
			fmt.Fprintln(report, status.ExitStatus())
		}
	}
}
