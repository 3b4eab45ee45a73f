package gate

import (
	"verax/ledger"
	"verax/ledger/record"
)

// chargeRefusal takes one refusal, and extra more, from a tenant's budget, or
// returns ErrThrottled. The budget is kept as the time at which it is whole again.
func (g *Gate) chargeRefusal(tx *ledger.Tx, r *request, extra int) error {
	const interval = int64(refusalInterval / 1e6)
	tenant, now := r.Caller.Tenant, tx.Now().UnixMilli()
	key := "count/refusals/" + tenant
	whole, err := loadNumber(tx, key)
	if err != nil {
		return err
	}
	// A debt larger than any that can be run up means that the clock was set back.
	if whole < now || whole > now+2*refusalBurst*interval {
		whole = now
	}
	if whole+interval > now+refusalBurst*interval {
		if g.throttled[tenant] == nil {
			g.throttled[tenant] = &record.Throttled{Tenant: tenant, Caller: r.Caller.Subject, SinceMs: now}
		}
		g.throttled[tenant].Count++
		return ErrThrottled
	}
	tx.Set(key, appendNumber(nil, whole+int64(1+extra)*interval))
	return nil
}

// recordThrottled signs the counts of the calls that were turned away unrecorded.
func (g *Gate) recordThrottled(tx *ledger.Tx) error {
	for _, throttled := range g.throttled {
		if _, err := tx.Append(ledger.Control{By: record.Body(), Action: throttled}); err != nil {
			return err
		}
	}
	clear(g.throttled)
	return nil
}
