package witness

import (
	"errors"
	"fmt"
	"uuid"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/ledger/record"
	"verax/ledger/verify"
)

// errUnreadable accuses nobody: a body that was upgraded first writes actions that its witness does not know.
var errUnreadable = errors.New("is well signed, but this witness cannot read it")

// A replay goes on from a state, one entry at a time. It holds the tree's edge and the open allows, and no entry.
type replay struct {
	body     checkpoint.VerifierKey
	keys     record.PublicKeys
	verifier *record.Verifier
	tree     checkpoint.Tree
	open     verify.OpenAllows
}

func resume(s *state) (*replay, error) {
	tree, err := checkpoint.RestoreTree(s.Head.Size, s.Edge)
	if err != nil {
		return nil, err
	}
	if s.Head.Size > 0 && tree.Head(s.Body.Name) != s.Head {
		return nil, errors.New("its tree does not give its head")
	}
	r := &replay{body: s.Body, keys: s.Keys, verifier: record.NewVerifier(s.Keys), tree: tree}
	for _, allow := range s.Open {
		err = errors.Join(err, r.open.Open(allow))
	}
	return r, err
}

func (r *replay) state(cosigned []byte) *state {
	return &state{r.body, r.keys, r.tree.Head(r.body.Name), r.tree.Edge(), r.open.List(), string(cosigned)}
}

// add checks the next entry. Its error is a *Refusal, or errUnreadable.
func (r *replay) add(signed []byte) error {
	index := r.tree.Size()
	entry, err := record.Parse(signed)
	if index == 0 && err == nil {
		err = r.begin(entry)
	}
	if errors.Is(err, record.ErrClaims) && (index == 0 || r.verifier.Verify(entry.Envelope) == nil) {
		return fmt.Errorf("entry %d %w (%w): run the same version of verax as the body", index, errUnreadable, err)
	}
	if err == nil {
		err = r.verifier.Verify(entry.Envelope)
	}
	var ref string
	if err == nil {
		ref, err = r.pair(entry, signed)
	}
	if err != nil {
		return &Refusal{Cause: BadEntries, Reason: err.Error(), Entry: &index, Ref: ref}
	}
	r.tree.Add(tlog.RecordHash(signed), nil)
	return nil
}

func (r *replay) begin(entry record.Entry) error {
	genesis, err := entry.Genesis()
	if err != nil {
		return err
	}
	if genesis.Origin != r.body.Name || genesis.Keys.Checkpoint != r.body.Key {
		return fmt.Errorf("the genesis is not that of %s", r.body)
	}
	r.keys, r.verifier = genesis.Keys, record.NewVerifier(genesis.Keys)
	return nil
}

// pair matches rows with allows. With an error it gives the ref of the call.
func (r *replay) pair(entry record.Entry, signed []byte) (string, error) {
	switch {
	case entry.Decision != nil && entry.Decision.Verdict == record.Allow:
		ref, err := uuid.Parse(entry.Decision.Ref)
		if err != nil {
			return "", errors.New("the allow's ref is not a UUID")
		}
		return entry.Decision.Ref, r.open.Open(verify.Allow{Index: r.tree.Size(), Ref: ref, Hash: record.Sum(signed)})
	case entry.Effects != nil:
		for i := range entry.Effects.Rows {
			if err := r.open.Close(&entry.Effects.Rows[i]); err != nil {
				return entry.Effects.Rows[i].Ref.String(), err
			}
		}
	case entry.Control != nil:
		switch action := entry.Control.Action; action.(type) {
		case *record.Start, *record.Stop:
			if open := r.open.List(); len(open) > 0 {
				return open[0].Ref.String(), fmt.Errorf("the allow in entry %d has no row before this %s", open[0].Index, action.Name())
			}
		}
	}
	return "", nil
}
