package acceptance

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"verax/body/auth"
	"verax/body/config"
	"verax/body/gate"
	"verax/body/tools"
	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
)

// An idleTool does nothing, and says that it went well.
type idleTool struct{}

func (idleTool) Schema() *policy.Schema { return nil }

func (idleTool) Run(context.Context, *gate.Permit) gate.Settlement {
	return gate.Settled(gate.Effect{Outcome: record.OK, Result: []byte(`{}`)})
}

// Holds, memos and counters run out, and a program cannot be told the time.
// So here the gate itself is opened, with its clock stopped at the fixture's last beat.
func TestFormat1GateRemembers(t *testing.T) {
	t.Parallel()
	state, ctx, operator := copyFormat1(t), t.Context(), record.Actor{By: "operator", Via: "test"}
	dir, lastBeat := config.Dir(state.Dir), time.UnixMilli(state.Beat().AtMs)
	keys, keysErr := dir.ReadKeys()
	rules, rulesErr := policy.Parse([]byte(rig.ReadFile(t, dir.Policy())))
	must.Succeed(t, errors.Join(keysErr, rulesErr))
	l, err := ledger.Open(ledger.Options{Site: ledger.At(state.Dir), Keys: keys, Now: func() time.Time { return lastBeat }})
	must.Succeed(t, err)
	defer l.Close()
	g, err := gate.Open(gate.Options{Ledger: l, Policy: rules, PauseDir: t.TempDir(), InputValid: tools.InputValid, Log: slog.New(slog.DiscardHandler)})
	must.Succeed(t, err)
	defer g.Close()
	_, err = g.Resume(ctx, operator, []int64{74})
	must.Succeed(t, err)

	callAs := func(subject, tool, arguments string) (gate.Answer, error) {
		tenant, err := auth.TenantKey("urn:verax:local:423e6neb55mpr2k6z5yziviul2", subject)
		must.Succeed(t, err)
		caller := &auth.Caller{Subject: subject, Tenant: tenant, TokenID: "fresh", Scopes: []string{"verax:read"}}
		return g.Call(ctx, gate.Call{Caller: caller, Name: tool, Tool: idleTool{}, Arguments: []byte(arguments)})
	}
	call := func(tool, arguments string, verdict record.Verdict, reason string) gate.Answer {
		t.Helper()
		answer, err := callAs("local-agent", tool, arguments)
		if err != nil || answer.Verdict != verdict || verdict == record.Deny && string(answer.Refusal.Reason) != reason {
			t.Fatalf("%s %s: want %s %s, got %+v (%v)", tool, arguments, verdict, reason, answer, err)
		}
		return answer
	}

	replayed := call("web.once", `{"text":"once","_ref":"first"}`, record.Allow, "")
	requireShown(t, replayed.Ref.String()+string(replayed.Effect.Result), "01a2d760-2f6f-7f74-8a4d-75996fffb001", "once")
	call("web.echo", `{"text":"cut off","_ref":"cut-off"}`, record.Deny, "outcome-unknown")
	call("web.once", `{}`, record.Deny, "rate-limited")
	call("message.send", `{"to":"a@example.com","text":"a third"}`, record.Deny, "daily-limited")
	call("web.write", `{"text":"rejected"}`, record.Deny, "rejected")
	call("web.write", `{"text":"approved"}`, record.Allow, "")
	_, err = callAs("noisy", "no.such", `{}`) // It has earned one refusal back.
	must.Succeed(t, err)
	if _, err := callAs("noisy", "no.such", `{}`); !errors.Is(err, gate.ErrThrottled) {
		t.Errorf("a tenant that had used up its refusals gets %v", err)
	}

	// Of the day's 6,000, 4,000 are spent.
	const waiting = `{"amountMinor":100,"currency":"USD","payee":"acme","reference":"waiting"}`
	requireShown(t, call("spend", waiting, record.Defer, "").Ref.String(), "01a2d760-2f85-72fc-b80b-b607d6725284")
	call("spend", payment(2001, 2), record.Deny, "spend-daily")
	call("spend", payment(2000, 2), record.Defer, "")
}

// What can be stored is taken from the source, so that something new fails here until a fixture has it.
func TestFormat1HoldsEveryKindOfThing(t *testing.T) {
	t.Parallel()
	state, has := copyFormat1(t), map[string]bool{}
	for _, line := range state.Log() {
		has["action "+line.Control], has["verdict "+line.Decision], has["outcome "+line.Outcome] = true, true, true
	}
	for context := range strings.Lines(rig.ReadFile(t, format1Expected+"export/contexts.jsonl")) {
		for _, member := range regexp.MustCompile(`"(\w+)":`).FindAllStringSubmatch(context, -1) {
			has["context member "+member[1]] = true
		}
	}

	db, err := pebble.Open(state.Path("ledger"), &pebble.Options{ReadOnly: true})
	must.Succeed(t, err)
	defer db.Close()
	rows, err := db.NewIter(nil)
	must.Succeed(t, err)
	for rows.First(); rows.Valid(); rows.Next() {
		key := string(rows.Key())
		has["table "+key[:1]] = true
		if name, isState := strings.CutPrefix(key, "s"); isState {
			kind := "state "
			for part := range strings.SplitAfterSeq(name, "/") {
				kind += part
				has[kind] = true
			}
		}
	}
	levels, err := db.SSTables(pebble.WithProperties())
	must.Succeed(t, errors.Join(err, rows.Close()))
	for _, table := range slices.Concat(levels...) {
		has["compression "+table.Properties.CompressionName] = true
	}

	const stateName = `(?:Key += "(\w+)"|"([a-z/-]+/)["%])`
	wanted := []string{"compression MinLZ", "compression Zstd1"}
	for _, source := range []struct{ kind, files, pattern string }{
		{"action", "ledger/record/*.go", `Name\(\) string +\{ return "(.+)"`},
		{"verdict", "ledger/record/*.go", ` Verdict = "(.+?)"`},
		{"outcome", "ledger/record/*.go", ` Outcome = "(.+?)"`},
		{"context member", "ledger/record/context.go", `json:"(\w+)`},
		{"table", "ledger/layout.go", `table\w+ += '(.)'`},
		{"state", "ledger/cosigned.go", stateName},
		{"state", "body/gate/*.go", stateName},
		{"state", "body/tools/*.go", stateName},
		{"state", "body/downstream/pin/*.go", stateName},
	} {
		files := filesMatching(t, filepath.Join("../..", source.files))
		maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "_test.go") })
		matches := regexp.MustCompile(source.pattern).FindAllStringSubmatch(strings.Join(slices.Collect(maps.Values(files)), ""), -1)
		if len(matches) == 0 {
			t.Errorf("%s declares no %s", source.files, source.kind)
		}
		for _, match := range matches {
			wanted = append(wanted, source.kind+" "+strings.Join(match[1:], ""))
		}
	}
	for _, thing := range wanted {
		if !has[thing] {
			t.Errorf("the fixture has no %s: add a fixture that does, and leave this one as it is", thing)
		}
	}
}
