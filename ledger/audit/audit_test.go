package audit

import (
	"crypto/ed25519"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/ledger/record"
	"verax/ledger/verify"
)

func TestAnHonestLedgerVerifies(t *testing.T) {
	s := newSample(t)
	report, err := Verify(t.Context(), s.dir, verify.Options{Pins: s.keys})
	must.Succeed(t, err)
	if !report.OK || report.Entries != 14 || report.Decisions != 8 || report.Effects != 4 ||
		report.Witnessed.Self != 4 || report.Starts.Count != 1 {
		t.Fatalf("%+v", report)
	}
	for _, c := range report.Checks {
		want := verify.OK
		if slices.Contains([]verify.Name{verify.EffectsComplete, verify.KeptCheckpoint, verify.Witness, verify.Watchtower}, c.Name) {
			want = verify.Note
		}
		if c.Status != want || c.Name == verify.EffectsComplete && !strings.Contains(c.Detail, "entry 13") {
			t.Errorf("%+v", c)
		}
	}
	report = s.verify(t, s.entries, s.early)
	tail := report.Checks[slices.IndexFunc(report.Checks, func(c verify.Check) bool { return c.Name == verify.Tail })]
	if !report.OK || tail.Status != verify.Note || !strings.HasPrefix(tail.Detail, "11 entries") {
		t.Errorf("under an early checkpoint: %+v", report)
	}
}

func TestARunningLedgerVerifies(t *testing.T) {
	w := newWriter(t)
	defer w.Close()
	for round := int64(1); round <= 3; round++ {
		w.serve(4, 100)
		report, err := Verify(t.Context(), w.site.Dir, verify.Options{})
		must.Succeed(t, err)
		if !report.OK || report.Effects != 400*round {
			t.Fatalf("%+v", report)
		}
	}
}

func lines(t *testing.T, source *Source, query Query) (texts []string) {
	for line, err := range source.Log(query) {
		must.Succeed(t, err)
		switch c := line.Call; {
		case c == nil:
			texts = append(texts, line.Action.Control+" by "+line.Action.By)
		case c.Outcome == nil:
			texts = append(texts, fmt.Sprint(c.Entry, " ", c.Decision))
		default:
			texts = append(texts, fmt.Sprint(c.Entry, " ", c.Caller, " ", c.Tool, " ", *c.Outcome))
		}
	}
	return texts
}

func TestLog(t *testing.T) {
	s := newSample(t)
	all := []string{
		"genesis by verax", "start by verax", "policy by verax", "3 agent memory.get unknown", "4 agent memory.get error",
		"5 deny", "8 defer", "9 agent memory.get ok", "10 agent memory.get ok", "12 deny", "13 agent memory.get in-flight",
	}
	for last := range len(all) + 2 {
		want := all
		if last > 0 {
			want = all[max(len(all)-last, 0):]
		}
		if got := lines(t, s.Source, Query{Last: last}); !slices.Equal(got, want) {
			t.Errorf("last %d: got %q, want %q", last, got, want)
		}
	}
}

func TestReadingChangesNoByte(t *testing.T) {
	w := newWriter(t)
	w.serve(2, 2)
	must.Succeed(t, w.Close())
	files := func() (sums []string) {
		must.Succeed(t, filepath.WalkDir(w.site.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				var content []byte
				content, err = os.ReadFile(path)
				sums = append(sums, path+" "+record.Sum(content).String())
			}
			return err
		}))
		return sums
	}
	before := files()
	_, err := Verify(t.Context(), w.site.Dir, verify.Options{})
	must.Succeed(t, err)
	lines(t, open(t, w.site.Dir), Query{})
	if after := files(); !slices.Equal(before, after) {
		t.Errorf("before: %q\nafter: %q", before, after)
	}
}

func BenchmarkVerify(b *testing.B) {
	w := newWriter(b)
	w.serve(1000, 32)
	must.Succeed(b, w.Close())
	var signatures int64
	for b.Loop() {
		report, err := Verify(b.Context(), w.site.Dir, verify.Options{})
		if err != nil || !report.OK {
			b.Fatal(err, report)
		}
		signatures += report.Entries
	}
	b.ReportMetric(float64(signatures)/b.Elapsed().Seconds(), "signatures/s")
}

// BenchmarkEd25519 is the ceiling for BenchmarkVerify: bare signatures on all cores.
func BenchmarkEd25519(b *testing.B) {
	public, private, err := ed25519.GenerateKey(nil)
	must.Succeed(b, err)
	message := make([]byte, 600)
	signature := ed25519.Sign(private, message)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if !ed25519.Verify(public, message, signature) {
				b.Error("the signature does not verify")
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "signatures/s")
}
