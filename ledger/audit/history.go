package audit

import (
	"fmt"
	"iter"
	"time"
	"uuid"

	"golang.org/x/mod/sumdb/tlog"

	"verax/ledger"
	"verax/ledger/bundle"
	"verax/ledger/record"
)

// A reader finds entries in a store or a bundle. ledger.View says what each method does.
type reader interface {
	Entries(from, to int64) iter.Seq2[record.Stored, error]
	Backward(from, to int64) iter.Seq2[record.Stored, error]
	Find(ref uuid.UUID) (record.Position, bool, error)
	Mentions(ref uuid.UUID) iter.Seq2[int64, error]
	Controls(action record.Action, before int64) iter.Seq2[int64, error]
	Span(since, until time.Time) (from, to int64, err error)
}

// A history is the first size entries of a reader.
type history struct {
	reader
	ledger.Range
	size     int64
	prove    func(size, index int64) (tlog.RecordProof, error)
	cosigned func() ([]record.Cosigned, error)
	// withheld is set for a bundle without arguments, and excerpt for one of a single call.
	withheld, excerpt bool
}

func storeHistory(view *ledger.View) *history {
	return &history{
		reader: view, Range: view.Entries, size: view.Size(), cosigned: view.Cosigned,
		prove: func(size, index int64) (tlog.RecordProof, error) { return tlog.ProveRecord(size, index, view) },
	}
}

func bundleHistory(b *bundle.Bundle) (*history, error) {
	view, err := b.View()
	if err != nil {
		return nil, err
	}
	return &history{
		reader: view, Range: view.Entries, size: view.Size(), cosigned: cosignedInBundle(b), prove: view.Prove,
		withheld: !b.Manifest.Arguments, excerpt: b.Manifest.IsExcerpt(),
	}, nil
}

func cosignedInBundle(b *bundle.Bundle) func() ([]record.Cosigned, error) {
	return func() ([]record.Cosigned, error) { return b.Cosigned, nil }
}

// upTo hides the entries from size on from Find and mentioning.
func (h history) upTo(size int64) *history {
	h.size = size
	return &h
}

func (h *history) Find(ref uuid.UUID) (record.Position, bool, error) {
	position, found, err := h.reader.Find(ref)
	position, within := position.Within(h.size)
	return position, found && within, err
}

// newest finds the last control of an action below before. It gives 0 if there is none.
func (h *history) newest(action record.Action, before int64) (int64, error) {
	for index, err := range h.Controls(action, before) {
		return index, err
	}
	return 0, nil
}

// maxSkipped is how many entries a scan may pass over. A new scan costs more than that.
const maxSkipped = 16

// mentioning visits the later entries about a hold, oldest first. A caller can cause
// any number of them, so those that lie close together are read in one scan.
func (h *history) mentioning(hold uuid.UUID, visit func(record.Stored) error) error {
	var runs [][]int64
	var last int64
	for index, err := range h.Mentions(hold) {
		if err != nil {
			return err
		}
		if index >= h.size {
			break
		}
		if runs == nil || index-last > maxSkipped {
			runs = append(runs, nil)
		}
		runs[len(runs)-1], last = append(runs[len(runs)-1], index), index
	}
	for _, due := range runs {
		for stored, err := range h.Entries(due[0], due[len(due)-1]+1) {
			for err == nil && len(due) > 0 && stored.Index == due[0] {
				due, err = due[1:], visit(stored)
			}
			if err != nil {
				return err
			}
		}
		if len(due) > 0 {
			return fmt.Errorf("entry %d is missing", due[0])
		}
	}
	return nil
}

func sizeOf(stored record.Stored) int {
	return len(stored.Signed) + len(stored.Context) + len(stored.Arguments)
}
