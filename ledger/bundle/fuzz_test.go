package bundle

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"verax/checkpoint"
	"verax/ledger/record"
	"verax/ledger/verify"
)

// exported writes a bundle, and gives the text of each file.
func exported(t testing.TB, withArguments bool, list []record.Stored) (dir string, files map[string]string) {
	t.Helper()
	dir, files = filepath.Join(t.TempDir(), "b"), map[string]string{}
	manifest, err := Write(dir, Contents{WithArguments: withArguments, Entries: func(yield func(record.Stored, error) bool) {
		for _, stored := range list {
			if !yield(stored, nil) {
				return
			}
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range manifest.files() {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(text)
	}
	return dir, files
}

// Whatever is read as entries must be exported as the same files again.
func FuzzBundle(f *testing.F) {
	key, some := checkpoint.GenerateKey(), record.Sum(nil)
	genesis, _ := (&record.Control{Action: &record.Genesis{Origin: "o", Format: record.Format}}).Payload()
	empty, _ := record.ParseArguments([]byte("{}"))
	hashes := empty.Hashes("t")
	context, _ := (&record.Context{ArgumentsKept: true, ArgumentsHash: hashes.Exact}).Bytes()
	decision, _ := (&record.Decision{Tool: "t", RequestHash: hashes.Request, PolicyHash: some, InputsHash: record.Sum(context), Verdict: record.Deny}).Payload()
	first, second := checkpoint.NewSealer(key, record.ControlType).Seal(genesis), checkpoint.NewSealer(key, record.DecisionType).Seal(decision)
	dir, seed := exported(f, true, []record.Stored{{Signed: first}, {Index: 1, Signed: second, Context: context, Arguments: []byte("{}")}})
	manifest, list, rows := seed[manifestFile], seed[streamFiles[entries]], seed[streamFiles[decisions]]
	f.Add(manifest, list, rows, "{}\n")
	f.Add(manifest, list, rows, "\n")
	f.Add(manifest, `{"arguments":true,`+list[1:], rows, "1\n{}\n")
	f.Add(manifest, fmt.Sprintf(`{"coseHex":"%x","entry":0}`+"\n"+`{"coseHex":"%x","entry":1}`+"\n", first, second), "", "")
	f.Fuzz(func(t *testing.T, manifest, list, rows, kept string) {
		files := map[string]string{
			manifestFile: manifest, streamFiles[entries]: list, streamFiles[decisions]: rows, streamFiles[arguments]: kept,
			streamFiles[contexts]: strings.Repeat(string(context)+"\n", strings.Count(rows, "\n")),
		}
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		b, err := Open(dir)
		if err != nil {
			return
		}
		defer b.Close()
		var read []record.Stored
		for stored, err := range b.Entries() {
			if entry, unfit := record.Parse(stored.Signed); err != nil || unfit != nil || verify.Inputs(stored, entry) != nil {
				return
			}
			read = append(read, stored)
		}
		if len(read) == 0 {
			return
		}
		_, again := exported(t, b.Manifest.Arguments, read)
		for name, text := range files {
			if again[name] != text {
				t.Fatalf("accepted a second spelling of %s: %q", name, again[name])
			}
		}
	})
}

func FuzzADecisionsLineIsInExactForm(f *testing.F) {
	f.Add("tool", int64(0))
	f.Add("<\"&\\/>\x00\x1f\x7f\b\n\u2028é😀", int64(1<<53-1))
	f.Fuzz(func(t *testing.T, text string, atMs int64) {
		sum := func(n byte) record.Hash { return record.Sum([]byte{n}) }
		d := &record.Decision{
			Decider: "d" + text, Tool: text, RequestHash: sum(1), PolicyHash: sum(2), InputsHash: sum(3), Verdict: record.Allow,
			Reason: "r" + text, Ref: "f" + text, EffectHash: sum(4), AtMs: atMs, Nonce: "n" + text, Prev: sum(5), EffectClass: "c" + text,
		}
		got, err := encodeDecision([]byte{1}, d, "key\n")
		want, wantErr := encode(map[string]any{"claims": d.Claims(), "coseHex": "01", "encoding": "cose", "publicKeyPem": "key\n"})
		if (err == nil) != (wantErr == nil) || err == nil && string(got) != string(want) {
			t.Errorf("got %s, %v; want %s, %v", got, err, want, wantErr)
		}
	})
}
