package verify

import (
	"errors"
	"uuid"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/ledger/record"
)

// An entry is a stored entry with all that can be learnt from it alone.
// None of its three kinds is set if it could not be decoded.
type entry struct {
	record.Stored
	record.Entry
	hash     record.Hash
	leaf     tlog.Hash
	ref      uuid.UUID       // of a decision
	context  *record.Context // of a decision, if it is bound and can be read
	rowAt    int64           // where the ref index puts a decision's row
	keyless  bool            // there was no key to check its signature with
	withheld bool            // its source left the arguments out
	problems []Problem
}

func (e *entry) decoded() bool { return e.Decision != nil || e.Effects != nil || e.Control != nil }

// action is nil unless the entry is a control.
func (e *entry) action() record.Action {
	if e.Control == nil {
		return nil
	}
	return e.Control.Action
}

func (e *entry) problem(check Name, format string, args ...any) Problem {
	ref := ""
	if e.ref != uuid.Nil() {
		ref = e.ref.String()
	}
	return newProblem(check, e.Index, ref, format, args...)
}

func (e *entry) fail(check Name, format string, args ...any) {
	e.problems = append(e.problems, e.problem(check, format, args...))
}

// An Examiner makes the checks that need no other entry. It prepares its keys once,
// which costs more than a check. It is safe for concurrent use.
type Examiner struct {
	keys     record.PublicKeys
	verifier *record.Verifier
	find     Finder
}

// NewExaminer checks signatures with keys, and reads no index.
func NewExaminer(keys record.PublicKeys) *Examiner {
	return &Examiner{keys: keys, verifier: record.NewVerifier(keys)}
}

func (x *Examiner) examine(e *entry) {
	e.leaf = tlog.RecordHash(e.Signed)
	if !decode(e) {
		return
	}
	if e.Decision != nil {
		checkClaims(e)
	}
	x.checkSignature(e)
	if e.decoded() {
		checkInputs(e)
		x.find.checkDecision(e)
	}
}

// decode reports whether there is an envelope whose signature can be checked.
func decode(e *entry) bool {
	e.hash = record.Sum(e.Signed)
	var err error
	if e.Entry, err = record.Parse(e.Signed); errors.Is(err, record.ErrClaims) {
		e.fail(RecordClaims, "%v", err)
	} else if err != nil {
		e.fail(RecordHeader, "%v", err)
	}
	return e.Envelope != nil
}

func (x *Examiner) checkSignature(e *entry) {
	key := x.keys.Record
	if e.Envelope.ContentType == record.EffectsType {
		key = x.keys.Effect
	}
	if e.keyless = key.IsZero(); e.keyless {
		return
	}
	if err := x.verifier.Verify(e.Envelope); errors.Is(err, checkpoint.ErrSignature) {
		e.fail(RecordSignature, "%v under key %s", err, key.ID())
	} else if err != nil {
		e.fail(RecordHeader, "%v", err)
	}
}

// checkClaims applies what this format asks of a decision beyond the Decision Record's own rules.
func checkClaims(e *entry) {
	d := e.Decision
	if ref, err := uuid.Parse(d.Ref); err == nil && ref != uuid.Nil() && ref.String() == d.Ref {
		e.ref = ref
	} else {
		e.fail(RecordClaims, "its ref, %.80q, is not a lowercase UUID", d.Ref)
	}
	if d.Nonce != d.Ref {
		e.fail(RecordClaims, "its nonce, %.80q, is not its ref", d.Nonce)
	}
	if d.EffectClass != d.Tool {
		e.fail(RecordClaims, "its effectClass, %.80q, is not its subject, %.80q", d.EffectClass, d.Tool)
	}
}

// Examined is what can be learnt from one entry alone.
type Examined struct {
	record.Stored
	record.Entry
	// Bound is a decision's context, if it is its own and can be read.
	Bound    *record.Context
	Problems []Problem
}

// Examine decodes and checks one entry.
func (x *Examiner) Examine(stored record.Stored) Examined {
	e := entry{Stored: stored}
	if x.examine(&e); e.keyless {
		e.fail(Keys, "there is no key to check its signature with")
	}
	return Examined{stored, e.Entry, e.context, e.problems}
}
