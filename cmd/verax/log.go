package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/ledger/audit"
	"verax/ledger/record"
)

func logCommand() *cobra.Command {
	var (
		filters        logFilters
		follow, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "log [DIR]",
		Short: "List the decisions and control actions in a ledger",
		Long: `List the decisions and control actions in a ledger or a bundle, oldest first,
whether its body is running or not. It checks no signature: "verax verify" does.

A line must pass every filter. A TIME is RFC 3339, a date in UTC, or how long
ago, such as 10m or 7d.`,
		Example: `  verax log --last 20 --follow
  verax log --since 1h --tool 'fs.*' --decision deny
  verax log ~/.verax --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			query, err := filters.query(cmd, time.Now())
			if err == nil && follow && !query.Until.IsZero() {
				err = errors.New("--follow has no end, so it cannot be used with --until")
			}
			if err != nil {
				return cli.Exit(cli.Usage, err)
			}
			if follow {
				dir, err := config.Locate(optionalArg(args))
				if err != nil {
					return err
				}
				err = printLog(cmd, audit.Follow(cmd.Context(), string(dir), query), asJSON)
				if errors.Is(err, context.Canceled) {
					return nil // the only way to end it
				}
				return err
			}
			source, err := openSource(optionalArg(args))
			if err != nil {
				return err
			}
			defer source.Close()
			return printLog(cmd, source.Log(query), asJSON)
		},
	}
	filters.declare(cmd)
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on to show entries as they are added")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return cmd
}

func openSource(path string) (*audit.Source, error) {
	dir, err := config.Locate(path)
	if err != nil {
		return nil, err
	}
	return audit.Open(string(dir))
}

func printLog(cmd *cobra.Command, lines iter.Seq2[audit.Line, error], asJSON bool) (err error) {
	out, printLine := bufio.NewWriter(cmd.OutOrStdout()), printLogJSON
	defer func() { err = cmp.Or(out.Flush(), err) }()
	if !asJSON {
		printLine = printLogText
		_ = printLogRow(out, "TIME", "EVENT", "WHAT", "WHO", "RESULT", "REF") // Flush repeats the error
	}
	for line, err := range lines {
		switch {
		case err != nil:
			return fmt.Errorf(`%w; "verax verify" says more`, err)
		case line == audit.Line{}:
			err = out.Flush()
		default:
			err = printLine(out, line)
		}
		if err := errors.Join(cmd.Context().Err(), err); err != nil {
			return err
		}
	}
	return nil
}

func printLogJSON(w io.Writer, line audit.Line) error {
	if line.Call != nil {
		return cli.PrintJSON(w, line.Call)
	}
	if line.Ending != nil {
		return cli.PrintJSON(w, line.Ending)
	}
	return cli.PrintJSON(w, line.Action)
}

func printLogText(w io.Writer, line audit.Line) error {
	if a := line.Action; a != nil {
		detail, ref := controlDetail(a.Details)
		return printLogRow(w, timeText(a.AtMs), "control", a.Control, cell(a.By), detail, ref)
	}
	if e := line.Ending; e != nil {
		return printLogRow(w, timeText(e.AtMs), "ended", cell(e.Tool), cell(e.Caller), string(e.Outcome), cell(e.Ref))
	}
	c := line.Call
	result := cell(c.Reason)
	if c.Decision == record.Allow {
		result = string(*c.Outcome)
	}
	return printLogRow(w, timeText(c.AtMs), string(c.Decision), cell(c.Tool), cell(c.Caller), result, cell(c.Ref))
}

// controlDetail gives a control's RESULT and REF cells.
func controlDetail(action record.Action) (detail, ref string) {
	switch a := action.(type) {
	case *record.Genesis:
		if a.Previous != nil {
			return "recovered", "continues=" + cell(a.Previous.Origin)
		}
	case *record.Halt:
		return cell(fmt.Sprintf("%.120s", a.Reason)), ""
	case *record.Start:
		if a.GapMs != nil {
			detail = fmt.Sprint("gap=", time.Duration(*a.GapMs)*time.Millisecond)
		}
		return detail, fmt.Sprint("pid=", a.PID)
	case *record.Maintenance:
		return "until=" + timeText(a.UntilMs), ""
	case *record.Watcher:
		return cell(string(a.Role)), "key=" + a.Key.ID().String()
	case *record.Enroll:
		return cell(a.Operator), "passkey=" + a.ID.String()
	case *record.Unenroll:
		return cell(a.Operator), "passkey=" + a.ID.String()
	case *record.Resume:
		return fmt.Sprintf("halts=%d", len(a.Halts)), ""
	case *record.Revoke:
		return fmt.Sprintf("holds=%d", len(a.Holds)), "token=" + cell(a.TokenID)
	case *record.Throttled:
		return fmt.Sprintf("calls=%d", a.Count), "caller=" + cell(a.Caller)
	case *record.Downstreams:
		return fmt.Sprintf("servers=%d", len(a.Servers)), ""
	case *record.Pin:
		return fmt.Sprintf("tools=%d", len(a.Tools)), "server=" + cell(a.Prefix)
	case *record.Mail:
		change := "+1"
		if a.Taken > 0 {
			change = fmt.Sprint(-a.Taken)
		}
		return cell(a.Box + change), "tenant=" + cell(a.Tenant)
	}
	if holds := record.Mentions(action); len(holds) > 0 {
		return "", holds[0].String()
	}
	return "", ""
}

// printLogRow has fixed widths, since a stream cannot wait to learn the widest cell.
func printLogRow(w io.Writer, at, event, what, who, result, ref string) error {
	row := fmt.Sprintf("%-20s  %-7s  %-24s  %-14s  %-17s  %s", at, event, what, who, result, ref)
	_, err := fmt.Fprintln(w, strings.TrimRight(row, " "))
	return err
}
