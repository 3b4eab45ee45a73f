package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jwk"
	"github.com/lestrrat-go/jwx/v2/jws"
)

// A keySet is one version of the JWKS. The tokens that it vouched for are
// cached inside it, and so go when it goes.
type keySet struct {
	source   []byte
	keys     []signingKey
	checked  tokenCache
	replaced chan struct{} // closed when a newer set is in use
}

type signingKey struct {
	id        string
	algorithm jwa.SignatureAlgorithm
	public    crypto.PublicKey
}

func parseKeySet(source []byte) (*keySet, error) {
	var document struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if json.Unmarshal(source, &document) != nil || document.Keys == nil {
		return nil, errors.New(`not a JWKS: expected JSON of the form {"keys": [...]}`)
	}
	set := &keySet{source: source, replaced: make(chan struct{})}
	for _, encoded := range document.Keys {
		if key, usable := parseKey(encoded); usable {
			set.keys = append(set.keys, key)
		}
	}
	return set, nil
}

// parseKey takes the algorithm from the key's type, as many issuers name none.
func parseKey(encoded []byte) (_ signingKey, usable bool) {
	parsed, err := jwk.ParseKey(encoded)
	if err != nil {
		return signingKey{}, false
	}
	public, err := jwk.PublicRawKeyOf(parsed)
	if err != nil {
		return signingKey{}, false
	}
	key := signingKey{id: parsed.KeyID(), public: public}
	switch public := public.(type) {
	case *ecdsa.PublicKey:
		key.algorithm, usable = jwa.ES256, public.Curve == elliptic.P256()
	case ed25519.PublicKey:
		key.algorithm, usable = jwa.EdDSA, len(public) == ed25519.PublicKeySize
	case *rsa.PublicKey:
		key.algorithm, usable = jwa.RS256, public.N.BitLen() >= minRSABits
	}
	alg, use, ops := parsed.Algorithm().String(), parsed.KeyUsage(), parsed.KeyOps()
	return key, usable &&
		(alg == "" || alg == key.algorithm.String()) &&
		(use == "" || use == "sig") &&
		(len(ops) == 0 || slices.Contains(ops, jwk.KeyOpVerify))
}

// verify checks the signature over the very bytes that were sent. jws.Verify
// encodes them anew, and so would accept other spellings of a revoked token.
func (s *keySet) verify(jwt *compactJWT) error {
	if s.source == nil {
		return errors.New("the issuer's keys could not be fetched yet; the body's log says why")
	}
	alg, id := jwa.SignatureAlgorithm(jwt.header.Algorithm), jwt.header.KeyID
	verifier, err := jws.NewVerifier(alg)
	if err != nil {
		return err
	}
	tried := false
	for _, key := range s.keys {
		if key.algorithm != alg || id != "" && key.id != "" && key.id != id {
			continue
		}
		if verifier.Verify([]byte(jwt.signedPart), jwt.signature, key.public) == nil {
			return nil
		}
		tried = true
	}
	if tried {
		return errors.New("the token's signature does not match the issuer's key")
	}
	return fmt.Errorf("the issuer has no usable %s key with id %.64q; the token may be another issuer's", alg, id)
}
