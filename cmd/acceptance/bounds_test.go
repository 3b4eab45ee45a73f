package acceptance

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
	"verax/ledger"
	"verax/ledger/record"
)

// withinOneDay lets midnight UTC pass if it is near, since daily counts begin again there.
func withinOneDay(t *testing.T) {
	t.Helper()
	const day = 24 * time.Hour
	midnight := time.Now().Truncate(day).Add(day)
	if time.Until(midnight) < 45*time.Second {
		rig.WaitFor(t, "midnight", func() bool { return time.Now().After(midnight) })
	}
}

func TestCountersOutliveTheBody(t *testing.T) {
	t.Parallel()
	acrossEachRestart(t, func(t *testing.T, restart func(*gateway)) {
		withinOneDay(t)
		g := newGuarded(t, withPolicy("", payRule,
			`{"id": "rate", "tool": "web.echo", "limits": {"ratePerMinute": 2}}`,
			`{"id": "daily", "tool": "web.write", "limits": {"dailyMax": 2}}`))
		g.approve(g.agent.Call("spend", payment(15000, 1)).Deferred())
		g.agent.Call("spend", payment(15000, 1)).Allowed()
		for range 2 {
			g.agent.Call("web.echo", `{}`).Allowed()
			g.agent.Call("web.write", `{}`).Allowed()
			restart(g)
		}
		g.agent.Call("web.echo", `{}`).Denied("rate-limited")
		g.agent.Call("web.write", `{}`).Denied("daily-limited")
		g.agent.Call("spend", payment(5001, 2)).Denied("spend-daily")
		g.agent.Call("spend", payment(5000, 2)).Deferred()
	})
}

func TestTenantPastItsBudgetOfRefusalsIsCountedNotRecorded(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	const budget, callers, each = 2000, 50, 44
	var refused, throttled atomic.Int64
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for range each {
				switch answer, err := g.agent.TryCall("no.such", `{}`); {
				case answer.Kind() == "denied:no-rule":
					refused.Add(1)
				case answer.Status == http.StatusTooManyRequests && answer.Header.Get("Retry-After") != "":
					throttled.Add(1)
				default:
					t.Errorf("got %s, %v", answer, err)
					return
				}
			}
		})
	}
	running.Wait()
	if refused.Load() < budget || throttled.Load() == 0 {
		t.Fatalf("want %d refusals and then 429, got %d and %d", budget, refused.Load(), throttled.Load())
	}
	other := g.tenant("other")
	other.Call("web.echo", `{}`).Allowed()
	other.Call("no.such", `{}`).Denied("no-rule")

	g.body.Stop()
	if got, want := int64(g.state.Verify().Decisions), refused.Load()+2; got != want {
		t.Errorf("the ledger holds %d decisions, want %d", got, want)
	}
	if got := signedThrottled(t, g.state); got != throttled.Load() {
		t.Errorf("%d calls got 429, but the ledger counts %d", throttled.Load(), got)
	}
}

// signedThrottled adds up the ledger's counts of the calls that got 429.
func signedThrottled(t *testing.T, state *rig.State) (total int64) {
	t.Helper()
	snapshot, err := ledger.Read(ledger.At(state.Dir))
	must.Succeed(t, err)
	defer snapshot.Close()
	for index, err := range snapshot.Controls(&record.Throttled{}, snapshot.Size()) {
		must.Succeed(t, err)
		_, entry, err := snapshot.Entry(index)
		must.Succeed(t, err)
		total += entry.Control.Action.(*record.Throttled).Count
	}
	return total
}

func TestEgressPassesOnlyListedHosts(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, withPolicy(`"egress": ["ok.test"],`,
		`{"id": "echo", "tool": "web.echo", "egress": ["text"]}`, `{"id": "send", "tool": "message.send", "egress": true}`))
	for _, to := range []string{"a@ok.test, b@evil.test", "https://ok.test@evil.test/", "ok.test.evil.test", "a@ok.test.evil.test"} {
		g.agent.Call("web.echo", `{"text":"`+to+`"}`).Denied("egress-blocked")
		g.agent.Call("message.send", `{"to":"`+to+`","text":"hello"}`).Denied("egress-blocked")
	}
	g.agent.Call("web.echo", `{}`).Denied("egress-host-missing")
	g.requireRuns(t, 0)
	for _, to := range []string{"OK.test", "a@OK.test", "https://OK.test/"} {
		g.agent.Call("web.echo", `{"text":"`+to+`"}`).Allowed()
	}
	g.agent.Call("message.send", `{"to":"a@OK.test","text":"hello"}`).Allowed()
}
