package verify

import (
	"errors"
	"fmt"
	"uuid"

	"verax/ledger/record"
)

const (
	reasonApproved = "approved-by-operator"
	spendTool      = "spend"

	// maxOpenHolds bounds the memory that a ledger of defers alone can take.
	maxOpenHolds = 1 << 20
)

// A hold is as much of a defer as what follows from it has to match.
type hold struct {
	index                 int64
	hash, exact           record.Hash
	tenant, tool, tokenID string
	spend                 *record.Spend
	approval              record.Hash  // zero while it waits
	passkey               record.Bytes // the id of the one that approved, if one did
}

// approvals checks that whatever ran on an operator's word is what the operator approved, once.
// It forgets a hold as it ends, so whatever names that hold later finds none.
type approvals struct {
	open    map[uuid.UUID]*hold
	byToken map[string]int // counts open holds

	held, approved, spent int64
	blind                 bool // some decision had no context to read
}

func newApprovals() *approvals {
	return &approvals{open: map[uuid.UUID]*hold{}, byToken: map[string]int{}}
}

func (c *approvals) see(e *entry, f *findings) {
	var err error
	switch d := e.Decision; {
	case d == nil:
		err = c.seeAction(e)
	case e.context == nil:
		c.blind = true
	case d.Verdict == record.Defer:
		err = c.seeDefer(e)
	case d.Verdict == record.Allow:
		err = c.seeAllow(e)
	}
	if err != nil {
		f.add(e.problem(Approvals, "%v", err))
	}
}

func (c *approvals) seeDefer(e *entry) error {
	if other := c.open[e.ref]; other != nil {
		return fmt.Errorf("the defer in entry %d has the same ref and is still open", other.index)
	}
	if len(c.open) >= maxOpenHolds {
		return fmt.Errorf("more than %d holds are open at once", maxOpenHolds)
	}
	x := e.context
	c.open[e.ref] = &hold{
		index: e.Index, hash: e.hash, exact: x.ArgumentsHash, tenant: x.Tenant, tool: e.Decision.Tool, tokenID: x.TokenID, spend: x.Spend,
	}
	c.byToken[x.TokenID]++
	c.held++
	if !x.ArgumentsKept {
		return errors.New("the defer keeps no arguments, so no operator could see what it asks")
	}
	return nil
}

func (c *approvals) seeAllow(e *entry) error {
	d, x := e.Decision, e.context
	if x.Hold == uuid.Nil() {
		switch {
		case d.Reason == reasonApproved || x.Approval != record.Hash{}:
			return errors.New("it claims an approval, and names no hold")
		case d.Tool == spendTool || x.Spend != nil:
			return errors.New("it allows a spend that rests on no approval")
		}
		return nil
	}
	h, err := c.find(x.Hold)
	if err != nil {
		return err
	}
	c.end(x.Hold)
	c.spent++
	switch {
	case h.approval == record.Hash{}:
		return fmt.Errorf("its hold, entry %d, was not approved", h.index)
	case h.approval != x.Approval:
		return fmt.Errorf("it does not name the approve entry of its hold, entry %d", h.index)
	case h.tenant != x.Tenant:
		return fmt.Errorf("its hold, entry %d, is another tenant's", h.index)
	case h.tool != d.Tool:
		return fmt.Errorf("its hold, entry %d, is for another tool", h.index)
	case h.exact != x.ArgumentsHash:
		return fmt.Errorf("its hold, entry %d, is for other arguments", h.index)
	case d.Tool == spendTool && x.Spend == nil:
		return errors.New("it allows a spend, and its context states none")
	case (h.spend == nil) != (x.Spend == nil), h.spend != nil && *h.spend != *x.Spend:
		return fmt.Errorf("its hold, entry %d, is for another spend", h.index)
	}
	return nil
}

func (c *approvals) seeAction(e *entry) error {
	switch action := e.action().(type) {
	case *record.Approve:
		h, err := c.named(action.Held)
		if err != nil {
			return err
		}
		if h.approval != (record.Hash{}) {
			return fmt.Errorf("its hold, entry %d, is approved already", h.index)
		}
		if h.approval = e.hash; action.Passkey != nil {
			h.passkey = action.Passkey.CredentialID
		}
		c.approved++
	case *record.Reject:
		return c.endNamed(action.Held)
	case *record.Expire:
		return c.endNamed(action.Held)
	case *record.Revoke:
		return c.seeRevoke(action)
	}
	return nil
}

func (c *approvals) seeRevoke(revoke *record.Revoke) error {
	for _, ref := range revoke.Holds {
		h, err := c.find(ref)
		if err != nil {
			return err
		}
		if c.end(ref); h.tokenID != revoke.TokenID {
			return fmt.Errorf("it ends the hold in entry %d, which another token opened", h.index)
		}
	}
	if left := c.byToken[revoke.TokenID]; left > 0 {
		return fmt.Errorf("it leaves %s of its token open", count(int64(left), "hold", "holds"))
	}
	return nil
}

func (c *approvals) find(ref uuid.UUID) (*hold, error) {
	if h := c.open[ref]; h != nil {
		return h, nil
	}
	return nil, fmt.Errorf("it names %s, which is no open hold: there was none, or it was spent, rejected, expired or revoked", ref)
}

func (c *approvals) named(held record.Held) (*hold, error) {
	h, err := c.find(held.Hold)
	if err == nil && h.hash != held.HoldHash {
		err = fmt.Errorf("it does not name the record hash of its defer, entry %d", h.index)
	}
	return h, err
}

func (c *approvals) endNamed(held record.Held) error {
	h, err := c.named(held)
	if h != nil {
		c.end(held.Hold)
	}
	return err
}

func (c *approvals) end(ref uuid.UUID) {
	token := c.open[ref].tokenID
	if c.byToken[token]--; c.byToken[token] == 0 {
		delete(c.byToken, token)
	}
	delete(c.open, ref)
}

func (c *approvals) conclude(f *findings) {
	if c.blind {
		f.say(Approvals, NotChecked, lacksContext)
		return
	}
	f.say(Approvals, OK, "%s: %d approved, %d run, %d still open; each run is the call that was approved",
		count(c.held, "hold", "holds"), c.approved, c.spent, len(c.open))
}
