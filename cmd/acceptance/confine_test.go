package acceptance

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verax/body/config"
	"verax/body/downstream/confine"
	"verax/checkpoint/must"
	"verax/checkpoint/socket"
	"verax/cmd/internal/rig"
)

func skipUnlessConfining(t *testing.T) {
	t.Helper()
	if err := confine.Available(); err != nil {
		t.Skip(err)
	}
}

// Each probe also runs in a trusted server, where it must work: a mistyped one would fail anywhere.
func TestWhatAServerCanReach(t *testing.T) {
	t.Parallel()
	skipUnlessConfining(t)
	denied := []string{
		`cat s/keys/record.private.pem`, `ls s`, `touch s/new`, `: >>s/verax.env`, `cat link/verax.env`,
		`cat hardlink`, `ln s/verax.env work/linked`, `cat moved/agent.token`, `ln -sfn s link`,
		`cat etc/policy.json`, `: >>etc/policy.json`, `cat etc/secret`, `touch new`,
		`touch "$BIN/beside" && rm "$BIN/beside"`, `cat "/proc/$PPID/environ"`, `: <"/proc/$PPID/mem"`,
		`mkdir -p "$(cat work/home)/.config/verax/witness"`,
	}
	allowed := []string{
		`echo a >work/a && mkdir work/d && ln work/a work/d/a && rm -r work/d`, `cat etc/other`, `ls etc`,
		`touch "$HOME/kept"`, `rm "$(mktemp)"`, `cat "$BIN/verax"`, `cat /proc/self/status`, `test "$KEY" = 'is top-secret'`,
	}
	for _, trust := range []string{"", "same-user"} {
		t.Run(cmp.Or(trust, "confined"), func(t *testing.T) {
			t.Parallel()
			root := rig.TempDir(t)
			at := func(name string) string { return filepath.Join(root, name) }
			state := rig.NewStateIn(t, root)
			rig.WriteFile(t, at("etc/policy.json"), rig.ReadFile(t, state.Path("policy.json")))
			rig.WriteFile(t, at("etc/secret"), "top-secret\n")
			rig.WriteFile(t, at("etc/other"), "")
			state.Set("VERAX_POLICY_FILE", at("etc/policy.json"))
			state.Set("VERAX_DOWNSTREAM", at("link/downstream.json"))
			must.Succeed(t, errors.Join(
				os.Symlink("s", at("link")), os.Link(state.Path("verax.env"), at("hardlink")),
				os.Rename(state.Path("local-issuer"), at("moved")), os.Symlink(at("moved"), state.Path("local-issuer")),
			))
			script := ""
			for i, probe := range slices.Concat(denied, allowed) {
				script += fmt.Sprintf("if (%s) >/dev/null 2>&1; then echo probe %d worked; else echo probe %[2]d failed; fi\n", probe, i)
			}
			rig.WriteFile(t, at("work/probe.sh"), script+`ls s >/dev/null; echo "${KEY#is } ended" >&2; cat >/dev/null`)
			entry := `"trust": "same-user",`
			if trust == "" {
				entry = ""
			}
			rig.WriteFile(t, state.Path("downstream.json"), fmt.Sprintf(`[{%s "prefix": "sh", "command": "sh", "args": ["work/probe.sh"],
				"cwd": %q, "env": {"BIN": %q, "KEY": {"file": %q, "prefix": "is "}}}]`,
				entry, root, filepath.Dir(rig.Program(t, "verax")), at("etc/secret")))
			serve := rig.Command(t, "verax", "serve", "--env-file", state.Path("verax.env"))
			serve.Env = append(serve.Env, "XDG_CONFIG_HOME=")
			rig.WriteFile(t, at("work/home"), serve.Dir)
			body := rig.Start(t, serve)

			for i, probe := range slices.Concat(denied, allowed) {
				got := body.Await(fmt.Sprintf(`probe %d (\w+)`, i))[1]
				if want := trust != "" || i >= len(denied); (got == "worked") != want {
					t.Errorf("%s %s", probe, got)
				}
			}
			body.Await(`\$KEY ended`)
			if hinted := strings.Contains(body.Stderr(), "confinement may have denied"); hinted != (trust == "") {
				t.Errorf("the log explains a denial: %v", hinted)
			}
			body.Stop()
			if _, err := os.Stat(filepath.Join(serve.Dir, "kept")); (err == nil) != (trust != "") {
				t.Errorf("looking for its file in the user's home: %v", err)
			}
		})
	}
}

// knockEnv makes the test binary knock at the sockets of this state directory.
const knockEnv = "ACCEPTANCE_KNOCK_AT"

// knock prints what comes of reading each socket's secret, and of dialling it as Verax's own programs do.
func knock(dir config.Dir) {
	tell := func(what string, err error) {
		if errors.Is(err, os.ErrPermission) || errors.Is(err, socket.ErrAccount) {
			fmt.Println(what, "is denied")
		} else {
			fmt.Println(what, cmp.Or(err, errors.New("works")))
		}
	}
	for _, path := range []string{dir.ControlSocket(), dir.WitnessSocket()} {
		_, err := os.ReadFile(socket.SecretPath(path))
		tell("reading", err)
		_, err = socket.Dial(context.Background(), path)
		tell("dialling", err)
	}
}

func TestOnlyATrustedServerCanUseTheBodysSockets(t *testing.T) {
	t.Parallel()
	skipUnlessConfining(t)
	for trust, want := range map[string]string{"": "reading is denied\ndialling is denied\n", "same-user": "reading works\ndialling works\n"} {
		t.Run(cmp.Or(trust, "confined"), func(t *testing.T) {
			t.Parallel()
			g, out := newGuarded(t), filepath.Join(rig.TempDir(t), "out")
			child := g.tools.Stdio("child")
			script := knockEnv + `="$0" "$2" >"$1"; shift; exec "$@"`
			child.Command, child.Args, child.Trust = "sh", append([]string{"-c", script, g.state.Dir, out, child.Command}, child.Args...), trust
			g.state.SetDownstream(child)
			g.state.Run("reload").Expect(0)
			g.body.Await(`downstream is up.*=child\s`)
			if got := rig.ReadFile(t, out); got != want+want {
				t.Errorf("at the control socket, and then the witness's:\n%s", got)
			}
		})
	}
}

func TestServersThatCannotStartLeaveTheOthersServing(t *testing.T) {
	t.Parallel()
	skipUnlessConfining(t)
	state := rig.NewState(t)
	good, err := json.Marshal(rig.NewToolServer(t, "echo").Stdio("web"))
	must.Succeed(t, err)
	rig.WriteFile(t, state.Path("downstream.json"), fmt.Sprintf(`[%s,
		{"prefix": "program", "command": %q}, {"prefix": "place", "command": "cat", "cwd": %q},
		{"prefix": "secret", "command": "cat", "env": {"KEY": {"file": "absent"}}}]`, good, state.Path("server"), state.Dir))
	state.SetRules(allow("web.echo", "verax:read"))
	body := state.Serve()
	body.Await(`downstream=program .*its command, .* is hidden from servers`)
	body.Await(`downstream=place .*its working directory, .* is hidden from servers`)
	body.Await(`downstream=secret .*env\.KEY: \w+ \S+/s/absent: no such file`)
	body.Client(state.AgentToken()).Call("web.echo", `{}`).Allowed()
}
