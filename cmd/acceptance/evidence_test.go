//go:build unix

package acceptance

import (
	"crypto/rand"
	"maps"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"verax/cmd/internal/rig"
)

func exportOf(t *testing.T, dir string, flags ...string) (out, content string) {
	t.Helper()
	out = filepath.Join(t.TempDir(), "bundle")
	rig.Verax(t, append([]string{"export", dir, "--out", out}, flags...)...).Expect(0)
	for _, text := range filesUnder(t, out) {
		content += text
	}
	return out, content
}

// requireReadable runs every reader on dir, and on the bundles made from it.
func requireReadable(t *testing.T, dir, ref string) {
	t.Helper()
	whole, _ := exportOf(t, dir)
	excerpt, _ := exportOf(t, dir, "--ref", ref)
	for _, source := range []string{dir, whole, excerpt} {
		rig.Verax(t, "verify", source).Expect(0)
		requireShown(t, rig.Verax(t, "log", source, "--outcome", "ok").Expect(0).Stdout, ref)
		requireShown(t, rig.Verax(t, "explain", source, ref).Expect(0).Stdout, "Echoes are free.", "ok at")
	}
}

func TestEvidenceOfABodyInEveryState(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	ref := g.agent.Call("web.echo", `{}`).Ref
	requireReadable(t, g.state.Dir, ref)

	callers := startCallers(t, g.agent, 1, 0, rand.Text)
	requireReadable(t, g.state.Dir, ref)
	g.body.Signal(syscall.SIGSTOP)
	requireReadable(t, g.state.Dir, ref)
	g.body.Signal(syscall.SIGCONT)
	callers.stop()

	g.body.Stop()
	before := filesUnder(t, g.state.Dir)
	requireReadable(t, g.state.Dir, ref)
	if !maps.Equal(before, filesUnder(t, g.state.Dir)) {
		t.Error("reading changed a stopped state directory")
	}
	g.onReadOnlyCopy(t, func(dir string) { requireReadable(t, dir, ref) })
}

func TestExportHoldsWhatWasAskedForAndNoMore(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, beatingFast)
	g.state.Witness()
	other := g.tenant("bystander").Call("web.echo", `{"text":"not-yours"}`).Ref
	hold := g.agent.Call("web.write", `{"text":"the-plan"}`).Deferred()
	g.approve(hold)
	run := g.agent.Call("web.write", `{"text":"the-plan"}`).Ref
	g.state.AwaitCosigned()

	whole, content := exportOf(t, g.state.Dir)
	requireHidden(t, content, "the-plan", "not-yours", "PRIVATE", g.state.AgentToken())
	requireShown(t, rig.Verax(t, "verify", whole).Expect(0).Stdout, "not-checked  arguments-binding")
	rig.Verax(t, "verify", whole, "--key", g.state.Path("keys/effect.public.pem")).Expect(1)
	g.state.Run("export", "--out", whole).Expect(1, "already exists")
	g.state.Run("export", "--out", whole+"2", "--ref", "").Expect(1, "no decision has the ref")

	for _, ref := range []string{hold, run} {
		excerpt, content := exportOf(t, g.state.Dir, "--ref", ref, "--with-arguments")
		requireShown(t, content, "the-plan", hold, run)
		requireHidden(t, content, "not-yours", "bystander", other)
		requireShown(t, rig.Verax(t, "verify", excerpt, "--key", g.state.Path("keys/record.public.pem")).Expect(0).Stdout,
			"not-checked  chain", "not-checked  control", "1 same-org", "the call that was approved")
		requireShown(t, rig.Verax(t, "explain", excerpt, run).Expect(0).Stdout, "the-plan", "approve by", "same-org")
	}
}

func TestLogFilters(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	first := g.tenant("ann").Call("web.echo", `{}`).Ref
	second := g.agent.Call("web.echo", `{}`).Ref
	denied := g.agent.Call("no.such", `{}`).Denied("no-rule")
	for flags, want := range map[string][]string{
		"--caller ann": {first}, "--tool web_echo": {first, second}, "--tool w*.echo --last 1": {second},
		"--decision deny --since 1h": {denied}, "--outcome ok --until 2999-01-01": {first, second},
		"--until 7d": nil, "--since 2999-01-01T00:00:00+02:00": nil,
	} {
		out := g.state.Run("log", append(strings.Fields(flags), "--json")...).Expect(0).Stdout
		if requireShown(t, out, want...); strings.Count(out, "\n") != len(want) {
			t.Errorf("%s: want %d lines, got:\n%s", flags, len(want), out)
		}
	}
	for flags, cause := range map[string]string{
		"--since yesterday": "is not a time", "--decision denied": "allow deny defer", "--caller a --caller b": "more than once",
		"--since 1m --until 1h": "later than", "--follow --until 1h": "no end",
	} {
		g.state.Run("log", strings.Fields(flags)...).Expect(2, cause)
	}
}

func TestFollowAcrossARestart(t *testing.T) {
	acrossEachRestart(t, func(t *testing.T, restart func(*gateway)) {
		g := newGuarded(t)
		follower := rig.Start(t, rig.Command(t, "verax", "log", g.state.Dir, "--follow", "--json"))
		await := func(text string) {
			rig.WaitFor(t, text, func() bool { return strings.Contains(follower.Stdout(), text) })
		}
		release := g.tools.Pause()
		flight := g.agent.Begin("web.echo", `{}`)
		await(`"outcome":"in-flight"`)
		release()
		flight.Wait().Allowed()
		await(`"allowEntry"`)
		restart(g)
		await(g.agent.Call("no.such", `{}`).Denied("no-rule"))
		follower.Stop()

		var followed string
		for line := range strings.Lines(follower.Stdout()) {
			if strings.Contains(line, `"allowEntry"`) {
				requireShown(t, line, flight.Wait().Ref, `"outcome":"ok"`)
			} else {
				followed += strings.Replace(line, "in-flight", "ok", 1)
			}
		}
		if want := g.state.Run("log", "--json").Stdout; followed != want {
			t.Errorf("followed:\n%s\nthe log:\n%s", followed, want)
		}
	})
}
