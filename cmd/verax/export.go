package main

import (
	"errors"
	"fmt"
	"strings"
	"uuid"

	"github.com/spf13/cobra"

	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/ledger/audit"
)

func exportCommand() *cobra.Command {
	var (
		order audit.Order
		refs  []string
		out   *reporter
	)
	cmd := &cobra.Command{
		Use:   "export [DIR] --out PATH",
		Short: "Write the evidence that an auditor can be handed",
		Long: `Write a ledger up to its checkpoint, or one call's records with their proofs, as
a directory that "verax verify", "log" and "explain" read. It holds no private
key, token or state, and no arguments unless they are asked for.`,
		Example: `  verax export --out evidence
  verax export ~/.verax --out one-call --ref 019b7a3c-51e0-7c2a-9f41-6d0e8b1c2a57 --with-arguments`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case order.Out == "":
				return cli.Exit(cli.Usage, errors.New("--out must name the directory to make"))
			case len(refs) > 1:
				return cli.Exit(cli.Usage, errors.New("--ref: given more than once, and an excerpt is of one call"))
			case len(refs) == 1:
				// An empty or zero ref must not pass for none, which exports every call.
				var err error
				if order.Ref, err = uuid.Parse(strings.TrimSpace(refs[0])); err != nil || order.Ref == uuid.Nil() {
					return unknownRef(refs[0])
				}
			}
			dir, err := config.Locate(optionalArg(args))
			if err != nil {
				return err
			}
			exported, err := audit.Export(cmd.Context(), string(dir), order)
			switch {
			case errors.Is(err, audit.ErrNotFound):
				return unknownRef(order.Ref.String())
			case err != nil:
				return fmt.Errorf("nothing was exported: %w", err)
			}
			return out.report(exported, exportedLines(exported)...)
		},
	}
	cmd.Flags().StringVar(&order.Out, "out", "", "make the directory `PATH`, which must not exist")
	cmd.Flags().StringArrayVar(&refs, "ref", nil, "export only the call `REF`, with inclusion proofs")
	cmd.Flags().BoolVar(&order.WithArguments, "with-arguments", false, "include the arguments that the ledger keeps")
	out = newReporter(cmd)
	return cmd
}

func exportedLines(e *audit.Exported) []string {
	what, arguments := "the ledger", "without"
	if e.IsExcerpt() {
		what = "the call " + e.Ref.String()
	}
	if e.Arguments {
		arguments = "with"
	}
	lines := []string{fmt.Sprintf("exported %s to %s, %s arguments (entries: %d, cosigned checkpoints: %d)", what, e.Path, arguments, e.Entries, e.Cosigned)}
	if e.Cosigned == 0 {
		lines = append(lines, "no watcher's cosignature covers it, so it rests on the body's own checkpoint")
	}
	if e.Uncovered > 0 {
		lines = append(lines, fmt.Sprintf("entries left out because no checkpoint covers them yet: %d", e.Uncovered))
	}
	return lines
}
