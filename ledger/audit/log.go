package audit

import (
	"cmp"
	"fmt"
	"iter"

	"verax/ledger/internal/spread"
	"verax/ledger/record"
)

// InFlight is the outcome of an allow that has no row yet.
const InFlight record.Outcome = "in-flight"

// A Line is one event. Exactly one of its fields is set.
type Line struct {
	Call   *Call
	Action *Action
	Ending *Ending
}

// A Call is a decision with what came of it.
type Call struct {
	Entry    int64          `json:"entry"`
	Ref      string         `json:"ref"`
	AtMs     int64          `json:"atMs"`
	Caller   string         `json:"caller"`
	Tool     string         `json:"tool"`
	Decision record.Verdict `json:"decision"`
	Reason   string         `json:"reason"`
	Rule     string         `json:"rule,omitempty"`
	// Outcome is nil unless the call was allowed.
	Outcome *record.Outcome `json:"outcome"`
}

// An Action is a control entry.
type Action struct {
	Entry   int64  `json:"entry"`
	Control string `json:"control"`
	AtMs    int64  `json:"atMs"`
	record.Actor
	// Details stay out of the JSON: they can be a whole policy.
	Details record.Action `json:"-"`
}

// An Ending is the row of a call that was in flight when Follow came to it.
type Ending struct {
	Entry      int64          `json:"entry"`
	Ref        string         `json:"ref"`
	AtMs       int64          `json:"atMs"`
	Caller     string         `json:"caller"`
	Tool       string         `json:"tool"`
	AllowEntry int64          `json:"allowEntry"`
	Outcome    record.Outcome `json:"outcome"`
}

// Log gives the decisions and controls, oldest first. An error ends it.
// It checks no signature.
func (s *Source) Log(query Query) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		from, to, err := query.span(s.view)
		if err != nil {
			yield(Line{}, err)
			return
		}
		// What is left of a damaged ledger is listed, but must not pass for all of it.
		if (&lister{query: query}).list(s.view, from, to, yield) {
			if err := s.loss(); err != nil {
				yield(Line{}, err)
			}
		}
	}
}

type lister struct {
	query Query
	// inFlight has the calls whose endings are awaited, by ref. It is nil if none can come.
	inFlight map[string]*Call
}

func (l *lister) list(view *history, from, to int64, yield func(Line, error) bool) (more bool) {
	for line, err := range newRows(view).lines(view.Entries(from, to)) {
		if err = cmp.Or(err, line.unreadable); err != nil {
			yield(Line{}, err)
			return false
		}
		if c := line.Call; l.inFlight != nil && l.query.awaits(c) {
			l.inFlight[c.Ref] = c
		}
		if l.query.matches(line.Line) && !yield(line.Line, nil) || !l.end(line.index, line.rows, yield) {
			return false
		}
	}
	return true
}

func (l *lister) end(index int64, rows []record.Row, yield func(Line, error) bool) (more bool) {
	for i := 0; i < len(rows) && len(l.inFlight) > 0; i++ {
		row := &rows[i]
		c := l.inFlight[row.Ref.String()]
		if c == nil {
			continue
		}
		delete(l.inFlight, c.Ref)
		wanted := l.query.matchesOutcome(c.Outcome) || l.query.matchesOutcome(&row.Outcome)
		if wanted && !yield(Line{Ending: &Ending{index, c.Ref, row.AtMs, c.Caller, c.Tool, c.Entry, row.Outcome}}, nil) {
			return false
		}
	}
	return true
}

// A reading is an entry as the log sees it. An effects entry has rows and no Line:
// they are shown with their allows.
type reading struct {
	Line
	index      int64
	rows       []record.Row
	unreadable error
}

// lines decodes entries on all cores, and finds the outcomes in order.
func (r *rows) lines(entries iter.Seq2[record.Stored, error]) iter.Seq2[reading, error] {
	return func(yield func(reading, error) bool) {
		for line, err := range spread.Over(entries, sizeOf, func(stored record.Stored) (reading, error) { return decodeLine(stored), nil }) {
			if !yield(r.complete(line), err) {
				return
			}
		}
	}
}

func decodeLine(stored record.Stored) reading {
	line := reading{index: stored.Index}
	entry, err := record.Parse(stored.Signed)
	switch c, d := entry.Control, entry.Decision; {
	case err != nil:
		line.unreadable = err
	case entry.Effects != nil:
		line.rows = entry.Effects.Rows
	case c != nil:
		line.Action = &Action{stored.Index, c.Action.Name(), c.AtMs, c.Actor, c.Action}
	default:
		var context *record.Context
		if context, line.unreadable = contextOf(stored, d); context != nil {
			line.Call = &Call{
				Entry: stored.Index, Ref: d.Ref, AtMs: d.AtMs, Caller: context.Caller,
				Tool: d.Tool, Decision: d.Verdict, Reason: d.Reason, Rule: context.Rule,
			}
		}
	}
	return line
}

// complete adds an allow's outcome, and names the entry in any error.
func (r *rows) complete(line reading) reading {
	if c := line.Call; c != nil && c.Decision == record.Allow {
		c.Outcome = new(record.Outcome)
		*c.Outcome, line.unreadable = r.outcome(c.Ref)
	}
	if line.unreadable != nil {
		line.unreadable = fmt.Errorf("entry %d: %w", line.index, line.unreadable)
	}
	return line
}
