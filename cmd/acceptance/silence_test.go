//go:build unix

package acceptance

import (
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// These spend their time waiting out a limit, so they share one of the parallel slots.
func TestWatchtowerLimits(t *testing.T) {
	t.Parallel()
	var group sync.WaitGroup
	defer group.Wait()
	for name, test := range map[string]func(*testing.T, *watched){
		"a frozen body is silent, then live":     frozenBody,
		"a halted body has not recovered":        haltedBody,
		"old and forged beats keep nobody alive": oldAndForgedBeats,
		"a rewritten history is unproven":        rewrittenHistory,
		"its own stall is no silence":            frozenTower,
		"its own downtime is no silence":         killedTower,
	} {
		group.Go(func() { t.Run(name, func(t *testing.T) { test(t, newWatched(t, shortLimit)) }) })
	}
}

func frozenBody(t *testing.T, w *watched) {
	w.body.Signal(syscall.SIGSTOP)
	w.tower.AwaitState(w.state, "silent")
	requireShown(t, w.tower.Operate("status").Expect(3).Stdout, w.state.Origin(), "silent")
	first := w.agent.Begin("web.echo", `{}`)
	w.body.Signal(syscall.SIGCONT)
	first.Wait().Allowed()
	w.tower.AwaitState(w.state, "live")
	w.hook.Require("silent began", "silent recovered")
	w.requireControls(t, "halt", 0)
}

func haltedBody(t *testing.T, w *watched) {
	w.tower.AwaitBeat(w.state) // So that none is on its way.
	w.body.Signal(syscall.SIGSTOP)
	watchdog := w.state.Watchdog(strict)
	w.awaitOrder(t)
	w.hook.Require("silent began")
	w.body.Signal(syscall.SIGCONT)
	notice := w.hook.Require("silent began", "halted began")
	requireShown(t, notice.Summary, "watchdog", "no heartbeat")
	if body := w.tower.AwaitState(w.state, "live"); !body.Halted {
		t.Errorf("the halt is not shown in %+v", body)
	}
	requireShown(t, w.tower.Operate("status").Expect(3).Stdout, "halted by watchdog")

	awaitLines(t, watchdog, 2)
	w.resume()
	w.hook.Require("silent began", "halted began", "silent ended", "halted recovered")
}

func oldAndForgedBeats(t *testing.T, w *watched) {
	published := func() string { return rig.ReadFile(t, w.state.Path("public/heartbeat.json")) }
	older := published()
	w.callAndCosign()
	w.tower.AwaitBeat(w.state)
	w.body.Kill()
	last := published()
	key, err := checkpoint.ParsePublicKey([]byte(w.state.VerifierKey()))
	must.Succeed(t, err)
	forged, err := checkpoint.OpenHeartbeat([]byte(older), key)
	must.Succeed(t, err)
	post := func(beat string) int {
		status, _, err := rig.Exchange(http.MethodPost, w.tower.Watcher().URL+"/heartbeat", beat)
		must.Succeed(t, err)
		return status
	}
	replay := func() {
		post(last)
		post(older)
		forged.Sequence, forged.AtMs = forged.Sequence+1, time.Now().UnixMilli()
		file, err := forged.Sign(checkpoint.GenerateKey())
		must.Succeed(t, err)
		if status := post(string(file)); status != http.StatusForbidden {
			t.Fatalf("a forged beat is answered %d", status)
		}
	}
	rig.WaitFor(t, "silence despite the replays", func() bool {
		replay()
		time.Sleep(100 * time.Millisecond) // Only a pace.
		return w.tower.Body(w.state).State == "silent"
	})
	replay()
	w.serve()
	w.hook.Require("silent began", "silent recovered")
	w.tower.AwaitState(w.state, "live")
}

// The copy outgrows the real history out of sight, in beats as well as entries.
func rewrittenHistory(t *testing.T, w *watched) {
	w.body.Stop()
	putBack := w.keepCopy(t)
	w.serve()
	w.callAndCosign()
	w.body.Stop()
	head, lastBeat := w.tower.Head(w.state), w.state.Beat()

	putBack()
	w.state.SetWatchers()
	w.serve()
	requireTally(t, w.agent.BeginAll(20, "web.echo", numbered), map[string]int{"allowed": 20})
	rig.WaitFor(t, "the copy's beats to catch up", func() bool { return w.state.Beat().Sequence >= lastBeat.Sequence })
	w.body.Stop()
	w.state.SetWatchers(w.tower.Watcher())
	w.serve()
	w.tower.AwaitState(w.state, "unproven")
	w.state.Run("verify", "--checkpoint", head).Expect(1)
	w.state.Run("verify", "--checkpoint", w.tower.Head(w.state)).Expect(1)
}

// outlastLimit waits until the body has beaten for longer than shortLimit.
func (w *watched) outlastLimit() {
	for from := w.state.Beat(); w.state.AwaitBeat().AtMs-from.AtMs < 4500; {
		w.agent.Call("web.echo", `{}`).Allowed()
	}
}

func frozenTower(t *testing.T, w *watched) {
	w.tower.AwaitBeat(w.state)
	w.tower.Signal(syscall.SIGSTOP)
	requireTally(t, w.agent.BeginAll(50, "web.echo", numbered), map[string]int{"allowed": 50})
	w.agent.Call("web.write", `{}`).Deferred()
	w.agent.Call("no.such", `{}`).Denied("no-rule")
	w.outlastLimit()
	w.tower.Signal(syscall.SIGCONT)
	w.callAndCosign()
	w.hook.RequireNone(w.state)
}

func killedTower(_ *testing.T, w *watched) {
	w.tower.AwaitBeat(w.state)
	w.tower.Kill()
	w.outlastLimit()
	w.serveTower(shortLimit)
	w.callAndCosign()
	w.hook.RequireNone(w.state)
}
