package acceptance

import (
	"encoding/json/v2"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

const (
	memoryRule  = `{"id": "memory", "tool": "memory.*"}`
	explainRule = `{"id": "explain", "tool": "audit.explain"}`
	farFutureMs = 32503680000000
)

// remember stores an item, and returns its versionHash.
func remember(t *testing.T, agent *rig.Client, id, body string, validUntilMs int64) string {
	t.Helper()
	text := agent.Call("memory.put", fmt.Sprintf(`{"id":%q,"body":%q,"source":{},"validUntilMs":%d}`, id, body, validUntilMs)).Allowed()
	var stored struct {
		VersionHash string `json:"versionHash"`
	}
	must.Succeed(t, json.Unmarshal([]byte(text), &stored))
	return stored.VersionHash
}

// varying matches what differs between any two calls: refs, hashes, times and positions.
var varying = regexp.MustCompile(`[0-9a-f-]{36,}|\d+`)

func TestOnlyTheLedgerTellsAnotherTenantsFromNobodys(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, withPolicy("", echoRule, memoryRule, explainRule))
	owner := g.tenant("owner")
	remember(t, owner, "taken", "apples", farFutureMs)
	ownersRef := owner.Call("web.echo", `{}`).Ref
	explain := func(agent *rig.Client, ref string) string {
		return agent.Call("audit.explain", `{"ref":"`+ref+`"}`).Allowed()
	}
	requireShown(t, explain(owner, ownersRef), "Echoes are free.")

	for _, c := range []struct{ tool, foreign, unknown string }{
		{"memory.get", `{"id":"taken"}`, `{"id":"never"}`},
		{"audit.explain", `{"ref":"` + ownersRef + `"}`, `{"ref":"01900000-0000-7000-8000-000000000000"}`},
	} {
		foreign, unknown := g.agent.Call(c.tool, c.foreign), g.agent.Call(c.tool, c.unknown)
		if strings.ReplaceAll(foreign.Body, foreign.Ref, unknown.Ref) != unknown.Body {
			t.Errorf("%s tells them apart:\n%s\n%s", c.tool, foreign, unknown)
		}
		one, other := explain(g.agent, foreign.Ref), explain(g.agent, unknown.Ref)
		if varying.ReplaceAllString(one, "") != varying.ReplaceAllString(other, "") {
			t.Errorf("the explanations of %s tell them apart:\n%s\n%s", c.tool, one, other)
		}
		decisions := g.state.Decisions()
		if a, b := decisions[foreign.Ref], decisions[unknown.Ref]; a.Reason != "tenant-mismatch" || b.Reason != "not-found" {
			t.Errorf("%s is logged as %+v and %+v", c.tool, a, b)
		}
		requireShown(t, report(t, g.state.Run("explain", foreign.Ref)), "tenant-mismatch")
	}
}

func TestInputsMustExistMatchAndBeValid(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, withPolicy("", memoryRule, holdRule, `{"id": "echo", "tool": "web.echo", "requireInputs": true}`))
	relyingOn := func(id, versionHash string) string {
		return fmt.Sprintf(`{"text":"go","_inputs":[{"id":%q,"versionHash":%q}]}`, id, versionHash)
	}
	first := remember(t, g.agent, "price", "12", farFutureMs)
	if got := g.agent.Call("web.echo", relyingOn("price", first)).Allowed(); got != `{"text":"go"}` {
		t.Errorf("the tool was given %s", got)
	}
	g.agent.Call("web.echo", `{"text":"go"}`).Denied("inputs-required")
	g.agent.Call("web.echo", `{"_inputs":"price"}`).Denied("input-invalid")
	g.agent.Call("web.echo", relyingOn("absent", first)).Denied("input-invalid")
	g.agent.Call("web.echo", relyingOn("stale", remember(t, g.agent, "stale", "12", 1))).Denied("input-invalid")
	g.tenant("other").Call("web.echo", relyingOn("price", first)).Denied("input-invalid")

	// An approval does not outlast what the call relied on.
	g.approve(g.agent.Call("web.write", relyingOn("price", first)).Deferred())
	remember(t, g.agent, "price", "13", farFutureMs)
	g.agent.Call("web.write", relyingOn("price", first)).Denied("input-invalid")
	g.requireRuns(t, 1)
}
