package deploy

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint/durable"
	"verax/deploy/release"
)

// A step's path lies in a directory of the administrator's, but a service may have put a
// link in its place. So nothing here follows the last name of a path.

type owner struct{ uid, gid int }

var anyOwner = owner{-1, -1}

// hasModes is false where a plan sets rights with commands.
const hasModes = runtime.GOOS != "windows"

func lookUpOwner(s Step) (owner, error) {
	o := anyOwner
	if s.Owner != "" {
		account, err := user.Lookup(s.Owner)
		if err != nil {
			return o, err
		}
		if o.uid, err = strconv.Atoi(account.Uid); err != nil {
			return o, err
		}
	}
	if s.Group == "" {
		return o, nil
	}
	group, err := user.LookupGroup(s.Group)
	if err == nil {
		o.gid, err = strconv.Atoi(group.Gid)
	}
	return o, err
}

func setRights(file *os.File, o owner, mode fs.FileMode) error {
	if err := file.Chown(o.uid, o.gid); err != nil {
		return err
	}
	return file.Chmod(mode)
}

func (e *Executor) aside(path string) string {
	aside := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+rand.Text()[:10]+".old")
	e.asides = append(e.asides, aside)
	return aside
}

func (e *Executor) makeParents(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(parent); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	return e.makeDir(Step{Path: parent, Mode: 0o755})
}

func (e *Executor) makeDir(s Step) error {
	if err := e.makeParents(s.Path); err != nil {
		return err
	}
	if err := os.Mkdir(s.Path, 0o700); err == nil {
		e.onUndo(func() error { return os.RemoveAll(s.Path) })
	} else if info, statErr := os.Lstat(s.Path); statErr != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%s is a link or a file; put a directory in its place", s.Path)
	}
	return e.own(s)
}

func (e *Executor) own(s Step) error {
	if !hasModes {
		return nil
	}
	o, err := lookUpOwner(s)
	if err != nil {
		return err
	}
	old, oldMode, err := changeRights(s.Path, o, s.Mode)
	if err != nil {
		return err
	}
	e.onUndo(func() error { _, _, err := changeRights(s.Path, old, oldMode); return err })
	if !s.Tree {
		return nil
	}
	was := map[string]owner{}
	e.onUndo(func() error {
		return changeTree(s.Path, func(name string, now owner) owner {
			if old, changed := was[name]; changed {
				return old
			}
			return now
		})
	})
	return changeTree(s.Path, func(name string, now owner) owner {
		if now.uid == o.uid {
			return now
		}
		was[name] = now
		return o
	})
}

func errHardLinked(path string) error {
	return fmt.Errorf("%s has another name, so its owner is not changed; replace it with a copy", path)
}

func changeRights(path string, o owner, mode fs.FileMode) (old owner, oldMode fs.FileMode, err error) {
	file, err := os.OpenFile(path, os.O_RDONLY|noFollow, 0)
	if err != nil {
		return old, 0, fmt.Errorf("%w; it must be there, and be no link", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return old, 0, err
	}
	old, hardLinked := ownerOf(info)
	if hardLinked && (old != o || info.Mode() != mode) {
		return old, 0, errHardLinked(path)
	}
	return old, info.Mode(), setRights(file, o, mode)
}

func changeTree(path string, choose func(name string, now owner) owner) error {
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	root, err := parent.OpenRoot(filepath.Base(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := root.Lstat(name)
		if err != nil {
			return err
		}
		now, hardLinked := ownerOf(info)
		switch next := choose(name, now); {
		case next == now:
			return nil
		case hardLinked:
			return errHardLinked(filepath.Join(path, name))
		default:
			return root.Lchown(name, next.uid, next.gid)
		}
	})
}

func (e *Executor) writeFile(s Step) error {
	if err := e.makeParents(s.Path); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(s.Path), "."+filepath.Base(s.Path)+".*.draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(fill(draft, s), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return e.replace(draft.Name(), s.Path)
}

func fill(draft *os.File, s Step) error {
	if s.Kind == WriteFile {
		if _, err := draft.Write(s.Content); err != nil {
			return err
		}
	} else if digest, err := release.CopyAndHash(draft, s.Source); err != nil {
		return err
	} else if digest != s.Digest {
		return fmt.Errorf("%s has changed since it was checked", s.Source)
	}
	if !hasModes {
		return nil
	}
	o, err := lookUpOwner(s)
	if err != nil {
		return err
	}
	return setRights(draft, o, s.Mode)
}

func (e *Executor) makeLink(s Step) error {
	if err := e.makeParents(s.Path); err != nil {
		return err
	}
	draft := e.aside(s.Path)
	if err := os.Symlink(s.Source, draft); err != nil {
		return err
	}
	defer os.Remove(draft)
	return e.replace(draft, s.Path)
}

// replace keeps the old file under a second name, so that a crash leaves one or the other at path.
func (e *Executor) replace(draft, path string) error {
	old := e.aside(path)
	keep := os.Link
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() || !hasModes {
		keep = os.Rename // Windows lets a running program be moved, but not replaced
	}
	if err := keep(path, old); err == nil {
		e.onUndo(func() error { return errors.Join(os.Rename(old, path), os.RemoveAll(old)) })
	} else if errors.Is(err, fs.ErrNotExist) {
		e.onUndo(func() error { return os.RemoveAll(path) })
	} else {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return durable.SyncDir(vfs.Default, filepath.Dir(path))
}

func (e *Executor) move(from, to string) error {
	if _, err := os.Lstat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	e.onUndo(func() error { return os.Rename(to, from) })
	return durable.SyncDir(vfs.Default, filepath.Dir(to))
}
