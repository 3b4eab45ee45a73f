package torture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"verax/checkpoint/durable"
	"verax/checkpoint/must"
	"verax/ledger"
)

// contents gives every file of the ledger by its path.
func (w world) contents() map[string][]byte {
	site := w.site()
	paths := []string{site.Checkpoint(), site.Heartbeat()}
	names, _ := w.files.List(site.Store())
	for _, name := range names {
		paths = append(paths, w.files.PathJoin(site.Store(), name))
	}
	files := map[string][]byte{}
	for _, path := range paths {
		if content, err := durable.ReadUpTo(w.files, path, 1<<30); err == nil {
			files[path] = content
		}
	}
	return files
}

// A damage changes one file. A change that gives nil deletes it.
type damage struct {
	path, what string
	change     func([]byte) []byte
}

func (d damage) String() string { return filepath.Base(d.path) + " " + d.what }

func (d damage) to(w world) (world, error) {
	w = w.copy()
	if changed := d.change(w.contents()[d.path]); changed != nil {
		return w, durable.Replace(w.files, d.path, changed)
	}
	return w, w.files.Remove(d.path)
}

func deletion(path string) damage { return damage{path, "deleted", func([]byte) []byte { return nil }} }

func flip(path string, bit int) damage {
	return damage{path, fmt.Sprint("flipped at bit ", bit), func(b []byte) []byte { b[bit/8] ^= 1 << (bit % 8); return b }}
}

func damages(w world) (deletions, others []damage) {
	rng, files := rand.New(rand.NewPCG(*seed, 0)), w.contents()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		deletions = append(deletions, deletion(path))
		size := len(files[path])
		if size == 0 { // a marker says it all in its name
			others = append(others, damage{path, "filled", func([]byte) []byte { return []byte{1} }})
			continue
		}
		for range 12 {
			cut := rng.IntN(size)
			others = append(others,
				flip(path, rng.IntN(8*size)),
				flip(path, 8*size-1-rng.IntN(8*min(size, 256))), // footers, and the last record
				damage{path, fmt.Sprint("cut to ", cut), func(b []byte) []byte { return b[:cut] }})
		}
	}
	return deletions, others
}

// killed works, and loses the process once all that it has said is under a signed head.
func killed(t *testing.T, w world, work func(*body) error) world {
	b := newBody(w, fault{}, nil)
	must.Succeed(t, b.start())
	must.Succeed(t, errors.Join(work(b), b.beat()))
	left := b.left().copy()
	must.Succeed(t, b.stop())
	return left
}

// harmlessOrNamed requires that a body keeps to every fact, or that the ledger
// refuses to open or fails, and says that it is damaged.
func (w world) harmlessOrNamed(path string) (named bool, err error) {
	before, verdict := w.contents(), w.verify()
	b := newBody(w, fault{}, nil)
	if err = b.start(); err == nil {
		err = w.keptBy(b)
	}
	err = errors.Join(err, b.stop())
	switch {
	case err == nil && verdict == nil:
		return false, b.left().verify()
	case err == nil: // the body has had no need of the damaged part
		return true, nil
	case b.ledger != nil:
		if errors.Is(b.ledger.Err(), ledger.ErrDamaged) {
			return true, nil
		}
	case errors.Is(err, ledger.ErrDamaged) && filepath.Ext(path) == ".sst" && before[path] != nil && bytes.Equal(before[path], w.contents()[path]):
		return true, nil // a compaction can meet a table's rows before Open has returned
	case !maps.EqualFunc(before, w.contents(), bytes.Equal):
		return true, fmt.Errorf("the files were changed by a start that was refused: %w", err)
	case errors.Is(err, ledger.ErrDamaged):
		return true, nil
	}
	return false, fmt.Errorf("the damage is not named: %w", err)
}

func TestDamageIsHarmlessOrNamed(t *testing.T) {
	stopped, _, err := newWorld(t).live(fault{}, nil, workload)
	must.Succeed(t, err)
	for name, w := range map[string]world{"stopped": stopped, "killed": killed(t, newWorld(t), workload)} {
		t.Run(name, func(t *testing.T) {
			var tried, named atomic.Int64
			try := func(d damage, _ *rand.Rand) error {
				damaged, err := d.to(w)
				if err != nil {
					return err
				}
				isNamed, err := damaged.harmlessOrNamed(d.path)
				if tried.Add(1); isNamed {
					named.Add(1)
				}
				return err
			}
			deletions, others := damages(w)
			each(t, deletions, len(deletions), try)
			each(t, others, 20, try)
			t.Logf("damaged files: %d, of which %d named and the rest harmless", tried.Load(), named.Load())
		})
	}
}

func requireRefused(t *testing.T, w world, want string) {
	t.Helper()
	if _, _, err := w.live(fault{}, nil, idle); !errors.Is(err, ledger.ErrDamaged) || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func TestAnOlderStoreAndCheckpointAreHeldToTheHeartbeat(t *testing.T) {
	older, _, err := newWorld(t).live(fault{}, nil, idle)
	must.Succeed(t, err)
	newer, _, err := older.copy().live(fault{}, nil, (*body).echo)
	must.Succeed(t, err)
	path := older.site().Heartbeat()
	must.Succeed(t, durable.Replace(older.files, path, newer.contents()[path]))
	requireRefused(t, older, "its last heartbeat signed")
}

func TestAHoleBeforeTheLastLogIsFound(t *testing.T) {
	b := newBody(newWorld(t), fault{}, nil)
	must.Succeed(t, b.start())
	older := b.left().copy()
	// State alone, which no head covers, and enough of it to turn the log over twice.
	for i := range 12 {
		must.Succeed(t, b.ledger.Update(context.Background(), func(tx *ledger.Tx) error {
			tx.Set(fmt.Sprint("filler/", i), []byte(bulk()))
			return nil
		}))
	}
	newer := b.left().copy().contents()
	must.Succeed(t, b.stop())
	last := slices.Max(slices.DeleteFunc(slices.Collect(maps.Keys(newer)), func(path string) bool { return filepath.Ext(path) != ".log" }))
	must.Succeed(t, durable.Replace(older.files, last, newer[last]))
	requireRefused(t, older, "is lost, and later ones are not")
}

func TestDamageThatIsMetLaterStopsTheLedger(t *testing.T) {
	for name, read := range map[string]func(*ledger.Ledger, string){
		"view": func(l *ledger.Ledger, key string) { _, _ = l.View().Get(key) },
		"scan": func(l *ledger.Ledger, key string) {
			for state, err := range l.View().States(key) {
				if err == nil {
					t.Errorf("the damaged %s was read", state.Key)
				}
			}
		},
		"update that takes it for absent": func(l *ledger.Ledger, key string) {
			err := l.Update(context.Background(), func(tx *ledger.Tx) error {
				value, _ := tx.Get(key)
				tx.Set("copy", value)
				return nil
			})
			if err == nil {
				t.Error("an update committed after a failed read")
			}
		},
	} {
		// Random bytes are stored as they are, so they can be found in their table.
		w, filler := newWorld(t), make([]byte, 3*64<<10)
		_, _ = rand.NewChaCha8([32]byte{}).Read(filler)
		options := ledger.Options{Site: w.site(), Keys: w.keys}
		l, err := ledger.Open(options)
		must.Succeed(t, err)
		must.Succeed(t, errors.Join(l.Update(t.Context(), func(tx *ledger.Tx) error {
			for i, part := range slices.Collect(slices.Chunk(filler, 64<<10)) {
				tx.Set(fmt.Sprint("filler/", i), part)
			}
			return nil
		}), l.Close()))
		for path, content := range w.contents() {
			if at := bytes.Index(content, filler[96<<10:][:32]); at >= 0 && filepath.Ext(path) == ".sst" {
				w, err = flip(path, 8*at).to(w)
				must.Succeed(t, err)
			}
		}
		options.Site = w.site()
		if l, err = ledger.Open(options); errors.Is(err, ledger.ErrDamaged) {
			continue // a compaction met the damage first
		}
		must.Succeed(t, err)
		if read(l, "filler/1"); !errors.Is(l.Close(), ledger.ErrDamaged) || !errors.Is(l.Err(), ledger.ErrDamaged) {
			t.Errorf("%s: the ledger goes on, with error %v", name, l.Err())
		}
	}
}
