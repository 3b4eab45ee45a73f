package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"uuid"

	"verax/ledger/record"
	"verax/ledger/verify"
	"verax/policy"
)

// A Spend is an authorized payment that ran, or may have.
type Spend struct {
	Ref  uuid.UUID `json:"ref"`
	Hold uuid.UUID `json:"hold,omitzero"`
	AtMs int64     `json:"atMs"`
	record.Spend
	Outcome record.Outcome `json:"outcome"`
	// Descriptors are the payee's under the rule that allowed it, as it was then and as it is now.
	Descriptors []string `json:"-"`
}

// Spends verifies the state directory or whole bundle at path, and gives its spends,
// oldest first. They are taken from the very bytes that were checked.
func Spends(ctx context.Context, path string, options verify.Options) ([]Spend, error) {
	source, err := openEvidence(path)
	if err != nil {
		return nil, fmt.Errorf("not verified: %w", err)
	}
	defer source.Close()
	if source.isExcerpt() {
		return nil, errors.New("this bundle holds one call, so every other charge would seem a ghost; export the ledger without --ref")
	}
	book := spendBook{open: map[uuid.UUID]int{}}
	var unread error
	entries := source.evidence.Entries
	source.evidence.Entries = func(yield func(record.Stored, error) bool) {
		for stored, err := range entries {
			if err == nil && unread == nil {
				unread = book.see(stored)
			}
			if !yield(stored, err) {
				return
			}
		}
	}
	switch report, err := source.verify(ctx, options); {
	case err != nil:
		return nil, err
	case !report.OK:
		return nil, fmt.Errorf("not verified: %s", report.Problems[0])
	case unread != nil:
		return nil, fmt.Errorf("not verified: %w", unread)
	}
	return book.close()
}

// A spendBook collects spends from entries that are not verified yet.
type spendBook struct {
	spends   []bookedSpend
	open     map[uuid.UUID]int // the spends that have no row
	policies [][]byte
}

type bookedSpend struct {
	Spend
	rule   string
	policy int
}

func (b *spendBook) see(stored record.Stored) error {
	if len(stored.Context) > 0 && !bytes.Contains(stored.Context, []byte(`"spend":`)) {
		return nil
	}
	entry, err := record.Parse(stored.Signed)
	switch {
	case err != nil:
		return err
	case entry.Effects != nil:
		for _, row := range entry.Effects.Rows {
			if at, open := b.open[row.Ref]; open {
				b.spends[at].Outcome = row.Outcome
				delete(b.open, row.Ref)
			}
		}
	case entry.Control != nil:
		if p, ok := record.ActionOf[*record.Policy](entry); ok {
			b.policies = append(b.policies, bytes.Clone(p.Document))
		}
	case entry.Decision.Verdict == record.Allow:
		x, err := record.ParseContext(stored.Context)
		if err != nil || x.Spend == nil {
			return err
		}
		ref, err := uuid.Parse(entry.Decision.Ref)
		if err != nil {
			return err
		}
		b.open[ref] = len(b.spends)
		spend := Spend{Ref: ref, Hold: x.Hold, AtMs: entry.Decision.AtMs, Spend: *x.Spend, Outcome: InFlight}
		b.spends = append(b.spends, bookedSpend{spend, x.Rule, len(b.policies) - 1})
	}
	return nil
}

// close may be called only once the entries have been verified.
func (b *spendBook) close() ([]Spend, error) {
	var spends []Spend
	parsed := make([]*policy.Policy, len(b.policies))
	newest := len(parsed) - 1
	for _, s := range b.spends {
		if s.Outcome == record.Failed || s.Outcome == record.NotRun {
			continue
		}
		for _, at := range slices.Compact([]int{s.policy, newest}) {
			if parsed[at] == nil {
				var err error
				if parsed[at], err = policy.Parse(b.policies[at]); err != nil {
					return nil, fmt.Errorf("read the descriptors of a recorded policy: %w", err)
				}
			}
			if rule := parsed[at].Rule(s.rule); rule != nil {
				s.Descriptors = append(s.Descriptors, rule.Spend.DescriptorsOf(s.Payee)...)
			}
		}
		spends = append(spends, s.Spend)
	}
	return spends, nil
}
