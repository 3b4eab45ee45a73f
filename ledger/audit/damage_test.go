package audit

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"uuid"

	"github.com/cockroachdb/pebble/v2"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/record"
	"verax/ledger/verify"
)

func editStore(t *testing.T, site ledger.Site, edit func(*pebble.DB) error) {
	db, err := pebble.Open(site.Store(), &pebble.Options{})
	must.Succeed(t, err)
	must.Succeed(t, errors.Join(edit(db), db.Close()))
}

func TestExportRefusesDamagedInputs(t *testing.T) {
	for old, want := range map[string]string{"agent": "the context beside it", "9007199254740993": "the arguments beside it"} {
		site, call, _ := witnessed(t)
		editStore(t, site, func(db *pebble.DB) error {
			key := binary.BigEndian.AppendUint64([]byte("E"), 3)
			value, closer, err := db.Get(key)
			must.Succeed(t, err)
			defer closer.Close()
			return db.Set(key, bytes.Replace(value, []byte(old), []byte("1"+old[1:]), 1), pebble.Sync)
		})
		for _, ref := range []uuid.UUID{uuid.Nil(), call} {
			out := t.TempDir()
			_, err := Export(t.Context(), site.Dir, Order{Out: filepath.Join(out, "bundle"), Ref: ref, WithArguments: true})
			if left, _ := os.ReadDir(out); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
				t.Errorf("want %q and no files, got %v and %v", want, err, left)
			}
		}
	}
}

func TestEveryReaderNamesALostCommit(t *testing.T) {
	site, call, _ := witnessed(t)
	editStore(t, site, func(db *pebble.DB) error {
		return db.Set(binary.BigEndian.AppendUint64([]byte("n"), 1), nil, pebble.Sync)
	})
	_, exportErr := Export(t.Context(), site.Dir, Order{Out: filepath.Join(t.TempDir(), "bundle")})
	source := open(t, site.Dir)
	_, unknownErr := source.Explain(uuid.New())
	var followErr error
	for line, err := range Follow(t.Context(), site.Dir, Query{}) {
		if followErr = err; line == (Line{}) {
			break
		}
	}
	for name, err := range map[string]error{"export": exportErr, "explain": unknownErr, "follow": followErr} {
		if !errors.Is(err, ledger.ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
	x, err := source.Explain(call)
	if must.Succeed(t, err); len(x.Findings) != 1 || !strings.Contains(x.Findings[0].Text, "is lost") {
		t.Errorf("found %v", x.Findings)
	}
}

func TestDamageIsSaidOnce(t *testing.T) {
	site, _, _ := witnessed(t)
	editStore(t, site, (*pebble.DB).Flush)
	tables, err := filepath.Glob(filepath.Join(site.Store(), "*.sst"))
	must.Succeed(t, err)
	for _, path := range tables {
		content, err := os.ReadFile(path)
		must.Succeed(t, err)
		clear(content[:len(content)/2])
		must.Succeed(t, os.WriteFile(path, content, 0o600))
	}
	if _, err := Open(site.Dir); err == nil || strings.Count(err.Error(), ledger.ErrDamaged.Error()) != 1 {
		t.Errorf("got %v", err)
	}
}

func TestOnlyVerifyReadsAJSONLLedger(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "decisions.jsonl"), nil, 0o600))
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), `only "verax verify" reads`) {
		t.Errorf("got %v", err)
	}
}

func TestWhatAnExcerptCannotShow(t *testing.T) {
	w := newWriter(t)
	hold := w.commit(w.draft(record.Defer, true))[0].Ref
	must.Succeed(t, w.Close())
	dir := exported(t, w.site.Dir, Order{Ref: hold})
	report := verified(t, dir)
	if !report.OK || !slices.ContainsFunc(report.Checks, func(c verify.Check) bool {
		return c.Name == verify.Approvals && c.Status == verify.Note && strings.Contains(c.Detail, "left out")
	}) {
		t.Errorf("a hold with no end gives %+v", report.Checks)
	}
	report, err := Verify(t.Context(), dir, verify.Options{ThirdParties: []checkpoint.PublicKey{checkpoint.GenerateKey().Public()}})
	if must.Succeed(t, err); report.OK || report.Problems[0].Check != verify.Keys {
		t.Errorf("a pin that does not apply gives %v", report.Problems)
	}
}
