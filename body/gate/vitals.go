package gate

import (
	"context"
	"os"
	"slices"
	"time"

	"verax/checkpoint"
	"verax/ledger"
	"verax/ledger/record"
)

const vitalsKey = "vitals"

// Vitals are what is kept of the body's heartbeats.
type Vitals struct {
	Sequence         int64              `json:"sequence"`
	BeatAtMs         int64              `json:"beatAtMs"`
	PeriodMs         int64              `json:"periodMs"`
	WatchdogSeenAtMs int64              `json:"watchdogSeenAtMs,omitzero"`
	Maintenance      *checkpoint.Window `json:"maintenance,omitzero"`
	// Gaps are the latest times in which a beat was missed, oldest first.
	Gaps []checkpoint.Window `json:"gaps"`
}

// ReadVitals gives zero Vitals before the first beat.
func ReadVitals(from ledger.Getter) (*Vitals, error) {
	vitals, err := ledger.Load[Vitals](from, vitalsKey)
	if vitals == nil {
		vitals = &Vitals{}
	}
	return vitals, err
}

// Beat counts one at the time of tx, and stores the result.
func (v *Vitals) Beat(tx *ledger.Tx, periodMs int64) error {
	now := tx.Now().UnixMilli()
	if v.BeatAtMs > 0 && now-v.BeatAtMs > v.PeriodMs*3/2 {
		v.Gaps = slices.DeleteFunc(v.Gaps, func(gap checkpoint.Window) bool { return gap.FromMs == v.BeatAtMs }) // it has grown
		v.Gaps = append(v.Gaps[max(0, len(v.Gaps)+1-maxGaps):], checkpoint.Window{FromMs: v.BeatAtMs, UntilMs: now})
	}
	if v.Maintenance != nil && now >= v.Maintenance.UntilMs {
		v.Maintenance = nil
	}
	v.Sequence, v.BeatAtMs, v.PeriodMs = v.Sequence+1, now, periodMs
	return ledger.Store(tx, vitalsKey, v)
}

// GapAt gives the gap that holds a time, or nil.
func (v *Vitals) GapAt(ms int64) *checkpoint.Window {
	if i := slices.IndexFunc(v.Gaps, func(gap checkpoint.Window) bool { return gap.FromMs <= ms && ms <= gap.UntilMs }); i >= 0 {
		return &v.Gaps[i]
	}
	return nil
}

// start says how long the body has been away.
func start(tx *ledger.Tx) (record.Action, error) {
	vitals, err := ReadVitals(tx)
	action := &record.Start{PID: os.Getpid()}
	if vitals.BeatAtMs > 0 {
		action.PrevBeatAtMs, action.GapMs = &vitals.BeatAtMs, new(max(tx.Now().UnixMilli()-vitals.BeatAtMs, 0))
	}
	return action, err
}

// PlanMaintenance records a window from now, in place of any other. A length of
// zero only ends that. Watchers learn of it from the next beat.
func (g *Gate) PlanMaintenance(ctx context.Context, by record.Actor, length time.Duration) (window checkpoint.Window, err error) {
	err = g.ledger.Update(ctx, func(tx *ledger.Tx) error {
		vitals, err := ReadVitals(tx)
		if err != nil {
			return err
		}
		window = checkpoint.Window{FromMs: tx.Now().UnixMilli(), UntilMs: tx.Now().Add(length).UnixMilli()}
		vitals.Maintenance = &window
		store(tx, vitalsKey, vitals)
		_, err = tx.Append(ledger.Control{By: by, Action: &record.Maintenance{UntilMs: window.UntilMs}})
		return err
	})
	return window, err
}
