package acceptance

import (
	"fmt"
	"testing"

	"verax/cmd/internal/rig"
)

// A gateway is a body in front of one tool server.
type gateway struct {
	state *rig.State
	tools *rig.ToolServer
	body  *rig.Body
	agent *rig.Client
}

// A transport is how the body reaches a tool server.
type transport func(*rig.ToolServer, string) rig.Downstream

var (
	overHTTP  transport = (*rig.ToolServer).HTTP
	overStdio transport = (*rig.ToolServer).Stdio

	transports = map[string]transport{"http": overHTTP, "stdio": overStdio}
)

// newGateway starts a gateway whose agent may call web.echo. No rule names web.secret.
func newGateway(t *testing.T, over transport) *gateway {
	t.Helper()
	g := &gateway{state: rig.NewState(t), tools: rig.NewToolServer(t, "echo", "secret")}
	g.state.SetDownstream(over(g.tools, "web"))
	g.state.SetRules(allow("web.echo", "verax:read"))
	g.serve()
	return g
}

// overEachTransport runs test against a gateway of each kind.
func overEachTransport(t *testing.T, test func(*testing.T, *gateway)) {
	for name, over := range transports {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newGateway(t, over))
		})
	}
}

func allow(tool, scope string) string {
	return `{"id": "` + tool + `", "tool": "` + tool + `", "requires": ["` + scope + `"], "text": "Allowed."}`
}

const (
	echoRule = `{"id": "echo", "tool": "web.echo", "text": "Echoes are free."}`
	holdRule = `{"id": "write", "tool": "web.write", "mode": "approve", "text": "Writes wait for an operator."}`
	payRule  = `{"id": "pay", "tool": "spend", "mode": "approve", "text": "Payments wait.",
		"spend": {"maxAmountMinor": 20000, "currency": "USD", "payees": ["acme"], "dailyMaxMinor": 20000}}`

	// noRoom asks for more free disk than there is.
	noRoom = `"limits": {"diskFreeBytes": 1000000000000000},`
)

// An option changes a state directory before its body starts.
type option func(*rig.State)

func withSetting(name, value string) option {
	return func(s *rig.State) { s.Set(name, value) }
}

func withPolicy(members string, rules ...string) option {
	return func(s *rig.State) { s.SetRulesUnder(members, rules...) }
}

// patient makes a held call wait for longer than any test runs.
func patient(s *rig.State) { s.Set("VERAX_HOLD_WAIT_MS", "600000") }

// newGuarded starts a gateway that allows web.echo, and holds web.write and spend without
// making the caller wait. Its ledger must verify when the test ends.
func newGuarded(t *testing.T, options ...option) *gateway {
	t.Helper()
	g := &gateway{state: rig.NewState(t), tools: rig.NewToolServer(t, "echo", "write")}
	g.state.SetDownstream(g.tools.HTTP("web"))
	g.state.SetRules(echoRule, holdRule, payRule)
	g.state.Set("VERAX_HOLD_WAIT_MS", "0")
	for _, apply := range options {
		apply(g.state)
	}
	g.serve()
	t.Cleanup(func() { g.state.Verify() })
	return g
}

func (g *gateway) serve() {
	g.body = g.state.Serve()
	g.agent = g.body.Client(g.state.AgentToken())
}

// acrossEachRestart runs test with a restart in good order, and with one after kill -9.
func acrossEachRestart(t *testing.T, test func(t *testing.T, restart func(*gateway))) {
	for name, restart := range map[string]func(*gateway){
		"stop": func(g *gateway) { g.body.Stop(); g.serve() },
		"kill": func(g *gateway) { g.body.Kill(); g.serve() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, restart)
		})
	}
}

// tenant is a client with a subject of its own.
func (g *gateway) tenant(subject string) *rig.Client {
	return g.body.Client(g.state.Token(subject, "verax:read", "verax:memory"))
}

func (g *gateway) approve(ref string) { g.state.Run("approve", ref, "--from-script").Expect(0) }

func (g *gateway) resume() { g.state.Run("resume", "--from-script").Expect(0) }

// pending is the output of "verax pending --json".
func (g *gateway) pending(t *testing.T) string {
	t.Helper()
	return report(t, g.state.Run("pending", "--json"))
}

func (g *gateway) requireRuns(t *testing.T, want int) {
	t.Helper()
	if calls := g.tools.Calls(); len(calls) != want {
		t.Fatalf("want %d runs, got %v", want, calls)
	}
}

func (g *gateway) requireControls(t *testing.T, action string, want int) []rig.LogLine {
	t.Helper()
	lines := g.state.Controls(action)
	if len(lines) != want {
		t.Fatalf("want %d of %s in the log, got %+v", want, action, lines)
	}
	return lines
}

func numbered(i int) string { return fmt.Sprintf(`{"value":%d}`, i) }

func always(arguments string) func(int) string { return func(int) string { return arguments } }

func payment(amountMinor, invoice int) string {
	return fmt.Sprintf(`{"amountMinor":%d,"currency":"USD","payee":"acme","reference":"invoice-%d"}`, amountMinor, invoice)
}
