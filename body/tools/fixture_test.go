package tools

import (
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"verax/body/auth"
	"verax/body/gate"
	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/audit"
	"verax/ledger/record"
	"verax/policy"
)

const (
	quota    = 4096
	startMs  = 1_800_000_000_000
	document = `{"version":1,"default":"deny","limits":{"ratePerMinute":100000},"rules":[
		{"id":"pay","tool":"spend","text":"Payments wait.","spend":{"maxAmountMinor":5000,"currency":"USD","payees":["acme"]}},
		{"id":"all","tool":"*","text":"Anything goes."}]}`
)

var operator = record.Actor{By: "olga", Via: "socket"}

// A bench is the tools behind a real gate and ledger, with a clock that the test moves.
type bench struct {
	Mailbox
	t       *testing.T
	gate    *gate.Gate
	tools   map[string]gate.Tool
	elapsed atomic.Int64
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, tools: map[string]gate.Tool{}}
	options := ledger.Options{
		Site: ledger.At(t.TempDir()), Keys: record.GenerateKeys(),
		Now: func() time.Time { return time.UnixMilli(startMs + b.elapsed.Load()) },
	}
	must.Succeed(t, ledger.Create(options, "verax/test"))
	var err error
	b.Ledger, err = ledger.Open(options)
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, b.Ledger.Close()) })
	p, err := policy.Parse([]byte(document))
	must.Succeed(t, err)
	b.gate, err = gate.Open(gate.Options{Ledger: b.Ledger, Policy: p, PauseDir: t.TempDir(), InputValid: InputValid, Log: slog.New(slog.DiscardHandler)})
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, b.gate.Close()) })
	for _, tool := range All(b.Ledger, quota) {
		b.tools[tool.Name] = tool.Tool
	}
	return b
}

func tenantOf(name string) string { return record.Sum([]byte(name)).String() }

// A reply has the one text block of the answer, else the reason and sentence of the refusal.
type reply struct {
	gate.Answer
	text string
}

func (b *bench) call(who, tool, format string, args ...any) reply {
	caller := &auth.Caller{Subject: who, Tenant: tenantOf(who), TokenID: "token-of-" + who}
	a, err := b.gate.Call(b.t.Context(), gate.Call{Caller: caller, Name: tool, Tool: b.tools[tool], Arguments: fmt.Appendf(nil, format, args...)})
	if err != nil {
		b.t.Error(err)
	}
	var result struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	if json.Unmarshal(append(a.Refusal.Result, a.Effect.Result...), &result) != nil {
		return reply{a, fmt.Sprintf("%s:%s: %s%s", a.Verdict, a.Refusal.Reason, a.Refusal.Why, a.Effect.Problem)}
	}
	return reply{a, result.Content[0].Text}
}

// put stores an item that counts as size bytes.
func (b *bench) put(who, id string, size int, lastsMs int64) reply {
	return b.call(who, "memory.put", `{"id":%q,"body":%q,"source":{},"validUntilMs":%d}`,
		id, strings.Repeat("x", size-itemOverhead-len(id)-len(`""{}`)), startMs+lastsMs)
}

func (b *bench) expect(r reply, wants ...string) reply {
	b.t.Helper()
	for _, want := range wants {
		if !strings.Contains(r.text, want) {
			b.t.Errorf("want %s in %.2000s", want, r.text)
		}
	}
	return r
}

func (b *bench) signedReason(r reply) string {
	x, err := audit.Explain(b.Ledger.View(), r.Ref)
	must.Succeed(b.t, err)
	return x.Record.ReasonCode
}
