package main

import (
	"math/rand/v2"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// arrayJobs are everyday arithmetic on whole arrays.
var arrayJobs = []job{
	{"array/row sums of [1001, 203]", rowSums(1001, 203)},
	{"array/column sums of [1001, 203]", columnSums(1001, 203)},
	{"array/differences of 100,003 neighbours, float64", func(s *site) sides {
		const n = 100_003
		x, xs := s.doubles(n + 1)
		out, want := output[float64](s, n)
		return sides{func() error {
			return linalg.Map(s.res, out, expr.Of(x.Slice(0, 1, n+1)).Sub(expr.Of(x.Slice(0, 0, n))))
		}, func() {
			before, after := xs[:len(want)], xs[1:][:len(want)]
			for i := range want {
				want[i] = after[i] - before[i]
			}
		}}
	}},
	{"array/mean and variance of 100,003, float64", func(s *site) sides {
		x, xs := s.doubles(100_003)
		out, want := output[float64](s, 2)
		return sides{func() error {
			mean := out.Select(0, 0)
			if err := linalg.MapReduce(s.res, mean, expr.Of(x), expr.Mean); err != nil {
				return err
			}
			return linalg.MapReduce(s.res, out.Select(0, 1), expr.Of(x).Sub(expr.Of(mean)).Square(), expr.Mean)
		}, func() {
			var mean, squares float64
			for _, v := range xs {
				mean += v
			}
			mean /= float64(len(xs))
			for _, v := range xs {
				squares += (v - mean) * (v - mean)
			}
			want[0], want[1] = mean, squares/float64(len(xs))
		}}
	}},
	{"array/remainders of 50,021 int64", remainders[int64](1_000_003)},
	{"array/remainders of 50,021 uint64", remainders[uint64](1<<61 - 1)},
}

func rowSums(rows, width int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(rows, width)
		out, want := output[float32](s, rows)
		return sides{func() error { return linalg.Reduce(s.res, out, expr.Of(x), linalg.PerRow, expr.Sum) }, func() {
			for i := range want {
				want[i] = sum(row(xs, i, width))
			}
		}}
	}
}

func columnSums(rows, width int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(rows, width)
		out, want := output[float32](s, width)
		return sides{
			func() error { return linalg.Reduce(s.res, out, expr.Of(x), linalg.PerColumn, expr.Sum) },
			func() { sumRows(want, xs) },
		}
	}
}

// remainders puts hashes of all 64 bits into buckets, whose number is known only at run time.
func remainders[T int64 | uint64](buckets T) func(*site) sides {
	return func(s *site) sides {
		hashes, random := make([]T, 50_021), rand.NewPCG(s.nextSeed(), 0)
		for i := range hashes {
			hashes[i] = T(random.Uint64())
		}
		out, want := output[T](s, len(hashes))
		return sides{func() error { return linalg.Map(s.res, out, expr.Mod(expr.Of(mdspan.Of(hashes)), expr.Const(buckets))) }, func() {
			out := want[:len(hashes)]
			for i, h := range hashes {
				out[i] = h % buckets
			}
		}}
	}
}
