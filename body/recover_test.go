package body

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"verax/body/config"
	"verax/body/gate"
	"verax/checkpoint"
	"verax/checkpoint/durable"
	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/record"
)

// powerCuts gives what a power loss would leave before each write of run, with none and with some of what is unsynced.
func powerCuts(disk *vfs.MemFS, run func(vfs.FS)) (cuts []*vfs.MemFS) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	run(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			cuts = append(cuts, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * (len(cuts) % 3), RNG: random}))
		}
		return nil
	})))
	return append(cuts, disk.CrashClone(vfs.CrashCloneCfg{}))
}

func TestRecoverySurvivesAPowerLossAtEachWrite(t *testing.T) {
	keys := record.Keys{Record: checkpoint.GenerateKey(), Effect: checkpoint.GenerateKey(), Checkpoint: checkpoint.GenerateKey()}
	on := func(files vfs.FS) ledger.Options {
		return ledger.Options{FS: files, Dir: "s", Keys: keys}
	}
	disk := vfs.NewCrashableMem()
	must.Succeed(t, ledger.Create(on(disk), "old"))
	old, err := ledger.Open(on(disk))
	must.Succeed(t, err)
	must.Succeed(t, old.Update(context.Background(), func(tx *ledger.Tx) error { tx.Set("revoked/stolen", []byte{1}); return nil }))
	must.Succeed(t, old.Close())
	must.Succeed(t, errors.Join(disk.Remove(on(disk).Checkpoint()), durable.SyncDir(disk, "s/public"), durable.SyncDir(disk, "")))

	cuts := powerCuts(disk, func(files vfs.FS) {
		_, err := Recover(on(files), "operator", false)
		must.Succeed(t, err)
	})
	t.Logf("%d cuts", len(cuts))
	for _, cut := range cuts {
		l, err := ledger.Open(on(cut))
		if err != nil {
			_, err = Recover(on(cut), "operator", false)
			must.Succeed(t, err)
			l, err = ledger.Open(on(cut))
			must.Succeed(t, err)
		}
		halt, haltErr := gate.ReadHalt(l.View())
		revoked, getErr := l.View().Get("revoked/stolen")
		genesis, genesisErr := l.View().Genesis()
		key, keyErr := durable.Read(cut, config.Dir("s").VerifierKey())
		kept, listErr := cut.List("s/previous")
		must.Succeed(t, errors.Join(haltErr, getErr, genesisErr, keyErr, listErr, l.Close()))
		wantKey := checkpoint.VerifierKey{Name: genesis.Origin, Key: keys.Checkpoint.Public()}
		if halt == nil || revoked == nil || genesis.Previous.Origin != "old" || string(key) != wantKey.String()+"\n" || len(kept) != 1 {
			t.Fatalf("halt %v, revoked %v, previous %v, key %s, kept %v", halt, revoked, genesis.Previous, key, kept)
		}
		previous, err := ledger.Read(ledger.Site{FS: cut, Dir: "s/previous/" + kept[0]})
		must.Succeed(t, err)
		if revoked, err := previous.Get("revoked/stolen"); revoked == nil {
			t.Fatalf("the old ledger lost its state: %v", err)
		}
		previous.Close()
	}
}
