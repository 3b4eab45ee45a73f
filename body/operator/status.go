package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"verax/body/gate"
	"verax/ledger"
	"verax/ledger/record"
	"verax/watcher/pause"
)

// A State is the first thing to know about a body.
type State string

// The states, each of which hides those before it.
const (
	Running State = "running"
	DiskLow State = "disk-low"
	Halted  State = "halted"
	Silent  State = "silent"
	Frozen  State = "frozen"
	Stopped State = "stopped"
)

// Away reports whether a body in this state does not answer.
func (s State) Away() bool { return s == Frozen || s == Stopped }

// Status is how a body stands.
type Status struct {
	State      State       `json:"state"`
	Origin     string      `json:"origin"`
	Entries    int64       `json:"entries"`
	PolicyHash record.Hash `json:"policyHash,omitzero"`
	// DiskLow is known only of a body that answers.
	DiskLow bool       `json:"diskLow"`
	Halted  bool       `json:"halted"`
	Halt    *gate.Halt `json:"halt"`
	// Orders lie in the pause directory, and the body has not recorded them yet.
	Orders []Order `json:"orders"`
	// Waiting and Approved count the open holds.
	Waiting  int `json:"waiting"`
	Approved int `json:"approved"`
	// Servers are the tool servers that need attention, known only of a body that answers.
	Servers []Server `json:"servers"`
	// Page is the address of the operator's page, while it is served.
	Page string `json:"page,omitzero"`
	Life
}

// An Order is a request for a halt that lies in the pause directory.
type Order struct {
	ID     string `json:"id"`
	By     string `json:"by"`
	AtMs   int64  `json:"atMs,omitzero"`
	Reason string `json:"reason"`
}

// Status passes through the sequencer, so a body with a stuck disk does not answer it.
func (s *Service) Status(ctx context.Context, _ record.Actor, _ None) (Status, error) {
	halt, err := s.Gate.Halted(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		State: Running, Origin: s.Ledger.Origin(), PolicyHash: s.Gate.PolicyHash(),
		DiskLow: s.Gate.DiskLow(), Halted: halt != nil, Halt: halt, Page: s.pageAddress(),
	}
	status.Servers = slices.DeleteFunc(s.Catalog.Servers(), func(server Server) bool { return !server.NeedsAttention() })
	if status.Halted {
		status.State = Halted
	} else if status.DiskLow {
		status.State = DiskLow
	}
	status.Waiting, status.Approved, err = s.Gate.CountHolds(ctx)
	view := s.Ledger.View()
	status.Entries = view.Size()
	err = errors.Join(err, status.readLife(s.Ledger.Site(), view, s.Ledger.Now()))
	return status, err
}

func (s *Status) countStoredHolds(view *ledger.View, now time.Time) error {
	holds, err := gate.OpenHolds(view, now)
	for _, hold := range holds {
		if hold.State == gate.Waiting {
			s.Waiting++
		} else {
			s.Approved++
		}
	}
	return err
}

// Status asks the body, and reads its files if it does not answer.
func (c Client) Status(ctx context.Context) (Status, error) {
	status, err := askStatus.Call(ctx, c, None{})
	away, ok := errors.AsType[*AwayError](err)
	if !ok {
		return status, err
	}
	// Orders first: one that leaves the directory meanwhile is in the ledger by then.
	found := pause.Read(c.Dir.Pause())
	return fromFiles(c, func(view *ledger.View) (Status, error) { return c.storedStatus(away.State, found, view) })
}

func (c Client) storedStatus(state State, found []pause.Found, view *ledger.View) (Status, error) {
	genesis, err := view.Genesis()
	if err != nil {
		return Status{}, err
	}
	halt, haltErr := gate.ReadHalt(view)
	recorded, ordersErr := gate.RecentOrders(view)
	policyHash, policyErr := lastPolicy(view)
	status := Status{State: state, Origin: genesis.Origin, Entries: view.Size(), PolicyHash: policyHash, Halt: halt}
	for _, f := range found {
		if !halt.Has(f.ID) && !slices.Contains(recorded, f.ID) {
			status.Orders = append(status.Orders, Order{f.ID, f.Owner, f.Order.AtMs, f.Order.Reason})
		}
	}
	status.Halted = halt != nil || len(status.Orders) > 0
	countErr := status.countStoredHolds(view, time.Now())
	lifeErr := status.readLife(ledger.At(string(c.Dir)), view, time.Now())
	return status, errors.Join(haltErr, ordersErr, policyErr, countErr, lifeErr)
}

// lastPolicy gives zero for a body that has never started.
func lastPolicy(view *ledger.View) (record.Hash, error) {
	for index, err := range view.Controls(&record.Policy{}, view.Size()) {
		if err != nil {
			return record.Hash{}, err
		}
		_, entry, err := view.Entry(index)
		if err != nil {
			return record.Hash{}, err
		}
		if policy, ok := record.ActionOf[*record.Policy](entry); ok {
			return record.SumJSON(policy.Document)
		}
		return record.Hash{}, fmt.Errorf("%w: entry %d is not the policy that the index names", ledger.ErrDamaged, index)
	}
	return record.Hash{}, nil
}
