package checkpoint

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A Head names one history: the first Size entries of the ledger called Origin.
type Head struct {
	Origin string    `json:"origin"`
	Size   int64     `json:"size"`
	Root   tlog.Hash `json:"root"`
}

// text gives the three lines that are signed.
func (h Head) text() string {
	return torchwood.Checkpoint{Origin: h.Origin, N: h.Size, Hash: h.Root}.String()
}

// Sign gives the checkpoint for h: a note signed under the name of its origin.
func (h Head) Sign(key PrivateKey) ([]byte, error) {
	verifier, err := VerifierKey{Name: h.Origin, Key: key.Public()}.verifier()
	if err != nil {
		return nil, fmt.Errorf("origin %q cannot name a key: %w", h.Origin, err)
	}
	return note.Sign(&note.Note{Text: h.text()}, noteSigner{verifier, key})
}

type noteSigner struct {
	note.Verifier
	key PrivateKey
}

func (s noteSigner) Sign(text []byte) ([]byte, error) { return s.key.sign(text), nil }

// ParseHead reads what a checkpoint claims, and checks no signature.
func ParseHead(signed []byte) (Head, error) {
	text, _, found := strings.Cut(string(signed), "\n\n")
	parsed, err := torchwood.ParseCheckpoint(text + "\n")
	head := Head{parsed.Origin, parsed.N, parsed.Hash}
	if !found || err != nil || head.text() != text+"\n" {
		return Head{}, errors.New("not a checkpoint: want origin, size and root, an empty line, and signatures")
	}
	return head, nil
}

// OpenHead reads a checkpoint that key has signed under the name of its origin.
func OpenHead(signed []byte, key PublicKey) (Head, error) {
	head, _, err := OwnSignature(signed, key)
	return head, err
}

// OwnSignature gives a checkpoint with no signature but the one that key has made
// under its origin, so that a watcher keeps nothing that a stranger has appended.
func OwnSignature(signed []byte, key PublicKey) (Head, []byte, error) {
	head, err := ParseHead(signed)
	if err != nil {
		return Head{}, nil, err
	}
	signature, err := head.signature(signed, VerifierKey{Name: head.Origin, Key: key})
	if err != nil {
		return Head{}, nil, err
	}
	return head, fmt.Appendf(nil, "%s\n— %s %s\n", head.text(), signature.Name, signature.Base64), nil
}

// signature finds and checks key's signature of h in a note.
func (h Head) signature(signed []byte, key VerifierKey) (note.Signature, error) {
	verifier, err := key.verifier()
	if err != nil || key.Key.IsZero() {
		return note.Signature{}, fmt.Errorf("%q and key %s make no verifier key", key.Name, key.Key.ID())
	}
	opened, err := note.Open(signed, note.VerifierList(verifier))
	if _, unsigned := errors.AsType[*note.UnverifiedNoteError](err); unsigned {
		return note.Signature{}, fmt.Errorf("the checkpoint is not signed by key %s", key.Key.ID())
	}
	if err != nil || opened.Text != h.text() {
		return note.Signature{}, ErrSignature
	}
	// The note package ignores the spare bits of base64, which anyone could set.
	if _, err := base64.StdEncoding.Strict().DecodeString(opened.Sigs[0].Base64); err != nil {
		return note.Signature{}, ErrSignature
	}
	return opened.Sigs[0], nil
}
