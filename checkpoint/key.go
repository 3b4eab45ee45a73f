// Package checkpoint holds what the body and its watchers sign with, and the
// signed things that pass between them.
//
// Every key is Ed25519. Entries and heartbeats travel in one envelope, an
// untagged COSE_Sign1 with algorithm -19. A head of the ledger's RFC 6962 tree
// travels as a C2SP tlog-checkpoint note.
package checkpoint

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"verax/checkpoint/must"
)

// A PrivateKey signs. It prints as its public half, so it cannot leak through a log.
type PrivateKey struct{ key ed25519.PrivateKey }

// A PublicKey checks signatures. The zero value is no key.
type PublicKey [ed25519.PublicKeySize]byte

// A KeyID is the first eight bytes of the SHA-256 of a key's SPKI form.
type KeyID [8]byte

func (id KeyID) String() string { return hex.EncodeToString(id[:]) }

// GenerateKey makes a new random key.
func GenerateKey() PrivateKey {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // never fails
	return PrivateKey{ed25519.NewKeyFromSeed(seed)}
}

// ParsePrivateKey reads a PKCS #8 PEM block.
func ParsePrivateKey(text []byte) (PrivateKey, error) {
	block, _ := pem.Decode(CleanLines(text))
	if block == nil || block.Type != "PRIVATE KEY" {
		return PrivateKey{}, errors.New("not a PEM private key")
	}
	key, err := parseDER[ed25519.PrivateKey]("private", x509.ParsePKCS8PrivateKey, block.Bytes)
	return PrivateKey{key}, err
}

// parseDER refuses the other kinds of key that x509 reads.
func parseDER[K any](half string, parse func([]byte) (any, error), der []byte) (key K, err error) {
	parsed, err := parse(der)
	if err != nil {
		return key, fmt.Errorf("damaged %s key: %w", half, err)
	}
	key, ok := parsed.(K)
	if !ok {
		return key, errors.New("not an Ed25519 key")
	}
	return key, nil
}

// Public gives the half that checks what k signs.
func (k PrivateKey) Public() PublicKey { return PublicKey(k.key[ed25519.SeedSize:]) }

// PEM gives the key as PKCS #8.
func (k PrivateKey) PEM() []byte {
	der := must.Get(x509.MarshalPKCS8PrivateKey(k.key))
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

func (k PrivateKey) String() string { return "private half of " + k.Public().ID().String() }

// CleanLines undoes what editors and terminals do to a key or a checkpoint: each
// line comes to end in a line feed, with no space around it or the whole.
func CleanLines(text []byte) (clean []byte) {
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimSpace(string(text)))) {
		clean = append(append(clean, strings.TrimSpace(line)...), '\n')
	}
	return clean
}

// ParsePublicKey reads an SPKI PEM block, or a C2SP verifier key of a log or a cosigner.
func ParsePublicKey(text []byte) (PublicKey, error) {
	block, rest := pem.Decode(CleanLines(text))
	if block == nil {
		key, err := ParseVerifierKey(string(text))
		if err != nil {
			return PublicKey{}, errors.New("neither a PEM public key nor a verifier key (name+hash+key)")
		}
		return key.Key, nil
	}
	if block.Type != "PUBLIC KEY" {
		return PublicKey{}, fmt.Errorf("a PEM %q block, not a public key", block.Type)
	}
	if another, _ := pem.Decode(rest); another != nil {
		return PublicKey{}, errors.New("it holds more than one PEM block; keep only the key that is meant")
	}
	key, err := parseDER[ed25519.PublicKey]("public", x509.ParsePKIXPublicKey, block.Bytes)
	if err != nil {
		return PublicKey{}, err
	}
	if PublicKey(key).IsZero() {
		return PublicKey{}, errors.New("the key is all zeros")
	}
	return PublicKey(key), nil
}

// IsZero reports whether there is no key.
func (k PublicKey) IsZero() bool { return k == PublicKey{} }

func (k PublicKey) spki() []byte {
	return must.Get(x509.MarshalPKIXPublicKey(ed25519.PublicKey(k[:])))
}

// PEM gives the key as SPKI.
func (k PublicKey) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: k.spki()})
}

// ID gives the name by which envelopes refer to the key.
func (k PublicKey) ID() KeyID {
	sum := sha256.Sum256(k.spki())
	return KeyID(sum[:len(KeyID{})])
}
