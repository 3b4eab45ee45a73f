package main

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"verax/checkpoint"
	"verax/cmd/internal/cli"
	"verax/watcher/watchtower"
)

func initCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "init [T]",
		Short:   "Make a watchtower's key and store, and print the key that bodies are given",
		Example: "  verax-watchtower init tower --name tower.example.com",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			t, _, err := locate(cmd, args, 0)
			if err != nil {
				return err
			}
			key, err := t.dir.Init(name)
			if err != nil {
				return err
			}
			cli.Say(cmd, "put this key in each body's watchers.json; it is also in "+t.dir.KeyFile())
			return printLine(cmd, "%s", key)
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "the `name` in its signatures (default: made from the key)")
	return cmd
}

func enrollCommand() *cobra.Command {
	var file string
	var labels []string
	cmd := &cobra.Command{
		Use:   "enroll [T] {VKEY | --file F}",
		Short: "Start watching bodies",
		Long: `Start watching bodies. VKEY is what a body has in public/body.vkey, or the name of a file.
A file has lines of "VKEY [name=value ...]". If one line is bad, nothing is enrolled.`,
		Example: `  verax-watchtower enroll tower body.vkey --label team=payments
  verax-watchtower enroll tower --file fleet.txt`,
	}
	cmd.Flags().StringVar(&file, "file", "", "a `file` of keys and labels")
	cmd.Flags().StringArrayVar(&labels, "label", nil, "a `name=value` for the alerts of each body; repeatable")
	onStore(cmd, 1, func(cmd *cobra.Command, t target, args []string) error {
		roster, err := readRoster(args[0], file != "")
		if err != nil {
			return err
		}
		for i := range roster {
			for _, label := range labels {
				if err := roster[i].AddLabel(label); err != nil {
					return usage("--label for %s: %w", roster[i].Key.Name, err)
				}
			}
		}
		if _, err := t.do(cmd, watchtower.Request{Action: watchtower.Enroll, Roster: roster}); err != nil {
			return err
		}
		if len(roster) > 1 {
			return printLine(cmd, "enrolled %d bodies", len(roster))
		}
		return printLine(cmd, "enrolled %s", roster[0].Key.Name)
	})
	// --file stands for the last argument.
	run := cmd.RunE
	cmd.Args = cobra.MaximumNArgs(2)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if file != "" {
			args = append(args, file)
		}
		if len(args) == 0 || len(args) > 2 {
			return usage("give either a VKEY or --file")
		}
		return run(cmd, args)
	}
	return cmd
}

func readRoster(arg string, isFile bool) ([]watchtower.Enrolment, error) {
	key, keyErr := checkpoint.ParseVerifierKey(arg)
	if keyErr == nil && !isFile {
		return []watchtower.Enrolment{{Key: key}}, nil
	}
	text, err := cli.ReadTextUpTo(maxFileBytes, arg, "a list of keys")
	if errors.Is(err, fs.ErrNotExist) && !isFile && strings.Contains(arg, "+") {
		return nil, keyErr
	} else if err != nil {
		return nil, err
	}
	roster, err := watchtower.ParseRoster(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", arg, err)
	}
	return roster, nil
}

const maxFileBytes = 16 << 20
