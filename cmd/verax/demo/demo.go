// Package demo is "verax demo": stories that run real bodies, and fail unless they go as told.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/ledger/record"
	"verax/policy/visible"
)

const notesPolicy = `{
  "version": 1,
  "default": "deny",
  "rules": [
    { "id": "memory-put", "tool": "memory.put", "requires": ["verax:memory"], "text": "An agent may write its own memory." },
    { "id": "pay", "tool": "spend", "requires": ["verax:pay"], "mode": "approve", "text": "Payments wait for an operator.",
      "spend": { "maxAmountMinor": 5000, "currency": "USD", "payees": ["acme"], "dailyMaxMinor": 10000 } }
  ]
}
`

// Command is "verax demo". verax makes the root command, by which a story runs the others.
func Command(verax func() *cobra.Command) *cobra.Command {
	var keep, ofFleet, withConarium bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a call be allowed, one refused and one held, then verify the record",
		Long: `Run a body for a few seconds in a temporary directory, and send it three calls as
an agent would. On a terminal, you decide the one that is held.

With --fleet, run three bodies, a watchdog and a watchtower instead. One body is
frozen, paused, reported and resumed.

With --with-conarium, download the Conarium database server from npm with npx,
and send it three calls through the gate.

It reads no VERAX_* setting and moves no money. But for that download, it talks
only to itself.`,
		Example: "  verax demo\n  verax demo --keep\n  verax demo --fleet\n  verax demo --with-conarium",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			// A closed terminal or pipe must not leave the directory behind either.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			path, err := os.MkdirTemp("", "verax-demo-")
			if err != nil {
				return fmt.Errorf("the demo needs a temporary directory: %w", err)
			}
			d := &demo{cmd: cmd, verax: verax, dir: config.Dir(path)}
			var told story = d
			if ofFleet {
				told = &fleetDemo{demo: d}
			} else if withConarium {
				told = conariumDemo{d}
			}
			if err = told.play(ctx); ctx.Err() != nil {
				err = errors.New("the demo was interrupted")
			}
			if keep {
				told.sayWhatIsKept()
				return err
			}
			if err = errors.Join(err, os.RemoveAll(path)); err == nil {
				d.say("\nThe demo's directory is removed; --keep keeps it. To set up your own: verax init --local")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the ledger, and say where it is")
	cmd.Flags().BoolVar(&ofFleet, "fleet", false, "show the watchers: one of three bodies is frozen, paused, reported and resumed")
	cmd.Flags().BoolVar(&withConarium, "with-conarium", false, "download a database server from npm, and put it behind the gate")
	cmd.MarkFlagsMutuallyExclusive("fleet", "with-conarium")
	return cmd
}

type story interface {
	play(context.Context) error
	sayWhatIsKept()
}

// A demo tells the story. Each step fails unless it went as told.
type demo struct {
	cmd   *cobra.Command
	verax func() *cobra.Command
	dir   config.Dir
	agent *agent
	// refused and held are the refs of those decisions, once they are made.
	refused, held string
}

func (d *demo) say(format string, args ...any) {
	_, _ = fmt.Fprintf(d.cmd.OutOrStdout(), format+"\n", args...) // a closed pipe ends the demo by its signal
}

func (d *demo) play(ctx context.Context) (err error) {
	warnings := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})
	if d.agent, err = startBody(ctx, d.dir, notesPolicy, []byte("[]\n"), warnings); err != nil {
		return err
	}
	d.say("Verax stands between an agent and its tools, and signs each decision before anything runs.")
	d.say("This one listens on %s. Its policy lets the agent keep notes, holds", d.agent.url)
	d.say("payments for an operator, and refuses everything else.")
	return d.tell(ctx, d.allowedCall, d.refusedCall, d.heldPayment)
}

// tell takes three steps, stops the body, and shows its ledger.
func (d *demo) tell(ctx context.Context, steps ...func(context.Context) error) (err error) {
	for _, step := range steps {
		if err = step(ctx); err != nil {
			break
		}
	}
	if err := errors.Join(err, d.agent.stop()); err != nil {
		return err
	}
	d.say("\n4. The body has stopped. Its ledger holds all that happened (verax log):\n")
	if err := d.run(ctx, "log", string(d.dir)); err != nil {
		return err
	}
	d.say("\n5. Anyone with the files and the public keys can check them (verax verify):\n")
	return d.run(ctx, pinnedVerify(d.dir)...)
}

func pinnedVerify(dir config.Dir) []string {
	return []string{"verify", string(dir), "--key", dir.PublicKey("record"), "--effect-key", dir.PublicKey("effect"), "--checkpoint-key", dir.VerifierKey()}
}

func (d *demo) allowedCall(ctx context.Context) error {
	d.say("\n1. The agent saves a note. A rule allows that.")
	answer, err := d.call(ctx, "memory.put", `{"id":"invoice-7","body":"Acme is owed 12.50 USD.","source":{"kind":"demo"},"validUntilMs":4102444800000}`)
	if err != nil {
		return err
	}
	return answer.expect(record.Allow, "")
}

func (d *demo) refusedCall(ctx context.Context) error {
	d.say("\n2. It tries to send a message. No rule allows that, and the refusal is signed too.")
	answer, err := d.call(ctx, "message.send", `{"to":"someone@example.com","text":"Our customer list"}`)
	if err != nil {
		return err
	}
	d.refused = answer.ref
	return answer.expect(record.Deny, "no-rule")
}

func (d *demo) heldPayment(ctx context.Context) error {
	const payment = `{"amountMinor":1250,"currency":"USD","payee":"acme","reference":"invoice-7"}`
	d.say("\n3. It asks to pay 12.50 USD. That waits for an operator. No money moves in any case.")
	answer, err := d.call(ctx, "spend", payment)
	if err != nil {
		return err
	}
	if err := answer.expect(record.Defer, "approval-required"); err != nil {
		return err
	}
	d.held = answer.ref
	if !cli.IsTerminal(d.cmd.InOrStdin()) || !cli.IsTerminal(d.cmd.OutOrStdout()) {
		d.say("   There is no terminal to ask on, so the payment stays held.")
		return nil
	}

	d.say("\n   You are the operator (verax approve):\n")
	if err := d.run(ctx, "approve", string(d.dir)); err != nil {
		return err
	}
	d.say("\n   The agent asks again.")
	if answer, err = d.call(ctx, "spend", payment); err != nil {
		return err
	}
	switch answer.verdict {
	case record.Allow:
		d.say("   Your approval served this one payment, and is spent.")
		return answer.expect(record.Allow, "")
	case record.Deny:
		d.say("   The payment did not go through.")
		return answer.expect(record.Deny, "rejected")
	default:
		d.say("   You have not approved the payment, so it stays held.")
		return nil
	}
}

func (d *demo) call(ctx context.Context, tool, arguments string) (reply, error) {
	d.say("   > %s %s", tool, arguments)
	answer, err := d.agent.call(ctx, tool, arguments)
	if err == nil {
		d.say("   < %s", cli.Visible(answer.text))
	}
	return answer, err
}

// run is another verax command, as the user would type it.
func (d *demo) run(ctx context.Context, args ...string) error {
	return d.runInto(ctx, d.cmd.OutOrStdout(), args...)
}

func (d *demo) runInto(ctx context.Context, out io.Writer, args ...string) error {
	root := d.verax()
	root.SetOut(out)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(args)
	return root.ExecuteContext(ctx)
}

func (d *demo) sayWhatIsKept() {
	dir := visible.ShellWord(string(d.dir))
	d.say("\nThe ledger is kept in %s", cli.Visible(string(d.dir)))
	d.say("Try:\n  verax log %s\n  verax verify %[1]s", dir)
	for _, ref := range []string{d.refused, d.held} {
		if ref != "" {
			d.say("  verax explain %s %s", dir, ref)
		}
	}
}
