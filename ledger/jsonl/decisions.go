package jsonl

import (
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"verax/ledger/record"
	"verax/ledger/verify"
)

const maxEnvelopeSize = 64 << 10

var errClaims = errors.New("the claims written beside it are not those that are signed")

// A sealed is a line that holds an envelope, and its claims again as JSON.
type sealed struct {
	Claims   jsontext.Value `json:"claims"`
	Hex      string         `json:"coseHex"`
	Encoding string         `json:"encoding"`
}

func unseal(l line) (signed, claims []byte, err error) {
	var s sealed
	if err := parse(l, &s); err != nil {
		return nil, nil, err
	}
	if s.Encoding != "cose" {
		return nil, nil, fmt.Errorf("its encoding is %.40q, not cose", s.Encoding)
	}
	signed, err = envelopeOf(s.Hex)
	return signed, s.Claims, err
}

func envelopeOf(text string) ([]byte, error) {
	signed, err := hex.DecodeString(text)
	if err != nil || len(signed) == 0 || len(signed) > maxEnvelopeSize {
		return nil, fmt.Errorf("its coseHex is not the hex of 1 to %d bytes", maxEnvelopeSize)
	}
	return signed, nil
}

// An inputsRow is what the later checks read of one, and how many copies are unused.
type inputsRow struct {
	Approver jsontext.Value `json:"approver"`
	Control  jsontext.Value `json:"control"`
	unused   int
}

func inputsKey(ref string, inputs record.Hash) record.Hash {
	return record.Sum(append(inputs[:], ref...))
}

func (a *audit) readInputs() {
	type keyed struct {
		key record.Hash
		row inputsRow
	}
	examine := func(l line) (k keyed, err error) {
		var row struct {
			Ref    string         `json:"ref"`
			Inputs jsontext.Value `json:"inputs"`
		}
		if err := parse(l, &row); err != nil {
			return k, err
		}
		hash, err := record.SumJSON(row.Inputs)
		if err != nil || json.Unmarshal(row.Inputs, &k.row) != nil {
			return k, errors.New("its inputs are not a JSON object")
		}
		k.key = inputsKey(row.Ref, hash)
		return k, nil
	}
	each(a, a.files.inputs, verify.InputsBinding, examine, func(_ place, k keyed) {
		k.row.unused = a.inputs[k.key].unused + 1
		a.inputs[k.key] = k.row
	})
}

// A decision is a line of decisions.jsonl, examined.
type decision struct {
	*record.Decision // nil if it could not be decoded
	hash             record.Hash
	problems         []verify.Problem
	at               place
}

func (d *decision) String() string {
	if d.Decision == nil {
		return d.at.String()
	}
	return fmt.Sprintf("%s (ref %.200q)", d.at, d.Ref)
}

func examineDecision(checker verify.RecordChecker, l line) *decision {
	d := &decision{at: l.place}
	signed, claims, err := unseal(l)
	if err != nil {
		d.problems = []verify.Problem{{Check: verify.RecordHeader, Text: err.Error()}}
		return d
	}
	if d.Decision, d.hash, d.problems = checker.Check(signed); d.Decision != nil && !same(claims, d.Claims()) {
		d.problems = append(d.problems, verify.Problem{Check: verify.RecordClaims, Text: errClaims.Error()})
	}
	return d
}

func (a *audit) readDecisions() {
	var links verify.Links
	checker := verify.NewRecordChecker(a.keys.record.key)
	examine := func(l line) (*decision, error) { return examineDecision(checker, l), nil }
	each(a, a.files.decisions, verify.RecordHeader, examine, func(_ place, d *decision) {
		a.Decisions++
		for _, problem := range d.problems {
			a.Fail(problem.Check, "%s: %s", d, problem.Text)
		}
		if d.Decision == nil {
			links.Skip()
			a.Incomplete()
			return
		}
		if len(d.problems) == 0 {
			a.keys.used[a.keys.record.key] = true
		}
		if err := links.Follow(d.Decision, d.hash); err != nil {
			a.Fail(verify.Chain, "%s: %v", d, err)
		}
		a.noteCall(d)
		a.noteMoment(d)
		a.operators.see(d, a.takeInputs(d))
	})
	if a.Decisions == 0 {
		a.Fail(verify.Chain, "the ledger is empty")
		a.Incomplete()
	}
	a.inputs = nil
	a.Say(verify.RecordHeader, verify.OK, "every envelope has the one permitted form")
	a.Say(verify.RecordSignature, verify.OK, "signatures verified: %d", a.Decisions)
	a.Say(verify.RecordClaims, verify.OK, "every payload keeps the claim rules, and equals the claims beside it")
	a.Say(verify.Chain, verify.OK, "unbroken from the first record to the last")
	a.Say(verify.InputsBinding, verify.OK, "each inputsHash is that of a row under its ref")
}

func (a *audit) takeInputs(d *decision) inputsRow {
	if d.InputsHash.IsZero() {
		return inputsRow{}
	}
	key := inputsKey(d.Ref, d.InputsHash)
	row := a.inputs[key]
	switch row.unused--; {
	case row.unused < 0:
		a.Fail(verify.InputsBinding, "%s: no unused inputs row under its ref gives its inputsHash", d)
		a.operators.blind = true
	case row.unused == 0:
		delete(a.inputs, key)
	default:
		a.inputs[key] = row
	}
	return row
}
