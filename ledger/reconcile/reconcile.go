// Package reconcile matches the spends of a ledger to the charges on a statement,
// one to one: as many as possible, then as close in time as possible.
// The order of the statement's rows plays no part.
package reconcile

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"verax/ledger/audit"
	"verax/ledger/statement"
)

const dayMs = 24 * 60 * 60 * 1000

// Options say how far apart a match may be, and which days the statement covers.
type Options struct {
	ToleranceDays int
	// From and To are the first and last day. A zero one is taken from the statement.
	From, To time.Time
}

type charge struct {
	*statement.Row
	party
	// claim is the ref that the row gives, and claimed its spend, if there is one.
	claim   string
	claimed *spend
	pays    *spend
}

type spend struct {
	*audit.Spend
	party
	paidBy *charge
}

func (s *spend) money() money { return money{s.Currency, s.AmountMinor} }

// amounts are what was billed and, abroad, what was asked.
func (c *charge) amounts() []money {
	billed, original := money{c.Currency, c.AmountMinor}, money{c.OriginalCurrency, c.OriginalMinor}
	if original.currency == "" || original.currency == billed.currency {
		return []money{billed}
	}
	return []money{billed, original}
}

func (c *charge) allTerms() (terms []term) {
	for _, amount := range c.amounts() {
		for _, name := range c.names {
			terms = append(terms, term{amount, name})
		}
	}
	return terms
}

func (c *charge) distance(s *spend) int64 { return abs(c.time(c.DateOnly) - s.time(c.DateOnly)) }

func (c *charge) pay(s *spend) { c.pays, s.paidBy = s, c }

// Match accounts for every row and every spend, each in exactly one list of the report.
func Match(authorized []audit.Spend, file *statement.Statement, options Options) *Report {
	rows := make([]*statement.Row, len(file.Rows))
	for i := range rows {
		rows[i] = &file.Rows[i]
	}
	slices.SortFunc(rows, compareRows)
	zone := time.UTC
	if len(rows) > 0 {
		zone = rows[max(0, slices.IndexFunc(rows, func(r *statement.Row) bool { return r.DateOnly }))].At.Location()
	}
	known := newLexicon()
	spends := spendsOf(authorized, known, zone)
	charges := chargesOf(rows, known, zone)
	tolerance := int64(options.ToleranceDays) * dayMs

	settleClaims(charges, spends)
	for _, cluster := range clustersOf(charges, spends) {
		cluster.match(tolerance)
	}

	period := periodOf(file, options, zone)
	report := &Report{Reading: file.Reading, Period: period, ToleranceDays: options.ToleranceDays}
	report.addCharges(charges, spends, tolerance)
	report.addUnpaid(spends, tolerance)
	for _, row := range rows {
		if row.Kind != statement.Charge {
			report.OutOfScope = append(report.OutOfScope, itemOf(row))
		}
	}
	report.addTotals()
	return report
}

// compareRows looks at a row's line only if nothing else tells it from another.
func compareRows(a, b *statement.Row) int {
	if order := a.At.Compare(b.At); order != 0 {
		return order
	}
	rank := func(yes bool) int {
		if yes {
			return 1
		}
		return 0
	}
	_, offsetA := a.At.Zone()
	_, offsetB := b.At.Zone()
	return cmp.Or(
		rank(a.Pending)-rank(b.Pending), rank(a.DateOnly)-rank(b.DateOnly), offsetA-offsetB,
		strings.Compare(a.Description, b.Description), strings.Compare(a.Currency, b.Currency), cmp.Compare(a.AmountMinor, b.AmountMinor),
		strings.Compare(a.OriginalCurrency, b.OriginalCurrency), cmp.Compare(a.OriginalMinor, b.OriginalMinor), cmp.Compare(a.FeeMinor, b.FeeMinor),
		strings.Compare(a.ExternalID, b.ExternalID), strings.Compare(a.Ref, b.Ref), cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Why, b.Why),
		a.Posted.Compare(b.Posted), a.Line-b.Line)
}

func spendsOf(authorized []audit.Spend, known lexicon, zone *time.Location) []*spend {
	spends := make([]*spend, len(authorized))
	for i := range authorized {
		a := &authorized[i]
		names := slices.Clone(known.learn(a.Payee))
		for _, descriptor := range a.Descriptors {
			names = append(names, known.learn(descriptor)...)
		}
		slices.Sort(names)
		spends[i] = &spend{Spend: a, names: slices.Compact(names), at: a.AtMs, day: dayOf(time.UnixMilli(a.AtMs).In(zone))}
	}
	slices.SortStableFunc(spends, func(a, b *spend) int { return cmp.Compare(a.at, b.at) })
	return spends
}

func chargesOf(rows []*statement.Row, known lexicon, zone *time.Location) (charges []*charge) {
	for _, row := range rows {
		if row.Kind == statement.Charge {
			charges = append(charges, &charge{Row: row, names: known.find(row.Description), at: row.At.UnixMilli(), day: rowDay(row, zone)})
		}
	}
	slices.SortStableFunc(charges, func(a, b *charge) int { return cmp.Compare(a.day, b.day) })
	return charges
}
