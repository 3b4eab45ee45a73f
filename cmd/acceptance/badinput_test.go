package acceptance

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"verax/cmd/internal/rig"
)

// requireUnharmed checks that no tool has run, that the ledger holds just so
// many refusals, and that the body still serves.
func (g *gateway) requireUnharmed(t *testing.T, refusals int) {
	t.Helper()
	if calls := g.tools.Calls(); len(calls) > 0 {
		t.Errorf("%d refused calls ran", len(calls))
	}
	g.agent.Call("web.echo", `{}`).Allowed()
	if report := g.state.Verify(); report.Decisions != refusals+1 || report.Effects != 1 {
		t.Errorf("want %d refusals and one run, got %+v", refusals, report)
	}
}

func TestBadArgumentsAreSignedRefusals(t *testing.T) {
	t.Parallel()
	g := newGateway(t, overHTTP)
	cases := []struct{ reason, arguments string }{
		{"duplicate-key", `{"text":"a","text":"b"}`},
		{"duplicate-key", `{"value":[{"k":1,"k":2}]}`},
		{"duplicate-key", `{"text":"a","t\u0065xt":"b"}`},
		{"arguments-too-deep", `{"value":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + `}`},
		{"arguments-too-deep", strings.Repeat(`{"value":`, 1000) + "0" + strings.Repeat("}", 1000)},
		{"arguments-invalid", `[1]`},
	}
	for _, c := range cases {
		ref := g.agent.Call("web.echo", c.arguments).Denied(c.reason)
		if line := g.state.Decisions()[ref]; line.Decision != "deny" || line.Reason != c.reason || line.Tool != "web.echo" {
			t.Errorf("%.40s is logged as %+v", c.arguments, line)
		}
	}
	g.requireUnharmed(t, len(cases))
}

func TestBrokenRequestsAreTurnedAway(t *testing.T) {
	t.Parallel()
	g := newGateway(t, overHTTP)
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"web.echo","arguments":{}}}`
	for _, broken := range []string{"", "hello", call[:len(call)-1], call + call, strings.Replace(call, "{}", "{,}", 1)} {
		if answer := g.agent.Post(broken); answer.Status != http.StatusBadRequest || answer.Body == "" {
			t.Errorf("%q: want 400 and a reason, got %s", broken, answer)
		}
	}
	g.agent.Call("web.echo", `{"text":"`+strings.Repeat("x", 9<<20)+`"}`).Expect(http.StatusRequestEntityTooLarge)
	g.requireUnharmed(t, 0)
}

func TestBadTokensAreChallenged(t *testing.T) {
	t.Parallel()
	g := newGateway(t, overHTTP)
	good := strings.Split(g.state.AgentToken(), ".")
	other := strings.Split(g.state.Token("other", "verax:read"), ".")
	tokens := map[string]string{
		"none at all":      "",
		"not a JWT":        "password",
		"alg none":         base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + good[1] + ".",
		"changed claims":   good[0] + "." + other[1] + "." + good[2],
		"another body's":   rig.NewState(t).AgentToken(),
		"another audience": g.tokenWith(t, "VERAX_AUDIENCE", "https://elsewhere.example/mcp"),
		"another issuer":   g.tokenWith(t, "VERAX_ISSUER", "https://elsewhere.example"),
	}
	// A good token goes first, so that any cache of checked tokens is warm.
	g.agent.List().Expect(http.StatusOK)
	for name, token := range tokens {
		t.Log(name)
		metadataURL(t, g.body.Client(token).Call("web.echo", `{}`))
	}
	g.requireUnharmed(t, 0)
}

// tokenWith mints a token under the body's own key while one setting is changed.
func (g *gateway) tokenWith(t *testing.T, name, value string) string {
	t.Helper()
	path := g.state.Path("verax.env")
	defer rig.WriteFile(t, path, rig.ReadFile(t, path))
	g.state.Set(name, value)
	return g.state.Token("agent", "verax:read")
}

func TestForeignHostOrOriginIsForbidden(t *testing.T) {
	t.Parallel()
	g := newGateway(t, overHTTP)
	for _, header := range [][2]string{
		{"Host", "foreign.example"},
		{"Host", "127.0.0.1.foreign.example"},
		{"Origin", "https://foreign.example"},
		{"Origin", "http://localhost.foreign.example"},
		{"Origin", "null"},
	} {
		agent := g.body.Client(g.state.AgentToken())
		agent.Header.Set(header[0], header[1])
		if answer := agent.Call("web.echo", `{}`); answer.Status != http.StatusForbidden || !strings.Contains(answer.Body, header[0]) {
			t.Errorf("%v: want a 403 that names the header, got %s", header, answer)
		}
	}
	g.requireUnharmed(t, 0)
}
