package body

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/body/config"
	"verax/body/downstream"
	"verax/checkpoint/durable"
	"verax/policy/userfile"
)

// A fileChange replaces some of the operator's files, all or none.
type fileChange struct {
	edits   []*fileEdit
	made    creation
	secrets []string
}

type fileEdit struct {
	named, path string // as the settings have it, and where that leads
	info        fs.FileInfo
	old         []byte
	draft       string
}

func (c *fileChange) open(named string) (e *fileEdit, err error) {
	e = &fileEdit{named: named}
	if e.path, err = filepath.EvalSymlinks(named); err != nil {
		return nil, err
	}
	if e.info, err = os.Stat(e.path); err != nil {
		return nil, err
	}
	c.edits = append(c.edits, e)
	e.old, err = os.ReadFile(e.path)
	return e, err
}

// write makes a draft beside the file, with its mode and owner.
func (e *fileEdit) write(content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(e.path), "."+filepath.Base(e.path)+".*.draft")
	if err != nil {
		return err
	}
	_ = os.Remove(e.draft) // an earlier one
	e.draft = file.Name()
	_, err = file.Write(content)
	return errors.Join(err, copyOwner(e.draft, e.info), file.Chmod(e.info.Mode().Perm()), file.Sync(), file.Close())
}

func (c *fileChange) commit() error {
	for _, e := range c.edits {
		if now, err := os.ReadFile(e.path); err != nil || !bytes.Equal(now, e.old) {
			return fmt.Errorf("%s has been edited meanwhile; run the command again", e.named)
		}
	}
	for i, e := range c.edits {
		err := os.Rename(e.draft, e.path)
		if err == nil {
			err = durable.SyncDir(vfs.Default, filepath.Dir(e.path))
			i++
		}
		if err != nil {
			for _, done := range slices.Backward(c.edits[:i]) {
				err = errors.Join(err, done.restore())
			}
			return err
		}
	}
	return nil
}

func (e *fileEdit) restore() error {
	if err := e.write(e.old); err != nil {
		return fmt.Errorf("%s could not be put back: %w", e.named, err)
	}
	return os.Rename(e.draft, e.path)
}

// end removes the drafts that are left, and the secret files unless they are kept.
func (c *fileChange) end(keep bool) {
	for _, e := range c.edits {
		_ = os.Remove(e.draft)
	}
	if !keep {
		c.made.undo()
	}
}

// conceal moves a server's literal values into secret files, and changes its maps to name those.
func (c *fileChange) conceal(settings config.Settings, spec downstream.Spec) error {
	for _, values := range []map[string]downstream.Value{spec.Env, spec.Headers} {
		for name, value := range values {
			if strings.TrimSpace(value.Text) == "" {
				continue
			}
			path, err := c.addSecret(settings.StateDir, spec.Prefix, name, []byte(value.Text+"\n"))
			if err != nil {
				return err
			}
			values[name] = downstream.Value{File: listedPath(settings, path)}
		}
	}
	return nil
}

// adopt copies the servers' secret files to where a service can read them, and changes their maps to name the copies.
func (c *fileChange) adopt(settings config.Settings, specs []downstream.Spec) (notes []string, err error) {
	for _, spec := range specs {
		for _, values := range []map[string]downstream.Value{spec.Env, spec.Headers} {
			for name, value := range values {
				source := value.File
				if !filepath.IsAbs(source) {
					source = filepath.Join(filepath.Dir(settings.DownstreamFile), source)
				}
				if value.File == "" || isKeptSecret(settings.StateDir, source) {
					continue
				}
				secret, err := os.ReadFile(source)
				if err != nil {
					return nil, err
				}
				path, err := c.addSecret(settings.StateDir, spec.Prefix, name, secret)
				if err != nil {
					return nil, err
				}
				values[name] = downstream.Value{File: listedPath(settings, path), Prefix: value.Prefix}
				notes = append(notes, fmt.Sprintf("%s is copied to %s, where the service can read it; change the secret there, and remove the original", source, path))
			}
		}
	}
	slices.Sort(notes)
	return notes, nil
}

// isKeptSecret says whether path is a file of secrets/ that its group may read. A link there may lead into a home.
func isKeptSecret(state config.Dir, path string) bool {
	info, err := os.Lstat(path)
	return err == nil && filepath.Dir(path) == state.Secrets() && info.Mode().IsRegular() && info.Mode()&0o040 != 0
}

// listedPath is relative where it can be, so that it stays right in a backup.
func listedPath(settings config.Settings, secret string) string {
	if filepath.Dir(settings.DownstreamFile) != string(settings.StateDir) {
		return secret
	}
	return filepath.Base(filepath.Dir(secret)) + "/" + filepath.Base(secret)
}

func (c *fileChange) addSecret(state config.Dir, prefix, name string, secret []byte) (string, error) {
	name = prefix + "." + url.QueryEscape(name)
	owner, err := os.Stat(string(state))
	if err != nil {
		return "", err
	}
	if err := os.Mkdir(state.Secrets(), secretDir.Perm()); err == nil {
		c.made.parents = append(c.made.parents, state.Secrets())
		if err := copyOwner(state.Secrets(), owner); err != nil {
			return "", err
		}
	}
	for n, path := 2, filepath.Join(state.Secrets(), name); ; n++ {
		if err := c.made.add(stateEntry{path, secretFile, secret}); err == nil {
			c.secrets = append(c.secrets, path)
			if owner.Mode()&fs.ModeSticky != 0 { // an installed state is root's, and the body reads it by its group
				err = os.Chmod(path, secretFile|0o040)
			}
			return path, errors.Join(err, copyOwner(path, owner))
		} else if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		path = filepath.Join(state.Secrets(), fmt.Sprintf("%s.%d", name, n))
	}
}

// appendItems drafts the file with a line for each item at the end of one of its arrays.
func appendItems[T any](e *fileEdit, array jsontext.Pointer, items []T) error {
	text, err := userfile.Text(e.old)
	if err != nil {
		return err
	}
	last, end, err := findEnd(text, array)
	if err != nil {
		return fmt.Errorf("%s: %w", e.named, err)
	}
	newline, outer := "\n", indentAt(text, end)
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	indent := outer + "  "
	if last >= 0 && len(indentAt(text, last)) > len(outer) {
		indent = indentAt(text, last)
	}
	head := bytes.TrimRight(text[:end], " \t\r\n")
	out := slices.Clone(head)
	for i, item := range items {
		line, err := json.Marshal(item, json.Deterministic(true), jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true))
		if err != nil {
			return err
		}
		if i > 0 || last >= 0 {
			out = append(out, ',')
		}
		out = append(append(out, newline+indent...), line...)
	}
	if !bytes.Contains(text[len(head):end], []byte("\n")) {
		out = append(out, newline+outer...)
	}
	return e.write(append(out, text[len(head):]...))
}

// findEnd gives the offsets of an array's last item, or -1, and of its closing bracket.
func findEnd(text []byte, array jsontext.Pointer) (last, end int, err error) {
	dec := jsontext.NewDecoder(bytes.NewReader(text))
	for found := false; !found; {
		token, err := dec.ReadToken()
		if err != nil {
			return 0, 0, err
		}
		found = token.Kind() == '[' && dec.StackPointer() == array
	}
	for last = -1; dec.PeekKind() != ']'; {
		item, err := dec.ReadValue()
		if err != nil {
			return 0, 0, err
		}
		last = int(dec.InputOffset()) - len(item)
	}
	_, err = dec.ReadToken()
	return last, int(dec.InputOffset()) - 1, err
}

func indentAt(text []byte, offset int) string {
	line := text[bytes.LastIndexByte(text[:offset], '\n')+1:]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}
