package gate

import (
	"errors"
	"fmt"

	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
)

// checkHold reports that a call waits, or leaves in r.hold the approval that it may spend.
func (g *Gate) checkHold(tx *ledger.Tx, r *request) (a admission, waits bool, err error) {
	if r.hold != nil && r.hold.State == revoked {
		r.hold = nil // it was opened by another token than this call's
	}
	// A call that has joined a hold stays with it, even if the policy is loosened meanwhile.
	if r.hold == nil && r.verdict.Mode != policy.Approve {
		return a, false, nil
	}
	if r.hold == nil {
		r.hold = g.holds.byCall[sameCall{r.Caller.Tenant, r.Name, r.hashes.Exact}]
	}
	if r.hold == nil {
		a, err = g.openHold(tx, r)
		return a, true, err
	}
	switch state := r.hold.State; {
	case state == spent:
		err = refuse(ReasonApprovalSpent, "The same call was sent more than once, and another of them has used the approval and run. Call again only if it should run a second time.")
	case state == rejected:
		err = refuse(ReasonRejected, "An operator has rejected this call; do not repeat it.")
	case state == expired:
		err = refuse(ReasonExpired, "This call's hold expired before it could run. Call again to ask an operator anew.")
	case r.hold.overdue(tx.Now()):
		// tend has not come round yet. It records the expiry, and the call then learns of it.
		return r.deferred(), true, nil
	case state == Approved && r.hold.Passkey == nil && r.verdict.Rule.NeedsPasskey:
		// It was approved before the rule asked for a passkey, or under another rule.
		r.hold.lapse(tx)
		return r.deferred(), true, nil
	default:
		if err = g.checkHoldsInputs(tx, r.hold); err == nil && state == Waiting {
			return r.deferred(), true, nil
		}
	}
	return a, false, err
}

// checkHoldsInputs ends a hold whose call relied on something that has since
// changed. A repeat cannot get round that by naming other inputs, or none.
func (g *Gate) checkHoldsInputs(tx *ledger.Tx, h *hold) error {
	err := g.checkInputs(tx, h.Tenant, h.Inputs)
	if _, stale := errors.AsType[*Refusal](err); stale {
		h.lapse(tx)
	}
	return err
}

func (r *request) deferred() admission {
	why := "This call waits for an operator's approval and has not run. Send the same call again later: once it is approved, that runs it."
	return admission{
		Ref: r.hold.Defer.Ref, Verdict: record.Defer, Refusal: *refuse(policy.ReasonApprovalRequired, why),
		changed: r.hold.changed,
	}
}

func (g *Gate) openHold(tx *ledger.Tx, r *request) (admission, error) {
	caller := r.Caller
	if g.holds.open[caller.Tenant] >= maxOpenHolds {
		return admission{}, refuse(ReasonTooManyHolds, fmt.Sprintf("%d of your calls wait for an operator already; let those be decided first.", maxOpenHolds))
	}
	// Nobody should be asked to approve what today's budget already rules out.
	if _, err := countSpend(tx, r); err != nil {
		return admission{}, err
	}
	if err := g.chargeRefusal(tx, r, len(r.arguments.Exact)/refusalBytes); err != nil {
		return admission{}, err
	}
	draft := r.draft(record.Defer, policy.ReasonApprovalRequired)
	receipt, err := tx.Append(draft)
	if err != nil {
		return admission{}, err
	}
	opened := Hold{
		Defer: receipt, State: Waiting, AtMs: tx.Now().UnixMilli(), ExpiresAtMs: tx.Now().Add(r.law.ApprovalTTL()).UnixMilli(),
		Caller: caller.Subject, Tenant: caller.Tenant, TokenID: caller.TokenID,
		Tool: r.Name, Rule: draft.Context.Rule, Exact: r.hashes.Exact, Spend: draft.Context.Spend, Inputs: r.inputs,
	}
	store(tx, opened.key(), &opened)
	r.hold = g.holds.add(opened)
	a := r.deferred()
	a.opened = &opened
	return a, nil
}

// expireHolds ends the holds whose time has passed, and forgets those that ended long ago.
func (g *Gate) expireHolds(tx *ledger.Tx) error {
	for _, h := range g.holds.byRef {
		switch {
		case h.open() && h.overdue(tx.Now()):
			if _, err := tx.Append(ledger.Control{By: record.Body(), Action: &record.Expire{Held: h.held()}}); err != nil {
				return err
			}
			g.holds.move(tx, h, expired)
		case !h.open() && tx.Now().UnixMilli() >= h.EndedAtMs+endedHoldKept.Milliseconds():
			g.holds.forget(tx, h)
		}
	}
	return nil
}
