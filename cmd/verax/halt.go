package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"uuid"

	"github.com/spf13/cobra"

	"verax/body/gate"
	"verax/body/operator"
	"verax/cmd/internal/cli"
	"verax/watcher/pause"
)

// maxReasonBytes keeps an order within what the body reads from a file.
const maxReasonBytes = 900

type haltReport struct {
	Halted bool      `json:"halted"`
	Order  uuid.UUID `json:"order"`
	// Recorded is false while the order waits in the pause directory.
	Recorded bool `json:"recorded"`
}

func haltCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "halt [DIR]",
		Short: "Refuse every call until an operator resumes",
		Long: `Refuse every later call, across restarts, until "verax resume". It works on a
stopped or frozen body too, which then admits nothing when it comes back.`,
		Example: `  verax halt ~/.verax --reason "the agent is looping"`,
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&reason, "reason", "no reason given", "why, for the ledger and for whoever resumes")
	return operatorCommand(cmd, onlyDir, func(op *operation, _ string) error {
		// Nothing about a reason may stand in the way of a halt.
		if reason = cli.Visible(reason); len(reason) > maxReasonBytes {
			reason = strings.ToValidUTF8(reason[:maxReasonBytes], "")
			cli.Say(cmd, fmt.Sprintf("the reason is cut to %d bytes", maxReasonBytes))
		}
		order := pause.NewOrder(time.Now(), reason)
		delivery, err := op.client.Halt(cmd.Context(), order)
		if err != nil {
			return err
		}
		how := "Halted: the body has recorded it, and refuses every call."
		if !delivery.Recorded {
			why := delivery.Unreached.Error()
			if away, ok := errors.AsType[*operator.AwayError](delivery.Unreached); ok {
				why = "it is " + string(away.State)
			}
			how = fmt.Sprintf("Halted: the body was not reached (%s), so the order lies in %s. The body reads it before it admits any call.", why, op.client.Dir.Pause())
		}
		return op.report(haltReport{true, order.ID, delivery.Recorded}, how, "Lift it with: "+op.commandLine("resume"))
	})
}

type resumeReport struct {
	Lifted []gate.Cause `json:"lifted"`
	Halted bool         `json:"halted"`
	Halt   *gate.Halt   `json:"halt"`
}

func resumeCommand() *cobra.Command {
	var fromScript bool
	cmd := &cobra.Command{
		Use:   "resume [DIR]",
		Short: "Show who halted the body and why, and lift that halt",
		Long: `Show who halted the body and why, and lift the causes that were shown. If another
has come meanwhile, the body stays halted and the exit code is 3. It refuses
on a body that is stopped, frozen, or cannot publish a heartbeat.`,
		Example: "  verax resume\n  verax resume ~/.verax --from-script",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.Flags().BoolVar(&fromScript, "from-script", false, "resume without asking, and record that nobody was asked")
	return guarded(operatorCommand(cmd, onlyDir, func(op *operation, _ string) error {
		d, err := op.openDialog(fromScript)
		if err != nil {
			return err
		}
		status, err := operator.AskLiveStatus.Call(cmd.Context(), op.client, operator.None{})
		if err != nil {
			return fmt.Errorf("not resumed: %w", err)
		} else if status.Halt == nil {
			return op.report(resumeReport{}, "The body is not halted.")
		}
		if err := printVisible(d.screen, haltLines(status.Halt, status.Gaps)...); err != nil {
			return err
		}
		if !fromScript {
			if agreed, err := d.confirm(cmd.Context(), "Resume?"); err != nil {
				return err
			} else if !agreed {
				return errors.New("not resumed: the body is still halted")
			}
		}
		return op.lift(status.Halt.Causes)
	}))
}

func (op *operation) lift(shown []gate.Cause) error {
	indexes := make([]int64, len(shown))
	for i, cause := range shown {
		indexes[i] = cause.Index
	}
	left, err := operator.Resume.Call(op.cmd.Context(), op.client, indexes)
	if err != nil {
		return err
	} else if left == nil {
		return op.report(resumeReport{Lifted: shown}, "Resumed.")
	}
	if err := op.report(resumeReport{shown, true, left}, haltLines(left, nil)...); err != nil {
		return err
	}
	return cli.Exit(cli.Attention, errors.New("what was shown is lifted, but the body is still halted for another cause: look at it, then resume again"))
}
