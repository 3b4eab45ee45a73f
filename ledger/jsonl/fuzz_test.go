package jsonl

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/hex"
	stdjson "encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger/record"
	"verax/ledger/verify"
)

// fuzzKey is fixed, since the fuzzer's processes share their inputs.
func fuzzKey(f *testing.F) (ed25519.PrivateKey, checkpoint.PrivateKey) {
	f.Helper()
	raw := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	der, _ := x509.MarshalPKCS8PrivateKey(raw)
	key, err := checkpoint.ParsePrivateKey(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	if err != nil {
		f.Fatal(err)
	}
	return raw, key
}

func sealedLine(key checkpoint.PrivateKey, contentType string, payload, claims []byte) line {
	signed := checkpoint.NewSealer(key, contentType).Seal(append([]byte{}, payload...))
	return line{text: fmt.Appendf(nil, `{"claims":%s,"encoding":"cose","coseHex":%q}`, claims, hex.EncodeToString(signed))}
}

// requireShownAsSigned reads a member of a line as a script would.
func requireShownAsSigned(t *testing.T, l line, member string, signed []byte) {
	t.Helper()
	var shown map[string]any
	var want any
	if stdjson.Unmarshal(l.text, &shown) != nil || stdjson.Unmarshal(signed, &want) != nil || !reflect.DeepEqual(shown[member], want) {
		t.Fatalf("%s shows something else than %s", l.text, signed)
	}
}

func FuzzDecisionLine(f *testing.F) {
	_, key := fuzzKey(f)
	checker := verify.NewRecordChecker(key.Public())
	seed := (&record.Decision{Decider: "d", Tool: "t", RequestHash: record.Sum(nil), PolicyHash: record.Sum(nil), Verdict: record.Deny}).Claims()
	if d := examineDecision(checker, sealedLine(key, record.DecisionType, checkpoint.EncodeCBOR(seed), canonical(seed))); len(d.problems) > 0 {
		f.Fatal(d.problems)
	}
	f.Add(checkpoint.EncodeCBOR(seed), canonical(seed))
	f.Fuzz(func(t *testing.T, payload, claims []byte) {
		l := sealedLine(key, record.DecisionType, payload, claims)
		if d := examineDecision(checker, l); len(d.problems) == 0 {
			requireShownAsSigned(t, l, "claims", canonical(d.Claims()))
			if !bytes.Equal(checkpoint.EncodeCBOR(d.Claims()), payload) {
				t.Fatalf("accepted a second spelling of %+v", d.Decision)
			}
		}
	})
}

func FuzzCheckpointLine(f *testing.F) {
	_, key := fuzzKey(f)
	opener := checkpoint.NewOpener(key.Public(), checkpointType)
	seed := &checkpointClaims{EndMs: 5, Count: 1, Head: new(record.Sum(nil).String()), Totals: map[record.Verdict]string{record.Allow: "1"}}
	if _, err := examineCheckpoint(opener, sealedLine(key, checkpointType, checkpoint.EncodeCBOR(seed), canonical(seed))); err != nil {
		f.Fatal(err)
	}
	f.Add(checkpoint.EncodeCBOR(seed), canonical(seed))
	f.Fuzz(func(t *testing.T, payload, claims []byte) {
		l := sealedLine(key, checkpointType, payload, claims)
		if w, err := examineCheckpoint(opener, l); err == nil {
			requireShownAsSigned(t, l, "claims", canonical(w.checkpointClaims))
			if !bytes.Equal(checkpoint.EncodeCBOR(&w.checkpointClaims), payload) {
				t.Fatalf("accepted a second spelling of %+v", w.checkpointClaims)
			}
		}
	})
}

func FuzzEffectLine(f *testing.F) {
	raw, key := fuzzKey(f)
	k := &keys{thirdParties: []checkpoint.PublicKey{key.Public()}}
	receipted := func(row, body []byte) line {
		signed, _ := record.Canonical(body)
		return line{text: fmt.Appendf(nil, `{"row":%s,"witnessClass":"third-party","receipt":{"body":%s,"signature":%s}}`, row, body, canonical(ed25519.Sign(raw, signed)))}
	}
	row := effectRow{Ref: "r", Hash: record.Sum(nil), Class: "t", AtMs: 1}
	body := receiptBody{Decider: "d", Channel: "c", EndMs: 2, Rows: []effectRow{row}}
	if _, err := k.examineEffect(receipted(canonical(row), canonical(body))); err != nil {
		f.Fatal(err)
	}
	f.Add(canonical(row), canonical(body))
	f.Fuzz(func(t *testing.T, row, body []byte) {
		l := receipted(row, body)
		if e, err := k.examineEffect(l); err == nil {
			requireShownAsSigned(t, l, "row", canonical(e.effectRow))
		}
	})
}

// fuzzFile puts each input in the place of one file of a book, which must verify as it
// is, and shows passed those that verify too.
func fuzzFile(f *testing.F, b *book, name string, passed func(t *testing.T, text string, report *verify.Report)) {
	dir := b.save(f)
	if report := must.Get(Verify(f.Context(), dir, b.options)); !report.OK {
		f.Fatal(report.Problems)
	}
	f.Add(b.files[name])
	f.Fuzz(func(t *testing.T, text string) {
		must.Get(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		if report := must.Get(Verify(t.Context(), dir, b.options)); report.OK {
			passed(t, text, report)
		}
	})
}

// Nobody signs the manifest, so none may hide a record or show one twice.
func FuzzManifest(f *testing.F) {
	b := newBook()
	b.rotate()
	delete(b.files, "index.jsonl") // it would give a hidden record away
	const first = `{"decisions":"decisions.jsonl","effects":"effects.jsonl","inputs":"inputs.jsonl","n":1}`
	f.Add(`{"version":1,"pieces":[` + first + `]}`)
	f.Add(`{"version":1,"pieces":[` + first + "," + first + `]}`)
	f.Add(strings.ReplaceAll(b.files[manifestName], "pieces/", `.\\pieces\\x/../`))
	fuzzFile(f, b, manifestName, func(t *testing.T, text string, report *verify.Report) {
		if report.Decisions != 2 || report.Effects > 1 {
			t.Fatalf("%q gives %d decisions and %d rows", text, report.Decisions, report.Effects)
		}
	})
}

// An index that passes, read as a script would, names no other record and no other row than there are.
func FuzzIndex(f *testing.F) {
	b := newBook()
	b.decide(record.Allow, "send", "open", nil)
	for _, seed := range []string{
		`{"ref":"first","hasEffect":true}`, `{"ref":"open","kind":"effect"}`, `{"ref":"gone"}`, `{"ref":null}`,
		`{"ref":"first","ref":"gone"}`, "\ufeff{\"ref\":\"first\"}\r\n\r\n{\"ref\":\"go",
	} {
		f.Add(seed)
	}
	fuzzFile(f, b, "index.jsonl", func(t *testing.T, text string, _ *verify.Report) {
		if !utf8.ValidString(text) {
			return // the script reads only UTF-8
		}
		for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
			var row object
			if stdjson.Unmarshal([]byte(line), &row) != nil || row["ref"] == nil || row["ref"] == "first" {
				continue
			}
			if row["ref"] != "open" || row["hasEffect"] == true || row["kind"] == "effect" {
				t.Fatalf("%q passes", line)
			}
		}
	})
}
