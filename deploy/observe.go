package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"verax/body/config"
	"verax/deploy/privilege"
	"verax/deploy/release"
)

// PlanInstall looks at the machine, changes nothing, and plans an install of the programs beside this one.
func PlanInstall(ctx context.Context, o Options, l Layout) (Plan, Facts) {
	f := Observe(ctx, l)
	if o.Agent != "" {
		var err error
		f.Invoker, err = FindAgent(o.Agent)
		f.check(err)
	}
	f.observePrograms(o, l)
	f.observeMachine(l)
	f.observeSettings(o, l)
	install, _ := plannersFor(l.OS)
	return install(o, l, f), f
}

// PlanUninstall looks at the machine, changes nothing, and plans an uninstall.
func PlanUninstall(ctx context.Context, o Options, l Layout) Plan {
	_, uninstall := plannersFor(l.OS)
	return uninstall(o, l, Observe(ctx, l))
}

// FindInvoker gives nil if the administrator acts for nobody else.
func FindInvoker() (*Invoker, error) {
	account, err := privilege.Invoker()
	if err != nil || account == nil || account.Uid == "0" {
		return nil, err
	}
	return &Invoker{Name: account.Username, UID: account.Uid, GID: account.Gid, Home: account.HomeDir}, nil
}

// Observe gathers the facts that both an install and an uninstall need.
func Observe(ctx context.Context, l Layout) Facts {
	f := Facts{
		Elevated: privilege.Elevated(), Stamp: time.Now().UTC().Format("20060102T150405Z"),
		Exists: map[string]bool{}, Accounts: map[string]bool{}, Running: map[string]bool{}, Tools: map[string]string{},
	}
	var err error
	f.Invoker, err = FindInvoker()
	f.check(err)
	for _, name := range []string{"useradd", "setfacl"} {
		if path, err := findTool(name); err == nil {
			f.Tools[name] = path
		}
	}
	paths := []string{systemdMark}
	for _, s := range l.All() {
		paths = append(paths, s.Home, l.Join(l.Services, s.Name))
		_, err := user.Lookup(s.Account)
		f.Accounts[s.Account], f.Running[s.Name] = err == nil, isRunning(ctx, l.OS, s)
	}
	for _, path := range paths {
		f.Exists[path] = exists(path)
	}
	if l.OS == "darwin" {
		f.FreeIDs = freeRoleIDs()
	}
	f.check(f.observeWindows(l))
	target, _ := os.Readlink(l.Link)
	f.LinkIsOurs = target == l.Verax()
	state := config.Dir(l.State)
	f.HasState = exists(state.Keys()) || exists(state.Ledger())
	f.Granted, f.Shared = readList(grantsFile(l)), readList(sharesFile(l))
	return f
}

func readList(path string) []string {
	text, _ := os.ReadFile(path) // there is none before the first grant
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func sharesFile(l Layout) string { return l.Join(l.Root, "shares") }

func grantsFile(l Layout) string { return l.Join(l.Root, "grants") }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (f *Facts) check(err error) bool {
	if err != nil {
		f.Blockers = append(f.Blockers, strings.Split(err.Error(), "\n")...)
	}
	return err == nil
}

func isRunning(ctx context.Context, goos string, s Service) bool {
	command, sign := []string{"systemctl", "show", "--property=ActiveState", s.Name}, "=active"
	switch goos {
	case "darwin":
		command, sign = []string{"launchctl", "print", "system/" + s.Name}, "state = "
	case "windows":
		return false // observeWindows knows
	}
	out, err := runCommand(ctx, command)
	return err == nil && strings.Contains(out, sign)
}

func (f *Facts) observePrograms(o Options, l Layout) {
	if f.Elevated {
		f.check(privilege.CheckProgram())
	}
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if !f.check(err) {
		return
	}
	f.Source, f.Digests = filepath.Dir(self), map[string]string{}
	if name := l.ProgramNames()[0]; filepath.Base(self) != name {
		f.check(fmt.Errorf("an install copies the program named %s; give %s that name", name, self))
	}
	for _, name := range l.ProgramNames() {
		f.Digests[name], err = release.CopyAndHash(io.Discard, filepath.Join(f.Source, name))
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s is not in %s; put it beside this program", name, f.Source)
		}
		f.check(err)
	}
	// The installed programs have left their signature behind, but have a manifest.
	if programs, _ := filepath.EvalSymlinks(l.Programs); f.Source == programs {
		f.check(CheckManifest(l))
		return
	}
	switch err := release.Verify(f.Source, l.ProgramNames()...); {
	case !errors.Is(err, release.ErrUnsigned):
		f.check(err)
	case !o.Unsigned:
		f.check(fmt.Errorf("%w; to install it all the same, add --unsigned", err))
	}
}

func (f *Facts) observeMachine(l Layout) {
	var err error
	if f.MachineID, err = thisMachine(); !f.check(err) {
		return
	}
	err = CheckMachine(l.State)
	if f.Cloned = errors.Is(err, errCloned); !f.Cloned {
		f.check(err)
	}
}
