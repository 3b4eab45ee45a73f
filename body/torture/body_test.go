package torture

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/body/config"
	"verax/body/gate"
	"verax/body/pulse"
	"verax/body/tools"
	"verax/checkpoint/must"
	"verax/ledger"
	"verax/ledger/record"
	"verax/ledger/verify"
	"verax/policy"
)

const document = `{"version":1,"default":"deny","limits":{"ratePerMinute":100000},"rules":[
	{"id":"held","tool":"held","mode":"approve","text":"It waits."},
	{"id":"echo","tool":"echo","text":"It runs."},
	{"id":"memory","tool":"memory.*","text":"It is kept."}]}`

// A fact is something that a body has said or done. It returns an error if a later body goes against it.
type fact func(*body) error

// A world is what outlasts a process: the files, and what others know.
type world struct {
	dir   config.Dir // on the real disk it holds only an empty pause directory
	keys  record.Keys
	files *vfs.MemFS
	facts []fact
}

func newWorld(t *testing.T) world {
	w := world{dir: config.Dir(t.TempDir()), keys: record.GenerateKeys(), files: vfs.NewCrashableMem()}
	must.Succeed(t, errors.Join(os.Mkdir(w.dir.Pause(), 0o700), ledger.Create(ledger.Options{Site: w.site(), Keys: w.keys}, "verax/test")))
	return w.copy()
}

func (w world) site() ledger.Site { return ledger.Site{FS: w.files, Dir: string(w.dir)} }

// copy gives a world of its own, in which all is synced.
func (w world) copy() world {
	w.files = w.files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
	return w
}

// verify runs the shipped verifier on the files as they lie.
func (w world) verify() error {
	snapshot, err := ledger.Read(w.site())
	if err != nil {
		return err
	}
	defer snapshot.Close()
	source := verify.Source{Entries: snapshot.Entries(0, snapshot.Size()), Checkpoint: snapshot.Checkpoint}
	report, err := verify.Ledger(context.Background(), source, verify.Options{})
	if err == nil && !report.OK {
		err = fmt.Errorf("the ledger does not verify: %q", report.Problems)
	}
	return err
}

// A body is one process in a world, wired as the real one is.
type body struct {
	disk   *disk
	ledger *ledger.Ledger
	gate   *gate.Gate
	pulse  *pulse.Pulse
	tools  map[string]gate.Tool
	stops  []func() error
	// These are as they were at the start.
	halt      gate.Halt
	firstBeat int64

	mu sync.Mutex
	world
	dark bool // the power has gone, so nothing that follows has happened
	runs map[string]int
}

func newBody(w world, f fault, rng *rand.Rand) *body {
	w.facts = slices.Clone(w.facts)
	b := &body{world: w, runs: map[string]int{}}
	b.disk = &disk{MemFS: w.files, fault: f, rng: rng, onRename: b.watch, onPowerLoss: func(left *vfs.MemFS) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.files, b.dark = left, true
	}}
	return b
}

func (b *body) note(f fact) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.dark {
		b.facts = append(b.facts, f)
	}
}

func (b *body) start() error {
	log := slog.New(slog.DiscardHandler)
	rules, err := policy.Parse([]byte(document))
	if err != nil {
		return err
	}
	// Small logs, so that a short workload turns them over, flushes and compacts.
	options := ledger.Options{FS: b.disk, Dir: string(b.dir), Keys: b.keys, LogBytes: 48 << 10}
	if b.ledger, err = ledger.Open(options); err != nil {
		return err
	}
	b.stops = append(b.stops, b.ledger.Close)
	if b.gate, err = gate.Open(gate.Options{Ledger: b.ledger, Policy: rules, PauseDir: b.dir.Pause(), InputValid: tools.InputValid, Log: log}); err != nil {
		return err
	}
	b.stops = append(b.stops, b.gate.Close)
	if err := pulse.MirrorStarts(b.ledger, b.dir); err != nil {
		return err
	}
	if b.pulse, err = pulse.Start(pulse.Options{Dir: b.dir, Ledger: b.ledger, Gate: b.gate, Key: b.keys.Checkpoint, Every: time.Hour, Log: log}); err != nil {
		return err
	}
	b.stops = append(b.stops, b.pulse.Stop)
	b.tools = map[string]gate.Tool{"echo": b, "held": b}
	for _, tool := range tools.All(b.ledger, 1<<20) {
		b.tools[tool.Name] = tool.Tool
	}
	return nil
}

func (b *body) stop() (err error) {
	for _, stop := range slices.Backward(b.stops) {
		err = errors.Join(err, stop())
	}
	return err
}

// left gives the world as it is now.
func (b *body) left() world {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.world
}

// live starts a body, lets it work and stops it. Only an error that the fault does not explain is returned.
func (w world) live(f fault, rng *rand.Rand, work func(*body) error) (after world, ops int, err error) {
	b := newBody(w, f, rng)
	if err = b.start(); err == nil {
		err = work(b)
	}
	if err = errors.Join(err, b.stop()); b.disk.struck() && !f.powerLoss {
		err = nil
	}
	ops = b.disk.end()
	return b.left(), ops, err
}

func idle(*body) error { return nil }

// goesOn requires that the files verify, that a body starts on them and keeps to
// every fact, and that they then verify again.
func (w world) goesOn() error {
	if err := w.verify(); err != nil {
		return err
	}
	after, _, err := w.live(fault{}, nil, w.keptBy)
	if err != nil {
		return err
	}
	return after.verify()
}

func (w world) keptBy(b *body) error {
	halt, err := b.gate.Halted(context.Background())
	if halt != nil {
		b.halt = *halt
		err = b.resume(halt)
	}
	for _, fact := range w.facts {
		err = errors.Join(err, fact(b))
	}
	return err
}
