package main

import (
	"math"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
)

const narrowRows = 40_009

// narrowJobs have rows or segments that are shorter than a vector.
var narrowJobs = []job{
	{"narrow/row sums of width 3", rowSums(narrowRows, 3)},
	{"narrow/row sums of width 7", rowSums(narrowRows, 7)},
	{"narrow/column sums of width 5", columnSums(narrowRows, 5)},
	{"narrow/distances between pairs of width 2", func(s *site) sides {
		x, xs := s.floats(narrowRows, 2)
		y, ys := s.floats(narrowRows, 2)
		out, want := output[float32](s, narrowRows)
		return sides{func() error {
			return linalg.Reduce(s.res, out, expr.Of(x).Sub(expr.Of(y)).Square(), linalg.PerRow, expr.Sum, linalg.Final(expr.Sqrt[float32]))
		}, func() {
			for i := range want {
				p, q := row(xs, i, 2), row(ys, i, 2)
				dx, dy := p[0]-q[0], p[1]-q[1]
				want[i] = float32(math.Sqrt(float64(dx*dx + dy*dy)))
			}
		}}
	}},
	{"narrow/normalize rows of width 4", normalize(narrowRows, 4)},
	{"narrow/add a bias to rows of width 6", addBias(narrowRows, 6)},
	{"narrow/argmax of rows of width 5", argmax(narrowRows, 5)},
	{"narrow/sums of segments of 0 to 7", func(s *site) sides {
		offsets, starts := s.segments(narrowRows, 7)
		x, xs := s.floats(int(starts[narrowRows]))
		out, want := output[float32](s, narrowRows)
		return sides{func() error { return linalg.ReduceSegments(s.res, out, expr.Of(x), offsets, expr.Sum) }, func() {
			for i := range want {
				want[i] = sum(xs[starts[i]:starts[i+1]])
			}
		}}
	}},
	{"narrow/sums of segments of 0 to 5 rows of width 3", func(s *site) sides {
		offsets, starts := s.segments(narrowRows, 5)
		x, xs := s.floats(int(starts[narrowRows]), 3)
		out, want := output[float32](s, narrowRows, 3)
		return sides{func() error { return linalg.ReduceSegments(s.res, out, expr.Of(x), offsets, expr.Sum) }, func() {
			for i := range narrowRows {
				sumRows(row(want, i, 3), xs[3*starts[i]:3*starts[i+1]])
			}
		}}
	}},
	{"narrow/SpMV on a mesh of 211 by 211, float64", func(s *site) sides {
		g := s.graph(mesh(211))
		weight, ws := s.doubles(len(g.src))
		x, xs := s.doubles(g.nodes)
		out, want := output[float64](s, g.nodes)
		return sides{func() error {
			return sparse.SpMM(s.res, out, sparse.Edge(weight).Mul(sparse.Src(x)), g.Graph, expr.Sum)
		}, func() {
			for v := range want {
				sources, total := g.sources(v), 0.0
				weights := ws[g.offsets[v]:][:len(sources)]
				for e, u := range sources {
					total += weights[e] * xs[u]
				}
				want[v] = total
			}
		}}
	}},
}

// segments returns the offsets of n segments of random lengths.
func (s *site) segments(n, longest int) (mdspan.View[int32], []int32) {
	_, lengths := s.keys(n, longest+1)
	offsets := make([]int32, n+1)
	for i, length := range lengths {
		offsets[i+1] = offsets[i] + length
	}
	return mdspan.Of(offsets), offsets
}
