// Package checkpoint holds what the body and its watchers sign with, and the
// signed things that pass between them.
//
// Every key is Ed25519. Entries and heartbeats travel in one envelope, an
// untagged COSE_Sign1 with algorithm -19. A head of the ledger's RFC 6962 tree
// travels as a C2SP tlog-checkpoint note.
package checkpoint

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/note"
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
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return PrivateKey{}, fmt.Errorf("damaged private key: %w", err)
	}
	key, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return PrivateKey{}, errors.New("not an Ed25519 key")
	}
	return PrivateKey{key}, nil
}

// Public gives the half that checks what k signs.
func (k PrivateKey) Public() PublicKey { return PublicKey(k.key[ed25519.SeedSize:]) }

// PEM gives the key as PKCS #8.
func (k PrivateKey) PEM() []byte {
	der := must(x509.MarshalPKCS8PrivateKey(k.key))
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
	parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return PublicKey{}, fmt.Errorf("damaged public key: %w", err)
	}
	key, ok := parsed.(ed25519.PublicKey)
	if !ok {
		return PublicKey{}, errors.New("not an Ed25519 key")
	}
	if PublicKey(key).IsZero() {
		return PublicKey{}, errors.New("the key is all zeros")
	}
	return PublicKey(key), nil
}

// IsZero reports whether there is no key.
func (k PublicKey) IsZero() bool { return k == PublicKey{} }

func (k PublicKey) spki() []byte {
	return must(x509.MarshalPKIXPublicKey(ed25519.PublicKey(k[:])))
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

// A VerifierKey is a public key with the name under which it signs notes.
// A body's name is its origin.
type VerifierKey struct {
	Name string
	Key  PublicKey
	// Cosigner tells a watcher's key, which makes timestamped cosignatures, from a body's.
	Cosigner bool
}

// The signature types of C2SP signed-note.
const (
	typeLog      = 1
	typeCosigner = 4
)

// ParseVerifierKey reads the C2SP form, name+hash+key.
func ParseVerifierKey(text string) (VerifierKey, error) {
	text = strings.TrimSpace(text)
	parts := strings.SplitN(text, "+", 3)
	raw, err := base64.StdEncoding.DecodeString(parts[len(parts)-1])
	if len(parts) != 3 || err != nil || len(raw) != 1+len(PublicKey{}) {
		return VerifierKey{}, errors.New("not a verifier key: want name+hash+key")
	}
	key := VerifierKey{Name: parts[0], Key: PublicKey(raw[1:]), Cosigner: raw[0] == typeCosigner}
	if _, err := key.verifier(); err != nil || key.String() != text || key.Key.IsZero() {
		return VerifierKey{}, errors.New("damaged verifier key: its name, hash and key do not agree")
	}
	return key, nil
}

func (v VerifierKey) String() string {
	typed := append([]byte{typeLog}, v.Key[:]...)
	if v.Cosigner {
		typed[0] = typeCosigner
	}
	sum := sha256.Sum256(bytes.Join([][]byte{[]byte(v.Name), typed}, []byte("\n")))
	return fmt.Sprintf("%s+%x+%s", v.Name, sum[:4], base64.StdEncoding.EncodeToString(typed))
}

// MarshalText gives the C2SP form.
func (v VerifierKey) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads the C2SP form.
func (v *VerifierKey) UnmarshalText(text []byte) (err error) {
	*v, err = ParseVerifierKey(string(text))
	return err
}

func (v VerifierKey) verifier() (note.Verifier, error) {
	if v.Cosigner {
		return torchwood.NewCosignatureVerifier(v.String())
	}
	return note.NewVerifier(v.String())
}

// must is for encoders that can fail only on a type that is never passed to them.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
