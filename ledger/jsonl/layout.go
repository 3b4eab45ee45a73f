package jsonl

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"verax/policy/userfile"
)

const (
	manifestName    = "ledger-manifest.json"
	decisionsName   = "decisions.jsonl"
	maxManifestSize = 16 << 20
)

// Holds reports whether dir has the files of a JSONL ledger.
func Holds(dir string) bool {
	for _, name := range []string{manifestName, decisionsName} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return true
		}
	}
	return false
}

// A file is read up to the size that it had when the ledger was opened. One that is absent has size 0.
type file struct {
	name   string
	size   int64
	absent bool
}

// A layout has the files of each kind, oldest first.
type layout struct {
	root *os.Root

	checkpoints, anchors, index, effects, decisions, inputs []file
}

type piece struct {
	Decisions string `json:"decisions"`
	Effects   string `json:"effects"`
	Inputs    string `json:"inputs"`
	Count     int64  `json:"n"`
}

func readLayout(root *os.Root) (*layout, error) {
	l := &layout{root: root}
	pieces, err := l.pieces()
	if err != nil {
		return nil, err
	}
	var problems []error
	listed := map[string]bool{}
	add := func(kind *[]file, name string, needed bool) {
		f, err := l.measure(name)
		switch {
		case err != nil && (needed || !errors.Is(err, fs.ErrNotExist)):
			problems = append(problems, err)
		case listed[f.name]:
			problems = append(problems, fmt.Errorf("%s names %.200q, which is in use already", manifestName, name))
		}
		f.absent = err != nil
		listed[f.name], *kind = true, append(*kind, f)
	}
	// Measure against the order of writing, so that whatever a line refers to is read too.
	add(&l.anchors, "checkpoint-anchors.jsonl", false)
	add(&l.checkpoints, "checkpoints.jsonl", false)
	add(&l.index, "index.jsonl", false)
	for _, p := range pieces {
		add(&l.effects, p.Effects, false)
	}
	for _, p := range pieces {
		add(&l.decisions, p.Decisions, p.Count > 0)
		add(&l.inputs, p.Inputs, false)
	}
	if len(problems) > 0 {
		return nil, problems[0]
	}
	return l, l.checkUnlisted(listed)
}

// checkUnlisted keeps a lost or shortened manifest from hiding records.
func (l *layout) checkUnlisted(listed map[string]bool) error {
	names, err := fs.Glob(l.root.FS(), "pieces/*/"+decisionsName)
	for _, name := range append(names, decisionsName) {
		if f, _ := l.measure(name); f.size > 0 && !listed[name] {
			return fmt.Errorf("%.200q holds records, and no %s lists it", name, manifestName)
		}
	}
	return err
}

func (l *layout) pieces() ([]piece, error) {
	switch f, err := l.measure(manifestName); {
	case errors.Is(err, fs.ErrNotExist):
		return []piece{{Decisions: decisionsName, Effects: "effects.jsonl", Inputs: "inputs.jsonl"}}, nil
	case err != nil:
		return nil, err
	case f.size > maxManifestSize:
		return nil, fmt.Errorf("%s is larger than %d bytes", manifestName, maxManifestSize)
	}
	var manifest struct {
		Version int     `json:"version"`
		Pieces  []piece `json:"pieces"`
	}
	text, err := l.root.ReadFile(manifestName)
	if err == nil {
		text, err = userfile.Text(text)
	}
	if err == nil {
		err = json.Unmarshal(text, &manifest)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", manifestName, err)
	}
	if manifest.Version != 1 {
		return nil, fmt.Errorf("%s has version %d, and this verax reads version 1", manifestName, manifest.Version)
	}
	return manifest.Pieces, nil
}

// measure refuses a path that leaves the directory, passes a link, or ends at no plain file.
func (l *layout) measure(name string) (file, error) {
	f := file{name: path.Clean(strings.ReplaceAll(name, `\`, "/"))}
	if !fs.ValidPath(f.name) || f.name == "." || strings.Contains(f.name, ":") {
		return f, fmt.Errorf("%s names %.200q, which is no path inside the ledger's directory", manifestName, name)
	}
	walked := ""
	for part := range strings.SplitSeq(f.name, "/") {
		walked = path.Join(walked, part)
		switch info, err := l.root.Lstat(walked); {
		case err != nil:
			return f, err
		case info.Mode()&fs.ModeSymlink != 0:
			return f, fmt.Errorf("%.200q is a symbolic link; put what it leads to in its place", walked)
		case walked != f.name:
		case !info.Mode().IsRegular():
			return f, fmt.Errorf("%.200q is not a plain file", walked)
		default:
			f.size = info.Size()
		}
	}
	return f, nil
}
