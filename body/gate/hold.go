package gate

import (
	"cmp"
	"context"
	"slices"
	"time"
	"uuid"

	"verax/ledger"
	"verax/ledger/record"
)

// A HoldState says how far a hold has come.
type HoldState string

// A hold is open while it is Waiting or Approved.
const (
	Waiting  HoldState = "waiting"
	Approved HoldState = "approved" // until the caller comes for it
	rejected HoldState = "rejected"
	expired  HoldState = "expired"
	spent    HoldState = "spent"
	revoked  HoldState = "revoked"
)

// A Hold is a call that waits for an operator. What it asks for is in its defer.
type Hold struct {
	Defer       ledger.Receipt `json:"defer"`
	State       HoldState      `json:"state"`
	AtMs        int64          `json:"atMs"`
	ExpiresAtMs int64          `json:"expiresAtMs"`
	EndedAtMs   int64          `json:"endedAtMs,omitzero"`
	Caller      string         `json:"caller"`
	Tenant      string         `json:"tenant"`
	TokenID     string         `json:"tokenId"`
	Tool        string         `json:"tool"`
	Rule        string         `json:"rule"`
	Exact       record.Hash    `json:"argumentsHash"`
	Spend       *record.Spend  `json:"spend,omitzero"`
	Inputs      []record.Input `json:"inputs,omitempty"`
	// Approval is the Sum of the approve entry.
	Approval record.Hash `json:"approval,omitzero"`
	// Passkey is the id of the one that approved, if one did.
	Passkey record.Bytes `json:"passkey,omitzero"`
}

func (h *Hold) open() bool { return h.State == Waiting || h.State == Approved }

func (h *Hold) held() record.Held { return record.Held{Hold: h.Defer.Ref, HoldHash: h.Defer.Hash} }

const holdPrefix = "hold/"

func (h *Hold) key() string { return holdPrefix + h.Defer.Ref.String() }

func (h *Hold) overdue(now time.Time) bool { return now.UnixMilli() >= h.ExpiresAtMs }

// openIn leaves out a hold whose defer lies past the view, as state may be one commit ahead.
func (h *Hold) openIn(view *ledger.View, now time.Time) bool {
	return h.open() && !h.overdue(now) && h.Defer.Index < view.Size()
}

func readHold(view *ledger.View, ref uuid.UUID) (*Hold, error) {
	return ledger.Load[Hold](view, holdPrefix+ref.String())
}

func readHolds(view *ledger.View) (all []*Hold, err error) {
	err = ledger.LoadEach(view, holdPrefix, func(_ string, h *Hold) { all = append(all, h) })
	slices.SortFunc(all, func(a, b *Hold) int { return cmp.Compare(a.Defer.Index, b.Defer.Index) })
	return all, err
}

// OpenHold gives the hold under ref if it is open at now, or nil.
func OpenHold(view *ledger.View, ref uuid.UUID, now time.Time) (*Hold, error) {
	h, err := readHold(view, ref)
	if h == nil || !h.openIn(view, now) {
		return nil, err
	}
	return h, nil
}

// OpenHolds gives the holds that are open at now, oldest first.
func OpenHolds(view *ledger.View, now time.Time) ([]*Hold, error) {
	all, err := readHolds(view)
	return slices.DeleteFunc(all, func(h *Hold) bool { return !h.openIn(view, now) }), err
}

// CountHolds counts what OpenHolds would list, and reads none of them.
func (g *Gate) CountHolds(ctx context.Context) (waiting, approved int, err error) {
	err = g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		for _, h := range g.holds.byRef {
			switch {
			case h.overdue(tx.Now()):
			case h.State == Waiting:
				waiting++
			case h.State == Approved:
				approved++
			}
		}
		return nil
	})
	return waiting, approved, err
}

// A hold is a Hold that calls can wait on.
type hold struct {
	Hold
	changed chan struct{}
}

// lapse makes a hold's time run out now. tend records the expiry.
func (h *hold) lapse(tx *ledger.Tx) {
	h.ExpiresAtMs = min(h.ExpiresAtMs, tx.Now().UnixMilli())
	store(tx, h.key(), &h.Hold)
}

// sameCall is what makes two calls one for an operator.
type sameCall struct {
	tenant, tool string
	exact        record.Hash
}

func (h *Hold) call() sameCall { return sameCall{h.Tenant, h.Tool, h.Exact} }

// holds mirrors the stored holds. Memory is not taken back when an update fails,
// so its methods are the last thing that an update does.
type holds struct {
	byRef  map[uuid.UUID]*hold
	byCall map[sameCall]*hold
	open   map[string]int // by tenant
}

func (hs *holds) load(view *ledger.View) error {
	*hs = holds{map[uuid.UUID]*hold{}, map[sameCall]*hold{}, map[string]int{}}
	all, err := readHolds(view)
	for _, h := range all {
		hs.add(*h)
	}
	return err
}

func (hs *holds) add(stored Hold) *hold {
	h := &hold{stored, make(chan struct{})}
	hs.byRef[h.Defer.Ref], hs.byCall[h.call()] = h, h
	if h.open() {
		hs.open[h.Tenant]++
	}
	return h
}

// move changes the state of an open hold, and wakes the calls that wait on it.
func (hs *holds) move(tx *ledger.Tx, h *hold, to HoldState) {
	close(h.changed)
	h.State, h.changed = to, make(chan struct{})
	if !h.open() {
		h.EndedAtMs = tx.Now().UnixMilli()
		if hs.open[h.Tenant]--; hs.open[h.Tenant] == 0 {
			delete(hs.open, h.Tenant)
		}
	}
	if to == spent || to == revoked {
		hs.forget(tx, h)
	} else {
		store(tx, h.key(), &h.Hold)
	}
}

// forget drops a hold that has ended, so that the same call would open another.
func (hs *holds) forget(tx *ledger.Tx, h *hold) {
	tx.Set(h.key(), nil)
	delete(hs.byRef, h.Defer.Ref)
	if hs.byCall[h.call()] == h {
		delete(hs.byCall, h.call())
	}
}
