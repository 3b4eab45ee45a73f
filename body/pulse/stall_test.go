package pulse_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"verax/body/auth"
	"verax/body/config"
	"verax/body/gate"
	"verax/body/pulse"
	"verax/checkpoint"
	"verax/ledger"
	"verax/ledger/record"
	"verax/policy"
	"verax/watcher/pause"
)

// Only the store's log stalls, so the heartbeat's own file could still be written.
func TestAStalledDiskStopsThePulseAndTheNextCallIsHalted(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var stalled atomic.Bool
	stuck, freed := make(chan struct{}), make(chan struct{})
	stick, free := sync.OnceFunc(func() { close(stuck) }), sync.OnceFunc(func() { close(freed) })
	disk := errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if stalled.Load() && strings.HasSuffix(op.Path, ".log") && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			stick()
			<-freed
		}
		return nil
	}))
	dir, keys, log := config.Dir(t.TempDir()), record.GenerateKeys(), slog.New(slog.DiscardHandler)
	options := ledger.Options{FS: disk, Dir: string(dir), Keys: keys}
	must(errors.Join(os.Mkdir(dir.Pause(), 0o700), ledger.Create(options, "verax/test")))
	l, err := ledger.Open(options)
	must(err)
	rules, err := policy.Parse([]byte(`{"version":1,"default":"deny","rules":[{"id":"all","tool":"*"}]}`))
	must(err)
	g, err := gate.Open(gate.Options{Ledger: l, Policy: rules, PauseDir: dir.Pause(), Log: log})
	must(err)
	p, err := pulse.Start(pulse.Options{Dir: dir, Ledger: l, Gate: g, Key: keys.Checkpoint, Every: time.Hour, Log: log})
	must(err)
	t.Cleanup(func() { free(); must(errors.Join(p.Stop(), g.Close(), l.Close())) })
	published := func() *checkpoint.Heartbeat {
		file, err := os.ReadFile(dir.Heartbeat())
		must(err)
		beat, err := checkpoint.OpenHeartbeat(file, keys.Checkpoint.Public())
		must(err)
		return beat
	}

	before := published()
	stalled.Store(true)
	beaten := make(chan error, 1)
	go func() { beaten <- p.Beat(t.Context()) }()
	select {
	case <-stuck:
	case err := <-beaten:
		t.Fatalf("a beat ended (%v) with no sync of the store", err)
	}
	order := pause.NewOrder(time.Now(), "no heartbeat")
	signed, err := order.Sign(l.Origin(), checkpoint.GenerateKey())
	must(errors.Join(err, pause.Write(dir.Pause(), order.ID, signed)))
	if beat := published(); beat.Sequence != before.Sequence || len(beaten) > 0 {
		t.Fatalf("a stalled disk let out %+v", beat)
	}

	free()
	caller := &auth.Caller{Subject: "agent", Tenant: "agent", TokenID: "token", Expires: time.Now().Add(time.Hour)}
	answer, err := g.Call(t.Context(), gate.Call{Caller: caller, Name: "t", Tool: idleTool{}, Arguments: []byte(`{}`)})
	must(errors.Join(err, <-beaten, p.Beat(t.Context())))
	_, recorded, err := l.View().Find(answer.Ref)
	if must(err); !recorded || answer.Verdict != record.Deny || answer.Refusal.Reason != gate.ReasonHalted {
		t.Errorf("the first call got %+v; recorded: %t", answer, recorded)
	}
	if beat := published(); beat.Halt == nil {
		t.Errorf("the pulse came back without the halt: %+v", beat)
	}
}

type idleTool struct{}

func (idleTool) Schema() *policy.Schema { return nil }

func (idleTool) Run(context.Context, *gate.Permit) gate.Settlement {
	return gate.Settled(gate.Effect{Outcome: record.OK})
}
