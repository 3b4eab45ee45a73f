package operator

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"time"
	"uuid"

	"verax/body/gate"
	"verax/ledger"
	"verax/ledger/audit"
	"verax/ledger/record"
)

// A Hold is an open hold as it is listed: without its arguments.
type Hold struct {
	Ref         uuid.UUID      `json:"ref"`
	State       gate.HoldState `json:"state"`
	AtMs        int64          `json:"atMs"`
	ExpiresAtMs int64          `json:"expiresAtMs"`
	Caller      string         `json:"caller"`
	Tenant      string         `json:"tenant"`
	TokenID     string         `json:"tokenId"`
	Tool        string         `json:"tool"`
	Rule        string         `json:"rule"`
	Spend       *Payment       `json:"spend,omitzero"`
}

func holdOf(h *gate.Hold) Hold {
	return Hold{h.Defer.Ref, h.State, h.AtMs, h.ExpiresAtMs, h.Caller, h.Tenant, h.TokenID, h.Tool, h.Rule, paymentOf(h.Spend)}
}

func openHolds(view *ledger.View, now time.Time) ([]Hold, error) {
	open, err := gate.OpenHolds(view, now)
	holds := make([]Hold, len(open))
	for i, h := range open {
		holds[i] = holdOf(h)
	}
	return holds, err
}

// Pending lists the open holds, oldest first.
func (s *Service) Pending(context.Context, record.Actor, None) ([]Hold, error) {
	return openHolds(s.Ledger.View(), s.Ledger.Now())
}

// StoredHolds lists the open holds of a body that does not answer.
func (c Client) StoredHolds() ([]Hold, error) {
	return fromFiles(c, func(view *ledger.View) ([]Hold, error) { return openHolds(view, time.Now()) })
}

// An Offer is all that an operator is asked to approve.
type Offer struct {
	Hold
	RuleText string `json:"ruleText"`
	// Arguments are whole, as JSON with its numbers as written.
	Arguments string `json:"arguments"`
	// NeedsPasskey means that Approve would refuse.
	NeedsPasskey bool `json:"needsPasskey"`
	// Page is the address of the operator's page, while it is served.
	Page string `json:"page,omitzero"`
}

// maxIndentedBytes bounds the arguments that are laid out, which can multiply their size.
const maxIndentedBytes = 256 << 10

// ArgumentLines lays out the whole arguments for a person. Each line is still to be made visible.
func (o Offer) ArgumentLines() []string {
	arguments := jsontext.Value(o.Arguments)
	if len(arguments) <= maxIndentedBytes {
		_ = arguments.Indent(jsontext.WithIndent("  ")) // it is left as it was on an error
	}
	return strings.Split(string(arguments), "\n")
}

// Offer reads a waiting call from its signed record, and refuses one whose record is not sound.
func (s *Service) Offer(_ context.Context, _ record.Actor, ref uuid.UUID) (Offer, error) {
	view := s.Ledger.View()
	hold, err := gate.OpenHold(view, ref, s.Ledger.Now())
	switch {
	case err != nil:
		return Offer{}, err
	case hold == nil:
		return Offer{}, fmt.Errorf(`%w: "verax pending" lists those that do, and "verax explain" says what became of one`, &gate.NotOpenError{Ref: ref})
	case hold.State != gate.Waiting:
		return Offer{}, &gate.NotOpenError{Ref: ref, State: hold.State}
	}
	offer, err := signedOffer(view, holdOf(hold))
	offer.NeedsPasskey, offer.Page = s.Gate.NeedsPasskey(offer.Rule), s.pageAddress()
	return offer, err
}

// Approve lets a held call run once.
func (s *Service) Approve(ctx context.Context, by record.Actor, ref uuid.UUID) (None, error) {
	if _, err := s.Offer(ctx, by, ref); err != nil {
		return None{}, err
	}
	return None{}, s.Gate.Approve(ctx, by, ref)
}

// Reject ends a hold, or takes back an approval that has not been spent.
func (s *Service) Reject(ctx context.Context, by record.Actor, ref uuid.UUID) (None, error) {
	return None{}, s.Gate.Reject(ctx, by, ref)
}

// signedOffer takes each fact from the checked decision rather than from the gate's own state.
func signedOffer(view *ledger.View, hold Hold) (Offer, error) {
	x, err := audit.Explain(view, hold.Ref)
	if err != nil {
		return Offer{}, err
	}
	if len(x.Findings) > 0 || x.Context == nil || x.Rule == nil || x.Arguments == nil {
		problem := "it is not whole"
		if len(x.Findings) > 0 {
			problem = x.Findings[0].Text
		}
		return Offer{}, fmt.Errorf(`the record of %s fails its checks (%s), so it cannot be approved: reject it, and run "verax verify"`, hold.Ref, problem)
	}
	hold.Caller, hold.Tenant, hold.TokenID = x.Context.Caller, x.Context.Tenant, x.Context.TokenID
	hold.Tool, hold.Rule, hold.Spend = x.Record.Subject, x.Context.Rule, paymentOf(x.Context.Spend)
	return Offer{Hold: hold, RuleText: x.Rule.Text, Arguments: string(x.Arguments)}, nil
}
