package audit

import (
	"fmt"
	"uuid"

	"verax/ledger/record"
)

// maxRememberedRows bounds the rows that wait for their allows to be listed.
const maxRememberedRows = 1 << 16

// rows finds what came of allows. Neighbouring allows mostly share an effects
// entry, so it remembers the other rows of each one that it decodes.
type rows struct {
	view    *history
	waiting map[uuid.UUID]record.Outcome
}

func newRows(view *history) *rows { return &rows{view, map[uuid.UUID]record.Outcome{}} }

func (r *rows) outcome(allow string) (record.Outcome, error) {
	ref, err := uuid.Parse(allow)
	if err != nil {
		return "", fmt.Errorf("its ref: %w", err)
	}
	defer delete(r.waiting, ref)
	if outcome, known := r.waiting[ref]; known {
		return outcome, nil
	}
	position, found, err := r.view.Find(ref)
	switch {
	case err != nil:
		return "", err
	case !found:
		return "", fmt.Errorf("%s is not in the index", ref)
	case position.Effects == 0:
		return InFlight, nil
	}
	if err := r.remember(position.Effects); err != nil {
		return "", err
	}
	if outcome, known := r.waiting[ref]; known {
		return outcome, nil
	}
	return "", fmt.Errorf("the index puts the row of %s in entry %d, which does not hold it", ref, position.Effects)
}

func (r *rows) remember(index int64) error {
	_, entry, err := r.view.Entry(index)
	if err != nil || entry.Effects == nil {
		return err
	}
	if len(r.waiting) > maxRememberedRows {
		clear(r.waiting)
	}
	for _, row := range entry.Effects.Rows {
		r.waiting[row.Ref] = row.Outcome
	}
	return nil
}
