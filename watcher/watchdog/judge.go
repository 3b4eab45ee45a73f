package watchdog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"uuid"

	"verax/checkpoint"
	"verax/watcher"
)

// A memory is what outlives the process, so that a restart changes no judgement.
type memory struct {
	Boot  string        `json:"boot"`
	Pulse watcher.Pulse `json:"pulse"`
	// Excused is set from a wake's allowance until a fresh beat.
	Excused bool      `json:"excused,omitzero"`
	Silence *incident `json:"silence,omitzero"`
	// Order is the newest one, until a beat shows that the body has recorded it.
	Order *signedOrder `json:"order,omitzero"`
}

// An incident is a silence that has not ended, or a rollback, and what has been done about it.
type incident struct {
	AtMs     int64  `json:"atMs"`
	Reason   string `json:"reason"`
	Ordered  bool   `json:"ordered,omitzero"`
	Executed bool   `json:"executed,omitzero"`
	// OrderID is that of the newest order for it.
	OrderID string `json:"orderId,omitzero"`
}

type signedOrder struct {
	ID     uuid.UUID `json:"id"`
	Signed []byte    `json:"signed"`
}

// A sighting is a rightly signed beat, or why there is none.
type sighting struct {
	beat *checkpoint.Heartbeat
	err  error
	// claimed is what the file shows, whoever signed it. It can cause a pause, and never spare one.
	claimed checkpoint.Heartbeat
}

// A judge decides when a silence begins and ends. It does no I/O and reads no clock.
type judge struct {
	memory
	limits watcher.Limits
	// tick is when this process last judged.
	tick watcher.Instant
	// hearing: the last sighting was the newest valid beat.
	hearing bool
	// rollback is set if the last sighting showed one.
	rollback *incident
}

// begin takes up what was remembered. It reports whether it gave a boot's allowance.
func (j *judge) begin(boot string, now watcher.Instant, seen sighting) (allowed bool) {
	switch {
	case j.Boot == "":
		// Hearing the beat moves this up from the boot to the beat's own time.
		if j.Pulse.Since = 0; seen.err != nil || new(watcher.Pulse).Hear(seen.beat, now, j.limits) != nil {
			j.Pulse.Since = now.Steady
		}
	case j.Boot != boot || j.Pulse.Since > now.Steady:
		j.Pulse.Since, j.Excused, allowed = now.Steady, false, true
	}
	j.Boot, j.tick = boot, now
	return allowed
}

// step judges one sighting. Both results are set if the body came back and fell
// silent again while nobody watched.
func (j *judge) step(now watcher.Instant, seen sighting) (ended, began bool) {
	ended, cause := j.hear(now, seen)
	if j.woke(now) && !j.Excused {
		j.Pulse.Excuse(now)
		j.Excused = true
	}
	j.tick = now
	if began = j.Silence == nil && j.Pulse.Silent(now, j.limits); began {
		j.fallSilent(now, j.overdue(now, cause))
	}
	j.noticeResume(seen, cause)
	return ended, began
}

// woke reports whether the machine slept, or this process stood still, since the last tick.
func (j *judge) woke(now watcher.Instant) bool {
	const jitter = 2 * time.Second
	gap := time.Duration(now.Steady - j.tick.Steady)
	return now.Wall.Sub(j.tick.Wall)-gap > jitter || gap > max(jitter, j.limits.MaxSilence/2)
}

// once judges by the beat's age alone.
func (j *judge) once(now watcher.Instant, seen sighting) {
	_, cause := j.hear(now, seen)
	defer j.noticeResume(seen, cause)
	if cause != nil && !errors.Is(cause, watcher.ErrSame) {
		j.fallSilent(now, "no valid heartbeat: "+cause.Error())
		return
	}
	j.Pulse.Since = now.Steady - watcher.Steady(now.Wall.Sub(seen.beat.At()))
	if j.Pulse.Silent(now, j.limits) {
		j.fallSilent(now, j.overdue(now, cause))
	} else {
		j.Silence = nil
	}
}

// hear reports whether the sighting ends a silence, or why it is no new beat.
func (j *judge) hear(now watcher.Instant, seen sighting) (ended bool, cause error) {
	last := j.Pulse.Last
	if cause = seen.err; cause == nil {
		cause = j.Pulse.Hear(seen.beat, now, j.limits)
	}
	j.hearing, j.rollback = cause == nil || errors.Is(cause, watcher.ErrSame), nil
	if cause != nil {
		return false, cause
	}
	if err := wentBack(last, seen.beat); err != nil {
		j.rollback = &incident{Reason: fitReason("rollback: the state directory seems to have been put back from an older copy: " + err.Error())}
	}
	if j.Order != nil && slices.Contains(seen.beat.Orders, j.Order.ID.String()) {
		j.Order = nil
	}
	fresh := now.Wall.Sub(seen.beat.At()) <= j.limits.MaxSilence
	if fresh {
		j.Excused = false
	}
	if ended = j.Silence != nil && (fresh || seen.beat.AtMs > j.Silence.AtMs); ended {
		j.Silence = nil
	}
	return ended, nil
}

// wentBack says how a new beat shows an earlier state of the same body than last did.
func wentBack(last, beat *checkpoint.Heartbeat) error {
	if last == nil || last.Origin != beat.Origin {
		return nil
	}
	// A beat carries no proof, so a longer head is not judged.
	if err := watcher.CheckHead(last.Head, beat.Head, nil); errors.Is(err, watcher.ErrShorter) || errors.Is(err, watcher.ErrFork) {
		return err
	}
	if beat.Sequence <= last.Sequence {
		return fmt.Errorf("beat %d came after beat %d", beat.Sequence, last.Sequence)
	}
	return nil
}

// noticeResume asks for another order if this silence's was lifted, which would leave the
// body serving unwatched. A beat that lists an order is later than it, whatever the clocks say.
func (j *judge) noticeResume(seen sighting, cause error) {
	s := j.Silence
	if s == nil || seen.claimed.Halt != nil || !slices.Contains(seen.claimed.Orders, s.OrderID) {
		return
	}
	const clocks = "; check the clocks of the body and the watchdog"
	why := "its heartbeats are stale" + clocks
	if seen.err != nil {
		why = seen.err.Error()
	} else if !j.hearing {
		why = cause.Error() + clocks
	}
	s.Ordered, s.Reason = false, fitReason("the body was resumed, and the watchdog still cannot hear it: "+why)
}

func (j *judge) fallSilent(now watcher.Instant, reason string) {
	if j.Silence == nil {
		j.Silence = &incident{AtMs: now.Wall.UnixMilli()}
	}
	j.Silence.Reason = fitReason(reason)
}

func fitReason(reason string) string {
	// The body reads no order over 2 KiB, and a cause can quote a path of any length.
	const maxReasonBytes = 600
	return strings.Map(func(r rune) rune {
		if r == unicode.ReplacementChar || unicode.IsControl(r) {
			return '?'
		}
		return r
	}, reason[:min(len(reason), maxReasonBytes)])
}

func (j *judge) overdue(now watcher.Instant, cause error) string {
	quiet := j.Pulse.Quiet(now)
	unit := time.Second
	if quiet-j.limits.MaxSilence < time.Second {
		unit = 100 * time.Millisecond
	}
	// Rounded up, so that it never reads as within the limit.
	reason := fmt.Sprintf("no heartbeat for %s (limit %s)", (quiet + unit - 1).Truncate(unit), j.limits.MaxSilence)
	if last := j.Pulse.Last; last != nil && last.Maintenance != nil {
		if now.Wall.UnixMilli() < last.Maintenance.UntilMs {
			reason += fmt.Sprintf("; a maintenance window excuses at most %s", j.limits.MaxMaintenance)
		} else {
			reason += "; the maintenance window has ended"
		}
	}
	if cause != nil && !errors.Is(cause, watcher.ErrSame) {
		reason += ": " + cause.Error()
	}
	return reason
}
