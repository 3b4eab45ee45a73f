package console

import (
	"context"
	"errors"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/body/operator"
	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
)

// A past is a real ledger under a clock that the test sets, with the pages over it.
type past struct {
	testing.TB
	*pages
	ledger *ledger.Ledger
	now    time.Time
	policy *policy.Policy
}

// A pastCall has no row if it has no outcome.
type pastCall struct {
	caller, tool, arguments string
	verdict                 record.Verdict
	outcome                 record.Outcome
	hold                    uuid.UUID
	approval                record.Hash
}

func newPast(t testing.TB) *past {
	options := ledger.Options{FS: vfs.NewMem(), Dir: "/", Keys: record.GenerateKeys()}
	return openPast(t, options)
}

// openPast creates the ledger if there is none.
func openPast(t testing.TB, options ledger.Options) *past {
	p := &past{TB: t, now: time.Date(2026, 3, 31, 12, 30, 10, 0, time.UTC)}
	options.Now = func() time.Time { return p.now }
	if options.Exists() != nil {
		p.check(ledger.Create(options, "verax/test"))
	}
	var err error
	p.policy, err = policy.Parse([]byte(`{"version":1,"default":"deny","rules":[{"id":"files","tool":"fs.*","requires":["fs"],"text":"Files <u>may</u> be used."}]}`))
	p.check(err)
	p.ledger, err = ledger.Open(options)
	p.check(err)
	t.Cleanup(func() { p.check(p.ledger.Close()) })
	p.check(p.ledger.Record(record.Body(), &record.Policy{Document: p.policy.Document()}))
	p.pages = &pages{service: &operator.Service{Ledger: p.ledger}, log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	return p
}

func (p *past) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *past) write(drafts ...ledger.Draft) (last ledger.Receipt) {
	p.Helper()
	p.check(p.ledger.Update(context.Background(), func(tx *ledger.Tx) (err error) {
		for i := 0; i < len(drafts) && err == nil; i++ {
			last, err = tx.Append(drafts[i])
		}
		return err
	}))
	return last
}

// add records a call that many times in one commit, and gives the last.
func (p *past) add(times int, c pastCall) (last ledger.Receipt) {
	p.Helper()
	arguments, err := record.ParseArguments([]byte(`{` + c.arguments + `}`))
	policyHash, policyErr := record.SumJSON(p.policy.Document())
	p.check(errors.Join(err, policyErr))
	decision := &ledger.Decision{
		Tool: c.tool, Hashes: arguments.Hashes(c.tool), Policy: policyHash, Verdict: c.verdict, Reason: "rule", Arguments: arguments.Exact,
		Context: record.Context{Caller: c.caller, Rule: "files", Scopes: []string{"fs"}, Tenant: "t", TokenID: "j", Hold: c.hold, Approval: c.approval},
	}
	p.check(p.ledger.Update(context.Background(), func(tx *ledger.Tx) (err error) {
		for i := 0; i < times && err == nil; i++ {
			if last, err = tx.Append(decision); err == nil && c.outcome != "" {
				_, err = tx.Append(ledger.Row{Allow: last, Outcome: c.outcome, Result: record.Sum(last.Ref[:])})
			}
		}
		return err
	}))
	return last
}

func (p *past) page(link string, status int) string {
	p.Helper()
	w := httptest.NewRecorder()
	p.routes().ServeHTTP(w, httptest.NewRequestWithContext(p.Context(), http.MethodGet, "/"+link, nil))
	if w.Code != status {
		p.Fatalf("%s: status %d, want %d:\n%s", link, w.Code, status, w.Body)
	}
	return w.Body.String()
}

// shows wants the texts in that order.
func (p *past) shows(page string, texts ...string) {
	p.Helper()
	rest := page
	for _, text := range texts {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			p.Fatalf("%q is missing, or out of order:\n%s", text, page)
		}
	}
}

var (
	callLink  = regexp.MustCompile(`href="call/([^"]+)"`)
	olderLink = regexp.MustCompile(`rel="next" href="([^"]+)"`)
)

// listed follows a list to its end.
func (p *past) listed(link string) (refs []string, pages int) {
	for ; ; pages++ {
		page := p.page(link, http.StatusOK)
		for _, match := range callLink.FindAllStringSubmatch(page, -1) {
			refs = append(refs, match[1])
		}
		next := olderLink.FindStringSubmatch(page)
		if next == nil {
			return refs, pages + 1
		}
		link = html.UnescapeString(next[1])
	}
}

func TestActivityFiltersAndPages(t *testing.T) {
	p := newPast(t)
	p.shows(p.page("activity", http.StatusOK), "No calls yet")
	denied := p.add(1, pastCall{caller: "a&b c", tool: "fs.write", verdict: record.Deny}).Ref.String()
	failed := p.add(1, pastCall{caller: "b", tool: "fs.read", verdict: record.Allow, outcome: record.Failed}).Ref.String()
	running := p.add(1, pastCall{caller: "b", tool: "fs.read", verdict: record.Allow}).Ref.String()
	p.add(120, pastCall{caller: "c", tool: "web.get", verdict: record.Allow, outcome: record.OK})

	all, pages := p.listed("activity")
	if pages != 3 || len(all) != 123 || !slices.Equal(all[120:], []string{running, failed, denied}) {
		t.Errorf("%d calls in %d pages", len(all), pages)
	}
	p.shows(p.page("activity?caller=b", http.StatusOK), `info">in-flight<`, `bad">error<`, "start of the ledger")

	p.add(1100, pastCall{caller: "c", tool: "web.get", verdict: record.Defer})
	p.shows(p.page("activity?decision=deny", http.StatusOK), "Looked at 1000 calls, back to 2026-03-31 12:30:10 UTC", "Look further back")
	for query, want := range map[string][]string{
		"decision=deny": {denied}, "caller=a%26b+c+": {denied}, "tool=fs.*": {running, failed, denied},
		"outcome=error": {failed}, "outcome=in-flight&period=day": {running}, "caller=b&tool=fs.write": nil,
	} {
		if got, pages := p.listed("activity?" + query); pages != 2 || !slices.Equal(got, want) {
			t.Errorf("%s: %v in %d pages, want %v in 2", query, got, pages, want)
		}
	}
}

func TestLargeArgumentsShortenAStretch(t *testing.T) {
	p := newPast(t)
	p.add(10, pastCall{caller: "a", tool: "fs.write", verdict: record.Defer, arguments: `"text":"` + strings.Repeat("x", 512<<10) + `"`})
	if refs, pages := p.listed("activity"); len(refs) != 10 || pages != 2 {
		t.Errorf("%d calls in %d pages", len(refs), pages)
	}
}

func TestActivityNamesABadFilter(t *testing.T) {
	p := newPast(t)
	for query, cause := range map[string]string{
		"decision=maybe": "decision is", "outcome=fine": "outcome is", "period=year": "period is", "before=0": "before is", "before=x": "before is",
		"colour=red": "is no filter", "tool=a&tool=b": "give tool once", "caller=%zz": "cannot be read", "tool=" + strings.Repeat("*", 2000): "at most",
	} {
		p.shows(p.page("activity?"+query, http.StatusBadRequest), cause)
	}
}

func TestChartCountsEachPeriod(t *testing.T) {
	p := newPast(t)
	now := p.now
	for ago, times := range map[time.Duration]int{
		-48 * time.Hour: 1, 0: 200, 59 * time.Minute: 1, time.Hour: 2, 23 * time.Hour: 4, 24 * time.Hour: 8, 29 * 24 * time.Hour: 16, 30 * 24 * time.Hour: 32,
	} {
		p.now = now.Add(-ago)
		p.add(times, pastCall{caller: "a", tool: "fs.read", verdict: record.Deny})
	}
	p.now = now
	p.add(3, pastCall{caller: "a", tool: "fs.read", verdict: record.Defer})
	p.shows(p.page("activity", http.StatusOK), "allow: 0 in", "deny: 201 in the last hour, at most 200 in one minute",
		`x="0" width=".8" height="6"><title>11:31 UTC: 1<`, `x="59" width=".8" height="100"><title>12:30 UTC: 200<`, "defer: 3 in")
	p.shows(p.page("activity?period=day", http.StatusOK), "deny: 207 in the last day", "Mar 30 13:00 UTC: 4<", "Mar 31 11:00 UTC: 3<")
	p.shows(p.page("activity?period=month", http.StatusOK), "deny: 231 in the last month", "Mar 2 UTC: 16<", "Mar 30 UTC: 12<")
}

func TestStoryGoesFromRuleToWitness(t *testing.T) {
	p := newPast(t)
	call := pastCall{caller: "a", tool: "fs.write", verdict: record.Defer, arguments: `"path":"notes"`}
	held := p.add(1, call)
	approval := p.write(ledger.Control{By: record.Body(), Action: &record.Approve{Hold: held.Ref, HoldHash: held.Hash}})
	call.verdict, call.outcome, call.hold, call.approval = record.Allow, record.OK, held.Ref, approval.Hash
	allowed := p.add(1, call)
	p.shows(p.page("call/"+allowed.Ref.String(), http.StatusOK), "files", "be used.", "Held for an operator", "call/"+held.Ref.String(),
		"Approved", "Allowed", "this record", "The tool answered", "Not witnessed", "check out", "notes")
	p.shows(p.page("call/"+held.Ref.String(), http.StatusOK), "Held for an operator", "this record", "Approved", "call/"+allowed.Ref.String())

	call.approval = record.Sum(nil)
	p.shows(p.page("call/"+p.add(1, call).Ref.String(), http.StatusOK), "does not bear this record out", "not one of its hold")
	for _, ref := range []string{uuid.New().String(), "nonsense"} {
		p.shows(p.page("call/"+ref, http.StatusNotFound), "no decision has the ref")
	}
}

func TestActivityKeepsMarkupAsText(t *testing.T) {
	const text = "<u>'\u202e"
	p := newPast(t)
	call := p.add(1, pastCall{caller: text, tool: text, verdict: record.Deny, arguments: `"a":"` + text + `"`})
	for link, times := range map[string]int{"activity": 2, "call/" + call.Ref.String(): 3} {
		page := p.page(link, http.StatusOK)
		if strings.Contains(page, "<u>") || strings.Contains(page, "\u202e") || strings.Count(page, `&lt;u&gt;&#39;\u202e`) != times {
			t.Errorf("%s:\n%s", link, page)
		}
	}
	if page := p.page("activity?caller="+url.QueryEscape(`"><u>`), http.StatusOK); strings.Contains(page, "<u>") {
		t.Error(page)
	}
}
