package deploy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/body"
	"verax/body/config"
	"verax/checkpoint"
	"verax/checkpoint/durable"
)

const (
	commandPatience = 5 * time.Minute
	bodyPatience    = time.Minute
)

// An Executor applies one plan.
type Executor struct {
	Layout Layout
	// Report is told of each step before it is taken.
	Report func(text string)

	began time.Time
	undos []func() error
	// asides hold what was replaced or removed, until the whole plan has succeeded.
	asides []string
}

// Apply takes the plan's steps. If one fails or ctx ends, it undoes them, last to first.
// A step that has begun is left to finish, so that it is known what to undo.
func (e *Executor) Apply(ctx context.Context, plan Plan) error {
	if err := plan.Blocked(""); err != nil {
		return err
	}
	defer usualUmask()()
	e.began = time.Now()
	for _, step := range plan.Steps {
		err := context.Cause(ctx)
		if err == nil {
			e.Report(step.Text)
			err = e.take(ctx, step, plan.Invoker)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("%s: %w", step.Text, err), e.undo())
		}
	}
	var left error
	for _, path := range e.asides {
		left = errors.Join(left, os.RemoveAll(path))
	}
	return left
}

func (e *Executor) onUndo(undo func() error) { e.undos = append(e.undos, undo) }

func (e *Executor) undo() (err error) {
	for _, undo := range slices.Backward(e.undos) {
		err = errors.Join(err, undo())
	}
	if err != nil {
		return errors.Join(errors.New("not everything could be undone"), err)
	}
	return errors.New("every step has been undone")
}

func (e *Executor) take(ctx context.Context, s Step, who *Invoker) error {
	switch s.Kind {
	case MakeDir:
		return e.makeDir(s)
	case WriteFile, CopyProgram:
		return e.writeFile(s)
	case MakeLink:
		return e.makeLink(s)
	case Own:
		return e.own(s)
	case Move:
		return e.move(s.Source, s.Path)
	case Remove:
		return e.move(s.Path, e.aside(s.Path))
	case Protect:
		return e.protect(s)
	case Run:
		return e.run(context.WithoutCancel(ctx), s)
	case MakeState:
		return e.makeState(s)
	case AwaitBody:
		return e.awaitBody(ctx, s)
	case GiveToken:
		return e.giveToken(ctx, who)
	}
	return fmt.Errorf("%q is no kind of step", s.Kind)
}

func (e *Executor) run(ctx context.Context, s Step) error {
	_, err := runCommand(ctx, s.Command)
	if err == nil || s.Lingers {
		e.onUndo(func() error { _, err := runCommand(ctx, s.Undo); return err })
	}
	if s.MayFail {
		return nil
	}
	return err
}

func runCommand(ctx context.Context, words []string) (string, error) {
	if len(words) == 0 {
		return "", nil
	}
	program := words[0]
	if !filepath.IsAbs(program) {
		var err error
		if program, err = findTool(program); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, commandPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, words[1:]...)
	isolate(cmd)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(words, " "), err, strings.Join(strings.Fields(string(out)), " "))
	}
	return string(out), err
}

func (e *Executor) makeState(s Step) error {
	address, err := net.ResolveTCPAddr("tcp", s.Address)
	if err != nil {
		return err
	}
	if err := e.makeParents(s.Path); err != nil {
		return err
	}
	dir := config.Dir(s.Path)
	found, err := os.ReadDir(s.Path)
	if len(found) > 0 {
		return fmt.Errorf("%s is not empty; move it away", s.Path)
	}
	existed := err == nil
	if err := body.InitLocal(dir, address.Port); err != nil {
		return err
	}
	e.onUndo(func() error {
		if err := os.RemoveAll(s.Path); err != nil || !existed {
			return err
		}
		return os.Mkdir(s.Path, 0o700)
	})
	return os.Remove(dir.AgentToken()) // the agent gets its own, elsewhere
}

// awaitBody also waits for a new heartbeat, so that a watchdog started next has no silence to find.
func (e *Executor) awaitBody(ctx context.Context, s Step) error {
	ctx, cancel := context.WithTimeoutCause(ctx, bodyPatience, fmt.Errorf("no answer or no heartbeat in %s", bodyPatience))
	defer cancel()
	for {
		if info, err := os.Lstat(config.Dir(s.Path).Heartbeat()); err == nil && info.ModTime().After(e.began) {
			if conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Address); err == nil {
				return conn.Close()
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// VerifierKey gives the installed body's key, as a watchtower enrolls it.
func VerifierKey(l Layout) (checkpoint.VerifierKey, error) {
	text, err := durable.Read(vfs.Default, config.Dir(l.State).VerifierKey())
	if err != nil {
		return checkpoint.VerifierKey{}, err
	}
	return checkpoint.ParseVerifierKey(string(text))
}
