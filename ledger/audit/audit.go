// Package audit opens a source of evidence, and verifies, lists, explains or exports it.
// It needs no private key and no running body, and it changes no byte.
package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"verax/ledger"
	"verax/ledger/bundle"
	"verax/ledger/jsonl"
	"verax/ledger/verify"
)

// A Source is a ledger as it was when it was opened.
type Source struct {
	// Exactly one of these two is set.
	snapshot *ledger.Snapshot
	bundle   *bundle.Bundle

	evidence verify.Source
	view     *history
}

// Open reads the state directory or bundle at path.
func Open(path string) (*Source, error) {
	s, err := openEvidence(path)
	if err != nil {
		return nil, err
	}
	if s.bundle == nil {
		s.view = storeHistory(s.snapshot.View)
	} else if s.view, err = bundleHistory(s.bundle); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// openEvidence gives a source with no view, for which a bundle would be indexed in memory.
func openEvidence(path string) (*Source, error) {
	if isJSONL(path) {
		return nil, fmt.Errorf("%s holds a JSONL ledger, which only \"verax verify\" reads", path)
	}
	if bundle.At(path) {
		b, err := bundle.Open(path)
		if err != nil {
			return nil, err
		}
		return &Source{bundle: b, evidence: verify.Source{
			Entries: b.Entries(), Checkpoint: b.Checkpoint, Cosigned: cosignedInBundle(b), WithoutArguments: !b.Manifest.Arguments,
		}}, nil
	}
	snapshot, err := ledger.Read(ledger.At(path))
	if err != nil {
		return nil, err
	}
	return &Source{snapshot: snapshot, evidence: verify.Source{
		Entries: snapshot.Entries(0, snapshot.Size()), Checkpoint: snapshot.Checkpoint, Cosigned: snapshot.Cosigned,
		Find: snapshot.Find,
	}}, nil
}

// isJSONL is false for a bundle, which has a decisions.jsonl too, and beside a store,
// so that stray files cannot answer for a damaged ledger.
func isJSONL(path string) bool {
	_, err := os.Lstat(ledger.At(path).Store())
	return errors.Is(err, fs.ErrNotExist) && jsonl.Holds(path) && !bundle.At(path)
}

// Close lets go of the files.
func (s *Source) Close() {
	if s.bundle != nil {
		s.bundle.Close()
	} else {
		s.snapshot.Close()
	}
}

func (s *Source) isExcerpt() bool { return s.bundle != nil && s.bundle.Manifest.IsExcerpt() }

// loss names what a store lacks, which its entries alone need not show.
func (s *Source) loss() error {
	if s.snapshot == nil {
		return nil
	}
	return s.snapshot.Whole()
}

// Verify checks the source at path. One that does not open gets a failing report
// too; the only error is that of ctx.
func Verify(ctx context.Context, path string, options verify.Options) (*verify.Report, error) {
	if isJSONL(path) {
		return jsonl.Verify(ctx, path, options)
	}
	source, err := openEvidence(path)
	if err != nil {
		return verify.Refused(verify.Storage, err), nil
	}
	defer source.Close()
	return source.verify(ctx, options)
}

func (s *Source) verify(ctx context.Context, options verify.Options) (*verify.Report, error) {
	if s.isExcerpt() {
		return verify.Excerpt(ctx, s.evidence, s.bundle.Manifest.Ref, s.bundle.Proofs, options)
	}
	report, err := verify.Ledger(ctx, s.evidence, options)
	if err == nil && report.OK {
		// The entries can be sound where the store has lost state, or what a heartbeat signed.
		if loss := s.loss(); loss != nil {
			return verify.Refused(verify.Storage, loss), nil
		}
	}
	return report, err
}
