package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/ledger/audit"
	"verax/ledger/passkey"
	"verax/ledger/verify"
)

func verifyCommand() *cobra.Command {
	var (
		trust     trustFlags
		operators []string
		asJSON    bool
	)
	check := func(cmd *cobra.Command, args []string) (*verify.Report, error) {
		if failed, err := trust.read(); err != nil {
			return verify.Refused(failed, err), nil
		}
		options := trust.options
		for _, path := range operators {
			if err := pinPasskeys(&options, path); err != nil {
				return verify.Refused(verify.Keys, fmt.Errorf("--operator-credentials: %w", err)), nil
			}
		}
		if screen := cmd.ErrOrStderr(); cli.IsTerminal(screen) {
			meter := &meter{screen: screen}
			options.Progress = meter.show
			defer meter.clear()
		}
		dir, err := config.Locate(optionalArg(args))
		if err != nil {
			return verify.Refused(verify.Storage, err), nil
		}
		return audit.Verify(cmd.Context(), string(dir), options)
	}
	cmd := &cobra.Command{
		Use:   "verify [DIR]",
		Short: "Check a ledger from its files alone",
		Long: `Check a ledger from its files alone, whether its body is running or not.
DIR may also hold a JSONL ledger of the TypeScript Verax.
It exits 0 if every check holds, and 1 otherwise.

Without pins it uses the keys that the ledger names, which shows only that the
files agree with each other. A KEY is a PEM public key or a verifier key, or a
file that holds one. Only --checkpoint shows that a ledger was put back from an
older copy.`,
		Example: `  verax verify ~/.verax
  verax verify copy --key record.public.pem --effect-key effect.public.pem --checkpoint-key body.vkey
  verax verify --witness-key witness.pem --checkpoint kept.checkpoint`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := check(cmd, args)
			if err != nil {
				return fmt.Errorf("stopped with no verdict: %w", err)
			}
			if asJSON {
				err = cli.PrintJSON(cmd.OutOrStdout(), report)
			} else if report.Entries > 0 {
				err = printReport(cmd.OutOrStdout(), report)
			}
			if err == nil && !report.OK {
				err = fmt.Errorf("not verified: %s", report.Problems[0])
			}
			return err
		},
	}
	trust.addTo(cmd, &pinFlag{
		name: "third-party-key", all: &trust.options.ThirdParties,
		usage: "accept a JSONL ledger's third-party rows under the downstream server's `KEY` (can be repeated)",
	})
	cmd.Flags().StringArrayVar(&operators, "operator-credentials", nil, "require that every passkey assertion is by a credential in `FILE` (can be repeated)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cli.PassOrFail(cmd)
}

func pinPasskeys(options *verify.Options, path string) error {
	text, err := config.ReadText(path)
	if err != nil {
		return err
	}
	credentials, removals, err := passkey.ParseCredentials(text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	options.Operators, options.Removals = append(options.Operators, credentials...), append(options.Removals, removals...)
	return nil
}

// A meter keeps one line of a terminal up to date.
type meter struct {
	screen io.Writer
	width  int
}

func (m *meter) show(checked int64) {
	m.width, _ = fmt.Fprintf(m.screen, "\rchecked %d entries", checked)
}

func (m *meter) clear() {
	if m.width > 0 {
		_, _ = fmt.Fprintf(m.screen, "\r%*s\r", m.width, "")
	}
}

func printReport(w io.Writer, report *verify.Report) error {
	var out strings.Builder
	row := func(status verify.Status, name verify.Name, detail string) {
		fmt.Fprintf(&out, "%-11s  %-20s  %s\n", status, name, cli.Visible(detail))
	}
	for _, check := range report.Checks {
		row(check.Status, check.Name, check.Detail)
		for _, problem := range report.Problems {
			// A check's detail already begins with its first problem.
			if problem.Check == check.Name && !strings.HasPrefix(check.Detail, problem.Detail()) {
				row("", "", problem.Detail())
			}
		}
	}
	if report.OK {
		name, starts := "a JSONL ledger", "" // which has neither origin nor starts
		if report.Origin != "" {
			name, starts = cli.Visible(report.Origin), fmt.Sprintf(", starts: %d", report.Starts.Count)
		}
		fmt.Fprintf(&out, "\nverified %s (decisions: %d, effect rows: %d%s)\n", name, report.Decisions, report.Effects, starts)
	}
	_, err := io.WriteString(w, out.String())
	return err
}
