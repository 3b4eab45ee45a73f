package deploy

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
)

// newPlan starts with what stops a plan on every system.
func newPlan(f Facts) Plan {
	p := Plan{Blockers: slices.Clone(f.Blockers), Invoker: f.Invoker}
	if !f.Elevated {
		p.block("this needs an administrator; run it with sudo, or in an elevated shell")
	}
	return p
}

func rights(owner, group string, mode fs.FileMode) string {
	if owner == "" {
		return "(with its directory's access list)"
	}
	bits := uint32(mode.Perm())
	if mode&fs.ModeSticky != 0 {
		bits |= 0o1000
	}
	if mode&fs.ModeSetgid != 0 {
		bits |= 0o2000
	}
	return fmt.Sprintf("%s:%s %04o", owner, group, bits)
}

func dirStep(path, owner, group string, mode fs.FileMode) Step {
	return Step{Kind: MakeDir, Text: "make " + path + " " + rights(owner, group, mode), Path: path, Owner: owner, Group: group, Mode: mode}
}

func fileStep(path string, content []byte, owner, group string, mode fs.FileMode) Step {
	text := "write " + path + " " + rights(owner, group, mode)
	return Step{Kind: WriteFile, Text: text, Path: path, Content: content, Owner: owner, Group: group, Mode: mode}
}

func ownStep(path, owner, group string, mode fs.FileMode) Step {
	return Step{Kind: Own, Text: "give " + path + " to " + rights(owner, group, mode), Path: path, Owner: owner, Group: group, Mode: mode}
}

func treeStep(path, owner string, mode fs.FileMode) Step {
	s := dirStep(path, owner, owner, mode)
	s.Text, s.Tree = "give "+path+" and its files to "+rights(owner, owner, mode), true
	return s
}

func awaitStep(l Layout, f Facts) Step {
	return Step{Kind: AwaitBody, Text: "wait for the body on " + f.Bind, Path: l.State, Address: f.Bind}
}

func removeStep(path string) Step { return Step{Kind: Remove, Text: "remove " + path, Path: path} }

func (p *Plan) copyPrograms(l Layout, f Facts) {
	p.add(dirStep(l.Root, l.Admin, l.AdminGroup, 0o755), dirStep(l.Programs, l.Admin, l.AdminGroup, 0o755))
	for _, name := range l.ProgramNames() {
		from, to := l.Join(f.Source, name), l.Join(l.Programs, name)
		p.add(Step{
			Kind: CopyProgram, Text: "copy " + from + " to " + to, Source: from, Digest: f.Digests[name],
			Path: to, Owner: l.Admin, Group: l.AdminGroup, Mode: 0o755,
		})
	}
	p.add(fileStep(l.Manifest, manifestOf(l, f.Digests), l.Admin, l.AdminGroup, 0o644))
	if l.Link != "" && !f.LinkIsOurs {
		p.add(Step{Kind: MakeLink, Text: "link " + l.Link + " to " + l.Verax(), Path: l.Link, Source: l.Verax()})
	}
}

// makeState keeps a state of this machine's, and sets a clone's aside with its watchers' keys.
func (p *Plan) makeState(l Layout, f Facts) {
	suffix := f.clonedSuffix()
	if f.Cloned {
		for _, path := range []string{l.State, l.Watchdog.Home, l.Witness.Home} {
			p.add(Step{Kind: Move, Text: "set " + path + " aside: it is another machine's", Source: path, Path: path + suffix})
		}
		p.Notes = append(p.Notes, "this machine is a clone, and has new keys; the old state is in "+l.State+suffix)
	} else if !f.HasState {
		for _, path := range []string{l.Watchdog.Home, l.Witness.Home} {
			if f.Exists[path] {
				p.add(Step{Kind: Move, Text: "set " + path + " aside: its ledger is gone", Source: path, Path: path + ".old-" + f.Stamp})
			}
		}
	}
	if f.Cloned || !f.HasState {
		p.add(Step{Kind: MakeState, Text: "make keys and a ledger in " + l.State, Path: l.State, Address: f.Bind})
	}
}

// keepSecrets takes back from a clone's old state what its downstream.json names.
func (p *Plan) keepSecrets(l Layout, f Facts) {
	if f.Cloned {
		p.add(Step{Kind: Move, Text: "keep the secrets that downstream.json names", Source: l.Join(l.State+f.clonedSuffix(), "secrets"), Path: l.Join(l.State, "secrets")})
	}
}

func (f *Facts) clonedSuffix() string { return ".cloned-" + f.Stamp }

const stateMode = fs.ModeSticky | 0o771

// shareState is for Unix. The state is the administrator's and sticky: the body's group may
// add its sockets there, but cannot replace the settings. It is opened last.
func (p *Plan) shareState(l Layout, f Facts) {
	in := func(names ...string) string { return l.Join(l.State, l.Join(names...)) }
	body := l.Body.Account
	settings := map[string][]byte{"verax.env": nil, "policy.json": nil, "downstream.json": nil, "watchers.json": nil}
	maps.Copy(settings, f.Files)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if content := settings[name]; content != nil {
			p.add(fileStep(in(name), content, l.Admin, body, 0o640))
		} else {
			p.add(ownStep(in(name), l.Admin, body, 0o640))
		}
	}
	p.keepSecrets(l, f)
	p.add(
		fileStep(in(machineFile), []byte(f.MachineID+"\n"), l.Admin, l.AdminGroup, 0o644),
		fileStep(l.EndpointFile(), []byte(f.Endpoint+"\n"), l.Admin, l.AdminGroup, 0o644),
		dirStep(in("secrets"), l.Admin, body, 0o750),
		dirStep(in("local-issuer"), l.Admin, body, 0o750),
	)
	for _, name := range f.Secrets {
		p.add(ownStep(in("secrets", name), l.Admin, body, 0o640))
	}
	if f.LocalIssuer {
		p.add(ownStep(in("local-issuer", "jwks.json"), l.Admin, body, 0o640))
	}
	p.add(
		treeStep(in("keys"), body, 0o700),
		treeStep(in("ledger"), body, 0o700),
		treeStep(in("public"), body, 0o755),
		treeStep(in("previous"), body, 0o700), // a recovery runs as the body
		// The body clears any order. The watchdog can take back only its own.
		dirStep(in("pause"), body, l.Watchdog.Account, fs.ModeSticky|0o770),
		dirStep(l.State, l.Admin, body, stateMode),
	)
}

func (p *Plan) giveToken(l Layout, f Facts) {
	switch {
	case !f.LocalIssuer || f.TokenKept:
	case f.Invoker == nil:
		p.Notes = append(p.Notes, `no agent has a token yet; from the agent's account, run "sudo verax token --renew"`)
	default:
		p.add(Step{Kind: GiveToken, Text: "give " + f.Invoker.Name + " an agent's token", Path: l.State})
	}
}
