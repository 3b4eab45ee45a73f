package reconcile

import (
	"regexp"
	"slices"
	"strings"
	"uuid"

	"verax/ledger/statement"
)

var taggedRef = regexp.MustCompile(`verax: ?([0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12})`)

// claimOf gives the ref that a row names. A ref of another form is the bank's own.
func claimOf(row *statement.Row) uuid.UUID {
	if ref, err := uuid.Parse(strings.TrimSpace(row.Ref)); err == nil {
		return ref
	}
	if found := taggedRef.FindStringSubmatch(strings.ToLower(row.Ref + " " + row.Description)); found != nil {
		return uuid.MustParse(strings.ReplaceAll(found[1], "-", ""))
	}
	return uuid.Nil()
}

// settleClaims gives each spend the nearest charge that has its ref and its amount.
// A charge with a ref can pay no other spend.
func settleClaims(charges []*charge, spends []*spend) {
	byRef := make(map[uuid.UUID]*spend, 2*len(spends))
	for _, s := range spends {
		byRef[s.Ref], byRef[s.Hold] = s, s
	}
	for _, c := range charges {
		ref := claimOf(c.Row)
		if ref == uuid.Nil() {
			continue
		}
		s := byRef[ref]
		c.claim, c.claimed = ref.String(), s
		if s == nil || !slices.Contains(c.amounts(), s.money()) {
			continue
		}
		if rival := s.paidBy; rival != nil {
			if rival.distance(s) <= c.distance(s) {
				continue
			}
			rival.pays = nil
		}
		c.pay(s)
	}
}
