//go:build unix

package acceptance

import (
	"syscall"
	"testing"

	"verax/cmd/internal/rig"
)

func TestHaltOfAFrozenBody(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	g.body.Signal(syscall.SIGSTOP)
	g.state.Run("halt").Expect(0)
	queued := g.agent.Begin("web.echo", `{}`)
	g.body.Signal(syscall.SIGCONT)
	queued.Wait().Denied("halted")
	g.requireHaltedUntilResume(t)
}

func TestReloadBySignal(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	g.state.SetRules(misspelledRule)
	g.body.Signal(syscall.SIGHUP)
	g.body.Await(`Deny.* is not a mode`)
	g.agent.Call("web.echo", `{}`).Allowed()
	g.requireControls(t, "policy", 1)

	g.state.SetRules(holdRule)
	g.body.Signal(syscall.SIGHUP)
	rig.WaitFor(t, "the new policy", func() bool { return len(g.state.Controls("policy")) == 2 })
	g.agent.Call("web.echo", `{}`).Denied("no-rule")
}

func TestNoCallWaitsForAFrozenWitness(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, beatingFast)
	witness := g.state.Witness()
	g.state.AwaitCosigned()
	witness.Signal(syscall.SIGSTOP)
	requireTally(t, g.agent.BeginAll(100, "web.echo", numbered), map[string]int{"allowed": 100})
	g.state.AwaitBeat()
	g.body.Stop()
}

func TestReconcileReadsAFrozenOrReadOnlyState(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	g.pay(1250)
	file := statementOf(t, "ACME,12.50,")
	const want = "{[{1250}] [] [] [] []}"
	g.body.Signal(syscall.SIGSTOP)
	frozen := g.state.Run("reconcile", file, "--json")
	g.body.Signal(syscall.SIGCONT)
	requireReconciled(t, frozen.Expect(0), want)

	g.body.Stop()
	g.onReadOnlyCopy(t, func(dir string) {
		requireReconciled(t, rig.Verax(t, "reconcile", dir, file, "--json").Expect(0), want)
	})
}
