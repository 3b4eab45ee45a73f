package verify

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger/record"
)

type futureAction struct{}

func (*futureAction) Name() string { return "teleport" }

func (r *Report) check(name Name) Check { return r.Checks[slices.Index(order, name)] }

func TestWellSignedButWrong(t *testing.T) {
	other, stranger := record.Sum([]byte("other")), checkpoint.GenerateKey()
	refuse := func(d *record.Decision) { d.Verdict, d.EffectHash = record.Deny, record.Hash{} }
	signHead := func(h *history, head checkpoint.Head, key checkpoint.PrivateKey) {
		h.spoil = func(s *Source) { s.Checkpoint = must.Get(head.Sign(key)) }
	}
	for _, test := range []struct {
		check Name
		entry int64
		says  string
		write func(*history)
	}{
		{RecordHeader, 3, "want key", func(h *history) {
			h.signers.Effects = checkpoint.NewSealer(h.keys.Record, record.EffectsType)
			h.rows(h.allow())
		}},
		{RecordHeader, 0, "want key", func(h *history) { h.options.Pins.Record = stranger.Public() }},
		{RecordClaims, 2, `"teleport"`, func(h *history) { h.control(&futureAction{}) }},
		{RecordClaims, 2, "nonce", func(h *history) { h.allow(func(d *record.Decision) { d.Nonce = "n" }) }},
		{RecordClaims, 2, "effectClass", func(h *history) { h.allow(func(d *record.Decision) { d.EffectClass = "c" }) }},
		{RecordClaims, 2, "UUID", func(h *history) { h.allow(func(d *record.Decision) { d.Ref, d.Nonce = "r", "r" }) }},
		{Chain, 2, "genesis", func(h *history) { h.control(h.genesis()) }},
		{Chain, 2, "entry before", func(h *history) { h.next.Prev = other; h.control(&record.Stop{}) }},
		{Chain, 2, "prevRecordHash", func(h *history) { h.decision = other; h.allow() }},
		{Chain, 0, "format 2", func(h *history) { *h = *emptyHistory(h.t); h.control(&record.Genesis{Format: 2}) }},
		{InputsBinding, 2, "inputsHash", func(h *history) { h.allow(func(d *record.Decision) { d.InputsHash = record.Hash{} }) }},
		{ArgumentsBinding, 2, "requestHash", func(h *history) { h.allow(func(d *record.Decision) { d.RequestHash = other }) }},
		{ArgumentsBinding, 2, "effectHash", func(h *history) { h.allow(func(d *record.Decision) { d.EffectHash = other }) }},
		{ArgumentsBinding, 2, "exact form", func(h *history) { h.allowWith(`{"b":1, "a":2}`) }},
		{EffectBinding, 3, "no open allow", func(h *history) { h.rows(h.allow(refuse)) }},
		{EffectBinding, 4, "no open allow", func(h *history) { row := h.allow(); h.rows(row); h.rows(row) }},
		{EffectBinding, 3, "record hash", func(h *history) { row := h.allow(); row.Allow = other; h.rows(row) }},
		{EffectBinding, 3, "same ref", func(h *history) {
			ref := h.allow().Ref.String()
			h.allow(func(d *record.Decision) { d.Ref, d.Nonce = ref, ref })
		}},
		{EffectsComplete, 2, "start in entry 3", func(h *history) { h.allow(); h.control(&record.Start{}) }},
		{EffectsComplete, 2, "stop in entry 3", func(h *history) { h.allow(); h.control(&record.Stop{}) }},
		{Policy, 3, "entry 2", func(h *history) { h.control(&record.Policy{Document: []byte(`{"a":1}`)}); h.allow() }},
		{Policy, 1, "no policy", func(h *history) { *h = *emptyHistory(h.t); h.control(h.genesis()); h.allow() }},
		{Index, 2, "not in the index", func(h *history) { delete(h.index, h.allow().Ref) }},
		{Index, 3, "no row", func(h *history) {
			row := h.allow()
			h.rows(row)
			h.index[row.Ref] = record.Position{Decision: 2, Effects: 0}
		}},
		{Index, 2, "row in entry 1", func(h *history) { h.index[h.allow().Ref] = record.Position{Decision: 2, Effects: 1} }},
		{Index, 2, "row in entry 1", func(h *history) { h.index[h.allow(refuse).Ref] = record.Position{Decision: 2, Effects: 1} }},
		{Index, 2, "decision in entry 3", func(h *history) {
			ref := h.allow(refuse).Ref.String()
			h.allow(refuse, func(d *record.Decision) { d.Ref, d.Nonce = ref, ref })
		}},
		{CheckpointSignature, Nowhere, "missing", func(h *history) { h.spoil = func(s *Source) { s.Checkpoint = nil } }},
		{CheckpointSignature, Nowhere, "not a checkpoint", func(h *history) { h.spoil = func(s *Source) { s.Checkpoint = []byte{} } }},
		{CheckpointSignature, Nowhere, "not signed by", func(h *history) { signHead(h, h.tree.Head(origin), stranger) }},
		{CheckpointCoverage, Nowhere, `"elsewhere"`, func(h *history) { signHead(h, h.tree.Head("elsewhere"), h.keys.Checkpoint) }},
		{CheckpointCoverage, Nowhere, "genesis", func(h *history) { signHead(h, new(checkpoint.Tree).Head(origin), h.keys.Checkpoint) }},
		{CheckpointCoverage, Nowhere, "entries 0 to 1", func(h *history) {
			signHead(h, checkpoint.Head{Origin: origin, Size: 2}, h.keys.Checkpoint)
		}},
		{Keys, 0, "pinned one", func(h *history) { h.options.Pins.Effect = stranger.Public() }},
		{Keys, 0, "no record key", func(h *history) { *h = *emptyHistory(h.t); h.control(&record.Genesis{Origin: origin, Format: 1}) }},
	} {
		t.Run(string(test.check)+" "+test.says, func(t *testing.T) {
			h := newHistory(t)
			test.write(h)
			report := h.verify()
			if report.OK || *report.FirstFailure != test.check || report.Problems[0].Entry != test.entry ||
				!strings.Contains(report.check(test.check).Detail, test.says) {
				t.Errorf("want entry %d, got %q", test.entry, report.Problems)
			}
		})
	}
}

func TestKeysSayWhoseTheyWere(t *testing.T) {
	h := newHistory(t)
	h.rows(h.allow())
	h.options.Pins.Record = h.keys.Record.Public()
	if keys := h.verify().check(Keys); keys.Status != Note || !strings.Contains(keys.Detail, "not pinned: effect key") ||
		!strings.Contains(keys.Detail, "only that the files agree") {
		t.Errorf("one pin: %+v", keys)
	}
	h.options.Pins = h.keys.Public()
	if keys := h.verify().check(Keys); keys.Status != OK || strings.Contains(keys.Detail, "not pinned") {
		t.Errorf("all pins: %+v", keys)
	}
}

func TestAReadErrorLeavesNothingVouchedFor(t *testing.T) {
	h := newHistory(t)
	h.spoil = func(s *Source) {
		s.Entries = func(yield func(record.Stored, error) bool) {
			_ = yield(h.entries[0], nil) && yield(record.Stored{}, errors.New("bad block"))
		}
	}
	report := h.verify()
	if report.check(Storage).Detail != "reading stopped after 1 entry: bad block" || report.check(Chain).Status != NotChecked {
		t.Errorf("%+v", report)
	}
}

func TestProblemsAreBoundedAndInOrder(t *testing.T) {
	h := newHistory(t)
	for range 400 { // several of the pipeline's chunks
		h.allow(func(d *record.Decision) { d.Nonce = strings.Repeat("n", 1000) })
	}
	report := h.verify()
	if len(report.Problems) != maxProblems || !strings.HasSuffix(report.check(RecordClaims).Detail, "(and 399 more)") {
		t.Fatalf("%+v", report)
	}
	for i, problem := range report.Problems {
		if problem.Entry != int64(2+i) || problem.Ref == "" {
			t.Errorf("problem %d is %s", i, problem)
		}
	}
}

func TestInterruptedGivesNoVerdict(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if report, err := Ledger(ctx, newHistory(t).source(), Options{}); report != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestAPinThatCannotApplyFails(t *testing.T) {
	h := newHistory(t)
	h.options.ThirdParties = []checkpoint.PublicKey{checkpoint.GenerateKey().Public()}
	if keys := h.verify().check(Keys); keys.Status != Fail || !strings.Contains(keys.Detail, "only to a JSONL ledger") {
		t.Errorf("%+v", keys)
	}
}
