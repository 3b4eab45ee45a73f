package acceptance

import (
	"encoding/json/v2"
	"net/http"
	"os"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

func beatingFast(s *rig.State) { s.Set("VERAX_HEARTBEAT_EVERY_MS", "1000") }

func TestEachStartSaysHowLongTheBodyWasAway(t *testing.T) {
	t.Parallel()
	acrossEachRestart(t, func(t *testing.T, restart func(*gateway)) {
		g := newGuarded(t)
		before := g.state.Beat()
		restart(g)
		signed := g.requireControls(t, "start", 2)
		lines := strings.Fields(rig.ReadFile(t, g.state.Path("starts.jsonl")))
		if len(lines) != 2 {
			t.Fatalf("starts.jsonl has %q", lines)
		}
		requireShown(t, lines[0], `"action":"start"`, `"prevBeatAtMs":null`, `"gapMs":null`)
		var line struct{ AtMs, PrevBeatAtMs, GapMs, PID int64 }
		must.Succeed(t, json.Unmarshal([]byte(lines[1]), &line, json.MatchCaseInsensitiveNames(true)))
		if line.AtMs != signed[1].AtMs || line.PrevBeatAtMs < before.AtMs || line.GapMs != line.AtMs-line.PrevBeatAtMs || line.PID == 0 {
			t.Errorf("after the beat %+v, the start %+v is mirrored as %s", before, signed[1], lines[1])
		}
		if starts := g.state.Verify().Starts; starts.Count != 2 || starts.LongestGapMs != line.GapMs {
			t.Errorf("verify sums up %s as %+v", lines[1], starts)
		}
	})
}

func TestBeatsGoOnWhileTheDiskIsLow(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, beatingFast, withPolicy(noRoom, echoRule))
	g.agent.Call("web.echo", `{}`).Expect(http.StatusInsufficientStorage)
	g.state.AwaitBeat()
	if beat := g.state.AwaitBeat(); !beat.DiskLow {
		t.Errorf("the beat hides the low disk: %+v", beat)
	}
}

func TestASilentBodyIsNotResumed(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, beatingFast)
	g.state.Run("halt").Expect(0)
	file := g.state.Path("public/heartbeat.json")
	rig.WaitFor(t, "a directory in the heartbeat's place", func() bool { return os.Remove(file) == nil && os.Mkdir(file, 0o700) == nil })
	if state := g.state.Status().State; state != "silent" {
		t.Errorf("the body is %s", state)
	}
	g.state.Run("resume", "--from-script").Expect(1, "not resumed", "silent", file)
	g.state.Run("maintenance", "--for", "1m").Expect(1, "no watcher knows")
	must.Succeed(t, os.Remove(file))
	g.requireHaltedUntilResume(t)
}

func TestMaintenanceReturnsWithItsBeatPublished(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	for _, flags := range [][]string{{}, {"--for", "0s"}, {"--for", "-1m"}, {"--for", "10"}, {"--for", "1m", "--end"}} {
		g.state.Run("maintenance", flags...).Expect(2, "--for")
	}
	requireShown(t, g.state.Run("maintenance", "--for", "10m").Expect(0).Stdout, "its own limit")
	until := g.state.Beat().Maintenance.UntilMs
	if at := g.requireControls(t, "maintenance", 1)[0].AtMs; until != at+600_000 {
		t.Errorf("a window of 10m from %d ends at %d", at, until)
	}
	requireShown(t, g.state.Run("status").Expect(0).Stdout, "maintenance until")
	g.state.Run("maintenance", "--end").Expect(0)
	if beat := g.state.Beat(); beat.Maintenance.UntilMs != 0 {
		t.Errorf("the window is still in %+v", beat)
	}
	g.body.Stop()
	g.state.Run("maintenance", "--for", "10m").Expect(1, "stopped")
}
