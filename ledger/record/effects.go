package record

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"uuid"

	"verax/checkpoint"
	"verax/policy/rawjson"
)

// An Outcome says what came of an allowed call.
type Outcome string

// The four outcomes.
const (
	OK      Outcome = "ok"
	Failed  Outcome = "error"   // the tool answered that it had failed
	NotRun  Outcome = "not-run" // the call certainly never reached the tool
	Unknown Outcome = "unknown" // it may have run, and no answer came
)

// A Row closes one allow.
type Row struct {
	_       struct{} `cbor:",toarray"`
	Ref     uuid.UUID
	Allow   Hash // the allow's record hash
	Outcome Outcome
	// Result is the SumResult of the tool's answer; zero if there was none.
	Result Hash
	AtMs   int64
}

// Effects are the rows that were ready at one commit. They share a signature,
// which would otherwise be half of the signing that a call costs.
type Effects struct {
	Place
	Rows []Row `cbor:"3,keyasint"`
}

// SumResult hashes a tool's well-formed answer: in its RFC 8785 form, or as it came if it has none.
func SumResult(result []byte) Hash {
	survey, err := rawjson.NewSurvey(result, rawjson.AnyDepth)
	if err != nil {
		return Sum(result)
	}
	h := sha256.New()
	survey.Hash(h)
	return Hash(h.Sum(nil))
}

// Check applies the rules for one row.
func (r *Row) Check() error {
	switch {
	case r.Outcome != OK && r.Outcome != Failed && r.Outcome != NotRun && r.Outcome != Unknown:
		return fmt.Errorf("row %s: %.40q is no outcome", r.Ref, r.Outcome)
	case r.AtMs < 0 || r.AtMs > maxTimestampMs:
		return fmt.Errorf("row %s: time %d is out of range", r.Ref, r.AtMs)
	}
	return nil
}

// Payload gives the bytes to sign.
func (e *Effects) Payload() []byte { return checkpoint.EncodeCBOR(e) }

// ParseEffects decodes a payload.
func ParseEffects(payload []byte) (*Effects, error) {
	var e Effects
	if err := checkpoint.DecodeCBOR(payload, &e); err != nil {
		return nil, err
	}
	if len(e.Rows) == 0 {
		return nil, errors.New("an effects entry has no rows")
	}
	for i := range e.Rows {
		if err := e.Rows[i].Check(); err != nil {
			return nil, err
		}
	}
	return &e, nil
}
