package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"uuid"

	"verax/body/gate"
	"verax/ledger/passkey"
	"verax/ledger/record"
)

// A Passkey is an operator's credential, whose sub is the operator's name.
type Passkey = gate.Passkey

// Passkeys lists those that are enrolled and not removed, oldest first.
func (s *Service) Passkeys() ([]Passkey, error) {
	all, err := gate.ReadPasskeys(s.Ledger.View())
	return slices.DeleteFunc(all, Passkey.Removed), err
}

// AllPasskeys lists the removed ones too.
func (s *Service) AllPasskeys(context.Context, record.Actor, None) ([]Passkey, error) {
	return gate.ReadPasskeys(s.Ledger.View())
}

// AllPasskeys asks the body, and reads its files if it does not answer.
func (c Client) AllPasskeys(ctx context.Context) ([]Passkey, error) {
	all, err := askPasskeys.Call(ctx, c, None{})
	if _, away := errors.AsType[*AwayError](err); away {
		return fromFiles(c, gate.ReadPasskeys)
	}
	return all, err
}

// RemovePasskey removes the one passkey that has this id, or else this name.
func (s *Service) RemovePasskey(ctx context.Context, by record.Actor, nameOrID string) (Passkey, error) {
	found, err := s.Passkeys()
	if err != nil {
		return Passkey{}, err
	}
	if at := slices.IndexFunc(found, func(p Passkey) bool { return p.ID.String() == nameOrID }); at >= 0 {
		found = found[at : at+1]
	} else {
		found = slices.DeleteFunc(found, func(p Passkey) bool { return p.Operator != nameOrID })
	}
	switch {
	case len(found) == 0:
		return Passkey{}, fmt.Errorf(`no enrolled passkey has the name or id %.80q; "verax operator list" shows them`, nameOrID)
	case len(found) > 1:
		return Passkey{}, fmt.Errorf(`%q has %d passkeys, and none was removed: name one by its id, which "verax operator list" shows`, nameOrID, len(found))
	}
	return found[0], s.Gate.Unenroll(ctx, by, found[0].ID)
}

// ApproveChallenge is what a passkey answers to approve the waiting call. The nonce has 16 to 64 bytes.
func (s *Service) ApproveChallenge(ref uuid.UUID, nonce []byte) ([]byte, error) {
	statement, err := s.Gate.Approving(ref)
	if err != nil {
		return nil, err
	}
	return statement.Challenge(nonce)
}

// ResumeChallenge is what a passkey answers to lift the halts at these indexes.
func (s *Service) ResumeChallenge(halts []int64, nonce []byte) ([]byte, error) {
	statement, err := s.Gate.Resuming(halts)
	if err != nil {
		return nil, err
	}
	return statement.Challenge(nonce)
}

// ApproveWithPasskey is Approve by the operator whose passkey has answered ApproveChallenge.
func (s *Service) ApproveWithPasskey(ctx context.Context, ref uuid.UUID, nonce []byte, a passkey.Assertion) error {
	if _, err := s.Offer(ctx, record.Actor{}, ref); err != nil {
		return err
	}
	return s.Gate.ApproveWithPasskey(ctx, ref, record.Consent{Assertion: a, Nonce: nonce})
}

// ResumeWithPasskey is Resume by the operator whose passkey has answered ResumeChallenge.
func (s *Service) ResumeWithPasskey(ctx context.Context, halts []int64, nonce []byte, a passkey.Assertion) error {
	if err := s.proveLife(ctx); err != nil {
		return err
	}
	_, err := s.Gate.ResumeWithPasskey(ctx, halts, record.Consent{Assertion: a, Nonce: nonce})
	return err
}
