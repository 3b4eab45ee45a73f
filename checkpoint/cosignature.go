package checkpoint

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/note"
)

// A Cosigner makes C2SP tlog-cosignatures: "at this time, this was the newest head I had seen".
type Cosigner struct {
	signer *torchwood.CosignatureSigner
	key    VerifierKey
}

// NewCosigner signs under a name that has no spaces or plus signs.
func NewCosigner(name string, key PrivateKey) (*Cosigner, error) {
	signer, err := torchwood.NewCosignatureSigner(name, key.key)
	if err != nil {
		return nil, fmt.Errorf("%q cannot name a key: %w", name, err)
	}
	return &Cosigner{signer, VerifierKey{Name: name, Key: key.Public(), Cosigner: true}}, nil
}

// Key checks the cosignatures.
func (c *Cosigner) Key() VerifierKey { return c.key }

// Cosign gives one signature line. Appended to the head's checkpoint, it makes a cosigned one.
func (c *Cosigner) Cosign(h Head) ([]byte, error) {
	signed, err := note.Sign(&note.Note{Text: h.text()}, c.signer)
	return bytes.TrimPrefix(signed, []byte(h.text()+"\n")), err
}

// A Cosignature has been checked.
type Cosignature struct {
	Head
	By VerifierKey
	At time.Time
	// Line is the signature as it stands in a checkpoint.
	Line []byte
}

// maxSignatureLines is how many a reader of notes has to accept.
const maxSignatureLines = 16

// OpenCosignature finds key's cosignature in a checkpoint, under whatever name.
// It says nothing of the body's own signature.
func OpenCosignature(signed []byte, key PublicKey) (Cosignature, error) {
	head, err := ParseHead(signed)
	if err != nil {
		return Cosignature{}, err
	}
	lines := strings.SplitAfterN(string(signed[len(head.text())+1:]), "\n", maxSignatureLines+1)
	for _, line := range lines[:len(lines)-1] {
		name, _, _ := strings.Cut(strings.TrimPrefix(line, "— "), " ")
		by := VerifierKey{Name: name, Key: key, Cosigner: true}
		signature, err := head.signature([]byte(head.text()+"\n"+line), by)
		if err != nil {
			continue
		}
		second, err := torchwood.CosignatureTimestamp(signature)
		return Cosignature{head, by, time.Unix(second, 0), []byte(line)}, err
	}
	return Cosignature{}, fmt.Errorf("the checkpoint is not cosigned by key %s", key.ID())
}
