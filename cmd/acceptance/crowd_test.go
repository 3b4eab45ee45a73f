package acceptance

import (
	"slices"
	"testing"

	"verax/cmd/internal/rig"
)

const (
	crowd    = 100
	deferred = "deferred:approval-required"
)

func TestLimitOfTenAdmitsTenOfACrowd(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]struct {
		policy  option
		refusal string
	}{
		"rate":      {withPolicy(`"limits": {"ratePerMinute": 10},`, echoRule), "denied:rate-limited"},
		"daily":     {withPolicy(`"limits": {"dailyMax": 10},`, echoRule), "denied:daily-limited"},
		"on a rule": {withPolicy("", `{"id": "echo", "tool": "web.echo", "limits": {"ratePerMinute": 10}}`), "denied:rate-limited"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withinOneDay(t)
			g := newGuarded(t, limit.policy)
			requireTally(t, g.agent.BeginAll(crowd, "web.echo", numbered), map[string]int{"allowed": 10, limit.refusal: crowd - 10})
			g.requireRuns(t, 10)
			g.tenant("other").Call("web.echo", `{}`).Allowed()
		})
	}
}

func TestOneApprovalServesOneOfACrowdThatRepeats(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	requireTally(t, g.agent.BeginAll(crowd, "web.write", always(`{}`)), map[string]int{deferred: crowd})
	holds := g.state.Holds()
	if len(holds) != 1 {
		t.Fatalf("the same call opened the holds %v", holds)
	}
	g.approve(holds[0])
	requireTally(t, g.agent.BeginAll(crowd, "web.write", always(`{}`)), map[string]int{"allowed": 1, deferred: crowd - 1})
	g.requireRuns(t, 1)
}

func TestOneApprovalServesOneOfACrowdThatWaits(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, patient)
	flights := g.agent.BeginAll(crowd, "web.write", always(`{}`))
	g.approve(g.state.AwaitHolds(1)[0])

	// A call that reached the gate only after the run has opened a new hold.
	decided := 1
	rig.WaitFor(t, "every answer", func() bool {
		for _, late := range g.state.Holds()[decided:] {
			g.state.Run("reject", late).Expect(0)
			decided++
		}
		return !slices.ContainsFunc(flights, func(f *rig.Flight) bool { return !f.Ended() })
	})
	if got := rig.Tally(flights); got["allowed"] != 1 || got["denied:approval-spent"]+got["denied:rejected"] != crowd-1 {
		t.Errorf("want one run and the others refused, got %v", got)
	}
	g.requireRuns(t, 1)
}

func TestApprovalsRacingForABudgetStayWithinIt(t *testing.T) {
	t.Parallel()
	withinOneDay(t)
	g := newGuarded(t, patient)
	const payments = 10
	flights := g.agent.BeginAll(payments, "spend", func(i int) string { return payment(6000, i) })
	var operators []*rig.Process
	for _, ref := range g.state.AwaitHolds(payments) {
		operators = append(operators, rig.Start(t, rig.Command(t, "verax", "approve", g.state.Dir, ref, "--from-script")))
	}
	for _, operator := range operators {
		operator.Wait().Expect(0)
	}
	requireTally(t, flights, map[string]int{"allowed": 3, "denied:spend-daily": payments - 3})
}

func TestCrowdCollectingApprovalsStaysWithinTheBudget(t *testing.T) {
	t.Parallel()
	withinOneDay(t)
	g := newGuarded(t)
	const payments = 10
	for i := range payments {
		g.approve(g.agent.Call("spend", payment(6000, i)).Deferred())
	}
	got := rig.Tally(g.agent.BeginAll(crowd, "spend", func(i int) string { return payment(6000, i%payments) }))
	if got["allowed"] != 3 || got["denied:spend-daily"]+got[deferred] != crowd-3 {
		t.Errorf("200.00 pays 60.00 three times, but the answers are %v", got)
	}
	// The rest of the budget can be used to the cent, and by no other tenant after that.
	g.approve(g.agent.Call("spend", payment(2000, 0)).Deferred())
	g.agent.Call("spend", payment(2000, 0)).Allowed()
	g.tenant("other").Call("spend", payment(1, 0)).Denied("spend-daily")
}

func TestOneRefRunsOnceAndAnswersACrowd(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	release := g.tools.Pause()
	flights := g.agent.BeginAll(crowd, "web.echo", always(`{"text":"once","_ref":"job-1"}`))
	g.tools.AwaitCall()
	g.agent.Call("web.echo", `{"text":"twice","_ref":"job-1"}`).Denied("ref-reuse")
	release()

	requireOneResult(t, flights, `{"text":"once"}`)
	g.requireRuns(t, 1)
	if report := g.state.Verify(); report.Decisions != 2 || report.Effects != 1 {
		t.Errorf("want one allow and one refusal, got %+v", report)
	}
	g.tenant("other").Call("web.echo", `{"text":"twice","_ref":"job-1"}`).Allowed()
}

func TestHeldCallCollectsItsApprovalUnderItsRef(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	const arguments = `{"text":"once","_ref":"job-1"}`
	g.approve(g.agent.Call("web.write", arguments).Deferred())
	requireOneResult(t, g.agent.BeginAll(crowd, "web.write", always(arguments)), `{"text":"once"}`)
	g.requireRuns(t, 1)
}

func requireOneResult(t *testing.T, flights []*rig.Flight, want string) {
	t.Helper()
	ref := flights[0].Wait().Ref
	for _, flight := range flights {
		if answer := flight.Wait(); answer.Allowed() != want || answer.Ref != ref {
			t.Fatalf("want %s under %s, got %s", want, ref, answer)
		}
	}
}
