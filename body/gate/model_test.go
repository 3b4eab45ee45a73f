package gate

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"
	"uuid"

	"pgregory.net/rapid"

	"verax/ledger/record"
	"verax/policy"
	"verax/watcher/pause"
)

// A model is the promises, stated as simply as they can be. It predicts every answer of a real gate.
type model struct {
	b       *bench
	mode    policy.Mode
	halted  bool
	revoked map[string]bool
	holds   map[modelCall]*modelHold
	refs    map[[2]string]modelRef // by tenant and _ref
	daily   map[[2]string]int      // by tenant and day
	runs    int64
	// answered maps each ref that a caller was given to its verdict.
	answered map[uuid.UUID]record.Verdict
}

type modelCall struct{ tenant, arguments string }

type modelHold struct {
	ref          uuid.UUID
	token        string
	state        HoldState
	until, ended time.Time
}

func (h *modelHold) open() bool { return h.state == Waiting || h.state == Approved }

type modelRef struct {
	arguments string
	allow     uuid.UUID
	until     time.Time
}

const modelDailyMax = 4

func modelRule(mode policy.Mode) string {
	if mode == policy.Deny {
		return `{"id":"r","tool":"t.t","mode":"deny"}`
	}
	return fmt.Sprintf(`{"id":"r","tool":"t.t","mode":%q,"limits":{"dailyMax":%d}}`, mode, modelDailyMax)
}

func TestModel(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "60", "rapid.steps": "60", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(value)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			b: newBench(t, modelRule(policy.Approve)), mode: policy.Approve, revoked: map[string]bool{}, holds: map[modelCall]*modelHold{},
			refs: map[[2]string]modelRef{}, daily: map[[2]string]int{}, answered: map[uuid.UUID]record.Verdict{},
		}
		t.Repeat(map[string]func(*rapid.T){
			"call": m.call, "call again": m.call, "call once more": m.call, "decide": m.decide, "decide again": m.decide,
			"halt or resume": m.haltOrResume, "revoke": m.revoke, "reload": m.reload, "step the clock": m.step, "restart": m.restart,
			"": m.check,
		})
	})
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func (m *model) call(t *rapid.T) {
	tenant := pick(t, "tenant", "a", "a", "b")
	token := tenant + pick(t, "token", "1", "2")
	call := modelCall{tenant, pick(t, "arguments", `"n":9007199254740993`, `"n":9007199254740992`)}
	ref, sent := pick(t, "_ref", "", "", "k"), call.arguments
	if ref != "" {
		sent += `,"_ref":"` + ref + `"`
	}
	answer, err := m.b.try(caller(tenant, token), "t.t", "{"+sent+"}")
	if got, want := summary(answer, err), m.predict(t, call, token, ref, answer.Ref); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if answer.Verdict == record.Allow && string(answer.Effect.Result) != "{"+call.arguments+"}" {
		t.Fatalf("the tool saw %s", answer.Effect.Result)
	}
	if err == nil {
		m.answered[answer.Ref] = answer.Verdict
	}
}

func (m *model) predict(t *rapid.T, call modelCall, token, ref string, got uuid.UUID) string {
	now := m.b.now()
	sameRef := func(want uuid.UUID, summary string) string {
		if got != want {
			t.Fatalf("answered under %s, want %s", got, want)
		}
		return summary
	}
	known, hold := m.refs[[2]string{call.tenant, ref}], m.holds[call]
	switch {
	case m.revoked[token]:
		return ErrRevoked.Error()
	case m.halted:
		return "halted"
	case m.mode == policy.Deny:
		return "rule-denied"
	case now.Before(known.until) && known.arguments != call.arguments:
		return "ref-reuse"
	case now.Before(known.until):
		return sameRef(known.allow, "ok")
	case m.mode == policy.Allow:
	case hold == nil:
		m.holds[call] = &modelHold{ref: got, token: token, state: Waiting, until: now.Add(time.Hour)}
		return "approval-required"
	case hold.state == Waiting:
		return sameRef(hold.ref, "approval-required")
	case hold.state != Approved:
		delete(m.holds, call)
		return string(hold.state)
	}
	today := [2]string{call.tenant, now.UTC().Format(time.DateOnly)}
	if m.daily[today] == modelDailyMax {
		return "daily-limited"
	}
	m.daily[today]++
	if m.runs++; m.mode == policy.Approve {
		delete(m.holds, call)
	}
	if ref != "" {
		m.refs[[2]string{call.tenant, ref}] = modelRef{call.arguments, got, now.Add(24 * time.Hour)}
	}
	return "ok"
}

func (m *model) decide(t *rapid.T) {
	hold := m.holds[modelCall{pick(t, "tenant", "a", "a", "b"), pick(t, "arguments", `"n":9007199254740993`, `"n":9007199254740992`)}]
	if hold == nil {
		t.Skip("no such hold")
	}
	decide, next, possible := m.b.Approve, Approved, hold.state == Waiting
	if pick(t, "reject", false, false, true) {
		decide, next, possible = m.b.Reject, rejected, hold.open()
	}
	if err := decide(context.Background(), operator, hold.ref); (err == nil) != possible {
		t.Fatalf("a hold that is %s, to be %s: %v", hold.state, next, err)
	}
	if possible {
		hold.state, hold.ended = next, m.b.now()
	}
}

func (m *model) haltOrResume(t *rapid.T) {
	order := pause.NewOrder(m.b.now(), "model")
	switch how := pick(t, "how", "resume", "resume", "resume", "socket", "file", "file, then deleted"); how {
	case "resume":
		if _, err := m.b.Resume(context.Background(), operator, m.b.causes()); (err == nil) != m.halted {
			t.Fatalf("halted is %t, and resume says %v", m.halted, err)
		}
		m.halted = false
		return
	case "socket":
		m.b.check(m.b.Halt(context.Background(), operator, order))
	case "file":
		m.b.order(order)
	default:
		m.b.order(order)
		m.b.causes()
		m.b.check(os.RemoveAll(m.b.pause))
		m.b.causes() // which makes the directory again
	}
	m.halted = true
}

func (m *model) revoke(t *rapid.T) {
	token := pick(t, "token", "a2", "b1", "b2")
	_, err := m.b.Revoke(context.Background(), operator, token)
	m.b.check(err)
	m.revoked[token] = true
	for call, hold := range m.holds {
		if hold.token == token && hold.open() {
			delete(m.holds, call)
		}
	}
}

func (m *model) reload(t *rapid.T) {
	m.mode = pick(t, "mode", policy.Approve, policy.Approve, policy.Allow, policy.Deny)
	m.b.policy = m.b.parse(modelRule(m.mode))
	m.b.check(m.b.SetPolicy(operator, m.b.policy))
}

func (m *model) step(t *rapid.T) {
	m.b.clock.Add(pick(t, "step", time.Second, 40*time.Minute, -2*time.Minute, 25*time.Hour).Milliseconds())
	m.b.check(m.b.tend(context.Background()))
	now := m.b.now()
	_, err := m.b.sweepRefs(context.Background(), now)
	m.b.check(err)
	for key, ref := range m.refs {
		if ref.until.Before(now) {
			delete(m.refs, key)
		}
	}
	for call, hold := range m.holds {
		if hold.open() && !now.Before(hold.until) {
			hold.state, hold.ended = expired, now
		} else if !hold.open() && now.Sub(hold.ended) >= time.Hour {
			delete(m.holds, call)
		}
	}
}

func (m *model) restart(t *rapid.T) {
	if pick(t, "power cut", false, true) {
		m.b.causes() // or the body that is being replaced could take an order with it
		m.b.restartOn(m.b.cutPower())
	} else {
		m.b.restartOn(m.b.disk)
	}
	view := m.b.ledger.View()
	for ref, verdict := range m.answered {
		position, found, err := view.Find(ref)
		_, entry, _ := view.Entry(position.Decision)
		if !found || entry.Decision.Verdict != verdict || (position.Effects > 0) != (verdict == record.Allow) {
			t.Fatalf("the %s answered under %s is not in the ledger as that (%v)", verdict, ref, err)
		}
	}
}

func (m *model) check(t *rapid.T) {
	if runs := m.b.runs.Load(); runs != m.runs {
		t.Fatalf("the tool ran %d times, want %d", runs, m.runs)
	}
}
