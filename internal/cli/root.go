// Package cli is brim's command line. Each command has a file of its own,
// which turns flags into one call on the package that does the work.
package cli

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/brim/brim/internal/sys/child"
	"github.com/brim/brim/internal/sys/secrets"
	"github.com/brim/brim/internal/sys/shutdown"
)

// version is set by release builds.
var version string

// root lists the commands. A command's Run method may ask for a
// context.Context, which ends on the first SIGINT or SIGTERM, and a
// *slog.Logger.
//
// A flag --some-name has the variable BRIM_SOME_NAME. Where two commands mean
// different things by one name, one of them names another variable in its env tag.
type root struct {
	Log     logFlags         `embed:""`
	Version kong.VersionFlag `help:"Print the version and exit." env:"-"`

	Serve    serveCmd    `cmd:"" help:"Run a web app on every allowed CPU, behind one port."`
	Limits   limitsCmd   `cmd:"" help:"Show what the container allows, and what serve would do."`
	Hub      hubCmd      `cmd:"" help:"Serve durable streams and the job queue over HTTP."`
	Store    storeCmd    `cmd:"" help:"Back up, restore or check a hub's store, or move it to PostgreSQL."`
	Token    tokenCmd    `cmd:"" help:"Make or revoke a token that is limited to some queues or streams."`
	Stream   streamCmd   `cmd:"" help:"Write, read and manage durable streams."`
	Render   renderCmd   `cmd:"" help:"Turn client-rendered pages into HTML: once, as a worker, or as a service."`
	Enqueue  enqueueCmd  `cmd:"" help:"Add a job to a queue for each line of standard input."`
	Work     workCmd     `cmd:"" help:"Run a command for each job of a queue, or each line of a file."`
	Jobs     jobsCmd     `cmd:"" help:"List, await, cancel, retry and delete jobs, and pause or limit queues."`
	Schedule scheduleCmd `cmd:"" help:"Have the hub add jobs at set times."`
	Status   statusCmd   `cmd:"" help:"Say what limits a running brim now, and what to change."`
	Reload   reloadCmd   `cmd:"" help:"Replace the workers of a running brim serve, and say how it went."`
	Purge    purgeCmd    `cmd:"" help:"Remove stored replies from a running brim serve."`

	Completion completionCmd `cmd:"" help:"Print a completion script for bash, zsh or fish."`
	Complete   completeCmd   `cmd:"" hidden:"" passthrough:"" name:"__complete"`
}

const (
	exitFailure = 1
	exitUsage   = 2
)

func newParser(flags *root) *kong.Kong {
	return kong.Must(flags,
		kong.Name("brim"),
		kong.Description("brim keeps a container's CPUs full and never past full."),
		kong.DefaultEnvars("BRIM"),
		kong.Vars{"version": buildVersion()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
	)
}

// Main runs the command that args name and returns the process's exit status.
func Main(args []string) int {
	secrets.Conceal()
	var flags root
	parser := newParser(&flags)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "brim: %s\nAdd --help to see the commands and flags.\n", withoutPasswords(err.Error(), args))
		return exitUsage
	}

	ctx, stop := shutdown.Watch(context.Background())
	defer stop()
	defer child.Close()
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(flags.Log.logger()); err != nil {
		fmt.Fprintf(os.Stderr, "brim: %v\n", withHubHint(err))
		return exitFailure
	}
	return 0
}

// withoutPasswords hides a database's URL that was given in the wrong place, and
// that the parser would quote.
func withoutPasswords(message string, args []string) string {
	for _, arg := range args {
		if strings.HasPrefix(arg, "--") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		if secrets.HoldsPassword(arg) {
			const hidden = "(a URL with a password)"
			message = strings.NewReplacer(strconv.Quote(arg), hidden, arg, hidden).Replace(message)
		}
	}
	return message
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
