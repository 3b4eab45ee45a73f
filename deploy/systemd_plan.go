package deploy

import (
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// systemdMark is there while systemd is the machine's init.
const systemdMark = "/run/systemd/system"

func systemctl(words ...string) []string { return append([]string{"systemctl"}, words...) }

func installSystemd(o Options, l Layout, f Facts) Plan {
	p := newPlan(f)
	if !f.Exists[systemdMark] {
		p.block(`systemd is not running here; in an image, run "verax install" at first boot, and in a container, "verax serve"`)
	}
	if f.Tools["useradd"] == "" {
		p.block("useradd is missing; install the package passwd or shadow-utils")
	}
	_, port, _ := net.SplitHostPort(f.Bind)
	if n, _ := strconv.Atoi(port); n > 0 && n < 1024 {
		p.block("the body runs with no privilege, so it cannot listen on port " + port + "; choose one from 1024 with --port")
	}
	for _, s := range l.All() {
		if f.Invoker != nil && f.Invoker.Name == s.Account {
			p.block(s.Account + " is to be a service's account; install from another")
		}
		if !f.Accounts[s.Account] {
			p.add(Step{
				Kind: Run, Text: "add the account " + s.Account, Undo: []string{"userdel", s.Account},
				Command: []string{"useradd", "--system", "--user-group", "--no-create-home", "--home-dir", s.Home, "--shell", "/usr/sbin/nologin", s.Account},
			})
		}
	}
	p.stopUnits(l, f)
	p.copyPrograms(l, f)
	p.makeState(l, f)
	p.shareState(l, f)
	grants := p.grantByACL(o, l, f)
	for _, s := range l.All() {
		p.add(dirStep(s.Home, s.Account, s.Account, 0o700), fileStep(l.Join(l.Services, s.Name), unitOf(l, s, grants), l.Admin, l.AdminGroup, 0o644))
	}
	p.add(Step{Kind: Run, Text: "have systemd read the units", Command: systemctl("daemon-reload")})
	for _, s := range l.All() {
		enable := Step{Kind: Run, Text: "start " + s.Name + " at each boot", Command: systemctl("enable", s.Name)}
		if !f.Exists[l.Join(l.Services, s.Name)] {
			enable.Undo = systemctl("disable", s.Name)
		}
		p.add(enable, Step{
			Kind: Run, Text: fmt.Sprintf("start %s (its log: journalctl -u %[1]s)", s.Name),
			Command: systemctl("start", s.Name), Undo: systemctl("stop", s.Name), Lingers: true,
		})
		if s == l.Body {
			p.add(awaitStep(l, f))
		}
	}
	p.giveToken(l, f)
	return p
}

// stopUnits stops the watchdog first, so that it sees no silence. An undo starts it last.
func (p *Plan) stopUnits(l Layout, f Facts) {
	for _, s := range slices.Backward(l.All()) {
		if f.Exists[l.Join(l.Services, s.Name)] {
			stop := Step{Kind: Run, Text: "stop " + s.Name, Command: systemctl("stop", s.Name)}
			if f.Running[s.Name] {
				stop.Undo = systemctl("start", s.Name)
			}
			p.add(stop)
		}
	}
	p.add(Step{Kind: Run, Text: "if a later step fails, have systemd read the old units", Undo: systemctl("daemon-reload")})
}

func uninstallSystemd(o Options, l Layout, f Facts) Plan {
	p := newPlan(f)
	p.stopUnits(l, f)
	for _, s := range l.All() {
		if unit := l.Join(l.Services, s.Name); f.Exists[unit] {
			p.add(Step{Kind: Run, Text: "disable " + s.Name, Command: systemctl("disable", s.Name), Undo: systemctl("enable", s.Name)}, removeStep(unit))
		}
	}
	p.add(Step{Kind: Run, Text: "have systemd forget the units", Command: systemctl("daemon-reload"), MayFail: true})
	for _, share := range f.Shared {
		uid, dir, _ := strings.Cut(share, " ")
		give, take := shareCommands(uid, dir)
		p.add(Step{Kind: Run, Text: "remove the default ACL of user " + uid + " from " + dir, Command: take, Undo: give, MayFail: true})
	}
	p.removeFiles(o, l, f, aclCommands)
	if !o.Purge {
		return p // The accounts stay too: whoever got their numbers next would own the keys.
	}
	for _, s := range l.All() {
		if f.Accounts[s.Account] {
			p.add(Step{Kind: Run, Text: "remove the account " + s.Account, Command: []string{"userdel", s.Account}})
		}
	}
	return p
}

func setfacl(action, entries, dir string) []string {
	return []string{"setfacl", "--recursive", "--physical", action, entries, "--", dir}
}

func aclCommands(l Layout, dir string) (give, take []string) {
	entry := "u:" + l.Body.Account
	return setfacl("--modify", entry+":rwX,d:"+entry+":rwX", dir), setfacl("--remove", entry+",d:"+entry, dir)
}

// shareCommands are for the default ACL by which a user may change what tools make.
func shareCommands(uid, dir string) (give, take []string) {
	return setfacl("--modify", "d:u:"+uid+":rwX", dir), setfacl("--remove", "d:u:"+uid, dir)
}

// grantByACL also records whom each folder is shared with, since another person may uninstall.
func (p *Plan) grantByACL(o Options, l Layout, f Facts) []string {
	if len(o.Grants) > 0 && f.Tools["setfacl"] == "" {
		p.block("--grant needs setfacl; install the package acl")
	}
	grants, shared := p.grantFolders(o, l, f, refuseGrant, aclCommands), slices.Clone(f.Shared)
	for _, dir := range o.Grants {
		if who := f.Invoker; who != nil && slices.Contains(grants, dir) {
			give, take := shareCommands(who.UID, dir)
			shared = p.giveAccess(shared, who.UID+" "+dir, "let "+who.Name+" change what tools make in "+dir, give, take)
		}
	}
	p.keepList(l, sharesFile(l), shared)
	return grants
}

func refuseGrant(l Layout, f Facts, dir string) string {
	within := func(inner, outer string) bool {
		return strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
	}
	if strings.ContainsAny(dir, `:"'\`) || strings.ContainsFunc(dir, unicode.IsControl) {
		return "a unit cannot name a path with a colon, a quotation mark, a backslash or a control character"
	}
	for _, kept := range []string{
		l.Root, l.State, l.Body.Home, l.Watchdog.Home, l.Witness.Home,
		"/etc", "/usr", "/bin", "/sbin", "/lib", "/boot", "/dev", "/proc", "/sys", "/run",
	} {
		if within(dir, kept) || within(kept, dir) {
			return "that would open " + kept + " to tools; name a project's folder"
		}
	}
	if within("/home", dir) || path.Dir(dir) == "/home" || within("/root", dir) || f.Invoker != nil && within(f.Invoker.Home, dir) {
		return "that would open a whole home to tools; name a project's folder"
	}
	return ""
}
