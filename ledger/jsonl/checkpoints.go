package jsonl

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"

	"verax/checkpoint"
	"verax/ledger/record"
	"verax/ledger/verify"
)

const checkpointType = "application/cedulon-checkpoint+cbor"

type checkpointClaims struct {
	Epoch   uint64                    `cbor:"-70101,keyasint" json:"epoch"`
	StartMs int64                     `cbor:"-70102,keyasint" json:"startMs"`
	EndMs   int64                     `cbor:"-70103,keyasint" json:"endMs"`
	Count   int64                     `cbor:"-70104,keyasint" json:"receiptCount"`
	Head    *string                   `cbor:"-70105,keyasint" json:"chainHeadHash"`
	Totals  map[record.Verdict]string `cbor:"-70106,keyasint" json:"totals"` // nil if withheld
	Prev    *string                   `cbor:"-70107,keyasint" json:"prevCheckpointHash"`
}

// A window is a checkpoint whose signature holds.
type window struct {
	checkpointClaims
	at               place
	hash, head, prev record.Hash
}

// A moment is what checkpoints count of a record.
type moment struct {
	atMs int64
	// A clock can step back. latestMs is of this record and all before it, and
	// earliestMs of this record and all after it, so that both only rise.
	latestMs, earliestMs int64
	verdict              record.Verdict
	covered              bool
}

func (a *audit) noteMoment(d *decision) {
	m := moment{atMs: d.AtMs, latestMs: d.AtMs, verdict: d.Verdict}
	if n := len(a.history); n > 0 {
		m.latestMs = max(d.AtMs, a.history[n-1].latestMs)
	}
	a.history = append(a.history, m)
	if _, wanted := a.heads[d.hash]; wanted {
		a.heads[d.hash] = len(a.history)
	}
}

func examineCheckpoint(opener *checkpoint.Opener, l line) (window, error) {
	signed, claims, err := unseal(l)
	if err != nil {
		return window{}, err
	}
	w := window{at: l.place, hash: record.Sum(signed)}
	payload, err := opener.Open(signed)
	if err != nil {
		return w, err
	}
	if err := checkpoint.DecodeCBOR(payload, &w.checkpointClaims); err != nil {
		return w, err
	}
	if !same(claims, w.checkpointClaims) {
		return w, errClaims
	}
	if w.StartMs < 0 || w.EndMs < w.StartMs || w.Count < 0 {
		return w, errors.New("its window or its count is negative")
	}
	if w.Head != nil {
		w.head, err = record.ParseHash(*w.Head)
	}
	if w.Prev != nil && err == nil {
		w.prev, err = record.ParseHash(*w.Prev)
	}
	return w, err
}

func (a *audit) readCheckpoints() {
	var last record.Hash
	key := a.keys.checkpoint.key
	opener := checkpoint.NewOpener(key, checkpointType)
	examine := func(l line) (window, error) { return examineCheckpoint(opener, l) }
	each(a, a.files.checkpoints, verify.CheckpointSignature, examine, func(at place, w window) {
		if w.prev != last {
			a.Fail(verify.CheckpointSignature, "%s: its prevCheckpointHash does not name the checkpoint before it", at)
		}
		last, a.keys.used[key], a.heads[w.head] = w.hash, true, 0
		a.checkpoints = append(a.checkpoints, w)
	})
}

func (a *audit) checkWindows() {
	if len(a.checkpoints) == 0 {
		for _, check := range []verify.Name{verify.CheckpointSignature, verify.CheckpointCoverage, verify.CheckpointTotals} {
			a.Say(check, verify.NotChecked, "there is no verified checkpoint")
		}
		a.Say(verify.Tail, verify.Note, "no checkpoint vouches for any record, so a loss at the end would not show")
		return
	}
	a.Say(verify.CheckpointSignature, verify.OK, "signed by key %s and linked: %d", a.keys.checkpoint.key.ID(), len(a.checkpoints))
	a.Say(verify.CheckpointCoverage, verify.OK, "each window has the signed number of records, and ends at the signed head")
	a.Say(verify.CheckpointTotals, verify.OK, "each window has the signed numbers of allows, denies and defers")
	earliestMs := int64(math.MaxInt64)
	for i, m := range slices.Backward(a.history) {
		earliestMs = min(earliestMs, m.atMs)
		a.history[i].earliestMs = earliestMs
	}
	for _, w := range a.checkpoints {
		if err := a.checkWindow(w); err != nil {
			a.Fail(verify.CheckpointCoverage, "%s: %v", w.at, err)
			a.Say(verify.CheckpointTotals, verify.NotChecked, "the records of some window are not all there")
		}
	}
	uncovered := 0
	for _, m := range a.history {
		if !m.covered {
			uncovered++
		}
	}
	a.Say(verify.Tail, verify.OK, "a checkpoint covers every record")
	if uncovered > 0 {
		a.Say(verify.Tail, verify.Note, "records that no checkpoint covers: %d; checked, but a loss there might not show", uncovered)
	}
}

func (a *audit) checkWindow(w window) error {
	records := a.history
	if w.Head != nil {
		if records = records[:a.heads[w.head]]; len(records) == 0 {
			return errors.New("the record that it names as its head is not in the ledger")
		}
	}
	var total int64
	counts, last := map[record.Verdict]int{record.Allow: 0, record.Deny: 0, record.Defer: 0}, -1
	first := sort.Search(len(records), func(i int) bool { return records[i].latestMs >= w.StartMs })
	for i := first; i < len(records) && records[i].earliestMs < w.EndMs; i++ {
		if m := &records[i]; m.atMs >= w.StartMs && m.atMs < w.EndMs {
			m.covered, last = true, i
			counts[m.verdict]++
			total++
		}
	}
	switch {
	case total != w.Count:
		return fmt.Errorf("it counts %d records in its window, and the ledger has %d", w.Count, total)
	case w.Head == nil && total > 0, w.Head != nil && last != len(records)-1:
		return errors.New("its window does not end at the head that it names")
	case w.Totals == nil:
		a.Say(verify.CheckpointTotals, verify.Note, "%s withholds its totals", w.at)
	case !maps.EqualFunc(w.Totals, counts, func(signed string, n int) bool { return signed == strconv.Itoa(n) }):
		a.Fail(verify.CheckpointTotals, "%s: its totals are %s, and its records give %s", w.at, canonical(w.Totals), canonical(counts))
	}
	return nil
}
