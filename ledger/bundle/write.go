package bundle

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"uuid"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint/durable"
	"verax/ledger/internal/spread"
	"verax/ledger/record"
	"verax/ledger/verify"
)

// Contents are what goes into a bundle.
type Contents struct {
	// Entries begin with the genesis.
	Entries       iter.Seq2[record.Stored, error]
	WithArguments bool
	Checkpoint    []byte
	Cosigned      []record.Cosigned
	// Ref and Proofs make it an excerpt.
	Ref    uuid.UUID
	Proofs []verify.Proof
}

// Write makes the directory path, which must not exist. It appears whole or not at all,
// and not if a context, or arguments that are wanted, are not those that were signed.
func Write(path string, contents Contents) (Manifest, error) {
	path = filepath.Clean(path)
	if exists(path) {
		return Manifest{}, fmt.Errorf("%s already exists, and an export overwrites nothing: choose another path", path)
	}
	parent := filepath.Dir(path)
	draft, err := os.MkdirTemp(parent, ".verax-export-")
	if err != nil {
		return Manifest{}, fmt.Errorf("cannot write in %s: %w", parent, err)
	}
	defer os.RemoveAll(draft)
	w := &writer{dir: draft, files: map[string]*output{}}
	if err := errors.Join(w.fill(contents), w.close()); err != nil {
		return Manifest{}, err
	}
	if err := durable.SyncDir(vfs.Default, draft); err != nil {
		return Manifest{}, err
	}
	if err := os.Rename(draft, path); err != nil {
		return Manifest{}, err
	}
	return w.manifest, durable.SyncDir(vfs.Default, parent)
}

type output struct {
	*bufio.Writer
	file *os.File
}

type writer struct {
	dir      string
	files    map[string]*output
	manifest Manifest
	keyPEM   string
}

func (w *writer) fill(c Contents) error {
	w.manifest = Manifest{Arguments: c.WithArguments, Cosigned: len(c.Cosigned), Format: Format, Ref: c.Ref}
	for _, name := range w.manifest.files() {
		file, err := os.OpenFile(filepath.Join(w.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		w.files[name] = &output{bufio.NewWriterSize(file, 64<<10), file}
	}
	size := func(s record.Stored) int { return 4*len(s.Signed) + len(s.Context) + len(s.Arguments) }
	for lines, err := range spread.Over(w.counting(c.Entries), size, w.encode) {
		if err != nil {
			return err
		}
		for stream, line := range lines {
			if line == nil {
				continue
			}
			if err := w.files[streamFiles[stream]].line(line); err != nil {
				return err
			}
		}
	}
	_, err := w.files[checkpointFile].Write(c.Checkpoint)
	for _, cosigned := range c.Cosigned {
		err = errors.Join(err, writeValue(w.files[cosignedFile], cosigned))
	}
	for _, proof := range c.Proofs {
		err = errors.Join(err, writeValue(w.files[proofsFile], proof))
	}
	return errors.Join(err, writeValue(w.files[manifestFile], w.manifest))
}

// counting counts the entries, and takes the origin and key from the first.
func (w *writer) counting(all iter.Seq2[record.Stored, error]) iter.Seq2[record.Stored, error] {
	return func(yield func(record.Stored, error) bool) {
		for stored, err := range all {
			if w.manifest.Entries++; err == nil && w.manifest.Entries == 1 {
				if w.manifest.Origin, w.keyPEM, err = readGenesis(stored); err != nil {
					err = fmt.Errorf("entry %d: %w", stored.Index, err)
				}
			}
			if !yield(stored, err) {
				return
			}
		}
	}
}

// encode gives an entry's line for each stream in which it has one.
func (w *writer) encode(stored record.Stored) (lines [streams][]byte, err error) {
	entry, err := record.Parse(stored.Signed)
	if err != nil {
		return lines, fmt.Errorf("entry %d: %w", stored.Index, err)
	}
	if !w.manifest.Arguments {
		stored.Arguments = nil // not worth hashing
	}
	// The tree covers neither a context nor arguments.
	for _, problem := range verify.Inputs(stored, entry) {
		if w.manifest.Arguments || problem.Check != verify.ArgumentsBinding {
			return lines, errors.New(problem.Detail())
		}
	}
	line := entryLine{Arguments: len(stored.Arguments) > 0, Entry: stored.Index}
	if line.Arguments {
		lines[arguments] = stored.Arguments
	}
	if entry.Decision == nil {
		line.COSEHex = hex.EncodeToString(stored.Signed)
	} else {
		lines[contexts] = stored.Context
		if lines[decisions], err = encodeDecision(stored.Signed, entry.Decision, w.keyPEM); err != nil {
			return lines, fmt.Errorf("entry %d: %w", stored.Index, err)
		}
	}
	lines[entries], err = encode(line)
	return lines, err
}

func writeValue[T any](to *output, value T) error {
	line, err := encode(value)
	if err != nil {
		return err
	}
	return to.line(line)
}

func (o *output) line(text []byte) error {
	_, _ = o.Write(text) // the next write repeats the error
	return o.WriteByte('\n')
}

func (w *writer) close() (err error) {
	for _, o := range w.files {
		err = errors.Join(err, o.Flush(), o.file.Sync(), o.file.Close())
	}
	return err
}
