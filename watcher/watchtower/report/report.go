// Package report is what a watchtower says of one body, under its own signature: a
// JSON object that anyone can read, with the same in a COSE envelope as "cose".
package report

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"verax/checkpoint"
	"verax/watcher/watchtower/fleet"
)

const contentType = "application/verax-report+json"

// A Report is how a body stood at AtMs.
type Report struct {
	// Text is the report in one line, for a chat room.
	Text string `json:"text"`
	// Watchtower names the key that signed.
	Watchtower   string                 `json:"watchtower"`
	AtMs         int64                  `json:"atMs"`
	Origin       string                 `json:"origin"`
	Key          checkpoint.VerifierKey `json:"key"`
	Labels       map[string]string      `json:"labels,omitempty"`
	State        fleet.State            `json:"state"`
	Halted       bool                   `json:"halted"`
	LastBeatAtMs int64                  `json:"lastBeatAtMs,omitzero"`
	// MutedUntilMs and MaintenanceUntilMs are set while they excuse silence, so that a live body may be dead.
	MutedUntilMs       int64           `json:"mutedUntilMs,omitzero"`
	MaintenanceUntilMs int64           `json:"maintenanceUntilMs,omitzero"`
	Troubles           []fleet.Trouble `json:"troubles,omitempty"`
	Acknowledged       []fleet.Trouble `json:"acknowledged,omitempty"`
	// Head is the newest that was cosigned, and Checkpoint its note.
	Head       checkpoint.Head `json:"head,omitzero"`
	Checkpoint string          `json:"checkpoint,omitempty"`
	// Event caused the report, if any did. The body may have changed since.
	Event *fleet.Event `json:"event,omitzero"`
}

// Sign gives the file of a report on an enrolled body, by the watchtower called name. The event that caused it may be nil.
func Sign(key checkpoint.PrivateKey, name string, body *fleet.Body, event *fleet.Event, now time.Time) []byte {
	r := Report{
		Watchtower: name, AtMs: now.UnixMilli(),
		Origin: body.Origin(), Key: body.Key, Labels: body.Labels,
		State: body.State(), Halted: body.Trouble(fleet.Halted) != nil, LastBeatAtMs: body.HeardAtMs,
		Troubles: body.Troubles, Acknowledged: body.Acknowledged,
		Head: body.Head, Checkpoint: body.Checkpoint, Event: event,
	}
	if body.MutedUntilMs > r.AtMs {
		r.MutedUntilMs = body.MutedUntilMs
	}
	if beat := body.Pulse.Last; beat != nil && beat.Maintenance != nil && beat.Maintenance.UntilMs > r.AtMs {
		r.MaintenanceUntilMs = beat.Maintenance.UntilMs
	}
	r.Text = text(body, event) + r.lifeSigns()
	file, err := checkpoint.SignReadable(key, contentType, &r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // only bad UTF-8 could fail, and that is replaced
	}
	return file
}

// Open reads a report's file that key has signed.
func Open(file []byte, key checkpoint.PublicKey) (*Report, error) {
	var readable checkpoint.Readable[Report]
	if !readable.Parse(file) {
		return nil, errors.New("not a watchtower's report")
	}
	return readable.Open(key, contentType)
}

func text(body *fleet.Body, event *fleet.Event) string {
	origin := Quote(body.Origin())
	switch {
	case event == nil && len(body.Troubles) == 0:
		return fmt.Sprintf("Verax %s: %s", origin, body.State())
	case event == nil:
		event = &fleet.Event{Change: fleet.Began, Kind: body.Troubles[0].Kind, Summary: body.Troubles[0].Summary}
	}
	summary := Quote(event.Summary)
	switch event.Change {
	case fleet.Began:
		return fmt.Sprintf("Verax %s: %s: %s. %s", origin, event.Kind, summary, Advice(event.Kind))
	case fleet.Ended:
		return fmt.Sprintf("Verax %s: no longer %s: %s", origin, event.Kind, summary)
	}
	return fmt.Sprintf("Verax %s: %s: %s", origin, event.Change, summary)
}

// lifeSigns says what the state rests on.
func (r *Report) lifeSigns() string {
	date := func(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339) }
	signs := "no heartbeat yet"
	if r.LastBeatAtMs > 0 {
		signs = "last heartbeat " + date(r.LastBeatAtMs)
	}
	if r.MaintenanceUntilMs > 0 {
		signs = "in maintenance until " + date(r.MaintenanceUntilMs) + "; " + signs
	}
	if r.MutedUntilMs > 0 {
		signs = "muted until " + date(r.MutedUntilMs) + "; " + signs
	}
	return " (" + signs + ")"
}

// Advice tells an operator what to do about a trouble.
func Advice(kind fleet.Kind) string {
	switch kind {
	case fleet.Rollback:
		return "Keep the watchtower's report, find out who restored or rewrote the ledger, then acknowledge the alarm."
	case fleet.Unproven:
		return "Run `verax verify --checkpoint` on the body with the head from `verax-watchtower head`, then acknowledge the alarm."
	case fleet.Silent:
		return "Run `verax status` on the body's machine, and check its way to the watchtower."
	case fleet.Halted:
		return "It refuses every call until an operator runs `verax resume` on its machine."
	case fleet.WatchdogMissing:
		return "Start `verax-watchdog` on the body's machine."
	}
	return ""
}

// Quote sets a body's words as one short span of code, in which no terminal or chat
// program finds an escape, a mention or markup.
func Quote(words string) string {
	const maxRunes = 400
	return "`" + strings.Map(func(r rune) rune {
		switch {
		case r == '`':
			return '\''
		case r == '<':
			return '‹'
		case r == '>':
			return '›'
		case r == '@':
			return '＠'
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		}
		return r
	}, fmt.Sprintf("%.*s", maxRunes, words)) + "`"
}
