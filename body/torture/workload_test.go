package torture

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"uuid"

	"golang.org/x/mod/sumdb/tlog"

	"verax/body/auth"
	"verax/body/gate"
	"verax/checkpoint"
	"verax/checkpoint/durable"
	"verax/ledger/record"
	"verax/policy"
	"verax/watcher/pause"
)

var operator = record.Actor{By: "operator", Via: "test"}

// workload has agents and an operator at work together. Each step notes what it was told.
func workload(b *body) error {
	actors := [][]func() error{
		{b.echo, b.refused, b.echo, b.echo, b.refused, b.echo},
		{b.remember, b.once, b.remember, b.once},
		{b.approved, b.beat, b.approved},
		{b.reload, b.beat, b.once, b.reload},
	}
	// The second round meets a halt, and the third follows the resume.
	return together(actors, append(actors[:2:2], []func() error{b.echo, b.haltAndResume}), actors[1:3])
}

func together(rounds ...[][]func() error) (err error) {
	for _, actors := range rounds {
		done := make(chan error)
		for _, steps := range actors {
			go func() {
				var err error
				for _, step := range steps {
					err = errors.Join(err, step())
				}
				done <- err
			}()
		}
		for range actors {
			err = errors.Join(err, <-done)
		}
	}
	return err
}

func (b *body) call(tool, arguments string) (gate.Answer, error) {
	caller := &auth.Caller{Subject: "agent", Tenant: record.Sum(nil).String(), TokenID: "token", Expires: time.Unix(1<<40, 0)}
	answer, err := b.gate.Call(context.Background(), gate.Call{Caller: caller, Name: tool, Tool: b.tools[tool], Arguments: []byte(arguments)})
	if err == nil {
		b.note(func(later *body) error { return later.recorded(answer.Ref, answer.Verdict, answer.Effect.Outcome) })
	}
	return answer, err
}

// recorded wants a decision, and for an allow a row: one with the outcome, if that is known.
func (b *body) recorded(ref uuid.UUID, verdict record.Verdict, outcome record.Outcome) error {
	view := b.ledger.View()
	position, found, err := view.Find(ref)
	if !found {
		return errors.Join(err, fmt.Errorf("the %s %s is lost", verdict, ref))
	}
	if _, entry, err := view.Entry(position.Decision); err != nil || entry.Decision.Verdict != verdict {
		return errors.Join(err, fmt.Errorf("%s is no longer a %s", ref, verdict))
	} else if verdict != record.Allow {
		return nil
	}
	_, entry, err := view.Entry(position.Effects)
	if entry.Effects == nil || !slices.ContainsFunc(entry.Effects.Rows, func(row record.Row) bool {
		return row.Ref == ref && (outcome == "" || row.Outcome == outcome)
	}) {
		return errors.Join(err, fmt.Errorf("the row %q of %s is lost", outcome, ref))
	}
	return nil
}

func (*body) Schema() *policy.Schema { return nil }

// Run makes a body its own outside tool. No two calls of the workload have the same arguments.
func (b *body) Run(_ context.Context, permit *gate.Permit) gate.Settlement {
	ref, arguments := permit.Ref(), string(permit.Arguments())
	b.mu.Lock()
	b.runs[arguments]++
	runs := b.runs[arguments]
	b.mu.Unlock()
	b.note(func(later *body) (err error) {
		// Ask again for what must run only once.
		if id, isOnce := strings.CutPrefix(arguments, `{"once":`); isOnce {
			_, err = later.call("echo", `{"_ref":`+strings.TrimSuffix(id, "}")+`,"once":`+id)
		} else if strings.HasPrefix(arguments, `{"held":`) {
			_, err = later.call("held", arguments)
		}
		if runs+later.runs[arguments] > 1 {
			return fmt.Errorf("%.60s ran twice", arguments)
		}
		return errors.Join(err, later.recorded(ref, record.Allow, ""))
	})
	return gate.Settled(gate.Effect{Outcome: record.OK, Result: []byte(`{}`)})
}

func bulk() string { return strings.Repeat(rand.Text(), 400) }

func (b *body) echo() error {
	_, err := b.call("echo", fmt.Sprintf(`{"text":%q}`, bulk()))
	return err
}

func (b *body) refused() error {
	_, err := b.call("unlisted", `{}`)
	return err
}

func (b *body) once() error {
	arguments := fmt.Sprintf(`{"_ref":%q,"once":%[1]q}`, rand.Text())
	_, first := b.call("echo", arguments)
	_, second := b.call("echo", arguments)
	return errors.Join(first, second)
}

func (b *body) remember() error {
	id, text := rand.Text(), bulk()
	answer, err := b.call("memory.put", fmt.Sprintf(`{"id":%q,"body":%q,"source":{},"validUntilMs":9000000000000}`, id, text))
	if err != nil || answer.Refusal.Reason == gate.ReasonHalted || answer.Effect.Outcome == record.NotRun {
		return err
	}
	b.note(func(later *body) error {
		answer, err := later.call("memory.get", fmt.Sprintf(`{"id":%q}`, id))
		if !bytes.Contains(answer.Effect.Result, []byte(text)) {
			return errors.Join(err, fmt.Errorf("memory item %s is lost: %s", id, answer.Refusal.Reason))
		}
		return nil
	})
	return nil
}

func (b *body) approved() error {
	arguments := fmt.Sprintf(`{"held":%q}`, rand.Text())
	held, err := b.call("held", arguments)
	if err != nil {
		return err
	}
	if err := b.acknowledged(&record.Approve{}, func() error { return b.gate.Approve(context.Background(), operator, held.Ref) }); err != nil {
		return err
	}
	answer, err := b.call("held", arguments)
	if err == nil && answer.Effect.Outcome != record.OK {
		err = fmt.Errorf("an approved call was answered %+v", answer)
	}
	return err
}

func (b *body) reload() error {
	return b.acknowledged(&record.Policy{}, func() error { return b.gate.SetPolicy(operator, b.gate.Policy()) })
}

func (b *body) beat() error { return b.pulse.Beat(context.Background()) }

// acknowledged does an operator's action, whose entry must then stay where it is.
func (b *body) acknowledged(action record.Action, do func() error) error {
	if err := do(); err != nil {
		return err
	}
	view := b.ledger.View()
	for index, err := range view.Controls(action, view.Size()) {
		stored, _, entryErr := view.Entry(index)
		if err := errors.Join(err, entryErr); err != nil {
			return err
		}
		b.note(func(later *body) error {
			if now, _, err := later.ledger.View().Entry(index); !bytes.Equal(now.Signed, stored.Signed) {
				return errors.Join(err, fmt.Errorf("the %s at %d is lost", action.Name(), index))
			}
			return nil
		})
		return nil
	}
	return fmt.Errorf("a %s left no entry", action.Name())
}

func (b *body) haltAndResume() error {
	ctx, order := context.Background(), pause.Order{ID: uuid.New(), Reason: "test"}
	if err := b.gate.Halt(ctx, operator, order); err != nil {
		return err
	}
	inForce := func(later *body) bool {
		return slices.ContainsFunc(later.halt.Causes, func(c gate.Cause) bool { return c.Order == order.ID.String() })
	}
	b.note(func(later *body) error {
		if inForce(later) {
			return nil
		}
		// This is the workload's only halt, and a later body lifts only what was in force.
		for _, err := range later.ledger.View().Controls(&record.Resume{}, later.ledger.View().Size()) {
			return err
		}
		return errors.New("a halt is lost")
	})
	halt, err := b.gate.Halted(ctx)
	if err = errors.Join(err, b.echo(), b.beat()); err != nil {
		return err
	}
	if err := b.resume(halt); err != nil {
		return err
	}
	b.note(func(later *body) error {
		if inForce(later) {
			return errors.New("a resume is lost")
		}
		return nil
	})
	return nil
}

func (b *body) resume(halt *gate.Halt) error {
	_, err := b.gate.Resume(context.Background(), operator, []int64{halt.Causes[0].Index})
	return err
}

// watch reads each head and beat the moment that a watcher could.
func (b *body) watch(path string) {
	if path != b.dir.Checkpoint() && path != b.dir.Heartbeat() {
		return
	}
	file, err := durable.Read(b.disk.MemFS, path)
	key := b.keys.Checkpoint.Public()
	b.note(func(later *body) error {
		if path == later.dir.Checkpoint() {
			head, openErr := checkpoint.OpenHead(file, key)
			return errors.Join(err, openErr, later.continues(head))
		}
		beat, openErr := checkpoint.OpenHeartbeat(file, key)
		if openErr != nil {
			return errors.Join(err, openErr)
		}
		if later.firstBeat <= beat.Sequence {
			return fmt.Errorf("beat %d follows beat %d", later.firstBeat, beat.Sequence)
		}
		return later.continues(beat.Head)
	})
	if path == b.dir.Heartbeat() && b.firstBeat == 0 {
		if beat, err := checkpoint.OpenHeartbeat(file, key); err == nil {
			b.firstBeat = beat.Sequence
		}
	}
}

func (b *body) continues(head checkpoint.Head) error {
	if root, err := tlog.TreeHash(head.Size, b.ledger.View()); err != nil || root != head.Root {
		return errors.Join(err, fmt.Errorf("the published head of size %d is contradicted", head.Size))
	}
	return nil
}
