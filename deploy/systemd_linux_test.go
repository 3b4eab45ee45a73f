package deploy

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verax/body/config"
	"verax/deploy/release"
)

// A scratch is a machine under a temporary root. Its plans lose their commands and owners.
type scratch struct {
	*testing.T
	Layout

	root, source string
}

func newScratch(t *testing.T) scratch {
	t.Helper()
	s := scratch{T: t, Layout: LayoutFor("linux"), root: t.TempDir(), source: t.TempDir()}
	for _, path := range []*string{&s.Root, &s.Programs, &s.Manifest, &s.Link, &s.State, &s.Services, &s.Body.Home, &s.Watchdog.Home, &s.Witness.Home} {
		*path = s.root + *path
	}
	for _, name := range s.ProgramNames() {
		s.write(filepath.Join(s.source, name), "#!/bin/sh\n")
	}
	return s
}

func (s scratch) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s scratch) write(path, text string) string {
	s.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s scratch) facts() Facts {
	f := Observe(s.Context(), s.Layout)
	f.Elevated, f.Invoker, f.Blockers, f.Source, f.MachineID = true, nil, nil, s.source, "this"
	f.Exists[systemdMark], f.Tools["useradd"], f.Digests = true, "useradd", map[string]string{}
	for _, name := range s.ProgramNames() {
		f.Digests[name], _ = release.CopyAndHash(io.Discard, filepath.Join(s.source, name))
	}
	return f
}

func (s scratch) plan(o Options, cloned bool) Plan {
	f := s.facts()
	if f.Cloned = cloned; !f.HasState && o.Port == 0 {
		o.Port = s.listen(false)
	}
	f.observeSettings(o, s.Layout)
	return installSystemd(o, s.Layout, f)
}

func (s scratch) listen(keep bool) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	if s.Cleanup(func() { _ = listener.Close() }); !keep {
		s.must(listener.Close())
	}
	return listener.Addr().(*net.TCPAddr).Port
}

func onlyFiles(p Plan) Plan {
	p.Steps = slices.DeleteFunc(p.Steps, func(s Step) bool { return s.Kind == Run || s.Kind == AwaitBody })
	for i := range p.Steps {
		p.Steps[i].Owner, p.Steps[i].Group = "", ""
	}
	return p
}

func (s scratch) apply(p Plan) error {
	return (&Executor{Layout: s.Layout, Report: func(string) {}}).Apply(s.Context(), onlyFiles(p))
}

func (s scratch) tree() map[string]string {
	tree := map[string]string{}
	s.must(filepath.Walk(s.root, func(path string, info fs.FileInfo, err error) error {
		digest, _ := release.CopyAndHash(io.Discard, path)
		tree[path] = fmt.Sprint(info.Mode(), digest)
		return err
	}))
	return tree
}

func (s scratch) identity() (string, config.Settings) {
	key, err := VerifierKey(s.Layout)
	s.must(err)
	settings, err := config.Load(nil, s.EnvFile())
	s.must(err)
	return key.String(), settings
}

func TestAnInterruptedPlanLeavesTheMachineAsItWas(t *testing.T) {
	s := newScratch(t)
	for round, plan := range []func() Plan{
		func() Plan { return s.plan(Options{}, false) },
		func() Plan { return s.plan(Options{Port: s.listen(false)}, false) },
		func() Plan { return s.plan(Options{}, true) },
		func() Plan { return uninstallSystemd(Options{Purge: true}, s.Layout, s.facts()) },
	} {
		s.write(filepath.Join(s.source, "verax"), fmt.Sprintln("version", round))
		before, p := s.tree(), onlyFiles(plan())
		for last := range len(p.Steps) - 1 {
			ctx, cancel := context.WithCancel(t.Context())
			taken := 0
			err := (&Executor{Layout: s.Layout, Report: func(string) {
				if taken++; taken > last {
					cancel()
				}
			}}).Apply(ctx, p)
			cancel()
			if err == nil || !strings.Contains(err.Error(), "has been undone") || !maps.Equal(before, s.tree()) {
				t.Fatalf("round %d, after %q: %v\n%v\n%v", round, p.Steps[last].Text, err, before, s.tree())
			}
		}
		s.must(s.apply(p))
	}
	if exists(s.State) || exists(s.Root) || exists(s.Link) || exists(s.Witness.Home) {
		t.Errorf("a purge left %v", s.tree())
	}
}

func TestOnlyACloneGetsANewIdentity(t *testing.T) {
	s := newScratch(t)
	const rules = `{"version":1,"default":"deny","rules":[]}`
	env := s.write(filepath.Join(s.source, "fleet.env"), "\ufeff# ours\r\nVERAX_HOLD_WAIT_MS=5\r\n")
	s.must(s.apply(s.plan(Options{EnvFile: env, Policy: s.write(filepath.Join(s.source, "rules"), rules)}, false)))
	key, settings := s.identity()
	watcherKey := s.write(filepath.Join(s.Witness.Home, "key"), "secret")

	s.must(s.apply(s.plan(Options{}, false)))
	s.must(s.apply(uninstallSystemd(Options{}, s.Layout, s.facts())))
	s.must(s.apply(s.plan(Options{}, false)))
	if again, now := s.identity(); again != key || now.Bind != settings.Bind || now.Issuer != settings.Issuer || !exists(watcherKey) {
		t.Fatalf("a repeated install changed %s %+v to %s %+v", key, settings, again, now)
	}

	if CheckMachine(s.State) == nil {
		t.Error("another machine's state may be served")
	}
	s.must(s.apply(s.plan(Options{}, true)))
	again, now := s.identity()
	if again == key || now.Issuer == settings.Issuer || exists(watcherKey) {
		t.Error("a clone shares its image's identity")
	}
	if kept, _ := os.ReadFile(now.PolicyFile); string(kept) != rules || now.HoldWait.Milliseconds() != 5 {
		t.Errorf("the policy or a setting was lost: %s %+v", kept, now)
	}
}

func TestWhatWouldStopAnInstallIsNamed(t *testing.T) {
	s := newScratch(t)
	file := func(text string) string { return s.write(filepath.Join(t.TempDir(), "file"), text) }
	for want, o := range map[string]Options{
		"another with --port":  {Port: s.listen(true)},
		"is not a setting":     {EnvFile: file("VERAX_BINDS=1")},
		"remove that line":     {EnvFile: file("VERAX_STATE_DIR=/srv")},
		"write the whole path": {EnvFile: file("VERAX_JWKS_FILE=jwks.json")},
		"VERAX_AUDIENCE":       {EnvFile: file("VERAX_ISSUER=x\nVERAX_JWKS_URL=https://issuer.example/keys")},
		"colour":               {Policy: file(`{"colour":1}`)},
		"VERAX_WATCHERS":       {Watchers: file("{")},
		"would open /etc":      {Grants: []string{"/etc/ssh"}},
	} {
		if p := s.plan(o, false); len(p.Steps) == 0 || !strings.Contains(strings.Join(p.Blockers, "\n"), want) || s.apply(p) == nil {
			t.Errorf("want %q among %q", want, p.Blockers)
		}
	}
}

func TestALinkInTheStateIsNotFollowed(t *testing.T) {
	s := newScratch(t)
	s.must(s.apply(s.plan(Options{}, false)))
	pause, elsewhere := filepath.Join(s.State, "pause"), filepath.Join(s.root, "elsewhere")
	s.must(os.Mkdir(elsewhere, 0o700))
	s.must(os.Remove(pause))
	s.must(os.Symlink(elsewhere, pause))
	before := s.tree()
	if err := s.apply(s.plan(Options{}, false)); err == nil || !strings.Contains(err.Error(), "is a link") || !maps.Equal(before, s.tree()) {
		t.Fatal(err)
	}
}

func TestAChangedProgramIsNoticed(t *testing.T) {
	s := newScratch(t)
	stale := s.plan(Options{}, false)
	s.write(filepath.Join(s.source, "verax"), "changed")
	if err := s.apply(stale); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Fatal(err)
	}
	s.must(s.apply(s.plan(Options{}, false)))
	s.must(CheckManifest(s.Layout))
	if s.write(s.WatchdogProgram(), "changed"); CheckManifest(s.Layout) == nil {
		t.Error("the manifest fits a changed program")
	}
}

func TestAnUpgradeStopsTheWatchdogFirstAndStartsItLast(t *testing.T) {
	s := newScratch(t)
	s.must(s.apply(s.plan(Options{}, false)))
	var order []string
	for _, step := range s.plan(Options{}, false).Steps {
		if step.Kind == AwaitBody {
			order = append(order, "await")
		} else if len(step.Command) == 3 && step.Command[1] != "enable" {
			order = append(order, step.Command[1]+" "+strings.TrimSuffix(step.Command[2], ".service"))
		}
	}
	const want = "stop verax-watchdog, stop verax-witness, stop verax, start verax, await, start verax-witness, start verax-watchdog"
	if got := strings.Join(order, ", "); got != want {
		t.Error(got)
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		t.Skip(err)
	}
	s := newScratch(t)
	s.must(s.apply(s.plan(Options{}, false)))
	words := []string{"verify"}
	for _, service := range s.All() {
		words = append(words, s.write(s.Join(s.Services, service.Name), string(unitOf(s.Layout, service, []string{"/srv/100% mine"}))))
	}
	if out, err := exec.CommandContext(t.Context(), "systemd-analyze", words...).CombinedOutput(); err != nil || strings.Contains(string(out), "verax") {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestATreeChangesHandsWithoutWhatItLinksTo(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	s := newScratch(t)
	inside, outside := s.write(filepath.Join(s.root, "key"), ""), filepath.Join(s.source, "verax")
	s.must(os.Symlink(outside, filepath.Join(s.root, "link")))
	isRoots := func(path string) bool {
		info, err := os.Stat(path)
		s.must(err)
		o, _ := ownerOf(info)
		return o.uid == 0
	}
	var e Executor
	s.must(e.own(treeStep(s.root, "daemon", 0o700)))
	if isRoots(inside) || !isRoots(outside) {
		t.Error("the wrong files changed hands")
	}
	if err := e.undo(); !isRoots(inside) || !isRoots(s.root) {
		t.Error("they were not given back:", err)
	}
	s.must(os.Link(outside, filepath.Join(s.root, "second-name")))
	if e.own(treeStep(s.root, "daemon", 0o700)) == nil || !isRoots(outside) {
		t.Error("a hard link gave a file away")
	}
}
