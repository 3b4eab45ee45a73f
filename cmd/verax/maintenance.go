package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"verax/body/operator"
	"verax/cmd/internal/cli"
)

func maintenanceCommand() *cobra.Command {
	var length time.Duration
	var end bool
	cmd := &cobra.Command{
		Use:   "maintenance [DIR]",
		Short: "Tell the watchers of a planned stop, so that it causes no pause",
		Long: `Record a window, from now, in which the body may be stopped without a pause. It
takes the place of any other, and returns once a heartbeat carries it. Each
watcher honors a window only up to a limit of its own.`,
		Example: "  verax maintenance --for 10m\n  verax maintenance ~/.verax --end",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().DurationVar(&length, "for", 0, "how long the window lasts, such as 10m")
	cmd.Flags().BoolVar(&end, "end", false, "end the window now")
	return operatorCommand(cmd, onlyDir, func(op *operation, _ string) error {
		if end == cmd.Flags().Changed("for") {
			return cli.Exit(cli.Usage, errors.New("give either --for, such as --for 10m, or --end"))
		} else if !end && length < time.Second {
			return cli.Exit(cli.Usage, errors.New("--for must be at least 1s; --end ends a window"))
		}
		window, err := operator.PlanMaintenance.Call(cmd.Context(), op.client, length.Milliseconds())
		if err != nil {
			return err
		} else if end {
			return op.report(window, "No maintenance window is open now, and the heartbeat says so.")
		}
		return op.report(window,
			"Maintenance until "+timeText(window.UntilMs)+": the heartbeat says so, and the body may be stopped.",
			"Each watcher honors the window only up to its own limit.",
			"End it early with: "+op.commandLine("maintenance")+" --end")
	})
}
