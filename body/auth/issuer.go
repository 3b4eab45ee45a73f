package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jwk"
	"github.com/lestrrat-go/jwx/v2/jwt"
)

// A LocalIssuer signs ES256 tokens for a body that has no identity provider.
type LocalIssuer struct {
	Name   string // the iss claim
	KeyPEM []byte // its private key, PKCS #8
}

// NewLocalIssuer makes an issuer with a random name and a new key.
func NewLocalIssuer() (LocalIssuer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return LocalIssuer{}, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return LocalIssuer{}, err
	}
	return LocalIssuer{
		Name:   "urn:verax:local:" + strings.ToLower(rand.Text()),
		KeyPEM: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}),
	}, nil
}

func (i LocalIssuer) key() (jwk.Key, error) {
	key, err := jwk.ParseKey(i.KeyPEM, jwk.WithPEM(true))
	if err != nil {
		return nil, fmt.Errorf("the local issuer's key is not a PEM private key: %w", err)
	}
	return key, errors.Join(jwk.AssignKeyID(key), key.Set(jwk.AlgorithmKey, jwa.ES256), key.Set(jwk.KeyUsageKey, jwk.ForSignature))
}

// JWKS returns the key set that checks the issuer's tokens.
func (i LocalIssuer) JWKS() ([]byte, error) {
	key, err := i.key()
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(map[string][]jwk.Key{"keys": {public}}, jsontext.WithIndent("  "))
	return append(encoded, '\n'), err
}

// A Grant is what a token is to say.
type Grant struct {
	Audience, Subject string
	Scopes            []string
	TTL               time.Duration
}

// Mint returns a signed token with a random jti.
func (i LocalIssuer) Mint(g Grant) (string, error) {
	key, err := i.key()
	if err != nil {
		return "", err
	}
	now := time.Now()
	token, err := jwt.NewBuilder().
		Issuer(i.Name).Audience([]string{g.Audience}).Subject(g.Subject).JwtID(rand.Text()).
		IssuedAt(now).Expiration(now.Add(g.TTL)).Claim("scope", strings.Join(g.Scopes, " ")).
		Build()
	if err != nil {
		return "", err
	}
	signed, err := jwt.Sign(token, jwt.WithKey(jwa.ES256, key))
	return string(signed), err
}
