//go:build unix

package privilege

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"testing"

	"verax/checkpoint/must"
)

// rootsDir is a directory that is root's alone.
func rootsDir(t *testing.T) string {
	t.Helper()
	if !Elevated() {
		t.Skip("only root can make root's files")
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must.Succeed(t, err)
	return dir
}

func invokedBy(t *testing.T, name, value string) {
	t.Helper()
	for _, other := range []string{"SUDO_UID", "PKEXEC_UID", "DOAS_USER"} {
		t.Setenv(other, "")
	}
	t.Setenv(name, value)
}

func TestCheckPath(t *testing.T) {
	for name, c := range map[string]struct {
		path    string
		mode    fs.FileMode
		owner   int
		exposed bool
	}{
		"root's alone":          {"a", 0o755, 0, false},
		"below a sticky one":    {"a", 0o777 | fs.ModeSticky, 0, false},
		"another's sticky one":  {"a", 0o777 | fs.ModeSticky, 1, true},
		"another's program":     {"a/b/verax", 0o755, 1, true},
		"a sticky open program": {"a/b/verax", 0o777 | fs.ModeSticky, 0, true},
		"a group's directory":   {"a/b", 0o775, 0, true},
		"open, far above":       {"a", 0o757, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := rootsDir(t)
			program, link, changed := dir+"/a/b/verax", dir+"/link", filepath.Join(dir, c.path)
			must.Succeed(t, errors.Join(os.MkdirAll(dir+"/a/b", 0o700), os.WriteFile(program, nil, 0o600), os.Symlink(program, link),
				os.Chown(changed, c.owner, 0), os.Chmod(changed, c.mode)))
			err := CheckPath(link)
			if exposed, ok := errors.AsType[*ExposedError](err); c.exposed && (!ok || exposed.Path != changed) || !c.exposed && err != nil {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestInvoker(t *testing.T) {
	rootsDir(t)
	daemon, err := user.LookupId("1")
	must.Succeed(t, err)
	for name, values := range map[string][2]string{"SUDO_UID": {"1", "0"}, "PKEXEC_UID": {"1", "0"}, "DOAS_USER": {daemon.Username, "root"}} {
		invokedBy(t, name, values[0])
		if got, err := Invoker(); err != nil || got == nil || got.Uid != "1" {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
		invokedBy(t, name, values[1])
		if got, err := Invoker(); err != nil || got != nil {
			t.Errorf("%s for root: got %v, %v", name, got, err)
		}
		invokedBy(t, name, "no such account")
		if _, err := Invoker(); err == nil {
			t.Errorf("%s: an unknown account passed", name)
		}
	}
}

func TestDistrustEnvironment(t *testing.T) {
	safe, open := rootsDir(t), rootsDir(t)
	must.Succeed(t, os.Chmod(open, 0o777))
	root, err := user.LookupId("0")
	must.Succeed(t, err)
	given := map[string]string{"VERAX_STATE_DIR": open, "HOME": open, "XDG_CONFIG_HOME": open, "TMPDIR": open, "PATH": open + ":.:" + safe}
	for name, value := range given {
		t.Setenv(name, value)
	}
	for _, c := range []struct {
		uid  string
		want map[string]string
	}{{"0", given}, {"1", map[string]string{"HOME": root.HomeDir, "PATH": safe}}} {
		invokedBy(t, "SUDO_UID", c.uid)
		ignored, err := DistrustEnvironment()
		must.Succeed(t, err)
		if slices.Contains(ignored, "VERAX_STATE_DIR") != (c.uid != "0") {
			t.Errorf("for uid %s it names %v", c.uid, ignored)
		}
		for name := range given {
			if got := os.Getenv(name); got != c.want[name] {
				t.Errorf("for uid %s, %s is %q, want %q", c.uid, name, got, c.want[name])
			}
		}
	}
}
