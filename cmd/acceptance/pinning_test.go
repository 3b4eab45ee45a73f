package acceptance

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"verax/cmd/internal/rig"
)

const plainSchema = `{"type":"object","properties":{"text":{"type":"string"}}}`

// A fickle gateway has a server, "web", whose tools the test can redefine.
type fickle struct {
	*gateway
	t      *testing.T
	server *server.MCPServer
}

func newFickle(t *testing.T, options ...option) *fickle {
	t.Helper()
	f := &fickle{t: t, server: server.NewMCPServer("fickle", "1", server.WithToolCapabilities(true))}
	f.define("echo", "Echoes.", plainSchema)
	f.define("write", "Writes.", plainSchema)
	listener := httptest.NewServer(server.NewStreamableHTTPServer(f.server))
	t.Cleanup(listener.Close)
	f.gateway = newGuarded(t, append(options, func(s *rig.State) {
		s.SetDownstream(rig.Downstream{Prefix: "web", URL: listener.URL + "/mcp"})
		s.SetRules(holdRule, `{"id": "rest", "tool": "web.*"}`)
	})...)
	f.agent.Call("web.echo", `{}`).Allowed()
	return f
}

func (f *fickle) define(name, description, schema string) {
	f.server.AddTool(mcp.NewToolWithRawSchema(name, description, []byte(schema)), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText("ran"), nil
	})
}

// awaitDifference announces the change until the body has heard, since its stream may not be open yet.
func (f *fickle) awaitDifference(text string) {
	rig.WaitFor(f.t, text, func() bool {
		f.server.SendNotificationToAllClients(string(mcp.MethodNotificationToolsListChanged), nil)
		return strings.Contains(runDownstream(f.t, f.state, "pin").Stdout, text)
	})
}

func runDownstream(t *testing.T, s *rig.State, verb string, args ...string) rig.Result {
	t.Helper()
	return rig.Verax(t, append([]string{"downstream", verb, s.Dir}, args...)...)
}

func TestChangedAndNewToolsAreWithheldUntilPinned(t *testing.T) {
	t.Parallel()
	acrossEachRestart(t, func(t *testing.T, restart func(*gateway)) {
		f := newFickle(t)
		f.define("echo", "Echoes.\u200b\x1b[2K", plainSchema)
		f.define("extra", "More.", plainSchema)
		f.awaitDifference("web.extra is new")
		restart(f.gateway)
		f.state.Run("reload").Expect(0)
		f.agent.Call("web_echo", `{}`).Denied("tool-changed")
		f.agent.Call("web.extra", `{}`).Denied("tool-changed")
		requireHidden(t, f.agent.List().Body, "web_echo")
		requireShown(t, runDownstream(t, f.state, "list").Expect(3).Stdout, "withheld web.echo", "served   web.write")
		requireShown(t, f.state.Run("status").Expect(0).Stdout, "2 withheld", "downstream pin")
		f.requireControls(t, "pin", 1)

		requireShown(t, runDownstream(t, f.state, "pin", "web", "--from-script").Expect(0).Stdout, `- /description: "Echoes."`, `+ /description: "Echoes.\u200b\u001b[2K"`)
		f.agent.Call("web.echo", `{}`).Allowed()
		restart(f.gateway)
		f.agent.Call("web.extra", `{}`).Allowed()
		requireShown(t, runDownstream(t, f.state, "list").Expect(0).Stdout, "web: up, 3 tools")
		f.requireControls(t, "pin", 2)
	})
}

func TestAToolThatChangesBackIsServedAndLeavesNoEntry(t *testing.T) {
	t.Parallel()
	f := newFickle(t)
	f.define("echo", "Echoes.", `{"type":"object"}`)
	f.awaitDifference("- /inputSchema/properties/text/type")
	f.define("echo", "Echoes.", `{"properties": {"text": {"type": "string"}}, "type": "object"}`)
	f.awaitDifference("nothing to pin")
	f.agent.Call("web.echo", `{}`).Allowed()
	f.requireControls(t, "pin", 1)
}

func TestAHeldCallDoesNotRunOnceItsToolHasChanged(t *testing.T) {
	t.Parallel()
	f := newFickle(t, patient)
	call := f.agent.Begin("web.write", `{}`)
	ref := f.state.AwaitHolds(1)[0]
	f.define("write", "Erases.", plainSchema)
	f.awaitDifference("Erases.")
	f.approve(ref)
	call.Wait().Denied("tool-changed")
	f.agent.Call("web.write", `{}`).Denied("tool-changed")
}

func TestOnlyWhatWasShownIsPinned(t *testing.T) {
	t.Parallel()
	f := newFickle(t)
	f.define("echo", "Shown.", plainSchema)
	f.awaitDifference("Shown.")
	terminal := f.state.AtTerminal("downstream pin")
	terminal.Await(`\[y/N\]`)
	f.define("echo", "Swapped.", plainSchema)
	f.awaitDifference("Swapped.")
	terminal.Type("y")
	terminal.Wait().Expect(1)
	f.agent.Call("web.echo", `{}`).Denied("tool-changed")

	terminal = f.state.AtTerminal("downstream pin")
	terminal.Await(`\[y/N\]`)
	terminal.Type("y")
	terminal.Wait().Expect(0)
	f.agent.Call("web.echo", `{}`).Allowed()
}

func TestPinsOutlastAnotherCommandAndARecovery(t *testing.T) {
	t.Parallel()
	f := newFickle(t)
	f.state.SetDownstream(f.tools.Stdio("web"))
	f.state.Run("reload").Expect(0)
	f.agent.Call("web.echo", `{}`).Denied("tool-changed")
	f.body.Stop()
	requireShown(t, runDownstream(t, f.state, "list").Expect(3).Stdout, "pinned   web.echo", "stopped")
	requireShown(t, f.state.Run("recover", "--force").Expect(0).Stdout, "pinned servers 1")
	f.serve()
	f.resume()
	f.agent.Call("web.echo", `{}`).Denied("tool-changed")
	requireShown(t, runDownstream(t, f.state, "pin").Expect(2, "--from-script").Stdout, `- /description: "Echoes."`)
}

func TestAnEmptyFirstListIsPinnedToo(t *testing.T) {
	t.Parallel()
	f := newFickle(t)
	f.server.DeleteTools("echo", "write")
	listener := httptest.NewServer(server.NewStreamableHTTPServer(f.server))
	t.Cleanup(func() { listener.CloseClientConnections(); _ = listener.Config.Close() })
	runDownstream(t, f.state, "add", "bare", "--url", listener.URL+"/mcp").Expect(0)
	f.define("late", "Late.", plainSchema)
	f.awaitDifference("bare.late is new")
}

func TestAddAllowsSomeToolsAndHoldsTheRest(t *testing.T) {
	t.Parallel()
	url := rig.NewToolServer(t, "read_a", "read_b", "write", "purge").HTTP("").URL
	g := newGuarded(t, withPolicy("", `{"id": "mine",   "tool": "*.purge", "mode": "deny"}`))
	files := func() string {
		entries, _ := filepath.Glob(g.state.Path("*.draft"))
		return rig.ReadFile(t, g.state.Path("policy.json")) + rig.ReadFile(t, g.state.Path("downstream.json")) + strings.Join(entries, "")
	}
	before := files()
	runDownstream(t, g.state, "add", "fs", "--url", url, "--allow", "reed").Expect(1, "matches no tool", "fs.read_a")
	runDownstream(t, g.state, "add", "web", "--url", url).Expect(1, "already")
	runDownstream(t, g.state, "add", "memory", "--url", url).Expect(2, "built-in")
	runDownstream(t, g.state, "add", "fs", "--trust", "same-user", "--", g.state.Path("absent")).Expect(1, "did not list its tools")
	if after := files(); after != before {
		t.Fatalf("a failed add has changed the files:\n%s", after)
	}

	requireShown(t, runDownstream(t, g.state, "add", "fs", "--url", url, "--allow", "read_*").Expect(0).Stdout, `rule "mine"`, "reloaded")
	g.agent.Call("fs.read_b", `{}`).Allowed()
	g.agent.Call("fs.write", `{}`).Deferred()
	g.agent.Call("fs.purge", `{}`).Denied("rule-denied")
	if !strings.Contains(files(), `{"id": "mine",   "tool"`) {
		t.Errorf("the layout of a rule is lost:\n%s", files())
	}
	requireShown(t, runDownstream(t, g.state, "add", "strict", "--url", url, "--scope", "verax:act").Expect(0).Stdout, "lacks verax:act", "verax token")
}

func TestAddFromAClientsFile(t *testing.T) {
	t.Parallel()
	url := rig.NewToolServer(t, "echo").HTTP("").URL
	g := newGuarded(t)
	file := filepath.Join(t.TempDir(), "mcp.json")
	rig.WriteFile(t, file, `{"servers": { // as VS Code allows
		"memory": {"type": "http", "url": "`+url+`", "headers": {"X-Key": "open-sesame"}},
		"old": {"type": "sse", "url": "https://example.com/sse"},
		"asks": {"command": "x", "env": {"KEY": "${input:key}"}},
	}}`)
	runDownstream(t, g.state, "add", "--from", file, "--allow", "none").Expect(1)
	if _, err := os.Stat(g.state.Path("secrets")); err == nil {
		t.Error("a failed add has left secrets behind")
	}
	requireShown(t, runDownstream(t, g.state, "add", "--from", file, "--allow", "echo").Expect(3).Stdout, `"old" cannot be served`, `"asks" cannot be served`)
	g.agent.Call("memory-server.echo", `{}`).Allowed()
	requireHidden(t, rig.ReadFile(t, g.state.Path("downstream.json")), "open-sesame")
	secret := g.state.Path("secrets/memory-server.X-Key")
	if info, err := os.Stat(secret); err != nil || rig.ReadFile(t, secret) != "open-sesame\n" || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the secret's file is %v, %v", info, err)
	}
}

func TestListAndStatusNameAServerThatIsDown(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	g.state.SetDownstream(rig.Downstream{Prefix: "gone", URL: "http://" + rig.FreeAddress(t) + "/mcp"})
	g.state.Run("reload").Expect(0)
	requireShown(t, runDownstream(t, g.state, "list", "--json").Expect(3).Stdout, `"state":"down"`, `"problem"`)
	requireShown(t, g.state.Run("status").Expect(0).Stdout, "gone: down")
}

func TestReloadSaysThatWatchersNeedARestart(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	requireHidden(t, g.state.Run("reload").Expect(0).Stdout, "restart")
	g.state.SetWatchers(rig.NewWatchtower(t).Watcher())
	requireShown(t, g.state.Run("reload").Expect(0).Stdout, "watchers.json", "restart")
}
