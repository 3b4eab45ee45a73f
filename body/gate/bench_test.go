package gate

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/body/auth"
	"verax/ledger"
	"verax/ledger/record"
	"verax/ledger/verify"
	"verax/policy"
)

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A bench is a real gate and ledger, on a disk that can lose power and a clock that is set by hand.
type bench struct {
	*Gate
	t      tester
	disk   *vfs.MemFS
	keys   record.Keys
	pause  string
	policy *policy.Policy
	stale  atomic.Bool  // every memory item is
	clock  atomic.Int64 // Unix milliseconds
	runs   atomic.Int64
	// during is called while a tool runs.
	during func()
}

var operator = record.Actor{By: "operator", Via: "test"}

func (b *bench) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("%v", err)
	}
}

func newBench(t tester, rules string) *bench {
	b := &bench{t: t, disk: vfs.NewCrashableMem(), keys: record.GenerateKeys()}
	b.clock.Store(time.Date(2027, 1, 1, 23, 59, 0, 0, time.UTC).UnixMilli())
	dir, err := os.MkdirTemp("", "gate")
	b.pause = filepath.Join(dir, "pause")
	b.check(errors.Join(err, os.Mkdir(b.pause, 0o700), ledger.Create(b.ledgerOptions(), "verax/test")))
	b.policy = b.parse(rules)
	b.start()
	t.Cleanup(func() {
		b.stop()
		b.verify()
		b.check(os.RemoveAll(dir))
	})
	return b
}

func (b *bench) parse(rules string) *policy.Policy {
	p, err := policy.Parse([]byte(`{"version":1,"default":"deny","approvalTtlMs":3600000,"rules":[` + rules + `]}`))
	b.check(err)
	return p
}

func (b *bench) now() time.Time { return time.UnixMilli(b.clock.Load()) }

func (b *bench) ledgerOptions() ledger.Options {
	return ledger.Options{FS: b.disk, Dir: "/", Keys: b.keys, Now: b.now}
}

func (b *bench) start() {
	l, err := ledger.Open(b.ledgerOptions())
	b.check(err)
	b.Gate, err = Open(Options{
		Ledger: l, Policy: b.policy, PauseDir: b.pause, Log: slog.New(slog.DiscardHandler),
		InputValid: func(*ledger.Tx, string, record.Input) (bool, error) { return !b.stale.Load(), nil },
	})
	b.check(err)
}

func (b *bench) stop() { b.check(errors.Join(b.Close(), b.ledger.Close())) }

// restartOn goes on from a copy of the disk that holds only what was synced.
func (b *bench) restartOn(disk *vfs.MemFS) {
	b.stop()
	b.disk = disk
	b.start()
}

func (b *bench) cutPower() *vfs.MemFS { return b.disk.CrashClone(vfs.CrashCloneCfg{}) }

func (b *bench) verify() {
	snapshot, err := ledger.Read(b.ledgerOptions().Site)
	b.check(err)
	defer snapshot.Close()
	source := verify.Source{Entries: snapshot.Entries(0, snapshot.Size()), Checkpoint: snapshot.Checkpoint}
	report, err := verify.Ledger(context.Background(), source, verify.Options{})
	if b.check(err); !report.OK {
		b.t.Fatalf("the ledger does not verify: %q", report.Problems)
	}
}

func (*bench) Schema() *policy.Schema { return nil }

// Run makes a bench its own tool, which answers with its arguments.
func (b *bench) Run(_ context.Context, permit *Permit) Settlement {
	if b.runs.Add(1); b.during != nil {
		b.during()
	}
	return Settled(Effect{Outcome: record.OK, Result: permit.Arguments()})
}

func caller(tenant, token string) *auth.Caller {
	return &auth.Caller{Subject: tenant, Tenant: tenant, TokenID: token, Expires: time.Unix(1<<40, 0)}
}

func (b *bench) try(who *auth.Caller, tool, arguments string) (Answer, error) {
	return b.Call(context.Background(), Call{Caller: who, Name: tool, Tool: b, Arguments: []byte(arguments)})
}

// expect calls as one tenant, and wants an outcome or the reason for none.
func (b *bench) expect(tool, arguments, want string) Answer {
	b.t.Helper()
	answer, err := b.try(caller("agent", "token"), tool, arguments)
	if got := summary(answer, err); got != want {
		b.t.Fatalf("%s %.100s: got %s, want %s", tool, arguments, got, want)
	}
	return answer
}

func summary(a Answer, err error) string {
	switch {
	case err != nil:
		return err.Error()
	case a.Verdict == record.Allow:
		return string(a.Effect.Outcome)
	}
	return string(a.Refusal.Reason)
}

// race makes n calls at once.
func (b *bench) race(n int, call func(i int) (Answer, error)) {
	var all sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		all.Go(func() { _, errs[i] = call(i) })
	}
	all.Wait()
	b.check(errors.Join(errs...))
}
