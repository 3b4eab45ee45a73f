package reconcile

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"uuid"

	"verax/ledger/audit"
	"verax/ledger/statement"
)

const day = 24 * time.Hour

var (
	start     = time.Date(2026, 12, 1, 0, 0, 0, 0, time.FixedZone("", 3*60*60))
	threeDays = Options{ToleranceDays: 3}
)

func spent(payee string, minor int64, after time.Duration, descriptors ...string) audit.Spend {
	return audit.Spend{
		Ref: uuid.New(), Hold: uuid.New(), AtMs: start.Add(after).UnixMilli(), Descriptors: descriptors,
		AmountMinor: minor, Currency: "USD", Payee: payee,
	}
}

func charged(description string, minor int64, after time.Duration, dateOnly bool) statement.Row {
	if dateOnly {
		after = after.Truncate(day)
	}
	return statement.Row{Kind: statement.Charge, Description: description, AmountMinor: minor, Currency: "USD", At: start.Add(after), DateOnly: dateOnly}
}

func TestNames(t *testing.T) {
	for _, c := range []struct {
		name, description string
		want              bool
	}{
		{"acme", "ACME*HOSTING", true}, {"Acme Hosting", "ACME*HOSTING", true}, {"acme hosting", "WWW.ACMEHOSTING.COM", true},
		{"acme", "SQ *ACME1234", true}, {"art", "WALMART", false}, {"apple", "APPLEBEES", false}, {"shop 12", "SHOP 123", false},
		{"Café Müller", "CAFE MULLER", true}, {"Café Müller", "CAFE MUELLER", true}, {"cafe", "CAFE\u0301", true},
		{"ışık", "IŞIK", true}, {"istanbul", "İSTANBUL", true}, {"Straße", "STRASSE 1", true}, {"McDonald's", "MCDONALDS", true},
		{"星巴克", "上海星巴克咖啡", true}, {"acme", "支付ＡＣＭＥ公司", true}, {"ガス", "ｶﾞｽ料金", true}, {"ガス", "カス", false}, {"***", "ANY ***", false},
	} {
		known := newLexicon()
		known.learn(c.name)
		if got := known.find(c.description) != nil; got != c.want {
			t.Errorf("%q in %q: got %v", c.name, c.description, got)
		}
	}
}

func TestGhostsNameTheDifference(t *testing.T) {
	s := spent("acme", 1250, 0)
	tag := "VERAX:" + strings.ToUpper(s.Hold.String())
	euros, abroad := charged(tag, 1250, 0, true), charged("ACME", 1100, 0, true)
	euros.Currency, abroad.Currency, abroad.OriginalCurrency, abroad.OriginalMinor = "EUR", "EUR", "USD", 1250
	type rows = []statement.Row
	for _, c := range []struct {
		rows    rows
		matched int
		why     string
	}{
		{rows{charged("ACME", 1250, 3*day, true), abroad}, 1, "another charge has already matched it"},
		{rows{charged("OTHER", 1250, 0, true)}, 0, "the description has neither its payee nor a descriptor"},
		{rows{charged("ACME", 1300, 0, true)}, 0, "0.50 USD more than authorized"},
		{rows{charged("ACME", 1250, 4*day, true)}, 0, "4 days apart"},
		{rows{charged("ACME", 1250, 3*day+time.Second, false)}, 0, "3 days 1s apart"},
		{rows{charged(tag, 1250, 20*day, true), charged(tag, 1250, 9*day, true)}, 1, "another charge has already matched it"},
		{rows{charged(tag, 1249, 0, true)}, 0, "0.01 USD less than authorized"},
		{rows{euros}, 0, "authorized in another currency, as 12.50 USD"},
		{rows{charged("ACME verax:"+uuid.Max().String(), 1250, 0, true)}, 0, "no spend that ran has the ref " + uuid.Max().String()},
	} {
		r := Match([]audit.Spend{s}, &statement.Statement{Rows: c.rows}, threeDays)
		if len(r.Matched) != c.matched || len(r.Ghost) != 1 || r.Ghost[0].Why != c.why {
			t.Errorf("want %q, got %+v and ghosts %+v", c.why, r.Matched, r.Ghost)
		}
	}
}

func TestOnlyDueSpendsAreUnpaid(t *testing.T) {
	spends := []audit.Spend{spent("a", 1, -time.Second), spent("a", 2, 0), spent("a", 3, 8*day-time.Second), spent("a", 4, 8*day), spent("a", 5, 11*day)}
	file := &statement.Statement{Rows: []statement.Row{charged("x", 9, 0, true), charged("x", 9, 10*day, true)}}
	require := func(options Options, want ...int64) {
		t.Helper()
		r := Match(spends, file, options)
		var got []int64
		for _, item := range r.AuthorizedUnpaid {
			got = append(got, item.AmountMinor)
		}
		if !slices.Equal(got, want) || len(got)+len(r.NotDue) != len(spends) {
			t.Errorf("unpaid %v, want %v; not due %+v", got, want, r.NotDue)
		}
	}
	require(threeDays, 2, 3)
	file.From, file.To = start.Add(-day), start.Add(12*day-1)
	require(threeDays, 1, 2, 3, 4)
	require(Options{3, start.Add(day), start.Add(14 * day)}, 3, 4, 5)
}

func TestTextNeverStartsAFormula(t *testing.T) {
	for text, want := range map[string]string{"=1+1": "'=1+1", " \t@x": "' \t@x", "a;-2": "a;'-2", "a\n+b": "a\n'+b", "A-1 = b": "A-1 = b"} {
		if got := inert(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

// apart restates the rule for a pair, and is negative if they cannot match.
func apart(row statement.Row, s audit.Spend, days int) time.Duration {
	at := time.UnixMilli(s.AtMs).Sub(start)
	if row.DateOnly {
		at = at.Truncate(day)
	}
	distance := (row.At.Sub(start) - at).Abs()
	named := slices.ContainsFunc(strings.Fields(row.Description), func(w string) bool { return w == s.Payee || slices.Contains(s.Descriptors, w) })
	if !named || distance > time.Duration(days)*day || row.AmountMinor != s.AmountMinor {
		return -1
	}
	return distance
}

func bruteForce(rows []statement.Row, spends []audit.Spend, days int) (pairs int, cost time.Duration) {
	if len(rows) == 0 {
		return 0, 0
	}
	pairs, cost = bruteForce(rows[1:], spends, days)
	for i, s := range spends {
		if distance := apart(rows[0], s, days); distance >= 0 {
			p, c := bruteForce(rows[1:], slices.Concat(spends[:i], spends[i+1:]), days)
			if p+1 > pairs || p+1 == pairs && c+distance < cost {
				pairs, cost = p+1, c+distance
			}
		}
	}
	return pairs, cost
}

func TestMatchingIsTheBestInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	when := func() time.Duration { return time.Duration(random.IntN(40)) * 6 * time.Hour }
	for round := range 4000 {
		variety, days := 1+round%4, random.IntN(4)
		spends, rows := make([]audit.Spend, random.IntN(7)), make([]statement.Row, random.IntN(7))
		for i := range spends {
			spends[i] = spent([]string{"a", "b"}[random.IntN(min(2, variety))], 1+random.Int64N(int64(1+variety/4)), when(), []string{"pay"}[:random.IntN(2)]...)
		}
		for i := range rows {
			dateOnly := []bool{true, false, random.IntN(2) == 0}[round%3]
			rows[i] = charged([]string{"a", "b", "pay", "a b"}[random.IntN(variety)], 1+random.Int64N(int64(1+variety/4)), when(), dateOnly)
			rows[i].Line = i
		}
		report := Match(spends, &statement.Statement{Rows: rows}, Options{ToleranceDays: days})
		var cost time.Duration
		used := map[uuid.UUID]bool{}
		for _, item := range report.Matched {
			distance := apart(rows[item.Line], *item.Spend, days)
			if distance < 0 || used[item.Spend.Ref] {
				t.Fatalf("round %d: a wrong match: %+v", round, item)
			}
			cost, used[item.Spend.Ref] = cost+distance, true
		}
		if pairs, least := bruteForce(rows, spends, days); len(used) != pairs || cost != least {
			t.Fatalf("round %d: %d pairs at %v, and the best is %d at %v", round, len(used), cost, pairs, least)
		}
		if len(used)+len(report.Ghost) != len(rows) || len(used)+len(report.AuthorizedUnpaid)+len(report.NotDue) != len(spends) {
			t.Fatalf("round %d: something vanished: %+v", round, report)
		}
		random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		if again := Match(spends, &statement.Statement{Rows: rows}, Options{ToleranceDays: days}); !reflect.DeepEqual(report, again) {
			t.Fatalf("round %d: shuffling changed the report", round)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	const size = 100_000
	for _, c := range []struct {
		name             string
		payees, days     int
		dateOnly, shared bool
		excess           int64
	}{
		{name: "one payee by day", payees: 1, days: 30, dateOnly: true},
		{name: "one payee by clock", payees: 1, days: 30},
		{name: "5000 payees", payees: 5000, days: 30, dateOnly: true},
		{name: "all near misses", payees: 1, days: 30, excess: 1},
		{name: "5000 payees share a descriptor", payees: 5000, days: 30, shared: true},
		{name: "10 payees share a descriptor for a year", payees: 10, days: 365, shared: true},
	} {
		b.Run(c.name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			when := func() time.Duration { return time.Duration(random.Int64N(int64(c.days) * int64(day))) }
			spends, file := make([]audit.Spend, size), &statement.Statement{Rows: make([]statement.Row, size)}
			for i := range size {
				payee := fmt.Sprint("Shop ", i%c.payees)
				spends[i] = spent(payee, 1250, when(), "PAYPAL")
				if c.shared && random.IntN(2) == 0 {
					payee = "PAYPAL"
				}
				file.Rows[i] = charged("CARD 1234 "+payee+" BERLIN", 1250+c.excess, when(), c.dateOnly)
			}
			for b.Loop() {
				b.ReportMetric(float64(len(Match(spends, file, threeDays).Matched)), "matched")
			}
		})
	}
}
