//go:build e2e

package e2e

import (
	"encoding/json/v2"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

func TestSDKClientReadsThroughTheGate(t *testing.T) {
	// The server's own root holds both files, so only the gate protects the private one.
	root := filepath.ToSlash(rig.TempDir(t))
	public, private := root+"/docs/guide.txt", root+"/private.txt"
	rig.WriteFile(t, public, "for everyone\n")
	rig.WriteFile(t, private, "for no one\n")
	state, wire := newFilesystemState(t, root)
	state.SetRules(fmt.Sprintf(`{"id": "read", "tool": "fs.read_text_file", "requires": ["verax:read"],
		"when": "under(args.path, '%s/docs')", "text": "Docs may be read."}`, root))
	body := state.Serve()

	type args = map[string]string
	refusals := []struct {
		what, tool, reason string
		call               call
	}{
		{"a path outside the rule", "fs.read_text_file", "no-rule", call{"fs_read_text_file", args{"path": private}}},
		{"a path that leaves by ..", "fs.read_text_file", "no-rule", call{"fs_read_text_file", args{"path": root + "/docs/../private.txt"}}},
		{"an undeclared argument", "fs.read_text_file", "argument-undeclared", call{"fs_read_text_file", args{"path": public, "file": private}}},
		{"an unlisted tool", "fs.write_file", "no-rule", call{"fs_write_file", args{"path": public, "content": "changed"}}},
		{"an unknown tool", "fs.no_such_tool", "no-rule", call{"fs.no_such_tool", args{}}},
	}
	var calls []call
	for _, refusal := range refusals {
		calls = append(calls, refusal.call)
	}
	// The read goes last: once it is answered, anything sent before it has crossed the same pipe.
	seen := runAgent(t, body, state.AgentToken(), append(calls, call{"fs_read_text_file", args{"path": public}}))
	decisions := state.Decisions()

	if want := []string{"fs_read_text_file"}; !slices.Equal(seen.Tools, want) {
		t.Errorf("the client was shown %v, want %v", seen.Tools, want)
	}
	for i, refusal := range refusals {
		result := seen.Results[i]
		if !result.IsError || result.Text != "denied:"+refusal.reason+":"+result.Ref {
			t.Errorf("%s: want a refusal for %s, got %+v", refusal.what, refusal.reason, result)
		}
		if line := decisions[result.Ref]; line.Decision != "deny" || line.Reason != refusal.reason || line.Tool != refusal.tool {
			t.Errorf("%s is logged as %+v", refusal.what, line)
		}
	}
	read := seen.Results[len(refusals)]
	if line := decisions[read.Ref]; read.IsError || read.Text != "for everyone\n" || line.Decision != "allow" || line.Outcome != "ok" {
		t.Errorf("the read gave %+v, logged as %+v", read, line)
	}
	if got, want := callsOnWire(t, wire), []call{{"read_text_file", args{"path": public}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("the server was sent %v, want only %v", got, want)
	}

	body.Stop()
	log := state.Run("log").Expect(0).Stdout
	for _, result := range seen.Results {
		if !strings.Contains(log, result.Ref) {
			t.Errorf("verax log does not show %s:\n%s", result.Ref, log)
		}
	}
	state.Run("verify").Expect(0)
	if report := state.Verify(); report.Decisions != len(seen.Results) || report.Effects != 1 {
		t.Errorf("want %d decisions and one effect, got %+v", len(seen.Results), report)
	}
}

// newFilesystemState puts the official filesystem server, on root, behind a
// state directory. The file at wire gets a copy of the server's stdin.
func newFilesystemState(t *testing.T, root string) (state *rig.State, wire string) {
	t.Helper()
	state, wire = rig.NewState(t), filepath.Join(rig.TempDir(t), "stdin.jsonl")
	state.SetDownstream(rig.Downstream{Prefix: "fs", Command: "node", Args: []string{
		script(t, "tee.js"), wire, npmServer(t, "filesystem"), root,
	}})
	return state, wire
}

// callsOnWire returns the tools/call requests in a copy of a server's stdin.
func callsOnWire(t *testing.T, path string) []call {
	t.Helper()
	var calls []call
	for line := range strings.Lines(rig.ReadFile(t, path)) {
		var request struct {
			Method string `json:"method"`
			Params call   `json:"params"`
		}
		must.Succeed(t, json.Unmarshal([]byte(line), &request))
		if request.Method == "tools/call" {
			calls = append(calls, request.Params)
		}
	}
	return calls
}
