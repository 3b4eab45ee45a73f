package body

import "verax/body/pulse"

// startPulse comes before the agents' listener, so it stops after it: the body
// goes on beating while running calls finish.
func (b *Body) startPulse() (err error) {
	dir := b.settings.StateDir
	if err := pulse.MirrorStarts(b.ledger, dir); err != nil {
		return err
	}
	b.pulse, err = pulse.Start(pulse.Options{
		Dir: dir, Ledger: b.ledger, Gate: b.gate, Key: b.keys.Checkpoint, Every: b.settings.HeartbeatEvery, Log: b.log,
	})
	if err != nil {
		return err
	}
	stopPushing := b.pulse.Push(b.settings.Watchers)
	b.onStop(func() error {
		defer stopPushing() // after the last beat, which it tries to deliver
		return b.pulse.Stop()
	})
	stopWitnesses, err := pulse.ServeWitnesses(dir.WitnessSocket(), b.ledger, b.log)
	if err == nil {
		b.onStop(func() error { stopWitnesses(); return nil })
	}
	return err
}
