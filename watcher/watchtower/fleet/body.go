// Package fleet is what a watchtower knows of one body, and the rules by which
// that changes. It does no I/O, so every store and replica judges alike.
package fleet

import (
	"slices"
	"time"

	"verax/checkpoint"
	"verax/watcher"
)

// A Body is one enrolled body. Its zero value is not enrolled. Its methods replace what
// it points to and never write there, so they can be tried on a shallow copy.
type Body struct {
	Key     checkpoint.VerifierKey `json:"key"`
	Labels  map[string]string      `json:"labels,omitempty"`
	Retired bool                   `json:"retired,omitzero"`
	// MutedUntilMs excuses silence, and nothing else.
	MutedUntilMs int64 `json:"mutedUntilMs,omitzero"`

	Pulse watcher.Pulse `json:"pulse"`
	// HeardAtMs is the watchtower's time of the last new beat, and FirstHeard its steady time of the first.
	HeardAtMs  int64          `json:"heardAtMs,omitzero"`
	FirstHeard watcher.Steady `json:"firstHeardNs,omitzero"`
	// Furthest is the beat with the highest sequence number that contradicted none before it.
	Furthest *Beat `json:"furthest,omitzero"`
	// LatestMs is the latest time that any beat has borne.
	LatestMs int64 `json:"latestMs,omitzero"`
	// ClockOffMs is how far the body's clock is ahead, or below zero behind, while that is too far.
	ClockOffMs int64 `json:"clockOffMs,omitzero"`
	// Unwatched counts the beats in a row in which the watchdog was overdue.
	Unwatched int `json:"unwatched,omitzero"`

	// Head is the newest that was cosigned, and Checkpoint its note with both signatures.
	Head       checkpoint.Head `json:"head,omitzero"`
	Checkpoint string          `json:"checkpoint,omitempty"`
	// Claim is the oldest head that a beat has shown and no proof has reached.
	Claim *Claim `json:"claim,omitzero"`

	// Troubles are in force, worst first.
	Troubles []Trouble `json:"troubles,omitempty"`
	// Acknowledged are the latest alarms that an operator has seen, with their evidence.
	Acknowledged []Trouble `json:"acknowledged,omitempty"`
	// Timeline holds the latest events, oldest first.
	Timeline []Event `json:"timeline,omitempty"`
	// Notified is the Number of the last event that the webhook has taken.
	Notified int64 `json:"notified,omitzero"`
}

// A Beat is what the rules need of a heartbeat, with its signed file.
type Beat struct {
	checkpoint.Head
	Sequence int64  `json:"sequence"`
	File     string `json:"file"`
}

// A Claim is a head that awaits its proof.
type Claim struct {
	Beat  Beat           `json:"beat"`
	Since watcher.Steady `json:"sinceNs"`
	Beats int            `json:"beats"` // heard since
}

// Origin names the body.
func (b *Body) Origin() string { return b.Key.Name }

// Enrolled reports whether the body is known, retired or not.
func (b *Body) Enrolled() bool { return !b.Key.Key.IsZero() }

// A Kind is a way in which a body can need attention.
type Kind string

// The kinds. Rollback and Unproven are alarms: they stay until they are acknowledged.
const (
	Rollback        Kind = "rollback"
	Unproven        Kind = "unproven"
	Silent          Kind = "silent"
	Halted          Kind = "halted"
	WatchdogMissing Kind = "watchdog-missing"
)

// Kinds lists them, worst first.
func Kinds() []Kind { return []Kind{Rollback, Unproven, Silent, Halted, WatchdogMissing} }

// IsAlarm reports whether only an operator ends a trouble of this kind.
func (k Kind) IsAlarm() bool { return k == Rollback || k == Unproven }

// A Trouble is one kind, in force. Its Summary can quote the body, whose text is not to be trusted.
type Trouble struct {
	Kind    Kind   `json:"kind"`
	SinceMs int64  `json:"sinceMs"`
	Summary string `json:"summary"`
	// Evidence is what the body signed: heartbeat files and checkpoints, the earlier
	// first. It can be checked later with the body's public key alone.
	Evidence []string `json:"evidence,omitempty"`
}

// Trouble gives the one of a kind that is in force, or nil.
func (b *Body) Trouble(kind Kind) *Trouble {
	if i := slices.IndexFunc(b.Troubles, func(t Trouble) bool { return t.Kind == kind }); i >= 0 {
		return &b.Troubles[i]
	}
	return nil
}

// A State is the one word for a body. A halt is told apart from it.
type State string

// The states that are not also a Kind.
const (
	New     State = "new"
	Live    State = "live"
	Retired State = "retired"
)

// States lists all that State gives, worst first.
func States() []State {
	return []State{State(Rollback), State(Unproven), State(Silent), New, Live, Retired}
}

// State is retired, rollback, unproven, silent, new or live: the first that holds.
func (b *Body) State() State {
	switch {
	case b.Retired:
		return Retired
	case len(b.Troubles) > 0 && (b.Troubles[0].Kind.IsAlarm() || b.Troubles[0].Kind == Silent):
		return State(b.Troubles[0].Kind)
	case b.Pulse.Last == nil:
		return New
	}
	return Live
}

// Rules are the watchtower's settings.
type Rules struct{ watcher.Limits }

// NewRules allows for a body's clock that is a minute behind.
func NewRules(maxSilence, maxMaintenance time.Duration) Rules {
	return Rules{watcher.Limits{MaxSilence: maxSilence, MaxMaintenance: maxMaintenance, Skew: time.Minute}}
}
