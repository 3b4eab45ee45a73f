package gate

import (
	"context"
	"time"
	"uuid"

	"verax/body/auth"
	"verax/ledger"
	"verax/ledger/record"
)

// A Call is what an authenticated caller asks for.
type Call struct {
	Caller *auth.Caller
	// Name is the tool's real name, or what was asked for if there is no such tool.
	Name string
	// Tool is nil if there is no such tool.
	Tool Tool
	// Arguments are well-formed JSON as it was sent, or empty.
	Arguments []byte
	// Flaw refuses the call for something that only its transport could see.
	Flaw *Refusal
	// Running is the context of the tool's run, where that should outlast the caller's presence.
	Running context.Context
}

// An Answer rests on a decision that is on disk.
type Answer struct {
	Ref     uuid.UUID
	Verdict record.Verdict
	Refusal Refusal // unless allowed
	Effect  Effect  // if allowed
}

// Call takes one call through the gate. ctx lasts while the caller is there: nothing
// is admitted for one who has gone. After an error the tool has not run, unless
// the ledger has failed since.
func (g *Gate) Call(ctx context.Context, call Call) (Answer, error) {
	r := newRequest(call)
	var patience <-chan time.Time
	for {
		a, err := g.admit(ctx, r)
		switch {
		case err != nil:
			return Answer{}, err
		case a.permit != nil:
			if call.Running != nil {
				ctx = call.Running
			}
			a.Effect, err = g.run(ctx, a.permit)
			return a.Answer, err
		case a.changed == nil:
			return a.Answer, nil
		}
		if a.opened != nil && g.options.OnHold != nil {
			g.options.OnHold(*a.opened)
		}
		// A held call gives up in time for the client to hear why. One that waits
		// for a run under its _ref has that run's own limit.
		var giveUp <-chan time.Time
		var draining <-chan struct{}
		if a.Verdict == record.Defer {
			if patience == nil {
				patience = time.After(g.options.HoldWait)
			}
			giveUp, draining = patience, g.draining
		}
		select {
		case <-a.changed:
			r.waited = true
		case <-giveUp:
			return a.Answer, nil
		case <-draining:
			return a.Answer, nil
		case <-ctx.Done():
			return Answer{}, ctx.Err()
		}
	}
}

// run owes the allow its one row, whatever becomes of the caller or the tool.
func (g *Gate) run(ctx context.Context, permit *Permit) (Effect, error) {
	if permit.request.hold != nil {
		// Damage must not be able to hand a spent approval back.
		if _, err := g.ledger.Checkpoint(); err != nil {
			return Effect{}, err
		}
	}
	if g.haltedSince(permit) {
		return g.finish(permit, Settled(Effect{Outcome: record.NotRun, Problem: "The gateway was halted just before the call would have run. It did not run; ask the operator."}))
	}
	effect, err := g.finish(permit, g.runTool(ctx, permit))
	if err != nil && g.ledger.Err() == nil {
		// The settlement failed, and took its writes with it.
		g.options.Log.Error("a built-in tool failed", "tool", permit.request.Name, "ref", permit.Ref(), "err", err)
		return g.finish(permit, Settled(Effect{Outcome: record.Failed, Problem: "The tool could not read its data. Nothing was changed."}))
	}
	return effect, err
}

func (g *Gate) runTool(ctx context.Context, permit *Permit) (settle Settlement) {
	defer func() {
		if cause := recover(); cause != nil {
			g.options.Log.Error("a tool panicked", "tool", permit.request.Name, "ref", permit.Ref(), "cause", cause)
			settle = Settled(Effect{Outcome: record.Unknown, Problem: "The gateway failed during the call. It may have run; check before repeating it."})
		}
	}()
	return permit.request.Tool.Run(ctx, permit)
}

func (g *Gate) finish(permit *Permit, settle Settlement) (effect Effect, err error) {
	err = g.ledger.Update(context.Background(), func(tx *ledger.Tx) (err error) {
		if effect, err = settle(tx); err != nil {
			return err
		}
		if _, err = tx.Append(ledger.Row{Allow: permit.allow, Outcome: effect.Outcome, Result: effect.sum()}); err != nil {
			return err
		}
		g.settleRef(tx, permit.request, effect)
		return nil
	})
	return effect, err
}
