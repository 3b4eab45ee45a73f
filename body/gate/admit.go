package gate

import (
	"context"
	"errors"
	"fmt"

	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
)

// An admission is what the sequencer made of a request: an answer, a permit to
// run, or something to wait for before asking again.
type admission struct {
	Answer
	permit  *Permit
	changed <-chan struct{}
	opened  *Hold // if the request has opened one
}

var errPolicyChanged = errors.New("the policy changed")

// admit gives an admission that is on disk.
func (g *Gate) admit(ctx context.Context, r *request) (a admission, err error) {
	for {
		r.judge(g.law.Load())
		err = g.ledger.Update(ctx, func(tx *ledger.Tx) (err error) {
			// A decision must name the policy that the ledger shows in force at its place.
			if g.law.Load() != r.law {
				return errPolicyChanged
			}
			a, err = g.sequence(tx, r)
			return err
		})
		if !errors.Is(err, errPolicyChanged) {
			return a, err
		}
	}
}

// sequence turns a request away unrecorded, or decides it.
func (g *Gate) sequence(tx *ledger.Tx, r *request) (admission, error) {
	round := g.roundOf(tx)
	switch {
	case g.Revoked(r.Caller.TokenID):
		return admission{}, ErrRevoked
	case r.waited && tx.Now().After(r.Caller.Expires):
		return admission{}, ErrTokenExpired
	case !round.takeRoom(r.law.DiskFreeBytes(), entryBytes+len(r.arguments.Exact)):
		return admission{}, ErrDiskLow
	}
	a, err := g.decide(tx, r, round)
	if err == nil || errors.Is(err, ErrThrottled) {
		return a, err
	}
	refusal, refused := errors.AsType[*Refusal](err)
	if !refused {
		g.options.Log.Error("a call is refused because the gate's state cannot be read", "err", err)
		refusal = refuse(ReasonStateUnreadable, "The gateway cannot read what it needs to decide, so it refuses; ask the operator.")
	}
	return g.deny(tx, r, refusal)
}

// decide is the order of the checks. None writes for a call that a later one may refuse.
func (g *Gate) decide(tx *ledger.Tx, r *request, round *round) (admission, error) {
	if err := g.checkHalt(tx, r, round); err != nil {
		return admission{}, err
	}
	if r.verdict.Mode == policy.Deny {
		return admission{}, refuse(r.verdict.Reason, r.verdict.Why)
	}
	if a, repeated, err := g.checkRef(tx, r); repeated || err != nil {
		return a, err
	}
	if err := g.checkInputs(tx, r.Caller.Tenant, r.inputs); err != nil {
		return admission{}, err
	}
	if r.vet != nil {
		if err := r.vet(tx); err != nil {
			return admission{}, err
		}
	}
	if a, waits, err := g.checkHold(tx, r); waits || err != nil {
		return a, err
	}
	counts, err := count(tx, r)
	if err != nil {
		return admission{}, err
	}
	return g.allow(tx, r, round, counts)
}

func (g *Gate) checkInputs(tx *ledger.Tx, tenant string, inputs []record.Input) error {
	for _, input := range inputs {
		if valid, err := g.options.InputValid(tx, tenant, input); err != nil {
			return err
		} else if !valid {
			return refuse(ReasonInputInvalid, fmt.Sprintf("The memory item %q in _inputs is missing, changed or not valid now. Read it again before you rely on it.", input.ID))
		}
	}
	return nil
}

func (g *Gate) allow(tx *ledger.Tx, r *request, round *round, counts []ledger.State) (admission, error) {
	reason := policy.ReasonAllow
	if r.hold != nil {
		reason = ReasonApproved
	}
	receipt, err := tx.Append(r.draft(record.Allow, reason))
	if err != nil {
		return admission{}, err
	}
	for _, counted := range counts {
		tx.Set(counted.Key, counted.Value)
	}
	if r.hold != nil {
		g.holds.move(tx, r.hold, spent)
	}
	g.claimRef(tx, r, receipt)
	return admission{Ref: receipt.Ref, Verdict: record.Allow, permit: &Permit{receipt, r, round, g.halts.Load()}}, nil
}

func (g *Gate) deny(tx *ledger.Tx, r *request, refusal *Refusal) (admission, error) {
	if err := g.chargeRefusal(tx, r, 0); err != nil {
		return admission{}, err
	}
	receipt, err := tx.Append(r.draft(record.Deny, refusal.Reason))
	if err != nil {
		return admission{}, err
	}
	if refusal.Reason == ReasonRejected || refusal.Reason == ReasonExpired {
		g.holds.forget(tx, r.hold) // the caller has been told, and may ask anew
	}
	return admission{Ref: receipt.Ref, Verdict: record.Deny, Refusal: *refusal}, nil
}

// store is for the gate's own state, which always marshals.
func store[T any](tx *ledger.Tx, key string, value *T) {
	if err := ledger.Store(tx, key, value); err != nil {
		panic(err)
	}
}
