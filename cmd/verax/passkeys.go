package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"verax/body/operator"
)

func passkeysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "operator",
		Short:   "Enrol, list and remove the passkeys of the operator's page",
		Example: "  verax operator enroll ~/.verax\n  verax operator list ~/.verax",
	}
	cmd.AddCommand(enrollCommand(), listPasskeysCommand(), removePasskeyCommand())
	return cmd
}

func enrollCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "enroll [DIR]",
		Short:   "Print a one-use link that enrols a passkey",
		Example: "  verax operator enroll ~/.verax --name laptop",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&name, "name", "", "the `NAME` under which its approvals are recorded (default: your account's)")
	return guarded(operatorCommand(cmd, onlyDir, func(op *operation, _ string) error {
		invited, err := operator.Invite.Call(cmd.Context(), op.client, name)
		if err != nil {
			return err
		}
		return op.report(invited,
			"Open this link in a browser on this machine to enrol a passkey for "+cell(invited.Name)+":", "",
			"  "+invited.Link, "",
			"It works once, until "+timeText(invited.ExpiresAtMs)+". Whoever uses it can approve calls, so show it to no agent.")
	}))
}

func listPasskeysCommand() *cobra.Command {
	return operatorCommand(&cobra.Command{
		Use:   "list [DIR]",
		Short: "List the passkeys, removed ones too",
		Long: `List the passkeys, removed ones too, whether the body is running or not.
--json prints the file that "verax verify --operator-credentials" takes.`,
		Example: "  verax operator list ~/.verax --json > operator-credentials.json",
		Args:    cobra.MaximumNArgs(1),
	}, onlyDir, func(op *operation, _ string) error {
		all, err := op.client.AllPasskeys(op.cmd.Context())
		if err != nil {
			return err
		}
		var lines []string
		for _, p := range all {
			line := fmt.Sprintf("%s  %s  enrolled %s", cell(p.Operator), p.ID, timeText(p.EnrolledAtMs))
			if p.Removed() {
				line += ", removed " + timeText(p.RemovedAtMs)
			}
			lines = append(lines, line)
		}
		if len(all) == 0 {
			lines = []string{`No passkey is enrolled; "verax operator enroll" adds one.`}
		}
		return op.report(struct {
			Credentials []operator.Passkey `json:"credentials"`
		}{all}, lines...)
	})
}

func removePasskeyCommand() *cobra.Command {
	return guarded(operatorCommand(&cobra.Command{
		Use:   "remove [DIR] NAME|ID",
		Short: "Remove a passkey for good",
		Long: `Remove a passkey for good. Calls that it approved and that have not run expire.
Write -- before an id that begins with a dash.`,
		Example: "  verax operator remove ~/.verax laptop",
		Args:    cobra.RangeArgs(1, 2),
	}, dirAndPasskey, func(op *operation, nameOrID string) error {
		removed, err := operator.RemovePasskey.Call(op.cmd.Context(), op.client, nameOrID)
		if err != nil {
			return err
		}
		return op.report(removed, fmt.Sprintf("Removed the passkey %s of %s.", removed.ID, cell(removed.Operator)))
	}))
}

// dirAndPasskey takes a directory alone for DIR, so a passkey named like one needs DIR before it.
func dirAndPasskey(args []string) (dir, nameOrID string, err error) {
	if nameOrID = args[len(args)-1]; nameOrID == "" || len(args) == 1 && isDir(nameOrID) {
		err = errors.New(`name the passkey to remove, after the directory; "verax operator list" shows them`)
	}
	return optionalArg(args[:len(args)-1]), nameOrID, err
}
