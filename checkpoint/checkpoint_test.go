package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/veraison/go-cose"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint/must"
)

func TestEnvelopeHasOneSpelling(t *testing.T) {
	key := GenerateKey()
	sealed := NewSealer(key, "text/plain").Seal([]byte("hello"))
	opener := NewOpener(key.Public(), "text/plain")
	if payload, err := opener.Open(sealed); err != nil || string(payload) != "hello" {
		t.Fatalf("opened %q, %v", payload, err)
	}
	if want := "\x84\x58\x19\xa3\x01\x32\x03\x6atext/plain\x04\x48"; !bytes.HasPrefix(sealed, []byte(want)) {
		t.Errorf("the envelope begins %x, not %x…", sealed[:20], want)
	}

	old, err := cose.NewSigner(cose.AlgorithmEdDSA, key.key)
	if err != nil {
		t.Fatal(err)
	}
	id := key.Public().ID()
	oldHeaders := cose.Headers{Protected: cose.ProtectedHeader{cose.HeaderLabelContentType: "text/plain", cose.HeaderLabelKeyID: id[:]}}
	for name, raw := range map[string][]byte{
		"algorithm -8":       must.Get(cose.Sign1Untagged(nil, old, oldHeaders, []byte("hello"), nil)),
		"tagged":             append([]byte{0xd2}, sealed...),
		"trailing byte":      append(slices.Clone(sealed), 0),
		"unprotected header": bytes.Replace(sealed, []byte("\xa0\x45hello"), []byte("\xa1\x05\x40\x45hello"), 1),
		"padded length":      bytes.Replace(sealed, []byte("\x45hello"), []byte("\x58\x05hello"), 1),
		"another type":       NewSealer(key, "text/html").Seal([]byte("hello")),
		"another key":        NewSealer(GenerateKey(), "text/plain").Seal([]byte("hello")),
	} {
		if _, err := opener.Open(raw); err == nil || errors.Is(err, ErrSignature) {
			t.Errorf("%s: want a refusal of the form, got %v", name, err)
		}
	}
	for i := range sealed {
		changed := slices.Clone(sealed)
		changed[i] ^= 1
		if _, err := opener.Open(changed); err == nil {
			t.Errorf("a change of byte %d was accepted", i)
		}
	}
}

func TestKeysSurviveTheirTextForms(t *testing.T) {
	key := GenerateKey()
	if again, err := ParsePrivateKey(key.PEM()); err != nil || again.Public() != key.Public() {
		t.Errorf("private PEM: %v", err)
	}
	log := VerifierKey{Name: "verax/test", Key: key.Public()}
	if want := must.Get(note.NewEd25519VerifierKey(log.Name, log.Key[:])); log.String() != want {
		t.Errorf("verifier key %s, want %s", log, want)
	}
	cosigner := VerifierKey{Name: "witness", Key: key.Public(), Cosigner: true}
	for _, text := range []string{string(key.Public().PEM()), log.String() + "\r\n", cosigner.String()} {
		if got, err := ParsePublicKey([]byte(text)); err != nil || got != key.Public() {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, text := range []string{"", string(key.PEM()), "x" + log.String()} {
		if _, err := ParsePublicKey([]byte(text)); err == nil {
			t.Errorf("%q passed as a public key", text)
		}
	}
	if printed := fmt.Sprint(key); !strings.HasPrefix(printed, "private half of") {
		t.Errorf("a private key prints as %s", printed)
	}
}

func TestHeadOpensOnlyAsSigned(t *testing.T) {
	key := GenerateKey()
	head := Head{"verax/test", 7, tlog.RecordHash(nil)}
	signed := must.Get(head.Sign(key))
	if got, err := OpenHead(signed, key.Public()); err != nil || got != head {
		t.Fatalf("opened %v, %v", got, err)
	}
	if _, err := OpenHead(signed, GenerateKey().Public()); err == nil {
		t.Error("opened under another key")
	}
	if _, err := OpenHead(bytes.Replace(signed, []byte("\n7\n"), []byte("\n6\n"), 1), key.Public()); !errors.Is(err, ErrSignature) {
		t.Errorf("a changed size gives %v", err)
	}
}

func TestTreeAgreesWithTlog(t *testing.T) {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	var tree Tree
	for n := range int64(70) {
		leaf := []byte{byte(n)}
		stored = append(stored, must.Get(tlog.StoredHashes(n, leaf, reader))...)
		tree.Add(tlog.RecordHash(leaf), func(level int, n int64, hash tlog.Hash) {
			if stored[tlog.StoredHashIndex(level, n)] != hash {
				t.Errorf("subtree %d of level %d differs", n, level)
			}
		})
		resumed := must.Get(ResumeTree(n+1, reader))
		if want := must.Get(tlog.TreeHash(n+1, reader)); tree.Head("").Root != want || resumed.Head("").Root != want {
			t.Fatalf("the root of %d leaves differs", n+1)
		}
	}
}
