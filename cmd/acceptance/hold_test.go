package acceptance

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/user"
	"sync/atomic"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

func TestWaitingCallRunsWhenApproved(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, patient)
	flight := g.agent.Begin("web.write", `{"text":"draft"}`)
	ref := g.state.AwaitHolds(1)[0]
	requireShown(t, g.pending(t), ref, "web.write")

	g.state.Run("approve", ref).Expect(2, "--from-script")
	g.requireRuns(t, 0)
	g.approve(ref)
	answer := flight.Wait()
	if line := g.state.Decisions()[answer.Ref]; answer.Allowed() != `{"text":"draft"}` || line.Reason != "approved-by-operator" || line.Outcome != "ok" {
		t.Errorf("got %s, logged as %+v", answer, line)
	}
	g.state.Run("approve", ref, "--from-script").Expect(1)
	requireHidden(t, g.pending(t), ref)

	operator, err := user.Current()
	must.Succeed(t, err)
	requireShown(t, g.requireControls(t, "approve", 1)[0].By, operator.Username)
}

func TestApprovalServesOnlyTheCallThatWasShown(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	other := g.tenant("other")
	for _, c := range []struct{ tool, approved, near string }{
		{"spend", payment(1250, 1), payment(12500, 1)},
		{"web.write", `{"value":12.50}`, `{"value":125.00}`},
		{"web.write", `{"value":9007199254740993}`, `{"value":9007199254740992}`},
	} {
		ref := g.agent.Call(c.tool, c.approved).Deferred()
		g.approve(ref)
		if g.agent.Call(c.tool, c.near).Deferred() == ref || other.Call(c.tool, c.approved).Deferred() == ref {
			t.Errorf("another call joined the hold of %s", c.approved)
		}
		if got := g.agent.Call(c.tool, c.approved).Allowed(); c.tool != "spend" && got != c.approved {
			t.Errorf("%s was approved, and %s ran", c.approved, got)
		}
	}
	g.requireRuns(t, 2)
}

func TestWhatComesBetweenApprovalAndRepeatWins(t *testing.T) {
	t.Parallel()
	for name, interfere := range map[string]func(*testing.T, *gateway){
		"halt": func(_ *testing.T, g *gateway) {
			g.state.Run("halt").Expect(0)
			g.agent.Call("web.write", `{}`).Denied("halted")
		},
		"revocation": func(t *testing.T, g *gateway) {
			g.state.Run("revoke", claimsOf(t, g.state.AgentToken()).ID).Expect(0)
			g.agent.Call("web.write", `{}`).Expect(http.StatusUnauthorized)
			g.tenant(claimsOf(t, g.state.AgentToken()).Subject).Call("web.write", `{}`).Deferred()
		},
		"stricter policy": func(_ *testing.T, g *gateway) {
			g.state.SetRules(`{"id": "write", "tool": "web.write", "mode": "deny"}`)
			g.state.Run("reload").Expect(0)
			g.agent.Call("web.write", `{}`).Denied("rule-denied")
		},
		"rejection": func(_ *testing.T, g *gateway) {
			g.state.Run("reject", g.state.Holds()[0]).Expect(0)
			g.agent.Call("web.write", `{}`).Denied("rejected")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGuarded(t)
			g.approve(g.agent.Call("web.write", `{}`).Deferred())
			interfere(t, g)
			g.requireRuns(t, 0)
		})
	}
}

func TestHoldsAndApprovalsOutliveTheBody(t *testing.T) {
	t.Parallel()
	acrossEachRestart(t, func(t *testing.T, restart func(*gateway)) {
		g := newGuarded(t)
		ref := g.agent.Call("web.write", `{}`).Deferred()
		restart(g)
		if again := g.agent.Call("web.write", `{}`).Deferred(); again != ref {
			t.Errorf("the hold %s became %s", ref, again)
		}
		g.approve(ref)
		restart(g)
		g.requireRuns(t, 0)
		g.agent.Call("web.write", `{}`).Allowed()
		restart(g)
		g.agent.Call("web.write", `{}`).Deferred()
		g.requireRuns(t, 1)
	})
}

func TestHoldExpires(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, patient, withPolicy(`"approvalTtlMs": 50,`, holdRule))
	g.agent.Call("web.write", `{}`).Denied("expired")
	ref := g.state.Holds()[0]
	g.state.Run("approve", ref, "--from-script").Expect(1)
	requireHidden(t, g.pending(t), ref)
	g.requireControls(t, "expire", 1)
	g.requireRuns(t, 0)
}

func TestRejectAnswersTheWaitingCall(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, patient)
	flight := g.agent.Begin("web.write", `{}`)
	ref := g.state.AwaitHolds(1)[0]
	g.state.Run("reject", ref).Expect(0)
	flight.Wait().Denied("rejected")
	g.state.Run("approve", ref, "--from-script").Expect(1)
	g.requireControls(t, "reject", 1)
	g.requireRuns(t, 0)
}

func TestTenantHasAHundredHoldsAtMost(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	requireTally(t, g.agent.BeginAll(110, "web.write", numbered), map[string]int{deferred: 100, "denied:too-many-holds": 10})
	g.tenant("other").Call("web.write", `{}`).Deferred()
	g.state.Run("reject", g.state.Holds()[0]).Expect(0)
	g.agent.Call("web.write", numbered(200)).Deferred()
	g.agent.Call("web.write", numbered(201)).Denied("too-many-holds")
}

func TestNothingRunsForAnAbsentCaller(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*rig.Client, *rig.Flight){
		"hung up": func(_ *rig.Client, flight *rig.Flight) { flight.Leave() },
		"cancelled": func(agent *rig.Client, flight *rig.Flight) {
			agent.Post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).Expect(http.StatusAccepted)
			flight.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGuarded(t, patient)
			flight := g.agent.Begin("web.write", `{}`)
			ref := g.state.AwaitHolds(1)[0]
			leave(g.agent, flight)
			g.approve(ref)
			g.body.Stop() // It waits for whatever runs.
			g.requireRuns(t, 0)

			g.serve()
			g.agent.Call("web.write", `{}`).Allowed()
			g.requireRuns(t, 1)
		})
	}
}

func TestWebhookTellsOfAHoldWithoutItsArguments(t *testing.T) {
	t.Parallel()
	var notice atomic.Pointer[string]
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body) // What is missing fails below.
		notice.Store(new(string(text)))
		<-t.Context().Done() // A webhook that hangs must hold nothing up.
	}))
	t.Cleanup(hook.Close)
	g := newGuarded(t, withSetting("VERAX_HOLD_WEBHOOK", hook.URL))

	const arguments = `{"text":"a-private-word"}`
	ref := g.agent.Call("web.write", arguments).Deferred()
	rig.WaitFor(t, "the webhook", func() bool { return notice.Load() != nil })
	requireShown(t, *notice.Load(), ref, "web.write")
	requireHidden(t, *notice.Load(), "a-private-word", g.state.AgentToken())
	g.approve(ref)
	g.agent.Call("web.write", arguments).Allowed()
}
