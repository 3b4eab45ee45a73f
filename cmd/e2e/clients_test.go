//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// An object keeps every member, known or not.
type object map[string]jsontext.Value

type rawCall struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
}

// A target is a server as a client is told of it.
type target struct {
	URL     string            `json:"url,omitzero"`
	Token   string            `json:"token,omitzero"`
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
}

// A view is all that a client saw of a server.
type view struct {
	Revision string   `json:"revision"`
	Tools    []object `json:"tools"`
	Answers  []answer `json:"answers"`
}

type answer struct {
	Result   object   `json:"result"`
	Progress []object `json:"progress"`
}

// An official is one of the reference servers, and calls that it answers the same way each time.
type official struct {
	prefix string
	target
	calls []rawCall
}

const longRunning = "trigger-long-running-operation"

// officialServers gives each use a knowledge graph of its own.
func officialServers(t *testing.T, root string) []official {
	t.Helper()
	c := func(name, arguments string) rawCall {
		return rawCall{name, jsontext.Value(strings.ReplaceAll(arguments, "ROOT", root))}
	}
	return []official{
		{"all", target{Command: "node", Args: []string{npmServer(t, "everything")}}, []rawCall{
			c("get-structured-content", `{"location": "Chicago"}`),
			c("echo", `{"message": "<ü> \"😀\"\n\u2028"}`),
			c("get-sum", `{"a": 0.1, "b": 1e21}`),
			c("get-sum", `{"a": "one"}`),
			c("get-tiny-image", `{}`),
			c("get-annotated-message", `{"messageType": "error", "includeImage": true}`),
			c("get-resource-links", `{"count": 2}`),
			c(longRunning, `{"duration": 0.4, "steps": 4}`),
		}},
		{"fs", target{Command: "node", Args: []string{npmServer(t, "filesystem"), root}}, []rawCall{
			c("write_file", `{"path": "ROOT/note.txt", "content": "één\r\n"}`),
			c("read_text_file", `{"path": "ROOT/note.txt"}`),
			c("read_media_file", `{"path": "ROOT/note.txt"}`),
			c("read_text_file", `{"path": "ROOT/missing.txt"}`),
			c("directory_tree", `{"path": "ROOT"}`),
		}},
		{"graph", target{Command: "node", Args: []string{npmServer(t, "memory")},
			Env: map[string]string{"MEMORY_FILE_PATH": filepath.Join(rig.TempDir(t), "graph.jsonl")}}, []rawCall{
			c("create_entities", `{"entities": [{"name": "gate", "entityType": "part", "observations": ["signs"]}]}`),
			c("search_nodes", `{"query": "signs"}`),
			c("read_graph", `{}`),
		}},
	}
}

// serveAll starts a body that allows every tool of these servers, and waits for them.
func serveAll(t *testing.T, servers ...rig.Downstream) (*rig.State, target) {
	t.Helper()
	state := rig.NewState(t)
	state.SetDownstream(servers...)
	var rules []string
	for _, server := range servers {
		rules = append(rules, fmt.Sprintf(`{"id": %q, "tool": "%[1]s.*"}`, server.Prefix))
	}
	state.SetRules(rules...)
	body := state.Serve()
	for _, server := range servers {
		body.Await(`downstream is up.*=` + server.Prefix + `\s`)
	}
	return state, target{URL: body.Origin + "/mcp", Token: state.AgentToken()}
}

func canonical(t *testing.T, value any) jsontext.Value {
	t.Helper()
	text, err := json.Marshal(value)
	must.Succeed(t, err)
	must.Succeed(t, (*jsontext.Value)(&text).Canonicalize())
	return text
}

type observer func(t *testing.T, server target, calls []rawCall) view

func typeScriptClient(era string) observer {
	return func(t *testing.T, server target, calls []rawCall) view {
		t.Helper()
		cmd := exec.Command("node", script(t, "observer.js"))
		cmd.Stdin = bytes.NewReader(canonical(t, struct {
			Era    string    `json:"era"`
			Server target    `json:"server"`
			Calls  []rawCall `json:"calls"`
		}{era, server, calls}))
		return rig.Decode[view](t, rig.Start(t, cmd).Wait().Expect(0).Stdout)
	}
}

func inspector(t *testing.T, server target, calls []rawCall) view {
	t.Helper()
	connect := []string{server.URL, "--header", "Authorization: Bearer " + server.Token}
	if server.URL == "" {
		connect = append([]string{server.Command}, server.Args...)
		for name, value := range server.Env {
			connect = append(connect, "-e", name+"="+value)
		}
	}
	run := func(args ...string) []byte {
		launcher := script(t, "node_modules/@modelcontextprotocol/inspector/clients/launcher/build/index.js")
		cmd := exec.Command("node", slices.Concat([]string{launcher, "--cli"}, connect, args)...)
		cmd.Env = append(cmd.Environ(), "HOME="+rig.TempDir(t))
		return []byte(rig.Start(t, cmd).Wait().Expect(0).Stdout)
	}
	seen := rig.Decode[view](t, run("--method", "tools/list"))
	for _, call := range calls {
		result := run("--method", "tools/call", "--tool-name", call.Name, "--tool-args-json", string(call.Arguments))
		seen.Answers = append(seen.Answers, answer{Result: rig.Decode[object](t, result)})
	}
	return seen
}

func TestClientsSeeWhatADirectConnectionShows(t *testing.T) {
	t.Parallel()
	for _, client := range []struct {
		name, revision string
		observe        observer
		callsEach      int
		directOnly     string // a tool that its server offers only to a client with roots
	}{
		{"sdk", legacyRevision, typeScriptClient("legacy"), 100, ""},
		{"client", modernRevision, typeScriptClient("modern"), 100, ""},
		{"inspector", "", inspector, 1, "get-roots-list"}, // It takes a process for each call.
	} {
		t.Run(client.name, func(t *testing.T) {
			t.Parallel()
			root := filepath.ToSlash(rig.TempDir(t))
			var want view
			var calls []rawCall
			for _, server := range officialServers(t, root) {
				own := server.calls[:min(client.callsEach, len(server.calls))]
				direct := client.observe(t, server.target, own)
				for _, tool := range direct.Tools {
					if rig.Decode[string](t, tool["name"]) == client.directOnly {
						continue
					}
					if client.revision == modernRevision {
						// These servers speak the older era. In the newer one, the client drops this member.
						delete(tool, "execution")
					}
					want.Tools = append(want.Tools, tool)
					tool["name"] = canonical(t, server.prefix+"_"+rig.Decode[string](t, tool["name"]))
				}
				want.Answers = append(want.Answers, direct.Answers...)
				for _, call := range own {
					calls = append(calls, rawCall{server.prefix + "_" + call.Name, call.Arguments})
				}
			}

			var servers []rig.Downstream
			for _, server := range officialServers(t, root) {
				servers = append(servers, rig.Downstream{Prefix: server.prefix, Command: server.Command, Args: server.Args, Env: server.Env})
			}
			state, gateway := serveAll(t, servers...)
			got := client.observe(t, gateway, calls)
			if got.Revision != client.revision {
				t.Errorf("the client spoke %q, want %q", got.Revision, client.revision)
			}
			requireSameTools(t, got.Tools, want.Tools)
			decisions := state.Decisions()
			for i, call := range calls {
				if line := decisions[takeOwnMeta(t, got.Answers[i].Result)]; line.Decision != "allow" || line.Tool != strings.Replace(call.Name, "_", ".", 1) {
					t.Errorf("%s is logged as %+v", call.Name, line)
				}
				requireSame(t, call.Name, got.Answers[i], want.Answers[i])
				if call.Name == "all_"+longRunning && len(got.Answers[i].Progress) != 4 {
					t.Errorf("want four notices of progress, got %s", got.Answers[i].Progress)
				}
			}
			state.Verify()
		})
	}
}

func requireSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if got, want := canonical(t, got), canonical(t, want); !bytes.Equal(got, want) {
		t.Errorf("%s\nthrough the body: %.1500s\ndirect:           %.1500s", what, got, want)
	}
}

func requireSameTools(t *testing.T, got, want []object) {
	t.Helper()
	byName := func(tools []object) map[string]object {
		named := map[string]object{}
		for _, tool := range tools {
			named[rig.Decode[string](t, tool["name"])] = tool
		}
		return named
	}
	if len(got) != len(want) || len(want) == 0 {
		t.Errorf("%d tools are listed through the body, and %d directly", len(got), len(want))
	}
	listed := byName(got)
	for name, tool := range byName(want) {
		requireSame(t, "the definition of "+name, listed[name], tool)
	}
}

// takeOwnMeta removes what the body adds to a result, and returns the ref.
func takeOwnMeta(t *testing.T, result object) (ref string) {
	t.Helper()
	meta := rig.Decode[object](t, result["_meta"])
	ref = rig.Decode[string](t, meta["verax/ref"])
	delete(meta, "verax/ref")
	if result["_meta"] = canonical(t, meta); len(meta) == 0 {
		delete(result, "_meta")
	}
	return ref
}
