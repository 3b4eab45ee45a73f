package spread

import (
	"errors"
	"testing"
)

func TestResultsComeInOrderUpToTheFirstError(t *testing.T) {
	const total, never = 5000, -1
	errRead, errWork := errors.New("read"), errors.New("work")
	for _, c := range []struct {
		badRead, badWork, leave, results int
		err                              error
	}{
		{never, never, never, total, nil},
		{3, never, never, 3, errRead},
		{unhurried, never, never, unhurried, errRead},
		{never, 3, never, 3, errWork},
		{3001, 3000, never, 3000, errWork},
		{3000, 3001, never, 3000, errRead},
		{never, never, 3, 3, nil},
		{3001, never, 3000, 3000, nil},
	} {
		failAt := func(n, bad int, err error) error {
			if n == bad {
				return err
			}
			return nil
		}
		values := func(yield func(int, error) bool) {
			for n := range total {
				if !yield(n, failAt(n, c.badRead, errRead)) {
					return
				}
			}
		}
		var results int
		var last error
		for double, err := range Over(values, func(int) int { return 1 }, func(n int) (int, error) { return 2 * n, failAt(n, c.badWork, errWork) }) {
			if last != nil || err == nil && double != 2*results {
				t.Fatalf("%+v: got %d, %v after %d results and %v", c, double, err, results, last)
			}
			if last = err; err == nil {
				if results++; results == c.leave {
					break
				}
			}
		}
		if results != c.results || !errors.Is(last, c.err) {
			t.Errorf("%+v: got %d results and %v", c, results, last)
		}
	}
}

func TestPipelineKeepsOrderAndBoundsWhatItHolds(t *testing.T) {
	for _, size := range []int{1, maxPipelineBytes / 4} {
		folded := 0
		p := Pipeline[int]{Examine: func(*int) {}, Fold: func(n *int) {
			if *n != folded {
				t.Fatalf("entry %d came as number %d", *n, folded)
			}
			folded++
		}}
		const total = 100_000
		for n := range total {
			p.Add(n, size)
			if held := n + 1 - folded; held > total/2 || held*size > maxPipelineBytes+maxChunkBytes {
				t.Fatalf("holding %d entries of %d bytes", held, size)
			}
		}
		if p.Drain(); folded != total {
			t.Errorf("folded %d of %d", folded, total)
		}
	}
}
