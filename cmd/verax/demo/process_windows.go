package demo

import "context"

const howFrozen = "stopped, since Windows has no signal that freezes a process"

func (p *process) freeze() error { return p.stop() }

func (p *process) thaw(ctx context.Context) error { return p.start(ctx) }

// end kills, since no signal asks a child to stop here. A ledger is made to survive that.
func (p *process) end() error {
	if p.process.Kill() != nil {
		return p.wait()
	}
	_ = p.wait() // it only says that the child was killed
	return nil
}
