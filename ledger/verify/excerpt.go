package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"uuid"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/ledger/record"
)

// maxExcerptEntries is far above what one call and its watchers need.
const maxExcerptEntries = 1 << 10

// A Proof is the RFC 6962 path from an entry to the root of the tree of a size.
type Proof struct {
	Entry  int64            `json:"entry"`
	Hashes tlog.RecordProof `json:"hashes"`
	Size   int64            `json:"size"`
}

// Excerpt checks the records of the call ref, and that each is in the tree of each
// checkpoint of the source. The only error is that of ctx.
func Excerpt(ctx context.Context, source Source, ref uuid.UUID, proofs []Proof, options Options) (*Report, error) {
	if err := options.inapplicable(); err != nil {
		return Refused(Keys, err), nil
	}
	f := newFindings()
	x := &excerpt{keys: &trust{pins: options.Pins}, proofs: proofs, proven: map[checkpoint.Head]bool{}}
	if err := x.read(source); err != nil {
		return Refused(Storage, err), ctx.Err()
	}
	holds := newApprovals()
	consents := newPasskeys(options, holds)
	consents.excerpt = true
	checks := []check{&tally{withheld: source.WithoutArguments}, &policy{}, consents, &oneCall{ref: ref, approvals: holds}, x.keys}
	for _, e := range x.entries {
		f.show(e, checks)
	}
	for _, c := range checks {
		c.conclude(f)
	}
	x.checkOwnHead(source.Checkpoint, f)
	x.checkCosigners(options, x.checkKept(options.Kept, f), f)
	if wanted := x.wantedProofs(); len(proofs) > wanted {
		f.fail(CheckpointCoverage, "there are %d proofs, and the checkpoints call for %d", len(proofs), wanted)
	}
	if len(options.Watchdogs) > 0 {
		f.fail(Watchdog, "an excerpt holds no pauses, so a watchdog's key cannot be checked: verify the whole ledger")
	}
	f.say(Storage, OK, "an excerpt of the call %s, not a whole ledger: %s read", ref, count(f.report.Entries, "entry", "entries"))
	f.say(Policy, Note, "each decision names the policy shown before it; an excerpt cannot show that none came between")
	for name, what := range map[Name]string{
		Chain: "that the history around it is unbroken", EffectsComplete: "that every allow has its row",
		Index: "that no other decision has its ref", Control: "that no halt or revocation was in force",
		Watchdog: "who ordered pauses", Restarts: "the starts and gaps", Tail: "what lies past the checkpoint",
	} {
		f.say(name, NotChecked, "an excerpt cannot show %s", what)
	}
	return f.finish(), ctx.Err()
}

type excerpt struct {
	keys     *trust
	entries  []*entry
	cosigned []record.Cosigned
	proofs   []Proof
	proven   map[checkpoint.Head]bool
}

func (x *excerpt) read(source Source) (err error) {
	var examiner *Examiner
	for stored, err := range source.Entries {
		switch {
		case err != nil:
			return err
		case examiner == nil:
			x.keys.begin(stored)
			examiner = NewExaminer(x.keys.inUse())
		case stored.Index <= x.entries[len(x.entries)-1].Index:
			return fmt.Errorf("entry %d is out of order", stored.Index)
		case len(x.entries) == maxExcerptEntries:
			return fmt.Errorf("an excerpt holds at most %d entries", maxExcerptEntries)
		}
		e := &entry{Stored: stored, withheld: source.WithoutArguments}
		examiner.examine(e)
		x.entries = append(x.entries, e)
	}
	if x.keys.genesis == nil || x.entries[0].Index != 0 {
		return errors.New("the excerpt does not begin with the genesis")
	}
	if source.Cosigned != nil {
		x.cosigned, err = source.Cosigned()
	}
	return err
}

// prove checks that head covers the entries. With all unset, it need not cover a
// watcher control, which follows that watcher's first cosignature.
func (x *excerpt) prove(head checkpoint.Head, all bool) error {
	if err := x.keys.checkOrigin(head); err != nil {
		return err
	}
	for _, e := range x.entries {
		if _, isWatcher := e.action().(*record.Watcher); isWatcher && !all && e.Index >= head.Size {
			continue
		}
		i := slices.IndexFunc(x.proofs, func(p Proof) bool { return p.Entry == e.Index && p.Size == head.Size })
		if i < 0 {
			return fmt.Errorf("entry %d has no proof for the checkpoint of size %d", e.Index, head.Size)
		}
		if tlog.CheckRecord(x.proofs[i].Hashes, head.Size, head.Root, e.Index, e.leaf) != nil {
			return fmt.Errorf("entry %d and its proof do not give the root that was signed at size %d", e.Index, head.Size)
		}
	}
	x.proven[head] = true
	return nil
}

// wantedProofs counts the proofs that were used, or all if some head was not proven.
func (x *excerpt) wantedProofs() (wanted int) {
	for _, cosigned := range x.cosigned {
		if head, _ := checkpoint.ParseHead([]byte(cosigned.Checkpoint)); !x.proven[head] {
			return len(x.proofs)
		}
	}
	for head := range x.proven {
		for _, e := range x.entries {
			if e.Index < head.Size {
				wanted++
			}
		}
	}
	return cmp.Or(wanted, len(x.proofs))
}

func (x *excerpt) checkOwnHead(signed []byte, f *findings) {
	own := coverage{signed: signed, heads: &heads{keys: x.keys}}
	if !own.checkSignature(f) {
		f.say(CheckpointCoverage, NotChecked, "there is no verified checkpoint")
		return
	}
	if err := x.prove(own.claimed, true); err != nil {
		f.fail(CheckpointCoverage, "%v", err)
	}
	f.say(CheckpointCoverage, OK, "each record is proved to be in the signed tree of %d entries, and in each cosigned one", own.claimed.Size)
	if len(x.cosigned) == 0 {
		f.say(CheckpointCoverage, Note, "each record is proved to be in the signed tree of %d entries, on the body's own word: no watcher's cosignature covers them",
			own.claimed.Size)
	}
}

// checkKept gives the checkpoints from elsewhere that the proofs lead to.
func (x *excerpt) checkKept(given []Kept, f *findings) *kept {
	elsewhere := &kept{}
	f.say(KeptCheckpoint, Note, "none was given, so a history that was shown to nobody else would not show")
	for _, k := range given {
		head, err := checkpoint.OpenHead(k.Signed, x.keys.inUse().Checkpoint)
		if err == nil {
			err = x.prove(head, false)
		}
		if err != nil {
			f.fail(KeptCheckpoint, "%.200s: %v; an excerpt bears out only the checkpoints that it has proofs for", k.Name, err)
			continue
		}
		elsewhere.held = append(elsewhere.held, k.Signed)
		f.say(KeptCheckpoint, OK, "the records are in %s", count(int64(len(elsewhere.held)), "checkpoint kept elsewhere", "checkpoints kept elsewhere"))
	}
	return elsewhere
}

func (x *excerpt) checkCosigners(options Options, elsewhere *kept, f *findings) {
	covering := &heads{keys: x.keys, marks: map[int64]*mark{}}
	c := newCosigners(x.cosigned, options, covering, elsewhere)
	c.hold = func(head checkpoint.Head) error { return x.prove(head, false) }
	for _, signed := range elsewhere.held {
		covering.expect(signed)
	}
	for _, m := range covering.marks {
		m.rows = f.report.Witnessed.Self // a head that is proved lies above the row
	}
	for _, e := range x.entries {
		c.see(e, f)
	}
	c.conclude(f)
}
