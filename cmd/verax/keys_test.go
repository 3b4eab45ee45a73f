package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/record"
)

func expectVerax(t *testing.T, code int, want string, args ...string) string {
	t.Helper()
	got, out := runVerax(args...)
	if got != code || !strings.Contains(out, want) {
		t.Errorf("%q: want exit %d and %q, got exit %d:\n%s", args, code, want, got, out)
	}
	return out
}

func savedAs(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "saved")
	must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// cosignAs has a new watcher cosign a stopped ledger, and gives its key and the cosigned checkpoint.
func cosignAs(t *testing.T, options ledger.Options, role record.Role) (checkpoint.VerifierKey, string) {
	l, err := ledger.Open(options)
	must.Succeed(t, err)
	cosigner, err := checkpoint.NewCosigner("example.test/watcher", checkpoint.GenerateKey())
	must.Succeed(t, err)
	head, err := l.Checkpoint()
	must.Succeed(t, err)
	line, err := cosigner.Cosign(head.Head)
	must.Succeed(t, err)
	must.Succeed(t, l.KeepCosignature(t.Context(), role, cosigner.Key().Key, head, line))
	must.Succeed(t, l.Close())
	return cosigner.Key(), string(head.Signed) + string(line)
}

// addFinishedCall gives the effect key a row to sign.
func addFinishedCall(t *testing.T, options ledger.Options) {
	l, err := ledger.Open(options)
	must.Succeed(t, err)
	arguments, err := record.ParseArguments([]byte(`{}`))
	must.Succeed(t, err)
	var allow ledger.Receipt
	must.Succeed(t, l.Update(t.Context(), func(tx *ledger.Tx) (err error) {
		allow, err = tx.Append(&ledger.Decision{
			Tool: "x", Hashes: arguments.Hashes("x"), Policy: record.Sum([]byte(`{}`)), Verdict: record.Allow, Reason: "allow",
		})
		return err
	}))
	must.Succeed(t, l.Update(t.Context(), func(tx *ledger.Tx) error {
		_, err := tx.Append(ledger.Row{Allow: allow, Outcome: record.OK})
		return err
	}))
	must.Succeed(t, l.Close())
}

func TestWhatKeysPrintsCanBePinned(t *testing.T) {
	options := ledgerOfOneRefusal(t, "x")
	dir := options.Dir
	addFinishedCall(t, options)
	expectVerax(t, 1, "no witness yet", "keys", dir, "--role", "witness")
	expectVerax(t, 2, "want one of", "keys", dir, "--role=")
	witness, _ := cosignAs(t, options, record.Witness)
	first, _ := cosignAs(t, options, record.Watchtower)
	second, _ := cosignAs(t, options, record.Watchtower)

	for role, flag := range map[string]string{
		"record": "--key", "effect": "--effect-key", "checkpoint": "--checkpoint-key", "body": "--checkpoint-key", "witness": "--witness-key",
	} {
		pin := expectVerax(t, 0, "", "keys", dir, "--role", role)
		expectVerax(t, 0, "  pinned: ", "verify", dir, flag, pin)
		expectVerax(t, 0, "  pinned: ", "verify", dir, flag, savedAs(t, pin))
	}
	expectVerax(t, 0, second.Key.ID().String()+`","pinned":true,"size":7`,
		"verify", dir, "--json", "--watcher-key", first.String(), "--watcher-key", second.String())
	expectVerax(t, 1, "watchdog: the pinned key", "verify", dir, "--watchdog-key", witness.String())
	expectVerax(t, 1, "2 watchtower keys", "keys", dir, "--role", "watchtower")
	expectVerax(t, 0, `{"role":"witness","id":"`+witness.Key.ID().String(), "keys", dir, "--json")
	all := expectVerax(t, 0, witness.String(), "keys", dir)
	expectVerax(t, 1, "more than one PEM block", "verify", dir, "--key", savedAs(t, all))

	private := string(options.Keys.Record.PEM())
	if out := expectVerax(t, 1, "not a public key", "verify", dir, "--key", private); strings.Contains(out, strings.Split(private, "\n")[1]) {
		t.Error("the private key was repeated")
	}
}

func TestAKeptCheckpointShowsALedgerPutBack(t *testing.T) {
	options, older := ledgerOfOneRefusal(t, "x"), t.TempDir()
	must.Succeed(t, os.CopyFS(older, os.DirFS(options.Dir)))
	cosignAs(t, options, record.Watchtower)
	witness, kept := cosignAs(t, options, record.Witness)
	for _, text := range []string{kept, "\ufeff" + strings.ReplaceAll(kept, "\n", "\r\n"), strings.TrimSpace(kept), kept + "\n"} {
		path := savedAs(t, text)
		expectVerax(t, 0, "as far as entry 3", "verify", options.Dir, "--checkpoint", path, "--witness-key", witness.String())
		expectVerax(t, 1, "the ledger is shorter: it has 3 entries", "verify", older, "--checkpoint", path)
	}
	options.Site = ledger.At(older)
	cosignAs(t, options, record.Witness)
	expectVerax(t, 1, "the ledger is different", "verify", older, "--checkpoint", savedAs(t, kept))
	expectVerax(t, 1, `"firstFailure":"kept-checkpoint"`, "verify", older, "--json", "--checkpoint=")
}
