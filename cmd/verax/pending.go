package main

import (
	"errors"
	"fmt"
	"time"
	"uuid"

	"github.com/spf13/cobra"

	"verax/body/gate"
	"verax/body/operator"
	"verax/cmd/internal/cli"
)

const followEvery = 250 * time.Millisecond

func pendingCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "pending [DIR]",
		Short: "List the calls that wait for an operator",
		Long: `List the calls that wait for an operator, oldest first, and those that are
approved and whose caller has not come back. With --json, each is a line.`,
		Example: "  verax pending\n  verax pending ~/.verax --follow",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().BoolVar(&follow, "follow", false, "keep printing holds as they arrive or are approved")
	return operatorCommand(cmd, onlyDir, func(op *operation, _ string) error {
		if follow {
			return op.followHolds()
		}
		holds, err := operator.AskPending.Call(cmd.Context(), op.client, operator.None{})
		if away, ok := errors.AsType[*operator.AwayError](err); ok {
			cli.Say(cmd, away.Error())
			holds, err = op.client.StoredHolds()
		}
		if err != nil {
			return err
		}
		if len(holds) == 0 {
			return op.reportNone(nothingWaits)
		}
		return reportEach(op.reporter, holds, holdLine)
	})
}

const nothingWaits = "No call waits."

// followHolds outlasts a restart of the body.
func (op *operation) followHolds() error {
	ctx := op.cmd.Context()
	var printed map[uuid.UUID]gate.HoldState
	var said operator.State
	for ctx.Err() == nil {
		holds, err := operator.AskPending.Call(ctx, op.client, operator.None{})
		if away, ok := errors.AsType[*operator.AwayError](err); ok {
			if said != away.State {
				cli.Say(op.cmd, away.Error())
			}
			said = away.State
		} else if err == nil {
			said = operator.Running
			if printed, err = op.printNewHolds(holds, printed); err != nil {
				return err
			}
		} else if ctx.Err() == nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(followEvery):
		}
	}
	return nil
}

func (op *operation) printNewHolds(holds []operator.Hold, before map[uuid.UUID]gate.HoldState) (map[uuid.UUID]gate.HoldState, error) {
	now := make(map[uuid.UUID]gate.HoldState, len(holds))
	for _, hold := range holds {
		if now[hold.Ref] = hold.State; before[hold.Ref] != hold.State {
			if err := op.report(hold, holdLine(hold)); err != nil {
				return nil, err
			}
		}
	}
	return now, nil
}

func holdLine(hold operator.Hold) string {
	state := "waiting"
	if hold.State == gate.Approved {
		state = "approved, not yet collected"
	}
	return fmt.Sprintf("%s  %s  %s  (rule %s, expires %s)", hold.Ref, state, holdSummary(hold), cell(hold.Rule), timeText(hold.ExpiresAtMs))
}

func holdSummary(hold operator.Hold) string {
	summary := cell(hold.Caller) + " calls " + cell(hold.Tool)
	if hold.Spend != nil {
		summary += ": " + hold.Spend.Amount() + " to " + cell(hold.Spend.Payee)
	}
	return summary
}
