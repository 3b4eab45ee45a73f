package verify

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"uuid"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger/record"
	"verax/watcher/pause"
)

// A payment is the story of one held call, whose parts a test can change between steps.
type payment struct {
	*history
	tool, arguments string
	context         record.Context
	held            record.Held
}

func newPayment(t *testing.T) *payment {
	return &payment{history: newHistory(t), tool: "spend", arguments: `{"n":9007199254740993}`, context: record.Context{
		ArgumentsKept: true, Tenant: "a", TokenID: "t", Spend: &record.Spend{AmountMinor: 1250, Currency: "USD", Payee: "acme"},
	}}
}

func (p *payment) decide(verdict record.Verdict, reason string) record.Row {
	return p.history.decide(p.tool, p.arguments, p.context, func(d *record.Decision) {
		if d.Verdict, d.Reason = verdict, reason; verdict != record.Allow {
			d.EffectHash = record.Hash{}
		}
	})
}

func (p *payment) hold() {
	row := p.decide(record.Defer, "approval-required")
	p.held, p.context.Hold = record.Held{Hold: row.Ref, HoldHash: row.Allow}, row.Ref
}

func (p *payment) approve() {
	p.control(&record.Approve{Held: p.held})
	p.context.Approval = p.next.Prev
}

func (p *payment) approved() { p.hold(); p.approve() }
func (p *payment) run()      { p.decide(record.Allow, reasonApproved) }

func (p *payment) halt() int64 {
	p.control(&record.Halt{Order: uuid.New().String()})
	return p.next.Index - 1
}

func (p *payment) resume(halts ...int64) { p.control(&record.Resume{Halts: halts}) }

func (p *payment) revoke(token string, holds ...uuid.UUID) {
	p.control(&record.Revoke{TokenID: token, Holds: holds})
}

func signedHalt() *record.Halt {
	order := pause.NewOrder(time.UnixMilli(1), "silence")
	return &record.Halt{Order: order.ID.String(), Signed: must.Get(order.Sign(origin, checkpoint.GenerateKey()))}
}

func TestTheLastEntryDefiesTheOperator(t *testing.T) {
	other := record.Sum([]byte("other"))
	for i, test := range []struct {
		check Name
		says  string
		write func(*payment)
	}{
		{Approvals, "names no hold", func(p *payment) { p.run() }},
		{Approvals, "names no hold", func(p *payment) { p.context.Approval = other; p.decide(record.Allow, "allow") }},
		{Approvals, "rests on no approval", func(p *payment) { p.context.Spend = nil; p.decide(record.Allow, "allow") }},
		{Approvals, "keeps no arguments", func(p *payment) { p.context.ArgumentsKept = false; p.hold() }},
		{Approvals, "was not approved", func(p *payment) { p.hold(); p.decide(record.Allow, "allow") }},
		{Approvals, "the approve entry", func(p *payment) { p.approved(); first := p.held; p.approved(); p.context.Hold = first.Hold; p.run() }},
		{Approvals, "another tenant", func(p *payment) { p.approved(); p.context.Tenant = "b"; p.run() }},
		{Approvals, "another tool", func(p *payment) { p.approved(); p.tool = "fs.write"; p.run() }},
		{Approvals, "other arguments", func(p *payment) { p.approved(); p.arguments = `{"n":9007199254740992}`; p.run() }},
		{Approvals, "another spend", func(p *payment) { p.approved(); p.context.Spend.AmountMinor = 12500; p.run() }},
		{Approvals, "states none", func(p *payment) { p.context.Spend = nil; p.approved(); p.run() }},
		{Approvals, "no open hold", func(p *payment) { p.approved(); p.run(); p.run() }},
		{Approvals, "no open hold", func(p *payment) { p.approved(); p.control(&record.Reject{Held: p.held}); p.run() }},
		{Approvals, "no open hold", func(p *payment) { p.approved(); p.control(&record.Expire{Held: p.held}); p.run() }},
		{Approvals, "no open hold", func(p *payment) { p.approved(); p.revoke("t", p.held.Hold); p.context.TokenID = "u"; p.run() }},
		{Approvals, "no open hold", func(p *payment) { p.hold(); p.control(&record.Reject{Held: p.held}); p.approve() }},
		{Approvals, "no open hold", func(p *payment) { p.approved(); p.run(); p.control(&record.Expire{Held: p.held}) }},
		{Approvals, "no open hold", func(p *payment) { p.revoke("t", uuid.New()) }},
		{Approvals, "approved already", func(p *payment) { p.approved(); p.approve() }},
		{Approvals, "record hash", func(p *payment) { p.hold(); p.held.HoldHash = other; p.approve() }},
		{Approvals, "record hash", func(p *payment) { p.hold(); p.held.HoldHash = other; p.control(&record.Reject{Held: p.held}) }},
		{Approvals, "leaves 1 hold", func(p *payment) { p.hold(); p.revoke("t") }},
		{Approvals, "another token", func(p *payment) { p.hold(); p.revoke("u", p.held.Hold) }},

		{Control, "halt in entry 4", func(p *payment) { p.approved(); p.halt(); p.run() }},
		{Control, "halt in entry 2", func(p *payment) { p.halt(); p.control(&record.Start{}); p.allow() }},
		{Control, "halt in entry 3", func(p *payment) { first := p.halt(); p.halt(); p.resume(first); p.allow() }},
		{Control, "no halt in force", func(p *payment) { p.halt(); p.resume(1) }},
		{Control, "no halt in force", func(p *payment) { halt := p.halt(); p.resume(halt); p.resume(halt) }},
		{Control, "lifts no halt", func(p *payment) { p.resume() }},
		{Control, "revoked in entry 2", func(p *payment) { p.revoke("t"); p.hold() }},
		{Control, "revoked in entry 4", func(p *payment) { p.approved(); p.revoke("u"); p.context.TokenID = "u"; p.run() }},
		{Control, "cannot be read", func(p *payment) { halt := signedHalt(); halt.Signed[len(halt.Signed)-1]++; p.control(halt) }},
		{Control, "not the one", func(p *payment) { halt := signedHalt(); halt.Order = uuid.New().String(); p.control(halt) }},
		{Control, "no signature", func(p *payment) {
			order := pause.NewOrder(time.UnixMilli(1), "")
			p.control(&record.Halt{Order: order.ID.String(), Signed: must.Get(order.Plain())})
		}},
	} {
		t.Run(fmt.Sprint(i, " ", test.says), func(t *testing.T) {
			p := newPayment(t)
			test.write(p)
			got := p.verify().Problems
			if len(got) != 1 || got[0].Check != test.check || got[0].Entry != p.next.Index-1 || !strings.Contains(got[0].Text, test.says) {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestAnObedientHistoryVerifies(t *testing.T) {
	p := newPayment(t)
	p.approved()
	p.control(signedHalt())
	first := p.next.Index - 1
	second := p.halt()
	p.decide(record.Deny, "halted")
	p.resume(second, first)
	p.control(&record.Start{})
	p.context.TokenID = "renewed"
	p.run()
	p.approved()
	p.revoke("renewed", p.held.Hold)
	p.context.TokenID = "t"
	p.hold()
	p.halt()

	report := p.verify()
	if !report.OK || !strings.HasPrefix(report.check(Approvals).Detail, "3 holds: 2 approved, 1 run, 1 still open") ||
		!strings.HasPrefix(report.check(Control).Detail, "3 halts, 1 still in force, and 1 revoked token") {
		t.Errorf("%+v", report)
	}
	p.entries[2].Context = nil
	if report := p.verify(); report.check(Approvals).Status == OK || report.check(Control).Status != NotChecked {
		t.Errorf("with a context missing: %+v", report)
	}
}
