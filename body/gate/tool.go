package gate

import (
	"context"
	"uuid"

	"verax/body/auth"
	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
)

// A Tool is something that the gate guards.
type Tool interface {
	Schema() *policy.Schema
	// Run does the work, at most once. It may block.
	Run(context.Context, *Permit) Settlement
}

// A Vetter is a Tool that has a say in its own admission.
type Vetter interface {
	// Vet is given arguments that the policy has passed, and does whatever is slow.
	// What it returns is called in the sequencer, perhaps several times, and only
	// reads. A *Refusal from that becomes a signed denial.
	Vet(caller *auth.Caller, arguments []byte) func(*ledger.Tx) error
}

// A Permit shows that an allow is on disk. Only the gate makes one.
type Permit struct {
	allow   ledger.Receipt
	request *request
	// round and halts tell whether a halt has come since the allow.
	round *round
	halts int64
}

// Ref names the allow.
func (p *Permit) Ref() uuid.UUID { return p.allow.Ref }

// Caller is who was allowed.
func (p *Permit) Caller() *auth.Caller { return p.request.Caller }

// Arguments are those that were judged: a JSON object on one line.
func (p *Permit) Arguments() []byte { return p.request.arguments.Line }

// A Settlement says how a run ended. It is called in the sequencer, so what it
// writes commits with the effect row or not at all. It must not block.
type Settlement func(*ledger.Tx) (Effect, error)

// Settled is the Settlement of a run that keeps nothing in the ledger.
func Settled(effect Effect) Settlement {
	effect.hash = effect.sum() // here, since the sequencer has everyone waiting
	return func(*ledger.Tx) (Effect, error) { return effect, nil }
}

// An Effect is how a run ended. Exactly one of Result, Error and Problem is set.
type Effect struct {
	Outcome record.Outcome
	// Result and Error are what the tool answered, in its own well-formed JSON: a result,
	// or its protocol's way of giving none.
	Result, Error []byte
	// Problem says, in a sentence, why there is no answer.
	Problem string

	hash record.Hash
}

func (e *Effect) sum() record.Hash {
	switch {
	case !e.hash.IsZero():
		return e.hash
	case e.Result != nil:
		return record.SumResult(e.Result)
	case e.Error != nil:
		return record.SumResult(e.Error)
	}
	return record.Hash{}
}
