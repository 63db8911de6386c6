package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

var jobs = slices.Concat(changingJobs, callJobs, keyJobs, scanJobs, sortingJobs, movingJobs, narrowJobs, nestedJobs, productJobs, networkJobs, functionJobs, arrayJobs, graphJobs)

// A job is named by its kind and its work. setUp makes the operands, which is not timed.
type job struct {
	name  string
	setUp func(*site) sides
}

// sides is the same work done twice: by Skiff, and by a plain loop.
type sides struct {
	skiff func() error
	loop  func()
}

// site is where a job makes its operands.
type site struct {
	res    *resources.Handle
	seed   uint64
	rounds int            // in which to compare the sides
	checks []func() error // one for each output
	err    error          // of setting up
}

// prepare sets a job up, and checks that its sides agree.
func (j job) prepare(res *resources.Handle) (sides, error) {
	s := &site{res: res, rounds: 1}
	both := j.setUp(s)
	if s.err != nil {
		return both, s.err
	}
	for range s.rounds {
		if err := both.skiff(); err != nil {
			return both, err
		}
		both.loop()
		for _, check := range s.checks {
			if err := check(); err != nil {
				return both, err
			}
		}
	}
	return both, nil
}

// inTurn makes each call of a side take the next of many cases, in an order that has no trend.
func (s *site) inTurn(cases int, skiff func(i int) error, loop func(i int)) sides {
	s.rounds = 40
	order, ours, theirs := inputs.Permutation(cases, s.nextSeed()), 0, 0
	next := func(at *int) int {
		if *at++; *at == cases {
			*at = 0
		}
		return int(order[*at])
	}
	return sides{func() error { return skiff(next(&ours)) }, func() { loop(next(&theirs)) }}
}

func (s *site) nextSeed() uint64 {
	s.seed++
	return s.seed
}

// floats returns a random input, as a view and as the slice behind it.
func (s *site) floats(extents ...int) (mdspan.View[float32], []float32) {
	data := inputs.Signed(product(extents), s.nextSeed())
	return mdspan.Of(data, extents...), data
}

func (s *site) doubles(extents ...int) (mdspan.View[float64], []float64) {
	data := convert[float64](inputs.Signed(product(extents), s.nextSeed()))
	return mdspan.Of(data, extents...), data
}

// keys returns n random numbers below limit.
func (s *site) keys(n, limit int) (mdspan.View[int32], []int32) {
	data := inputs.Keys(n, limit, s.nextSeed())
	return mdspan.Of(data), data
}

// output returns a view for Skiff to write, and a slice for the loop. Both start as ones, so that
// a side that forgets to clear its sums is found out.
func output[T mdspan.Number](s *site, extents ...int) (mdspan.View[T], []T) {
	got := slices.Repeat([]T{1}, product(extents))
	want := slices.Clone(got)
	s.checks = append(s.checks, func() error { return compare(got, want) })
	return mdspan.Of(got, extents...), want
}

// compare lets floats differ by what another order of a long sum explains. Integers must be equal.
func compare[T mdspan.Number](got, want []T) error {
	var tolerance float64
	switch any(want).(type) {
	case []float32:
		tolerance = 1e-4
	case []float64:
		tolerance = 1e-12
	}
	tolerance *= max(float64(slices.Max(want)), -float64(slices.Min(want)))
	for i, w := range want {
		near := tolerance > 0 && math.Abs(float64(got[i])-float64(w)) <= tolerance
		if got[i] != w && !near {
			return fmt.Errorf("element %d is %v, and the loop gives %v", i, got[i], w)
		}
	}
	return nil
}

func product(extents []int) int {
	n := 1
	for _, extent := range extents {
		n *= extent
	}
	return n
}

func convert[To, From mdspan.Number](from []From) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = To(v)
	}
	return to
}
