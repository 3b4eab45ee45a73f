//go:build unix

package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// A strict watchdog is started only once the body is silent, so that a loaded
// machine cannot add a pause. One that must not pause is lenient.
const (
	strict  = "--max-silence=2s"
	lenient = "--max-silence=30s"
)

// orders lists the pause orders that the body has not taken.
func (g *gateway) orders(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob(g.state.Path("pause/[^.]*"))
	must.Succeed(t, err)
	return paths
}

func (g *gateway) awaitOrder(t *testing.T) string {
	t.Helper()
	rig.WaitFor(t, "a pause order", func() bool { return len(g.orders(t)) > 0 })
	return g.orders(t)[0]
}

// awaitStale waits until a strict watchdog has had cause to act for a second.
func (g *gateway) awaitStale(t *testing.T) {
	t.Helper()
	rig.WaitFor(t, "the beat to grow old", func() bool { return time.Since(time.UnixMilli(g.state.Beat().AtMs)) > 3*time.Second })
}

func awaitLines(t *testing.T, p *rig.Process, count int) {
	t.Helper()
	rig.WaitFor(t, "the watchdog's report", func() bool { return strings.Count(p.Stdout(), "\n") >= count })
}

func TestAFrozenBodyIsPausedUntilResume(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, beatingFast)
	g.body.Signal(syscall.SIGSTOP)
	watchdog := g.state.Watchdog(strict)
	path := g.awaitOrder(t)
	order := rig.ReadFile(t, path)
	must.Succeed(t, os.Remove(path))
	g.awaitOrder(t)

	first := g.agent.Begin("web.echo", `{}`)
	g.body.Signal(syscall.SIGCONT)
	ref := first.Wait().Denied("halted")
	awaitLines(t, watchdog, 2)
	watchdog.Stop()
	if line := g.state.Decisions()[ref]; line.Reason != "halted" {
		t.Errorf("the refusal is logged as %+v", line)
	}
	g.body.Stop()
	g.state.Run("resume", "--from-script").Expect(1, "stopped", "verax serve")
	g.serve()
	g.agent.Call("web.echo", `{}`).Denied("halted")
	requireShown(t, g.state.Run("status").Expect(3).Stdout, "by watchdog", "Gap      no heartbeat for", "2 to web.echo", "Watchdog last seen")
	g.requireRuns(t, 0)
	g.resume()

	rig.WriteFile(t, path, order) // An order that was lifted does not halt again.
	g.agent.Call("web.echo", `{}`).Allowed()
	g.state.Verify("--watchdog-key", g.state.WatcherPath("watchdog", "watchdog.public.pem"))
	g.state.Run("verify", "--watchdog-key", g.state.Path("keys/record.public.pem")).Expect(1)
}

func TestAWatchdogThatKeepsCrashingStillPauses(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, beatingFast)
	g.body.Kill()
	rig.WaitFor(t, "a pause order", func() bool {
		watchdog := g.state.Watchdog(strict)
		time.Sleep(700 * time.Millisecond) // No one life is as long as the limit.
		watchdog.Kill()
		return len(g.orders(t)) > 0
	})
	requireGap := func(growing bool) {
		t.Helper()
		gaps := g.state.Status().Gaps
		for _, gap := range gaps {
			if gap.Growing == growing && gap.LengthMs >= 2000 {
				return
			}
		}
		t.Errorf("want a gap of 2 s or more with growing %t, got %+v", growing, gaps)
	}
	requireGap(true)
	g.serve()
	requireGap(false)
	g.requireHaltedUntilResume(t)
}

func TestAnOrderThatComesDuringResumeIsNotLifted(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, beatingFast)
	g.state.Run("halt").Expect(0)
	terminal := g.state.AtTerminal("resume")
	terminal.Await(rig.Question)
	g.body.Signal(syscall.SIGSTOP)
	watchdog := g.state.Watchdog(strict)
	g.awaitOrder(t)
	watchdog.Stop()
	g.body.Signal(syscall.SIGCONT)
	terminal.Type("y")
	terminal.Wait().Expect(3, "by watchdog")
	g.agent.Call("web.echo", `{}`).Denied("halted")
}

func TestQuickRestartsAndLoadCauseNoPause(t *testing.T) {
	t.Parallel()
	acrossEachRestart(t, func(t *testing.T, restart func(*gateway)) {
		g := newGuarded(t, beatingFast, withPolicy(`"limits": {"ratePerMinute": 100000, "dailyMax": 100000},`, echoRule))
		watchdog := g.state.Watchdog(lenient)
		rig.WaitFor(t, "the watchdog to be seen", func() bool { return g.state.Beat().WatchdogSeenAtMs > 0 })
		restart(g)
		// The load lasts until two beats have come out under it.
		until := g.state.Beat().Sequence + 2
		rig.WaitFor(t, "beats under load", func() bool {
			requireTally(t, g.agent.BeginAll(32, "web.echo", numbered), map[string]int{"allowed": 32})
			return g.state.Beat().Sequence >= until
		})
		watchdog.Stop()
		g.agent.Call("web.echo", `{}`).Allowed()
		g.requireControls(t, "halt", 0)
	})
}

func TestAStopWithinAWindowCausesNoPause(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, beatingFast)
	g.state.Run("maintenance", "--for", "5m").Expect(0)
	g.state.Watchdog(strict)
	rig.WaitFor(t, "the watchdog to be seen", func() bool { return g.state.Beat().WatchdogSeenAtMs > 0 })
	g.body.Stop()
	g.awaitStale(t)
	g.serve()
	g.agent.Call("web.echo", `{}`).Allowed()

	g.state.Run("maintenance", "--end").Expect(0)
	g.body.Stop()
	g.awaitOrder(t)
}

func TestOnceSaysByItsExitCode(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, beatingFast)
	g.state.Watchdog("--once", lenient).Wait().Expect(0)
	g.state.Watchdog("--once", "--max-silence=soon").Wait().Expect(2, "--max-silence")
	g.body.Stop()
	g.awaitStale(t)
	g.state.Watchdog("--once", strict, "--on-silence=report").Wait().Expect(3)
	if orders := g.orders(t); len(orders) > 0 {
		t.Fatalf("a watchdog that only reports wrote %q", orders)
	}
	g.state.Watchdog("--once", strict).Wait().Expect(3)
	g.serve()
	g.requireHaltedUntilResume(t)
}

func TestExecRunsOnceWithNoShell(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, beatingFast)
	g.body.Stop()
	dir := rig.TempDir(t)
	script, calls := filepath.Join(dir, "alarm.sh"), filepath.Join(dir, "calls")
	rig.WriteFile(t, script, `echo "$1 reason=$VERAX_WATCH_REASON" >>`+calls+"\n")
	watchdog := g.state.Watchdog(strict, "--on-silence=exec", "--exec", "sh "+script+" $HOME")
	rig.WaitFor(t, "the command", func() bool {
		text, _ := os.ReadFile(calls)
		return len(text) > 0
	})
	g.serve()
	awaitLines(t, watchdog, 2)
	watchdog.Stop()
	text := rig.ReadFile(t, calls)
	if reason, literal := strings.CutPrefix(text, "$HOME reason="); !literal || reason == "\n" {
		t.Errorf("the command saw %q", text)
	}
	// A loaded machine may add a silence, but each has one run and, once over, two lines.
	if runs, lines := strings.Count(text, "\n"), strings.Count(watchdog.Stdout(), "\n"); runs > (lines+1)/2 {
		t.Errorf("%d runs for:\n%s", runs, watchdog.Stdout())
	}
}
