package main

import (
	"encoding/json/jsontext"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"verax/checkpoint"
	"verax/cmd/internal/cli"
	"verax/watcher/watchtower"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/report"
)

type cosignedHead struct {
	checkpoint.Head
	Checkpoint string `json:"checkpoint"`
}

func headCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "head [T] ORIGIN",
		Short: "Print the newest checkpoint that was cosigned for a body",
		Example: `  verax-watchtower head tower ORIGIN > head.txt
  verax verify ~/.verax --checkpoint head.txt`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return onStore(cmd, 1, func(cmd *cobra.Command, t target, args []string) error {
		reply, err := t.do(cmd, watchtower.Request{Action: watchtower.Show, Origin: args[0]})
		switch {
		case err != nil:
			return err
		case reply.Body.Checkpoint == "":
			return fmt.Errorf("nothing is cosigned for %s yet", args[0])
		case *asJSON:
			return cli.PrintJSON(cmd.OutOrStdout(), cosignedHead{reply.Body.Head, reply.Body.Checkpoint})
		}
		// Byte for byte, as it is signed. Its only free text is the origin that the user gave.
		_, err = io.WriteString(cmd.OutOrStdout(), reply.Body.Checkpoint)
		return err
	})
}

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report {[T] ORIGIN | --check FILE --key K}",
		Short: "Print the signed report on a body, with its evidence, or check one",
		Example: `  verax-watchtower report tower ORIGIN > report.json
  verax-watchtower report --check report.json --key tower/watchtower.vkey`,
	}
	file := cmd.Flags().String("check", "", "check the report in this `file`")
	key := cmd.Flags().String("key", "", "the watchtower's `key` for --check: a verifier key, or a file with one or with PEM")
	asJSON := cmd.Flags().Bool("json", false, "print what --check found as JSON; a report itself always is")
	cmd.MarkFlagsRequiredTogether("check", "key")
	sign := onStore(cmd, 1, signReport).RunE
	cmd.MarkFlagsMutuallyExclusive("check", "postgres")
	cmd.Args = cobra.MaximumNArgs(2)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (*file == "") == (len(args) == 0) {
			return usage("give either an ORIGIN or --check")
		} else if *file == "" {
			return sign(cmd, args)
		}
		return checkReport(cmd, *file, *key, *asJSON)
	}
	return cmd
}

func signReport(cmd *cobra.Command, t target, args []string) error {
	key, name, err := t.dir.Key()
	if err != nil {
		return err
	}
	reply, err := t.do(cmd, watchtower.Request{Action: watchtower.Show, Origin: args[0]})
	if err != nil {
		return err
	}
	// A fresh signature on "live" would be untrue while nobody is listening.
	if reply.Body.State() == fleet.Live && !reply.Watching {
		return fmt.Errorf(`no watchtower is watching, so it cannot say that %s is live: start "verax-watchtower serve"`, args[0])
	}
	return cli.PrintJSON(cmd.OutOrStdout(), jsontext.Value(report.Sign(key, name, reply.Body, nil, time.Now())))
}

func checkReport(cmd *cobra.Command, path, pin string, asJSON bool) error {
	key, err := cli.ReadPin(pin)
	if err != nil {
		return usage("--key: %w", err)
	}
	file, err := cli.ReadTextUpTo(maxFileBytes, path, "a report")
	if err != nil {
		return err
	}
	checked, err := report.Open(file, key)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	} else if asJSON {
		return cli.PrintJSON(cmd.OutOrStdout(), checked)
	}
	return printLine(cmd, "signed by %s (key %s) at %s: %s", checked.Watchtower, key.ID(), time.UnixMilli(checked.AtMs).Format(time.RFC3339), checked.Text)
}
