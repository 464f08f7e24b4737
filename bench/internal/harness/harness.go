// Package harness is what every benchmark shares: set-up, process trees and
// their cost, and the report. It measures through /proc, so it needs Linux.
package harness

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
)

var (
	brim    string
	scratch string
	verbose bool
)

// Main parses the flags, builds brim, and calls prepare (which may be nil) and
// then run. However they end, it stops every process that Start started and
// removes every TempDir. An interrupt ends the program at once.
func Main(prepare, run func(context.Context) error) {
	log.SetFlags(log.Ltime)
	prepareOnly := flag.Bool("prepare", false, "install and build what the benchmark needs, then stop")
	flag.StringVar(&brim, "brim", "", "measure this brim `binary` instead of building one")
	flag.BoolVar(&verbose, "v", false, "show the output of the programs under test")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; -h lists the flags", flag.Arg(0))
	}
	// Debian keeps servers in /usr/sbin, which only root has on its PATH.
	os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")

	var err error
	if scratch, err = os.MkdirTemp("", "brim-bench-"); err != nil {
		log.Fatal(err)
	}
	// A closed standard output must not end the program before its clean-up. Nor is
	// SIGPIPE a reason to stop, since a write to any broken connection raises it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	done := make(chan error, 1)
	go func() {
		err := buildBrim(ctx)
		if err == nil && prepare != nil {
			err = prepare(ctx)
		}
		if err == nil && !*prepareOnly {
			err = run(ctx)
		}
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	cancel()
	killAll()
	os.RemoveAll(scratch)
	if err != nil {
		log.Fatal(err)
	}
}

func buildBrim(ctx context.Context) (err error) {
	if brim != "" {
		brim, err = filepath.Abs(brim)
		return err
	}
	brim = Path("bin", "bench", "brim")
	return Run(ctx, Path(), "env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-o", brim, "./cmd/brim")
}

// Brim returns a command that runs the brim under test.
func Brim(args ...string) *exec.Cmd {
	return exec.Command(brim, args...)
}

// Path joins elem to the repository's root.
func Path(elem ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..", filepath.Join(elem...))
}

// TempDir makes a directory under $TMPDIR that lasts until Main ends. Servers
// that drop to another user can reach it.
func TempDir() (string, error) {
	dir, err := os.MkdirTemp(scratch, "")
	if err == nil && scratch != "" {
		err = os.Chmod(scratch, 0o711)
	}
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	return dir, err
}

// Run runs a set-up command in dir, with its output on standard error.
func Run(ctx context.Context, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s, in %s: %w", cmd, dir, err)
	}
	return nil
}

// Install installs the Debian packages whose programs are missing. Each pair is
// PROGRAM=PACKAGE.
func Install(ctx context.Context, pairs ...string) error {
	return Run(ctx, Path(), append([]string{Path("scripts", "install-packages")}, pairs...)...)
}

// NPMInstall installs the packages that dir's lock file names, unless they are
// there already.
func NPMInstall(ctx context.Context, dir string) error {
	if err := Install(ctx, "node=nodejs", "npm=npm"); err != nil {
		return err
	}
	return Run(ctx, dir, "sh", "-c", `[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund`)
}

// FreeAddr returns a loopback address, as host:port, that nothing listens on.
// It panics if the machine has none.
func FreeAddr() string {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer ln.Close()
	return ln.Addr().String()
}

// Port returns the port of an address from FreeAddr.
func Port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}
