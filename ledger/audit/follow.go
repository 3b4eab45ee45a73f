package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/checkpoint/durable"
	"verax/ledger"
	"verax/ledger/bundle"
)

const pollEvery = 50 * time.Millisecond

// awaitCheckpoint reads that one small file until done accepts it or ctx ends.
func awaitCheckpoint(ctx context.Context, path string, done func(signed []byte) bool) {
	for site := ledger.At(path); ; {
		// What cannot be read is no checkpoint, which the next Open will name.
		if signed, _ := durable.Read(site.FS, site.Checkpoint()); done(signed) || !sleep(ctx, pollEvery) {
			return
		}
	}
}

func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// Follow is Log on the state directory at path, and then on all that is added, until
// ctx ends. It gives a zero Line each time that it has caught up.
//
// It gives only what a checkpoint covers. The files also show writes that have not
// been synced, and a power loss would take those back.
func Follow(ctx context.Context, path string, query Query) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		if bundle.At(path) {
			yield(Line{}, fmt.Errorf("%s is a bundle, which never grows: there is nothing to follow", path))
			return
		}
		f := follower{query: query, inFlight: map[string]*Call{}}
		for ctx.Err() == nil {
			began := time.Now()
			source, err := Open(path)
			if err != nil {
				yield(Line{}, err)
				return
			}
			opening := time.Since(began)
			more := f.catchUp(source, yield)
			source.Close()
			// Opening replays the store's log, which must not take a busy body's core.
			if !more || !yield(Line{}, nil) || !sleep(ctx, min(4*opening, 2*time.Second)) {
				return
			}
			awaitCheckpoint(ctx, path, func(signed []byte) bool { return !bytes.Equal(signed, source.evidence.Checkpoint) })
		}
	}
}

type follower struct {
	lister
	listed checkpoint.Head
}

func (f *follower) catchUp(source *Source, yield func(Line, error) bool) (more bool) {
	head, err := source.head()
	view, from := source.view.upTo(head.Size), f.listed.Size
	if err == nil && from == 0 {
		from, _, err = f.query.span(view)
	} else if err == nil {
		err = f.goesOn(source, head)
	}
	if err != nil {
		yield(Line{}, err)
		return false
	}
	f.listed = head
	if !f.list(view, from, head.Size, yield) {
		return false
	}
	if err = source.loss(); err != nil {
		yield(Line{}, err)
	}
	return err == nil
}

func (f *follower) goesOn(source *Source, head checkpoint.Head) error {
	if head.Origin == f.listed.Origin && head.Size >= f.listed.Size && source.snapshot != nil {
		if root, err := tlog.TreeHash(f.listed.Size, source.snapshot); err != nil || root == f.listed.Root {
			return err
		}
	}
	return errors.New("the ledger was replaced, and no longer holds the entries that were listed")
}
