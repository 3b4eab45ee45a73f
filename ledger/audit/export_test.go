package audit

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"uuid"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/record"
	"verax/ledger/verify"
)

func exported(t *testing.T, dir string, order Order) string {
	t.Helper()
	order.Out = filepath.Join(t.TempDir(), "bundle")
	_, err := Export(t.Context(), dir, order)
	must.Succeed(t, err)
	return order.Out
}

func verified(t *testing.T, dir string) *verify.Report {
	t.Helper()
	report, err := Verify(t.Context(), dir, verify.Options{})
	must.Succeed(t, err)
	return report
}

// witnessed gives a stopped ledger with two calls under a witness's cosignature, and the checkpoint from before them.
func witnessed(t *testing.T) (site ledger.Site, call uuid.UUID, early []byte) {
	w := newWriter(t)
	early, err := os.ReadFile(w.site.Checkpoint())
	must.Succeed(t, err)
	allows := w.commit(w.draft(record.Allow, true), w.draft(record.Allow, true))
	w.commit(ledger.Row{Allow: allows[0], Outcome: record.OK}, ledger.Row{Allow: allows[1], Outcome: record.OK})
	cosigner, err := checkpoint.NewCosigner("witness", checkpoint.GenerateKey())
	must.Succeed(t, err)
	for range 2 { // the second covers the control that the first causes
		head, err := w.Checkpoint()
		must.Succeed(t, err)
		line, err := cosigner.Cosign(head.Head)
		must.Succeed(t, err)
		must.Succeed(t, w.KeepCosignature(t.Context(), record.Witness, cosigner.Key().Key, head, line))
	}
	w.commit(w.draft(record.Deny, true))
	must.Succeed(t, w.Close())
	return w.site, allows[0].Ref, early
}

func TestAnyChangeToABundleFails(t *testing.T) {
	site, call, _ := witnessed(t)
	for name, ref := range map[string]uuid.UUID{"whole": uuid.Nil(), "excerpt": call} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := exported(t, site.Dir, Order{Ref: ref, WithArguments: true})
			if report := verified(t, dir); !report.OK || report.Witnessed.SameOrg == 0 {
				t.Fatalf("%+v", report)
			}
			paths, err := filepath.Glob(filepath.Join(dir, "*"))
			must.Succeed(t, err)
			for _, path := range paths {
				text, err := os.ReadFile(path)
				must.Succeed(t, err)
				lines := slices.Collect(bytes.Lines(text))
				changes := [][]byte{slices.Concat(text, lines[0]), slices.Concat(lines[1:]...), text[:len(text)-1]}
				if len(lines) > 1 && filepath.Base(path) != "proofs.jsonl" {
					changes = append(changes, slices.Concat(lines[1], lines[0], slices.Concat(lines[2:]...)))
				}
				for at := 0; at < len(text); at += 1 + len(text)/100 {
					changes = append(changes, slices.Concat(text[:at], []byte{text[at] ^ 1}, text[at+1:]))
				}
				for _, changed := range changes {
					must.Succeed(t, os.WriteFile(path, changed, 0o600))
					if verified(t, dir).OK {
						t.Fatalf("%s passes as:\n%s", path, changed)
					}
				}
				must.Succeed(t, os.Remove(path))
				if report := verified(t, dir); report.OK || !strings.Contains(report.Problems[0].Text, filepath.Base(path)+" is missing") {
					t.Errorf("without %s: %v", path, report.Problems)
				}
				must.Succeed(t, os.WriteFile(path, text, 0o600))
			}
		})
	}
}

func TestExportTakesACosignedHeadThatIsNewerThanTheCheckpoint(t *testing.T) {
	site, _, early := witnessed(t)
	must.Succeed(t, os.WriteFile(site.Checkpoint(), early, 0o600))
	e := &export{}
	must.Succeed(t, e.chooseHead(open(t, site.Dir)))
	if e.head.Size != 7 || len(e.Cosigned) != 1 {
		t.Fatalf("chose %+v with %d cosignatures", e.head, len(e.Cosigned))
	}
}

func TestABundleListsAsItsLedgerDoes(t *testing.T) {
	s := newSample(t)
	copied := open(t, exported(t, s.dir, Order{}))
	for _, query := range []Query{{}, {Last: 3}, {Last: 2, Decision: record.Deny}, {Outcome: record.OK}} {
		if got, want := lines(t, copied, query), lines(t, s.Source, query); len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%+v: got %q, want %q", query, got, want)
		}
	}
}

func TestFollowShowsNothingPastTheCheckpoint(t *testing.T) {
	s := newSample(t)
	must.Succeed(t, os.WriteFile(ledger.At(s.dir).Checkpoint(), s.early, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	shown := 0
	for line, err := range Follow(ctx, s.dir, Query{}) {
		if must.Succeed(t, err); line == (Line{}) {
			break
		}
		shown++
	}
	if shown != 3 {
		t.Errorf("showed %d lines, and the checkpoint covers 3", shown)
	}
}
