package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/ledger/record"
	"verax/watcher"
	"verax/watcher/witness"
)

func witnessCommand() *cobra.Command {
	var o witness.Options
	cmd := &cobra.Command{
		Use:   "witness [DIR]",
		Short: "Follow a body's ledger, check it, and cosign it with another key",
		Long: `Follow a body's ledger, check each effect row against its allow, and cosign the head.

The witness keeps its key and its newest checkpoint in a directory of its own, and
prints a line of JSON for each event. It waits for a body that is away. If the history
is shorter or different, or a row has no allow, it exits with 3, then and at every later start.`,
		Example: "  verax witness ~/.verax",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := config.Locate(optionalArg(args))
			if err != nil {
				return err
			}
			o.Socket, o.BodyKey = dir.WitnessSocket(), dir.VerifierKey()
			if _, err := os.Stat(o.BodyKey); err != nil {
				return fmt.Errorf("%s is no state directory that this account can read (%w): name the one that \"verax init\" made", dir, err)
			}
			if o.KeyDir == "" {
				if o.KeyDir, err = watcher.DefaultKeyDir(string(record.Witness), string(dir)); err != nil {
					return err
				}
			}
			cli.Say(cmd, "the witness keeps its key and checkpoint in "+o.KeyDir)
			o.Report = func(event witness.Event) { _ = cli.PrintJSON(cmd.OutOrStdout(), event) }
			err = witness.Run(cmd.Context(), o)
			if refusal, refused := errors.AsType[*witness.Refusal](err); refused {
				cli.Say(cmd, "the witness refuses this ledger: "+err.Error())
				cli.Say(cmd, "keep "+o.KeyDir+" as evidence")
				cli.Say(cmd, refusal.Advice(string(dir), o.KeyDir))
				return cli.Exit(cli.Attention, nil)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.KeyDir, "key-dir", "", "keep the key and checkpoints in this `directory` (default: one for this body in the user's configuration folder)")
	cmd.Flags().BoolVar(&o.NewOrigin, "new-origin", false, "follow a ledger with another origin, and set aside what is kept of the old one")
	return cmd
}
