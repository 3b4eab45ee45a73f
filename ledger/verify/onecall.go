package verify

import (
	"cmp"
	"slices"
	"uuid"

	"verax/ledger/record"
)

// oneCall checks that an excerpt's decisions and rows are those of its call, and agree.
type oneCall struct {
	ref       uuid.UUID
	approvals *approvals
	decisions []*entry
	open      OpenAllows
}

func (c *oneCall) see(e *entry, f *findings) {
	if revoke, isRevoke := e.action().(*record.Revoke); isRevoke {
		// It also ends holds that are not in the excerpt.
		for _, ref := range revoke.Holds {
			if c.approvals.open[ref] != nil {
				c.approvals.end(ref)
			}
		}
	} else {
		c.approvals.see(e, f)
	}
	if e.Decision != nil {
		c.decisions = append(c.decisions, e)
	}
	c.open.see(e, f)
	if e.Effects == nil {
		return
	}
	// The entry's other rows are of other calls.
	if slices.ContainsFunc(e.Effects.Rows, func(row record.Row) bool { return c.open.Close(&row) == nil }) {
		f.report.Witnessed.Self++
	} else {
		f.add(e.problem(EffectBinding, "none of its rows names the ref and record hash of the call's allow"))
	}
}

// holdOf gives the hold that a decision opens or follows from, or else its own ref.
func holdOf(e *entry) uuid.UUID {
	if e.context == nil {
		return e.ref
	}
	return cmp.Or(e.context.Hold, e.ref)
}

func (c *oneCall) conclude(f *findings) {
	f.report.Effects = f.report.Witnessed.Self
	i := slices.IndexFunc(c.decisions, func(e *entry) bool { return e.ref == c.ref })
	if i < 0 {
		f.fail(Storage, "the excerpt is said to be of the call %s, and holds no such decision", c.ref)
		return
	}
	for _, e := range c.decisions {
		if holdOf(e) != holdOf(c.decisions[i]) {
			f.add(e.problem(Storage, "it is no record of the call %s", c.ref))
		}
	}
	switch {
	case len(c.open.List()) > 0:
		f.say(EffectBinding, Note, "the allow has no row here: it was in flight, or the row was left out")
	case f.report.Effects > 0:
		f.say(EffectBinding, OK, "the row closes the call's allow")
	default:
		f.say(EffectBinding, OK, "the excerpt holds no allow, and no row")
	}
	switch {
	case c.approvals.blind:
		f.say(Approvals, NotChecked, lacksContext)
	case len(c.approvals.open) > 0:
		f.say(Approvals, Note, "the hold has no end here: it was still open, or what followed was left out")
	case c.approvals.spent > 0:
		f.say(Approvals, Note, "what ran is the call that was approved; an excerpt cannot show that the hold was still open")
	default:
		f.say(Approvals, OK, "no allow in the excerpt rests on an approval")
	}
}
