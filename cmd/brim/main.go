// Command brim keeps a container's CPUs full and never past full.
package main

import (
	"os"

	"github.com/brim/brim/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
