package witness

import (
	"errors"
	"fmt"

	"verax/policy/visible"
	"verax/watcher"
)

// A Cause is the kind of a Refusal.
type Cause string

// The causes of a Refusal.
const (
	OtherOrigin Cause = "other-origin"
	OtherKey    Cause = "other-key"
	Shorter     Cause = "shorter"
	Different   Cause = "different"
	BadEntries  Cause = "bad-entries"
)

// causeOf sorts the errors of judge.
func causeOf(err error) Cause {
	switch {
	case errors.Is(err, watcher.ErrOtherOrigin):
		return OtherOrigin
	case errors.Is(err, watcher.ErrShorter):
		return Shorter
	case errors.Is(err, watcher.ErrFork), errors.Is(err, watcher.ErrUnproven):
		return Different
	}
	return OtherKey
}

// Advice gives the likely cause and the next step.
func (r *Refusal) Advice(stateDir, keyDir string) string {
	stateDir = visible.ShellWord(stateDir)
	const afresh = "; to witness the ledger as it now is, use another --key-dir"
	compare := fmt.Sprintf(`run "verax verify %s --checkpoint %s"`, stateDir, visible.ShellWord(store(keyDir).path(checkpointFile)))
	switch r.Cause {
	case OtherOrigin:
		return "this is another ledger: if you started it on purpose, run once with --new-origin; if not, check that " + stateDir + " is the right directory"
	case OtherKey:
		return fmt.Sprintf(`the ledger was probably made again under the same origin with new keys: compare "verax keys %s" with the keys that you saved`, stateDir) + afresh
	case Shorter:
		return "the state directory was probably restored from an older copy: " + compare + ", and look for a newer copy" + afresh
	case Different:
		return "the ledger was rewritten, or restored from an older copy and then used: " + compare + afresh
	}
	return fmt.Sprintf(`the body has written or sent a wrong entry, by damage, a fault or a misused key: run "verax halt %s", then "verax verify %[1]s"`, stateDir)
}
