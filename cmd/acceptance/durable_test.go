package acceptance

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"verax/cmd/internal/rig"
)

func TestAllowIsOnDiskWhenTheToolIsCalled(t *testing.T) {
	t.Parallel()
	overEachTransport(t, func(t *testing.T, g *gateway) {
		release := g.tools.Pause()
		flight := g.agent.Begin("web.echo", `{}`)
		g.tools.AwaitCall()

		// Another process reads the files while the tool is still inside the call.
		during := slices.Collect(maps.Values(g.state.Decisions()))
		if report := g.state.Verify(); report.Decisions != 1 || report.Effects != 0 {
			t.Errorf("want one call in flight, got %+v", report)
		}
		release()

		answer := flight.Wait()
		answer.Allowed()
		if len(during) != 1 || during[0].Ref != answer.Ref || during[0].Decision != "allow" {
			t.Errorf("during call %s the log held %+v", answer.Ref, during)
		}
		if line := g.state.Decisions()[answer.Ref]; line.Outcome != "ok" {
			t.Errorf("after the answer the log holds %+v", line)
		}
	})
}

func TestKilledUnderLoad(t *testing.T) {
	t.Parallel()
	g := newGateway(t, overHTTP)
	var answered []string
	const kills = 2
	for range kills {
		callers := startCallers(t, g.agent, 64, 0, rand.Text)
		rig.WaitFor(t, "answers", func() bool { return len(callers.answered()) >= 200 })
		g.body.Kill()
		answered = append(answered, callers.stop()...)
		g.state.Verify()

		g.serve()
	}
	answered = append(answered, g.agent.Call("web.echo", `{}`).Ref)

	if starts := g.requireEachRanOnce(t, answered).Starts.Count; starts != kills+1 {
		t.Errorf("want %d starts, got %d", kills+1, starts)
	}
}

func TestCallCutOffByAKillIsUnknownAndNotResent(t *testing.T) {
	t.Parallel()
	overEachTransport(t, func(t *testing.T, g *gateway) {
		release := g.tools.Pause()
		callers := startCallers(t, g.agent, 1, 0, rand.Text)
		g.tools.AwaitCall()
		g.body.Kill()
		callers.stop()
		release()

		g.state.Serve().Stop()
		lines := slices.Collect(maps.Values(g.state.Decisions()))
		if len(lines) != 1 || lines[0].Outcome != "unknown" || len(g.tools.Calls()) != 1 {
			t.Errorf("want one run with an unknown outcome; the tool saw %v and the log holds %+v", g.tools.Calls(), lines)
		}
		g.state.Verify()
	})
}

func TestLedgerReadsWhileTheBodyIsBusy(t *testing.T) {
	t.Parallel()
	g := newGateway(t, overHTTP)
	// Unpaced callers would grow the ledger faster than each read could check it.
	callers := startCallers(t, g.agent, 8, 20*time.Millisecond, rand.Text)
	var before []string
	for range 3 {
		seen := len(before)
		rig.WaitFor(t, "more answers", func() bool {
			before = callers.answered()
			return len(before) >= seen+20
		})
		requireLogged(t, g.state.Decisions(), before)
		if report := g.state.Verify(); report.Effects < len(before) {
			t.Errorf("%d calls were answered, but verify counts %d effects", len(before), report.Effects)
		}
	}
}

// requireEachRanOnce is for a gateway that has had only callers, and has no call in flight.
func (g *gateway) requireEachRanOnce(t *testing.T, answered []string) rig.Report {
	t.Helper()
	decisions := g.state.Decisions()
	requireLogged(t, decisions, answered)
	report := g.state.Verify()
	if report.Effects != report.Decisions {
		t.Errorf("want a row for each allow, got %+v", report)
	}
	runs := map[string]bool{}
	for _, call := range g.tools.Calls() {
		if runs[call.Arguments] {
			t.Errorf("%.80s ran twice", call.Arguments)
		}
		runs[call.Arguments] = true
	}
	if len(runs) > len(decisions) {
		t.Errorf("%d calls ran on %d allows", len(runs), len(decisions))
	}
	return report
}

func requireLogged(t *testing.T, decisions map[string]rig.LogLine, answered []string) {
	t.Helper()
	for _, ref := range answered {
		if line := decisions[ref]; line.Decision != "allow" || line.Outcome != "ok" {
			t.Fatalf("answered call %q is logged as %+v", ref, line)
		}
	}
}

// callers call web.echo, with a new text each time, until they are
// stopped or the body is gone.
type callers struct {
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	refs []string
}

func startCallers(t *testing.T, agent *rig.Client, count int, pace time.Duration, text func() string) *callers {
	ctx, cancel := context.WithCancel(t.Context())
	c := &callers{cancel: cancel}
	t.Cleanup(c.running.Wait)
	for range count {
		c.running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pace) {
				answer, err := agent.TryCall("web.echo", `{"text":"`+text()+`"}`)
				if err != nil {
					return
				}
				c.mu.Lock()
				c.refs = append(c.refs, answer.Ref)
				c.mu.Unlock()
			}
		})
	}
	return c
}

// answered returns the refs of the answers so far.
func (c *callers) answered() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.refs)
}

func (c *callers) stop() []string {
	c.cancel()
	c.running.Wait()
	return c.answered()
}
