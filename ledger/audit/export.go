package audit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"
	"uuid"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/ledger/bundle"
	"verax/ledger/record"
	"verax/ledger/verify"
)

// checkpointPatience is how long an export waits for a body to sign its newest entries.
// A running one takes 100 ms; a frozen or killed one never does.
const checkpointPatience = 2 * time.Second

// An Order says what to export.
type Order struct {
	Out string
	// Ref, if set, asks for one call's records.
	Ref           uuid.UUID
	WithArguments bool
}

// Exported describes a bundle that has been written.
type Exported struct {
	Path string `json:"path"`
	bundle.Manifest
	// Size is that of the bundle's checkpoint.
	Size int64 `json:"size"`
	// Uncovered counts the entries that were left out because no checkpoint came to cover them.
	Uncovered int64 `json:"uncovered"`
}

// Export writes a bundle from the state directory or whole bundle at path.
func Export(ctx context.Context, path string, order Order) (*Exported, error) {
	if err := checkOut(path, order.Out); err != nil {
		return nil, err
	}
	source, wanted, err := openCovered(ctx, path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	switch {
	case source.isExcerpt():
		return nil, fmt.Errorf("%s is an excerpt: copy it as it is, or export from the whole ledger", path)
	case source.view.withheld && order.WithArguments:
		return nil, fmt.Errorf("%s is a bundle that was exported without arguments", path)
	}
	if err := source.loss(); err != nil {
		return nil, err
	}
	e := &export{WithArguments: order.WithArguments, Ref: order.Ref}
	if err := e.chooseHead(source); err != nil {
		return nil, err
	}
	if order.Ref == uuid.Nil() {
		e.Entries = e.whole(ctx)
	} else if err := e.excerpt(source.view); err != nil {
		return nil, err
	}
	manifest, err := bundle.Write(order.Out, e.Contents)
	if err != nil {
		return nil, err
	}
	return &Exported{order.Out, manifest, e.head.Size, max(wanted-e.head.Size, 0)}, nil
}

// checkOut keeps a bundle out of the folders in which a body gives every file a meaning.
func checkOut(path, out string) error {
	parent, err := os.Stat(filepath.Dir(filepath.Clean(out)))
	if err != nil {
		return fmt.Errorf("the directory for %s: %w", out, err)
	}
	for _, name := range []string{"ledger", "pause", "public"} {
		if own, err := os.Stat(filepath.Join(path, name)); err == nil && os.SameFile(parent, own) {
			return fmt.Errorf("%s lies in the body's own %s folder: choose another path", out, name)
		}
	}
	return nil
}

// openCovered opens a source whose checkpoint covers the wanted entries, those that
// there are now, unless none comes in time.
func openCovered(ctx context.Context, path string) (source *Source, wanted int64, err error) {
	if source, err = Open(path); err != nil {
		return nil, 0, err
	}
	wanted = source.view.size
	if source.snapshot == nil || source.evidence.Checkpoint == nil || claimedSize(source.evidence.Checkpoint) >= wanted {
		return source, wanted, nil
	}
	source.Close()
	patience, cancel := context.WithTimeout(ctx, checkpointPatience)
	defer cancel()
	awaitCheckpoint(patience, path, func(signed []byte) bool { return claimedSize(signed) >= wanted })
	if err := ctx.Err(); err != nil {
		return nil, 0, err
	}
	source, err = Open(path)
	return source, wanted, err
}

func claimedSize(signed []byte) int64 {
	head, _ := checkpoint.ParseHead(signed)
	return head.Size
}

// An export is a bundle's contents in the making.
type export struct {
	bundle.Contents
	view *history // as far as head
	head checkpoint.Head
	// recorded has the index of the control that names each watcher.
	recorded map[record.Watcher]int64
}

// chooseHead takes the newest checkpoint in the source. That can be a cosigned one,
// since the store is read after the checkpoint's file.
func (e *export) chooseHead(source *Source) (err error) {
	genesis, err := source.view.Genesis()
	if err != nil {
		return err
	}
	if e.head, err = source.head(); err != nil {
		return err
	}
	e.Checkpoint = source.evidence.Checkpoint
	stored, err := source.view.cosigned()
	if err != nil {
		return err
	}
	for _, cosigned := range stored {
		head, signed, err := checkpoint.OwnSignature([]byte(cosigned.Checkpoint), genesis.Keys.Checkpoint)
		if err != nil {
			return fmt.Errorf("the stored cosignature of key %s: %w", cosigned.Key.Key.ID(), err)
		}
		if head.Size > e.head.Size && head.Size <= source.view.size {
			e.head, e.Checkpoint = head, signed
		}
	}
	e.view, e.recorded = source.view.upTo(e.head.Size), map[record.Watcher]int64{}
	watchers, err := signedControls(source.view, verify.NewExaminer(genesis.Keys), &record.Watcher{})
	if err != nil {
		return err
	}
	for _, watcher := range slices.Backward(watchers) {
		e.recorded[*watcher.action] = watcher.index
	}
	for _, cosigned := range stored {
		// A first cosignature counts only with the control that names its key.
		if e.recorded[cosigned.Watcher()] < e.head.Size {
			e.Cosigned = append(e.Cosigned, cosigned)
		}
	}
	return nil
}

// head gives the checkpoint, if the ledger's own key signed it and the ledger reaches it.
func (s *Source) head() (head checkpoint.Head, err error) {
	genesis, err := s.view.Genesis()
	if err != nil {
		return head, err
	}
	if s.evidence.Checkpoint == nil {
		return head, errors.New("the checkpoint, public/checkpoint, is missing")
	}
	if head, err = checkpoint.OpenHead(s.evidence.Checkpoint, genesis.Keys.Checkpoint); err != nil {
		return head, fmt.Errorf("the checkpoint: %w", err)
	}
	if head.Size > s.view.size {
		return head, fmt.Errorf("the ledger has %d entries, and its checkpoint signed %d", s.view.size, head.Size)
	}
	return head, nil
}

// whole gives the entries under the head, and ends in an error unless they give its root.
func (e *export) whole(ctx context.Context) iter.Seq2[record.Stored, error] {
	return func(yield func(record.Stored, error) bool) {
		var tree checkpoint.Tree
		for stored, err := range e.view.Entries(0, e.head.Size) {
			if err != nil {
				err = fmt.Errorf("reading entry %d: %w", tree.Size(), err)
			} else if stored.Index != tree.Size() {
				err = fmt.Errorf("entry %d is missing", tree.Size())
			}
			if err = errors.Join(err, ctx.Err()); !yield(stored, err) || err != nil {
				return
			}
			tree.Add(tlog.RecordHash(stored.Signed), nil)
		}
		if tree.Head(e.head.Origin) != e.head {
			yield(record.Stored{}, fmt.Errorf(`entries 0 to %d are not those that the checkpoint signed; "verax verify" says more`, e.head.Size-1))
		}
	}
}

// proveAll adds the proofs that lead from entries to head, and checks each.
func (e *export) proveAll(entries []record.Stored, head checkpoint.Head) error {
	for _, stored := range entries {
		if stored.Index >= head.Size {
			break
		}
		hashes, err := e.view.prove(head.Size, stored.Index)
		if err == nil {
			err = tlog.CheckRecord(hashes, head.Size, head.Root, stored.Index, tlog.RecordHash(stored.Signed))
		}
		if err != nil {
			return fmt.Errorf("entry %d cannot be proved to be under the checkpoint of size %d: %w", stored.Index, head.Size, err)
		}
		e.Proofs = append(e.Proofs, verify.Proof{Entry: stored.Index, Hashes: hashes, Size: head.Size})
	}
	return nil
}
