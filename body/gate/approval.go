package gate

import (
	"context"
	"fmt"
	"slices"
	"uuid"

	"verax/ledger"
	"verax/ledger/record"
)

// A NotOpenError says that a ref names no hold that can be decided.
type NotOpenError struct {
	Ref   uuid.UUID
	State HoldState // empty if the gate does not know it
}

func (e *NotOpenError) Error() string {
	if e.State == "" {
		return fmt.Sprintf("no call waits under %s; \"verax explain\" tells what became of it", e.Ref)
	}
	return fmt.Sprintf("the call under %s is already %s", e.Ref, e.State)
}

// Approve lets a held call run once, when its caller is there and all else still admits it.
func (g *Gate) Approve(ctx context.Context, by record.Actor, ref uuid.UUID) error {
	return g.approve(ctx, ref, nil, func(_ *ledger.Tx, h *hold) (record.Actor, error) {
		if g.NeedsPasskey(h.Rule) {
			return by, ErrNeedsPasskey
		}
		return by, nil
	})
}

// approve asks authorize, in the sequencer, on whose word.
func (g *Gate) approve(ctx context.Context, ref uuid.UUID, consent *record.Consent, authorize func(*ledger.Tx, *hold) (record.Actor, error)) error {
	return g.decideHold(ctx, ref, func(tx *ledger.Tx, h *hold) error {
		if h.State != Waiting {
			return &NotOpenError{ref, h.State}
		}
		by, err := authorize(tx, h)
		if err != nil {
			return err
		}
		receipt, err := tx.Append(ledger.Control{By: by, Action: &record.Approve{Held: h.held(), Passkey: consent}})
		if err == nil {
			if h.Approval = receipt.Hash; consent != nil {
				h.Passkey = slices.Clone(consent.CredentialID)
			}
			g.holds.move(tx, h, Approved)
		}
		return err
	})
}

// Reject ends a hold. It also takes back an approval that has not been spent.
func (g *Gate) Reject(ctx context.Context, by record.Actor, ref uuid.UUID) error {
	return g.decideHold(ctx, ref, func(tx *ledger.Tx, h *hold) error {
		_, err := tx.Append(ledger.Control{By: by, Action: &record.Reject{Held: h.held()}})
		if err == nil {
			g.holds.move(tx, h, rejected)
		}
		return err
	})
}

func (g *Gate) decideHold(ctx context.Context, ref uuid.UUID, decide func(*ledger.Tx, *hold) error) error {
	return g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		switch h := g.holds.byRef[ref]; {
		case h == nil:
			return &NotOpenError{Ref: ref}
		case !h.open():
			return &NotOpenError{ref, h.State}
		case h.overdue(tx.Now()):
			return &NotOpenError{ref, expired}
		default:
			return decide(tx, h)
		}
	})
}
