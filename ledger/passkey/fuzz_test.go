package passkey

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"testing"
)

func FuzzBytes(f *testing.F) {
	for _, seed := range []string{"AQID", "AA", "AB", "A\nA"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var b Bytes
		if b.UnmarshalText(text) == nil && base64.RawURLEncoding.EncodeToString(b) != string(text) {
			t.Fatalf("accepted a second spelling of %x", b)
		}
	})
}

// The fuzzer signs whatever it makes up, so only the checks of the content can refuse it.
func FuzzAssertion(f *testing.F) {
	private, party := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), sha256.Sum256([]byte("a.test"))
	public := []byte(private[ed25519.SeedSize:])
	check := func(key, data, client []byte) error {
		file, _ := json.Marshal(map[string][]Credential{"credentials": {{ID: Bytes("i"), PublicKey: key, Operator: "o"}}})
		credentials, _, err := ParseCredentials(file)
		if err != nil {
			return err
		}
		hash := sha256.Sum256(client)
		return Verify(credentials[0], Assertion{
			CredentialID: Bytes("i"), AuthenticatorData: data, ClientDataJSON: client, Signature: ed25519.Sign(private, slices.Concat(data, hash[:])),
		}, []byte{1, 2, 3}, "a.test")
	}
	key := append([]byte{0xa4, 1, 1, 3, 0x27, 0x20, 6, 0x21, 0x58, 32}, public...) // a COSE_Key for Ed25519
	data, client := append(party[:], 0x05, 0, 0, 0, 1), []byte(`{"type":"webauthn.get","challenge":"AQID","crossOrigin":false}`)
	if err := check(key, data, client); err != nil {
		f.Fatal(err)
	}
	f.Add(key, data, client)
	f.Add(slices.Concat(key[:9], []byte{33}, public, []byte{0}), data, client)
	f.Fuzz(func(t *testing.T, key, data, client []byte) {
		if check(key, data, client) != nil {
			return
		}
		var said map[string]json.RawMessage
		var kind, challenge string
		_ = json.Unmarshal(client, &said) // what cannot be read stays empty
		_, _ = json.Unmarshal(said["type"], &kind), json.Unmarshal(said["challenge"], &challenge)
		if kind != "webauthn.get" || challenge != "AQID" || string(said["crossOrigin"]) == "true" ||
			!bytes.HasPrefix(data, party[:]) || data[len(party)]&0x05 != 0x05 || !bytes.Contains(key, public) {
			t.Fatal("accepted an assertion that is not a verified user's answer to this challenge")
		}
	})
}
