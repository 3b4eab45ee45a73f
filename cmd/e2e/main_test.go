//go:build e2e

// Package e2e tests Verax against other people's programs. Run it with
// "make e2e", which installs them.
package e2e

import (
	"bytes"
	"encoding/json/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// script returns the absolute path of a file under testdata.
func script(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		t.Fatalf(`%v; run "make e2e"`, err)
	}
	return path
}

// npmServer returns the script of one of the official servers.
func npmServer(t *testing.T, name string) string {
	t.Helper()
	return script(t, "node_modules/@modelcontextprotocol/server-"+name+"/dist/index.js")
}

// unmet skips a test for something that this machine lacks, except in CI.
func unmet(t *testing.T, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// installed finds a program that "make e2e" installs.
func installed(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		unmet(t, `%v; run "make e2e"`, err)
	}
	return path
}

// newBeatingState beats each second to these watchers.
func newBeatingState(t *testing.T, watchers ...rig.Watcher) *rig.State {
	t.Helper()
	state := rig.NewState(t)
	state.Set("VERAX_HEARTBEAT_EVERY_MS", "1000")
	state.SetWatchers(watchers...)
	return state
}

// requireServed makes a call that the shipped policy allows.
func requireServed(state *rig.State, body *rig.Body) {
	body.Client(state.AgentToken()).Begin("message.read", `{}`).Wait().Allowed()
}

type call struct {
	Name      string            `json:"name"`
	Arguments map[string]string `json:"arguments"`
}

// A session is what the SDK's client saw.
type session struct {
	Tools   []string `json:"tools"`
	Results []struct {
		Text    string `json:"text"`
		IsError bool   `json:"isError"`
		Ref     string `json:"ref"`
	} `json:"results"`
}

// runAgent makes calls with the official TypeScript client.
func runAgent(t *testing.T, body *rig.Body, token string, calls []call) session {
	t.Helper()
	return sessionOf(t, startAgent(t, body, token, calls))
}

// startAgent is runAgent without the wait. The client ends by itself, or when it is killed.
func startAgent(t *testing.T, body *rig.Body, token string, calls []call) *rig.Process {
	t.Helper()
	plan, err := json.Marshal(struct {
		URL   string `json:"url"`
		Token string `json:"token"`
		Calls []call `json:"calls"`
	}{body.Origin + "/mcp", token, calls})
	must.Succeed(t, err)
	agent := exec.Command("node", script(t, "agent.js"))
	agent.Stdin = bytes.NewReader(plan)
	return rig.Start(t, agent)
}

func sessionOf(t *testing.T, agent *rig.Process) session {
	t.Helper()
	return rig.Decode[session](t, agent.Wait().Expect(0).Stdout)
}
