package gate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"uuid"

	"verax/ledger"
	"verax/ledger/passkey"
	"verax/ledger/record"
)

const passkeyPrefix = "passkey/"

// Why an operator's word is not taken.
var (
	errNotEnrolled  = errors.New("that passkey is not enrolled, or has been removed")
	ErrNeedsPasskey = errors.New(`this call's rule demands a passkey: approve it on the operator's page, which "verax operator enroll" opens if you have none`)
)

// A Passkey is one that has been enrolled. Its counter is that of its last assertion.
type Passkey struct {
	passkey.Credential
	RPID         string `json:"rpId"`
	EnrolledAtMs int64  `json:"enrolledAtMs"`
	RemovedAtMs  int64  `json:"removedAtMs,omitzero"`
}

// Removed reports whether the passkey is refused.
func (p Passkey) Removed() bool { return p.RemovedAtMs != 0 }

func passkeyKey(id passkey.Bytes) string { return passkeyPrefix + record.Sum(id).String() }

// ReadPasskeys gives every passkey, removed or not, oldest first.
func ReadPasskeys(view *ledger.View) (all []Passkey, err error) {
	err = ledger.LoadEach(view, passkeyPrefix, func(_ string, p *Passkey) { all = append(all, *p) })
	slices.SortStableFunc(all, func(a, b Passkey) int { return cmp.Compare(a.EnrolledAtMs, b.EnrolledAtMs) })
	return all, err
}

func enrolled(tx *ledger.Tx, id passkey.Bytes) (*Passkey, error) {
	p, err := ledger.Load[Passkey](tx, passkeyKey(id))
	if err == nil && (p == nil || p.Removed()) {
		return nil, errNotEnrolled
	}
	return p, err
}

// Enroll records a passkey. An id is enrolled once, so that a removal is for good.
func (g *Gate) Enroll(ctx context.Context, by record.Actor, action record.Enroll) error {
	if err := passkey.CheckEnrolment(action); err != nil {
		return err
	}
	return g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		if known, err := tx.Get(passkeyKey(action.ID)); known != nil || err != nil {
			return cmp.Or(err, errors.New("that passkey has been enrolled before; make a new one"))
		}
		store(tx, passkeyKey(action.ID), &Passkey{Credential: action.Credential, RPID: action.RPID, EnrolledAtMs: tx.Now().UnixMilli()})
		_, err := tx.Append(ledger.Control{By: by, Action: &action})
		return err
	})
}

// Unenroll removes a passkey, and ends the holds that it approved and that have not run.
func (g *Gate) Unenroll(ctx context.Context, by record.Actor, id passkey.Bytes) error {
	return g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		p, err := enrolled(tx, id)
		if err != nil {
			return err
		}
		if _, err := tx.Append(ledger.Control{By: by, Action: &record.Unenroll{ID: id, Operator: p.Operator}}); err != nil {
			return err
		}
		p.RemovedAtMs = max(tx.Now().UnixMilli(), 1)
		store(tx, passkeyKey(id), p)
		for _, h := range g.holds.byRef {
			if h.State == Approved && bytes.Equal(h.Passkey, id) {
				h.lapse(tx)
			}
		}
		return nil
	})
}

// acceptConsent runs in the sequencer, where neither a removal nor a second use can race it.
func acceptConsent(tx *ledger.Tx, s passkey.Statement, consent record.Consent) (record.Actor, error) {
	p, err := enrolled(tx, consent.CredentialID)
	if err != nil {
		return record.Actor{}, err
	}
	if err := passkey.Accept(&p.Credential, p.RPID, s, consent); err != nil {
		return record.Actor{}, err
	}
	store(tx, passkeyKey(p.ID), p)
	return record.Actor{By: p.Operator, Via: record.ViaPasskey}, nil
}

// NeedsPasskey reports whether the rule of that id, in the policy in force, demands one.
func (g *Gate) NeedsPasskey(ruleID string) bool {
	rule := g.Policy().Rule(ruleID)
	return rule != nil && rule.NeedsPasskey
}

// Approving gives what a passkey signs to approve a waiting call.
func (g *Gate) Approving(ref uuid.UUID) (passkey.Statement, error) {
	h, err := readHold(g.ledger.View(), ref)
	switch {
	case err != nil:
		return passkey.Statement{}, err
	case h == nil:
		return passkey.Statement{}, &NotOpenError{Ref: ref}
	case h.State != Waiting:
		return passkey.Statement{}, &NotOpenError{ref, h.State}
	}
	return passkey.Approving(g.ledger.Origin(), h.held()), nil
}

// ApproveWithPasskey is Approve by whoever's passkey has consented.
func (g *Gate) ApproveWithPasskey(ctx context.Context, ref uuid.UUID, consent record.Consent) error {
	return g.approve(ctx, ref, &consent, func(tx *ledger.Tx, h *hold) (record.Actor, error) {
		return acceptConsent(tx, passkey.Approving(g.ledger.Origin(), h.held()), consent)
	})
}

// Resuming gives what a passkey signs to lift the halts at these indexes, in whatever order they come.
func (g *Gate) Resuming(shown []int64) (passkey.Statement, error) {
	view := g.ledger.View()
	halt, err := ReadHalt(view)
	if halt == nil || len(shown) == 0 {
		return passkey.Statement{}, cmp.Or(err, errNotHalted)
	}
	var halts []passkey.Halt
	for _, index := range slices.Compact(slices.Sorted(slices.Values(shown))) {
		if !slices.ContainsFunc(halt.Causes, func(c Cause) bool { return c.Index == index }) {
			return passkey.Statement{}, errNotHalted
		}
		stored, _, err := view.Entry(index)
		if err != nil {
			return passkey.Statement{}, fmt.Errorf("read the halt: %w", err)
		}
		halts = append(halts, passkey.Halt{Index: index, Hash: record.Sum(stored.Signed)})
	}
	return passkey.Resuming(g.ledger.Origin(), halts), nil
}

// ResumeWithPasskey is Resume by whoever's passkey has consented. It lifts all that were signed for, or none.
func (g *Gate) ResumeWithPasskey(ctx context.Context, shown []int64, consent record.Consent) (*Halt, error) {
	statement, err := g.Resuming(shown)
	if err != nil {
		return nil, err
	}
	return g.resume(ctx, shown, &consent, func(tx *ledger.Tx, lifted []int64) (record.Actor, error) {
		if len(lifted) != len(statement.Halts) {
			return record.Actor{}, errNotHalted
		}
		return acceptConsent(tx, statement, consent)
	})
}
