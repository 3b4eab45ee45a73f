package acceptance

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
	"verax/ledger/passkey/passkeytest"
)

// The directory is one that a released body could have left. It is never made
// again: if a test of it fails, users' ledgers would be misread too.
const (
	format1         = "testdata/format1"
	format1Expected = format1 + "/expected/"

	format1OpenAllow = "01a2d760-2f85-7892-86a7-d1c550c88e74"
	format1Revoked   = "T4E5YFNFAZLRZXUEZFZYS3KXWK"
)

// copyFormat1 gives a copy whose files are private, since Git keeps no modes.
func copyFormat1(t *testing.T) *rig.State {
	t.Helper()
	dir := rig.TempDir(t)
	writeFiles(t, dir, filesUnder(t, format1))
	return rig.StateAt(t, filepath.Join(dir, "state"))
}

// format1Pins are the flags that leave nothing of the fixture's to be taken on trust.
func format1Pins(t *testing.T) (flags []string) {
	for flag, file := range map[string]string{
		"--key": "state/keys/record.public.pem", "--effect-key": "state/keys/effect.public.pem", "--checkpoint-key": "state/public/body.vkey",
		"--witness-key": "witness/witness.vkey", "--checkpoint": "witness/checkpoint",
		"--watchdog-key": "watchdog/watchdog.public.pem", "--watcher-key": "watchtower.vkey",
	} {
		path, err := filepath.Abs(filepath.Join(format1, file))
		must.Succeed(t, err)
		flags = append(flags, flag, path)
	}
	return flags
}

// requireKept compares two JSON values. An object may have gained members.
func requireKept(t *testing.T, where string, got, want jsontext.Value) {
	t.Helper()
	switch kind := want.Kind(); {
	case kind == '{' && got.Kind() == kind:
		members := rig.Decode[map[string]jsontext.Value](t, got)
		for name, member := range rig.Decode[map[string]jsontext.Value](t, want) {
			requireKept(t, where+"."+name, members[name], member)
		}
	case kind == '[' && got.Kind() == kind:
		items, wanted := rig.Decode[[]jsontext.Value](t, got), rig.Decode[[]jsontext.Value](t, want)
		if len(items) != len(wanted) {
			t.Fatalf("%s has %d items, want %d", where, len(items), len(wanted))
		}
		for i := range wanted {
			requireKept(t, fmt.Sprintf("%s[%d]", where, i), items[i], wanted[i])
		}
	case kind == '"' && got.Kind() == kind && rig.Decode[string](t, got) == rig.Decode[string](t, want):
	case string(got) != string(want): // as text, since a number may have more digits than a double
		t.Errorf("%s is %s, want %s", where, got, want)
	}
}

func linesAsArray(lines string) jsontext.Value {
	return jsontext.Value("[" + strings.Join(slices.Collect(strings.Lines(lines)), ",") + "]")
}

func TestFormat1Verifies(t *testing.T) {
	t.Parallel()
	const want = `{"ok":true, "origin":"verax/d4c060613404ecd27a38f224287650d5", "entries":77, "decisions":25, "effects":11,
		"witnessed":{"self":0, "same-org":11}, "starts":{"count":5, "withoutStop":2, "longestGapMs":1529}, "pauses":1,
		"witnesses":[{"pinned":true, "size":77}], "watchtowers":[{"pinned":true, "size":77}], "firstFailure":null, "problems":[]}`
	state := copyFormat1(t)
	for _, name := range []string{"state", "expected/export"} {
		args := append([]string{"verify", state.Path("../" + name), "--json"}, format1Pins(t)...)
		requireKept(t, name, jsontext.Value(rig.Verax(t, args...).Expect(0).Stdout), jsontext.Value(want))
	}
}

func TestFormat1ReadsAsItWasWritten(t *testing.T) {
	t.Parallel()
	state := copyFormat1(t)
	requireKept(t, "log", linesAsArray(state.Run("log", "--json").Expect(0).Stdout), linesAsArray(rig.ReadFile(t, format1Expected+"log.jsonl")))

	for want := range strings.Lines(rig.ReadFile(t, format1Expected+"explain.jsonl")) {
		ref := rig.Decode[rig.LogLine](t, want).Ref
		requireKept(t, "explain "+ref, jsontext.Value(state.Run("explain", ref, "--json").Expect(0).Stdout), jsontext.Value(want))
	}

	out := filepath.Join(rig.TempDir(t), "export")
	state.Run("export", "--with-arguments", "--out", out).Expect(0)
	for name, want := range filesUnder(t, format1Expected+"export") {
		if got := rig.ReadFile(t, filepath.Join(out, name)); strings.HasPrefix(want, "{") {
			requireKept(t, name, linesAsArray(got), linesAsArray(want))
		} else if got != want {
			t.Errorf("the export's %s is\n%s\nwant\n%s", name, got, want)
		}
	}
}

// repoint gives a settings file a server of the test's own, in place of one that is long gone.
func repoint(t *testing.T, path, url string) {
	t.Helper()
	rig.WriteFile(t, path, regexp.MustCompile(`http://[^"]+`).ReplaceAllLiteralString(rig.ReadFile(t, path), url))
}

// What depends on the date is left to TestFormat1GateRemembers.
func TestFormat1CarriesOn(t *testing.T) {
	t.Parallel()
	g := &gateway{state: copyFormat1(t), tools: rig.NewToolServer(t, "echo", "write", "login", "once", "extra")}
	noTower := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(noTower.Close)
	repoint(t, g.state.Path("watchers.json"), noTower.URL)
	repoint(t, g.state.Path("downstream.json"), g.tools.HTTP("web").URL)
	made := time.UnixMilli(g.state.Beat().AtMs)
	g.body = g.state.Serve()
	g.agent = g.tenant("local-agent")
	if line := g.state.Decisions()[format1OpenAllow]; line.Outcome != "unknown" {
		t.Errorf("the allow that was open is logged as %+v", line)
	}

	// The stored halt holds, and the order that waited has joined it.
	g.agent.Call("web.echo", `{}`).Denied("halted")
	requireShown(t, g.state.Run("status").Expect(3).Stdout, "a worry", "no heartbeat for 3.2s")
	g.resume()

	item := "remembered"
	if time.Now().Before(made) { // This clock is behind the one that wrote it.
		item = "notYetValid"
	}
	requireShown(t, g.agent.Call("memory.get", `{"id":"note"}`).Allowed(), item)
	requireShown(t, g.agent.Call("message.read", `{}`).Allowed(), "a letter")
	outbox := g.state.Run("outbox", "--sub", "local-agent").Expect(0).Stdout
	requireShown(t, outbox, "the report")
	requireHidden(t, outbox, "taken out")

	fresh := g.state.Token("leaked", "verax:read")
	g.body.Client(g.withID(t, fresh, format1Revoked)).Call("web.echo", `{}`).Expect(http.StatusUnauthorized)
	g.body.Client(g.withID(t, fresh, "another")).Call("web.echo", `{}`).Allowed()
	g.agent.Call("web.extra", `{}`).Denied("tool-changed")

	var page string
	rig.WaitFor(t, "the operator's page", func() bool {
		page = strings.TrimSuffix(g.state.Status().Page, "/")
		return page != ""
	})
	operator := func(name string) *browser {
		return newBrowser(t, passkeytest.WithID("passkey of "+name, name, "localhost", page))
	}
	operator("former").assert(http.StatusBadRequest, "/sign-in", "")
	enrolled := operator("operator")
	session, hold := enrolled.assert(http.StatusOK, "/sign-in", ""), g.agent.Call("web.write", `{}`).Deferred()
	enrolled.key.Counter = 3 // The next assertion repeats the counter that is stored.
	enrolled.assert(http.StatusBadRequest, session+"approve", "ref="+hold)
	enrolled.assert(http.StatusOK, session+"approve", "ref="+hold)
	g.agent.Call("web.write", `{}`).Allowed()
	g.requireRuns(t, 2)

	// Only a watchdog that remembers the silence reports its end.
	watchdog, witness := g.state.Watchdog("--max-silence=10m"), g.state.Witness()
	rig.WaitFor(t, "the watchdog to hear the body", func() bool { return strings.Contains(watchdog.Stdout(), `"recovered"`) })
	rig.WaitFor(t, "the witness to catch up", func() bool { return g.state.Verify(format1Pins(t)...).Witnessed["self"] == 0 })
	requireKept(t, "the witness's first event", jsontext.Value(strings.Split(witness.Stdout(), "\n")[0]), jsontext.Value(`{"event":"following","size":77}`))
	g.requireControls(t, "watcher", 3)

	g.body.Stop()
	if report := g.state.Verify(format1Pins(t)...); report.Decisions != 25+7 || !maps.Equal(report.Witnessed, map[string]int{"same-org": 11 + 5, "self": 0}) {
		t.Errorf("after carrying on: %+v", report)
	}
}
