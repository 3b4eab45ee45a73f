package audit

import "verax/ledger"

// One Recent reads no further than either limit, so its time does not grow with the ledger.
const (
	maxRecentEntries = 1000
	maxRecentBytes   = 4 << 20
)

// A Stretch is what was found in a run of entries.
type Stretch struct {
	// Calls are the newest first.
	Calls []*Call
	// From is the oldest entry that was read, where the next stretch ends. It is 0 if none is left.
	From int64
	// Read counts the decisions that were looked at, and FromMs is the time of the last.
	Read   int
	FromMs int64
}

// Recent looks back from the entry before the given one, until it has query.Last calls
// or has read a bounded stretch. It checks no signature.
func Recent(view *ledger.View, query Query, before int64) (Stretch, error) {
	var s Stretch
	rows, entries, bytes := newRows(storeHistory(view)), 0, 0
	for stored, err := range view.Backward(0, before) {
		if err != nil {
			return Stretch{}, err
		}
		line := rows.complete(decodeLine(stored))
		if line.unreadable != nil {
			return Stretch{}, line.unreadable
		}
		for _, row := range line.rows { // going back, rows come before their allows
			rows.waiting[row.Ref] = row.Outcome
		}
		if call := line.Call; call != nil {
			s.Read, s.FromMs = s.Read+1, call.AtMs
			if query.matches(line.Line) {
				s.Calls = append(s.Calls, call)
			}
		}
		entries, bytes = entries+1, bytes+sizeOf(stored)
		if query.Last > 0 && len(s.Calls) == query.Last || entries == maxRecentEntries || bytes >= maxRecentBytes {
			s.From = stored.Index
			break
		}
	}
	return s, nil
}
