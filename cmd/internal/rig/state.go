package rig

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verax/body/downstream/confine"
)

// A State is a state directory, set to serve on any free loopback port.
type State struct {
	Dir string
	t   testing.TB
}

// NewState runs "verax init --local".
func NewState(t testing.TB) *State {
	t.Helper()
	return NewStateIn(t, TempDir(t))
}

// NewStateIn is NewState below a directory of the test's choice.
func NewStateIn(t testing.TB, parent string) *State {
	t.Helper()
	s := StateAt(t, filepath.Join(parent, "s"))
	Verax(t, "init", "--local", s.Dir).Expect(0)
	s.Set("VERAX_BIND", "127.0.0.1:0")
	return s
}

// StateAt takes a directory as it is.
func StateAt(t testing.TB, dir string) *State { return &State{Dir: dir, t: t} }

// Path names a file in the directory.
func (s *State) Path(name string) string { return filepath.Join(s.Dir, name) }

// Run runs "verax COMMAND DIR ARGS...".
func (s *State) Run(command string, args ...string) Result {
	s.t.Helper()
	return Verax(s.t, append([]string{command, s.Dir}, args...)...)
}

// Set changes one setting in verax.env.
func (s *State) Set(name, value string) {
	s.t.Helper()
	path := s.Path("verax.env")
	lines := slices.DeleteFunc(strings.Split(ReadFile(s.t, path), "\n"), func(line string) bool {
		return line == "" || strings.HasPrefix(line, name+"=")
	})
	WriteFile(s.t, path, strings.Join(append(lines, name+"='"+value+"'\n"), "\n"))
}

// SetPolicy replaces the policy document.
func (s *State) SetPolicy(document string) {
	s.t.Helper()
	WriteFile(s.t, s.Path("policy.json"), document)
}

// SetRules replaces the policy with one that holds these rules, each a JSON object.
func (s *State) SetRules(rules ...string) {
	s.t.Helper()
	s.SetRulesUnder("", rules...)
}

// SetRulesUnder is SetRules with more top-level members, each followed by a comma.
func (s *State) SetRulesUnder(members string, rules ...string) {
	s.t.Helper()
	s.SetPolicy(`{"version": 1, "default": "deny", ` + members + `"rules": [` + "\n" + strings.Join(rules, ",\n") + "\n]}\n")
}

// A Downstream is one entry of downstream.json.
type Downstream struct {
	Prefix    string            `json:"prefix"`
	Command   string            `json:"command,omitzero"`
	Args      []string          `json:"args,omitzero"`
	Env       map[string]string `json:"env,omitzero"`
	Trust     string            `json:"trust,omitzero"`
	URL       string            `json:"url,omitzero"`
	TimeoutMs int               `json:"timeoutMs,omitzero"`
}

// SetDownstream replaces the list of tool servers.
func (s *State) SetDownstream(servers ...Downstream) {
	s.t.Helper()
	for i, server := range servers {
		if server.Command != "" && confine.Available() != nil {
			servers[i].Trust = "same-user"
		}
	}
	writeJSON(s.t, s.Path("downstream.json"), servers)
}

// AgentToken returns the token that init made.
func (s *State) AgentToken() string {
	s.t.Helper()
	return strings.TrimSpace(ReadFile(s.t, s.Path("local-issuer/agent.token")))
}

// Token runs "verax token".
func (s *State) Token(subject string, scopes ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.Run("token", "--sub", subject, "--scope", strings.Join(scopes, " ")).Expect(0).Stdout)
}

// A Body is a "verax serve" that is listening.
type Body struct {
	*Process
	Origin string // http://127.0.0.1:PORT
}

// StartServe starts "verax serve" without waiting, for a test that expects it to give up.
func (s *State) StartServe() *Process {
	s.t.Helper()
	return Start(s.t, Command(s.t, "verax", "serve", "--env-file", s.Path("verax.env")))
}

// Serve starts a body and waits until it listens. To restart, Stop or Kill it
// and Serve again: the port will differ, and tokens stay good.
func (s *State) Serve() *Body {
	s.t.Helper()
	return s.StartServe().Listening()
}

// Listening waits until a "verax serve" listens.
func (p *Process) Listening() *Body {
	p.t.Helper()
	return &Body{Process: p, Origin: p.Await(`(?:msg=listening url=|"url":")(http://\S+?)/mcp["\s]`)[1]}
}
