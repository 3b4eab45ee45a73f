package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"verax/body/gate"
	"verax/body/operator"
	"verax/cmd/internal/cli"
)

func statusCommand() *cobra.Command {
	return operatorCommand(&cobra.Command{
		Use:   "status [DIR]",
		Short: "Say whether the body serves, and what waits for an operator",
		Long: `Say whether the body serves, and what waits for an operator. It exits with 3 if
the body is halted, silent, stopped, frozen or short of disk space.`,
		Example: "  verax status\n  verax status ~/.verax --json",
		Args:    cobra.MaximumNArgs(1),
	}, onlyDir, func(op *operation, _ string) error {
		status, err := op.client.Status(op.cmd.Context())
		if err != nil {
			return err
		}
		if err := op.report(status, op.statusLines(status)...); err != nil || status.State == operator.Running {
			return err
		}
		return cli.Exit(cli.Attention, nil)
	})
}

func (op *operation) statusLines(status operator.Status) []string {
	policy := "none recorded yet"
	if !status.PolicyHash.IsZero() {
		policy = status.PolicyHash.String()
	}
	lines := []string{
		"State    " + string(status.State),
		fmt.Sprintf("Ledger   %s, %d entries", status.Origin, status.Entries),
		"Policy   " + policy,
		fmt.Sprintf("Holds    %d waiting, %d approved and not yet collected", status.Waiting, status.Approved),
	}
	if status.Page != "" {
		lines = append(lines, "Page     "+status.Page)
	}
	lines = append(lines, lifeLines(status)...)
	for _, server := range status.Servers {
		lines = append(lines, "Server   "+serverSummary(server))
	}
	lines = append(lines, haltLines(status.Halt, status.Gaps)...)
	for _, order := range status.Orders {
		when := ""
		if order.AtMs != 0 {
			when = " at " + timeText(order.AtMs)
		}
		lines = append(lines, fmt.Sprintf("Halted   by an order from %s%s, not yet recorded: %s", order.By, when, order.Reason))
		lines = append(lines, gapLines(status.Gaps, order.ID)...)
	}
	if status.State == operator.Silent {
		lines = append(lines, "Next     the body answers, but publishes no heartbeat: "+operator.SilentAdvice(op.client.Dir))
	}
	if status.State.Away() {
		lines = append(lines, "Next     "+(&operator.AwayError{State: status.State, Dir: op.client.Dir}).Error())
	}
	if status.DiskLow {
		lines = append(lines, "Next     the disk is low, and calls get HTTP 507: free some space")
	}
	if status.Halted {
		lines = append(lines, "Next     lift the halt with: "+op.commandLine("resume"))
	}
	if status.Waiting > 0 {
		lines = append(lines, "Next     decide what waits with: "+op.commandLine("approve"))
	}
	return append(lines, op.serverAdvice(status.Servers)...)
}

func lifeLines(status operator.Status) []string {
	beat, watchdog := "none is published", "never seen"
	if status.BeatAtMs != 0 {
		beat = fmt.Sprintf("last at %s, due every %s", timeText(status.BeatAtMs), time.Duration(status.PeriodMs)*time.Millisecond)
	}
	if status.WatchdogSeenAtMs != 0 {
		watchdog = "last seen at " + timeText(status.WatchdogSeenAtMs)
	}
	lines := []string{"Beat     " + beat, "Watchdog " + watchdog}
	if status.Maintenance != nil {
		lines = append(lines, "Window   for maintenance until "+timeText(status.Maintenance.UntilMs))
	}
	for _, c := range status.Cosigned {
		lines = append(lines, fmt.Sprintf("Cosigned %d of %d entries by %s %s", c.Entries, status.Entries, c.Role, c.KeyID))
	}
	if len(status.Cosigned) == 0 {
		lines = append(lines, "Cosigned by no watcher")
	}
	return lines
}

func gapLines(gaps map[string]operator.Gap, order string) []string {
	gap, found := gaps[order]
	if !found {
		return nil
	}
	length := (time.Duration(gap.LengthMs) * time.Millisecond).Round(100 * time.Millisecond)
	line := fmt.Sprintf("Gap      no heartbeat for %s after %s", length, timeText(gap.FromMs))
	if gap.Growing {
		line += ", and still none"
	}
	return []string{line}
}

func haltLines(halt *gate.Halt, gaps map[string]operator.Gap) (lines []string) {
	if halt == nil {
		return nil
	}
	for _, cause := range halt.Causes {
		at := cause.AtMs
		if cause.OrderedAtMs != 0 {
			at = cause.OrderedAtMs
		}
		lines = append(lines, fmt.Sprintf("Halted   by %s via %s at %s: %s", cause.By, cause.Via, timeText(at), cause.Reason))
		lines = append(lines, gapLines(gaps, cause.Order)...)
	}
	lines = append(lines, fmt.Sprintf("Refused  %d since the halt began", halt.Refused))
	for _, tool := range slices.Sorted(maps.Keys(halt.RefusedTools)) {
		lines = append(lines, fmt.Sprintf("         %d to %s", halt.RefusedTools[tool], cell(tool)))
	}
	return lines
}
