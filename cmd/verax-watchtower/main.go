// Command verax-watchtower watches a fleet of bodies from another machine.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"verax/cmd/internal/cli"
	"verax/watcher/statedir"
	"verax/watcher/watchtower"
)

const (
	dirVariable      = "VERAX_WATCHTOWER_DIR"
	postgresVariable = "VERAX_WATCHTOWER_POSTGRES"
)

func main() {
	// Losing the reader of its log must not end the watch.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(cli.Run(rootCommand()))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "verax-watchtower",
		Short: "Watch a fleet of bodies from another machine",
		Long: `Watch a fleet of bodies from another machine: hear their heartbeats, cosign their
checkpoints, and report silence and rollback. It cannot pause a body.

T is the watchtower's directory. Left out, it is $` + dirVariable + `, else ~/.verax-watchtower.`,
		Example: `  verax-watchtower init tower
  verax-watchtower enroll tower body.vkey
  verax-watchtower serve tower`,
		PersistentPreRunE: refuseEmptyFlags,
	}
	root.AddCommand(initCommand(), enrollCommand(), serveCommand(), statusCommand(), headCommand(), reportCommand(), muteCommand(),
		actionCommand(watchtower.Acknowledge, "acknowledged", "Acknowledge a body's rollback and unproven alarms, and keep their evidence"),
		actionCommand(watchtower.Retire, "retired", "Stop watching a body, and keep its cosigned head"))
	return root
}

// refuseEmptyFlags catches a shell variable that was not set.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if value := flag.Value.String(); value == "" || value == "[]" {
			err = fmt.Errorf("--%s is empty: give a value, or leave it out", flag.Name)
		}
	})
	return err
}

func usage(format string, args ...any) error { return cli.Exit(cli.Usage, fmt.Errorf(format, args...)) }

// A target is the watchtower that a command is about.
type target struct {
	dir watchtower.Dir
	dsn string
	// named is false for the default directory.
	named bool
}

// locate takes T from args if they are more than the command's own, and gives the rest.
func locate(cmd *cobra.Command, args []string, own int) (t target, rest []string, err error) {
	dir := os.Getenv(dirVariable)
	if len(args) > own {
		if dir, args = args[0], args[1:]; dir == "" {
			return t, nil, usage("the directory's name is empty")
		}
	}
	if t.named = dir != ""; !t.named {
		home, err := os.UserHomeDir()
		if err != nil {
			return t, nil, usage("%w: name the watchtower's directory", err)
		}
		dir = filepath.Join(home, ".verax-watchtower")
	}
	if t.dsn = os.Getenv(postgresVariable); cmd.Flags().Changed("postgres") {
		t.dsn = cmd.Flag("postgres").Value.String()
	}
	dir, err = statedir.Absolute(".", dir)
	t.dir = watchtower.Dir(dir)
	return t, args, err
}

// onStore completes a command that takes [T], own more arguments, and --postgres.
func onStore(cmd *cobra.Command, own int, run func(*cobra.Command, target, []string) error) *cobra.Command {
	cmd.Flags().String("postgres", "", "the `DSN` of a store that replicas share (default: $"+postgresVariable+")")
	cmd.Args = cobra.RangeArgs(own, own+1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, args, err := locate(cmd, args, own)
		if err != nil {
			return err
		}
		return run(cmd, t, args)
	}
	return cmd
}

func (t target) do(cmd *cobra.Command, request watchtower.Request) (watchtower.Reply, error) {
	// PostgreSQL can be reached with no directory at all.
	if t.named || t.dsn == "" {
		if _, err := t.dir.VerifierKey(); err != nil {
			if !t.named {
				err = errors.Join(err, errors.New("or name its directory, as the first argument or in "+dirVariable))
			}
			return watchtower.Reply{}, err
		}
	}
	return t.dir.Do(cmd.Context(), t.dsn, request)
}

// printLine keeps every argument from acting on the terminal.
func printLine(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), cli.Visible(fmt.Sprintf(format, args...)))
	return err
}
