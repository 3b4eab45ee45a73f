package main

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/text/encoding/unicode"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/cmd/internal/cli"
	"verax/ledger"
	"verax/ledger/record"
)

// ledgerOfOneRefusal holds a genesis, a policy, and a refusal of tool in entry 2.
func ledgerOfOneRefusal(t *testing.T, tool string) ledger.Options {
	options := ledger.Options{Site: ledger.At(t.TempDir()), Keys: record.GenerateKeys()}
	must.Succeed(t, ledger.Create(options, "example.test/body"))
	l, err := ledger.Open(options)
	must.Succeed(t, err)
	must.Succeed(t, l.Record(record.Body(), &record.Policy{Document: []byte(`{}`)}))
	arguments, err := record.ParseArguments([]byte(`{"path":"/etc/shadow"}`))
	must.Succeed(t, err)
	must.Succeed(t, l.Update(t.Context(), func(tx *ledger.Tx) error {
		_, err := tx.Append(&ledger.Decision{
			Tool: tool, Hashes: arguments.Hashes(tool), Policy: record.Sum([]byte(`{}`)), Verdict: record.Deny,
			Reason: "no-rule", Context: record.Context{Caller: "mallory"}, Arguments: arguments.Exact,
		})
		return err
	}))
	must.Succeed(t, l.Close())
	return options
}

func runVerax(args ...string) (code int, output string) {
	var out strings.Builder
	root := rootCommand()
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetArgs(args)
	return cli.Run(root), out.String()
}

func TestVerifySeesAnEditedStore(t *testing.T) {
	replace := func(old, with string) func([]byte) []byte {
		return func(value []byte) []byte { return bytes.Replace(value, []byte(old), []byte(with), 1) }
	}
	for want, edit := range map[string]func([]byte) []byte{
		"record-signature: entry 2 (ref ":          replace("no-rule", "expired"),
		"inputs-binding: entry 2 (ref ":            replace("mallory", "someone"),
		"arguments-binding: entry 2 (ref ":         replace("/etc/shadow", "/tmp/readme"),
		"storage: reading stopped after 2 entries": func(value []byte) []byte { return value[:10] },
		"checkpoint-coverage: entry 2: ":           func([]byte) []byte { return nil },
	} {
		site := ledgerOfOneRefusal(t, "fs.read").Site
		if code, out := runVerax("verify", site.Dir); code != 0 {
			t.Fatalf("before the edit:\n%s", out)
		}
		db, err := pebble.Open(site.Store(), &pebble.Options{})
		must.Succeed(t, err)
		key := binary.BigEndian.AppendUint64([]byte("E"), 2)
		value, closer, err := db.Get(key)
		must.Succeed(t, err)
		if edited := edit(value); edited == nil {
			must.Succeed(t, db.Delete(key, pebble.Sync))
		} else {
			must.Succeed(t, db.Set(key, edited, pebble.Sync))
		}
		must.Succeed(t, closer.Close())
		must.Succeed(t, db.Close())
		if code, out := runVerax("verify", site.Dir); code != 1 || !strings.Contains(out, "not verified: "+want) {
			t.Errorf("want exit 1 and %q, got exit %d:\n%s", want, code, out)
		}
	}
}

func TestEveryFormOfAPin(t *testing.T) {
	options := ledgerOfOneRefusal(t, "fs.read")
	key := options.Keys.Record.Public()
	literal := checkpoint.VerifierKey{Name: "example.test/body", Key: key}.String()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(key.PEM())
	must.Succeed(t, err)
	pins := []string{literal}
	for _, text := range []string{
		"\ufeff" + literal + "\r\n", string(utf16),
		strings.ReplaceAll(string(key.PEM()), "\n", "\r\n"), strings.ReplaceAll(string(key.PEM()), "\n", "\r"),
	} {
		path := filepath.Join(t.TempDir(), "key")
		must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
		pins = append(pins, path)
	}
	for _, pin := range pins {
		if code, out := runVerax("verify", options.Dir, "--key", pin); code != 0 || !strings.Contains(out, "  pinned: record key "+key.ID().String()) {
			t.Errorf("%s: exit %d:\n%s", pin, code, out)
		}
	}
}

func TestAPinnedEffectKeyWithNoRowFails(t *testing.T) {
	options := ledgerOfOneRefusal(t, "fs.read")
	code, out := runVerax("verify", options.Dir, "--effect-key", string(options.Keys.Effect.Public().PEM()))
	if code != 1 || !strings.Contains(out, "not verified: keys: the pinned effect key") {
		t.Errorf("exit %d:\n%s", code, out)
	}
}
