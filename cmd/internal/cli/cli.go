// Package cli holds what the three programs share: how a command ends, and
// how other people's text reaches a terminal.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"verax/deploy/privilege"
)

// Version is set when a release is built.
var Version = "dev"

// Exit codes.
const (
	OK          = 0
	Failed      = 1
	Usage       = 2
	Attention   = 3
	BadSettings = 78 // EX_CONFIG in sysexits.h
)

type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// Exit returns an error that ends the program with code. A nil err prints
// nothing, for a command that has already reported.
func Exit(code int, err error) error { return &exitError{code, err} }

const passOrFail = "pass-or-fail"

// PassOrFail makes every failure of cmd exit 1, mistakes of usage included,
// so that a script has only two answers to tell apart.
func PassOrFail(cmd *cobra.Command) *cobra.Command {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[passOrFail] = "true"
	return cmd
}

// Run executes root, prints any error, and returns the exit code. The
// command's context ends at SIGINT or SIGTERM; a second signal kills. For a
// Windows service it ends at a stop.
func Run(root *cobra.Command) int {
	return supervised(func(ctx context.Context) int { return execute(ctx, root) })
}

func execute(ctx context.Context, root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	ignored, err := privilege.DistrustEnvironment()
	if err != nil {
		Say(root, err.Error())
		return Failed
	}
	for _, name := range ignored {
		Say(root, name+" is ignored, because it may come from the account that asked for root; give it as an argument or in --env-file")
	}

	root.Version = Version
	root = instead(root)
	root.SilenceErrors, root.SilenceUsage = true, true
	// Cobra's own errors have no type. They are the ones that come before a RunE.
	started := false
	prepare(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return OK
	}

	code := Failed
	if exit, ok := errors.AsType[*exitError](err); ok {
		code = exit.code
	} else if !started {
		code = Usage
	}
	for _, line := range lines(err) {
		Say(cmd, line)
	}
	if code == Usage {
		Say(cmd, fmt.Sprintf("see %q", cmd.CommandPath()+" --help"))
	}
	if cmd.Annotations[passOrFail] != "" {
		return Failed
	}
	return code
}

// Say prints one line for the user on standard error, under the program's name.
func Say(cmd *cobra.Command, line string) {
	_, _ = io.WriteString(cmd.ErrOrStderr(), cmd.Root().Name()+": "+Visible(line)+"\n")
}

func prepare(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := checkPaths(cmd.Flags()); err != nil {
				return err
			}
			*started = true
			return run(cmd, args)
		}
	} else if !cmd.Runnable() {
		// Left alone, cobra answers a mistyped subcommand with help and exit 0.
		cmd.Args = knownCommand
		cmd.SuggestionsMinimumDistance = 2
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
}

// checkPaths refuses an empty path, which is what a script's unset variable gives, and would pass for none.
func checkPaths(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		kind, _ := pflag.UnquoteUsage(flag)
		if kind = strings.ToLower(kind); flag.Value.String() == "" && slices.Contains([]string{"file", "directory", "path"}, kind) {
			err = fmt.Errorf("--%s is empty; name a %s, or leave it out", flag.Name, kind)
		}
	})
	return err
}

func knownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
	}
	return fmt.Errorf("unknown command %q", args[0])
}

// lines splits a message only where errors.Join broke it. Any other line
// break may have come from a file name or a caller, and is shown as an escape.
func lines(err error) []string {
	text := err.Error()
	var causes []error
	switch err := err.(type) { //nolint:errorlint // This walks the tree a level at a time.
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	case interface{ Unwrap() error }:
		if cause := err.Unwrap(); cause != nil {
			causes = []error{cause}
		}
	}
	var inner []string
	for _, cause := range causes {
		inner = append(inner, lines(cause)...)
	}
	if before, after, ok := strings.Cut(text, strings.Join(inner, "\n")); ok && len(inner) > 0 {
		inner[0] = before + inner[0]
		inner[len(inner)-1] += after
		return inner
	}
	if text == "" {
		return nil
	}
	return []string{text}
}
