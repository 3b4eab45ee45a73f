package auth

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"

	"github.com/lestrrat-go/jwx/v2/jwk"

	"verax/checkpoint/must"
)

// A signature can be respelled by anyone, so a revoked token's id must not depend on it.
func FuzzToken(f *testing.F) {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"EdDSA","kid":"k"}`)) + "." + encode([]byte(`{"sub":"s"}`))
	for _, signature := range []string{"AA", "AB", "A\nA"} { // to a lenient reader, all are one zero byte
		f.Add(signed + "." + signature)
	}
	f.Fuzz(func(t *testing.T, token string) {
		id, err := TokenID(token)
		if err != nil {
			return
		}
		parts := strings.Split(token, ".")
		if other, err := TokenID(parts[0] + "." + parts[1] + ".BBBB"); err != nil || other != id || id == "" {
			t.Fatalf("its id is %q, and %q under another signature: %v", id, other, err)
		}
	})
}

// Whatever an issuer publishes, reading it never panics, and each key that is kept can refuse a junk signature.
func FuzzKeySet(f *testing.F) {
	ed := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	for _, key := range []crypto.Signer{newKey(), ed, must.Get(rsa.GenerateKey(rand.Reader, minRSABits))} {
		f.Add(jwksOf(key))
		f.Add(fmt.Appendf(nil, `{"keys":[%s]}`, must.Get(json.Marshal(must.Get(jwk.FromRaw(key)))))) // with its private half
	}
	for _, key := range []string{
		`{"kty":"oct","k":"AA","alg":"HS256"}`,
		`{"kty":"OKP","crv":"Ed25519","x":"AA","d":"AA"}`,
		`{"kty":"OKP","crv":"X25519","x":"AA","d":"AA"}`,
		`{"kty":"EC","crv":"P-256","x":"AA","y":"AA","key_ops":["verify"]}`,
		`{"kty":"RSA","n":"","e":"","d":"","p":"","q":"","x5c":["AA"]}`,
	} {
		f.Add([]byte(`{"keys":[` + key + `]}`))
	}
	f.Fuzz(func(t *testing.T, source []byte) {
		set, err := parseKeySet(source)
		if err != nil {
			return
		}
		for _, key := range set.keys {
			unsigned := &compactJWT{header: header{Algorithm: key.algorithm.String()}, signedPart: "e30.e30"}
			for _, size := range []int{0, 64, minRSABits / 8} {
				if unsigned.signature = bytes.Repeat([]byte{1}, size); set.verify(unsigned) == nil {
					t.Fatalf("a %s key takes the signature %x", key.algorithm, unsigned.signature)
				}
			}
		}
	})
}
