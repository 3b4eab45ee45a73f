package reconcile

import (
	"slices"
	"time"

	"verax/ledger/statement"
)

// A Period is the days that a statement covers. An end that nothing settles is empty.
type Period struct {
	From statement.Setting `json:"from,omitzero"`
	To   statement.Setting `json:"to,omitzero"`

	first, last int64
}

const fromRows statement.Source = "rows"

func periodOf(file *statement.Statement, options Options, zone *time.Location) (p Period) {
	days := make([]int64, len(file.Rows))
	for i := range days {
		days[i] = rowDay(&file.Rows[i], zone)
	}
	end := func(flag, stated time.Time, extreme func([]int64) int64) (int64, statement.Setting) {
		var (
			day    int64
			source statement.Source
		)
		switch {
		case !flag.IsZero():
			day, source = dayOf(flag), statement.FromFlag
		case !stated.IsZero():
			day, source = dayOf(stated), statement.FromFile
		case len(days) > 0:
			day, source = extreme(days), fromRows
		default:
			return 0, statement.Setting{}
		}
		return day, statement.Setting{Value: dateOf(day), Source: source}
	}
	p.first, p.From = end(options.From, file.From, slices.Min)
	p.last, p.To = end(options.To, file.To, slices.Max)
	return p
}

// dayOf gives t's own calendar day as its midnight in UTC.
func dayOf(t time.Time) int64 {
	year, month, day := t.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).UnixMilli()
}

func dateOf(day int64) string { return time.UnixMilli(day).UTC().Format(time.DateOnly) }

func rowDay(row *statement.Row, zone *time.Location) int64 {
	if row.DateOnly {
		return dayOf(row.At)
	}
	return dayOf(row.At.In(zone))
}
