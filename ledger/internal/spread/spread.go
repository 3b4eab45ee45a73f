// Package spread does the work on a stream's values on all cores.
package spread

import (
	"iter"
)

// The first values are worked on one by one, so that a reader who wants few pays for no more.
const unhurried = 256

// Over gives work's result for each value, in order. The first error, of either, ends it.
// It reads ahead by a bounded number of bytes, which size estimates.
func Over[In, Out any](values iter.Seq2[In, error], size func(In) int, work func(In) (Out, error)) iter.Seq2[Out, error] {
	type job struct {
		in  In
		out Out
		err error
	}
	return func(yield func(Out, error) bool) {
		more, count := true, 0
		line := Pipeline[job]{
			Examine: func(j *job) {
				if j.err == nil {
					j.out, j.err = work(j.in)
				}
			},
			Fold: func(j *job) { more = more && yield(j.out, j.err) && j.err == nil },
		}
		for in, err := range values {
			if count++; count <= unhurried {
				j := job{in: in, err: err}
				line.Examine(&j)
				line.Fold(&j)
			} else {
				line.Add(job{in: in, err: err}, size(in))
			}
			if !more || err != nil {
				break
			}
		}
		line.Drain()
	}
}
