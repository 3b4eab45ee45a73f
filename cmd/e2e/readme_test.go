//go:build e2e && unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// A clone is a copy of the checkout, with the environment of a new user.
type clone struct {
	t   *testing.T
	dir string
	env []string
}

func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	text, err := exec.CommandContext(t.Context(), installed(t, name), args...).Output()
	must.Succeed(t, err)
	return strings.TrimSpace(string(text))
}

func newClone(t *testing.T) *clone {
	t.Helper()
	c, home := &clone{t: t, dir: rig.TempDir(t)}, rig.TempDir(t)
	for name := range strings.SplitSeq(output(t, "git", "-C", "../..", "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		if text, err := os.ReadFile(filepath.Join("../..", name)); err == nil {
			rig.WriteFile(t, filepath.Join(c.dir, name), string(text))
		}
	}
	npmrc, _ := os.ReadFile(output(t, "npm", "config", "get", "userconfig")) // there may be none
	rig.WriteFile(t, home+"/.npmrc", string(npmrc))
	_, port, _ := strings.Cut(rig.FreeAddress(t), ":")
	c.env = rig.Command(t, "verax").Env
	c.env = append(c.env, "HOME="+home, "XDG_CONFIG_HOME=", "MAKEFLAGS=", "PORT="+port, "VERAX_BIND=127.0.0.1:"+port,
		// "make test" builds every test and runs one: the rest run beside this test, not inside it.
		"GOFLAGS=-vet=off -run=^TestEveryCommandShowsAnExample$")
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"} {
		c.env = append(c.env, name+"="+output(t, "go", "env", name))
	}
	return c
}

func (c *clone) command(line string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), "sh", "-c", "exec "+line)
	cmd.Dir, cmd.Env = c.dir, c.env
	return cmd
}

// run has no limit but the test's own, since a first build is slow.
func (c *clone) run(line string) string {
	c.t.Helper()
	said, err := c.command(line).CombinedOutput()
	if err != nil {
		c.t.Fatalf("%s: %v\n%s", line, err, said)
	}
	return string(said)
}

func (c *clone) serve(line string) (*rig.Body, *rig.Client) {
	body := rig.Start(c.t, c.command(line)).Listening()
	return body, body.Client(strings.TrimSpace(rig.ReadFile(c.t, c.dir+"/.state/local-issuer/agent.token")))
}

// approve makes a write that is held, and answers the line's question about it.
func (c *clone) approve(line string, agent *rig.Client) {
	t, path := c.t, c.dir+"/docs/new.txt"
	write := agent.Begin("fs_write_file", `{"path": "`+path+`", "content": "approved"}`)
	rig.WaitFor(t, "the hold", func() bool { return strings.Contains(c.run("bin/verax pending .state"), "fs.write_file") })
	keyboard, terminal, err := pty.Open()
	must.Succeed(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	cmd := c.command(line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	_, err = keyboard.WriteString("approve\n")
	must.Succeed(t, err)
	rig.Start(t, cmd).Wait().Expect(0)
	write.Wait().Allowed()
	if text := rig.ReadFile(t, path); text != "approved" {
		t.Errorf("the approved write left %q", text)
	}
}

// Every line is run as written, but for "sudo", which cmd/acceptance tries with --dry-run.
func TestTheReadmesCommandsRun(t *testing.T) {
	c := newClone(t)
	var body *rig.Body
	var agent *rig.Client
	shown := map[string]string{"make test": "ok  \tverax/cmd/verax", "go run": "denied", "bin/verax log": "fs.write_file"}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(rig.ReadFile(t, "../../README.md"), -1) {
		for line := range strings.SplitSeq(block[1], "\n") {
			t.Log(line)
			switch {
			case strings.HasPrefix(line, "sudo "):
			case strings.HasPrefix(line, "make run"):
				c.run("make build") // so that the wait for the body is not a wait for the compiler
				first, client := c.serve(line)
				client.Call("message_read", `{}`).Allowed()
				c.run("bin/verax status .state")
				first.Signal(syscall.SIGTERM) // make passes it on
				first.Wait()
				must.Succeed(t, os.Rename(c.dir+"/.state", c.dir+"/.state-of-make-run")) // The next section starts afresh.
			case strings.HasPrefix(line, "bin/verax serve"):
				body, agent = c.serve(line)
				body.Await("downstream is up")
				if text := agent.Call("fs_read_text_file", `{"path": "`+c.dir+`/docs/runbook.md"}`).Allowed(); !strings.HasPrefix(text, "# Runbook") {
					t.Errorf("the read gave %.40q", text)
				}
			case strings.HasPrefix(line, "bin/verax approve"):
				c.approve(line, agent)
			default:
				said := c.run(line)
				for prefix, want := range shown {
					if strings.HasPrefix(line, prefix) && !strings.Contains(said, want) {
						t.Errorf("%s does not show %q:\n%s", line, want, said)
					}
				}
			}
		}
	}
	if body == nil {
		t.Fatal("the README starts no body")
	}
	body.Stop()
}
