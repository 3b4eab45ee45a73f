//go:build unix

package privilege

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"verax/policy/visible"
)

// Elevated reports whether this process is root's.
func Elevated() bool { return os.Geteuid() == 0 }

// Invoker returns the ordinary account that elevated this process with sudo,
// pkexec or doas. It is nil for root itself, and where nothing is elevated.
func Invoker() (*user.User, error) {
	name, value := invokerVariable()
	if name == "" {
		return nil, nil
	}
	lookup := user.LookupId
	if name == "DOAS_USER" {
		lookup = user.Lookup
	}
	account, err := lookup(value)
	if err != nil {
		return nil, fmt.Errorf("%s is %q, which names no local account: %w", name, value, err)
	}
	return account, nil
}

func invokerVariable() (name, value string) {
	for _, name := range []string{"SUDO_UID", "PKEXEC_UID", "DOAS_USER"} {
		if value := os.Getenv(name); Elevated() && value != "" && value != "0" && value != "root" {
			return name, value
		}
	}
	return "", ""
}

// DistrustEnvironment, where an ordinary account elevated this process, takes
// away what that account could steer it by: Verax's settings, the home and
// temporary directories, and the parts of PATH that are not root's alone. It
// returns the names of the settings, which the user must be told.
func DistrustEnvironment() (ignored []string, err error) {
	if name, _ := invokerVariable(); name == "" {
		return nil, nil
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		setting := strings.HasPrefix(name, "VERAX_")
		if setting && value != "" {
			ignored = append(ignored, name)
		}
		if setting || strings.HasPrefix(name, "XDG_") || name == "TMPDIR" || name == "HOME" {
			if err := os.Unsetenv(name); err != nil {
				return nil, err
			}
		}
	}
	// Without a home, whatever needs one asks for a directory instead.
	if root, err := user.LookupId("0"); err == nil {
		if err := os.Setenv("HOME", root.HomeDir); err != nil {
			return nil, err
		}
	}
	var path []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		// The resolved name is kept, because a link on the way might be moved.
		if dir, err := filepath.EvalSymlinks(dir); err == nil && filepath.IsAbs(dir) && CheckPath(dir) == nil {
			path = append(path, dir)
		}
	}
	slices.Sort(ignored)
	return ignored, os.Setenv("PATH", strings.Join(path, ":"))
}

// CheckOperator refuses an elevated approval or resumption that the agent could have a hand in.
func CheckOperator() error {
	if !Elevated() {
		return nil
	}
	return CheckProgram()
}

// exposure says why an ordinary account can change path, which lies height levels above what is checked.
func exposure(path string, height int) (string, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	// In a sticky directory nobody else can move what root owns, as the level below is.
	sticky := height > 0 && info.Mode()&fs.ModeSticky != 0
	switch stat, ok := info.Sys().(*syscall.Stat_t); {
	case !ok:
		return "", fs.ErrInvalid
	case stat.Uid != 0:
		return fmt.Sprintf("its owner is uid %d, not root", stat.Uid), nil
	case info.Mode()&0o022 != 0 && !sticky:
		return fmt.Sprintf("its mode, %04o, lets others than root write", info.Mode().Perm()), nil
	}
	return "", nil
}

func wayOut(program string) string {
	from := visible.ShellQuote(filepath.Dir(program))
	text := "copy the programs to a directory that is root's alone, and run them there: " +
		"sudo install -d /opt/verax-setup && sudo install " + from + "/verax* /opt/verax-setup"
	if runtime.GOOS == "linux" {
		text += " (or install the .deb package)"
	}
	return text
}
