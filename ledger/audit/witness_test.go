package audit

import (
	"testing"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/record"
	"verax/ledger/verify"
)

func (w *writer) cosign(role record.Role, edit func(*checkpoint.Head)) {
	cosigner, err := checkpoint.NewCosigner("watcher", checkpoint.GenerateKey())
	must.Succeed(w.t, err)
	head, err := w.Checkpoint()
	must.Succeed(w.t, err)
	edit(&head.Head)
	head.Signed, err = head.Sign(w.keys.Checkpoint)
	must.Succeed(w.t, err)
	line, err := cosigner.Cosign(head.Head)
	must.Succeed(w.t, err)
	must.Succeed(w.t, w.KeepCosignature(w.t.Context(), role, cosigner.Key().Key, head, line))
}

func TestExplainAndVerifyAgreeOnARowsClass(t *testing.T) {
	w := newWriter(t)
	t.Cleanup(func() { must.Succeed(t, w.Close()) })
	asIs := func(*checkpoint.Head) {}
	call := func() ledger.Receipt {
		allow := w.commit(w.draft(record.Allow, true))[0]
		w.commit(ledger.Row{Allow: allow, Outcome: record.OK})
		return allow
	}
	expect := func(allow ledger.Receipt, class verify.Class, rows verify.Witnessed, ok bool) {
		t.Helper()
		x, err := Explain(w.View(), allow.Ref)
		must.Succeed(t, err)
		if x.WitnessClass != class || (len(x.Findings) == 0) != ok || (x.TrustRoot.WitnessKey != "") != (class == verify.SameOrg) {
			t.Errorf("want %s, got %s and %q", class, x.WitnessClass, x.Findings)
		}
		report, err := Verify(t.Context(), w.site.Dir, verify.Options{})
		must.Succeed(t, err)
		if report.Witnessed != rows || report.OK != ok {
			t.Errorf("want %+v, got %+v and %q", rows, report.Witnessed, report.Problems)
		}
	}
	w.serve(1, 40)
	first := call()
	w.cosign(record.Watchtower, asIs)
	expect(first, verify.Self, verify.Witnessed{Self: 41}, true)
	w.cosign(record.Witness, asIs)
	second := call()
	expect(first, verify.SameOrg, verify.Witnessed{Self: 1, SameOrg: 41}, true)
	expect(second, verify.Self, verify.Witnessed{Self: 1, SameOrg: 41}, true)
	w.cosign(record.Witness, func(head *checkpoint.Head) { head.Root[0]++ })
	expect(second, verify.Self, verify.Witnessed{Self: 1, SameOrg: 41}, false)
}
