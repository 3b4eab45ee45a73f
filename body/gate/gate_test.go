package gate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"uuid"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
	"verax/watcher/pause"
)

const allowAll = `{"id":"all","tool":"*"}`

func TestAllowIsDurableBeforeTheToolRuns(t *testing.T) {
	b := newBench(t, allowAll)
	var disk *vfs.MemFS
	b.during = func() { disk = b.cutPower() }
	answer := b.expect("t", `{"_ref":"once"}`, "ok")

	b.restartOn(disk)
	position, found, err := b.ledger.View().Find(answer.Ref)
	if !found || err != nil {
		t.Fatalf("the allow was lost (%v)", err)
	}
	_, entry, err := b.ledger.View().Entry(position.Effects)
	if err != nil || entry.Effects == nil || entry.Effects.Rows[0].Outcome != record.Unknown {
		t.Errorf("the restart left %+v, %v; want the outcome unknown", entry, err)
	}
	b.expect("t", `{"_ref":"once"}`, "outcome-unknown")
}

func TestRacingApprovalsKeepEachDaysBudget(t *testing.T) {
	b := newBench(t, `{"id":"pay","tool":"spend","mode":"approve",
		"spend":{"maxAmountMinor":100,"currency":"USD","payees":["acme"],"dailyMaxMinor":1000}}`)
	payment := func(i int) string {
		return fmt.Sprintf(`{"amountMinor":100,"currency":"USD","payee":"acme","reference":"%d"}`, i)
	}
	var held [100]Answer
	for i := range held {
		held[i] = b.expect("spend", payment(i), "approval-required")
	}
	b.expect("spend", payment(len(held)), "too-many-holds")

	// Midnight comes, and goes again, while they race.
	evening := b.clock.Load()
	var turns atomic.Int64
	b.during = func() { b.clock.Store(evening + turns.Add(1)%2*time.Minute.Milliseconds()) }
	collect := func(i int) (Answer, error) { return b.try(caller("agent", "token"), "spend", payment(i)) }
	b.race(len(held), func(i int) (Answer, error) {
		if err := b.Approve(t.Context(), operator, held[i].Ref); err != nil {
			t.Error(err)
		}
		return collect(i)
	})
	b.during = nil
	for _, at := range []int64{evening, evening + time.Minute.Milliseconds()} {
		b.clock.Store(at)
		b.race(len(held), collect)
	}
	days := map[string]int{}
	for stored, err := range b.ledger.View().Entries(0, 1<<20) {
		entry, parseErr := record.Parse(stored.Signed)
		if b.check(errors.Join(err, parseErr)); entry.Decision != nil && entry.Decision.Verdict == record.Allow {
			if !strings.Contains(string(stored.Context), `"spend":{"amountMinor":100,"currency":"USD","payee":"acme"}`) {
				t.Errorf("a context, which every export holds, should state the amount and payee alone: %s", stored.Context)
			}
			days[day(time.UnixMilli(entry.Decision.AtMs), 0)]++
		}
	}
	if days["2027-01-01"] != 10 || days["2027-01-02"] != 10 || b.runs.Load() != 20 {
		t.Errorf("%d runs, by day %v; want ten on each", b.runs.Load(), days)
	}
}

func TestRateHoldsForAnySixtySeconds(t *testing.T) {
	b := newBench(t, `{"id":"all","tool":"*","limits":{"ratePerMinute":2}}`)
	for _, step := range []struct {
		afterMs int64
		want    string
	}{{59_000, "ok"}, {500, "ok"}, {1000, "rate-limited"}, {-30_000, "rate-limited"}, {88_000, "rate-limited"}, {2000, "ok"}} {
		b.clock.Add(step.afterMs)
		b.expect("t", `{}`, step.want)
	}
}

func TestAnUnreadableCounterRefuses(t *testing.T) {
	for _, key := range []string{"count/rate/agent/all", "count/day/2027-01-01/agent/all", haltKey} {
		b := newBench(t, `{"id":"all","tool":"*","limits":{"ratePerMinute":9,"dailyMax":9}}`)
		b.check(b.ledger.Update(t.Context(), func(tx *ledger.Tx) error { tx.Set(key, []byte("junk")); return nil }))
		b.expect("t", `{}`, "state-unreadable")
	}
}

func TestAnOrderThatComesDuringTheSyncStopsTheRun(t *testing.T) {
	b := newBench(t, allowAll)
	r := newRequest(Call{Caller: caller("agent", "token"), Name: "t", Tool: b})
	a, err := b.admit(t.Context(), r)
	b.check(errors.Join(err, os.WriteFile(filepath.Join(b.pause, "junk"), nil, 0o600)))
	if effect, err := b.run(t.Context(), a.permit); err != nil || effect.Outcome != record.NotRun || b.runs.Load() != 0 {
		t.Errorf("got %+v, %v after %d runs", effect, err, b.runs.Load())
	}
}

func (b *bench) order(order pause.Order) {
	raw, err := order.Plain()
	b.check(errors.Join(err, pause.Write(b.pause, order.ID, raw)))
}

// causes records the orders that have come, and gives the indexes of all that are in force.
func (b *bench) causes() (indexes []int64) {
	halt, err := b.Halted(context.Background())
	if b.check(err); halt != nil {
		for _, cause := range halt.Causes {
			indexes = append(indexes, cause.Index)
		}
	}
	return indexes
}

func TestResumeLiftsOnlyWhatWasShown(t *testing.T) {
	b := newBench(t, allowAll)
	first, second := pause.NewOrder(b.now(), "first"), pause.NewOrder(b.now(), "second")
	b.order(first)
	shown := b.causes()
	b.order(second)
	if left, err := b.Resume(t.Context(), operator, shown); err != nil || left == nil || len(left.Causes) != 1 || left.Causes[0].Reason != "second" {
		t.Fatalf("left %+v, %v", left, err)
	}
	b.expect("t", `{}`, "halted")
	_, err := b.Resume(t.Context(), operator, b.causes())
	b.check(err)
	b.order(first) // lifted, so it does not halt again
	b.expect("t", `{}`, "ok")
}

func TestAMissingPauseDirectoryHalts(t *testing.T) {
	b := newBench(t, allowAll)
	b.check(os.Remove(b.pause))
	b.expect("t", `{}`, "halted")
	_, err := b.Resume(t.Context(), operator, b.causes())
	b.check(err)
	b.expect("t", `{}`, "ok")
}

func TestRefsAreForgottenAndLargeAnswersNotKept(t *testing.T) {
	b := newBench(t, allowAll)
	large := `{"_ref":"large","text":"` + strings.Repeat("x", maxReplayBytes) + `"}`
	first, again := b.expect("t", large, "ok"), b.expect("t", large, "ok")
	if again.Ref != first.Ref || again.Effect.Result != nil || again.Effect.Problem == "" || b.runs.Load() != 1 {
		t.Errorf("the repeat has ref %s and problem %q after %d runs", again.Ref, again.Effect.Problem, b.runs.Load())
	}
	b.expect("t", `{"_ref":"small"}`, "ok")
	b.clock.Add(refLifetime.Milliseconds() + 1)
	_, err := b.sweepRefs(t.Context(), b.now())
	b.check(err)
	for state, err := range b.ledger.View().States("ref") {
		t.Errorf("%s is left (%v)", state.Key, err)
	}
}

func TestLowDiskTurnsCallsAwayButNotAHalt(t *testing.T) {
	b := newBench(t, allowAll)
	b.during = func() { b.disk.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: 1 << 20, TotalBytes: 1 << 30}) }
	b.expect("t", `{}`, "ok")
	b.expect("t", `{}`, ErrDiskLow.Error())
	b.check(b.Halt(t.Context(), operator, pause.NewOrder(b.now(), "")))
	b.disk.TestingSetDiskUsage(vfs.DiskUsage{})
	b.expect("t", `{}`, "halted")
}

func TestNoHaltIsDroppedBehindMany(t *testing.T) {
	b := newBench(t, allowAll)
	for range maxCauses + 1 {
		b.check(b.Halt(t.Context(), operator, pause.NewOrder(b.now(), "")))
	}
	if causes := len(b.causes()); causes != maxCauses+1 {
		t.Errorf("%d of %d halts are in force", causes, maxCauses+1)
	}
}

func TestAStrayFileWrittenAgainIsAnotherHalt(t *testing.T) {
	b := newBench(t, allowAll)
	touch := func(second int64) {
		draft := filepath.Join(t.TempDir(), "STOP")
		b.check(errors.Join(os.WriteFile(draft, nil, 0o600), os.Chtimes(draft, time.Time{}, time.Unix(second, 0)), os.Rename(draft, filepath.Join(b.pause, "STOP"))))
	}
	touch(1)
	shown := b.causes()
	touch(2)
	b.causes()
	if left, err := b.Resume(t.Context(), operator, shown); left == nil {
		t.Errorf("the second was lifted unseen (%v)", err)
	}
}

func TestAnApprovalEndsWithTheInputsOfItsCall(t *testing.T) {
	b := newBench(t, `{"id":"all","tool":"*","mode":"approve"}`)
	held := b.expect("t", `{"_inputs":[{"id":"m","versionHash":"`+record.Sum(nil).String()+`"}]}`, "approval-required")
	b.check(b.Approve(t.Context(), operator, held.Ref))
	b.stale.Store(true)
	b.expect("t", `{}`, "input-invalid")
	b.check(b.tend(t.Context()))
	b.expect("t", `{}`, "expired")
}

func TestAGapGrowsUntilABeatIsPublished(t *testing.T) {
	b := newBench(t, allowAll)
	published := b.clock.Load()
	var vitals Vitals
	for range maxGaps + 1 {
		b.clock.Add(2000)
		vitals.BeatAtMs = published
		b.check(b.ledger.Update(t.Context(), func(tx *ledger.Tx) error { return vitals.Beat(tx, 1000) }))
	}
	if gap := vitals.GapAt(published + 1); len(vitals.Gaps) != 1 || gap.UntilMs != b.clock.Load() {
		t.Errorf("the gaps are %v", vitals.Gaps)
	}
}

func TestAPolicyIsNeverAskedAboutBrokenJSON(t *testing.T) {
	p := newBench(t, `{"id":"r","tool":"t","when":"args.path == '/a'"}`).policy
	for arguments, want := range map[string]policy.Reason{`{"path":"/a"}`: policy.ReasonAllow, `{"path":"/a",`: ReasonArgumentsInvalid} {
		if got := Judge(p, "t", "caller", nil, []byte(arguments)); got.Reason != want {
			t.Errorf("%s gives %s, want %s", arguments, got.Reason, want)
		}
	}
}

func TestHoldsAreFoundAndCountedAsTheyAreListed(t *testing.T) {
	b := newBench(t, `{"id":"all","tool":"*","mode":"approve"}`)
	var refs []uuid.UUID
	for i := range 4 {
		refs = append(refs, b.expect("t", fmt.Sprintf(`{"n":%d}`, i), "approval-required").Ref)
	}
	b.check(errors.Join(b.Approve(t.Context(), operator, refs[1]), b.Reject(t.Context(), operator, refs[2])))
	agree := func(wantWaiting, wantApproved int, want ...uuid.UUID) {
		t.Helper()
		waiting, approved, err := b.CountHolds(t.Context())
		listed, listErr := OpenHolds(b.ledger.View(), b.now())
		if b.check(errors.Join(err, listErr)); waiting != wantWaiting || approved != wantApproved || len(listed) != len(want) {
			t.Errorf("%d waiting, %d approved, %d listed", waiting, approved, len(listed))
		}
		for _, ref := range append(refs, uuid.Nil()) {
			if h, err := OpenHold(b.ledger.View(), ref, b.now()); err != nil || (h != nil) != slices.Contains(want, ref) {
				t.Errorf("%s gives %+v, %v", ref, h, err)
			}
		}
	}
	agree(2, 1, refs[0], refs[1], refs[3])
	b.clock.Add(b.policy.ApprovalTTL().Milliseconds())
	agree(0, 0)
}
