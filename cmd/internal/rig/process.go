package rig

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"verax/checkpoint/must"
)

// A Process is a running program. If the test fails, its stderr is shown.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr string // Files, not pipes: a child that outlives it cannot hold up Wait.
	exited         chan struct{}
}

// A Result is what a program left when it ended.
type Result struct {
	Stdout, Stderr string
	Code           int // -1 if a signal ended it

	t       testing.TB
	command string
}

// Command prepares one of the programs, with an empty home directory and none
// of the developer's own VERAX_ settings.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Program(t, program), args...)
	cmd.Dir = TempDir(t)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "VERAX_") })
	cmd.Env = append(cmd.Env, "HOME="+cmd.Dir, "USERPROFILE="+cmd.Dir, "XDG_DATA_HOME=", "GORACE="+quickRaceExit)
	return cmd
}

// Verax runs the verax command to its end.
func Verax(t testing.TB, args ...string) Result {
	t.Helper()
	return Start(t, Command(t, "verax", args...)).Wait()
}

// Start starts cmd, and kills it if it is still running when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	dir := TempDir(t)
	stdout, err := os.Create(filepath.Join(dir, "stdout"))
	must.Succeed(t, err)
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(dir, "stderr"))
	must.Succeed(t, err)
	defer stderr.Close()

	if cmd.Stdout == nil { // Else it is at a terminal.
		cmd.Stdout, cmd.Stderr = stdout, stderr
	}
	must.Succeed(t, cmd.Start())
	p := &Process{t: t, cmd: cmd, stdout: stdout.Name(), stderr: stderr.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ProcessState says how it went.
		close(p.exited)
	}()
	t.Cleanup(func() {
		stderr := p.Kill().Stderr
		if strings.Contains(stderr, "WARNING: DATA RACE") {
			t.Errorf("%s has a data race", p)
		}
		if t.Failed() && stderr != "" {
			t.Logf("stderr of %s:\n%s", p, stderr)
		}
	})
	return p
}

func (p *Process) String() string {
	return filepath.Base(p.cmd.Path) + " " + strings.Join(p.cmd.Args[1:], " ")
}

// PID returns the program's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stderr returns what the program has written there so far.
func (p *Process) Stderr() string { return ReadFile(p.t, p.stderr) }

// Stdout returns what the program has written there so far.
func (p *Process) Stdout() string { return ReadFile(p.t, p.stdout) }

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Await waits until stderr matches pattern, and returns the match and its groups.
func (p *Process) Await(pattern string) []string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	var match []string
	WaitFor(p.t, p.String()+" to log "+pattern, func() bool {
		exited := p.Exited() // Before reading, so that its last words count.
		match = re.FindStringSubmatch(p.Stderr())
		return match != nil || exited
	})
	if match == nil {
		p.t.Fatalf("%s exited %d without logging %s", p, p.Wait().Code, pattern)
	}
	return match
}

// Wait waits for the program to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	WaitFor(p.t, p.String()+" to exit", p.Exited)
	return Result{
		Stdout: p.Stdout(), Stderr: p.Stderr(), Code: p.cmd.ProcessState.ExitCode(),
		t: p.t, command: p.String(),
	}
}

// Signal sends sig. Windows has none but os.Kill, so there the test is skipped.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	err := p.cmd.Process.Signal(sig)
	if errors.Is(err, errors.ErrUnsupported) {
		p.t.Skipf("this system cannot send %v", sig)
	}
	must.Succeed(p.t, err)
}

// Stop asks the program to end, and requires exit 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Wait().Expect(0)
}

// Kill ends the program with no chance to tidy up.
func (p *Process) Kill() Result {
	p.t.Helper()
	_ = p.cmd.Process.Kill() // It may have ended already.
	return p.Wait()
}

// Expect requires an exit code, and that stderr mentions each of words.
func (r Result) Expect(code int, words ...string) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("%s exited %d, want %d; stdout:\n%s", r.command, r.Code, code, r.Stdout)
	}
	for _, word := range words {
		if !strings.Contains(r.Stderr, word) {
			r.t.Errorf("%s does not mention %q", r.command, word)
		}
	}
	return r
}
