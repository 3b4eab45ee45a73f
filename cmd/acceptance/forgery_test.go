//go:build unix

package acceptance

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"verax/body/auth"
	"verax/body/config"
	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
	"verax/policy/rawjson"
)

const forgedLine = "FORGED allow web.write ok"

// forgery is text that tries to start a line of its own. Its tag tells where it was put in.
func forgery(tag string) string {
	return tag + "\x1b[2K\x1b]0;x\a\u009b1A\b\x7f\u202e\u2066\u0085\v\r" + forgedLine + "\u2028" + forgedLine + "\n" + forgedLine + "\n."
}

func quotedForgery(tag string) string { return string(rawjson.AppendString(nil, forgery(tag))) }

// requireUnforged also requires each tag, since output that shows nothing forges nothing.
func requireUnforged(t *testing.T, what, output string, tags ...string) {
	t.Helper()
	obeyed := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }
	for line := range strings.SplitSeq(output, "\n") {
		if !utf8.ValidString(line) || strings.ContainsFunc(line, obeyed) || strings.HasPrefix(strings.TrimSpace(line), "FORGED") {
			t.Errorf("%s prints the line %q", what, line)
		}
	}
	for _, tag := range tags {
		if !strings.Contains(output, tag) {
			t.Errorf("%s does not show %s:\n%.2000q", what, tag, output)
		}
	}
}

// requireUnforgedForms runs a command as text and with --json.
func requireUnforgedForms(t *testing.T, run func(string, ...string) rig.Result, args []string, tags ...string) {
	t.Helper()
	text, asJSON := run(args[0], args[1:]...), run(args[0], append(args[1:], "--json")...)
	what := fmt.Sprintf("%q", args)
	requireUnforged(t, what, text.Stdout+text.Stderr, tags...)
	requireUnforged(t, what+" --json", asJSON.Stdout+asJSON.Stderr, tags...)
	if text.Code == 2 || asJSON.Code == 2 || text.Stdout+text.Stderr == "" {
		t.Errorf("%s did not run: %s", what, text.Stderr+asJSON.Stderr)
	}
	for line := range strings.Lines(asJSON.Stdout) {
		if !jsontext.Value(line).IsValid() {
			t.Errorf("%s --json prints the line %q", what, line)
		}
	}
}

// forgerToken has a subject that "verax token" refuses, as another issuer might write it.
func forgerToken(t *testing.T, s *rig.State) string {
	t.Helper()
	settings, err := config.Load(nil, s.Path("verax.env"))
	must.Succeed(t, err)
	issuer := auth.LocalIssuer{Name: settings.Issuer, KeyPEM: []byte(rig.ReadFile(t, s.Path("local-issuer/key.pem")))}
	token, err := issuer.Mint(auth.Grant{Subject: forgery("SUBJECT"), Scopes: []string{"verax:read"}, Audience: settings.Audiences[0], TTL: time.Hour})
	must.Succeed(t, err)
	return token
}

func TestNobodysTextCanForgeALine(t *testing.T) {
	t.Parallel()
	tower, tools := rig.NewWatchtower(t), rig.NewToolServer(t, "echo", "write")
	tools.OnCall(func(context.Context, rig.ToolCall) error { return errors.New(forgery("FAILURE")) })
	g := newGuarded(t, beatingFast, func(s *rig.State) {
		child := tools.Stdio("web")
		child.Command, child.Args = "sh", append([]string{"-c", `printf '%s\n' "$0" >&2; exec "$@"`, forgery("STDERR"), child.Command}, child.Args...)
		s.SetDownstream(child)
		s.SetRules(echoRule, `{"id": "send", "tool": "message.send"}`,
			`{"id": "write", "tool": "web.write", "mode": "approve", "text": `+quotedForgery("RULE")+`}`)
		refused := tower.Operate("enroll", s.VerifierKey(), "--label", "team="+forgery("LABEL"))
		requireUnforged(t, "enroll", refused.Stdout+refused.Stderr, "not plain text")
		tower.Operate("enroll", s.VerifierKey(), "--label", "team=LABEL\u202e\u2028"+forgedLine).Expect(0)
		tower.Serve(longLimit)
		s.SetWatchers(tower.Watcher())
	})
	verax := func(args []string, tags ...string) { requireUnforgedForms(t, g.state.Run, args, tags...) }
	watchdog, witness := g.state.Watchdog(lenient), g.state.Witness()

	agent := g.body.Client(forgerToken(t, g.state))
	arguments := `{"text":` + quotedForgery("ARGUMENT") + `,"value":{` + quotedForgery("KEY") + `:1}}`
	refused := agent.Call(forgery("TOOL"), arguments).Denied("no-rule")
	failed := agent.Call("web.echo", arguments)
	requireShown(t, failed.Body, "FAILURE")
	held := agent.Call("web.write", arguments).Deferred()
	agent.Call("message.send", `{"to":"a@b.test","text":`+quotedForgery("MAIL")+`}`).Allowed()

	verax([]string{"pending"}, "SUBJECT")
	verax([]string{"explain", refused}, "SUBJECT", "TOOL", "ARGUMENT", "KEY")
	verax([]string{"explain", failed.Ref}, "SUBJECT", "ARGUMENT")
	verax([]string{"explain", held}, "RULE", "ARGUMENT")
	verax([]string{"explain", forgery("REF")}, "REF")
	verax([]string{"outbox"}, "SUBJECT")
	verax([]string{"outbox", "--sub", forgery("SUBJECT")}, "MAIL")
	verax([]string{"inbox", "--sub", forgery("SUBJECT"), "--put", forgery("LETTER")})
	verax([]string{"inbox", "--sub", forgery("SUBJECT")}, "LETTER")
	policyCheck := func(command string, args ...string) rig.Result {
		return rig.Verax(t, append([]string{"policy", command, g.state.Dir}, args...)...)
	}
	requireUnforgedForms(t, policyCheck, []string{"check", "--tool", "web.write", "--args", arguments}, "approval-required")
	requireUnforgedForms(t, policyCheck, []string{"check", "--tool", forgery("TOOL")}, "no-rule")
	atTerminal := func(args []string, typed string, tags ...string) {
		term := g.state.AtTerminal(args[0], args[1:]...)
		term.Await(rig.Question)
		term.Type(typed)
		requireUnforged(t, args[0], strings.ReplaceAll(term.Wait().Stdout, "\r\n", "\n"), tags...)
	}
	atTerminal([]string{"approve", held}, "y", "SUBJECT", "RULE", "ARGUMENT", "KEY")

	verax([]string{"halt", "--reason", forgery("HALT")})
	rig.WriteFile(t, g.state.Path("pause/"+forgery("FILE")), forgery("ORDER"))
	agent.Call(forgery("TOOL"), arguments).Denied("halted")
	rig.WaitFor(t, "the pause file to be taken", func() bool { return len(g.orders(t)) == 0 })
	verax([]string{"status"}, "HALT", "FILE")
	atTerminal([]string{"resume"}, "n", "HALT", "FILE")
	verax([]string{"revoke", forgery("TOKENID")}, "TOKENID")

	rig.WaitFor(t, "the watchtower to hear of the halt", func() bool { return strings.Contains(tower.Operate("status", "--json").Stdout, "HALT") })
	requireUnforgedForms(t, tower.Operate, []string{"status"}, "HALT")
	requireUnforgedForms(t, tower.Operate, []string{"report", g.state.Origin()}, "HALT", "LABEL")

	g.body.Stop()
	verax([]string{"log"}, "SUBJECT", "TOOL")
	requireShown(t, g.state.Run("log").Stdout, "HALT", "FILE", "TOKENID")
	verax([]string{"status"}, "HALT")
	verax([]string{"verify"})
	verax([]string{"keys"})
	bundle := filepath.Join(rig.TempDir(t), forgery("BUNDLE"))
	exported := g.state.Run("export", "--with-arguments", "--out", bundle).Expect(0)
	requireUnforged(t, "export", exported.Stdout+exported.Stderr, "BUNDLE")
	onBundle := func(command string, args ...string) rig.Result {
		return rig.Verax(t, append([]string{command, bundle}, args...)...)
	}
	requireUnforgedForms(t, onBundle, []string{"log"}, "SUBJECT", "TOOL")
	requireUnforgedForms(t, onBundle, []string{"explain", refused}, "ARGUMENT")
	requireUnforgedForms(t, onBundle, []string{"verify"})
	rig.WriteFile(t, filepath.Join(bundle, "entries.jsonl"), `{`+quotedForgery("KEY")+`:[}`+"\n")
	requireUnforgedForms(t, onBundle, []string{"verify"}, "entries.jsonl")
	requireUnforged(t, "serve", g.body.Stdout()+g.body.Stderr(), "STDERR")
	for _, p := range []*rig.Process{watchdog, witness, tower.Process} {
		result := p.Kill()
		requireUnforged(t, p.String(), result.Stdout+result.Stderr)
	}
	g.state.SetRules(`{"id": "a", "tool": "b", ` + quotedForgery("KEY") + `: 1}`)
	requireUnforgedForms(t, policyCheck, []string{"check"}, "KEY")
	lost := rig.Start(t, rig.Command(t, "verax-watchdog", g.state.Path(forgery("PATH")), "--once")).Wait()
	requireUnforged(t, "verax-watchdog", lost.Stdout+lost.Stderr, "PATH")
}
