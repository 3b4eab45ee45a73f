package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"verax/body/config"
)

const anyLoopbackPort = "127.0.0.1:0"

// A process is "verax serve" as a child process, so that it can really be frozen.
type process struct {
	name    string
	dir     config.Dir
	agent   *agent
	process *os.Process // nil while none runs
	wait    func() error
}

// start owes one stop, even if it fails. The child is killed when ctx ends.
func (p *process) start(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.Create(string(p.dir) + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, self, "serve", "--env-file", p.dir.EnvFile())
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(strings.ToUpper(pair), "VERAX_") })
	cmd.Env = append(cmd.Env, "VERAX_BIND="+anyLoopbackPort, "VERAX_HEARTBEAT_EVERY_MS=1000")
	cmd.Stderr, cmd.SysProcAttr = log, dieWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	alive, ended := context.WithCancel(ctx)
	exit := make(chan error, 1)
	go func() { exit <- cmd.Wait(); ended() }()
	p.process, p.wait = cmd.Process, func() error { return <-exit }

	url, err := awaitLogged(alive, log.Name(), `msg=listening url=(\S+)\s`)
	if err != nil {
		return err
	}
	token, err := os.ReadFile(p.dir.AgentToken())
	if err != nil {
		return err
	}
	p.agent = &agent{url: url[0]}
	return p.agent.connect(ctx, strings.TrimSpace(string(token)))
}

func (p *process) stop() (err error) {
	if p.process == nil {
		return nil
	}
	if p.agent != nil && p.agent.client != nil {
		err = p.agent.client.Close()
	}
	if ended := p.end(); ended != nil {
		err = errors.Join(err, fmt.Errorf("%s: %w", p.name, ended))
	}
	p.process, p.agent = nil, nil
	return err
}

// awaitLogged gives the groups of pattern. A server on a port of the system's choosing names it only in its log.
func awaitLogged(ctx context.Context, log, pattern string) ([]string, error) {
	var text []byte
	line := regexp.MustCompile(pattern)
	if err := await(ctx, "a server to listen", func() (_ bool, err error) {
		text, err = os.ReadFile(log)
		return line.Match(text), err
	}); err != nil {
		return nil, fmt.Errorf("%w; it logged:\n%s", err, text)
	}
	return line.FindStringSubmatch(string(text))[1:], nil
}
