package console

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"verax/ledger/audit"
	"verax/ledger/record"
	"verax/policy"
)

const (
	callsInAPage   = 50
	maxFilterBytes = 1 << 10
)

var activityPage = parsePage("activity.html", "chart.html", "badge.html")

// A filter is the query string of the activity page.
type filter struct {
	Caller, Tool string
	Decision     record.Verdict
	Outcome      record.Outcome
	// Period names that of the chart, which counts every call whatever the rest says.
	Period string
	// Before is the entry below which the list begins, or 0 for the newest.
	Before int64
}

func (filter) Decisions() []record.Verdict {
	return []record.Verdict{record.Allow, record.Deny, record.Defer}
}

func (filter) Outcomes() []record.Outcome {
	return []record.Outcome{record.OK, record.Failed, record.NotRun, record.Unknown, audit.InFlight}
}

func parseFilter(rawQuery string) (filter, error) {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return filter{}, fmt.Errorf("the address cannot be read: %w", err)
	}
	for name, given := range values {
		if !slices.Contains([]string{"caller", "tool", "decision", "outcome", "period", "before"}, name) {
			return filter{}, fmt.Errorf("%.40q is no filter: use caller, tool, decision or outcome", name)
		}
		if len(given) > 1 || len(given[0]) > maxFilterBytes {
			return filter{}, fmt.Errorf("give %s once, in at most %d bytes", name, maxFilterBytes)
		}
	}
	get := func(name string) string { return strings.TrimSpace(values.Get(name)) }
	f := filter{
		Caller: get("caller"), Tool: get("tool"), Period: get("period"),
		Decision: record.Verdict(get("decision")), Outcome: record.Outcome(get("outcome")),
	}
	if before := get("before"); before != "" {
		if f.Before, err = strconv.ParseInt(before, 10, 64); err != nil || f.Before < 1 {
			return filter{}, fmt.Errorf("before is %.40q: give the number of an entry, from 1 on", before)
		}
	}
	return f, cmp.Or(
		chosenFrom("decision", f.Decision, f.Decisions()),
		chosenFrom("outcome", f.Outcome, f.Outcomes()),
		chosenFrom("period", f.Period, periodNames()),
	)
}

func chosenFrom[T ~string](name string, value T, choices []T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s is %.40q: choose one of %q", name, value, choices)
}

// Narrows reports whether the list leaves any call out.
func (f filter) Narrows() bool { return f != filter{Period: f.Period, Before: f.Before} }

func (f filter) query() audit.Query {
	query := audit.Query{Last: callsInAPage, Caller: f.Caller, Decision: f.Decision, Outcome: f.Outcome}
	if f.Tool != "" {
		query.Tool = func(name string) bool { return policy.Matches(f.Tool, name) }
	}
	return query
}

// LinkOver leads to the same list under the chart of another period.
func (f filter) LinkOver(period string) string {
	f.Period = period
	return f.LinkBefore(f.Before)
}

// LinkBefore leads to another page of the same list.
func (f filter) LinkBefore(entry int64) string {
	values := url.Values{}
	for name, value := range map[string]string{
		"caller": f.Caller, "tool": f.Tool, "decision": string(f.Decision), "outcome": string(f.Outcome), "period": f.Period,
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	if entry > 0 {
		values.Set("before", strconv.FormatInt(entry, 10))
	}
	return (&url.URL{Path: "activity", RawQuery: values.Encode()}).String()
}

type activity struct {
	Filter filter
	Chart  chart
	audit.Stretch
}

// Full reports whether the list ended for lack of room, not because the search did.
func (a activity) Full() bool { return len(a.Calls) == callsInAPage }

// Ended gives an outcome as a word: a template would print the pointer.
func (activity) Ended(outcome record.Outcome) string { return string(outcome) }

func (p *pages) activity(w http.ResponseWriter, r *http.Request) {
	f, err := parseFilter(r.URL.RawQuery)
	if err != nil {
		p.fail(w, r, http.StatusBadRequest, err)
		return
	}
	a, entries := activity{Filter: f}, p.service.Ledger.View()
	if a.Chart, err = drawChart(entries, f.Period, p.service.Ledger.Now()); err == nil {
		a.Stretch, err = audit.Recent(entries, f.query(), cmp.Or(f.Before, math.MaxInt64))
	}
	if err != nil {
		p.fail(w, r, http.StatusInternalServerError, err)
		return
	}
	p.render(w, r, activityPage, view{Title: "Activity", Nav: "Activity", Data: a})
}
