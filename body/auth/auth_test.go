package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jwk"
	"github.com/lestrrat-go/jwx/v2/jws"

	"verax/checkpoint/must"
)

const goodClaims = `{"iss":"idp","aud":"verax","sub":"agent","exp":4102444800}`

func newKey() *ecdsa.PrivateKey { return must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// jwksOf names no algorithms, and starts with a key of an unknown type.
func jwksOf(keys ...crypto.Signer) []byte {
	list := []string{`{"kty":"AKP","pub":"AA"}`}
	for _, key := range keys {
		list = append(list, string(must.Get(json.Marshal(must.Get(jwk.FromRaw(key.Public()))))))
	}
	return []byte(`{"keys":[` + strings.Join(list, ",") + `]}`)
}

func sign(alg jwa.SignatureAlgorithm, key any, claims string) string {
	return string(must.Get(jws.Sign([]byte(claims), jws.WithKey(alg, key))))
}

func with(members string) string { return strings.TrimSuffix(goodClaims, "}") + "," + members + "}" }

func write(t testing.TB, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func options() Options {
	return Options{Issuer: "idp", Audiences: []string{"other", "verax"}, Log: slog.New(slog.DiscardHandler)}
}

func trusting(t testing.TB, jwks []byte) (_ *Verifier, path string) {
	t.Helper()
	o := options()
	o.JWKSFile = filepath.Join(t.TempDir(), "jwks.json")
	write(t, o.JWKSFile, jwks)
	return must.Get(New(t.Context(), o)), o.JWKSFile
}

// expect wants token accepted if reason is empty, else refused for that reason.
func expect(t *testing.T, v *Verifier, token, reason string) {
	t.Helper()
	_, err := v.Check(t.Context(), token)
	if (err == nil) != (reason == "") || err != nil && (!strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), token)) {
		t.Errorf("got %v, want %q", err, reason)
	}
}

func TestAlgorithms(t *testing.T) {
	ec, big, small := newKey(), must.Get(rsa.GenerateKey(rand.Reader, 2048)), must.Get(rsa.GenerateKey(rand.Reader, 1024))
	ed := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	v, _ := trusting(t, jwksOf(ec, ed, big, small))
	expect(t, v, sign(jwa.ES256, ec, goodClaims), "")
	expect(t, v, sign(jwa.EdDSA, ed, goodClaims), "")
	expect(t, v, sign(jwa.RS256, big, goodClaims), "")
	expect(t, v, sign(jwa.RS256, small, goodClaims), "does not match")
	expect(t, v, sign(jwa.ES256, newKey(), goodClaims), "does not match")
	expect(t, v, sign(jwa.PS256, big, goodClaims), `"PS256"`)
	expect(t, v, sign(jwa.HS256, jwksOf(ec), goodClaims), `"HS256"`)
	expect(t, v, string(must.Get(jws.Sign([]byte(goodClaims), jws.WithInsecureNoSignature()))), `"none"`)
}

func TestRefusals(t *testing.T) {
	key := newKey()
	v, _ := trusting(t, jwksOf(key))
	for claims, reason := range map[string]string{
		strings.Replace(goodClaims, "idp", "idp/", 1):      `is "idp/"; expected "idp"`,
		strings.Replace(goodClaims, "verax", "mail", 1):    `is "mail"; expected one of ["other" "verax"]`,
		strings.Replace(goodClaims, "iss", "ISS", 1):       "(iss)",
		strings.Replace(goodClaims, "aud", "x", 1):         "(aud)",
		strings.Replace(goodClaims, "sub", "x", 1):         "no subject",
		strings.Replace(goodClaims, "exp", "x", 1):         "no expiry",
		strings.Replace(goodClaims, "4102444800", "-1", 1): "expired",
		with(`"nbf":1e300`):                                "not valid before",
		with(`"sub":"admin"`):                              "each name once",
		with(`"tenant":7`):                                 `"tenant" has the wrong type`,
	} {
		expect(t, v, sign(jwa.ES256, key, claims), reason)
	}
	expect(t, v, "a.b.c.d.e", "encrypted")
	expect(t, v, "2YotnFZFEjr1", "opaque")
	expect(t, v, `"`+sign(jwa.ES256, key, goodClaims)+`"`, "copied whole")
	expect(t, v, strings.Repeat("a", maxTokenBytes+1), "longer than")
	expect(t, v, base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"ES256","crit":["x"]}`))+"..", "crit")
}

func TestCaller(t *testing.T) {
	key := newKey()
	v, _ := trusting(t, jwksOf(key))
	for members, tenant := range map[string]string{
		`"scope":"b  a b"`:                       `{"iss":"idp","sub":"agent"}`,
		`"scp":["b","a"],"org":"<o>"`:            `{"iss":"idp","org":"<o>","sub":"agent"}`,
		`"scp":"a b","org":"o","tenant":"t"`:     `{"iss":"idp","sub":"agent","tenant":"t"}`,
		`"scope":["a","b"],"scp":"c","org":null`: `{"iss":"idp","sub":"agent"}`,
	} {
		got, err := v.Check(t.Context(), sign(jwa.ES256, key, with(`"jti":"1",`+members)))
		want := &Caller{"agent", hexHash([]byte(tenant)), []string{"a", "b"}, "1", time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", members, got, err)
		}
	}
}

func TestRespellingATokenKeepsItsID(t *testing.T) {
	key := newKey()
	v, _ := trusting(t, jwksOf(key))
	token := sign(jwa.ES256, key, goodClaims)
	jwt := must.Get(split(token))
	s := jwt.signature[32:]
	new(big.Int).Sub(key.Params().N, new(big.Int).SetBytes(s)).FillBytes(s)
	for _, spelling := range []string{token, jwt.signedPart + "." + base64.RawURLEncoding.EncodeToString(jwt.signature)} {
		if id := must.Get(v.Check(t.Context(), spelling)).TokenID; id != "sha256:"+hexHash([]byte(jwt.signedPart)) {
			t.Errorf("id %s", id)
		}
	}
	// Base64 decoders skip line breaks, so this is the same header in other bytes.
	expect(t, v, "\n"+token, "does not match")
}

func TestLocalTokenExpiresThoughCached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := must.Get(NewLocalIssuer())
		issuer.Name = "idp"
		v, _ := trusting(t, must.Get(issuer.JWKS()))
		token := must.Get(issuer.Mint(Grant{Audience: "verax", Subject: "agent", TTL: time.Hour}))
		time.Sleep(time.Hour - time.Second)
		expect(t, v, token, "")
		time.Sleep(time.Second)
		expect(t, v, token, "expired at 2000-01-01T01:00:00Z")
	})
}

func TestRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := []*ecdsa.PrivateKey{newKey(), newKey(), newKey()}
		var tokens []string
		for _, key := range keys {
			tokens = append(tokens, sign(jwa.ES256, key, goodClaims))
		}
		v, path := trusting(t, jwksOf(keys[0]))
		expect(t, v, tokens[0], "")

		write(t, path, jwksOf(keys[1]))
		expect(t, v, tokens[1], "")
		expect(t, v, tokens[0], "does not match")

		write(t, path, jwksOf(keys[2]))
		expect(t, v, tokens[2], "") // though the file has only just been read

		write(t, path, []byte("<html>"))
		time.Sleep(2 * refreshEvery)
		expect(t, v, tokens[2], "")

		write(t, path, jwksOf())
		time.Sleep(refreshEvery)
		expect(t, v, tokens[2], "no usable ES256 key")
	})
}

func TestFailedFirstFetchThenOneFetchForAll(t *testing.T) {
	key := newKey()
	var fetches atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fetches.Add(1) == 1 {
			http.Redirect(w, r, "/moved", http.StatusFound)
			return
		}
		_, _ = w.Write(jwksOf(key))
	}))
	defer server.Close()
	o := options()
	o.JWKSURL = server.URL
	v := must.Get(New(t.Context(), o))
	if fetches.Load() != 1 {
		t.Fatal("followed a redirect")
	}
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() { expect(t, v, sign(jwa.ES256, key, goodClaims), "") })
	}
	callers.Wait()
	if n := fetches.Load(); n > 3 { // one more if a caller came during the second
		t.Errorf("%d fetches for 16 callers", n)
	}
}

func TestUnusableFileStopsTheStart(t *testing.T) {
	o := options()
	o.JWKSFile = filepath.Join(t.TempDir(), "jwks.json")
	key := string(jwksOf(newKey()))
	for _, text := range []string{"", "{}", strings.Replace(key, `"crv"`, `"use":"enc","crv"`, 1), strings.Replace(key, `"crv"`, `"alg":"ES384","crv"`, 1)} {
		write(t, o.JWKSFile, []byte(text))
		if _, err := New(t.Context(), o); !strings.Contains(fmt.Sprint(err), o.JWKSFile) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestCacheIsBounded(t *testing.T) {
	var cache tokenCache
	for i := range 2 * maxCachedTokens {
		cache.put(strconv.Itoa(i), &Caller{})
	}
	if len(cache.callers) != maxCachedTokens {
		t.Errorf("holds %d tokens", len(cache.callers))
	}
}

func BenchmarkKnownToken(b *testing.B) {
	key := newKey()
	v, _ := trusting(b, jwksOf(key))
	token := sign(jwa.ES256, key, goodClaims)
	b.ReportAllocs()
	for b.Loop() {
		must.Get(v.Check(b.Context(), token))
	}
}
