package passkey

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/json/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"verax/checkpoint/must"
)

func credentialOf(signer crypto.Signer) Credential {
	var key map[int]any
	switch public := signer.Public().(type) {
	case ed25519.PublicKey:
		key = map[int]any{1: 1, 3: -8, -1: 6, -2: []byte(public)}
	case *ecdsa.PublicKey:
		point := must.Get(public.Bytes())
		key = map[int]any{1: 2, 3: -7, -1: 1, -2: point[1:33], -3: point[33:]}
	case *rsa.PublicKey:
		key = map[int]any{1: 3, 3: -257, -1: public.N.Bytes(), -2: []byte{1, 0, 1}}
	}
	return Credential{ID: Bytes("id"), PublicKey: must.Get(cbor.Marshal(key)), Operator: "operator"}
}

func assert(signer crypto.Signer, client, rpID string, flags byte) Assertion {
	party, clientHash := sha256.Sum256([]byte(rpID)), sha256.Sum256([]byte(client))
	data := append(party[:], flags, 0, 0, 0, 1)
	hash := crypto.SHA256
	if _, ok := signer.(ed25519.PrivateKey); ok {
		hash = 0
	}
	return Assertion{
		CredentialID: Bytes("id"), AuthenticatorData: data, ClientDataJSON: Bytes(client),
		Signature: must.Get(crypto.SignMessage(signer, rand.Reader, slices.Concat(data, clientHash[:]), hash)),
	}
}

func TestAssertions(t *testing.T) {
	const client = `{"type":"webauthn.get","challenge":"YWJj","crossOrigin":false}`
	for _, signer := range []crypto.Signer{
		ed25519.NewKeyFromSeed(make([]byte, 32)), must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must.Get(rsa.GenerateKey(rand.Reader, 2048)),
	} {
		credential := credentialOf(signer)
		with := func(old, text string) Assertion {
			return assert(signer, strings.Replace(client, old, text, 1), "localhost", 5)
		}
		for _, good := range []Assertion{with("", ""), with(`,"crossOrigin":false`, "")} {
			if err := Verify(credential, good, []byte("abc"), "localhost"); err != nil {
				t.Errorf("%T: %v", signer, err)
			}
		}
		flipped, short, other := with("", ""), with("", ""), with("", "")
		flipped.Signature[10] ^= 1
		short.AuthenticatorData, other.CredentialID = short.AuthenticatorData[:32], Bytes("other")
		for want, bad := range map[string]Assertion{
			"does not verify": flipped, "too short": short, "another credential": other,
			"not webauthn.get": with(".get", ".create"), "another challenge": with("YWJj", "YWJk"), "cross-origin": with("false", "true"),
			"relying party":   assert(signer, client, "example.test", 5),
			"no user present": assert(signer, client, "localhost", 4), "without verifying": assert(signer, client, "localhost", 1),
		} {
			if err := Verify(credential, bad, []byte("abc"), "localhost"); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%T: want %q, got %v", signer, want, err)
			}
		}
	}
}

func TestCredentialsFile(t *testing.T) {
	fileOf := func(bits int) string {
		return `{"credentials":[` + string(must.Get(json.Marshal(credentialOf(must.Get(rsa.GenerateKey(rand.Reader, bits)))))) + `]}`
	}
	credentials, removals, err := ParseCredentials([]byte(fileOf(2048)))
	if err != nil || removals != nil {
		t.Fatalf("removals %v, %v", removals, err)
	}
	if _, err := Find(credentials, []byte("id"), "operator"); err != nil {
		t.Error(err)
	}
	if _, err := Find(credentials, []byte("id"), "other"); err == nil {
		t.Error("found another operator's credential")
	}
	for text, want := range map[string]string{fileOf(1024): "credentials[0]", `{}`: "no credential", `[`: "not a credentials file"} {
		if _, _, err := ParseCredentials([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
