package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"verax/cmd/internal/cli"
)

// A dialog shows an operator what is to be decided. A script's has no keyboard.
type dialog struct {
	screen   io.Writer
	keyboard *bufio.Reader
}

// openDialog asks only where the person who answers can see the question.
func (op *operation) openDialog(fromScript bool) (dialog, error) {
	op.client.FromScript = fromScript
	screen := op.cmd.OutOrStdout()
	if fromScript {
		if op.asJSON {
			screen = io.Discard
		}
		return dialog{screen: screen}, nil
	}
	if op.asJSON || !cli.IsTerminal(screen) {
		screen = op.cmd.ErrOrStderr()
	}
	if !cli.IsTerminal(op.cmd.InOrStdin()) || !cli.IsTerminal(screen) {
		return dialog{}, cli.Exit(cli.Usage, fmt.Errorf("there is no terminal to ask on: run this in one, or add --from-script to %s unasked", op.cmd.Name()))
	}
	return dialog{screen, bufio.NewReader(op.cmd.InOrStdin())}, nil
}

// ask returns at once when ctx ends, and leaves the read behind to end with the program.
func (d dialog) ask(ctx context.Context, prompt string) (string, error) {
	if _, err := io.WriteString(d.screen, cli.Visible(prompt)+" "); err != nil {
		return "", err
	}
	typed := make(chan string, 1)
	go func() {
		defer close(typed)
		if line, err := d.keyboard.ReadString('\n'); err == nil {
			typed <- strings.TrimSpace(line)
		}
	}()
	select {
	case line, ok := <-typed:
		if ok {
			return line, ctx.Err()
		}
	case <-ctx.Done():
	}
	_, _ = io.WriteString(d.screen, "\n")
	return "", context.Canceled
}

func (d dialog) confirm(ctx context.Context, question string) (bool, error) {
	typed, err := d.ask(ctx, question+" [y/N]")
	return err == nil && (strings.EqualFold(typed, "y") || strings.EqualFold(typed, "yes")), err
}
