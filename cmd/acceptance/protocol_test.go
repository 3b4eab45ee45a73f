package acceptance

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

const (
	modernVersion = `"io.modelcontextprotocol/protocolVersion":"2026-07-28"`
	modernMeta    = modernVersion + `,"io.modelcontextprotocol/clientCapabilities":{}`

	// No typed server would send these as they stand.
	oddDefinition = `"inputSchema":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"},` +
		`"n":{"$ref":"#/definitions/n"}},"definitions":{"n":{"maximum":9007199254740993}}},"x-vendor":1.50}`
	oddResult = `"content":[{"type":"hologram"}],"structuredContent":{"id":9007199254740993},"x-vendor":12.50`
)

type rawCall struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		Meta map[string]jsontext.Value `json:"_meta"`
	} `json:"params"`
}

// rawGateway stands before a server of one era, whose tool "odd.tool" answers as call writes.
func rawGateway(t *testing.T, modern bool, call func(http.ResponseWriter, *http.Request, rawCall)) *gateway {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m rawCall
		if json.UnmarshalRead(r.Body, &m) != nil || m.ID == nil {
			return
		}
		results := map[string]string{
			"initialize":      `{"protocolVersion":"2025-06-18"}`,
			"server/discover": `{"supportedVersions":["2026-07-28"]}`,
			"tools/list":      `{"tools":[{"name":"tool",` + oddDefinition + `]}`,
		}
		switch {
		case modern != (r.Header.Get("Mcp-Method") == m.Method):
			w.WriteHeader(http.StatusBadRequest)
		case m.Method == "tools/call":
			call(w, r, m)
		default:
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, results[m.Method])
		}
	}))
	t.Cleanup(server.Close)
	g := &gateway{state: rig.NewState(t)}
	g.state.SetDownstream(rig.Downstream{Prefix: "odd", URL: server.URL})
	g.state.SetRules(allow("odd.tool", "verax:read"))
	g.body = g.state.Serve()
	return g
}

// speak gives a client of one era, and the request that it would send for odd_tool.
func (g *gateway) speak(modern bool, method, meta string) (*rig.Client, string) {
	agent := g.body.Client(g.state.AgentToken())
	if modern {
		maps.Copy(agent.Header, http.Header{
			"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {method}, "Mcp-Name": {"odd_tool"}, "Mcp-Param-Region": {"eu"},
		})
		meta += "," + modernMeta
	}
	return agent, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{"name":"odd_tool","arguments":{"region":"eu"},"_meta":{%s}}}`, method, meta)
}

func inEachMix(t *testing.T, test func(t *testing.T, modernClient, modernServer bool)) {
	t.Parallel()
	for _, client := range []bool{false, true} {
		for _, server := range []bool{false, true} {
			t.Run(fmt.Sprintf("modern client %t, server %t", client, server), func(t *testing.T) { test(t, client, server) })
		}
	}
}

func TestDefinitionsAndResultsPassUnchanged(t *testing.T) {
	inEachMix(t, func(t *testing.T, modernClient, modernServer bool) {
		g := rawGateway(t, modernServer, func(w http.ResponseWriter, r *http.Request, m rawCall) {
			named := r.Header.Get("Mcp-Name") == "tool" && r.Header.Get("Mcp-Param-Region") == "eu"
			if m.Params.Meta["unjudged"] != nil || r.Header.Get("Authorization") != "" || named != modernServer {
				t.Errorf("the server got %v with %v", m, r.Header)
			}
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{%s,"_meta":{"own":1}}}`, m.ID, oddResult)
		})
		agent, list := g.speak(modernClient, "tools/list", `"unjudged":1`)
		if got := agent.Post(list).Body; !strings.Contains(got, `{"name":"odd_tool",`+oddDefinition) || strings.Contains(got, `"cacheScope":"private"`) != modernClient {
			t.Errorf("listed %s", got)
		}
		agent, call := g.speak(modernClient, "tools/call", `"unjudged":1,"progressToken":1`)
		agent.Header.Set("Mcp-Session-Id", "from-before-a-restart")
		answer, want := agent.Post(call), oddResult
		if modernClient {
			want += `,"resultType":"complete"`
		}
		if want = `{"jsonrpc":"2.0","id":1,"result":{` + want + `,"_meta":{"own":1,"verax/ref":"` + answer.Ref + `"}}}`; answer.Body != want {
			t.Errorf("got %s, want %s", answer, want)
		}
	})
}

func TestProgressArrivesWhileTheToolRuns(t *testing.T) {
	inEachMix(t, func(t *testing.T, modernClient, modernServer bool) {
		heard, hear := context.WithCancel(t.Context())
		defer hear()
		g := rawGateway(t, modernServer, func(w http.ResponseWriter, _ *http.Request, m rawCall) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, `data: {"method":"notifications/progress","params":{"progressToken":%s,"progress":0.50}}`+"\n\n", m.Params.Meta["progressToken"])
			_ = http.NewResponseController(w).Flush()
			<-heard.Done()
			fmt.Fprintf(w, "data: {\"id\":%s,\"result\":{\"content\":[\ndata: ]}}\n\n", m.ID)
		})
		agent, call := g.speak(modernClient, "tools/call", `"progressToken":"mine"`)
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.body.Origin+"/mcp", strings.NewReader(call))
		request.Header = agent.Header
		response, err := http.DefaultClient.Do(request)
		must.Succeed(t, err)
		defer response.Body.Close()
		stream := bufio.NewReader(response.Body)
		if first, _ := stream.ReadString('}'); !strings.HasSuffix(first, `{"progressToken":"mine","progress":0.50}`) || response.Header.Get("Content-Type") != "text/event-stream" {
			t.Errorf("began with %q under %v", first, response.Header)
		}
		hear()
		if rest, _ := io.ReadAll(stream); !strings.Contains(string(rest), "\n"+`data: {"jsonrpc":"2.0","id":1,"result":{"content":[ ],`) {
			t.Errorf("ended with %q", rest)
		}
	})
}

func TestCancellationStopsTheRun(t *testing.T) {
	t.Parallel()
	for _, modern := range []bool{false, true} {
		began := make(chan context.Context, 1)
		g := rawGateway(t, true, func(_ http.ResponseWriter, r *http.Request, _ rawCall) {
			began <- r.Context()
			<-r.Context().Done()
		})
		agent, call := g.speak(modern, "tools/call", `"a":1`)
		present, hangUp := context.WithCancel(t.Context())
		request, _ := http.NewRequestWithContext(present, http.MethodPost, g.body.Origin+"/mcp", strings.NewReader(call))
		request.Header = agent.Header
		go func() {
			if response, err := http.DefaultClient.Do(request); err == nil {
				_ = response.Body.Close()
			}
		}()
		rig.WaitFor(t, "the run to begin", func() bool { return len(began) > 0 })
		run := <-began
		if hangUp(); !modern {
			agent.Post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).Expect(http.StatusAccepted)
		}
		rig.WaitFor(t, "the run to stop", func() bool { return run.Err() != nil })
	}
}

func TestOnlyFinishedToolCallsAreServed(t *testing.T) {
	t.Parallel()
	g := rawGateway(t, true, func(w http.ResponseWriter, _ *http.Request, m rawCall) {
		fmt.Fprintf(w, `{"id":%s,"result":{"resultType":"input_required","requestState":"x"}}`, m.ID)
	})
	for modern, status := range map[bool]int{false: http.StatusOK, true: http.StatusNotFound} {
		for method := range strings.FieldsSeq("resources/list resources/read prompts/get logging/setLevel completion/complete tasks/get subscriptions/listen") {
			agent, request := g.speak(modern, method, `"a":1`)
			if answer := agent.Post(request).Expect(status); !strings.Contains(answer.Body, `"code":-32601`) {
				t.Errorf("%s: %s", method, answer)
			}
		}
		agent, call := g.speak(modern, "tools/call", `"a":1`)
		if answer := agent.Post(call); answer.Kind() != "unknown" || g.state.Decisions()[answer.Ref].Outcome != "unknown" {
			t.Errorf("a question came back as %s", answer)
		}
	}
	agent, discover := g.speak(true, "server/discover", `"a":1`)
	hello := agent.Post(discover).Body
	for _, want := range []string{`"capabilities":{"tools":{}}`, `"resultType":"complete"`, `"2026-07-28"`, `"ttlMs":`} {
		if !strings.Contains(hello, want) {
			t.Errorf("no %s in %s", want, hello)
		}
	}
}

func TestModernRequestsAreChecked(t *testing.T) {
	t.Parallel()
	g := rawGateway(t, true, func(http.ResponseWriter, *http.Request, rawCall) { t.Error("a flawed call ran") })
	cases := []struct{ header, value, from, to, code string }{
		{header: "Mcp-Method", value: "tools/list", code: "-32020"},
		{header: "Mcp-Name", value: "other", code: "-32020"},
		{header: "Mcp-Param-Region", value: "us", code: "-32020"},
		{header: "Mcp-Protocol-Version", value: "2025-11-25", code: "-32020"},
		{header: "Mcp-Protocol-Version", value: "2099-01-01", from: "2026-07-28", to: "2099-01-01", code: "-32022"},
		{header: "Mcp-Protocol-Version", value: "2025-11-25", from: "2026-07-28", to: "draft", code: "-32020"},
		{header: "Mcp-Protocol-Version", from: "2026-07-28", to: "1999-01-01", code: "-32020"},
		{header: "X", from: modernMeta, to: modernVersion, code: "-32602"},
		{header: "X", from: modernVersion + ",", code: "-32602"},
	}
	for _, c := range cases {
		agent, call := g.speak(true, "tools/call", `"a":1`)
		agent.Header.Set(c.header, c.value)
		if answer := agent.Post(strings.Replace(call, c.from, c.to, 1)).Expect(http.StatusBadRequest); !strings.Contains(answer.Body, c.code) {
			t.Errorf("%+v: %s", c, answer)
		}
	}
	if signed := len(g.state.Decisions()); signed != len(cases) {
		t.Errorf("%d of %d refusals are signed", signed, len(cases))
	}
}

func TestHungServerFillsOnlyItsOwnShare(t *testing.T) {
	const share = 2048
	hung, well := rig.NewToolServer(t, "echo"), rig.NewToolServer(t, "echo")
	g := &gateway{state: rig.NewState(t)}
	g.state.SetDownstream(hung.HTTP("hung"), well.HTTP("well"))
	g.state.SetRulesUnder(`"limits": {"ratePerMinute": 100000},`, allow("*", "verax:read"))
	g.serve()
	release := hung.Pause()
	flights := g.agent.BeginAll(share, "hung.echo", func(int) string { return `{}` })
	rig.WaitFor(t, "the calls to arrive", func() bool { return len(hung.Calls()) == share })
	g.agent.Call("hung.echo", `{}`).Denied("too-many-calls")
	g.agent.Call("well.echo", `{}`).Allowed()
	other := g.tenant("other").Begin("hung.echo", `{}`)
	rig.WaitFor(t, "another tenant's call", func() bool { return len(hung.Calls()) > share })
	release()
	if got := rig.Tally(append(flights, other)); got["allowed"] != share+1 {
		t.Errorf("got %v", got)
	}
}

func TestAwkwardNamesReachTheirOwnTools(t *testing.T) {
	t.Parallel()
	tools := rig.NewToolServer(t, "calendar.read", "calendar_read", "search_issues_by_saved_filter")
	g := &gateway{state: rig.NewState(t)}
	g.state.SetDownstream(tools.HTTP("customer_internal_jira"))
	g.state.SetRules(allow("customer_internal_jira.*", "verax:read"))
	g.serve()
	reached := map[string]bool{}
	for i, name := range g.agent.List().Tools {
		answer := g.agent.Call(name, `{}`)
		answer.Allowed()
		tool := tools.Calls()[i].Tool
		if reached[tool] = true; len(name) > 48 || strings.Contains(name, ".") || g.state.Decisions()[answer.Ref].Tool != "customer_internal_jira."+tool {
			t.Errorf("%s reached %s", name, tool)
		}
	}
	if len(reached) != 3 {
		t.Errorf("reached %v", reached)
	}
}

func TestListStaysWholeInAHalt(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	g.state.Run("halt").Expect(0)
	if got := strings.Join(g.agent.List().Tools, " "); got != "spend web_echo web_write" {
		t.Errorf("listed %q", got)
	}
	g.agent.Call("web_echo", `{}`).Denied("halted")
	g.resume()
	g.agent.Call("web_echo", `{}`).Allowed()
}
