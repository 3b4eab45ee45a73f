package audit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"verax/checkpoint"
	"verax/ledger/record"
	"verax/ledger/verify"
	"verax/watcher/pause"
)

// Keys are the public keys that a ledger names.
type Keys struct {
	Origin string `json:"origin"`
	// Body is the checkpoint key, in the form by which watchers know the body.
	Body checkpoint.VerifierKey `json:"verifierKey"`
	// Keys has the body's three, then the watchers' that controls name, then those known
	// only from pause orders. Each group is oldest first.
	Keys []Key `json:"keys"`
}

// A Key is one public key in one role.
type Key struct {
	Role string `json:"role"`
	ID   string `json:"id"`
	PEM  string `json:"pem"`
	// Verifier is known for a watcher that has cosigned.
	Verifier checkpoint.VerifierKey `json:"verifierKey,omitzero"`
}

func newKey(role string, key checkpoint.PublicKey) Key {
	return Key{Role: role, ID: key.ID().String(), PEM: string(key.PEM())}
}

// Keys reads the genesis, the watcher controls and the halts, and checks their signatures.
func (s *Source) Keys() (*Keys, error) {
	view := s.view
	genesis, err := view.Genesis()
	if err != nil {
		return nil, err
	}
	own, examiner := genesis.Keys, verify.NewExaminer(genesis.Keys)
	if _, err := signedAction(view, examiner, &record.Genesis{}, 0); err != nil {
		return nil, err
	}
	cosigned, cosignedErr := view.cosigned()
	watchers, watchersErr := signedControls(view, examiner, &record.Watcher{})
	halts, haltsErr := signedControls(view, examiner, &record.Halt{})
	if err := cmp.Or(cosignedErr, watchersErr, haltsErr); err != nil {
		return nil, err
	}
	keys := []Key{newKey("record", own.Record), newKey("effect", own.Effect), newKey("checkpoint", own.Checkpoint)}
	for _, watcher := range watchers {
		key := newKey(string(watcher.action.Role), watcher.action.Key)
		if i := slices.IndexFunc(cosigned, func(c record.Cosigned) bool { return c.Watcher() == *watcher.action }); i >= 0 {
			key.Verifier = cosigned[i].Key
		}
		keys = append(keys, key)
	}
	for _, halt := range halts {
		order, err := pause.Parse(halt.action.Signed)
		if err != nil || order.Key.IsZero() || order.Origin != genesis.Origin {
			continue
		}
		if key := newKey(string(record.Watchdog), order.Key); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return &Keys{genesis.Origin, checkpoint.VerifierKey{Name: genesis.Origin, Key: own.Checkpoint}, keys}, nil
}

type control[A record.Action] struct {
	index  int64
	action A
}

// signedControls checks the controls of one kind, and gives them oldest first.
func signedControls[A record.Action](view *history, examiner *verify.Examiner, kind A) (controls []control[A], err error) {
	for index, err := range view.Controls(kind, view.size) {
		if err != nil {
			return nil, err
		}
		action, err := signedAction(view, examiner, kind, index)
		if err != nil {
			return nil, err
		}
		controls = append(controls, control[A]{index, action})
	}
	slices.Reverse(controls)
	return controls, nil
}

func signedAction[A record.Action](view *history, examiner *verify.Examiner, kind A, index int64) (action A, err error) {
	stored, err := view.Stored(index)
	if err != nil {
		return action, err
	}
	examined := examiner.Examine(stored)
	if len(examined.Problems) > 0 {
		return action, errors.New(examined.Problems[0].String())
	}
	action, ok := record.ActionOf[A](examined.Entry)
	if !ok {
		return action, fmt.Errorf("entry %d is listed as a %s control, and is none", index, kind.Name())
	}
	return action, nil
}
