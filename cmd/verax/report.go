package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"verax/cmd/internal/cli"
)

// A reporter prints what a command has found, for a person or as JSON.
type reporter struct {
	cmd    *cobra.Command
	asJSON bool
}

// newReporter gives cmd its --json.
func newReporter(cmd *cobra.Command) *reporter {
	r := &reporter{cmd: cmd}
	cmd.Flags().BoolVar(&r.asJSON, "json", false, "report in JSON")
	return r
}

// report prints value as JSON, or else the lines.
func (r *reporter) report(value any, lines ...string) error {
	if r.asJSON {
		return cli.PrintJSON(r.cmd.OutOrStdout(), value)
	}
	return printVisible(r.cmd.OutOrStdout(), lines...)
}

// reportEach prints a list, with an item on each line.
func reportEach[T any](r *reporter, items []T, line func(T) string) error {
	out := bufio.NewWriter(r.cmd.OutOrStdout())
	for _, item := range items {
		if !r.asJSON {
			_, _ = fmt.Fprintln(out, cli.Visible(line(item))) // Flush repeats the error
		} else if err := cli.PrintJSON(out, item); err != nil {
			return err
		}
	}
	return out.Flush()
}

// reportNone stands for an empty list, which in JSON has no lines.
func (r *reporter) reportNone(line string) error {
	if r.asJSON {
		return nil
	}
	return r.report(nil, line)
}

// printVisible writes lines that may hold other people's text.
func printVisible(w io.Writer, lines ...string) error {
	out := bufio.NewWriter(w)
	for _, line := range lines {
		_, _ = out.WriteString(cli.Visible(line) + "\n") // Flush repeats the error
	}
	return out.Flush()
}

func timeText(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339) }

// cell quotes text that could pass for no cell, or for several.
func cell(text string) string {
	if text == "" || strings.ContainsAny(text, ` "`) {
		text = fmt.Sprintf("%q", text)
	}
	return cli.Visible(text)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
