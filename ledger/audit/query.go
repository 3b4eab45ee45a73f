package audit

import (
	"time"

	"verax/ledger/record"
)

// A Query chooses lines. The zero value chooses all.
type Query struct {
	// Last, if above zero, keeps only that many of the newest that match.
	Last int
	// Since and Until are inclusive. A zero time is no bound.
	Since, Until time.Time

	// Each of these that is set leaves the controls out.
	Caller   string
	Tool     func(name string) bool
	Decision record.Verdict
	Outcome  record.Outcome
}

func (q Query) matches(line Line) bool {
	switch {
	case line.Call != nil:
		return q.matchesCall(line.Call) && q.matchesOutcome(line.Call.Outcome)
	case line.Action != nil:
		return q.Caller == "" && q.Tool == nil && q.Decision == "" && q.Outcome == "" && q.spans(line.Action.AtMs)
	}
	return false
}

// matchesCall looks at all but the outcome, which may be yet to come.
func (q Query) matchesCall(c *Call) bool {
	return q.spans(c.AtMs) && (q.Caller == "" || q.Caller == c.Caller) &&
		(q.Decision == "" || q.Decision == c.Decision) && (q.Tool == nil || q.Tool(c.Tool))
}

// awaits reports whether c is a call in flight whose ending may match.
func (q Query) awaits(c *Call) bool {
	return c != nil && c.Outcome != nil && *c.Outcome == InFlight && q.matchesCall(c)
}

func (q Query) matchesOutcome(outcome *record.Outcome) bool {
	return q.Outcome == "" || outcome != nil && *outcome == q.Outcome
}

func (q Query) spans(atMs int64) bool {
	at := time.UnixMilli(atMs)
	return (q.Since.IsZero() || !at.Before(q.Since)) && (q.Until.IsZero() || !at.After(q.Until))
}

// span finds the entries to read. For Last it reads from the end, and no further than it must.
func (q Query) span(view *history) (from, to int64, err error) {
	from, to, err = view.Span(q.Since, q.Until)
	if to = min(to, view.size); err != nil || q.Last <= 0 {
		return from, to, err
	}
	wanted, oldest, end := q.Last, to, from
	for line, err := range newRows(view).lines(view.Backward(from, to)) {
		if err != nil {
			return 0, 0, err
		}
		// An entry that cannot be read counts as a line, and is named when its turn comes.
		if line.unreadable != nil || q.matches(line.Line) {
			oldest, end = line.index, max(end, line.index+1)
			if wanted--; wanted == 0 {
				break
			}
		} else if q.awaits(line.Call) {
			oldest = line.index
		}
	}
	return oldest, max(oldest, end), nil
}
