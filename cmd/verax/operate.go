package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"uuid"

	"github.com/spf13/cobra"

	"verax/body/config"
	"verax/body/operator"
	"verax/cmd/internal/cli"
	"verax/deploy/privilege"
)

// An operation is one run of an operator's command.
type operation struct {
	*reporter
	client operator.Client
}

// operatorCommand gives cmd its --json. locate picks DIR out of the arguments; run gets the rest.
func operatorCommand(cmd *cobra.Command, locate func(args []string) (dir, rest string, err error), run func(op *operation, rest string) error) *cobra.Command {
	op := &operation{reporter: newReporter(cmd)}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		arg, rest, err := locate(args)
		if err != nil {
			return cli.Exit(cli.Usage, err)
		}
		dir, err := config.Locate(arg)
		if err != nil {
			return err
		}
		if op.client, err = operator.NewClient(dir); err != nil {
			return err
		}
		if err = run(op, rest); errors.Is(err, context.Canceled) {
			return errors.New("interrupted")
		}
		return err
	}
	return cmd
}

// guarded is for the commands that let a call run. Nothing like it stands in the way of a halt.
func guarded(cmd *cobra.Command) *cobra.Command {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := privilege.CheckOperator(); err != nil {
			return err
		}
		return run(cmd, args)
	}
	return cmd
}

func onlyDir(args []string) (dir, rest string, err error) { return optionalArg(args), "", nil }

// dirAndRef reads [DIR] [REF]. A lone argument is a ref if it looks like one.
func dirAndRef(args []string) (dir, ref string, err error) {
	switch {
	case len(args) == 2 && !isRef(args[1]):
		return "", "", fmt.Errorf(`%.80q is not a ref; "verax pending" lists them`, args[1])
	case len(args) == 2:
		return args[0], args[1], nil
	case len(args) == 0:
		return "", "", nil
	case isRef(args[0]):
		return "", args[0], nil
	case !isDir(args[0]):
		return "", "", fmt.Errorf(`%.200q is neither a directory nor a ref; "verax pending" lists the refs`, args[0])
	}
	return args[0], "", nil
}

func isRef(text string) bool {
	_, err := uuid.Parse(text)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (op *operation) commandLine(verb string) string {
	return operator.CommandLine(verb, op.client.Dir)
}
