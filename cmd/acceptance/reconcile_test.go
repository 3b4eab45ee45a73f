package acceptance

import (
	"encoding/json/v2"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"verax/checkpoint/must"
	"verax/cmd/internal/rig"
)

// statementOf saves a statement of today's rows, each "description,amount".
func statementOf(t *testing.T, rows ...string) string {
	text := "Date,Description,Debit,Credit,Currency\n"
	for _, row := range rows {
		text += time.Now().UTC().Format(time.DateOnly) + "," + row + ",USD\n"
	}
	path := filepath.Join(rig.TempDir(t), "statement.csv")
	rig.WriteFile(t, path, text)
	return path
}

func (g *gateway) pay(minor int) (hold string) {
	hold = g.agent.Call("spend", payment(minor, 1)).Deferred()
	g.approve(hold)
	g.agent.Call("spend", payment(minor, 1)).Allowed()
	return hold
}

func requireReconciled(t *testing.T, result rig.Result, want string) {
	t.Helper()
	var lists struct {
		Matched, Ghost, AuthorizedUnpaid, NotDue, OutOfScope []struct{ AmountMinor int64 }
	}
	must.Succeed(t, json.Unmarshal([]byte(result.Stdout), &lists, json.MatchCaseInsensitiveNames(true)))
	if got := fmt.Sprint(lists); got != want {
		t.Errorf("got %s, want %s in %s", got, want, result.Stdout)
	}
}

func TestReconcileAccountsForEveryRowAndSpend(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	g.pay(1250)
	hold := g.pay(700)
	g.pay(300)
	g.approve(g.agent.Call("spend", payment(900, 1)).Deferred()) // and never run
	file := statementOf(t, "ACME*HOSTING,12.50,", "ACME*HOSTING,12.50,", "verax:"+hold+",7.00,", "ACME,9.00,", "AH CLOUD,3.00,", "ACME,,20.00")
	requireReconciled(t, g.state.Run("reconcile", file, "--json").Expect(3), "{[{1250} {700}] [{900} {1250} {300}] [] [{300}] [{2000}]}")
	table := g.state.Run("reconcile", file, "--from", "2000-01-01", "--to", "2999-01-01").Expect(3).Stdout
	requireShown(t, table, "ghosts: 3, authorized but unpaid: 1", "24.50 USD", "already matched")

	g.state.SetRules(strings.Replace(payRule, `"payees"`, `"descriptors": ["AH Cloud"], "payees"`, 1))
	g.state.Run("reload").Expect(0)
	g.body.Stop()
	bundle := filepath.Join(rig.TempDir(t), "bundle")
	g.state.Run("export", "--out", bundle).Expect(0)
	file = statementOf(t, "ACME,12.50,", "ACME,7.00,", "AH CLOUD,3.00,")
	requireReconciled(t, rig.Verax(t, "reconcile", bundle, file, "--json").Expect(0), "{[{700} {1250} {300}] [] [] [] []}")
	g.state.Run("reconcile", file, "--key", g.state.Path("keys/effect.public.pem")).Expect(1, "not verified")
}

func TestReconcileKeepsTextAsTextAndFilesAsTheyAre(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	file := statementOf(t, "=1+1 \u202eSHOP,5.00,")
	before, out := rig.ReadFile(t, file), filepath.Join(rig.TempDir(t), "report.csv")
	requireHidden(t, g.state.Run("reconcile", file, "--out", out).Expect(3).Stdout, "\u202e")
	requireShown(t, rig.ReadFile(t, out), ",'=1+1")
	for _, c := range [][3]string{
		{"--out", file, "the statement itself"}, {"--out", out, "already exists"}, {"--out", out + ".txt", ".json or .csv"},
		{"--tolerance", "-1", "whole days"}, {"--from", "1/2/26", "write a day"}, {"--from", "2999-01-01", "in order"}, {"--charges", "up", "--charges"},
	} {
		g.state.Run("reconcile", file, c[0], c[1]).Expect(2, c[2])
	}
	if rig.ReadFile(t, file) != before {
		t.Error("the statement changed")
	}
}

func TestReconcileSetsAFeeApartAndSavesWhatItPrints(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	g.pay(1250)
	dir := rig.TempDir(t)
	file, out := filepath.Join(dir, "fees.csv"), filepath.Join(dir, "report.json")
	rig.WriteFile(t, file, strings.ReplaceAll("Date,Name,Debit (USD),Fee,Status\n@,ACME,12.50,0.30,\n@,ACME,12.50,0.30,Declined\n@,BANK,0,2.00,\n",
		"@", time.Now().UTC().Format(time.DateOnly)))
	result := g.state.Run("reconcile", file, "--json", "--out", out).Expect(3)
	requireReconciled(t, result, "{[{1250}] [{200}] [] [] [{1250}]}")
	if saved := rig.ReadFile(t, out); saved != result.Stdout {
		t.Errorf("saved %s, printed %s", saved, result.Stdout)
	}
	table := strings.Join(strings.Fields(g.state.Run("reconcile", file).Expect(3).Stdout), " ")
	requireShown(t, table, "plus a fee of 0.30 USD", "fees 1 0.30 USD")
}
