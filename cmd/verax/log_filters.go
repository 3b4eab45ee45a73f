package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"verax/body/endpoint"
	"verax/ledger/audit"
	"verax/ledger/record"
)

// logFilters keep every value that was given, so that none is dropped without a word.
type logFilters struct {
	last                                          int
	since, until, caller, tool, decision, outcome []string
}

func (f *logFilters) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.last, "last", 0, "show only the newest `N` lines that match")
	flags.StringArrayVar(&f.since, "since", nil, "show nothing from before `TIME`")
	flags.StringArrayVar(&f.until, "until", nil, "show nothing from after `TIME`")
	flags.StringArrayVar(&f.caller, "caller", nil, "show only the calls whose token has this `SUBJECT`")
	flags.StringArrayVar(&f.tool, "tool", nil, "show only the calls of the tool `NAME`, in either spelling; * stands for any text")
	flags.StringArrayVar(&f.decision, "decision", nil, "show only the decisions of one `KIND`: allow, deny or defer")
	flags.StringArrayVar(&f.outcome, "outcome", nil, "show only the allows with this `OUTCOME`: ok, error, not-run, unknown or in-flight")
}

func (f *logFilters) query(cmd *cobra.Command, now time.Time) (q audit.Query, err error) {
	read := func(name string, given []string, take func(string) error) {
		var cause error
		switch {
		case len(given) == 0:
		case len(given) > 1:
			cause = errors.New("given more than once, and it takes one value")
		case given[0] == "":
			cause = errors.New("the value is empty")
		default:
			cause = take(given[0])
		}
		if cause != nil {
			err = errors.Join(err, fmt.Errorf("--%s: %w", name, cause))
		}
	}
	read("since", f.since, func(text string) (err error) { q.Since, _, err = parseLogTime(text, now); return err })
	read("until", f.until, func(text string) (err error) { _, q.Until, err = parseLogTime(text, now); return err })
	read("caller", f.caller, func(text string) error { q.Caller = text; return nil })
	read("tool", f.tool, func(text string) (err error) { q.Tool, err = toolFilter(text); return err })
	read("decision", f.decision, oneOf(&q.Decision, record.Allow, record.Deny, record.Defer))
	read("outcome", f.outcome, oneOf(&q.Outcome, record.OK, record.Failed, record.NotRun, record.Unknown, audit.InFlight))
	switch q.Last = f.last; {
	case err != nil:
	case cmd.Flags().Changed("last") && q.Last < 1:
		err = errors.New("--last must be at least 1")
	case !q.Until.IsZero() && q.Since.After(q.Until):
		err = fmt.Errorf("--since (%s) is later than --until (%s)", timeText(q.Since.UnixMilli()), timeText(q.Until.UnixMilli()))
	case q.Outcome != "" && q.Decision != "" && q.Decision != record.Allow:
		err = fmt.Errorf("only an allow has an outcome, so --outcome cannot be used with --decision %s", q.Decision)
	}
	return q, err
}

func oneOf[T ~string](into *T, words ...T) func(string) error {
	return func(text string) error {
		if *into = T(text); !slices.Contains(words, *into) {
			return fmt.Errorf("%.80q is not one of %v", text, words)
		}
		return nil
	}
}

// parseLogTime gives the first and last moments of a time as it was written: a date
// is a whole day, and a time without a fraction is a whole second, as the log shows it.
func parseLogTime(text string, now time.Time) (first, last time.Time, err error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		if strings.ContainsAny(text, ".,") {
			return at, at, nil
		}
		return at, at.Add(time.Second - 1), nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day, day.Add(24*time.Hour - 1), nil
	}
	ago, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		ago = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || ago < 0 {
		return first, last, fmt.Errorf("%.80q is not a time with its zone (2026-03-01T14:00:00Z), a date (2026-03-01) or how long ago (10m, 2h, 7d)", text)
	}
	return now.Add(-ago), now.Add(-ago), nil
}

func toolFilter(pattern string) (func(string) bool, error) {
	expression, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
	if err != nil {
		return nil, fmt.Errorf("%.80q is not a tool's name", pattern)
	}
	return func(name string) bool {
		return expression.MatchString(name) || expression.MatchString(endpoint.ListedName(name))
	}, nil
}
