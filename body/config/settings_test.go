package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const minimal = `VERAX_ISSUER=https://id.example.com/
VERAX_AUDIENCE=verax, api://verax
VERAX_JWKS_FILE=jwks.json
VERAX_STATE_DIR=.
VERAX_POLICY_FILE=policy.json
`

func envFile(t *testing.T, text string) Dir {
	t.Helper()
	dir := Dir(t.TempDir())
	for name, content := range map[string]string{"verax.env": text, "jwks.json": "", "policy.json": ""} {
		if err := os.WriteFile(dir.join(name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestSpellingsOfOneFile(t *testing.T) {
	for name, text := range map[string]string{
		"plain":    minimal,
		"cr only":  strings.ReplaceAll(minimal, "\n", "\r"),
		"windows":  "\ufeff" + strings.ReplaceAll(minimal, "\n", "\r\n"),
		"shell":    "export " + strings.NewReplacer("=", `="`, "\nV", "\"\nexport V").Replace(strings.TrimSpace(minimal)) + `"`,
		"spaced":   strings.NewReplacer("=", " = ", "\n", "  # note\n\n  ").Replace(minimal),
		"repeated": minimal + minimal + "# VERAX_BIND=:80\nVERAX_PUBLIC_URL=\n",
	} {
		dir := envFile(t, text)
		got, err := Load(nil, dir.EnvFile())
		want := Settings{
			EnvFile: dir.EnvFile(), Issuer: "https://id.example.com/", Audiences: []string{"verax", "api://verax"},
			JWKSFile: dir.join("jwks.json"), StateDir: dir, PolicyFile: dir.Policy(), Bind: "127.0.0.1:8787",
			HeartbeatEvery: 10 * time.Second, HoldWait: 45 * time.Second, MemoryQuotaBytes: 1 << 20,
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestMistakes(t *testing.T) {
	for line, want := range map[string]string{
		"VERAX_BINDD=x":                          "verax.env:6: VERAX_BINDD is not a setting",
		"verax_bind=x":                           "verax_bind is not a setting",
		"VERAX_ISSUER=other":                     "has another value at",
		"VERAX_BIND":                             "expected one NAME=value",
		"VERAX_BIND: 127.0.0.1:1":                "expected one NAME=value",
		"VERAX_BIND='127.0.0.1:1":                "expected one NAME=value",
		"VERAX_BIND=8787":                        "not a host and a port",
		"VERAX_BIND=localhost:99999":             "not a host and a port",
		"VERAX_BIND=:8787":                       "is not loopback",
		"VERAX_BIND=localhost.example.com:1":     "is not loopback",
		"VERAX_TLS_TERMINATED=maybe":             "neither 1 nor 0",
		"VERAX_TLS_CERT_FILE=policy.json":        "go together",
		"VERAX_JWKS_URL=https://example.com":     "both set",
		"VERAX_JWKS_URL=http://example.com":      "must be https",
		"VERAX_DOWNSTREAM=$NOWHERE/policy.json":  "not expanded",
		"VERAX_DOWNSTREAM=policy.json$SUFFIX":    "not expanded",
		`VERAX_DOWNSTREAM="C:\new\policy.json"`:  "not expanded",
		"VERAX_DOWNSTREAM=~/policy.json":         "only a shell expands",
		"VERAX_DOWNSTREAM= # later":              "where the comment starts",
		"VERAX_DOWNSTREAM=absent.json":           "absent.json does not exist",
		"VERAX_ALLOWED_ORIGINS=*":                "not a URL",
		"VERAX_ALLOWED_ORIGINS=https://a.test/x": "no path",
		"VERAX_PUBLIC_URL=https://u:p@a.test":    "no user name",
	} {
		if _, err := Load(nil, envFile(t, minimal+line).EnvFile()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestEveryProblemIsNamedAtOnce(t *testing.T) {
	_, err := Load([]string{"VERAX_BIND=x"}, "")
	for want := range strings.FieldsSeq("_BIND _ISSUER _AUDIENCE _JWKS_URL _STATE_DIR _POLICY_FILE --local --env-file") {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestAMistakeHidesNoOtherSetting(t *testing.T) {
	dir := envFile(t, "nonsense\nVERAX_HOLD_WAIT_MS=soon\n"+minimal)
	if s, err := Load(nil, dir.EnvFile()); err == nil || s.StateDir != dir || s.PolicyFile != dir.Policy() {
		t.Errorf("got %+v, %v", s, err)
	}
	s, err := Load([]string{"VERAX_ISSUER=mine"}, dir.join("absent.env"))
	if err == nil || strings.Contains(err.Error(), "missing settings") || s.Issuer != "mine" {
		t.Errorf("with no file: got %+v, %v", s, err)
	}
}

func TestEnvironmentWinsAndWarns(t *testing.T) {
	dir := envFile(t, minimal+"OTHER=1")
	s, err := Load([]string{
		"VERAX_ISSUER=mine", "VERAX_AUDIENCE=", "VERAX_TYPO=1", "PATH=/bin", "VERAX_BIND=[::]:9", "VERAX_TLS_TERMINATED=1",
		"VERAX_ALLOWED_ORIGINS=HTTPS://App.test:443/,http://localhost:3000", "VERAX_PUBLIC_URL=https://verax.test",
	}, dir.EnvFile())
	if err != nil {
		t.Fatal(err)
	}
	got := []any{s.Issuer, len(s.Audiences), s.AllowedOrigins, s.Endpoint(), s.Warnings}
	want := []any{"mine", 2, []string{"https://app.test", "http://localhost:3000"}, "https://verax.test/mcp", []string{
		dir.EnvFile() + ":6: OTHER is not a setting and has no effect",
		dir.EnvFile() + ":1: VERAX_ISSUER is overridden by the environment",
		"VERAX_TYPO in the environment is not a setting and has no effect",
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestEnvLineReadsBack(t *testing.T) {
	for _, path := range []string{`C:\new\state`, "/a b/$HOME #1", "/o'neil/é", `C:\o'neil\new`, `/say "hi"`} {
		line, err := EnvLine("VERAX_STATE_DIR", path)
		values, problems := parseEnvFile("verax.env", line)
		if err != nil || problems != nil || values["VERAX_STATE_DIR"].text != path {
			t.Errorf("%s became %q: %v %v", path, line, err, problems)
		}
	}
	if line, err := EnvLine("VERAX_STATE_DIR", "/a\nVERAX_BIND=:80"); err == nil {
		t.Errorf("wrote %q", line)
	}
}

func TestLocate(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for _, test := range [][3]string{{"arg", "env", "arg"}, {"", "env", "env"}, {"", "", ".verax"}} {
		t.Setenv("VERAX_STATE_DIR", test[1])
		if got, err := Locate(test[0]); err != nil || string(got) != filepath.Join(home, test[2]) {
			t.Errorf("%q: got %s, %v", test, got, err)
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range new(Settings).table() {
		if !strings.Contains(string(page), "| `"+row.name+"` |") {
			t.Errorf("docs/settings.md has no row for %s", row.name)
		}
	}
}
