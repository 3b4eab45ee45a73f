package acceptance

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// filesUnder gives the content of each regular file by its path below dir.
func filesUnder(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must.Succeed(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			files[path] = rig.ReadFile(t, filepath.Join(dir, path))
		}
		return err
	}))
	return files
}

// filesMatching gives the content of each file that matches, by its name.
func filesMatching(t *testing.T, pattern string) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	files := map[string]string{}
	for _, path := range paths {
		files[filepath.Base(path)] = rig.ReadFile(t, path)
	}
	return files
}

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for path, text := range files {
		rig.WriteFile(t, filepath.Join(dir, path), text)
	}
}

// onReadOnlyCopy gives read a copy of a stopped body's state without its keys, and requires that it stays as it is.
func (g *gateway) onReadOnlyCopy(t *testing.T, read func(dir string)) {
	t.Helper()
	files, dir := filesUnder(t, g.state.Dir), t.TempDir()
	maps.DeleteFunc(files, func(path, _ string) bool { return strings.HasPrefix(path, "keys/") })
	writeFiles(t, dir, files)
	setModes := func(mode fs.FileMode) {
		must.Succeed(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, mode) }))
	}
	setModes(0o500)
	defer setModes(0o700)
	if read(dir); !maps.Equal(files, filesUnder(t, dir)) {
		t.Error("reading changed a read-only copy")
	}
}

// keepCopy copies the ledger of a stopped body, and returns the way to put it back.
func (g *gateway) keepCopy(t *testing.T) (putBack func()) {
	t.Helper()
	older, names := rig.TempDir(t), []string{"ledger", "public"}
	for _, name := range names {
		must.Succeed(t, os.CopyFS(filepath.Join(older, name), os.DirFS(g.state.Path(name))))
	}
	return func() {
		for _, name := range names {
			must.Succeed(t, os.RemoveAll(g.state.Path(name)))
			must.Succeed(t, os.Rename(filepath.Join(older, name), g.state.Path(name)))
		}
	}
}
