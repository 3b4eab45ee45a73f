package verify

import (
	"cmp"
	"fmt"
	"strings"

	"verax/checkpoint"
	"verax/ledger/record"
)

// trust decides which keys are used, and says whose they were.
type trust struct {
	pins    record.PublicKeys
	genesis *record.Genesis // nil if the first entry is none
}

// begin reads the first entry ahead of the others, which are examined under its keys.
// What is wrong with it is reported when it is examined itself.
func (t *trust) begin(first record.Stored) {
	if entry, err := record.Parse(first.Signed); err == nil {
		t.genesis, _ = entry.Genesis()
	}
}

func (t *trust) inUse() record.PublicKeys {
	if t.genesis == nil {
		return t.pins
	}
	own := t.genesis.Keys
	return record.PublicKeys{
		Record:     cmp.Or(t.pins.Record, own.Record),
		Effect:     cmp.Or(t.pins.Effect, own.Effect),
		Checkpoint: cmp.Or(t.pins.Checkpoint, own.Checkpoint),
	}
}

// checkOrigin refuses another ledger's head.
func (t *trust) checkOrigin(head checkpoint.Head) error {
	if t.genesis != nil && head.Origin != t.genesis.Origin {
		return fmt.Errorf("the checkpoint is of %.200q, and the ledger is %.200q", head.Origin, t.genesis.Origin)
	}
	return nil
}

func (*trust) see(*entry, *findings) {}

func (t *trust) conclude(f *findings) {
	if t.genesis == nil {
		f.say(Keys, NotChecked, "there is no genesis to name the keys")
		return
	}
	f.report.Origin = t.genesis.Origin
	var pinned, found []string
	sort := func(role string, pin, own checkpoint.PublicKey) {
		name := fmt.Sprintf("%s key %s", role, own.ID())
		switch {
		case own.IsZero():
			// Nothing was checked under it, so this must not pass.
			f.add(newProblem(Keys, 0, "", "the genesis names no %s key", role))
		case pin.IsZero():
			found = append(found, name)
		case pin == own:
			pinned = append(pinned, name)
		default:
			f.add(newProblem(Keys, 0, "", "the genesis names %s, and the pinned one is %s", name, pin.ID()))
		}
	}
	sort("record", t.pins.Record, t.genesis.Keys.Record)
	sort("effect", t.pins.Effect, t.genesis.Keys.Effect)
	sort("checkpoint", t.pins.Checkpoint, t.genesis.Keys.Checkpoint)
	// The record key signs the genesis, and a checkpoint is required, so only this one can be idle.
	if pin := t.pins.Effect; !pin.IsZero() && f.report.Effects == 0 && !f.partial {
		f.fail(Keys, "the pinned effect key %s has signed nothing: there is no effect row", pin.ID())
	}
	f.sayKeys(pinned, found)
}

func (f *findings) sayKeys(pinned, found []string) {
	status, parts := OK, []string{}
	if len(pinned) > 0 {
		parts = append(parts, "pinned: "+strings.Join(pinned, ", "))
	}
	if len(found) > 0 {
		status = Note
		parts = append(parts, "not pinned: "+strings.Join(found, ", ")+
			". A key found in the files shows only that the files agree with each other, not who wrote them")
	}
	f.say(Keys, status, "%s", strings.Join(parts, "; "))
}
