package audit

import (
	"fmt"
	"testing"
	"uuid"

	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/record"
)

func TestSpendsAreThoseThatMayHaveRun(t *testing.T) {
	w := newWriter(t)
	spend := func(verdict record.Verdict, minor int) ledger.Receipt {
		draft := w.draft(verdict, false)
		draft.Context.Spend = &record.Spend{AmountMinor: int64(minor), Currency: "USD", Payee: "acme"}
		return w.commit(draft)[0]
	}
	for i, outcome := range []record.Outcome{record.OK, record.Failed, record.NotRun, record.Unknown} {
		w.commit(ledger.Row{Allow: spend(record.Allow, i+1), Outcome: outcome})
	}
	spend(record.Deny, 5)
	spend(record.Defer, 6)
	spend(record.Allow, 7)
	w.serve(1, 1)
	must.Succeed(t, w.Close())

	book := spendBook{open: map[uuid.UUID]int{}}
	for stored, err := range open(t, w.site.Dir).evidence.Entries {
		must.Succeed(t, err)
		must.Succeed(t, book.see(stored))
	}
	spends, err := book.close()
	must.Succeed(t, err)
	got := ""
	for _, s := range spends {
		got += fmt.Sprintf("%d %s, ", s.AmountMinor, s.Outcome)
	}
	if want := fmt.Sprintf("1 ok, 4 unknown, 7 %s, ", InFlight); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
