package bundle

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint/durable"
	"verax/ledger/record"
	"verax/ledger/verify"
)

// A Bundle is an export that has all its files. No signature has been checked.
type Bundle struct {
	Manifest   Manifest
	Checkpoint []byte
	Cosigned   []record.Cosigned
	Proofs     []verify.Proof

	files [streams]*os.File
}

// Open reads the small files of the bundle in dir, and holds the others open.
func Open(dir string) (*Bundle, error) {
	b := &Bundle{}
	if err := b.open(dir); err != nil {
		b.Close()
		return nil, fmt.Errorf("the bundle %s: %w", dir, err)
	}
	return b, nil
}

// Close lets go of the files.
func (b *Bundle) Close() {
	for _, file := range b.files {
		_ = file.Close() // only read
	}
}

func (b *Bundle) open(dir string) (err error) {
	if b.Manifest, err = readManifest(dir); err != nil {
		return err
	}
	if err := b.checkFiles(dir); err != nil {
		return err
	}
	if b.Checkpoint, err = durable.Read(vfs.Default, filepath.Join(dir, checkpointFile)); err != nil {
		return err
	}
	if err := b.readCosigned(dir); err != nil {
		return err
	}
	if b.Manifest.IsExcerpt() {
		if b.Proofs, err = readValues[verify.Proof](dir, proofsFile); err != nil {
			return err
		}
	}
	for stream, name := range streamFiles {
		if stream != arguments || b.Manifest.Arguments {
			if b.files[stream], err = os.Open(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func readManifest(dir string) (Manifest, error) {
	text, err := durable.Read(vfs.Default, filepath.Join(dir, manifestFile))
	if errors.Is(err, os.ErrNotExist) {
		return Manifest{}, fmt.Errorf("%s is missing", manifestFile)
	}
	var version struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(text, &version) == nil && version.Format != Format {
		return Manifest{}, fmt.Errorf("it has format %d, and this version reads format %d", version.Format, Format)
	}
	manifests, err := readValues[Manifest](dir, manifestFile)
	if err != nil {
		return Manifest{}, err
	}
	if len(manifests) != 1 {
		return Manifest{}, fmt.Errorf("%s has %d lines, and should have one", manifestFile, len(manifests))
	}
	return manifests[0], nil
}

// checkFiles refuses evidence that would lie there unchecked: of this bundle, a state directory or a JSONL ledger.
func (b *Bundle) checkFiles(dir string) error {
	own := b.Manifest.files()
	for _, name := range own {
		if info, err := os.Stat(filepath.Join(dir, name)); errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%s is missing", name)
		} else if err != nil {
			return err
		} else if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file", name)
		}
	}
	for _, name := range []string{streamFiles[arguments], proofsFile, "ledger", "inputs.jsonl", "effects.jsonl", "checkpoints.jsonl", "ledger-manifest.json"} {
		if !slices.Contains(own, name) && exists(filepath.Join(dir, name)) {
			return fmt.Errorf("it also holds %s, which is no part of it by %s: keep each ledger in a directory of its own", name, manifestFile)
		}
	}
	return nil
}

func (b *Bundle) readCosigned(dir string) error {
	lines, err := readValues[record.Cosigned](dir, cosignedFile)
	if err != nil {
		return err
	}
	if len(lines) != b.Manifest.Cosigned {
		return fmt.Errorf("%s has %d lines, and %s says %d", cosignedFile, len(lines), manifestFile, b.Manifest.Cosigned)
	}
	b.Cosigned = lines
	return nil
}

func readValues[T any](dir, name string) (values []T, err error) {
	text, err := durable.ReadUpTo(vfs.Default, filepath.Join(dir, name), maxLineBytes)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(text) {
		var value T
		if line, err = trimLine(line); err == nil {
			value, err = decode[T](line)
		}
		if err != nil {
			return nil, fmt.Errorf("%s line %d: %w", name, len(values)+1, err)
		}
		values = append(values, value)
	}
	return values, nil
}

func trimLine(line []byte) ([]byte, error) {
	line, ended := bytes.CutSuffix(line, []byte("\n"))
	switch {
	case !ended:
		return nil, errors.New("it is cut short")
	case bytes.HasSuffix(line, []byte("\r")):
		return nil, errors.New("it ends in CR LF, so the file was converted on its way: copy it again as binary")
	}
	return line, nil
}
