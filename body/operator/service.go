// Package operator holds what a local operator can do to a running body: the
// actions, the control socket that leads to them, and the client of that socket.
//
// No token leads here. Whoever calls a Service has already established the actor.
package operator

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"verax/body/auth"
	"verax/body/gate"
	"verax/ledger"
	"verax/ledger/record"
	"verax/watcher/pause"
)

// A Service is the operator's actions. Those that the control socket offers have one shape, that of a Method.
type Service struct {
	Ledger  *ledger.Ledger
	Gate    *gate.Gate
	Catalog Catalog
	// Issuer is that of the agents' tokens.
	Issuer string
	// ReloadFiles reads the policy and the downstream list again.
	ReloadFiles func(by record.Actor) error
	// Outdated names the files that have changed, and are read only at a start.
	Outdated func() []string
	// Beat publishes a heartbeat.
	Beat func(context.Context) error
	// ConsoleLink gives the link of an invitation, and opens the operator's page if need be.
	ConsoleLink func(token string) (string, error)

	page       atomic.Pointer[string]
	invitation atomic.Pointer[invitation]
	enrolling  sync.Mutex
}

// SetPage notes where the operator's page is served; empty while it is not.
func (s *Service) SetPage(address string) { s.page.Store(&address) }

func (s *Service) pageAddress() string {
	if address := s.page.Load(); address != nil {
		return *address
	}
	return ""
}

// None is the request or the answer of an action that has none.
type None struct{}

// Halt refuses every later call until Resume.
func (s *Service) Halt(ctx context.Context, by record.Actor, order pause.Order) (None, error) {
	return None{}, s.Gate.Halt(ctx, by, order)
}

// Resume lifts the causes at these indexes, and gives what is left of the halt, or nil.
// It lifts none for a body that its watchers cannot hear.
func (s *Service) Resume(ctx context.Context, by record.Actor, shown []int64) (*gate.Halt, error) {
	if err := s.proveLife(ctx); err != nil {
		return nil, err
	}
	return s.Gate.Resume(ctx, by, shown)
}

// A Revocation says what came of revoking a token.
type Revocation struct {
	TokenID    string `json:"tokenId"`
	HoldsEnded int    `json:"holdsEnded"`
}

// Revoke refuses a token id for good.
func (s *Service) Revoke(ctx context.Context, by record.Actor, tokenID string) (Revocation, error) {
	// An id that was read from a token may be odd in any other way.
	if err := auth.CheckTypedID(tokenID); tokenID == "" || errors.Is(err, auth.ErrWholeToken) {
		return Revocation{}, err
	}
	ended, err := s.Gate.Revoke(ctx, by, tokenID)
	return Revocation{tokenID, ended}, err
}

// Reloaded names the policy that a reload has left in force.
type Reloaded struct {
	PolicyHash record.Hash `json:"policyHash"`
	// NeedRestart names the changed files that a reload does not read.
	NeedRestart []string `json:"needRestart"`
}

// Reload reads the policy and the downstream list again.
func (s *Service) Reload(_ context.Context, by record.Actor, _ None) (Reloaded, error) {
	err := s.ReloadFiles(by)
	return Reloaded{s.Gate.PolicyHash(), s.Outdated()}, err
}
