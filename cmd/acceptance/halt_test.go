package acceptance

import (
	"net/http"
	"os"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

func TestHaltLastsUntilResume(t *testing.T) {
	t.Parallel()
	acrossEachRestart(t, func(t *testing.T, restart func(*gateway)) {
		g := newGuarded(t)
		g.agent.Call("web.echo", `{"_ref":"job-1"}`).Allowed()
		g.state.Run("status").Expect(0)
		g.state.Run("halt").Expect(0)
		g.agent.Call("web.echo", `{"_ref":"job-1"}`).Denied("halted")
		restart(g)
		ref := g.agent.Call("web.echo", `{}`).Denied("halted")
		if line := g.state.Decisions()[ref]; line.Reason != "halted" {
			t.Errorf("the refusal is logged as %+v", line)
		}
		g.state.Run("status").Expect(3)
		g.state.Run("resume").Expect(2, "--from-script")
		g.agent.Call("web.write", `{}`).Denied("halted")
		g.requireRuns(t, 1)

		g.resume()
		restart(g)
		g.agent.Call("web.echo", `{}`).Allowed()
		g.requireControls(t, "halt", 1)
		g.requireControls(t, "resume", 1)
	})
}

func TestHaltOfAStoppedBody(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	g.body.Stop()
	g.state.Run("halt").Expect(0)
	g.serve()
	g.requireHaltedUntilResume(t)
}

func TestJunkInThePauseDirectoryHalts(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	rig.WriteFile(t, g.state.Path("pause/junk"), "not an order")
	g.agent.Call("web.echo", `{}`).Denied("halted")
	requireShown(t, g.state.Run("status").Expect(3).Stdout, "junk")
	g.requireHaltedUntilResume(t)
}

func TestDeletingOrdersDoesNotResume(t *testing.T) {
	t.Parallel()
	acrossEachRestart(t, func(t *testing.T, restart func(*gateway)) {
		g := newGuarded(t)
		rig.WriteFile(t, g.state.Path("pause/order"), "")
		g.agent.Call("web.echo", `{}`).Denied("halted")
		orders, err := os.ReadDir(g.state.Path("pause"))
		must.Succeed(t, err)
		for _, order := range orders {
			must.Succeed(t, os.RemoveAll(g.state.Path("pause/"+order.Name())))
		}
		g.agent.Call("web.echo", `{}`).Denied("halted")
		restart(g)
		g.requireHaltedUntilResume(t)
	})
}

// requireHaltedUntilResume is for a gateway that has run nothing, and was halted once.
func (g *gateway) requireHaltedUntilResume(t *testing.T) {
	t.Helper()
	g.agent.Call("web.echo", `{}`).Denied("halted")
	g.requireRuns(t, 0)
	g.resume()
	g.agent.Call("web.echo", `{}`).Allowed()
	g.requireControls(t, "halt", 1)
}

func TestNoTokenApprovesOrResumes(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, withPolicy("", holdRule, `{"id": "all", "tool": "*"}`))
	token := g.state.Token("root", "verax:read", "verax:act", "verax:approve", "verax:resume", "verax:operator", "verax:admin", "*")
	mighty := g.body.Client(token)
	ref := mighty.Call("web.write", `{}`).Deferred()
	arguments := `{"ref":"` + ref + `"}`

	attempt := func(action, refusal string) {
		t.Helper()
		requireHidden(t, mighty.List().Body, `"`+action+`"`, "_"+action+`"`)
		for _, prefix := range []string{"", "verax.", "operator."} {
			mighty.Call(prefix+action, arguments).Denied(refusal)
		}
		requireShown(t, mighty.Post(`{"jsonrpc":"2.0","id":1,"method":"`+action+`","params":`+arguments+`}`).Body, `"error"`)
		for _, path := range []string{"/" + action, "/api/" + action, "/mcp/" + action} {
			mighty.PostTo(path, arguments).Expect(http.StatusNotFound)
		}
		g.requireControls(t, action, 0)
	}
	attempt("approve", "unknown-tool")
	mighty.Call("web.write", `{}`).Deferred()
	g.state.Run("halt").Expect(0)
	attempt("resume", "halted")
	g.requireHaltedUntilResume(t)
}
