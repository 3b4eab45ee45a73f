package gate

import (
	"context"
	"slices"
	"time"

	"verax/ledger"
	"verax/watcher/pause"
)

// keepTending does what no call sets off.
func (g *Gate) keepTending(ctx context.Context) {
	tick := time.NewTicker(tendEvery)
	defer tick.Stop()
	var swept time.Time
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		err := g.tend(ctx)
		if err == nil && time.Since(swept) > time.Minute {
			var more bool
			if more, err = g.sweepRefs(ctx, g.ledger.Now()); !more {
				swept = time.Now()
			}
		}
		if g.ledger.Err() != nil {
			return
		}
		if err != nil && ctx.Err() == nil {
			g.options.Log.Error("upkeep of the gate failed", "err", err)
		}
	}
}

// tend records pause orders, expiries and throttled calls.
func (g *Gate) tend(ctx context.Context) error {
	var recorded []pause.Found
	err := g.ledger.Update(ctx, func(tx *ledger.Tx) (err error) {
		if recorded, err = g.takeOrders(tx); err != nil {
			return err
		}
		if since := tx.Now().Sub(g.throttledAt); len(g.throttled) > 0 && since.Abs() >= throttledEvery {
			g.throttledAt = tx.Now()
			if err := g.recordThrottled(tx); err != nil {
				return err
			}
		}
		return g.expireHolds(tx)
	})
	if err != nil {
		return err
	}
	// Only now that they are synced. What cannot be cleared halts again after a resume, and says why.
	for _, found := range recorded {
		_ = found.Clear()
	}
	return nil
}

// takeOrders records what is in the pause directory, and gives that which may now leave it.
func (g *Gate) takeOrders(tx *ledger.Tx) ([]pause.Found, error) {
	round := g.roundOf(tx)
	if len(round.orders) == 0 {
		return nil, nil
	}
	if err := g.recordOrders(tx, round); err != nil {
		return nil, err
	}
	halt, err := ReadHalt(tx)
	return slices.DeleteFunc(slices.Clone(round.orders), func(found pause.Found) bool {
		known, _ := tx.Get(orderKey(found.ID))
		return known == nil && !halt.Has(found.ID)
	}), err
}
