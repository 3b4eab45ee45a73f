package watchtower

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"verax/watcher"
	"verax/watcher/watchtower/fleet"
	"verax/watcher/watchtower/status"
	"verax/watcher/watchtower/store"
)

// An Action is something that an operator can ask for.
type Action string

// Enroll takes a Roster, List takes nothing, and the others take an Origin.
const (
	Enroll      Action = "enroll"
	Retire      Action = "retire"
	Mute        Action = "mute"
	Acknowledge Action = "ack"
	Show        Action = "show"
	List        Action = "list"
)

// A Request is one action of an operator's.
type Request struct {
	Action Action      `json:"action"`
	Origin string      `json:"origin,omitempty"`
	ForMs  int64       `json:"forMs,omitzero"`
	Roster []Enrolment `json:"roster,omitempty"`
}

// A Reply has the Body for Show, the Rows for List, and Watching for both.
type Reply struct {
	Body *fleet.Body  `json:"body,omitzero"`
	Rows []status.Row `json:"rows,omitempty"`
	// Watching is whether any replica keeps the watch clock going. If none does, the rest is stale.
	Watching bool `json:"watching,omitzero"`
}

type operator struct {
	store store.Store
	name  string
	// shared is whether a tower could have the store open as well.
	shared bool
	// early is that of the tower in this process, if there is one.
	early chan<- struct{}
}

func (o operator) do(ctx context.Context, r Request) (reply Reply, err error) {
	now, err := readClock(ctx, o.store)
	if err != nil {
		return reply, err
	}
	switch r.Action {
	case List:
		bodies, err := o.store.Bodies(ctx)
		return Reply{Rows: status.Rows(bodies), Watching: o.watching(ctx, now)}, err
	case Enroll:
		return reply, o.enroll(ctx, r.Roster, now)
	}
	body, err := o.store.Body(ctx, r.Origin)
	switch {
	case err != nil:
		return reply, err
	case body == nil:
		return reply, fmt.Errorf(`%s is not enrolled: "verax-watchtower status" lists the origins`, r.Origin)
	case r.Action == Show:
		return Reply{Body: body, Watching: o.watching(ctx, now)}, nil
	}
	return reply, o.change(ctx, r.Origin, func(body *fleet.Body) error {
		switch {
		case body.Retired:
			return fmt.Errorf("%s is retired: enroll it to watch it again", r.Origin)
		case r.Action == Retire:
			return body.Retire(o.name, now)
		case r.Action == Mute:
			body.Mute(time.Duration(r.ForMs)*time.Millisecond, o.name, now)
			return nil
		case r.Action == Acknowledge:
			return body.Acknowledge(o.name, now)
		}
		return fmt.Errorf("this watchtower does not know the action %q", r.Action)
	})
}

func (o operator) change(ctx context.Context, origin string, fn func(*fleet.Body) error) error {
	var refusal error
	err := o.store.Update(ctx, origin, func(body *fleet.Body) bool {
		refusal = fn(body)
		return refusal == nil
	})
	return cmp.Or(err, refusal)
}

// enroll tries every line on a copy first, so that a bad one leaves the store as it was.
func (o operator) enroll(ctx context.Context, roster []Enrolment, now watcher.Instant) error {
	for _, e := range roster {
		var trial fleet.Body
		if body, err := o.store.Body(ctx, e.Key.Name); err != nil {
			return err
		} else if body != nil {
			trial = *body
		}
		if err := trial.Enroll(e.Key, e.Labels, now); err != nil {
			return e.blame(err)
		}
	}
	err := each(ctx, roster, func(e Enrolment) error {
		return o.change(ctx, e.Key.Name, func(body *fleet.Body) error { return body.Enroll(e.Key, e.Labels, now) })
	})
	if err != nil {
		return fmt.Errorf("some bodies may not be enrolled, so run this again: %w", err)
	}
	return nil
}

// watching waits to see the watch clock move.
func (o operator) watching(ctx context.Context, start watcher.Instant) bool {
	select {
	case o.early <- struct{}{}:
	default:
	}
	for began := time.Now(); o.shared && time.Since(began) < 2*moment; time.Sleep(min(time.Since(began)+time.Millisecond, tickEvery/4)) {
		if steady, err := o.store.Clock(ctx); err == nil && steady > start.Steady {
			return true
		}
	}
	return false
}
