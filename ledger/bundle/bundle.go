// Package bundle writes and reads exports: directories of text files that hold a
// ledger's evidence, or one call's, and nothing else of a body.
//
// entries.jsonl has a line for each entry. The line of a decision takes the next line
// of decisions.jsonl and of contexts.jsonl, and of arguments.jsonl if it says so.
// Each line has one spelling. docs/format.md has every field.
package bundle

import (
	"bytes"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"uuid"

	"verax/ledger/record"
)

// Format is the version of the bundles that this package writes and reads.
const Format = 1

const (
	manifestFile   = "bundle.json"
	checkpointFile = "checkpoint"
	cosignedFile   = "cosigned.jsonl"
	proofsFile     = "proofs.jsonl"
)

// The streams are the files that grow with the ledger.
const (
	entries = iota
	decisions
	contexts
	arguments
	streams
)

var streamFiles = [streams]string{"entries.jsonl", "decisions.jsonl", "contexts.jsonl", "arguments.jsonl"}

// A Manifest says what a bundle holds. Nobody signs it, so readers hold it against the files.
type Manifest struct {
	Arguments bool   `json:"arguments"`
	Cosigned  int    `json:"cosigned"`
	Entries   int64  `json:"entries"`
	Format    int    `json:"format"`
	Origin    string `json:"origin"`
	// Ref is set in an excerpt, which holds only that call's records.
	Ref uuid.UUID `json:"ref,omitzero"`
}

// IsExcerpt reports whether the bundle is of one call.
func (m Manifest) IsExcerpt() bool { return m.Ref != uuid.Nil() }

// files names all that a bundle with this manifest has.
func (m Manifest) files() []string {
	names := append([]string{manifestFile, checkpointFile, cosignedFile}, streamFiles[:arguments]...)
	if m.Arguments {
		names = append(names, streamFiles[arguments])
	}
	if m.IsExcerpt() {
		names = append(names, proofsFile)
	}
	return names
}

// At reports whether dir holds any file that only a bundle has, so that one
// which has lost a file is still not taken for something else.
func At(dir string) bool {
	return slices.ContainsFunc([]string{manifestFile, streamFiles[entries], streamFiles[contexts], cosignedFile}, func(name string) bool {
		return exists(filepath.Join(dir, name))
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// An entryLine has no COSEHex if the entry is a decision.
type entryLine struct {
	Arguments bool   `json:"arguments,omitzero"`
	COSEHex   string `json:"coseHex,omitempty"`
	Entry     int64  `json:"entry"`
}

// The fields of a decisionLine and its claims are in the order of their names, so that
// plain marshalling gives the one spelling. Sorting each line would double its cost.
type decisionLine struct {
	Claims       claims `json:"claims"`
	COSEHex      string `json:"coseHex"`
	Encoding     string `json:"encoding"`
	PublicKeyPEM string `json:"publicKeyPem"`
}

type claims struct {
	Decider        string         `json:"decider"`
	Decision       record.Verdict `json:"decision"`
	EffectClass    *string        `json:"effectClass"`
	EffectHash     *string        `json:"effectHash"`
	InputsHash     *string        `json:"inputsHash"`
	Nonce          string         `json:"nonce"`
	PolicyHash     *string        `json:"policyHash"`
	PrevRecordHash *string        `json:"prevRecordHash"`
	ReasonCode     string         `json:"reasonCode"`
	Ref            *string        `json:"ref"`
	RequestHash    *string        `json:"requestHash"`
	Subject        string         `json:"subject"`
	TimestampMs    int64          `json:"timestampMs"`
}

func encodeDecision(signed []byte, d *record.Decision, keyPEM string) ([]byte, error) {
	c := d.Claims()
	return json.Marshal(decisionLine{claims{
		c.Decider, c.Decision, c.EffectClass, c.EffectHash, c.InputsHash, c.Nonce, c.PolicyHash,
		c.PrevRecordHash, c.ReasonCode, c.Ref, c.RequestHash, c.Subject, c.TimestampMs,
	}, hex.EncodeToString(signed), "cose", keyPEM})
}

// encode gives the one spelling of a line.
func encode[T any](value T) ([]byte, error) {
	line, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return record.Exact(line)
}

var errSpelling = errors.New("it is not spelled as an export writes it: the file was edited or reformatted")

func decode[T any](line []byte) (value T, err error) {
	if err := json.Unmarshal(line, &value); err != nil {
		return value, err
	}
	if again, err := encode(value); err != nil || !bytes.Equal(again, line) {
		return value, errSpelling
	}
	return value, nil
}

func decodeHex(digits []byte) ([]byte, error) {
	raw, err := hex.AppendDecode(nil, digits)
	if err != nil || !bytes.Equal(hex.AppendEncode(nil, raw), digits) {
		return nil, errors.New("its coseHex is not lowercase hex")
	}
	return raw, nil
}

func readGenesis(first record.Stored) (origin, keyPEM string, err error) {
	entry, err := record.Parse(first.Signed)
	if err != nil {
		return "", "", err
	}
	genesis, err := entry.Genesis()
	if err != nil {
		return "", "", err
	}
	return genesis.Origin, string(genesis.Keys.Record.PEM()), nil
}
