package acceptance

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"verax/cmd/internal/rig"
)

func TestMetricsAreForTheHolderOfTheirSecret(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, withSetting("VERAX_METRICS_BIND", "127.0.0.1:0"))
	secret := strings.TrimSpace(rig.ReadFile(t, g.state.Path("metrics.token")))
	if info, err := os.Stat(g.state.Path("metrics.token")); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
	g.body.Stop()
	g.serve()
	scrape := func(token string) rig.Answer { return g.body.Metrics().Client(token).Get("/metrics") }
	scrape("").Expect(http.StatusUnauthorized)
	scrape(g.state.AgentToken()).Expect(http.StatusUnauthorized)
	g.agent.Get("/metrics").Expect(http.StatusNotFound)
	g.body.Client(secret).List().Expect(http.StatusUnauthorized)

	g.agent.Call("web.echo", `{}`).Allowed()
	g.agent.Call("web.write", `{}`).Deferred()
	g.agent.Call("chosen.name", `{}`).Denied("no-rule")
	g.agent.Post(`{`).Expect(http.StatusBadRequest)
	g.agent.Header.Set("Mcp-Protocol-Version", "1999-01-01")
	g.agent.Call("web.echo", `{}`).Expect(http.StatusBadRequest) // this one is recorded
	g.state.Run("halt").Expect(0)

	page := scrape(secret).Expect(http.StatusOK).Body
	for line := range strings.Lines(`verax_decisions_total{reason="allow",verdict="allow"} 1
verax_decisions_total{reason="approval-required",verdict="defer"} 1
verax_decisions_total{reason="no-rule",verdict="deny"} 1
verax_outcomes_total{outcome="ok"} 1
verax_unrecorded_refusals_total{status="400"} 1
verax_unrecorded_refusals_total{status="401"} 1
verax_call_duration_seconds_count 4
verax_holds_waiting 1
verax_halted 1
verax_downstream_up{downstream="web"} 1
`) {
		if !strings.Contains(page, "\n"+line) {
			t.Errorf("no %s", line)
		}
	}
	for _, name := range []string{"verax_ledger_entries", "verax_disk_free_bytes", "verax_last_beat_timestamp_seconds", "go_goroutines"} {
		if !strings.Contains(page, "\n"+name+" ") || strings.Contains(page, "\n"+name+" 0\n") {
			t.Errorf("%s is missing or zero", name)
		}
	}
	if strings.Contains(page, "chosen") {
		t.Error("a caller has named a series")
	}
}

func TestBadMonitoringSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	state := rig.NewState(t)
	state.Set("VERAX_METRICS_BIND", "0.0.0.0:0")
	state.Set("VERAX_LOG_FORMAT", "xml")
	state.StartServe().Wait().Expect(78, "VERAX_METRICS_BIND: 0.0.0.0:0 is not loopback", "neither json nor text")

	state.Set("VERAX_METRICS_BIND", "127.0.0.1:0")
	state.Set("VERAX_LOG_FORMAT", "")
	rig.WriteFile(t, state.Path("metrics.token"), "\n")
	state.StartServe().Wait().Expect(78, "metrics.token must hold one word")
}

// gossiping makes a child print each line that it is sent, on stderr and as junk on stdout, before it reads it.
func gossiping(t *testing.T, server rig.Downstream) rig.Downstream {
	if runtime.GOOS == "windows" {
		t.Skip("needs sh")
	}
	const script = `echo warming up >&2; exec 3>&1
while read -r line; do echo "got $line" >&2; echo "got ${line##*params}" >&3; printf '%s\n' "$line"; done | "$0" "$@"`
	server.Command, server.Args = "sh", append([]string{"-c", script, server.Command}, server.Args...)
	return server
}

func TestNoPathLogsATokenOrAnArgument(t *testing.T) {
	t.Parallel()
	const private = "a-private-word"
	const arguments = `{"text":"` + private + `"}`
	state, tools := rig.NewState(t), rig.NewToolServer(t, "echo", "write")
	state.SetDownstream(gossiping(t, tools.Stdio("web")), rig.Downstream{Prefix: "gone", Command: "no-such-program"})
	state.SetRules(echoRule, holdRule, memoryRule, `{"id": "gone", "tool": "gone.*"}`)
	state.Set("VERAX_HOLD_WAIT_MS", "0")
	state.Set("VERAX_LOG_FORMAT", "json")
	body, token := state.Serve(), state.AgentToken()
	body.Await("warming up")

	agent := body.Client(token)
	agent.Call("web.echo", arguments).Allowed()
	state.Run("approve", agent.Call("web.write", arguments).Deferred(), "--from-script").Expect(0)
	agent.Call("web.write", arguments).Allowed()
	tools.OnCall(func(_ context.Context, call rig.ToolCall) error { return errors.New(call.Arguments) })
	for _, tool := range []string{"web.echo", "web.none", "gone.echo", "memory.put", private} {
		for _, arguments := range []string{arguments, `{"` + private + `":1,"` + private + `":2}`, `"` + private + `"`, `{` + private} {
			if answer := agent.Call(tool, arguments); answer.Kind() == "allowed" {
				t.Errorf("%s %s: %s", tool, arguments, answer)
			}
		}
	}
	agent.PostTo("/mcp?access_token="+token, `{"jsonrpc":"2.0","id":1,"method":"`+private+`"}`)
	for _, header := range []string{token, "Basic " + token, "Bearer " + token + "x", "Bearer Bearer " + token} {
		agent.Header.Set("Authorization", header)
		agent.Call("web.echo", arguments).Expect(http.StatusUnauthorized)
	}
	body.Stop()

	body.Await(`output is withheld.*"lines":[1-9]`)
	for line := range strings.Lines(body.Stderr()) {
		for _, secret := range append(strings.Split(token, "."), private) {
			if strings.Contains(line, secret) || !jsontext.Value(line).IsValid() {
				t.Fatalf("logged %s", line)
			}
		}
	}
}

func TestAChildsOutputIsLoggedOnRequest(t *testing.T) {
	t.Parallel()
	child := gossiping(t, rig.NewToolServer(t, "echo").Stdio("web"))
	g := newGuarded(t, withSetting("VERAX_LOG_CHILD_OUTPUT", "1"), func(s *rig.State) { s.SetDownstream(child) })
	g.agent.Call("web.echo", `{"text":"quoted"}`).Allowed()
	g.body.Await(`stream=stderr .*quoted`)
	g.body.Await(`stream=stdout .*quoted`)
}

func TestACleanStopFinishesRunningCallsAndAnswersHeldOnes(t *testing.T) {
	t.Parallel()
	for name, over := range transports {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tools := rig.NewToolServer(t, "echo", "write")
			g := newGuarded(t, patient, func(s *rig.State) { s.SetDownstream(over(tools, "web")) })
			release := tools.Pause()
			running, held := g.agent.Begin("web.echo", `{}`), g.agent.Begin("web.write", `{}`)
			g.state.AwaitHolds(1)
			tools.AwaitCall()

			g.body.Signal(os.Interrupt)
			held.Wait().Deferred()
			release()
			answer := running.Wait()
			answer.Allowed()
			g.body.Wait().Expect(0)
			if outcome := g.state.Decisions()[answer.Ref].Outcome; outcome != "ok" || len(g.state.Controls("stop")) != 1 {
				t.Errorf("outcome %q, stops %v", outcome, g.state.Controls("stop"))
			}
		})
	}
}
