package audit

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"testing"
	"uuid"

	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/record"
	"verax/ledger/verify"
)

func TestExplainFindsWhatDoesNotBind(t *testing.T) {
	w := newWriter(t)
	t.Cleanup(func() { must.Succeed(t, w.Close()) })
	hold := w.commit(w.draft(record.Defer, true))[0]
	for name, c := range map[string]struct {
		spoil func(*ledger.Decision)
		want  []verify.Name
	}{
		"nothing":   {func(*ledger.Decision) {}, nil},
		"arguments": {func(d *ledger.Decision) { d.Arguments = []byte(`{}`) }, []verify.Name{verify.ArgumentsBinding}},
		"policy":    {func(d *ledger.Decision) { d.Policy = record.Sum(nil) }, []verify.Name{verify.Policy}},
		"rule":      {func(d *ledger.Decision) { d.Context.Rule = "invented" }, []verify.Name{verify.Policy}},
		"approval":  {func(d *ledger.Decision) { d.Context.Hold = hold.Ref }, []verify.Name{verify.InputsBinding}},
	} {
		draft := w.draft(record.Allow, true)
		c.spoil(draft)
		ref := w.commit(draft)[0].Ref
		x, err := Explain(w.View(), ref)
		must.Succeed(t, err)
		var got []verify.Name
		for _, finding := range x.Findings {
			got = append(got, finding.Check)
		}
		if !slices.Equal(got, c.want) || x.Effect.Outcome != InFlight || (x.Arguments == nil) != (name == "arguments") {
			t.Errorf("%s: got %+v", name, x)
		}
	}
	if _, err := Explain(w.View(), uuid.New()); !errors.Is(err, ErrNotFound) {
		t.Errorf("an unknown ref gave %v", err)
	}
}

// deniedHold records a hold, its denials with gap other calls after each, and its rejection.
func (w *writer) deniedHold(denials, gap int) ledger.Receipt {
	hold := w.commit(w.draft(record.Defer, true))[0]
	for range denials {
		drafts := []ledger.Draft{w.denial(hold.Ref)}
		for range gap {
			drafts = append(drafts, w.draft(record.Deny, true))
		}
		w.commit(drafts...)
	}
	must.Succeed(w.t, w.Record(record.Body(), &record.Reject{Hold: hold.Ref, HoldHash: hold.Hash}))
	return hold
}

func (w *writer) denial(hold uuid.UUID) *ledger.Decision {
	draft := w.draft(record.Deny, true)
	draft.Context.Hold = hold
	return draft
}

func TestAStoryChecksTheDenialsThatItOnlyCounts(t *testing.T) {
	w := newWriter(t)
	t.Cleanup(func() { must.Succeed(t, w.Close()) })
	for _, gap := range []int{0, 2, maxSkipped + 1} {
		hold := w.deniedHold(maxStoryRefusals+5, gap)
		denial := func(n int) int64 { return hold.Index + 1 + int64(n*(gap+1)) }
		reject := denial(maxStoryRefusals + 5)
		spoilt := func(index int64, spoil func(*record.Stored)) *Explanation {
			view := storeHistory(w.View())
			view.reader = spoiler{view.reader, index, spoil}
			x, err := explain(view, hold.Ref)
			must.Succeed(t, err)
			return x
		}
		x := spoilt(-1, nil)
		if events := x.Hold.Events; len(x.Findings) > 0 || x.Hold.MoreRefusals != 5 || len(events) != maxStoryRefusals+2 || events[len(events)-1].Entry != reject {
			t.Errorf("gap %d: got %+v and %q", gap, x.Hold, x.Findings)
		}
		signature := func(s *record.Stored) { s.Signed[len(s.Signed)-40]++ }
		for index, spoil := range map[int64]func(*record.Stored){
			denial(maxStoryRefusals - 1): signature,
			denial(maxStoryRefusals):     func(s *record.Stored) { s.Context[0]++ },
			denial(maxStoryRefusals + 4): signature,
			reject:                       signature,
		} {
			if x := spoilt(index, spoil); len(x.Findings) == 0 || x.Findings[0].Entry != index {
				t.Errorf("gap %d, entry %d: got %q", gap, index, x.Findings)
			}
		}
	}
}

// A spoiler changes one entry as it is read.
type spoiler struct {
	reader
	index int64
	spoil func(*record.Stored)
}

func (s spoiler) Entries(from, to int64) iter.Seq2[record.Stored, error] {
	return func(yield func(record.Stored, error) bool) {
		for stored, err := range s.reader.Entries(from, to) {
			if stored.Index == s.index {
				s.spoil(&stored)
			}
			if !yield(stored, err) {
				return
			}
		}
	}
}

func BenchmarkExplainAHoldWith5000Denials(b *testing.B) {
	for _, gap := range []int{0, 20} {
		b.Run(fmt.Sprintf("%d calls apart", gap), func(b *testing.B) {
			w := newWriter(b)
			hold := w.deniedHold(5000, gap)
			must.Succeed(b, w.Close())
			source := open(b, w.site.Dir)
			for b.Loop() {
				if x, err := source.Explain(hold.Ref); err != nil || x.Hold.MoreRefusals != 5000-maxStoryRefusals {
					b.Fatal(x, err)
				}
			}
		})
	}
}
