package acceptance

import (
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// livedIn gives a gateway with some of everything that a recovery carries, and a revoked token.
func livedIn(t *testing.T) (g *gateway, revoked string) {
	t.Helper()
	g = newGateway(t, overHTTP)
	g.state.SetRules(allow("memory.put", "verax:memory"), allow("memory.get", "verax:read"), allow("message.read", "verax:read"),
		`{"id": "once", "tool": "web.echo", "requires": ["verax:read"], "limits": {"dailyMax": 1}, "text": "Once a day."}`)
	g.state.Run("reload").Expect(0)
	g.agent.Call("memory.put", `{"id":"note","body":"remembered","source":{},"validUntilMs":9000000000000}`).Allowed()
	g.agent.Call("web.echo", `{"_ref":"first"}`).Allowed()
	g.state.Run("inbox", "--sub", "local-agent", "--put", "a letter").Expect(0)
	revoked = g.state.Token("thief", "verax:read")
	g.state.Run("revoke", claimsOf(t, revoked).ID).Expect(0)
	g.state.Run("halt", "--reason", "an earlier worry").Expect(0)
	return g, revoked
}

func (g *gateway) requireRecovered(t *testing.T, oldOrigin, revoked string) {
	t.Helper()
	g.serve()
	if g.state.Origin() == oldOrigin {
		t.Fatal("the origin is the old one")
	}
	g.agent.Call("memory.get", `{"id":"note"}`).Denied("halted")
	requireShown(t, g.state.Run("status").Expect(3).Stdout, "an earlier worry", "recovered from")
	g.resume()
	requireShown(t, g.agent.Call("memory.get", `{"id":"note"}`).Allowed(), "remembered")
	requireShown(t, g.agent.Call("message.read", `{}`).Allowed(), "a letter")
	g.body.Client(revoked).Call("memory.get", `{"id":"note"}`).Expect(http.StatusUnauthorized)
	g.agent.Call("web.echo", `{"_ref":"first"}`).Allowed()
	g.requireRuns(t, 1)
	g.agent.Call("web.echo", `{}`).Denied("daily-limited")
	requireShown(t, g.state.Run("verify").Expect(0).Stdout, "continues", oldOrigin)
	requireShown(t, g.state.Run("log").Expect(0).Stdout, "continues="+oldOrigin)
}

func TestBackupOfARunningBodyIsRecoveredElsewhere(t *testing.T) {
	t.Parallel()
	g, revoked := livedIn(t)
	origin, out := g.state.Origin(), filepath.Join(rig.TempDir(t), "b")
	g.state.Run("backup").Expect(2, "--out")
	g.state.Run("backup", "--out", g.state.Path("inner")).Expect(1, "inside the state directory")
	requireShown(t, g.state.Run("backup", "--out", out).Expect(0).Stdout, origin)
	g.state.Run("backup", "--out", out).Expect(1, "overwrites nothing")
	must.Succeed(t, filepath.Walk(out, func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.Mode()&0o077 != 0 && runtime.GOOS != "windows" || slices.Contains([]string{"RESERVE", "control.sock", "control.secret"}, info.Name()) && path != out) {
			t.Errorf("the backup has %s, mode %s", path, info.Mode())
		}
		return err
	}))
	g.state.Run("recover", "--force").Expect(1, "stop it first")
	g.body.Stop()
	g.state.Run("recover").Expect(1, "--force")

	must.Succeed(t, os.RemoveAll(g.state.Dir))
	g.state.Dir = out + "2"
	must.Succeed(t, os.Rename(out, g.state.Dir))
	g.state.Verify()
	g.state.StartServe().Wait().Expect(1, "verax recover")
	requireShown(t, g.state.Run("recover").Expect(0).Stdout, "may be incomplete", "--new-origin")
	kept, _ := filepath.Glob(g.state.Path("previous/*"))
	requireShown(t, rig.Verax(t, "verify", kept[0]).Expect(0).Stdout, origin)
	g.requireRecovered(t, origin, revoked)
}

func TestDamagedLedgerIsSalvaged(t *testing.T) {
	t.Parallel()
	for lost, report := range map[string]string{"ledger/MANIFEST-*": "signed head", "public/checkpoint": "no usable checkpoint"} {
		t.Run(filepath.Dir(lost), func(t *testing.T) {
			t.Parallel()
			g, revoked := livedIn(t)
			origin := g.state.Origin()
			g.body.Kill()
			for name := range filesMatching(t, g.state.Path(lost)) {
				must.Succeed(t, os.Remove(filepath.Join(g.state.Path(filepath.Dir(lost)), name)))
			}
			before := filesMatching(t, g.state.Path("ledger/0*"))
			g.state.StartServe().Wait().Expect(1, "verax recover")
			g.state.Run("backup", "--out", g.state.Dir+"-copy").Expect(1, "verax recover")
			requireShown(t, g.state.Run("recover").Expect(0).Stdout, origin, report, "may be incomplete")
			g.requireRecovered(t, origin, revoked)
			if !maps.Equal(before, filesMatching(t, g.state.Path("previous/*/ledger/0*"))) {
				t.Error("the old ledger's bytes have changed")
			}
		})
	}
}

func TestBackupOfABusyBodyHoldsEveryAnsweredCall(t *testing.T) {
	t.Parallel()
	g := newGateway(t, overHTTP)
	bulky := always(`{"value":"` + strings.Repeat("x", 60<<10) + `"}`) // turns the logs over
	for range 4 {
		answered := g.agent.Call("web.echo", `{}`)
		answered.Allowed()
		flights := g.agent.BeginAll(48, "web.echo", bulky)
		out := filepath.Join(rig.TempDir(t), "b")
		g.state.Run("backup", "--out", out).Expect(0)
		rig.Tally(flights)
		rig.Verax(t, "verify", out).Expect(0)
		requireShown(t, rig.Verax(t, "log", out).Expect(0).Stdout, answered.Ref)
	}
}
