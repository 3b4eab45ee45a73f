package main

import (
	"encoding/json/v2"
	"strings"
	"testing"
	"uuid"

	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/audit"
	"verax/ledger/record"
)

func TestExplainReadsARefusalFromTheFiles(t *testing.T) {
	dir := ledgerOfOneRefusal(t, "x\n\x1b[2J").Dir
	_, out := runVerax("log", dir, "--last", "1", "--json")
	var call audit.Call
	must.Succeed(t, json.Unmarshal([]byte(out), &call))
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{call.Ref}, 0, `tool       x\n\x1b[2J`},
		{[]string{call.Ref, "--json"}, 0, `"arguments":{"path":"/etc/shadow"}`},
		{[]string{uuid.New().String()}, 1, "no decision has the ref"},
		{[]string{"nonsense"}, 1, "no decision has the ref"},
	} {
		if code, out := runVerax(append([]string{"explain", dir}, c.args...)...); code != c.code || !strings.Contains(out, c.want) {
			t.Errorf("%v: want exit %d and %s, got %d:\n%s", c.args, c.code, c.want, code, out)
		}
	}
}

func TestLogShowsWhatAControlWasAbout(t *testing.T) {
	options, hold := ledgerOfOneRefusal(t, "x"), uuid.New()
	l, err := ledger.Open(options)
	must.Succeed(t, err)
	actions := map[string]record.Action{
		hold.String(): &record.Approve{Hold: hold},
		`no\npulse`:   &record.Halt{Reason: "no\npulse"},
		"token=jti-1": &record.Revoke{TokenID: "jti-1"},
		"calls=7":     &record.Throttled{Count: 7},
		"outbox-3":    &record.Mail{Box: "outbox", Taken: 3},

		"gap=1.5s":                   &record.Start{GapMs: new(int64(1500))},
		"until=1970-01-01T00:01:00Z": &record.Maintenance{UntilMs: 60_000},
		"key=" + options.Keys.Effect.Public().ID().String(): &record.Watcher{Role: record.Witness, Key: options.Keys.Effect.Public()},
	}
	for _, action := range actions {
		must.Succeed(t, l.Record(record.Body(), action))
	}
	must.Succeed(t, l.Close())
	_, out := runVerax("log", options.Dir)
	for want := range actions {
		if !strings.Contains(out, want) {
			t.Errorf("want %s in:\n%s", want, out)
		}
	}
}
