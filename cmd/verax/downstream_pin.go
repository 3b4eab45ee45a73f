package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"verax/body/downstream/pin"
	"verax/body/operator"
	"verax/cmd/internal/cli"
)

type pinReport struct {
	Pinned []pin.Difference `json:"pinned"`
}

func downstreamPinCommand() *cobra.Command {
	var fromScript bool
	cmd := &cobra.Command{
		Use:   "pin [DIR] [NAME]",
		Short: "Show how withheld tools have changed, and serve them again",
		Long: `Show how a server's withheld tools differ from their pins, and pin exactly what
was shown. With no NAME, go through all the servers that have withheld tools.`,
		Example: "  verax downstream pin\n  verax downstream pin ~/.verax fs --from-script",
		Args:    cobra.MaximumNArgs(2),
	}
	cmd.Flags().BoolVar(&fromScript, "from-script", false, "pin without asking, and record that nobody was asked")
	return operatorCommand(cmd, dirAndName, func(op *operation, name string) error {
		differences, err := op.differences(name)
		if err != nil {
			return err
		} else if len(differences) == 0 {
			return op.report(pinReport{}, "No tool is withheld, so there is nothing to pin.")
		}
		d, err := op.openDialog(fromScript)
		if err != nil {
			// To look takes no terminal.
			for _, difference := range differences {
				_ = op.report(difference, differenceLines(difference)...)
			}
			return err
		}
		var done pinReport
		for _, difference := range differences {
			if pinned, err := op.reviewDifference(d, difference); err != nil {
				return err
			} else if pinned {
				done.Pinned = append(done.Pinned, difference)
			}
		}
		if err := op.report(done); err != nil || len(done.Pinned) == len(differences) {
			return err
		}
		return cli.Exit(cli.Failed, nil)
	})
}

// differences leaves out the servers that match their pins.
func (op *operation) differences(only string) (all []pin.Difference, err error) {
	servers := []operator.Server{{Prefix: only}}
	if only == "" {
		if servers, err = operator.AskServers.Call(op.cmd.Context(), op.client, operator.None{}); err != nil {
			return nil, err
		}
	}
	for _, server := range servers {
		difference, err := operator.AskDifference.Call(op.cmd.Context(), op.client, server.Prefix)
		if err != nil {
			return nil, err
		}
		if len(difference.Changes) > 0 {
			all = append(all, difference)
		}
	}
	return all, nil
}

func (op *operation) reviewDifference(d dialog, difference pin.Difference) (pinned bool, err error) {
	if err := printVisible(d.screen, differenceLines(difference)...); err != nil {
		return false, err
	}
	tools := counted(len(difference.Changes), "tool") + " of " + difference.Prefix
	if d.keyboard != nil {
		if agreed, err := d.confirm(op.cmd.Context(), "Pin "+tools+", as shown above?"); err != nil {
			return false, err
		} else if !agreed {
			return false, printVisible(d.screen, "Not pinned, and still withheld: "+tools+".")
		}
	}
	if _, err := operator.Pin.Call(op.cmd.Context(), op.client, operator.Review{Prefix: difference.Prefix, Digest: difference.Digest}); err != nil {
		return false, err
	}
	return true, printVisible(d.screen, "Pinned "+tools+".")
}

func differenceLines(difference pin.Difference) (lines []string) {
	for _, change := range difference.Changes {
		how := "has changed"
		if change.New {
			how = "is new"
		}
		lines = append(lines, cell(change.Tool)+" "+how)
		for _, field := range change.Fields {
			if field.Was != "" {
				lines = append(lines, fmt.Sprintf("  - %s: %s", field.Path, field.Was))
			}
			if field.Now != "" {
				lines = append(lines, fmt.Sprintf("  + %s: %s", field.Path, field.Now))
			}
		}
		lines = append(lines, "")
	}
	return lines
}
