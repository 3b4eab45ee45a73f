//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

func newEchoState(t *testing.T, dir string) (*rig.State, *rig.ToolServer) {
	t.Helper()
	state, tools := rig.NewStateIn(t, dir), rig.NewToolServer(t, "echo")
	state.SetDownstream(tools.HTTP("web"))
	state.SetRules(`{"id": "echo", "tool": "web.echo"}`)
	return state, tools
}

func TestDiskFillsUnderARunningBody(t *testing.T) {
	t.Parallel()
	onSmallDisk(t, func(dir string) {
		state, tools := newEchoState(t, dir)
		body := state.Serve()
		agent := body.Client(state.AgentToken())
		const running = 100
		release := tools.Pause()
		flights := agent.BeginAll(running, "web.echo", func(i int) string { return fmt.Sprintf(`{"value":%d}`, i) })
		rig.WaitFor(t, "the calls to reach the tool", func() bool { return len(tools.Calls()) == running })

		filler := fill(t, dir)
		requireTurnedAway := func() {
			t.Helper()
			agent.Call("web.echo", `{}`).Expect(http.StatusInsufficientStorage)
			agent.Call("no.such", `{}`).Expect(http.StatusInsufficientStorage)
		}
		requireTurnedAway()
		release()
		if got := rig.Tally(flights); got["allowed"] != running {
			t.Fatalf("the running calls ended as %v", got)
		}
		requireTurnedAway()
		state.Run("halt").Expect(0)
		rig.WaitFor(t, "the halt's record", func() bool { return len(state.Controls("halt")) > 0 })
		requireTurnedAway()
		if report := state.Verify(); report.Decisions != running || report.Effects != running || len(tools.Calls()) != running {
			t.Errorf("want only the %d calls from before, with their rows; %d ran and the ledger has %+v", running, len(tools.Calls()), report)
		}

		must.Succeed(t, os.Remove(filler))
		agent.Call("web.echo", `{}`).Denied("halted")
		state.Run("resume", "--from-script").Expect(0)
		agent.Call("web.echo", `{}`).Allowed()
		body.Stop()
		if report := state.Verify(); report.Effects != running+1 || report.Starts.Count != 1 {
			t.Errorf("want %d effects and one start, got %+v", running+1, report)
		}
	})
}

func TestHaltOnADiskWithNoByteFree(t *testing.T) {
	t.Parallel()
	onSmallDisk(t, func(dir string) {
		state, _ := newEchoState(t, dir)
		body := state.Serve()
		filler := fill(t, dir)
		state.Run("halt").Expect(0)
		rig.WaitFor(t, "the halt's record", func() bool { return len(state.Controls("halt")) > 0 })
		must.Succeed(t, os.Remove(filler))
		body.Client(state.AgentToken()).Call("web.echo", `{}`).Denied("halted")
		body.Stop()
		state.Verify()
	})
}

func TestStartOnAFullDisk(t *testing.T) {
	t.Parallel()
	onSmallDisk(t, func(dir string) {
		state, _ := newEchoState(t, dir)
		filler := fill(t, dir)
		state.StartServe().Wait().Expect(1, "is full", state.Dir)
		state.Run("halt").Expect(0)

		must.Succeed(t, os.Remove(filler))
		agent := state.Serve().Client(state.AgentToken())
		agent.Call("web.echo", `{}`).Denied("halted")
		state.Run("resume", "--from-script").Expect(0)
		agent.Call("web.echo", `{}`).Allowed()
		state.Verify()
	})
}
