package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"uuid"

	"github.com/spf13/cobra"

	"verax/body/gate"
	"verax/body/operator"
	"verax/cmd/internal/cli"
)

// A holdDecision is the report of approve and of reject.
type holdDecision struct {
	Ref   uuid.UUID `json:"ref"`
	State string    `json:"state"`
}

func approveCommand() *cobra.Command {
	var fromScript bool
	cmd := &cobra.Command{
		Use:   "approve [DIR] [REF]",
		Short: "Show a held call, and let it run once",
		Long: `Show a held call from its signed record, and let it run once. A spend has its
amount retyped. With no REF, go through all the calls that wait.`,
		Example: "  verax approve\n  verax approve ~/.verax REF --from-script",
		Args:    cobra.MaximumNArgs(2),
	}
	cmd.Flags().BoolVar(&fromScript, "from-script", false, "approve REF without asking, and record that nobody was asked")
	return guarded(operatorCommand(cmd, dirAndRef, func(op *operation, ref string) error {
		if fromScript && ref == "" {
			return cli.Exit(cli.Usage, errors.New(`--from-script needs the ref of one call; "verax pending" lists them`))
		}
		d, err := op.openDialog(fromScript)
		if err != nil {
			return err
		}
		if ref == "" {
			return op.walkHolds(d)
		}
		offer, err := op.showOffer(d, uuid.MustParse(ref))
		if err != nil {
			return err
		}
		if offer.NeedsPasskey {
			return needsPasskey(offer)
		}
		agreed := fromScript
		if !agreed && offer.Spend != nil {
			agreed, err = d.retype(cmd.Context(), offer.Spend)
		} else if !agreed {
			agreed, err = d.confirm(cmd.Context(), "Approve this call?")
		}
		if err != nil {
			return err
		} else if !agreed {
			return errors.New(`not approved: the call still waits, and "verax reject" ends it`)
		}
		return op.approveHold(offer.Ref)
	}))
}

func needsPasskey(offer operator.Offer) error {
	if offer.Page == "" {
		return gate.ErrNeedsPasskey
	}
	return fmt.Errorf("this call's rule demands a passkey: approve it on the operator's page, at %s", offer.Page)
}

func rejectCommand() *cobra.Command {
	return operatorCommand(&cobra.Command{
		Use:     "reject [DIR] REF",
		Short:   "Refuse a held call, or take back an approval that has not been used",
		Example: "  verax reject ~/.verax REF",
		Args:    cobra.RangeArgs(1, 2),
	}, dirAndRef, func(op *operation, ref string) error {
		if ref == "" {
			return cli.Exit(cli.Usage, errors.New(`name the ref of the call to reject; "verax pending" lists them`))
		}
		return op.rejectHold(uuid.MustParse(ref))
	})
}

func (op *operation) approveHold(ref uuid.UUID) error {
	if _, err := operator.Approve.Call(op.cmd.Context(), op.client, ref); err != nil {
		return err
	}
	return op.report(holdDecision{ref, "approved"}, fmt.Sprintf("Approved %s. It may run once: now if its caller still waits, or else when the call is repeated.", ref))
}

func (op *operation) rejectHold(ref uuid.UUID) error {
	if _, err := operator.Reject.Call(op.cmd.Context(), op.client, ref); err != nil {
		return err
	}
	return op.report(holdDecision{ref, "rejected"}, fmt.Sprintf("Rejected %s.", ref))
}

var errQuit = errors.New("quit")

// walkHolds goes on past a call that cannot be decided, such as one that has just expired.
func (op *operation) walkHolds(d dialog) error {
	holds, err := operator.AskPending.Call(op.cmd.Context(), op.client, operator.None{})
	if err != nil {
		return err
	}
	if holds = slices.DeleteFunc(holds, func(h operator.Hold) bool { return h.State != gate.Waiting }); len(holds) == 0 {
		return printVisible(d.screen, nothingWaits)
	}
	var outcome error
	for i, hold := range holds {
		_ = printVisible(d.screen, "", fmt.Sprintf("Call %d of %d", i+1, len(holds))) // the offer's own write is checked
		err := op.decideHold(d, hold.Ref)
		if errors.Is(err, errQuit) {
			break
		} else if _, away := errors.AsType[*operator.AwayError](err); away || errors.Is(err, context.Canceled) {
			return err
		} else if err != nil {
			cli.Say(op.cmd, err.Error())
			outcome = cli.Exit(cli.Failed, nil)
		}
	}
	return outcome
}

func (op *operation) decideHold(d dialog, ref uuid.UUID) error {
	offer, err := op.showOffer(d, ref)
	for err == nil {
		var typed string
		if typed, err = d.ask(op.cmd.Context(), "[a]pprove, [r]eject, [s]kip or [q]uit?"); err != nil {
			break
		}
		switch strings.ToLower(typed) {
		case "a", "approve":
			if offer.NeedsPasskey {
				return needsPasskey(offer)
			}
			agreed := offer.Spend == nil
			if !agreed {
				agreed, err = d.retype(op.cmd.Context(), offer.Spend)
			}
			if agreed {
				return op.approveHold(ref)
			}
		case "r", "reject":
			return op.rejectHold(ref)
		case "s", "skip":
			return nil
		case "q", "quit":
			return errQuit
		}
	}
	return err
}

func (d dialog) retype(ctx context.Context, payment *operator.Payment) (bool, error) {
	typed, err := d.ask(ctx, "To approve "+payment.Amount()+", type the amount:")
	if err != nil {
		return false, err
	}
	if !payment.Matches(typed) {
		return false, printVisible(d.screen, "That is not the amount as it is shown.")
	}
	return true, nil
}

func (op *operation) showOffer(d dialog, ref uuid.UUID) (operator.Offer, error) {
	offer, err := operator.AskOffer.Call(op.cmd.Context(), op.client, ref)
	if err != nil {
		return offer, err
	}
	return offer, printVisible(d.screen, offerLines(offer)...)
}

// offerLines ends with the key facts, so that long arguments cannot scroll them away.
func offerLines(offer operator.Offer) []string {
	lines := []string{
		"Ref        " + offer.Ref.String(),
		"Caller     " + cell(offer.Caller) + " (tenant " + offer.Tenant + ")",
		"Tool       " + cell(offer.Tool),
		"Rule       " + cell(offer.Rule) + ": " + offer.RuleText,
		"Held       " + timeText(offer.AtMs) + ", until " + timeText(offer.ExpiresAtMs),
		"Arguments",
	}
	for _, line := range offer.ArgumentLines() {
		lines = append(lines, "  "+line)
	}
	return append(lines, "", fmt.Sprintf("%s (rule %s, %d bytes of arguments above)", holdSummary(offer.Hold), cell(offer.Rule), len(offer.Arguments)))
}
