package deploy

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

const agentSID = "S-1-5-21-1-2-3-1001"

func freshMachine() Facts {
	return Facts{
		Elevated: true, LocalIssuer: true, Bind: "127.0.0.1:8787", Invoker: &Invoker{Name: "agent", UID: agentSID},
		FreeIDs: []string{"450", "452", "453"}, Windows: WindowsFacts{System: `D:\Windows\System32`, Self: "S-1-5-21-1-2-3-500"},
	}
}

func installedMachine(l Layout) Facts {
	f := freshMachine()
	f.HasState, f.Accounts, f.Running = true, map[string]bool{}, map[string]bool{}
	for _, s := range l.All() {
		f.Accounts[s.Account], f.Running[s.Name] = true, true
	}
	return f
}

func windowsOnD() Layout { return windowsLayout(`D:\Programs`, `D:\Data`) }

// lastStepAt gives the step that has the last word on a path.
func lastStepAt(p Plan, path string) (last Step) {
	for _, s := range p.Steps {
		if s.Path == path && s.Kind != AwaitBody && s.Kind != GiveToken {
			last = s
		}
	}
	return last
}

func commandsOf(p Plan) (text string) {
	for _, s := range p.Steps {
		text += strings.Join(s.Command, " ") + "\n"
	}
	return text
}

func TestLaunchdRunsEachDaemonUnderItsOwnAccount(t *testing.T) {
	l := LayoutFor("darwin")
	l.State += " <&>"
	p := installLaunchd(Options{}, l, freshMachine())
	for i, s := range l.All() {
		var plist struct {
			Strings   []string `xml:"dict>string"`
			Arguments []string `xml:"dict>array>string"`
		}
		file := lastStepAt(p, plistPath(l, s))
		if err := xml.Unmarshal(file.Content, &plist); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(plist.Arguments, l.Command(s)) || plist.Strings[0] != s.Name || plist.Strings[1] != s.Account || file.Owner != "root" || file.Mode != 0o644 {
			t.Errorf("%s: %+v, owned by %s", s.Name, plist, file.Owner)
		}
		if want := "/Users/" + s.Account + " UniqueID " + freshMachine().FreeIDs[i]; !strings.Contains(commandsOf(p), want) {
			t.Errorf("no command has %q", want)
		}
		if home := lastStepAt(p, s.Home); home.Owner != s.Account || home.Mode != 0o700 {
			t.Errorf("%+v", home)
		}
	}
	if policy := lastStepAt(p, l.State+"/policy.json"); policy.Owner != "root" || policy.Mode != 0o640 {
		t.Errorf("%+v", policy)
	}
	full := freshMachine()
	full.FreeIDs = full.FreeIDs[:2]
	if len(p.Blockers) != 0 || len(installLaunchd(Options{}, l, full).Blockers) != 1 {
		t.Error("only a want of numbers should block it")
	}
}

func TestServiceSIDIsTheOneWindowsDerives(t *testing.T) {
	if got := (Service{Name: "TrustedInstaller"}).sid(); got != "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464" {
		t.Error(got)
	}
}

func TestWindowsGivesEachDirectoryToItsOwnAccounts(t *testing.T) {
	l := windowsOnD()
	p := installWindows(Options{}, l, freshMachine())
	body, dog, witness := l.Body.sid(), l.Watchdog.sid(), l.Witness.sid()
	for path, want := range map[string][]string{
		l.State + `\keys`: {body}, l.State + `\ledger`: {body}, l.State + `\pause`: {body, dog}, l.State + `\public`: {body, dog, witness},
		l.Watchdog.Home: {dog}, l.Witness.Home: {witness}, `D:\Data\Verax\agent-token\` + agentSID: {agentSID},
	} {
		list := lastStepAt(p, path).ACL
		got := slices.DeleteFunc([]string{body, dog, witness, agentSID, aclAnybody}, func(sid string) bool { return !strings.Contains(list, ";"+sid+")") })
		if !strings.HasPrefix(list, "O:BAD:P(") || !slices.Equal(got, want) {
			t.Errorf("%s: %s", path, list)
		}
	}
	want := `D:\Windows\System32\sc.exe create verax binPath= "D:\Programs\Verax\bin\verax.exe" "serve" "--env-file" "D:\Data\Verax\state\verax.env" start= auto obj= NT SERVICE\verax`
	if len(p.Blockers) != 0 || !strings.Contains(commandsOf(p), want) {
		t.Errorf("%v\n%s", p.Blockers, commandsOf(p))
	}
}

func TestWindowsBlockers(t *testing.T) {
	for want, change := range map[string]func(*Facts){
		"-NoProfile":      func(f *Facts) { f.Windows.Self = agentSID },
		"--agent ACCOUNT": func(f *Facts) { f.Invoker = nil },
		"planted":         func(f *Facts) { f.Windows.Exposed = []string{"planted"} },
		"administrator":   func(f *Facts) { f.Elevated = false },
	} {
		f := freshMachine()
		change(&f)
		if got := installWindows(Options{}, windowsOnD(), f).Blockers; len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}

func TestUpgradeAndUninstallKeepTheLedgerOffLinux(t *testing.T) {
	for _, l := range []Layout{LayoutFor("darwin"), windowsOnD()} {
		install, uninstall := plannersFor(l.OS)
		var order []string
		for _, s := range install(Options{}, l, installedMachine(l)).Steps {
			if words := strings.Fields(s.Text); words[0] == "stop" || words[0] == "start" {
				order = append(order, words[1])
			} else if s.Kind == AwaitBody || s.Kind == MakeState || s.Kind == Remove || s.Kind == Move {
				order = append(order, string(s.Kind))
			}
		}
		if want := []string{l.Watchdog.Name, l.Witness.Name, l.Body.Name, l.Body.Name, "await", l.Witness.Name, l.Watchdog.Name}; !slices.Equal(order, want) {
			t.Errorf("%s: %v", l.OS, order)
		}
		for _, purge := range []bool{false, true} {
			if removed := lastStepAt(uninstall(Options{Purge: purge}, l, installedMachine(l)), l.State).Kind == Remove; removed != purge {
				t.Errorf("%s: purge %t, removed %t", l.OS, purge, removed)
			}
		}
	}
}

func TestGrantsOffLinux(t *testing.T) {
	for dir, refused := range map[string]bool{
		"/Users/a/project": false, "/users/a": true, "/": true, "/library/LaunchDaemons": true, "/opt": true,
		`D:\Users\a\project`: false, `d:\users\a`: true, `D:\`: true, `D:\data\verax`: true, `D:\Windows\Temp`: true,
	} {
		l := windowsOnD()
		if dir[0] == '/' {
			l = LayoutFor("darwin")
		}
		install, _ := plannersFor(l.OS)
		if got := install(Options{Grants: []string{dir}}, l, freshMachine()).Blockers; (len(got) > 0) != refused {
			t.Errorf("%s: %v", dir, got)
		}
	}
}

// A terminal gets a line for each joined error, and an escape for any other line break.
func TestEachBlockerIsAnErrorOfItsOwn(t *testing.T) {
	err := new(Executor).Apply(t.Context(), Plan{Blockers: []string{"one", "two"}})
	if joined, ok := err.(interface{ Unwrap() []error }); !ok || len(joined.Unwrap()) != 2 {
		t.Errorf("got %#v", err)
	}
}
