package operator

import (
	"context"

	"verax/body/downstream"
	"verax/body/downstream/pin"
	"verax/ledger/record"
)

// A Catalog knows the tool servers. It lies above this package, with the endpoint.
type Catalog interface {
	Servers() []Server
	Difference(prefix string) (pin.Difference, error)
	Pin(by record.Actor, prefix string, shown record.Hash) error
}

// A Server is how one tool server stands.
type Server struct {
	Prefix string           `json:"prefix"`
	State  downstream.State `json:"state"`
	// Problem is why it last went down, even if it is up again.
	Problem  string   `json:"problem,omitzero"`
	Restarts int64    `json:"restarts"`
	Tools    []string `json:"tools"`
	Withheld []string `json:"withheld"`
}

// NeedsAttention is false for a server that is only starting.
func (s Server) NeedsAttention() bool { return s.State == downstream.Down || len(s.Withheld) > 0 }

// Servers lists the tool servers, in the order of their file.
func (s *Service) Servers(context.Context, record.Actor, None) ([]Server, error) {
	return s.Catalog.Servers(), nil
}

// Difference tells why a server's tools are withheld.
func (s *Service) Difference(_ context.Context, _ record.Actor, prefix string) (pin.Difference, error) {
	return s.Catalog.Difference(prefix)
}

// A Review names a difference that an operator has seen.
type Review struct {
	Prefix string      `json:"prefix"`
	Digest record.Hash `json:"digest"`
}

// Pin accepts the difference that was shown, and no other.
func (s *Service) Pin(_ context.Context, by record.Actor, shown Review) (None, error) {
	return None{}, s.Catalog.Pin(by, shown.Prefix, shown.Digest)
}

// StoredServers gives the pinned tools of the servers of a body that does not answer.
func (c Client) StoredServers(specs []downstream.Spec) ([]Server, error) {
	pins, err := fromFiles(c, pin.Read)
	if err != nil {
		return nil, err
	}
	var servers []Server
	for _, spec := range specs {
		servers = append(servers, Server{Prefix: spec.Prefix, State: "unknown", Tools: pins[spec.Prefix].Names()})
	}
	return servers, nil
}
