//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"verax/body/downstream/confine"
	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// The state is in the home directory and the body starts there, as a user's does.
func TestNpxRunsConfined(t *testing.T) {
	if err := confine.Available(); err != nil {
		unmet(t, "%v", err)
	}
	npmrc, err := exec.CommandContext(t.Context(), installed(t, "npm"), "config", "get", "userconfig").Output()
	must.Succeed(t, err)
	settings, _ := os.ReadFile(strings.TrimSpace(string(npmrc))) // there may be none

	home := rig.TempDir(t)
	rig.WriteFile(t, home+"/.npmrc", string(settings)+"\ninit-license=from-the-user\n")
	rig.WriteFile(t, home+"/docs/old.txt", "old")
	state := rig.NewStateIn(t, home)
	// One of the server's roots is the whole home, so only Landlock protects the state.
	state.SetDownstream(rig.Downstream{Prefix: "fs", Command: "sh", Args: []string{
		"-c", `npm config get init-license >&2; exec npx -y @modelcontextprotocol/server-filesystem@2026.8.31 "$0/docs" "$0"`, home,
	}})
	state.SetRules(`{"id": "all", "tool": "fs.*"}`)
	serve := rig.Command(t, "verax", "serve", "--env-file", state.Path("verax.env"))
	serve.Dir, serve.Env = home, append(serve.Env, "HOME="+home)
	body := rig.Start(t, serve).Listening()
	body.Await("line=from-the-user")
	body.Await("downstream is up")

	type args = map[string]string
	seen := runAgent(t, body, state.AgentToken(), []call{
		{"fs_read_text_file", args{"path": home + "/docs/old.txt"}},
		{"fs_write_file", args{"path": home + "/docs/new.txt", "content": "new"}},
		{"fs_read_text_file", args{"path": state.Path("keys/record.private.pem")}},
		{"fs_write_file", args{"path": state.Path("policy.json"), "content": "{}"}},
		{"fs_list_directory", args{"path": state.Dir}},
	})
	if seen.Results[0].Text != "old" || seen.Results[1].IsError || rig.ReadFile(t, home+"/docs/new.txt") != "new" {
		t.Errorf("beside the state: %+v", seen.Results[:2])
	}
	for _, result := range seen.Results[2:] {
		if !result.IsError || !strings.Contains(result.Text, "EACCES") {
			t.Errorf("inside the state: %+v", result)
		}
	}
	body.Stop()
	if kept, _ := filepath.Glob(home + "/.local/share/verax/homes/fs-*/.npm/_npx/*"); len(kept) != 1 {
		t.Errorf("the server's home keeps %v, want one download", kept)
	}
}
