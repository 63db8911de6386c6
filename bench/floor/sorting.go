package main

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/skiff/skiff/bench/internal/heap"
	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// sortingJobs compete with package slices, and with a heap.
var sortingJobs = []job{
	{"sort/50,021 with positions", sortRows(1, 50_021)},
	{"sort/rows of [301, 101] with positions", sortRows(301, 101)},
	{"sort/rows of [5003, 7] with positions", sortRows(5003, 7)},
	{"sort/50,021 int64", func(s *site) sides {
		xs, random := make([]int64, 50_021), rand.NewPCG(s.nextSeed(), 0)
		for i := range xs {
			xs[i] = int64(random.Uint64())
		}
		out, want := output[int64](s, len(xs))
		return sides{func() error {
			return linalg.Sort(s.res, out, mdspan.View[int32]{}, expr.Of(mdspan.Of(xs)), 0, linalg.Ascending)
		}, func() {
			copy(want, xs)
			slices.Sort(want)
		}}
	}},
	{"sort/least 10 of 300,007", leastOfRows(1, 300_007, 10)},
	{"sort/least 5 of rows of [301, 1001]", leastOfRows(301, 1001, 5)},
	{"sort/least 3 of 2003 segments", func(s *site) sides {
		const segments, k = 2003, 3
		offsets, _ := inputs.Group(inputs.Keys(30*segments, segments, s.nextSeed()), segments)
		xs := inputs.Floats(30*segments, s.nextSeed())
		out, want := output[int32](s, segments, k)
		best := make(heap.Heap, k)
		return sides{func() error {
			return linalg.SelectKSegments(s.res, mdspan.View[float32]{}, out, expr.Of(mdspan.Of(xs)), mdspan.Of(offsets), linalg.Ascending)
		}, func() {
			for i := range segments {
				for j, e := range best.Least(xs[offsets[i]:offsets[i+1]]) {
					want[i*k+j] = offsets[i] + e.Position
				}
			}
		}}
	}},
	{"sort/nearest 8 of 2003 points of width 19", func(s *site) sides {
		const queries, points, width, k = 101, 2003, 19, 8
		x, xs := s.floats(queries, 1, width)
		y, ys := s.floats(1, points, width)
		out, want := output[int32](s, queries, k)
		best, distances := make(heap.Heap, k), make([]float32, points)
		return sides{func() error {
			f := expr.Reduce(expr.Of(x).Sub(expr.Of(y)).Square(), 2, expr.Sum)
			return linalg.SelectK(s.res, mdspan.View[float32]{}, out, f, 1, linalg.Ascending)
		}, func() {
			for i := range queries {
				point := row(xs, i, width)
				for j := range distances {
					distances[j] = squaredDistance(point, row(ys, j, width))
				}
				for j, e := range best.Least(distances) {
					want[i*k+j] = e.Position
				}
			}
		}}
	}},
}

func sortRows(rows, width int) func(*site) sides {
	return func(s *site) sides {
		xs := inputs.Floats(rows*width, s.nextSeed())
		x := mdspan.Of(xs, rows, width)
		out, want := output[int32](s, rows, width)
		return sides{func() error {
			return linalg.Sort(s.res, mdspan.View[float32]{}, out, expr.Of(x), linalg.PerRow, linalg.Ascending)
		}, func() {
			for i := range rows {
				order, keys := want[i*width:][:width], row(xs, i, width)
				for j := range order {
					order[j] = int32(j)
				}
				slices.SortFunc(order, func(a, b int32) int { return cmp.Or(cmp.Compare(keys[a], keys[b]), int(a-b)) })
			}
		}}
	}
}

func leastOfRows(rows, width, k int) func(*site) sides {
	return func(s *site) sides {
		xs := inputs.Floats(rows*width, s.nextSeed())
		x, best := mdspan.Of(xs, rows, width), make(heap.Heap, k)
		out, want := output[int32](s, rows, k)
		return sides{func() error {
			return linalg.SelectK(s.res, mdspan.View[float32]{}, out, expr.Of(x), linalg.PerRow, linalg.Ascending)
		}, func() {
			for i := range rows {
				for j, e := range best.Least(row(xs, i, width)) {
					want[i*k+j] = e.Position
				}
			}
		}}
	}
}
