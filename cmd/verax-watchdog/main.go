// Command verax-watchdog pauses a body whose heartbeat has stopped.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"verax/cmd/internal/cli"
	"verax/watcher"
	"verax/watcher/statedir"
	"verax/watcher/watchdog"
)

func main() {
	// Losing the reader of its output must not end the watch.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(cli.Run(rootCommand()))
}

type flags struct {
	keyDir, bodyKey, onSilence, exec string
	limits                           watcher.Limits
	once                             bool
}

func rootCommand() *cobra.Command {
	var f flags
	cmd := &cobra.Command{
		Use:   "verax-watchdog [DIR]",
		Short: "Pause a body whose heartbeat has stopped",
		Long: `Pause a body whose heartbeat has stopped, until an operator runs "verax resume".
It prints one line of JSON for each silence, recovery and rollback.`,
		Example: `  verax-watchdog ~/.verax
  verax-watchdog ~/.verax --once --on-silence report`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := f.options(cmd, append(args, "")[0])
			if err != nil {
				return cli.Exit(cli.Usage, err)
			}
			if options.Clock, err = watchdog.SystemClock(); err != nil {
				// A reboot still shows where the steady clock has gone back.
				cli.Say(cmd, "warning: this boot has no id, so a reboot may cause a pause: "+err.Error())
				options.Clock.Boot = "unknown"
			}
			dog, err := watchdog.New(options)
			switch {
			case err != nil:
				return cli.Exit(cli.Usage, err)
			case !f.once:
				return dog.Run(cmd.Context())
			case !dog.Once(cmd.Context()):
				return cli.Exit(cli.Attention, nil)
			}
			return nil
		},
	}
	set := cmd.Flags()
	set.StringVar(&f.keyDir, "key-dir", "", "the `directory` for the watchdog's key and state (default: in the user's configuration directory)")
	set.StringVar(&f.bodyKey, "body-key", "", "the body's checkpoint `key`: a verifier key, or a file with one or with PEM (default: pinned on first sight)")
	set.DurationVar(&f.limits.MaxSilence, "max-silence", 30*time.Second, "how long the body may go without a heartbeat")
	set.DurationVar(&f.limits.MaxMaintenance, "max-maintenance", 30*time.Minute, "the longest silence that a maintenance window excuses")
	set.BoolVar(&f.once, "once", false, "check once; exit 0 if the body is live, 3 if it is silent or rolled back")
	set.StringVar(&f.onSilence, "on-silence", "halt", "the `action` on silence or a rollback: halt, report or exec")
	set.StringVar(&f.exec, "exec", "", "a `command` to run on silence, with no shell and with VERAX_WATCH_REASON set")
	return cmd
}

func (f *flags) options(cmd *cobra.Command, dir string) (o watchdog.Options, err error) {
	o = watchdog.Options{
		Limits: f.limits, Halt: f.onSilence == "halt", ExecOutput: cmd.ErrOrStderr(),
		Note: func(text string) { cli.Say(cmd, text) },
		Report: func(event watchdog.Event) {
			if err := cli.PrintJSON(cmd.OutOrStdout(), event); err != nil {
				cli.Say(cmd, fmt.Sprintf("the line for %q could not be printed: %v", event.Event, err))
			}
		},
	}
	given := cmd.Flags().Changed
	switch {
	case f.limits.MaxSilence <= 0:
		return o, errors.New("--max-silence must be above zero, such as 30s")
	case f.limits.MaxMaintenance < 0:
		return o, errors.New("--max-maintenance cannot be negative; 0 honours no window")
	case f.onSilence != "halt" && f.onSilence != "report" && f.onSilence != "exec":
		return o, fmt.Errorf("--on-silence is halt, report or exec, not %q", f.onSilence)
	case f.onSilence == "report" && given("exec"):
		return o, errors.New("--on-silence report runs nothing; to run --exec without a halt, use --on-silence exec")
	case f.onSilence == "exec" && !given("exec"):
		return o, errors.New("--on-silence exec needs a command in --exec")
	}
	if given("exec") {
		if o.Exec, err = watchdog.ParseCommand(f.exec); err != nil {
			return o, fmt.Errorf("--exec: %w", err)
		}
	}
	if given("body-key") {
		if o.BodyKey, err = cli.ReadPin(f.bodyKey); err != nil {
			return o, fmt.Errorf("--body-key: %w", err)
		}
	}
	if o.Dir, err = statedir.Locate(dir); err != nil {
		return o, err
	}
	if given("key-dir") {
		o.KeyDir, err = statedir.Absolute(".", f.keyDir)
	} else {
		o.KeyDir, err = watcher.DefaultKeyDir("watchdog", string(o.Dir))
	}
	return o, err
}
