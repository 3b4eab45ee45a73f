package checkpoint

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"verax/checkpoint/must"
)

// fuzzKey is fixed, since the fuzzer's processes share their inputs.
func fuzzKey() PrivateKey { return PrivateKey{ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))} }

func FuzzEnvelope(f *testing.F) {
	f.Add(NewSealer(fuzzKey(), "a/b").Seal([]byte("payload")))
	f.Fuzz(func(t *testing.T, raw []byte) {
		e, err := ParseEnvelope(raw)
		if err != nil {
			return
		}
		header := EncodeCBOR(&wireHeader{algorithm, e.ContentType, e.KeyID})
		if again := EncodeCBOR(&wireEnvelope{Protected: header, Payload: e.Payload, Signature: e.signature}); !bytes.Equal(again, raw) {
			t.Fatalf("accepted a second spelling of %x", again)
		}
		if NewOpener(fuzzKey().Public(), "a/b").Verify(e) == nil && !bytes.Equal(NewSealer(fuzzKey(), "a/b").Seal(e.Payload), raw) {
			t.Fatal("verified what the key did not write")
		}
	})
}

func FuzzKeys(f *testing.F) {
	public := fuzzKey().Public()
	for _, seed := range []string{
		string(fuzzKey().PEM()), string(public.PEM()),
		VerifierKey{"a", public, false}.String(), VerifierKey{"b/é", public, true}.String() + "\r\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := ParseVerifierKey(text); err == nil && key.String() != strings.TrimSpace(text) {
			t.Fatalf("accepted a second spelling of %s", key)
		}
		if key, err := ParsePublicKey([]byte(text)); err == nil {
			if back, err := ParsePublicKey(key.PEM()); err != nil || back != key || key.IsZero() {
				t.Fatalf("public key %x reads back as %x: %v", key, back, err)
			}
		}
		if key, err := ParsePrivateKey([]byte(text)); err == nil {
			if back, err := ParsePrivateKey(key.PEM()); err != nil || !back.key.Equal(key.key) {
				t.Fatalf("a private key does not read back: %v", err)
			}
		}
	})
}

// respelled sets a spare bit in the base64 that ends a signature line. Lenient readers decode the same bytes.
func respelled(signed []byte) []byte {
	signed = bytes.Clone(signed)
	signed[len(bytes.TrimRight(signed, "=\n"))-1]++
	return signed
}

func FuzzHead(f *testing.F) {
	signed := must.Get(Head{Origin: "o", Size: 12}.Sign(fuzzKey()))
	f.Add(signed)
	f.Add(respelled(signed))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if head, own, err := OwnSignature(raw, fuzzKey().Public()); err == nil && !bytes.Equal(own, must.Get(head.Sign(fuzzKey()))) {
			t.Fatalf("kept a second spelling: %q", own)
		}
		text, _, _ := strings.Cut(string(raw), "\n\n")
		origin, _, _ := strings.Cut(text, "\n")
		verifier, err := VerifierKey{Name: origin, Key: fuzzKey().Public()}.verifier()
		if err != nil {
			return
		}
		resigned, _ := note.Sign(&note.Note{Text: text + "\n"}, noteSigner{verifier, fuzzKey()})
		if head, err := OpenHead(resigned, fuzzKey().Public()); err == nil && !bytes.Equal(must.Get(head.Sign(fuzzKey())), resigned) {
			t.Fatalf("accepted a second spelling of %+v", head)
		}
	})
}

func FuzzCosignature(f *testing.F) {
	head := Head{Origin: "o", Size: 12}
	signed := append(must.Get(head.Sign(fuzzKey())), must.Get(must.Get(NewCosigner("w", fuzzKey())).Cosign(head))...)
	f.Add(signed)
	f.Add(respelled(signed))
	f.Fuzz(func(t *testing.T, raw []byte) {
		got, err := OpenCosignature(raw, fuzzKey().Public())
		if err != nil {
			return
		}
		if want := cosignatureLine(got); got.Head != head || string(got.Line) != want {
			t.Fatalf("accepted %q for %+v; the key wrote %q", got.Line, got.Head, want)
		}
	})
}

// cosignatureLine follows c2sp.org/tlog-cosignature, without the library that the product uses.
func cosignatureLine(c Cosignature) string {
	signature := ed25519.Sign(fuzzKey().key, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", c.At.Unix(), c.text()))
	blob := binary.BigEndian.AppendUint32(nil, must.Get(c.By.verifier()).KeyHash())
	blob = append(binary.BigEndian.AppendUint64(blob, uint64(c.At.Unix())), signature...)
	return "— " + c.By.Name + " " + base64.StdEncoding.EncodeToString(blob) + "\n"
}

// The readable part of the file may be laid out anew, but it can show only what was signed.
func FuzzHeartbeat(f *testing.F) {
	beat := &Heartbeat{Origin: "o", Size: 3, Sequence: 1, Halt: &Halt{By: "b"}, Maintenance: &Window{}, Orders: []string{"x"}}
	payload := must.Get(json.Marshal(beat))
	f.Add(payload, payload)
	f.Fuzz(func(t *testing.T, shown, payload []byte) {
		envelope := base64.StdEncoding.EncodeToString(NewSealer(fuzzKey(), heartbeatType).Seal(append([]byte{}, payload...)))
		file := fmt.Appendf(nil, `%s,"cose":%q}`, bytes.TrimSuffix(shown, []byte("}")), envelope)
		got, err := OpenHeartbeat(file, fuzzKey().Public())
		if err != nil {
			return
		}
		again := must.Get(got.Sign(fuzzKey()))
		if !bytes.Contains(again, []byte(envelope)) {
			t.Fatalf("accepted a second spelling of %s", again)
		}
	})
}
