package ledger

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"time"
	"uuid"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/ledger/record"
)

// A View reads the first Size entries of a ledger. It checks no signature, and is
// safe for concurrent use.
type View struct {
	reader
	size int64
}

// newView sees every entry in a store that nobody is writing.
func newView(r reader) (*View, error) {
	v := &View{reader: r}
	for pair, err := range v.scan([]byte{tableEntries}, []byte{tableEntries + 1}, backward) {
		v.size = lastNumber(pair.key) + 1
		return v, err
	}
	return v, nil
}

// Size counts the entries.
func (v *View) Size() int64 { return v.size }

// Entries gives the entries that are stored from index from up to to, oldest
// first. An error ends it. The bytes are the caller's to keep.
func (v *View) Entries(from, to int64) iter.Seq2[record.Stored, error] {
	return v.entries(from, to, forward)
}

// Backward is Entries, newest first.
func (v *View) Backward(from, to int64) iter.Seq2[record.Stored, error] {
	return v.entries(from, to, backward)
}

func (v *View) entries(from, to int64, way direction) iter.Seq2[record.Stored, error] {
	return func(yield func(record.Stored, error) bool) {
		for pair, err := range v.scan(numberKey(tableEntries, max(from, 0)), numberKey(tableEntries, max(min(to, v.size), 0)), way) {
			var stored record.Stored
			if err == nil {
				stored, err = decodeEntry(lastNumber(pair.key), pair.value)
			}
			if !yield(stored, err) || err != nil {
				return
			}
		}
	}
}

// A Range is a function such as View.Entries, from which its methods read single entries.
type Range func(from, to int64) iter.Seq2[record.Stored, error]

// Stored gives one entry as it is stored.
func (r Range) Stored(index int64) (record.Stored, error) {
	for stored, err := range r(index, index+1) {
		return stored, err
	}
	return record.Stored{}, fmt.Errorf("entry %d is missing", index)
}

// Entry gives one entry, stored and decoded.
func (r Range) Entry(index int64) (record.Stored, record.Entry, error) {
	stored, err := r.Stored(index)
	if err != nil {
		return stored, record.Entry{}, err
	}
	entry, err := record.Parse(stored.Signed)
	if err != nil {
		err = fmt.Errorf("entry %d: %w", index, err)
	}
	return stored, entry, err
}

// Genesis gives the first entry's details, if its format is one that this version reads.
func (r Range) Genesis() (*record.Genesis, error) {
	_, entry, err := r.Entry(0)
	if err != nil {
		return nil, err
	}
	return entry.Genesis()
}

// Entry is Range.Entry.
func (v *View) Entry(index int64) (record.Stored, record.Entry, error) {
	return Range(v.Entries).Entry(index)
}

// Genesis is Range.Genesis.
func (v *View) Genesis() (*record.Genesis, error) { return Range(v.Entries).Genesis() }

// Find looks a ref up in the index.
func (v *View) Find(ref uuid.UUID) (position record.Position, found bool, err error) {
	value, err := v.get(refKey(ref))
	if value == nil {
		return record.Position{}, false, err
	}
	position, err = decodePosition(value)
	position, found = position.Within(v.size)
	return position, found && err == nil, err
}

// Mentions gives the indexes of the later entries about a hold, oldest first.
func (v *View) Mentions(ref uuid.UUID) iter.Seq2[int64, error] {
	return v.indexes(mentionKey(ref, 0), mentionKey(ref, v.size), forward)
}

// Controls gives the indexes of the controls of one action below before, newest first.
func (v *View) Controls(action record.Action, before int64) iter.Seq2[int64, error] {
	return v.indexes(controlKey(action.Name(), 0), controlKey(action.Name(), min(before, v.size)), backward)
}

func (v *View) indexes(from, to []byte, way direction) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		for pair, err := range v.scan(from, to, way) {
			if !yield(lastNumber(pair.key), err) {
				return
			}
		}
	}
}

// Span gives a range of indexes that holds every entry whose time is from since to until.
// It holds others too: some of the same seconds, and more if the clock was set back.
// A zero time is no bound.
func (v *View) Span(since, until time.Time) (from, to int64, err error) {
	if since.IsZero() && until.IsZero() {
		return 0, v.size, nil
	}
	last := int64(math.MaxInt64 - 1)
	if !until.IsZero() {
		last = max(until.Unix(), -1)
	}
	from, lastRun := v.size, int64(-1)
	for pair, err := range v.scan(numberKey(tableTimes, max(since.Unix(), 0)), numberKey(tableTimes, last+1), forward) {
		if err != nil {
			return 0, 0, err
		}
		from, lastRun = min(from, lastNumber(pair.key)), max(lastRun, lastNumber(pair.key))
	}
	if lastRun < 0 {
		return 0, 0, nil
	}
	// The last run has ended where any later one begins.
	for pair, err := range v.scan(numberKey(tableTimes, last+1), []byte{tableTimes + 1}, forward) {
		if err != nil {
			return 0, 0, err
		}
		if start := lastNumber(pair.key); start > lastRun {
			return from, min(start, v.size), nil
		}
	}
	return from, v.size, nil
}

// Unfinished gives the allows that have no row.
func (v *View) Unfinished() (allows []Receipt, err error) {
	for pair, err := range v.scan([]byte{tableOpen}, numberKey(tableOpen, v.size), forward) {
		if err != nil {
			return nil, err
		}
		stored, entry, err := v.Entry(lastNumber(pair.key))
		if err != nil {
			return nil, err
		}
		if entry.Decision == nil {
			return nil, fmt.Errorf("entry %d is listed as an open allow, and is none", stored.Index)
		}
		ref, err := uuid.Parse(entry.Decision.Ref)
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", stored.Index, err)
		}
		allows = append(allows, Receipt{stored.Index, record.Sum(stored.Signed), ref})
	}
	return allows, nil
}

// Get gives the state under key, or nil. In a running body, state may be one commit ahead of Size.
func (v *View) Get(key string) ([]byte, error) { return v.get(stateKey(key)) }

// A State is what an update has Set.
type State struct {
	Key   string
	Value []byte
}

// States gives the state whose keys begin with prefix, in the order of the keys.
func (v *View) States(prefix string) iter.Seq2[State, error] {
	return func(yield func(State, error) bool) {
		// Keys are UTF-8, which never holds this byte.
		for pair, err := range v.scan(stateKey(prefix), stateKey(prefix+"\xff"), forward) {
			if err != nil {
				yield(State{}, err)
				return
			}
			if !yield(State{string(pair.key[1:]), pair.value}, nil) {
				return
			}
		}
	}
}

// ReadHashes makes a View a tlog.HashReader, from which heads and proofs are made.
func (v *View) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		var err error
		if hashes[i], err = v.subtree(tlog.SplitStoredHashIndex(index)); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

func (v *View) subtree(level int, n int64) (tlog.Hash, error) {
	from, to := n<<level, (n+1)<<level
	missing := fmt.Errorf("some of the entries %d to %d are missing", from, to-1)
	if level >= storedLevel {
		value, err := v.get(numberKey(tableHashes, tlog.StoredHashIndex(level, n)))
		if len(value) != tlog.HashSize || to > v.size {
			return tlog.Hash{}, errors.Join(missing, err)
		}
		return tlog.Hash(value), nil
	}
	var tree checkpoint.Tree
	for stored, err := range v.Entries(from, to) {
		if err != nil {
			return tlog.Hash{}, err
		}
		tree.Add(tlog.RecordHash(stored.Signed), nil)
	}
	if tree.Size() != to-from {
		return tlog.Hash{}, missing
	}
	return tree.Head("").Root, nil
}
