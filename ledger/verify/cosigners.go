package verify

import (
	"fmt"
	"slices"
	"strings"

	"verax/checkpoint"
	"verax/ledger/record"
)

// cosigners finds how far each witness and watchtower vouches for the ledger.
type cosigners struct {
	stored []record.Cosigned
	pins   []record.Watcher
	heads  *heads
	kept   *kept
	// hold checks that the entries bear a head out.
	hold func(checkpoint.Head) error
	// recorded has the keys in question, and the roles in which controls name them.
	recorded map[checkpoint.PublicKey][]record.Role

	order    []record.Watcher
	furthest map[record.Watcher]checkpoint.Cosignature
}

func newCosigners(stored []record.Cosigned, options Options, heads *heads, kept *kept) *cosigners {
	c := &cosigners{
		stored: stored, heads: heads, kept: kept, hold: heads.hold,
		recorded: map[checkpoint.PublicKey][]record.Role{}, furthest: map[record.Watcher]checkpoint.Cosignature{},
	}
	if !options.Witness.IsZero() {
		c.pins = append(c.pins, record.Watcher{Role: record.Witness, Key: options.Witness})
	}
	for _, key := range options.Watchtowers {
		c.pins = append(c.pins, record.Watcher{Role: record.Watchtower, Key: key})
	}
	for _, pin := range c.pins {
		c.recorded[pin.Key] = nil
	}
	for _, cosigned := range stored {
		c.recorded[cosigned.Key.Key] = nil
		heads.expect([]byte(cosigned.Checkpoint))
	}
	return c
}

func (c *cosigners) see(e *entry, _ *findings) {
	if w, ok := e.action().(*record.Watcher); ok {
		if roles, wanted := c.recorded[w.Key]; wanted && !slices.Contains(roles, w.Role) {
			c.recorded[w.Key] = append(roles, w.Role)
		}
	}
}

func (c *cosigners) conclude(f *findings) {
	for _, cosigned := range c.stored {
		if err := c.takeStored(cosigned); err != nil {
			f.fail(checkOf(cosigned.Role), "the stored cosignature of key %s: %v", cosigned.Key.Key.ID(), err)
		}
	}
	for _, pin := range c.pins {
		if err := c.takePinned(pin); err != nil {
			f.fail(checkOf(pin.Role), "%v", err)
		}
	}
	report := &f.report
	report.Witnesses, report.Watchtowers = c.list(record.Witness), c.list(record.Watchtower)
	for _, witness := range report.Witnesses {
		report.Witnessed.SameOrg = max(report.Witnessed.SameOrg, c.heads.marks[witness.Size].rows)
	}
	report.Witnessed.Self -= report.Witnessed.SameOrg
	sayCosigners(f, Witness, report.Witnesses,
		fmt.Sprintf("rows: %d %s, %d %s", report.Witnessed.SameOrg, SameOrg, report.Witnessed.Self, Self))
	sayCosigners(f, Watchtower, report.Watchtowers, "a watchtower sees no rows, and gives them no class")
}

func checkOf(role record.Role) Name {
	if role == record.Watchtower {
		return Watchtower
	}
	return Witness
}

func (c *cosigners) takeStored(cosigned record.Cosigned) error {
	cosignature, err := cosigned.Open(c.heads.keys.inUse().Checkpoint)
	if err != nil {
		return err
	}
	if err := c.hold(cosignature.Head); err != nil {
		return err
	}
	if !slices.Contains(c.recorded[cosigned.Key.Key], cosigned.Role) {
		return fmt.Errorf("no entry records that key as a %.40s", cosigned.Role)
	}
	c.take(cosigned.Watcher(), cosignature)
	return nil
}

func (c *cosigners) takePinned(pin record.Watcher) error {
	// A cosignature does not say what was checked, so a mistaken pin would give rows a class.
	asTower := record.Watcher{Role: record.Watchtower, Key: pin.Key}
	if pin.Role == record.Witness && (slices.Contains(c.pins, asTower) || slices.Contains(c.recorded[pin.Key], record.Watchtower)) {
		delete(c.furthest, pin)
		return fmt.Errorf("the pinned key %s is a watchtower's, which sees no rows", pin.Key.ID())
	}
	for _, signed := range c.kept.held {
		if cosignature, err := checkpoint.OpenCosignature(signed, pin.Key); err == nil {
			c.take(pin, cosignature)
		}
	}
	if _, signed := c.furthest[pin]; !signed {
		return fmt.Errorf("the pinned key %s has cosigned no head of this ledger as a %s", pin.Key.ID(), pin.Role)
	}
	return nil
}

func (c *cosigners) take(by record.Watcher, cosignature checkpoint.Cosignature) {
	old, known := c.furthest[by]
	if !known {
		c.order = append(c.order, by)
	}
	if cosignature.Size > old.Size || cosignature.Size == old.Size && cosignature.At.After(old.At) {
		c.furthest[by] = cosignature
	}
}

// list gives the cosigners that count: where a role has pins, only those.
func (c *cosigners) list(role record.Role) (list []Cosigner) {
	pinned := slices.ContainsFunc(c.pins, func(pin record.Watcher) bool { return pin.Role == role })
	for _, by := range c.order {
		if cosignature, ok := c.furthest[by]; ok && by.Role == role && pinned == slices.Contains(c.pins, by) {
			list = append(list, Cosigner{by.Key.ID().String(), pinned, cosignature.Size, cosignature.At.UnixMilli()})
		}
	}
	return list
}

func sayCosigners(f *findings, check Name, list []Cosigner, rows string) {
	if len(list) == 0 {
		f.say(check, Note, "none has cosigned; %s", rows)
		return
	}
	var parts []string
	for _, c := range list {
		parts = append(parts, fmt.Sprintf("key %s cosigned entries 0 to %d at %s", c.Key, c.Size-1, timeText(c.AtMs)))
	}
	if signed := strings.Join(parts, ", "); list[0].Pinned {
		f.say(check, OK, "pinned: %s; %s", signed, rows)
	} else {
		f.say(check, Note, "%s; %s; %s", signed, rows, fromTheFiles)
	}
}
