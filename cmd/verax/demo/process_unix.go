//go:build unix

package demo

import (
	"context"
	"syscall"
)

const howFrozen = "frozen with SIGSTOP"

func (p *process) freeze() error { return p.process.Signal(syscall.SIGSTOP) }

func (p *process) thaw(context.Context) error { return p.process.Signal(syscall.SIGCONT) }

// end also reaches a child that is frozen. If it has ended already, wait says how.
func (p *process) end() error {
	_ = p.process.Signal(syscall.SIGTERM)
	_ = p.process.Signal(syscall.SIGCONT)
	return p.wait()
}
