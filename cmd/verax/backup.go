package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"verax/body"
	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/watcher/statedir"
)

func backupCommand() *cobra.Command {
	var to string
	var out *reporter
	cmd := &cobra.Command{
		Use:   "backup [DIR] --out PATH",
		Short: "Copy a state directory, whether or not its body runs",
		Long: `Make a consistent copy of a state directory: ledger, keys and settings.

The copy holds private keys. "verax verify" reads it. It cannot be served as it is:
"verax recover" goes on from it under a new origin.`,
		Example: "  verax backup ~/.verax --out /mnt/backups/verax-monday",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if to == "" {
				return cli.Exit(cli.Usage, errors.New("backup needs --out, a directory that does not exist yet"))
			}
			dir, dirErr := config.Locate(optionalArg(args))
			path, toErr := statedir.Absolute(".", to)
			if err := errors.Join(dirErr, toErr); err != nil {
				return err
			}
			made, err := body.Backup(dir, path)
			if err != nil {
				return err
			}
			for _, name := range made.Outside {
				cli.Say(cmd, name+" names a file outside the state directory, which is not in the backup")
			}
			return out.report(made, fmt.Sprintf("Backed up %d entries of %s to %s.", made.Entries, made.Origin, made.Path),
				"It holds the body's private keys: keep it as safe as the original.")
		},
	}
	cmd.Flags().StringVar(&to, "out", "", "make the backup at this `path`, which must not exist")
	out = newReporter(cmd)
	return cmd
}
