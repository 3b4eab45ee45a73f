package audit

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/record"
	"verax/ledger/verify"
)

const document = `{"version":1,"default":"deny","rules":[]}`

// A writer fills a real ledger as a body would.
type writer struct {
	*ledger.Ledger
	t     testing.TB
	site  ledger.Site
	keys  record.Keys
	calls int
}

func newWriter(t testing.TB) *writer {
	w := &writer{t: t, site: ledger.At(t.TempDir()), keys: record.GenerateKeys()}
	options := ledger.Options{Site: w.site, Keys: w.keys}
	must.Succeed(t, ledger.Create(options, "example.test/body"))
	var err error
	w.Ledger, err = ledger.Open(options)
	must.Succeed(t, err)
	must.Succeed(t, w.Record(record.Body(), &record.Start{PID: 1}))
	must.Succeed(t, w.Record(record.Body(), &record.Policy{Document: []byte(document)}))
	return w
}

func (w *writer) draft(verdict record.Verdict, keep bool) *ledger.Decision {
	w.calls++
	arguments, err := record.ParseArguments(fmt.Appendf(nil, `{"n":9007199254740993,"id":"é%d"}`, w.calls))
	must.Succeed(w.t, err)
	policy, err := record.SumJSON([]byte(document))
	must.Succeed(w.t, err)
	draft := &ledger.Decision{
		Tool: "memory.get", Hashes: arguments.Hashes("memory.get"), Policy: policy, Verdict: verdict, Reason: string(verdict),
		Context: record.Context{Caller: "agent", Scopes: []string{"verax:read"}, Tenant: "tenant", TokenID: "token"},
	}
	if keep {
		draft.Arguments = arguments.Exact
	}
	return draft
}

// commit appends drafts in one batch.
func (w *writer) commit(drafts ...ledger.Draft) (receipts []ledger.Receipt) {
	must.Succeed(w.t, w.Update(w.t.Context(), func(tx *ledger.Tx) error {
		for _, draft := range drafts {
			receipt, err := tx.Append(draft)
			if err != nil {
				return err
			}
			receipts = append(receipts, receipt)
		}
		return nil
	}))
	return receipts
}

// serve runs rounds of calls that are in flight together.
func (w *writer) serve(rounds, together int) {
	for range rounds {
		var allows, rows []ledger.Draft
		for range together {
			allows = append(allows, w.draft(record.Allow, true))
		}
		for _, allow := range w.commit(allows...) {
			rows = append(rows, ledger.Row{Allow: allow, Outcome: record.OK})
		}
		w.commit(rows...)
	}
}

// A sample is a stopped ledger with every kind of entry:
//
//	0 genesis  1 start  2 policy  3 allow  4 allow (no arguments)  5 deny  6 row of 4
//	7 row of 3  8 defer  9 allow  10 allow  11 their rows  12 deny  13 allow (in flight)
type sample struct {
	*Source
	dir     string
	keys    record.PublicKeys
	entries []record.Stored
	// early is the checkpoint as it was before the first call.
	early []byte
}

func newSample(t *testing.T) *sample {
	w := newWriter(t)
	early, err := os.ReadFile(w.site.Checkpoint())
	must.Succeed(t, err)
	first := w.commit(w.draft(record.Allow, true), w.draft(record.Allow, false), w.draft(record.Deny, true))
	w.commit(ledger.Row{Allow: first[1], Outcome: record.Failed})
	w.commit(ledger.Row{Allow: first[0], Outcome: record.Unknown})
	w.commit(w.draft(record.Defer, true))
	w.serve(1, 2)
	w.commit(w.draft(record.Deny, false), w.draft(record.Allow, true))
	must.Succeed(t, w.Close())

	s := &sample{Source: open(t, w.site.Dir), dir: w.site.Dir, keys: w.keys.Public(), early: early}
	for stored, err := range s.evidence.Entries {
		must.Succeed(t, err)
		s.entries = append(s.entries, stored)
	}
	return s
}

func open(t testing.TB, dir string) *Source {
	source, err := Open(dir)
	must.Succeed(t, err)
	t.Cleanup(source.Close)
	return source
}

func (s *sample) copy() []record.Stored { return slices.Clone(s.entries) }

// verify checks entries in place of the sample's own. It leaves the index out:
// whoever edits the entries can edit that too.
func (s *sample) verify(t *testing.T, entries []record.Stored, checkpoint []byte) *verify.Report {
	report, err := verify.Ledger(t.Context(), verify.Source{
		Checkpoint: checkpoint,
		Entries: func(yield func(record.Stored, error) bool) {
			for _, stored := range entries {
				if !yield(stored, nil) {
					return
				}
			}
		},
	}, verify.Options{})
	must.Succeed(t, err)
	return report
}
