package acceptance

import (
	"net/http"
	"os/exec"
	"testing"

	"verax/cmd/internal/rig"
)

// A watched gateway beats each second to a watchtower that has a webhook.
type watched struct {
	*gateway
	tower *rig.Watchtower
	hook  *rig.Webhook
}

// Limits of silence. A test that does not wait for the limit has one that no load reaches.
const (
	shortLimit = "--max-silence=4s"
	longLimit  = "--max-silence=10m"
)

// newWatched returns once the body's head is cosigned.
func newWatched(t *testing.T, limit string) *watched {
	t.Helper()
	w := &watched{tower: rig.NewWatchtower(t), hook: rig.NewWebhook(t)}
	w.gateway = newGuarded(t, beatingFast, func(s *rig.State) {
		w.tower.Enroll(s)
		w.serveTower(limit)
		s.SetWatchers(w.tower.Watcher())
	})
	w.tower.AwaitState(w.state, "live")
	w.state.AwaitCosigned()
	return w
}

func (w *watched) serveTower(limit string) { w.tower.Serve(limit, "--webhook", w.hook.URL) }

// callAndCosign makes a call, and waits until the watchtower holds it.
func (w *watched) callAndCosign() {
	w.agent.Call("web.echo", `{}`).Allowed()
	w.state.AwaitCosigned()
}

func TestAWatchtowerReportsAnOlderCopy(t *testing.T) {
	t.Parallel()
	w := newWatched(t, longLimit)
	w.body.Stop()
	putBack := w.keepCopy(t)
	w.serve()
	w.callAndCosign()
	w.tower.AwaitBeat(w.state)
	w.tower.Operate("status").Expect(0)
	w.body.Stop()
	head := w.tower.Head(w.state)
	w.state.Verify("--checkpoint", head, "--watcher-key", w.tower.KeyFile())

	putBack()
	w.state.Run("verify", "--checkpoint", head).Expect(1)
	w.serve()
	w.tower.AwaitState(w.state, "rollback")
	w.hook.Require("rollback began")
	w.agent.Call("web.echo", `{}`).Allowed() // It only reports.
	w.body.Stop()

	w.tower.Kill()
	w.serveTower(longLimit)
	requireShown(t, w.tower.Operate("status").Expect(3).Stdout, w.state.Origin(), "rollback")
	w.state.Run("verify", "--checkpoint", w.tower.Head(w.state)).Expect(1)
	w.tower.Operate("retire", w.state.Origin()).Expect(1, "acknowledge")
	w.tower.Operate("ack", w.state.Origin()).Expect(0)
	w.tower.AwaitState(w.state, "live")
}

func TestAnHonestKillRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	w := newWatched(t, longLimit)
	for range 3 {
		w.agent.BeginAll(20, "web.echo", numbered)[0].Wait()
		w.body.Kill()
		w.serve()
	}
	w.callAndCosign()
	w.state.Verify("--checkpoint", w.tower.Head(w.state))
	w.hook.RequireNone(w.state)
}

func TestABodyIsEnrolledWhileTheWatchtowerServesTLS(t *testing.T) {
	t.Parallel()
	tower := rig.NewWatchtower(t)
	tower.TLS = rig.NewCertificate(t, "127.0.0.1")
	tower.Serve()
	distrusted := tower.Watcher()
	distrusted.CA = rig.NewCertificate(t, "127.0.0.1").CA
	g := newGuarded(t, beatingFast, func(s *rig.State) { s.SetWatchers(distrusted) })
	tower.Enroll(g.state)
	g.body.Await(`certificate`)
	tower.AwaitState(g.state, "new")
	g.state.Run("verify", "--watcher-key", tower.KeyFile()).Expect(1)

	g.body.Stop()
	g.state.SetWatchers(tower.Watcher())
	g.serve()
	tower.AwaitState(g.state, "live")
	g.state.AwaitCosigned()
	g.state.Verify("--watcher-key", tower.KeyFile())
	g.state.Run("verify", "--watcher-key", rig.NewWatchtower(t).KeyFile()).Expect(1)
	if status, _, _ := rig.Exchange(http.MethodPost, "http://"+tower.Listen+"/heartbeat", rig.ReadFile(t, g.state.Path("public/heartbeat.json"))); status/100 == 2 {
		t.Error("a beat is taken without TLS")
	}
}

// The linter sees only direct imports.
func TestTheWatchtowerLinksNothingThatPauses(t *testing.T) {
	t.Parallel()
	packages := rig.Start(t, exec.Command("go", "list", "-deps", "verax/cmd/verax-watchtower")).Wait().Expect(0).Stdout
	requireShown(t, packages, "verax/watcher/watchtower\n")
	requireHidden(t, packages, "verax/watcher/pause", "verax/body")
}
