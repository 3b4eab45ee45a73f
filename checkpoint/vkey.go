package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/note"
)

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
