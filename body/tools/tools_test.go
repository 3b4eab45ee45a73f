package tools

import (
	"encoding/json/v2"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"uuid"

	"verax/checkpoint/must"
	"verax/ledger/record"
)

const (
	ok       = `"ok":true`
	full     = "deny:memory-quota"
	notFound = `{"error":"not-found"}`
)

func TestAnItemIsGoodOnlyInItsTimeAndVersion(t *testing.T) {
	b := newBench(t)
	const item = `{"id":"a","body":9007199254740993,"source":{},"validFromMs":%d,"validUntilMs":%d}`
	var first stored
	must.Succeed(t, json.Unmarshal([]byte(b.call("ann", "memory.put", item, startMs+10, startMs+20).text), &first))
	get := func() reply { return b.call("ann", "memory.get", `{"id":"a"}`) }
	rely := func() reply {
		return b.call("ann", "message.read", `{"_inputs":[{"id":"a","versionHash":"%s"}]}`, first.VersionHash)
	}
	b.expect(get(), `"notYetValid":true,"validFromMs"`)
	b.expect(rely(), "deny:input-invalid")
	b.elapsed.Store(10)
	b.expect(get(), `"body":9007199254740993`, first.VersionHash.String())
	b.expect(rely(), "[]")
	b.expect(b.call("ann", "memory.put", item, startMs+10, startMs+20), `"revision":2`)
	b.expect(rely(), "deny:input-invalid")
	b.elapsed.Store(20)
	b.expect(get(), `"stale":true,"validFromMs"`)
}

func TestTheQuotaCountsWhatIsKeptAndValid(t *testing.T) {
	b := newBench(t)
	b.expect(b.put("ann", "brief", 1024, 10), ok)
	b.expect(b.put("ann", "long", 3073, 99), full)
	b.expect(b.put("ann", "long", 3072, 99), ok)
	b.expect(b.put("ann", "long", 3072, 99), `"revision":2`)
	b.expect(b.put("bob", "long", quota, 99), ok)
	b.expect(b.put("ann", "new", 1024, 99), full)
	b.elapsed.Store(10)
	b.expect(b.put("ann", "new", 1025, 99), full)
	b.expect(b.call("ann", "memory.get", `{"id":"brief"}`), "stale")
	b.expect(b.put("ann", "new", 1024, 99), ok)
	if reason := b.signedReason(b.call("ann", "memory.get", `{"id":"brief"}`)); reason != "not-found" {
		t.Errorf("a dropped item gave %s", reason)
	}
}

func TestRacingPutsFillTheQuotaExactly(t *testing.T) {
	b := newBench(t)
	for round := range int64(2) { // the second replaces the first's, which have expired
		b.elapsed.Store(round)
		var group sync.WaitGroup
		var kept atomic.Int64
		for i := range int64(30) {
			group.Go(func() {
				if r := b.put("ann", strconv.FormatInt(100*round+i, 10), quota/8, round+1); strings.Contains(r.text, ok) {
					kept.Add(1)
				} else {
					b.expect(r, "memory-quota")
				}
			})
		}
		if group.Wait(); kept.Load() != 8 {
			t.Errorf("round %d kept %d items, want 8", round, kept.Load())
		}
	}
}

func TestOnlyTheLedgerTellsAForeignNameFromAnUnknownOne(t *testing.T) {
	b := newBench(t)
	bobs := b.put("bob", "his", 500, 99)
	varying := regexp.MustCompile(`[0-9a-f-]{36,64}|"entry":\d+`)
	for tool, arguments := range map[string][2]string{
		"memory.get":    {`{"id":"his"}`, `{"id":"not"}`},
		"audit.explain": {`{"ref":"` + bobs.Ref.String() + `"}`, `{"ref":"` + uuid.New().String() + `"}`},
	} {
		var seen []string
		for i, reason := range []string{"tenant-mismatch", "not-found"} {
			r := b.expect(b.call("ann", tool, "%s", arguments[i]), notFound)
			if got := b.signedReason(r); got != reason || r.Verdict != record.Deny {
				t.Errorf("%s signed %s %s, want %s", tool, r.Verdict, got, reason)
			}
			told := b.expect(b.call("ann", "audit.explain", `{"ref":"%s"}`, r.Ref), `"reasonCode":"not-found"`)
			seen = append(seen, string(r.Refusal.Result)+varying.ReplaceAllString(told.text, ""))
		}
		if seen[0] != seen[1] {
			t.Errorf("%s tells them apart:\n%s\n%s", tool, seen[0], seen[1])
		}
	}
	b.expect(b.put("ann", "his", 300, 99), `"revision":1`)
	b.expect(b.call("bob", "memory.get", `{"id":"his"}`), strings.Repeat("x", 200))
}

func TestASpendIsHeldAndItsStoryTold(t *testing.T) {
	b := newBench(t)
	const spend = `{"amountMinor":1250,"currency":"USD","payee":"acme","reference":"inv-1"}`
	held := b.expect(b.call("ann", "spend", spend), "defer:")
	must.Succeed(t, b.gate.Approve(t.Context(), operator, held.Ref))
	paid := b.call("ann", "spend", spend)
	b.expect(paid, `{"authorized":true,"ref":"`+paid.Ref.String()+`",`+spend[1:])
	for _, ref := range []uuid.UUID{held.Ref, paid.Ref} {
		told := b.expect(b.call("ann", "audit.explain", `{"ref":"%s"}`, ref),
			"Payments wait.", held.Ref.String(), `"what":"approve","by":"olga"`, paid.Ref.String(), `"findings":[]`)
		if strings.Contains(told.text, "token-of") || strings.Contains(told.text, `"arguments"`) {
			t.Errorf("the caller is told too much: %s", told.text)
		}
	}
	b.expect(b.call("ann", "audit.explain", `{"ref":"%s"}`, paid.Ref), `"outcome":"ok"`, `"witnessClass":"self"`)
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	b := newBench(t)
	for _, c := range [][3]string{
		{"memory.get", `{"id":7}`, `"id": expected text`},
		{"memory.put", `{"id":"a","body":1,"source":{}}`, "validUntilMs"},
		{"message.send", `{"to":"a@ok.test,b@evil.test","text":"x"}`, "one address"},
		{"message.send", `{"to":"a@ok.test\nBcc: b","text":"x"}`, "one address"},
		{"message.send", `{"to":"a@ok.test"}`, "text must"},
		{"message.read", `{"since":1}`, `"since"`},
		{"audit.explain", `{}`, "ref is missing"},
	} {
		b.expect(b.call("ann", c[0], "%s", c[1]), "deny:arguments-invalid", c[2])
	}
}

func TestAFullOutboxRefusesUntilTheOperatorTakes(t *testing.T) {
	b, ann := newBench(t), tenantOf("ann")
	send := func() reply {
		return b.call("ann", "message.send", `{"to":"a@ok.test","text":%q}`, strings.Repeat("x", maxTextBytes))
	}
	const fit = maxBoxBytes/maxTextBytes - 1
	first := b.expect(send(), `"queued":true`)
	for range fit - 1 {
		b.expect(send(), `"queued":true`)
	}
	b.expect(send(), "deny:outbox-full")
	taken, err := b.Take(t.Context(), operator, ann, Outbox, 1)
	if err != nil || len(taken) != 1 || taken[0].Ref != first.Ref {
		t.Fatalf("took %d messages, %v", len(taken), err)
	}
	b.expect(send(), `"queued":true`)
	if taken, err = b.Take(t.Context(), operator, ann, Outbox, math.MaxInt64); err != nil || len(taken) != fit {
		t.Fatalf("took %d messages, %v", len(taken), err)
	}
	_, entry, err := b.Ledger.View().Entry(b.Ledger.View().Size() - 1)
	must.Succeed(t, err)
	if c := entry.Control; c.Actor != operator || *c.Action.(*record.Mail) != (record.Mail{Tenant: ann, Box: "outbox", Taken: fit}) {
		t.Errorf("recorded %+v", c)
	}
}

func TestAnInboxIsOneTenantsAndBounded(t *testing.T) {
	b, ann := newBench(t), tenantOf("ann")
	for _, text := range []string{"first", "second"} {
		_, err := b.Put(t.Context(), operator, ann, text)
		must.Succeed(t, err)
	}
	b.expect(b.call("ann", "message.read", `{}`), `"from":"olga","text":"first"},{"seq":2,`)
	b.expect(b.call("bob", "message.read", `{}`), "[]")
	b.put("cy", "a", 300, 9)
	tenants, err := b.Tenants()
	if want := []Tenant{{ann, "ann", 2, 0}, {tenantOf("bob"), "bob", 0, 0}, {tenantOf("cy"), "cy", 0, 0}}; !slices.Equal(tenants, want) {
		t.Errorf("listed %v, %v", tenants, err)
	}
	for i := 0; i < maxBoxBytes/maxTextBytes && err == nil; i++ {
		_, err = b.Put(t.Context(), operator, ann, strings.Repeat("x", maxTextBytes))
	}
	if !errors.Is(err, errBoxFull) {
		t.Errorf("the inbox did not fill: %v", err)
	}
}
