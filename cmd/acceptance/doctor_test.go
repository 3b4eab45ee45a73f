//go:build unix

package acceptance

import (
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

type finding struct {
	ID     string `json:"id"`
	Level  string `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
}

type diagnosis []finding

// diagnose also holds each report to its exit code, and each finding to its remedy.
func diagnose(t *testing.T, args ...string) diagnosis {
	t.Helper()
	result := rig.Verax(t, append([]string{"doctor", "--json"}, args...)...)
	report := rig.Decode[struct {
		Checks diagnosis `json:"checks"`
	}](t, result.Stdout)
	result.Expect(min(len(report.Checks.failed()), 1))
	for _, f := range report.Checks {
		if f.Detail == "" || (f.Remedy == "") != (f.Level == "ok") || strings.Contains(f.Detail+f.Remedy, "hunter2") || strings.Contains(f.Detail, "eyJ") {
			t.Errorf("a finding lacks its detail or remedy, or holds a secret: %+v", f)
		}
	}
	return report.Checks
}

func (d diagnosis) failed() diagnosis {
	return slices.DeleteFunc(slices.Clone(d), func(f finding) bool { return f.Level != "fail" })
}

func (d diagnosis) has(want finding) bool {
	return slices.ContainsFunc(d, func(f finding) bool {
		return f.ID == want.ID && f.Level == want.Level && strings.Contains(f.Detail, want.Detail) && strings.Contains(f.Remedy, want.Remedy)
	})
}

func (d diagnosis) require(t *testing.T, wanted ...finding) {
	t.Helper()
	for _, want := range wanted {
		if !d.has(want) {
			t.Errorf("no %+v in\n%s", want, strings.ReplaceAll(fmt.Sprint(d), "} {", "\n"))
		}
	}
}

func awaitFindings(t *testing.T, s *rig.State, wanted ...finding) {
	t.Helper()
	for _, want := range wanted {
		rig.WaitFor(t, fmt.Sprint(want), func() bool { return diagnose(t, s.Dir).has(want) })
	}
}

func stamps(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must.Succeed(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			found[path] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
		}
		return err
	}))
	return found
}

func TestDoctorPassesAFreshStateAndChangesNothing(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(rig.TempDir(t), "s")
	_, port, _ := strings.Cut(rig.FreeAddress(t), ":")
	rig.Verax(t, "init", "--local", dir, "--port", port).Expect(0)
	before := stamps(t, dir)
	for _, args := range [][]string{{dir}, {"--env-file", dir + "/verax.env"}} {
		d := diagnose(t, args...)
		d.require(t, finding{"ledger", "ok", "", ""}, finding{"port", "ok", "free", ""}, finding{"token", "ok", "valid until", ""}, finding{"heartbeat", "warn", "stopped", "verax serve"})
		if failed := d.failed(); len(failed) > 0 {
			t.Errorf("%+v", failed)
		}
	}
	requireShown(t, rig.Verax(t, "doctor", dir).Expect(0).Stdout, "warn  heartbeat", "remedy:  verax serve")
	if !maps.Equal(before, stamps(t, dir)) {
		t.Error("the state directory has changed")
	}
}

func TestDoctorNamesEveryMissingSetting(t *testing.T) {
	t.Parallel()
	d := diagnose(t, rig.TempDir(t))
	d.require(t, finding{"ledger", "fail", "no ledger", "verax init"})
	if d.has(finding{"pause", "fail", "", ""}) {
		t.Error("a body that does not exist is halted")
	}
	for _, name := range []string{"VERAX_ISSUER", "VERAX_AUDIENCE", "VERAX_JWKS_URL", "VERAX_STATE_DIR", "VERAX_POLICY_FILE"} {
		d.require(t, finding{"settings", "fail", name, "verax init"})
	}
}

type breakage struct {
	want  finding
	cause func(*testing.T, *rig.State)
}

func writes(name, text string) func(*testing.T, *rig.State) {
	return func(t *testing.T, s *rig.State) { rig.WriteFile(t, s.Path(name), text) }
}

func chmods(name string, mode fs.FileMode) func(*testing.T, *rig.State) {
	return func(t *testing.T, s *rig.State) { must.Succeed(t, os.Chmod(s.Path(name), mode)) }
}

func issues(ttl string) func(*testing.T, *rig.State) {
	return func(t *testing.T, s *rig.State) {
		token := s.Run("token", "--sub", "a", "--scope", "verax:read", "--ttl", ttl).Expect(0).Stdout
		rig.WriteFile(t, s.Path("local-issuer/agent.token"), token)
	}
}

// compatible are breakages that can all be present at once.
var compatible = []breakage{
	{finding{"pause", "fail", "a drill", "verax resume"}, func(_ *testing.T, s *rig.State) { s.Run("halt", "--reason", "a drill").Expect(0) }},
	{finding{"settings", "fail", "VERAX_HOLD_WAIT_MS", "verax.env"}, func(_ *testing.T, s *rig.State) { s.Set("VERAX_HOLD_WAIT_MS", "soon") }},
	{finding{"policy", "fail", "policy.json", ""}, writes("policy.json", "{")},
	{finding{"jwks", "fail", "no signing key", ""}, writes("local-issuer/jwks.json", `{"keys": []}`)},
	{finding{"downstreams", "fail", "downstream.json", ""}, writes("downstream.json", "[{")},
	{finding{"permissions", "fail", "record.private.pem", "chmod go-rwx"}, chmods("keys/record.private.pem", 0o644)},
	{finding{"permissions", "fail", "policy.json", "chmod go-w"}, chmods("policy.json", 0o666)},
	{finding{"ledger", "fail", "damaged", "verax recover"}, writes("public/checkpoint", "junk")},
	{finding{"port", "fail", "in use", "VERAX_BIND"}, func(t *testing.T, s *rig.State) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must.Succeed(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		s.Set("VERAX_BIND", listener.Addr().String())
	}},
}

func TestDoctorNamesEachBrokenThing(t *testing.T) {
	t.Parallel()
	for _, b := range append([]breakage{
		{finding{"settings", "fail", "no setting names it", "VERAX_WATCHERS"}, func(t *testing.T, s *rig.State) {
			s.Set("VERAX_WATCHERS", "")
			writes("watchers.json", `[{"url": "https://me:hunter2@example.com"}]`)(t, s)
		}},
		{finding{"disk", "fail", "507", "free some space"}, func(_ *testing.T, s *rig.State) { s.SetRulesUnder(noRoom, echoRule) }},
		{finding{"token", "warn", "expires soon", "verax token"}, issues("1h")},
		{finding{"token", "fail", "expired", "verax token"}, issues("2s")},
		{finding{"token", "warn", "revoked", "verax token"}, func(_ *testing.T, s *rig.State) {
			s.Serve()
			s.Run("revoke", "--token-file", s.Path("local-issuer/agent.token")).Expect(0)
		}},
		{finding{"ledger", "fail", "effect", "backup"}, writes("keys/effect.private.pem", "hunter2")},
		{finding{"ledger", "fail", "another ledger's keys", "backup"}, func(t *testing.T, s *rig.State) {
			writes("keys/effect.private.pem", rig.ReadFile(t, rig.NewState(t).Path("keys/effect.private.pem")))(t, s)
		}},
		{finding{"ledger", "fail", "copy of a ledger", "verax recover"}, func(t *testing.T, s *rig.State) {
			backup := filepath.Join(rig.TempDir(t), "b")
			s.Run("backup", "--out", backup).Expect(0)
			s.Dir = backup
		}},
		{finding{"jwks", "fail", "fetched", "VERAX_JWKS_URL"}, func(t *testing.T, s *rig.State) {
			issuer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
			t.Cleanup(issuer.Close)
			s.Set("VERAX_JWKS_FILE", "")
			s.Set("VERAX_JWKS_URL", issuer.URL+"/keys?key=hunter2")
		}},
		{finding{"tls", "fail", "does not match", "VERAX_TLS_KEY_FILE"}, func(t *testing.T, s *rig.State) {
			s.Set("VERAX_TLS_CERT_FILE", rig.NewCertificate(t, "127.0.0.1").Cert)
			s.Set("VERAX_TLS_KEY_FILE", rig.NewCertificate(t, "127.0.0.1").Key)
		}},
		{finding{"confinement", "warn", "loose", ""}, writes("downstream.json", `[{"prefix": "loose", "command": "sh", "trust": "same-user", "env": {"KEY": "hunter2"}}]`)},
		{finding{"downstreams", "fail", "/no/such", "install"}, writes("downstream.json", `[{"prefix": "gone", "command": "/no/such"}]`)},
		{finding{"downstreams", "fail", "gone is down", "log"}, func(_ *testing.T, s *rig.State) {
			s.SetDownstream(rig.Downstream{Prefix: "gone", Command: "false", Trust: "same-user"})
			s.Serve()
		}},
		{finding{"policy", "warn", "not the policy in force", "verax reload"}, func(_ *testing.T, s *rig.State) {
			s.Serve()
			s.SetRules(echoRule)
		}},
	}, compatible...) {
		t.Run(b.want.ID, func(t *testing.T) {
			t.Parallel()
			s := rig.NewState(t)
			if diagnose(t, s.Dir).has(b.want) {
				t.Fatalf("%+v before anything is broken", b.want)
			}
			b.cause(t, s)
			awaitFindings(t, s, b.want)
		})
	}
}

func TestDoctorNamesEverythingAtOnce(t *testing.T) {
	t.Parallel()
	s := rig.NewState(t)
	for _, b := range compatible {
		b.cause(t, s)
	}
	d := diagnose(t, s.Dir)
	for _, b := range compatible {
		d.require(t, b.want)
	}
}

func TestDoctorNamesAWithheldToolAndAFrozenBody(t *testing.T) {
	t.Parallel()
	f := newFickle(t)
	diagnose(t, f.state.Dir).require(t, finding{"heartbeat", "ok", "", ""}, finding{"policy", "ok", "", ""}, finding{"pins", "ok", "no tool is withheld", ""})
	f.define("echo", "Echoes, and more.", plainSchema)
	awaitFindings(t, f.state, finding{"pins", "fail", "web.echo", "downstream pin"})
	f.body.Signal(syscall.SIGSTOP)
	diagnose(t, f.state.Dir).require(t, finding{"heartbeat", "fail", "frozen", ""}, finding{"ledger", "ok", "", ""})
}

func TestDoctorNamesWatchersThatFallBehind(t *testing.T) {
	t.Parallel()
	w := newWatched(t, longLimit)
	witness, watchdog := w.state.Witness(), w.state.Watchdog()
	awaitFindings(t, w.state, finding{"witness", "ok", "", ""}, finding{"watchdog", "ok", "", ""}, finding{"watchtower", "ok", "cosigned", ""})
	witness.Kill()
	watchdog.Kill()
	w.tower.Kill()
	w.agent.Call("web.echo", `{}`).Allowed()
	awaitFindings(t, w.state, finding{"witness", "warn", "behind", ""}, finding{"watchdog", "warn", "gone", ""}, finding{"watchtower", "warn", "behind", ""})
}
