package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"verax/cmd/internal/cli"
	"verax/deploy"
	"verax/deploy/doctor"
)

func doctorCommand() *cobra.Command {
	options := doctor.Options{Layout: deploy.LayoutFor(runtime.GOOS)}
	cmd := &cobra.Command{
		Use:   "doctor [DIR]",
		Short: "Name everything that is missing or stale, each with its remedy",
		Long: `Name everything that is missing or stale, each with its remedy.

Settings come from VERAX_* variables, and from --env-file or else DIR/verax.env.
The body may be running, frozen or stopped, and nothing is changed. It exits
with 1 if a check fails; a warning alone leaves 0.`,
		Example: "  verax doctor\n  verax doctor ~/.verax --json",
		Args:    cobra.MaximumNArgs(1),
	}
	out := newReporter(cmd)
	cmd.Flags().StringVar(&options.EnvFile, "env-file", "", "read settings from this `file`")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		options.Dir, options.Environ = optionalArg(args), os.Environ()
		options.Agent, _ = deploy.FindInvoker() // The report says so if there is none.
		report, err := doctor.Run(cmd.Context(), options)
		if err != nil {
			return err
		}
		var lines []string
		for _, check := range report.Checks {
			lines = append(lines, fmt.Sprintf("%-4s  %-11s  %s", check.Level, check.ID, check.Detail))
			if check.Remedy != "" {
				lines = append(lines, fmt.Sprintf("%17s  %s", "remedy:", check.Remedy))
			}
		}
		if err := out.report(report, lines...); err != nil || report.OK {
			return err
		}
		return cli.Exit(cli.Failed, nil)
	}
	return cmd
}
