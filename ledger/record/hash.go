package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"verax/policy/rawjson"
)

// A Hash is a SHA-256, written in text as 64 lowercase hex digits. The zero
// value stands for no hash.
type Hash [sha256.Size]byte

// Sum hashes bytes as they are. The Sum of a decision's envelope is its record hash.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

// SumJSON hashes the RFC 8785 form of a JSON value.
func SumJSON(value []byte) (Hash, error) {
	canonical, err := Canonical(value)
	return Sum(canonical), err
}

// Canonical gives the RFC 8785 form of a JSON value. It rounds numbers to doubles.
func Canonical(value []byte) ([]byte, error) { return inForm((*rawjson.Survey).Canonical, value) }

// Exact gives the RFC 8785 form of a JSON value, but with numbers as written.
func Exact(value []byte) ([]byte, error) { return inForm((*rawjson.Survey).Exact, value) }

func inForm(form func(*rawjson.Survey) []byte, value []byte) ([]byte, error) {
	if err := rawjson.Check(value); err != nil {
		return nil, err
	}
	survey, err := rawjson.NewSurvey(value, rawjson.AnyDepth)
	if err != nil {
		return nil, err
	}
	return form(survey), nil
}

// ParseHash reads the text form.
func ParseHash(text string) (Hash, error) {
	var h Hash
	err := h.UnmarshalText([]byte(text))
	return h, err
}

// IsZero reports whether there is no hash.
func (h Hash) IsZero() bool { return h == Hash{} }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// AppendText appends the text form.
func (h Hash) AppendText(to []byte) ([]byte, error) { return hex.AppendEncode(to, h[:]), nil }

// MarshalText gives the text form.
func (h Hash) MarshalText() ([]byte, error) { return h.AppendText(nil) }

// UnmarshalText reads the text form.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) == hex.EncodedLen(len(h)) && !bytes.ContainsAny(text, "ABCDEF") {
		if _, err := hex.Decode(h[:], text); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%.80q is not 64 lowercase hex digits", text)
}

// errSpelling refuses a second encoding of a value.
var errSpelling = errors.New("not in the one permitted encoding")
