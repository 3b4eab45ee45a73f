package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"verax/body/config"
	"verax/cmd/internal/cli"
	"verax/ledger/record"
	"verax/policy/visible"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/status"
)

// A fleetDemo tells the story of one body among three that stops answering.
type fleetDemo struct {
	*demo
	watchers *watchers
	bodies   []*process
	victim   *process
}

func (d *fleetDemo) play(ctx context.Context) (err error) {
	d.watchers = newWatchers(ctx, string(d.dir))
	for _, step := range []func(context.Context) error{d.setUp, d.freeze, d.wake, d.resume} {
		if err = step(d.watchers.ctx); err != nil {
			break
		}
	}
	// The watchdog goes first, or it could take the end for a silence.
	d.watchers.stopWatchdog()
	for _, body := range d.bodies {
		err = errors.Join(err, body.stop())
	}
	if err := errors.Join(err, d.watchers.stop()); err != nil {
		return err
	}
	return d.verify(ctx)
}

func (d *fleetDemo) setUp(ctx context.Context) error {
	d.say("1. Three bodies beat once a second to a watchtower. A watchdog guards one of them, billing.")
	if err := d.watchers.startTower(); err != nil {
		return err
	}
	for _, name := range []string{"billing", "search", "support"} {
		body := &process{name: name, dir: config.Dir(filepath.Join(string(d.dir), name))}
		d.bodies = append(d.bodies, body)
		if err := d.watchers.enroll(body); err != nil {
			return err
		}
		if err := body.start(ctx); err != nil {
			return err
		}
	}
	d.victim = d.bodies[0]
	if err := d.watchers.startWatchdog(d.victim.dir); err != nil {
		return err
	}
	d.say("   The fleet page, while this runs: %s", d.watchers.page)
	if err := d.show(ctx, fleet.Live, false); err != nil {
		return err
	}
	// Each serves a call, or its ledger would hold nothing to check under its effect key.
	for _, body := range d.bodies {
		if err := d.ask(ctx, body, record.Allow, ""); err != nil {
			return err
		}
	}
	return nil
}

func (d *fleetDemo) freeze(ctx context.Context) error {
	d.say("\n2. billing is %s. Both watchers allow %s of silence.", howFrozen, maxSilence)
	if err := d.victim.freeze(); err != nil {
		return err
	}
	reason, err := d.watchers.awaitPause()
	if err != nil {
		return err
	}
	d.say("   The watchdog signs a pause order: %s", cli.Visible(reason))
	d.say("   The watchtower cannot pause anything. It reports:")
	if err := d.show(ctx, fleet.State(fleet.Silent), false); err != nil {
		return err
	}
	return d.ask(ctx, d.bodies[1], record.Allow, "")
}

func (d *fleetDemo) wake(ctx context.Context) error {
	d.say("\n3. billing runs again, and stays paused: nobody knows yet what happened in the gap.")
	if err := d.victim.thaw(ctx); err != nil {
		return err
	}
	if err := d.ask(ctx, d.victim, record.Deny, "halted"); err != nil {
		return err
	}
	return d.show(ctx, fleet.Live, true)
}

func (d *fleetDemo) resume(ctx context.Context) error {
	d.say("\n4. Only an operator on its own host can lift the pause (verax resume):\n")
	if err := d.run(ctx, "resume", string(d.victim.dir), "--from-script"); err != nil {
		return err
	}
	d.say("")
	if err := d.ask(ctx, d.victim, record.Allow, ""); err != nil {
		return err
	}
	return d.show(ctx, fleet.Live, false)
}

func (d *fleetDemo) verify(ctx context.Context) error {
	d.say("\n5. All have stopped. Each ledger is checked under the watchers' keys (verax verify).")
	for _, body := range d.bodies[1:] {
		if err := d.runInto(ctx, io.Discard, d.verifyArgs(body)...); err != nil {
			return fmt.Errorf("%s: %w", body.name, err)
		}
		d.say("   %s verifies.", body.name)
	}
	d.say("   And billing, in full:\n")
	return d.run(ctx, d.verifyArgs(d.victim)...)
}

func (d *fleetDemo) verifyArgs(body *process) []string {
	args := append(pinnedVerify(body.dir), "--watcher-key", d.watchers.tower.KeyFile())
	if body == d.victim {
		args = append(args, "--watchdog-key", d.watchers.watchdogKey())
	}
	return args
}

func (d *fleetDemo) ask(ctx context.Context, body *process, verdict record.Verdict, reason string) error {
	answer, err := body.agent.call(ctx, "message.read", "{}")
	if err != nil {
		return err
	}
	outcome := answer.text
	if answer.verdict == record.Allow {
		outcome = "served"
	}
	d.say("   An agent calls %s: %s", body.name, cli.Visible(outcome))
	return answer.expect(verdict, reason)
}

// show prints the watchtower's view, once that has the victim as told and the others well.
func (d *fleetDemo) show(ctx context.Context, state fleet.State, halted bool) error {
	var rows []status.Row
	amiss := func(row status.Row) bool {
		if row.Labels["name"] == d.victim.name {
			return row.State != state || row.Halted != halted || row.Size == 0
		}
		return row.State != fleet.Live || row.Halted || row.Size == 0
	}
	err := await(ctx, fmt.Sprintf("the watchtower to show billing as %s", state), func() (_ bool, err error) {
		rows, err = d.watchers.rows()
		return len(rows) == len(d.bodies) && !slices.ContainsFunc(rows, amiss), err
	})
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b status.Row) int { return cmp.Compare(a.Labels["name"], b.Labels["name"]) })
	for _, row := range rows {
		line := fmt.Sprintf("     %-8s %-7s %2d entries cosigned", row.Labels["name"], row.State, row.Size)
		for _, trouble := range row.Troubles {
			line += "; " + trouble.Summary
		}
		d.say("%s", cli.Visible(line))
	}
	return nil
}

func (d *fleetDemo) sayWhatIsKept() {
	d.say("\nThe ledgers, logs and watchers' keys are kept in %s", cli.Visible(string(d.dir)))
	if d.victim != nil {
		d.say("Try:\n  verax log %s\n  verax verify %[1]s --watcher-key %s --watchdog-key %s",
			visible.ShellWord(string(d.victim.dir)), visible.ShellWord(d.watchers.tower.KeyFile()), visible.ShellWord(d.watchers.watchdogKey()))
	}
}

func await(ctx context.Context, what string, happened func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		if done, err := happened(); done || err != nil {
			return err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("the demo gave up waiting for %s", what)
		}
	}
}
