package torture

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"verax/checkpoint/must"
)

var (
	part = flag.Int("part", 0, "try every case of this part, from 1 to 6, and not a sample")
	seed = flag.Uint64("seed", 1, "picks the sample, and what a power loss keeps")
)

// parts run in processes of their own, since a failed Pebble keeps its memory until the process ends.
const parts = 6

// each tries cases on every core: a part of them, else a seeded sample.
func each[C any](t *testing.T, cases []C, sample int, try func(C, *rand.Rand) error) {
	order := rand.New(rand.NewPCG(*seed, 0)).Perm(len(cases))
	if *part == 0 {
		order = order[:min(sample, len(order))]
	} else {
		order = slices.DeleteFunc(order, func(i int) bool { return i%parts+1 != *part })
	}
	next := make(chan int)
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := range next {
				if t.Failed() {
					continue
				}
				if err := try(cases[i], rand.New(rand.NewPCG(*seed, uint64(i)))); err != nil {
					t.Errorf("%v: %.1500v", cases[i], err)
				}
			}
		})
	}
	for _, i := range order {
		next <- i
	}
	close(next)
	workers.Wait()
}

func faultsUpTo(ops int) (all []fault) {
	for at := range ops {
		all = append(all, faultsAt(at+1)...)
	}
	return all
}

// A tally counts the faults that came. Concurrent runs differ in length, so a late one may not.
type tally struct{ powerLosses, failures atomic.Int64 }

func (c *tally) String() string {
	return fmt.Sprintf("%d power losses, %d failed operations", c.powerLosses.Load(), c.failures.Load())
}

func (c *tally) suffer(w world, f fault, rng *rand.Rand, work func(*body) error) (world, error) {
	w, ops, err := w.live(f, rng, work)
	switch {
	case ops < f.at:
	case f.powerLoss:
		c.powerLosses.Add(1)
	default:
		c.failures.Add(1)
		// The process has ended. Half of the time, the machine then goes down too.
		if rng.IntN(2) == 0 {
			w.files = w.files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * rng.IntN(2), RNG: rng})
		}
	}
	return w, err
}

func TestAFaultAtEveryOperation(t *testing.T) {
	fresh := newWorld(t)
	worked, ops, err := fresh.copy().live(fault{}, nil, workload)
	must.Succeed(t, err)
	must.Succeed(t, worked.copy().goesOn())
	_, startOps, err := worked.live(fault{}, nil, idle)
	must.Succeed(t, err)
	seconds := faultsUpTo(startOps)

	var first, second tally
	each(t, faultsUpTo(ops), 28, func(f fault, rng *rand.Rand) error {
		w, err := first.suffer(fresh.copy(), f, rng, workload)
		if err != nil {
			return err
		}
		if rng.IntN(2) == 0 {
			return w.goesOn()
		}
		again := seconds[rng.IntN(len(seconds))]
		if w, err = second.suffer(w, again, rng, idle); err == nil {
			err = w.goesOn()
		}
		if err != nil {
			return fmt.Errorf("then %v: %w", again, err)
		}
		return nil
	})
	t.Logf("crash points in a workload of %d operations: %v; in the starts that followed: %v", ops, &first, &second)
}

func TestAFaultAtEveryOperationOfTheNextStart(t *testing.T) {
	fresh, rng := newWorld(t), rand.New(rand.NewPCG(*seed, 0))
	_, ops, err := fresh.copy().live(fault{}, nil, workload)
	must.Succeed(t, err)
	for _, f := range []fault{{at: ops / 2, powerLoss: true, kept: 50}, {at: ops * 2 / 3, lands: true, lasts: true}} {
		crashed, _, err := fresh.copy().live(f, rng, workload)
		must.Succeed(t, err)
		_, startOps, err := crashed.copy().live(fault{}, nil, idle)
		must.Succeed(t, err)
		var count tally
		each(t, faultsUpTo(startOps), 7, func(f fault, rng *rand.Rand) error {
			w, err := count.suffer(crashed.copy(), f, rng, idle)
			if err != nil {
				return err
			}
			return w.goesOn()
		})
		t.Logf("crash points in the %d operations of a start and stop after a %v: %v", startOps, f, &count)
	}
}
