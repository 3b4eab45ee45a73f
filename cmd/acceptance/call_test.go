package acceptance

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	mcptransport "github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

func TestStockClient(t *testing.T) {
	t.Parallel()
	g := newGateway(t, overHTTP)
	bearer := mcptransport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + g.state.AgentToken()})
	for _, version := range []string{
		mcp.ProtocolVersion20250326, mcp.ProtocolVersion20250618, mcp.ProtocolVersion20251125, mcp.ProtocolVersion20260728,
	} {
		t.Run(version, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			agent, err := client.NewStreamableHttpClient(g.body.Origin+"/mcp", bearer)
			must.Succeed(t, err)
			defer agent.Close()
			must.Succeed(t, agent.Start(ctx))
			hello, err := agent.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{
				ProtocolVersion: version, ClientInfo: mcp.Implementation{Name: "acceptance", Version: "1"},
			}})
			if err != nil || hello.ProtocolVersion != version || hello.Capabilities.Tools == nil {
				t.Fatalf("handshake: %+v, %v", hello, err)
			}
			list, err := agent.ListTools(ctx, mcp.ListToolsRequest{})
			if err != nil || len(list.Tools) != 1 || list.Tools[0].InputSchema.Properties["text"] == nil {
				t.Fatalf("list: %+v, %v", list, err)
			}
			result, err := agent.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{
				Name: list.Tools[0].Name, Arguments: map[string]string{"text": "hello"},
			}})
			if err != nil || result.IsError || len(result.Content) != 1 || mcp.GetTextFromContent(result.Content[0]) != `{"text":"hello"}` {
				t.Fatalf("call: %+v, %v", result, err)
			}
		})
	}
}

func TestEachCallReachesItsOwnServerUnderEitherSpelling(t *testing.T) {
	t.Parallel()
	web, child := rig.NewToolServer(t, "say_it"), rig.NewToolServer(t, "say_it")
	state := rig.NewState(t)
	state.SetDownstream(web.HTTP("web"), child.Stdio("child"))
	state.SetRules(allow("web.*", "verax:read"), allow("child.say_it", "verax:read"))
	agent := state.Serve().Client(state.AgentToken())

	recordedAs := map[string]string{}
	for prefix, tools := range map[string]*rig.ToolServer{"web": web, "child": child} {
		var want []rig.ToolCall
		for _, name := range []string{prefix + ".say_it", prefix + "_say_it"} {
			arguments := `{"text":"` + name + `"}`
			answer := agent.Call(name, arguments)
			if got := answer.Allowed(); got != arguments {
				t.Errorf("%s answered %s", name, got)
			}
			recordedAs[answer.Ref] = prefix + ".say_it"
			want = append(want, rig.ToolCall{Tool: "say_it", Arguments: arguments})
		}
		if got := tools.Calls(); !slices.Equal(got, want) {
			t.Errorf("%s saw %v, want %v", prefix, got, want)
		}
	}
	decisions := state.Decisions()
	for ref, tool := range recordedAs {
		if line := decisions[ref]; line.Tool != tool || line.Decision != "allow" || line.Outcome != "ok" {
			t.Errorf("a call of %s is logged as %+v", tool, line)
		}
	}
}

func TestDigitsReachTheToolUnchanged(t *testing.T) {
	t.Parallel()
	overEachTransport(t, func(t *testing.T, g *gateway) {
		const arguments = `{"value":[9007199254740993,0.1000000000000000055511151231257827,1.10,1E+2,-0,123456789012345678901234567890]}`
		if got := g.agent.Call("web.echo", arguments).Allowed(); got != arguments {
			t.Errorf("the tool saw %s, want %s", got, arguments)
		}
		g.state.Verify()
	})
}

func TestToolsOwnErrorIsPassedOnAndRecorded(t *testing.T) {
	t.Parallel()
	overEachTransport(t, func(t *testing.T, g *gateway) {
		g.tools.OnCall(func(context.Context, rig.ToolCall) error { return errors.New("out of paper") })
		answer := g.agent.Call("web.echo", `{}`)
		if !answer.IsError || !slices.Equal(answer.Texts, []string{"out of paper"}) {
			t.Errorf("got %s", answer)
		}
		if line := g.state.Decisions()[answer.Ref]; line.Decision != "allow" || line.Outcome != "error" {
			t.Errorf("logged as %+v", line)
		}
	})
}

func TestScopesDecideWhatIsListedAndWhatRuns(t *testing.T) {
	t.Parallel()
	tools := rig.NewToolServer(t, "read", "write", "unlisted")
	state := rig.NewState(t)
	state.SetDownstream(tools.HTTP("web"))
	state.SetRules(allow("web.read", "verax:read"), allow("web.write", "verax:act"), allow("memory.put", "verax:memory"),
		allow("web.absent", "verax:read"))
	body := state.Serve()

	for scopes, want := range map[string][]string{
		"verax:read":                        {"web_read"},
		"verax:act":                         {"web_write"},
		"verax:read verax:act verax:memory": {"memory_put", "web_read", "web_write"},
		"verax:pay":                         nil,
	} {
		got := body.Client(state.Token("agent", scopes)).List().Expect(http.StatusOK).Tools
		if !slices.Equal(got, want) {
			t.Errorf("%q is shown %v, want %v", scopes, got, want)
		}
	}

	reader := body.Client(state.Token("reader", "verax:read"))
	for tool, reason := range map[string]string{
		"web.write": "scope-missing", "web.unlisted": "no-rule", "no.such": "no-rule", "web.absent": "unknown-tool",
	} {
		ref := reader.Call(tool, `{}`).Denied(reason)
		line := state.Decisions()[ref]
		if line.Decision != "deny" || line.Reason != reason || line.Tool != tool || line.Caller != "reader" {
			t.Errorf("the refusal of %s is logged as %+v", tool, line)
		}
	}
	if calls := tools.Calls(); len(calls) > 0 {
		t.Errorf("refused calls ran: %v", calls)
	}
}

func TestMemoryIsPerTenantAndOutlivesTheBody(t *testing.T) {
	t.Parallel()
	state := rig.NewState(t)
	first, second := state.Token("first", "verax:read", "verax:memory"), state.Token("second", "verax:read", "verax:memory")
	put := func(agent *rig.Client, text string) {
		agent.Call("memory.put", `{"id":"note","body":"`+text+`","source":{"kind":"test"},"validUntilMs":32503680000000}`).Allowed()
	}
	expect := func(agent *rig.Client, want string) {
		t.Helper()
		if answer := agent.Call("memory.get", `{"id":"note"}`); len(answer.Texts) != 1 || !strings.Contains(answer.Texts[0], want) {
			t.Errorf("want %s, got %s", want, answer)
		}
	}

	body := state.Serve()
	put(body.Client(first), "apples")
	expect(body.Client(second), `{"error":"not-found"}`)
	put(body.Client(second), "pears")
	body.Stop()

	body = state.Serve()
	expect(body.Client(first), `"apples"`)
	expect(body.Client(second), `"pears"`)
	if report := state.Verify(); report.Decisions != 5 || report.Effects != 4 || report.Starts.Count != 2 {
		t.Errorf("want 5 decisions, 4 effects and 2 starts, got %+v", report)
	}
}

func TestServersLogHoldsNoTokenOrArgument(t *testing.T) {
	t.Parallel()
	g := newGateway(t, overStdio)
	const private = "a-private-word"
	g.agent.Call("web.echo", `{"text":"`+private+`"}`).Allowed()
	g.agent.Call("web.secret", `{"text":"`+private+`"}`).Denied("no-rule")
	g.body.Client(g.state.AgentToken() + "x").List().Expect(http.StatusUnauthorized)
	g.body.Stop()

	for _, secret := range []string{private, g.state.AgentToken()} {
		if strings.Contains(g.body.Stderr(), secret) {
			t.Errorf("stderr holds %q", secret)
		}
	}
}
