package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/ledger/record"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, site Site) Options {
	t.Helper()
	options := Options{Site: site, Keys: record.GenerateKeys()}
	check(t, site.FS.MkdirAll(site.Dir, 0o700))
	check(t, Create(options, "verax/test"))
	return options
}

func open(t *testing.T, options Options) *Ledger {
	t.Helper()
	l, err := Open(options)
	check(t, err)
	return l
}

func draft(verdict record.Verdict, arguments string) *Decision {
	parsed, _ := record.ParseArguments([]byte(arguments))
	return &Decision{Tool: "t", Hashes: parsed.Hashes("t"), Policy: record.Sum(nil), Verdict: verdict, Reason: "test", Arguments: parsed.Exact}
}

func add(l *Ledger, d Draft) (receipt Receipt, err error) {
	err = l.Update(context.Background(), func(tx *Tx) (err error) {
		receipt, err = tx.Append(d)
		return err
	})
	return receipt, err
}

func mustAdd(t *testing.T, l *Ledger, d Draft) Receipt {
	t.Helper()
	receipt, err := add(l, d)
	check(t, err)
	return receipt
}

func TestAnErrorDiscardsAnUpdate(t *testing.T) {
	l := open(t, create(t, Site{vfs.NewMem(), "/"}))
	defer l.Close()
	allow := mustAdd(t, l, draft(record.Allow, `{}`))
	changedMind := errors.New("changed my mind")
	err := l.Update(t.Context(), func(tx *Tx) error {
		tx.Set("key", []byte("value"))
		_, rowErr := tx.Append(Row{Allow: allow, Outcome: record.OK})
		_, controlErr := tx.Append(Control{record.Body(), &record.Stop{}})
		_, allowErr := tx.Append(draft(record.Allow, `{}`))
		return errors.Join(rowErr, controlErr, allowErr, changedMind)
	})
	if value, _ := l.View().Get("key"); err.Error() != changedMind.Error() || value != nil || l.View().Size() != 2 {
		t.Fatalf("left %q and %d entries (%v)", value, l.View().Size(), err)
	}
	mustAdd(t, l, Row{Allow: allow, Outcome: record.OK})
	if _, err := add(l, Row{Allow: allow, Outcome: record.OK}); err == nil {
		t.Error("an allow took a second row")
	}
	mustAdd(t, l, Control{record.Body(), &record.Stop{}})
}

func TestReopeningGoesOnFromTheEnd(t *testing.T) {
	options := create(t, Site{vfs.NewMem(), "/"})
	var last Receipt
	for round := range 20 {
		l := open(t, options)
		if round > 0 {
			if unfinished, err := l.View().Unfinished(); err != nil || len(unfinished) != 1 || unfinished[0] != last {
				t.Fatalf("unfinished: %v, %v; want %v", unfinished, err, last)
			}
			mustAdd(t, l, Row{Allow: last, Outcome: record.Unknown})
		}
		next := mustAdd(t, l, draft(record.Allow, `{}`))
		if _, entry, err := l.View().Entry(next.Index); err != nil || entry.Decision.Prev != last.Hash {
			t.Fatalf("round %d: the chain is broken (%v)", round, err)
		}
		if position, _, _ := l.View().Find(last.Ref); round > 0 && position != (record.Position{Decision: last.Index, Effects: last.Index + 1}) {
			t.Fatalf("the index says %v", position)
		}
		last = next
		check(t, l.Close())
	}
	snapshot, err := Read(options.Site)
	check(t, err)
	defer snapshot.Close()
	head, err := checkpoint.OpenHead(snapshot.Checkpoint, options.Keys.Checkpoint.Public())
	check(t, err)
	for stored, err := range snapshot.Entries(0, snapshot.Size()) {
		check(t, err)
		proof, err := tlog.ProveRecord(head.Size, stored.Index, snapshot)
		check(t, errors.Join(err, tlog.CheckRecord(proof, head.Size, head.Root, stored.Index, tlog.RecordHash(stored.Signed))))
	}
}

func TestUpdatesShareASync(t *testing.T) {
	l := open(t, create(t, Site{vfs.NewMem(), "/"}))
	defer l.Close()
	const callers = 50
	commits := map[*Tx]bool{}
	var updates sync.WaitGroup
	check(t, l.Update(t.Context(), func(*Tx) error {
		for range callers {
			updates.Go(func() {
				_ = l.Update(t.Context(), func(tx *Tx) error { commits[tx] = true; tx.Set("k", []byte{1}); return nil })
			})
		}
		for len(l.queue) < callers {
			time.Sleep(time.Millisecond)
		}
		return nil
	}))
	if updates.Wait(); len(commits) != 1 {
		t.Errorf("%d waiting updates took %d commits", callers, len(commits))
	}
}

func TestAFailedSyncIsNeverReportedAsDone(t *testing.T) {
	var failing atomic.Bool
	disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if failing.Load() && op.Kind == errorfs.OpFileSyncData {
			return errorfs.ErrInjected
		}
		return nil
	}))
	l := open(t, create(t, Site{disk, "/"}))
	failing.Store(true)
	for range 2 {
		if _, err := add(l, draft(record.Allow, `{}`)); err == nil {
			t.Fatal("an update succeeded")
		}
		failing.Store(false)
	}
	<-l.Failed()
	if _, err := l.Checkpoint(); err == nil || l.View().Size() != 1 {
		t.Errorf("a failed ledger shows %d entries, and signs a head with error %v", l.View().Size(), err)
	}
}

func TestOpenRefusesWhatItCannotContinue(t *testing.T) {
	for want, damage := range map[string]func(options *Options, older string){
		"is missing": func(o *Options, _ string) { check(t, os.Remove(o.Checkpoint())) },
		"checkpoint signed 2": func(o *Options, older string) {
			check(t, errors.Join(os.RemoveAll(o.Store()), os.Rename(At(older).Store(), o.Store())))
		},
		"not those that its checkpoint signed": func(o *Options, older string) {
			fork := open(t, Options{Site: At(older), Keys: o.Keys})
			mustAdd(t, fork, draft(record.Deny, `{"fork":true}`))
			check(t, errors.Join(fork.Close(), os.Rename(At(older).Checkpoint(), o.Checkpoint())))
		},
		"not those that began": func(o *Options, _ string) { o.Keys.Effect = checkpoint.GenerateKey() },
		"holds no ledger":      func(o *Options, _ string) { o.Dir = t.TempDir() },
		"another body":         func(o *Options, _ string) { l := open(t, *o); t.Cleanup(func() { _ = l.Close() }) },
	} {
		options, older := create(t, At(t.TempDir())), filepath.Join(t.TempDir(), "older")
		check(t, os.CopyFS(older, os.DirFS(options.Dir)))
		l := open(t, options)
		mustAdd(t, l, draft(record.Deny, `{}`))
		check(t, l.Close())
		damage(&options, older)
		if _, err := Open(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSnapshotsOfABusyWriterAreWhole(t *testing.T) {
	options := create(t, At(t.TempDir()))
	l := open(t, options)
	defer l.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Enough to turn the logs over and compact several times.
		for range 600 {
			_, _ = add(l, draft(record.Deny, `"`+strings.Repeat("x", 60_000)+`"`))
		}
	}()
	for writing := true; writing; {
		select {
		case <-done:
			writing = false
		default:
		}
		answered := l.View().Size()
		snapshot, err := Read(options.Site)
		check(t, err)
		var count int64
		for _, err := range snapshot.Entries(0, snapshot.Size()) {
			check(t, err)
			count++
		}
		if count < answered || count != snapshot.Size() {
			t.Fatalf("read %d of %d entries, after %d were answered", count, snapshot.Size(), answered)
		}
		snapshot.Close()
	}
}

func TestSpanFollowsTheClockBack(t *testing.T) {
	options := create(t, Site{vfs.NewMem(), "/"})
	var second atomic.Int64
	options.Now = func() time.Time { return time.Unix(second.Load(), 0) }
	l := open(t, options)
	defer l.Close()
	for _, at := range []int64{10, 20, 20, 30, 20, 40} { // entries 1 to 6
		second.Store(at)
		mustAdd(t, l, draft(record.Deny, `{}`))
	}
	for _, test := range [][4]int64{{10, 10, 1, 2}, {20, 20, 2, 6}, {30, 45, 4, 7}, {11, 19, 0, 0}} {
		if from, to, err := l.View().Span(time.Unix(test[0], 0), time.Unix(test[1], 0)); err != nil || from != test[2] || to != test[3] {
			t.Errorf("%v: got %d to %d, %v", test, from, to, err)
		}
	}
}
