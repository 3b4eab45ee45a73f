package verify

import (
	"errors"
	"strings"
	"testing"
	"time"

	"verax/checkpoint"
	"verax/checkpoint/must"
	"verax/ledger/record"
	"verax/watcher/pause"
)

// A watched history has one key for each watcher, and what the body has stored of them.
type watched struct {
	*history
	witness, tower, dog checkpoint.PrivateKey
	stored              []record.Cosigned
}

func newWatched(t *testing.T) *watched {
	w := &watched{history: newHistory(t), witness: checkpoint.GenerateKey(), tower: checkpoint.GenerateKey(), dog: checkpoint.GenerateKey()}
	w.spoil = func(s *Source) { s.Cosigned = func() ([]record.Cosigned, error) { return w.stored, nil } }
	return w
}

func (w *watched) head() checkpoint.Head { return w.tree.Head(origin) }

func (w *watched) signed(head checkpoint.Head, cosigners ...checkpoint.PrivateKey) []byte {
	signed := must.Get(head.Sign(w.keys.Checkpoint))
	for _, key := range cosigners {
		signed = append(signed, must.Get(must.Get(checkpoint.NewCosigner("watcher", key)).Cosign(head))...)
	}
	return signed
}

func (w *watched) store(role record.Role, key checkpoint.PrivateKey, head checkpoint.Head) {
	w.stored = append(w.stored, record.Cosigned{Role: role, Key: checkpoint.VerifierKey{Key: key.Public()}, Checkpoint: string(w.signed(head, key))})
	w.control(&record.Watcher{Role: role, Key: key.Public()})
}

func (w *watched) keep(signed []byte) { w.options.Kept = append(w.options.Kept, Kept{"file", signed}) }

func (w *watched) halt(halt *record.Halt) {
	w.controlBy(record.Actor{By: "watchdog", Via: "watchdog"}, halt)
}

func (w *watched) pause(origin string, key checkpoint.PrivateKey) {
	order := pause.NewOrder(time.UnixMilli(1), "silence")
	w.halt(&record.Halt{Order: order.ID.String(), Signed: must.Get(order.Sign(origin, key))})
}

func (w *watched) expect(check Name, status Status, says string) *Report {
	w.t.Helper()
	report := w.verify()
	if got := report.check(check); got.Status != status || !strings.Contains(got.Detail, says) || report.OK == (status == Fail) ||
		status == Fail && *report.FirstFailure != check {
		w.t.Errorf("want %s %q, got %+v and %q", status, says, got, report.Problems)
	}
	return report
}

func TestOnlyRowsBelowAWitnessedHeadGetItsClass(t *testing.T) {
	w := newWatched(t)
	w.rows(w.allow(), w.allow())
	open := w.allow()
	w.expect(Witness, Note, "none has cosigned; rows: 0 same-org, 2 self")
	before := w.head()
	w.rows(open)
	w.store(record.Witness, w.witness, before)
	w.store(record.Watchtower, w.tower, w.head())
	w.expect(Witness, Note, "rows: 2 same-org, 1 self; not pinned")
	w.expect(Watchtower, Note, "entries 0 to 7")

	w.store(record.Witness, checkpoint.GenerateKey(), w.head())
	w.expect(Witness, Note, "3 same-org, 0 self")
	w.options.Witness, w.options.Watchtowers = w.witness.Public(), []checkpoint.PublicKey{w.tower.Public()}
	w.expect(Witness, OK, "2 same-org, 1 self")

	w.keep(w.signed(w.head(), w.tower))
	w.expect(Witness, OK, "2 same-org, 1 self")
	w.keep(w.signed(before, w.tower))
	w.keep(w.signed(w.head(), w.witness))
	w.expect(KeptCheckpoint, OK, "3 checkpoints kept elsewhere, as far as entry 9")
	report := w.expect(Watchtower, OK, "entries 0 to 9")
	if report.Witnessed != (Witnessed{Self: 0, SameOrg: 3}) || len(report.Witnesses) != 1 || report.Watchtowers[0].Size != 10 || report.Watchtowers[0].AtMs == 0 {
		t.Errorf("%+v", report)
	}
}

func TestWhatWatchersDoNotBearOut(t *testing.T) {
	stranger := checkpoint.GenerateKey()
	forked, longer := checkpoint.Head{Origin: origin, Size: 4}, checkpoint.Head{Origin: origin, Size: 99}
	for _, test := range []struct {
		check Name
		says  string
		write func(*watched)
	}{
		{KeptCheckpoint, "file: the ledger is shorter", func(w *watched) { w.keep(w.signed(longer)) }},
		{KeptCheckpoint, "different", func(w *watched) { w.keep(w.signed(w.head())); w.keep(w.signed(forked)) }},
		{KeptCheckpoint, "not signed by", func(w *watched) { w.keep(must.Get(w.head().Sign(stranger))) }},
		{KeptCheckpoint, `"elsewhere"`, func(w *watched) { w.keep(w.signed(w.tree.Head("elsewhere"))) }},
		{KeptCheckpoint, "not a checkpoint", func(w *watched) { w.keep(nil) }},

		{Witness, "different", func(w *watched) { w.store(record.Witness, w.witness, forked) }},
		{Watchtower, "shorter", func(w *watched) { w.store(record.Watchtower, w.tower, longer) }},
		{Witness, "not cosigned", func(w *watched) {
			w.store(record.Witness, w.witness, w.head())
			w.stored[0].Checkpoint = string(w.signed(w.head(), stranger))
		}},
		{Witness, "not signed by", func(w *watched) {
			head := w.head()
			w.store(record.Witness, w.witness, head)
			w.stored[0].Checkpoint = string(must.Get(head.Sign(stranger))) + string(must.Get(must.Get(checkpoint.NewCosigner("w", w.witness)).Cosign(head)))
		}},
		{Witness, "no entry records", func(w *watched) { w.store(record.Watchtower, w.tower, w.head()); w.stored[0].Role = record.Witness }},
		{Witness, "cosigned no head", func(w *watched) { w.store(record.Witness, stranger, w.head()); w.options.Witness = w.witness.Public() }},
		{Witness, "a watchtower's", func(w *watched) {
			w.store(record.Watchtower, w.tower, w.head())
			w.keep(w.signed(w.head(), w.tower))
			w.options.Witness = w.tower.Public()
		}},
		{Watchtower, "cosigned no head", func(w *watched) { w.options.Watchtowers = []checkpoint.PublicKey{w.tower.Public()} }},
		{Storage, "bad block", func(w *watched) {
			w.spoil = func(s *Source) {
				s.Cosigned = func() ([]record.Cosigned, error) { return nil, errors.New("bad block") }
			}
		}},

		{Watchdog, "carries no order", func(w *watched) { w.halt(&record.Halt{}) }},
		{Watchdog, "which is not pinned", func(w *watched) {
			w.pinDogs(w.dog)
			w.pause(origin, w.dog)
			w.pause(origin, stranger)
		}},
		{Watchdog, "another body", func(w *watched) { w.pinDogs(w.dog); w.pause("elsewhere", w.dog) }},
		{Watchdog, "ordered no pause", func(w *watched) {
			w.pinDogs(w.dog)
			w.control(&record.Watcher{Role: record.Witness, Key: w.dog.Public()})
		}},
	} {
		t.Run(string(test.check)+" "+test.says, func(t *testing.T) {
			w := newWatched(t)
			w.rows(w.allow())
			test.write(w)
			if report := w.expect(test.check, Fail, test.says); report.Witnessed != (Witnessed{Self: 1}) {
				t.Errorf("%+v", report.Witnessed)
			}
		})
	}
}

func TestPausesAreCounted(t *testing.T) {
	w := newWatched(t)
	w.pinDogs(w.dog)
	w.control(&record.Watcher{Role: record.Watchdog, Key: w.dog.Public()})
	w.control(&record.Halt{})
	w.expect(Watchdog, OK, "0 pauses")

	w = newWatched(t)
	w.pause(origin, w.dog)
	w.expect(Watchdog, Note, "1 pause, each on a signed order; not pinned")
	w.pinDogs(w.dog)
	w.expect(Watchdog, OK, "1 pause")
	w.options = Options{}
	w.pause("elsewhere", w.dog)
	if report := w.expect(Watchdog, Note, "1 on an order for another body"); report.Pauses != 2 {
		t.Errorf("%d pauses", report.Pauses)
	}
}

func TestStartsAreSummedUp(t *testing.T) {
	w := newWatched(t)
	w.control(&record.Start{})
	w.control(&record.Stop{})
	w.expect(Restarts, OK, "1 start, 0 after a run with no stop; no gap")
	for _, gap := range []int64{5, 90_000, 7} {
		w.nowMs += 100_000
		w.control(&record.Start{GapMs: &gap})
	}
	if report := w.expect(Restarts, Note, "1m30s, and ended at 1970-01-01T00:03:20Z"); report.Starts != (Starts{4, 2, 90_000, 200_000}) {
		t.Errorf("%+v", report.Starts)
	}
}

func (w *watched) pinDogs(keys ...checkpoint.PrivateKey) {
	for _, key := range keys {
		w.options.Watchdogs = append(w.options.Watchdogs, key.Public())
	}
}

func TestSeveralWatchdogsArePinned(t *testing.T) {
	w, second := newWatched(t), checkpoint.GenerateKey()
	w.pause(origin, w.dog)
	w.pause(origin, second)
	w.pinDogs(w.dog)
	w.expect(Watchdog, Fail, "which is not pinned")
	w.pinDogs(second)
	w.expect(Watchdog, OK, "2 pauses")
	w.pinDogs(w.tower)
	w.expect(Watchdog, Fail, "ordered no pause")
}
