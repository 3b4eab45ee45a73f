package deploy

import (
	"maps"
	"slices"
	"strings"

	"verax/deploy/privilege"
	"verax/watcher/statedir"
)

// WindowsFacts are the facts that only Windows has.
type WindowsFacts struct {
	System string // the directory of the system's programs
	Self   string // the SID of the account that installs
	// Exposed says how an ordinary account can change each of the install's directories that is there already.
	Exposed []string
}

const (
	usualProgramFiles = `C:\Program Files`
	usualProgramData  = `C:\ProgramData`
	eventSources      = `HKLM\SYSTEM\CurrentControlSet\Services\EventLog\Application\`
)

func windowsLayout(programFiles, programData string) Layout {
	root, data := programFiles+`\Verax`, programData+`\`+statedir.WindowsData
	return Layout{
		OS: "windows", Root: root, Programs: root + `\bin`, Manifest: root + `\MANIFEST`, State: data + `\` + statedir.WindowsState,
		Body:     Service{"verax", `NT SERVICE\verax`, data + `\children`},
		Watchdog: Service{"verax-watchdog", `NT SERVICE\verax-watchdog`, data + `\watchdog`},
		Witness:  Service{"verax-witness", `NT SERVICE\verax-witness`, data + `\witness`},
	}
}

func windowsParent(path string) string { return path[:max(0, strings.LastIndex(path, `\`))] }

func (l Layout) windowsData() string { return windowsParent(l.State) }

// WindowsToken is the file of the token of the account with this SID.
func (l Layout) WindowsToken(sid string) string {
	return l.Join(l.windowsData(), statedir.WindowsTokens, sid, "agent.token")
}

type windowsPlan struct {
	Plan
	l Layout
	f Facts
}

func installWindows(o Options, l Layout, f Facts) Plan {
	p := windowsPlan{newPlan(f), l, f}
	for _, exposed := range f.Windows.Exposed {
		p.block(exposed + ": look at what it holds, remove it, and install again")
	}
	if f.Invoker == nil && f.LocalIssuer && !f.HasState {
		p.block("name the account that runs the agent, with --agent ACCOUNT")
	} else if f.Invoker != nil && f.Invoker.UID == f.Windows.Self {
		p.block(privilege.RefuseAgent(f.Invoker.Name).Error())
	}
	p.stop()
	p.add(protectDir(l.Root, aclBelow(aclAnybody, aclRead)), protectDir(l.Programs, aclBelow(aclAnybody, aclRead)))
	p.copyPrograms(l, f)
	p.state()
	for _, s := range l.All() {
		p.register(s)
	}
	p.grantFolders(o, l, f, refuseFolder, p.grant)
	for _, s := range l.All() {
		p.add(Step{Kind: Run, Text: "start " + s.Name, Command: p.tool("net", "start", s.Name), Undo: p.tool("net", "stop", s.Name)})
		if s == l.Body {
			p.add(awaitStep(l, f))
		}
	}
	if f.Invoker != nil && f.LocalIssuer {
		tokens := l.Join(l.windowsData(), statedir.WindowsTokens)
		p.add(protectDir(tokens), protectDir(l.Join(tokens, f.Invoker.UID), aclBelow(f.Invoker.UID, aclRead)))
		f.TokenKept = false // naming the agent again is how its token is renewed
		p.giveToken(l, f)
	}
	p.Notes = append(p.Notes, "The services write to the Application event log, each under its own name.")
	return p.Plan
}

func (p *windowsPlan) tool(name string, args ...string) []string {
	return append([]string{p.l.Join(p.f.Windows.System, name+".exe")}, args...)
}

func (p *windowsPlan) grant(l Layout, dir string) (give, take []string) {
	body := "*" + l.Body.sid()
	return p.tool("icacls", dir, "/grant", body+":(OI)(CI)M"), p.tool("icacls", dir, "/remove:g", body)
}

// stop ends the watchdog first, so that it sees no silence.
func (p *windowsPlan) stop() {
	for _, s := range slices.Backward(p.l.All()) {
		if p.f.Running[s.Name] {
			p.add(Step{Kind: Run, Text: "stop " + s.Name, Command: p.tool("net", "stop", s.Name), Undo: p.tool("net", "start", s.Name)})
		}
	}
}

func (p *windowsPlan) state() {
	l, f := p.l, p.f
	body, watchdog, witness := l.Body.sid(), l.Watchdog.sid(), l.Witness.sid()
	p.add(protectDir(l.windowsData(), aclHere(aclAnybody, aclPassBy)))
	p.makeState(l, f)
	for _, s := range l.All() {
		p.add(protectDir(s.Home, aclBelow(s.sid(), aclModify)))
	}
	// The body may change the files that it made itself, and only read an administrator's.
	p.add(protectDir(l.State, aclHere(body, aclAdd), "(A;OICIIO;"+aclRead+";;;"+body+")", "(A;OICIIO;FA;;;CO)",
		aclHere(watchdog, aclPassBy), aclHere(witness, aclPassBy)))
	for _, name := range slices.Sorted(maps.Keys(f.Files)) {
		path := l.Join(l.State, name)
		p.add(Step{Kind: WriteFile, Text: "write " + path, Path: path, Content: f.Files[name], Mode: 0o600})
	}
	p.keepSecrets(l, f)
	p.add(fileStep(l.Join(l.State, machineFile), []byte(f.MachineID+"\n"), "", "", 0o644), fileStep(l.EndpointFile(), []byte(f.Endpoint+"\n"), "", "", 0o644),
		protectDir(l.Join(l.State, "keys"), aclBelow(body, aclRead)),
		protectDir(l.Join(l.State, "ledger"), aclBelow(body, aclModify)),
		protectDir(l.Join(l.State, "public"), aclBelow(body, aclModify), aclBelow(watchdog, aclRead), aclBelow(witness, aclRead)),
		// A watchdog that deleted an order would resume nothing: a recorded halt is in the ledger.
		protectDir(l.Join(l.State, "pause"), aclBelow(body, aclModify), aclBelow(watchdog, aclModify)))
}

func (p *windowsPlan) register(s Service) {
	words := p.l.Command(s)
	for i, word := range words {
		words[i] = `"` + word + `"` // no path holds a quote, and none of these ends in a backslash
	}
	settings := []string{s.Name, "binPath=", strings.Join(words, " "), "start=", "auto", "obj=", s.Account}
	source := eventSources + s.Name
	create := Step{Kind: Run, Text: "register " + s.Name + " to run as " + s.Account, Command: p.tool("sc", append([]string{"config"}, settings...)...)}
	events := Step{Kind: Run, Text: "register " + s.Name + " with the event log", Command: p.tool("reg", "add", source,
		"/v", "EventMessageFile", "/t", "REG_EXPAND_SZ", "/d", `%SystemRoot%\System32\EventCreate.exe`, "/f")}
	if !p.f.Accounts[s.Account] {
		create.Command[1], create.Undo, events.Undo = "create", p.tool("sc", "delete", s.Name), p.tool("reg", "delete", source, "/f")
	}
	p.add(create, events,
		Step{Kind: Run, Text: "take from " + s.Name + " the right to impersonate", Command: p.tool("sc", "privs", s.Name, "SeChangeNotifyPrivilege")},
		Step{Kind: Run, Text: "restart " + s.Name + " after a crash", Command: p.tool("sc", "failure", s.Name, "reset=", "60", "actions=", "restart/2000")},
		Step{Kind: Run, Text: "restart " + s.Name + " after an error", Command: p.tool("sc", "failureflag", s.Name, "1")})
}

func uninstallWindows(o Options, l Layout, f Facts) Plan {
	p := windowsPlan{newPlan(f), l, f}
	for _, exposed := range f.Windows.Exposed {
		p.block(exposed + ", so it is no installation: remove it by hand")
	}
	p.stop()
	for _, s := range l.All() {
		if f.Accounts[s.Account] {
			p.add(Step{Kind: Run, Text: "remove " + s.Name, Command: p.tool("sc", "delete", s.Name)},
				Step{Kind: Run, Text: "remove " + s.Name + " from the event log's sources", Command: p.tool("reg", "delete", eventSources+s.Name, "/f"), MayFail: true})
		}
	}
	p.removeFiles(o, l, f, p.grant)
	if o.Purge {
		p.add(removeStep(l.Join(l.windowsData(), statedir.WindowsTokens)))
	}
	return p.Plan
}
