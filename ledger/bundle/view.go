package bundle

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"
	"uuid"

	"golang.org/x/mod/sumdb/tlog"

	"verax/ledger/record"
)

// A View answers for a bundle what a ledger.View does for a store. A bundle has no
// index, so it keeps one in memory; the entries stay on disk.
type View struct {
	bundle   *Bundle
	places   []located
	refs     map[uuid.UUID]record.Position
	mentions map[uuid.UUID][]int64
	controls map[string][]int64
	hashes   storedHashes // none in an excerpt
}

type located struct {
	index int64
	at    place
}

type storedHashes []tlog.Hash

func (s storedHashes) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		if index >= int64(len(s)) {
			return nil, fmt.Errorf("the bundle lacks the entries under hash %d", index)
		}
		hashes[i] = s[index]
	}
	return hashes, nil
}

// View reads the bundle once through.
func (b *Bundle) View() (*View, error) {
	v := &View{bundle: b, refs: map[uuid.UUID]record.Position{}, mentions: map[uuid.UUID][]int64{}, controls: map[string][]int64{}}
	for p, err := range b.walk() {
		if err != nil {
			return nil, err
		}
		if err := v.add(p); err != nil {
			return nil, fmt.Errorf("entry %d: %w", p.Index, err)
		}
	}
	return v, nil
}

func (v *View) add(p piece) (err error) {
	index, whole := p.Index, !v.bundle.Manifest.IsExcerpt()
	if index < v.Size() || whole && index > v.Size() {
		return fmt.Errorf("it comes where entry %d is due", v.Size())
	}
	v.places = append(v.places, located{index, p.start})
	if whole {
		hashes, err := tlog.StoredHashes(index, p.Signed, v.hashes)
		if err != nil {
			return err
		}
		v.hashes = append(v.hashes, hashes...)
	}
	entry := record.Entry{Decision: p.decision}
	if p.decision == nil {
		entry, err = record.Parse(p.Signed)
	}
	switch {
	case err != nil:
		return err
	case entry.Control != nil:
		action := entry.Control.Action
		v.controls[action.Name()] = append(v.controls[action.Name()], index)
		for _, hold := range record.Mentions(action) {
			v.mentions[hold] = append(v.mentions[hold], index)
		}
	case entry.Effects != nil:
		for _, row := range entry.Effects.Rows {
			if position, known := v.refs[row.Ref]; known {
				v.refs[row.Ref] = record.Position{Decision: position.Decision, Effects: index}
			}
		}
	default:
		ref, err := uuid.Parse(entry.Decision.Ref)
		if err != nil {
			return fmt.Errorf("its ref: %w", err)
		}
		v.refs[ref] = record.Position{Decision: index}
		if !bytes.Contains(p.Context, []byte(`"hold":`)) { // a context has one spelling
			break
		}
		if context, err := record.ParseContext(p.Context); err == nil && context.Hold != uuid.Nil() {
			v.mentions[context.Hold] = append(v.mentions[context.Hold], index)
		}
	}
	return nil
}

// Size is one more than the index of the last entry.
func (v *View) Size() int64 {
	if len(v.places) == 0 {
		return 0
	}
	return v.places[len(v.places)-1].index + 1
}

func (v *View) between(from, to int64) []located {
	search := func(index int64) int {
		i, _ := slices.BinarySearchFunc(v.places, index, func(l located, index int64) int { return cmp.Compare(l.index, index) })
		return i
	}
	return v.places[search(from):search(max(from, to))]
}

// Entries gives the entries from index from up to to, oldest first.
func (v *View) Entries(from, to int64) iter.Seq2[record.Stored, error] {
	return v.read(slices.All(v.between(from, to)))
}

// Backward is Entries, newest first.
func (v *View) Backward(from, to int64) iter.Seq2[record.Stored, error] {
	return v.read(slices.Backward(v.between(from, to)))
}

func (v *View) read(places iter.Seq2[int, located]) iter.Seq2[record.Stored, error] {
	return func(yield func(record.Stored, error) bool) {
		c := cursor{Bundle: v.bundle}
		for _, next := range places {
			if c.at != next.at {
				c = cursor{Bundle: v.bundle, at: next.at}
			}
			if p, err := c.next(); !yield(p.Stored, err) || err != nil {
				return
			}
		}
	}
}

// Find looks a ref up.
func (v *View) Find(ref uuid.UUID) (record.Position, bool, error) {
	position, found := v.refs[ref]
	return position, found, nil
}

// Mentions gives the indexes of the later entries about a hold, oldest first.
func (v *View) Mentions(ref uuid.UUID) iter.Seq2[int64, error] {
	return indexes(slices.All(v.mentions[ref]))
}

// Controls gives the indexes of the controls of one action below before, newest first.
func (v *View) Controls(action record.Action, before int64) iter.Seq2[int64, error] {
	all := v.controls[action.Name()]
	end, _ := slices.BinarySearch(all, before)
	return indexes(slices.Backward(all[:end]))
}

func indexes(list iter.Seq2[int, int64]) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		for _, index := range list {
			if !yield(index, nil) {
				return
			}
		}
	}
}

// Span gives all the entries, since their times are not indexed.
func (v *View) Span(_, _ time.Time) (from, to int64, err error) { return 0, v.Size(), nil }

// Prove shows that an entry is in the tree of a size. An excerpt has only the proofs that came with it.
func (v *View) Prove(size, index int64) (tlog.RecordProof, error) {
	for _, proof := range v.bundle.Proofs {
		if proof.Size == size && proof.Entry == index {
			return proof.Hashes, nil
		}
	}
	return tlog.ProveRecord(size, index, v.hashes)
}
