package verify

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"uuid"

	"verax/ledger/record"
)

// maxOpenAllows is far above what a body can run at once. It bounds the memory
// that a ledger stripped of its rows can take.
const maxOpenAllows = 1 << 20

// An Allow is as much of one as its row has to match.
type Allow struct {
	Index int64
	Ref   uuid.UUID
	Hash  record.Hash
}

// OpenAllows are the allows that have no row yet. The zero value holds none.
type OpenAllows struct{ byRef map[uuid.UUID]Allow }

// Open adds an allow.
func (o *OpenAllows) Open(allow Allow) error {
	if other, taken := o.byRef[allow.Ref]; taken {
		return fmt.Errorf("the allow in entry %d has the same ref and is still open", other.Index)
	}
	if len(o.byRef) >= maxOpenAllows {
		return fmt.Errorf("more than %d allows are open at once", maxOpenAllows)
	}
	if o.byRef == nil {
		o.byRef = map[uuid.UUID]Allow{}
	}
	o.byRef[allow.Ref] = allow
	return nil
}

// Close checks that row names an open allow by its ref and record hash, and closes that allow.
func (o *OpenAllows) Close(row *record.Row) error {
	allow, open := o.byRef[row.Ref]
	if !open {
		return errors.New("the row has no open allow: there was none, or it already has a row")
	}
	if allow.Hash != row.Allow {
		return fmt.Errorf("the row does not name the record hash of its allow, entry %d", allow.Index)
	}
	delete(o.byRef, row.Ref)
	return nil
}

// List gives the open allows, oldest first.
func (o *OpenAllows) List() []Allow {
	return slices.SortedFunc(maps.Values(o.byRef), func(a, b Allow) int { return cmp.Compare(a.Index, b.Index) })
}

// see opens the entry if it is an allow.
func (o *OpenAllows) see(e *entry, f *findings) {
	if e.Decision == nil || e.Decision.Verdict != record.Allow {
		return
	}
	if err := o.Open(Allow{e.Index, e.ref, e.hash}); err != nil {
		f.add(e.problem(EffectBinding, "%v", err))
	}
}
