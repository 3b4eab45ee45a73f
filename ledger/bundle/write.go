package bundle

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"

	"verax/checkpoint/durable"
	"verax/ledger"
	"verax/ledger/record"
	"verax/ledger/verify"
)

// Contents are what goes into a bundle.
type Contents struct {
	// Entries begin with the genesis.
	Entries       iter.Seq2[record.Stored, error]
	WithArguments bool
	Checkpoint    []byte
	Cosigned      []verify.Cosigned
	// Ref and Proofs make it an excerpt.
	Ref    uuid.UUID
	Proofs []verify.Proof
}

// Write makes the directory path, which must not exist. It appears whole or not at all.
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
	for stored, err := range c.Entries {
		if err != nil {
			return err
		}
		if err := w.add(stored); err != nil {
			return fmt.Errorf("entry %d: %w", stored.Index, err)
		}
	}
	_, err := w.files[checkpointFile].Write(c.Checkpoint)
	for _, cosigned := range c.Cosigned {
		err = errors.Join(err, writeValue(w.files[cosignedFile], ledger.Cosigned(cosigned)))
	}
	for _, proof := range c.Proofs {
		err = errors.Join(err, writeValue(w.files[proofsFile], proof))
	}
	return errors.Join(err, writeValue(w.files[manifestFile], w.manifest))
}

func (w *writer) add(stored record.Stored) error {
	entry, err := record.Parse(stored.Signed)
	if err != nil {
		return err
	}
	if w.manifest.Entries++; w.manifest.Entries == 1 {
		genesis, err := entry.Genesis()
		if err != nil {
			return err
		}
		w.manifest.Origin, w.keyPEM = genesis.Origin, string(genesis.Keys.Record.PEM())
	}
	stream := func(which int) *output { return w.files[streamFiles[which]] }
	if entry.Decision == nil {
		return writeValue(stream(entries), entryLine{COSEHex: hex.EncodeToString(stored.Signed), Entry: stored.Index})
	}
	if _, err := record.ParseContext(stored.Context); err != nil {
		return fmt.Errorf("its context: %w", err)
	}
	row, err := encodeDecision(stored.Signed, entry.Decision, w.keyPEM)
	if err != nil {
		return err
	}
	line := entryLine{Arguments: w.manifest.Arguments && len(stored.Arguments) > 0, Entry: stored.Index}
	if line.Arguments {
		err = stream(arguments).line(stored.Arguments)
	}
	return errors.Join(err, writeValue(stream(entries), line), stream(decisions).line(row), stream(contexts).line(stored.Context))
}

func writeValue[T any](to *output, value T) error {
	line, err := encode(value)
	if err != nil {
		return err
	}
	return to.line(line)
}

func (o *output) line(text []byte) error {
	if bytes.ContainsAny(text, "\r\n") {
		return errors.New("what lies beside it is not in exact form")
	}
	_, _ = o.Write(text) // the next write repeats the error
	return o.WriteByte('\n')
}

func (w *writer) close() (err error) {
	for _, o := range w.files {
		err = errors.Join(err, o.Flush(), o.file.Sync(), o.file.Close())
	}
	return err
}
