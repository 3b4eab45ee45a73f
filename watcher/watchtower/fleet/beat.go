package fleet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"verax/checkpoint"
	"verax/watcher"
)

// settling is how long a body may take to beat after its enrolment, and a watchdog to appear after that.
const settling = 10 * time.Minute

// ErrStale means that a beat was heard, and is too old to count in full as a sign of life.
var ErrStale = errors.New("the heartbeat is stale")

// Hear takes a beat that the body's key has signed. It has ErrStale and the errors of
// watcher.Pulse.Hear, and reports whether the body has changed, which it can despite one.
func (b *Body) Hear(heartbeat *checkpoint.Heartbeat, file []byte, now watcher.Instant, rules Rules) (changed bool, err error) {
	previous, pulse, offMs := b.Pulse.Last, b.Pulse, heartbeat.AtMs-now.Wall.UnixMilli()
	if err = pulse.Hear(heartbeat, now, rules.Limits); errors.Is(err, watcher.ErrFuture) {
		// Only the first is kept, so that replays cost no write.
		return b.ClockOffMs <= 0 && b.noteClock(offMs, now), fmt.Errorf("%w: %s", err, clockSummary(offMs))
	}
	// Once time or sequence has gone back, two old beats could each pass for newer than the other.
	later := heartbeat.AtMs > b.LatestMs
	if err == nil && !later && b.Furthest != nil && heartbeat.Sequence <= b.Furthest.Sequence {
		err = watcher.ErrReplayed
	}
	beat := Beat{heartbeat.Head, heartbeat.Sequence, string(file)}
	changed = b.checkHistory(beat, later, now)
	if errors.Is(err, watcher.ErrSame) && b.ClockOffMs < 0 { // so that every replica names the clock, not only the first to hear
		err = stale(b.ClockOffMs)
	}
	if err != nil {
		return changed, err
	}
	b.Pulse, b.LatestMs, b.HeardAtMs = pulse, max(b.LatestMs, heartbeat.AtMs), now.Wall.UnixMilli()
	switch {
	case previous == nil:
		b.FirstHeard = now.Steady
		b.note(now, "first heartbeat")
	case previous.Policy != heartbeat.Policy:
		b.note(now, fmt.Sprintf("policy changed to %.12s", heartbeat.Policy))
	}
	if window := heartbeat.Maintenance; window != nil && (previous == nil || previous.Maintenance == nil || *previous.Maintenance != *window) {
		b.note(now, "maintenance until "+time.UnixMilli(window.UntilMs).UTC().Format(time.RFC3339))
	}
	// Troubles begin before others end, so that none of those is taken for a recovery.
	b.checkClaim(beat, now, rules)
	if halt := heartbeat.Halt; halt != nil {
		b.begin(now, Halted, fmt.Sprintf("halted by %s: %s", halt.By, halt.Reason))
	}
	b.checkWatchdog(heartbeat, now, rules)
	if !b.Pulse.Silent(now, rules.Limits) {
		b.end(now, Silent, "beating again")
	}
	if heartbeat.Halt == nil {
		b.end(now, Halted, "resumed")
	}
	if -offMs > rules.Skew.Milliseconds() {
		return b.noteClock(offMs, now), stale(offMs)
	}
	b.ClockOffMs = 0
	return true, nil
}

func stale(offMs int64) error { return fmt.Errorf("%w: %s", ErrStale, clockSummary(offMs)) }

// noteClock keeps how far the body's clock is off, and names that in a silence that began before. It is always a change.
func (b *Body) noteClock(offMs int64, now watcher.Instant) bool {
	if b.ClockOffMs == 0 || (b.ClockOffMs < 0) != (offMs < 0) {
		b.note(now, clockSummary(offMs))
		b.Troubles = slices.Clone(b.Troubles)
		if silence := b.Trouble(Silent); silence != nil {
			silence.Summary = "no timely heartbeat: " + clockSummary(offMs)
		}
	}
	b.ClockOffMs = offMs
	return true
}

func clockSummary(offMs int64) string {
	side := "ahead of"
	if offMs < 0 {
		side = "behind"
	}
	off := time.UnixMilli(offMs).Sub(time.UnixMilli(0)).Abs().Round(time.Second) // Sub saturates
	return fmt.Sprintf("the body's clock is %s %s the watchtower's; set both right", off, side)
}

// checkHistory holds a beat against those before it. Anyone can replay an old beat,
// so being behind proves something only in one that is later than all the others.
func (b *Body) checkHistory(beat Beat, later bool, now watcher.Instant) (raised bool) {
	if errors.Is(watcher.CheckHead(b.Head, beat.Head, nil), watcher.ErrFork) {
		return b.accuse(now, forkSummary(beat.Size), b.Checkpoint, beat.File)
	}
	furthest := b.Furthest
	if furthest == nil {
		b.Furthest = &beat
		return false
	}
	err := watcher.CheckHead(furthest.Head, beat.Head, nil)
	shorter, ahead := errors.Is(err, watcher.ErrShorter), beat.Sequence > furthest.Sequence
	switch {
	case errors.Is(err, watcher.ErrFork):
		return b.accuse(now, forkSummary(beat.Size), furthest.File, beat.File)
	case (later && !ahead) || (ahead && shorter):
		summary := fmt.Sprintf("heartbeat %d with %d entries came after heartbeat %d with %d: an older copy of the ledger was put back",
			beat.Sequence, beat.Size, furthest.Sequence, furthest.Size)
		return b.accuse(now, summary, furthest.File, beat.File)
	case ahead:
		b.Furthest = &beat
	}
	return false
}

func forkSummary(size int64) string {
	return fmt.Sprintf("two different histories of %d entries were signed", size)
}

// accuse raises a rollback, unless an operator has already seen this very evidence.
func (b *Body) accuse(now watcher.Instant, summary, held, offered string) bool {
	seen := slices.ContainsFunc(b.Acknowledged, func(t Trouble) bool { return slices.Contains(t.Evidence, offered) })
	return !seen && b.begin(now, Rollback, summary, held, offered)
}

// checkClaim is patient: a body that dies between a beat and its proof is only silent.
func (b *Body) checkClaim(beat Beat, now watcher.Instant, rules Rules) {
	const beatsToProve = 3
	switch {
	case b.Claim == nil && beat.Size > b.Head.Size:
		b.Claim = &Claim{Beat: beat, Since: now.Steady}
	case b.Claim != nil:
		claim := *b.Claim
		claim.Beats++
		if b.Claim = &claim; claim.Beats >= beatsToProve && time.Duration(now.Steady-claim.Since) > rules.MaxSilence {
			summary := fmt.Sprintf("a history of %d entries is not proved to hold the %d that were cosigned", claim.Beat.Size, b.Head.Size)
			b.begin(now, Unproven, summary, slices.DeleteFunc([]string{b.Checkpoint, claim.Beat.File}, func(s string) bool { return s == "" })...)
		}
	}
}

// checkWatchdog waits for several beats, since after a boot the body can be up first.
func (b *Body) checkWatchdog(heartbeat *checkpoint.Heartbeat, now watcher.Instant, rules Rules) {
	const beatsToShow = 3
	seen, summary := heartbeat.WatchdogSeenAtMs, "no watchdog has ever shown itself, so silence would not pause this body"
	overdue := time.Duration(now.Steady-b.FirstHeard) > settling
	if seen > 0 {
		overdue = heartbeat.AtMs-seen > max(rules.MaxSilence.Milliseconds(), 3*heartbeat.PeriodMs)
		summary = fmt.Sprintf("the watchdog was last seen at %s, so silence would not pause this body", time.UnixMilli(seen).UTC().Format(time.RFC3339))
	}
	if !overdue {
		b.Unwatched = 0
		b.end(now, WatchdogMissing, "the watchdog is back")
	} else if b.Unwatched++; b.Unwatched >= beatsToShow {
		b.begin(now, WatchdogMissing, summary)
	}
}

// Overdue reports whether NoteSilence would change the body.
func (b *Body) Overdue(now watcher.Instant, rules Rules) bool {
	if b.Pulse.Last == nil {
		rules.MaxSilence = max(rules.MaxSilence, settling)
	}
	return !b.Retired && b.Trouble(Silent) == nil && now.Wall.UnixMilli() >= b.MutedUntilMs && b.Pulse.Silent(now, rules.Limits)
}

// NoteSilence reports whether the body has just been found silent.
func (b *Body) NoteSilence(now watcher.Instant, rules Rules) bool {
	if !b.Overdue(now, rules) {
		return false
	}
	if b.ClockOffMs != 0 {
		return b.begin(now, Silent, "no timely heartbeat: "+clockSummary(b.ClockOffMs))
	}
	return b.begin(now, Silent, fmt.Sprintf("no heartbeat for %s (limit %s)", b.Pulse.Quiet(now).Round(time.Second), rules.MaxSilence))
}
