package privilege

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"

	"verax/policy/visible"
	"verax/watcher/statedir"
)

// Elevated reports whether this process has an administrator's rights.
func Elevated() bool {
	administrators, err := windows.CreateWellKnownSid(windows.WinBuiltinAdministratorsSid)
	if err != nil {
		return windows.GetCurrentProcessToken().IsElevated()
	}
	// Token 0 is the caller's own. A token that UAC has filtered is no member.
	member, err := windows.Token(0).IsMember(administrators)
	return member || err != nil && windows.GetCurrentProcessToken().IsElevated()
}

// Invoker is nil: Windows does not say who asked for an elevation.
func Invoker() (*user.User, error) { return nil, nil }

// DistrustEnvironment has nothing to do: an elevated process has the
// environment of its own account, which RefuseAgent keeps from being the agent's.
func DistrustEnvironment() (ignored []string, err error) { return nil, nil }

// CheckOperator refuses an elevated approval or resumption that the agent could have a hand in.
func CheckOperator() error {
	if !Elevated() {
		return nil
	}
	self, err := user.Current()
	if err != nil {
		return err
	}
	installed, err := statedir.Installed()
	if err != nil {
		return err
	}
	_, err = os.Lstat(filepath.Join(filepath.Dir(string(installed)), statedir.WindowsTokens, self.Uid))
	if err == nil {
		return RefuseAgent(self.Username)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return CheckProgram()
}

// CheckOwner returns an *ExposedError unless path is the administrators' own, and no link.
func CheckOwner(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	} else if !info.IsDir() {
		return &ExposedError{path, "it is a link or a file, not a directory"}
	}
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return fmt.Errorf("the owner of %s cannot be read: %w", path, err)
	}
	owner, _, err := descriptor.Owner()
	if err != nil {
		return err
	}
	if why := aclExposure(owner.String(), nil, 0, false); why != "" {
		return &ExposedError{path, why}
	}
	return nil
}

func exposure(path string, height int) (string, error) {
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION|windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return "", err
	}
	owner, _, err := descriptor.Owner()
	if err != nil {
		return "", err
	}
	list, _, err := descriptor.DACL()
	if list == nil || errors.Is(err, windows.ERROR_OBJECT_NOT_FOUND) {
		return "it has no access list", nil
	} else if err != nil {
		return "", err
	}
	var grants []grant
	for i := range uint32(list.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if err := windows.GetAce(list, i, &entry); err != nil {
			return "", err
		}
		if entry.Header.AceFlags&windows.INHERIT_ONLY_ACE != 0 || entry.Header.AceType == windows.ACCESS_DENIED_ACE_TYPE {
			continue
		}
		holder := "the holder of a conditional entry"
		if entry.Header.AceType == windows.ACCESS_ALLOWED_ACE_TYPE {
			holder = (*windows.SID)(unsafe.Pointer(&entry.SidStart)).String() //nolint:gosec // The SID lies inside the entry.
		}
		grants = append(grants, grant{holder, uint32(entry.Mask)})
	}
	return aclExposure(owner.String(), grants, height, filepath.Dir(path) == path), nil
}

func wayOut(program string) string {
	return fmt.Sprintf(`copy the programs to a directory that is the administrators' alone, and run them there: Copy-Item -Recurse %s "$env:ProgramFiles\Verax Setup"`,
		visible.ShellQuote(filepath.Dir(program)))
}
