package watcher

import (
	"errors"
	"fmt"
	"time"

	"verax/checkpoint"
)

// maxAhead is how far in the future a beat may be dated.
const maxAhead = time.Minute

// Why a beat that is rightly signed is no sign of life. A watchtower answers
// with these words, and bodies of every version compare the first two.
var (
	ErrSame     = errors.New("the heartbeat has not changed")
	ErrReplayed = errors.New("the heartbeat is older than one that was seen before")
	ErrFuture   = fmt.Errorf("the heartbeat is dated more than %.0f s in the future", maxAhead.Seconds())
)

// Limits say how much silence is too much.
type Limits struct {
	MaxSilence time.Duration
	// MaxMaintenance is the longest silence that a body's own window can excuse.
	MaxMaintenance time.Duration
	// Skew is how far the body's clock may be behind the watcher's before its beats count as stale.
	Skew time.Duration
}

// An Instant is read from two clocks. Silence is measured on Steady, which nobody
// sets; Wall only dates beats and windows.
type Instant struct {
	Wall   time.Time
	Steady Steady
}

// Steady is a reading, in nanoseconds, of a clock that only goes forward.
type Steady int64

// A Pulse is what a watcher knows of one body's life.
type Pulse struct {
	// Last is the newest beat that was heard, or nil.
	Last *checkpoint.Heartbeat `json:"last,omitzero"`
	// Since is the steady time from which silence counts.
	Since Steady `json:"sinceNs"`
}

// Hear takes a beat whose signature has been checked. A new one counts from when it
// was made, so a stale one buys no time, however it is doled out.
func (p *Pulse) Hear(beat *checkpoint.Heartbeat, now Instant, limits Limits) error {
	age := now.Wall.Sub(beat.At())
	if age < -maxAhead {
		return ErrFuture
	}
	// Either may go back by itself: the time when a clock is set, the sequence in a new origin or a restored copy.
	if last := p.Last; last != nil && beat.AtMs <= last.AtMs && (beat.Sequence <= last.Sequence || beat.Origin != last.Origin) {
		if beat.AtMs == last.AtMs && beat.Sequence == last.Sequence {
			return ErrSame
		}
		return ErrReplayed
	}
	p.Last, p.Since = beat, max(p.Since, now.Steady-Steady(max(age-limits.Skew, 0)))
	return nil
}

// Excuse starts the count again, after a time in which the watcher could not have heard.
func (p *Pulse) Excuse(now Instant) { p.Since = max(p.Since, now.Steady) }

// Quiet is for how long nothing has been heard.
func (p *Pulse) Quiet(now Instant) time.Duration { return time.Duration(now.Steady - p.Since) }

// Silent reports whether the body has been quiet for longer than is allowed.
func (p *Pulse) Silent(now Instant, limits Limits) bool {
	quiet := p.Quiet(now)
	if p.Last != nil && p.Last.Maintenance != nil && now.Wall.UnixMilli() < p.Last.Maintenance.UntilMs {
		return quiet > max(limits.MaxSilence, limits.MaxMaintenance)
	}
	return quiet > limits.MaxSilence
}
