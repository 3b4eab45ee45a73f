package verify

import (
	"uuid"

	"verax/ledger/record"
)

// A Finder looks a ref up. It must be safe for concurrent use.
type Finder func(ref uuid.UUID) (position record.Position, found bool, err error)

// checkDecision checks that the index leads to a decision from its ref. That also shows
// that no two decisions share a ref, without remembering any.
func (find Finder) checkDecision(e *entry) {
	if find == nil || e.ref == uuid.Nil() {
		return
	}
	if problem, wrong := find.check(e.Index, e.ref, func(p record.Position) bool {
		e.rowAt = p.Effects
		return p.Decision == e.Index && (p.Effects == 0 || e.Decision.Verdict == record.Allow)
	}); wrong {
		e.problems = append(e.problems, problem)
	}
}

func (find Finder) check(entry int64, ref uuid.UUID, agrees func(record.Position) bool) (problem Problem, wrong bool) {
	switch position, found, err := find(ref); {
	case err != nil:
		return newProblem(Index, entry, ref.String(), "the index cannot be read: %v", err), true
	case !found:
		return newProblem(Index, entry, ref.String(), "the ref is not in the index"), true
	case agrees(position):
		return Problem{}, false
	case position.Effects == 0:
		return newProblem(Index, entry, ref.String(), "the index puts the decision in entry %d, with no row", position.Decision), true
	default:
		return newProblem(Index, entry, ref.String(), "the index puts the decision in entry %d and its row in entry %d",
			position.Decision, position.Effects), true
	}
}

// index checks that the index leads to each row, and claims none for an allow in flight.
type index struct {
	find Finder
	open *OpenAllows
	// rowsAt keeps what the look-up of a decision said of its row, which saves a second one.
	rowsAt map[uuid.UUID]int64
}

func (c *index) see(e *entry, f *findings) {
	if e.rowAt > e.Index && len(c.rowsAt) < maxOpenAllows {
		c.rowsAt[e.ref] = e.rowAt
	}
	if c.find == nil || e.Effects == nil {
		return
	}
	for _, row := range e.Effects.Rows {
		if c.rowsAt[row.Ref] == e.Index && e.Index > 0 {
			delete(c.rowsAt, row.Ref)
		} else if problem, wrong := c.find.check(e.Index, row.Ref, func(p record.Position) bool { return p.Effects == e.Index }); wrong {
			f.add(problem)
		}
	}
}

func (c *index) conclude(f *findings) {
	if c.find == nil {
		f.say(Index, NotChecked, "this source has no index")
		return
	}
	f.say(Index, OK, "each decision's ref leads to it and to its row")
	if f.partial {
		return // the row may be in an entry that could not be read
	}
	for _, allow := range c.open.List() {
		if problem, wrong := c.find.check(allow.Index, allow.Ref, func(p record.Position) bool { return p.Effects == 0 }); wrong {
			f.add(problem)
		}
	}
}
