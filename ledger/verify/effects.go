package verify

import "verax/ledger/record"

// effects checks that allows and rows pair off.
type effects struct{ open OpenAllows }

func (c *effects) see(e *entry, f *findings) {
	c.open.see(e, f)
	if e.Effects != nil {
		for i := range e.Effects.Rows {
			row := &e.Effects.Rows[i]
			if err := c.open.Close(row); err != nil {
				f.add(newProblem(EffectBinding, e.Index, row.Ref.String(), "%v", err))
			} else {
				f.report.Witnessed.Self++
			}
		}
	}
	switch action := e.action(); action.(type) {
	case *record.Start, *record.Stop:
		for _, allow := range c.open.List() {
			f.add(newProblem(EffectsComplete, allow.Index, allow.Ref.String(),
				"the allow has no row before the %s in entry %d", action.Name(), e.Index))
		}
		c.open = OpenAllows{}
	}
}

func (c *effects) conclude(f *findings) {
	f.say(EffectBinding, OK, "%s, each closing one allow", count(f.report.Effects, "row", "rows"))
	f.say(EffectsComplete, OK, "every allow has its row")
	if open := c.open.List(); len(open) > 0 {
		f.say(EffectsComplete, Note, "%s in flight, with no row yet; the oldest is entry %d (ref %s)",
			count(int64(len(open)), "allow is", "allows are"), open[0].Index, open[0].Ref)
	}
}
