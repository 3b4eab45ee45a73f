// Package verify checks a ledger's entries, wherever they were read from.
//
// It makes one pass. What can be said of an entry alone (examine.go) is worked
// out on all cores. The entries then go in order through the checks that keep
// state, one to a file. Those remember the calls in flight or held and little else, so
// memory does not grow with the ledger.
package verify

import (
	"context"
	"errors"
	"iter"
	"uuid"

	"verax/checkpoint"
	"verax/ledger/internal/spread"
	"verax/ledger/passkey"
	"verax/ledger/record"
)

// A Source is the evidence to check.
type Source struct {
	// Entries gives every entry, oldest first. Their bytes must stay as they are.
	Entries iter.Seq2[record.Stored, error]
	// Checkpoint is the signed head, or nil if it is missing.
	Checkpoint []byte
	// Find reads the ref index. It is nil for a source that has none.
	Find Finder
	// Cosigned reads the stored cosignatures. It is nil for a source that has none.
	Cosigned func() ([]record.Cosigned, error)
	// WithoutArguments is set for an export that left the arguments out. They are then not checked.
	WithoutArguments bool
}

// Options say what the evidence is held against.
type Options struct {
	// Pins are keys known from elsewhere. Where one is zero, the genesis's key is used.
	Pins record.PublicKeys
	// Witness, Watchdogs and Watchtowers pin watchers. Where a role has no pin, the keys in the files are used.
	Witness                checkpoint.PublicKey
	Watchdogs, Watchtowers []checkpoint.PublicKey
	// Kept are checkpoints that the ledger must bear out.
	Kept []Kept
	// Operators pin the passkeys that approve and resume.
	Operators []passkey.Credential
	// Removals pin when passkeys were removed, which a rewritten ledger could leave out.
	Removals []passkey.Removal
	// ThirdParties are for JSONL ledgers: the keys of downstream servers that sign rows.
	ThirdParties []checkpoint.PublicKey
	// Progress, if set, is told now and then how many entries have been checked.
	Progress func(checked int64)
}

// progressEvery is a fraction of a second's work.
const progressEvery = 4096

// Tell is called after each entry, and passes some of the counts on to Progress.
func (o *Options) Tell(checked int64) {
	if o.Progress != nil && checked%progressEvery == 0 {
		o.Progress(checked)
	}
}

// inapplicable names a pin that only a JSONL ledger could be held against.
func (o *Options) inapplicable() error {
	if len(o.ThirdParties) > 0 {
		return errors.New("a third party's key applies only to a JSONL ledger, and this is none; leave it out")
	}
	return nil
}

// A check is shown every entry in order, and then says what it found.
type check interface {
	see(*entry, *findings)
	conclude(*findings)
}

// show reports what is wrong with an entry alone, and passes it through the checks.
func (f *findings) show(e *entry, checks []check) {
	for _, problem := range e.problems {
		f.add(problem)
	}
	for _, c := range checks {
		c.see(e, f)
	}
}

// newChecks gives the checks in an order in which each comes after those that it reads.
func newChecks(source Source, options Options, keys *trust, found *findings) []check {
	tree := &heads{keys: keys, marks: map[int64]*mark{}}
	tree.expect(source.Checkpoint)
	for _, given := range options.Kept {
		tree.expect(given.Signed)
	}
	var cosigned []record.Cosigned
	if source.Cosigned != nil {
		var err error
		if cosigned, err = source.Cosigned(); err != nil {
			found.fail(Storage, "the stored cosignatures cannot be read: %v", err)
		}
	}
	calls, holds, elsewhere := &effects{}, newApprovals(), &kept{given: options.Kept, heads: tree}
	return []check{
		&tally{withheld: source.WithoutArguments}, &chain{}, calls, &policy{}, &index{source.Find, &calls.open, map[uuid.UUID]int64{}}, newPasskeys(options, holds), holds,
		tree, &coverage{signed: source.Checkpoint, heads: tree}, elsewhere, newCosigners(cosigned, options, tree, elsewhere),
		&control{revoked: map[record.Hash]int64{}}, newWatchdog(options.Watchdogs, keys), &starts{}, keys,
	}
}

// Ledger checks a source. Whatever is wrong with it is in the report; the only
// error is that of ctx.
func Ledger(ctx context.Context, source Source, options Options) (*Report, error) {
	if err := options.inapplicable(); err != nil {
		return Refused(Keys, err), nil
	}
	found := newFindings()
	keys := &trust{pins: options.Pins}
	checks := newChecks(source, options, keys, found)
	line := spread.Pipeline[entry]{Fold: func(e *entry) {
		found.show(e, checks)
		options.Tell(found.report.Entries)
	}}
	for stored, err := range source.Entries {
		if err != nil {
			line.Drain()
			found.fail(Storage, "reading stopped after %s: %v", count(found.report.Entries, "entry", "entries"), err)
			found.partial = true
			break
		}
		if ctx.Err() != nil {
			break
		}
		if line.Examine == nil {
			keys.begin(stored)
			examiner := NewExaminer(keys.inUse())
			examiner.find, line.Examine = source.Find, examiner.examine
		}
		line.Add(entry{Stored: stored, withheld: source.WithoutArguments}, len(stored.Signed)+len(stored.Context)+len(stored.Arguments))
	}
	line.Drain()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, c := range checks {
		c.conclude(found)
	}
	return found.finish(), nil
}
