package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"verax/ledger"
	"verax/ledger/record"
	"verax/watcher/pause"
)

const (
	haltKey   = "halt"
	recentKey = "orders"
)

// orderKey remembers a pause order for good, so that one that was lifted does not halt again.
func orderKey(id string) string { return "order/" + id }

// viaWatchdog marks a halt whose order a watchdog signed, and viaFile any other from the pause directory.
const (
	viaWatchdog = string(record.Watchdog)
	viaFile     = "pause-file"
)

// A Halt lasts while it has a cause.
type Halt struct {
	Causes []Cause `json:"causes"`
	// Refused counts the calls refused since it began, and RefusedTools those of the first few tools.
	Refused      int64            `json:"refused"`
	RefusedTools map[string]int64 `json:"refusedTools"`
}

// A Cause is one halt entry that no resume has lifted.
type Cause struct {
	Index int64 `json:"index"`
	AtMs  int64 `json:"atMs"`
	record.Actor
	Reason      string `json:"reason"`
	Order       string `json:"order"`
	OrderedAtMs int64  `json:"orderedAtMs,omitzero"`
}

// Has reports whether the order of that id is a cause. A nil Halt has none.
func (h *Halt) Has(order string) bool {
	return h != nil && slices.ContainsFunc(h.Causes, func(c Cause) bool { return c.Order == order })
}

// ReadHalt gives the recorded halt, or nil.
func ReadHalt(from ledger.Getter) (*Halt, error) { return ledger.Load[Halt](from, haltKey) }

// RecentOrders gives the ids of the pause orders that were last seen and are recorded, lifted or not.
func RecentOrders(from ledger.Getter) ([]string, error) {
	recent, err := ledger.Load[[]string](from, recentKey)
	if recent == nil {
		return nil, err
	}
	return *recent, nil
}

func (g *Gate) checkHalt(tx *ledger.Tx, r *request, round *round) error {
	if err := g.recordOrders(tx, round); err != nil {
		return err
	}
	halt, err := ReadHalt(tx)
	if halt == nil {
		return err
	}
	halt.Refused++
	if halt.RefusedTools[r.Name] > 0 || len(halt.RefusedTools) < maxRefusedTools {
		halt.RefusedTools[r.Name]++
	}
	store(tx, haltKey, halt)
	return refuse(ReasonHalted, "The gateway is halted and runs nothing until an operator resumes it; do not repeat the call before then.")
}

// recordOrders can be repeated. It has to be, since an update that fails takes its writes back.
func (g *Gate) recordOrders(tx *ledger.Tx, round *round) error {
	for _, found := range round.orders {
		by := record.Actor{By: found.Owner, Via: viaFile}
		action := &record.Halt{Reason: found.Order.Reason, Order: found.ID, OrderedAtMs: found.Order.AtMs}
		if !found.Order.Key.IsZero() && found.Order.Origin == g.ledger.Origin() {
			by, action.Signed = record.Actor{By: "watchdog " + found.Order.Key.ID().String(), Via: viaWatchdog}, found.Raw
		}
		if err := g.recordHalt(tx, by, action, found.Readable); err != nil {
			return err
		}
	}
	return nil
}

// recordHalt adds a cause, unless its order is known. One that is not unique, such
// as a stray file, is known only until it is lifted.
func (g *Gate) recordHalt(tx *ledger.Tx, by record.Actor, action *record.Halt, unique bool) error {
	if known, err := tx.Get(orderKey(action.Order)); known != nil || err != nil {
		return errors.Join(err, noteRecent(tx, action.Order))
	}
	halt, err := ReadHalt(tx)
	if err != nil {
		return err
	}
	if halt == nil {
		halt = &Halt{}
	}
	// Only a file can wait its turn.
	fromFile := by.Via == viaFile || by.Via == viaWatchdog
	if (fromFile && len(halt.Causes) >= maxCauses) || halt.Has(action.Order) {
		return nil
	}
	action.Reason = clip(action.Reason, maxReasonBytes)
	receipt, err := tx.Append(ledger.Control{By: by, Action: action})
	if err != nil {
		return err
	}
	halt.Causes = append(halt.Causes, Cause{receipt.Index, tx.Now().UnixMilli(), by, action.Reason, action.Order, action.OrderedAtMs})
	store(tx, haltKey, halt)
	g.halts.Add(1)
	g.noteHaltChange()
	g.options.Log.Warn("halted", "by", by.By, "reason", action.Reason)
	if !unique {
		return nil
	}
	tx.Set(orderKey(action.Order), []byte{1})
	return noteRecent(tx, action.Order)
}

func noteRecent(tx *ledger.Tx, order string) error {
	recent, err := RecentOrders(tx)
	if err == nil && !slices.Contains(recent, order) {
		recent = append(recent[max(0, len(recent)+1-maxRecentOrders):], order)
		store(tx, recentKey, &recent)
	}
	return err
}

// Halt refuses every later call until Resume. The same order halts once, however it arrives.
func (g *Gate) Halt(ctx context.Context, by record.Actor, order pause.Order) error {
	return g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		return g.recordHalt(tx, by, &record.Halt{Reason: order.Reason, Order: order.ID.String(), OrderedAtMs: order.AtMs}, true)
	})
}

// HaltChanged has a value after a halt or a resume. It is for one reader.
func (g *Gate) HaltChanged() <-chan struct{} { return g.haltChanged }

func (g *Gate) noteHaltChange() {
	select {
	case g.haltChanged <- struct{}{}:
	default:
	}
}

// Halted records whatever orders have come, and gives the halt, or nil.
func (g *Gate) Halted(ctx context.Context) (halt *Halt, err error) {
	if err := g.tend(ctx); err != nil {
		return nil, err
	}
	err = g.ledger.Update(ctx, func(tx *ledger.Tx) (err error) {
		halt, err = ReadHalt(tx)
		return err
	})
	return halt, err
}

// errNotHalted means that none of the causes to lift is in force.
var errNotHalted = errors.New("that halt is not in force")

// Resume lifts the causes at these indexes, which are the ones that the operator
// was shown. It gives what is left of the halt, or nil.
func (g *Gate) Resume(ctx context.Context, by record.Actor, shown []int64) (*Halt, error) {
	return g.resume(ctx, shown, nil, func(*ledger.Tx, []int64) (record.Actor, error) { return by, nil })
}

// resume asks authorize, in the sequencer, on whose word.
func (g *Gate) resume(ctx context.Context, shown []int64, consent *record.Consent, authorize func(tx *ledger.Tx, lifted []int64) (record.Actor, error)) (*Halt, error) {
	err := g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		halt, err := ReadHalt(tx)
		if halt == nil {
			return cmp.Or(err, errNotHalted)
		}
		resume := record.Resume{Passkey: consent}
		halt.Causes = slices.DeleteFunc(halt.Causes, func(c Cause) bool {
			lifted := slices.Contains(shown, c.Index)
			if lifted {
				resume.Halts = append(resume.Halts, c.Index)
			}
			return lifted
		})
		if len(resume.Halts) == 0 {
			return errNotHalted
		}
		by, err := authorize(tx, resume.Halts)
		if err != nil {
			return err
		}
		if store(tx, haltKey, halt); len(halt.Causes) == 0 {
			tx.Set(haltKey, nil)
		}
		g.noteHaltChange()
		_, err = tx.Append(ledger.Control{By: by, Action: &resume})
		return err
	})
	if err != nil {
		return nil, err
	}
	return g.Halted(ctx)
}
