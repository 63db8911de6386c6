package main

import (
	"math"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// nestedJobs have a reduction within the formula.
var nestedJobs = []job{
	{"nested/nearest of 70 centres of width 24", nearest(1009, 70, 24)},
	{"nested/nearest of 10 centres of width 50", nearest(2003, 10, 50)},
	{"nested/nearest of 17 centres of width 3", nearest(10_007, 17, 3)},
	{"nested/distances of 301 to 203 points of width 19", func(s *site) sides {
		const m, n, width = 301, 203, 19
		x, xs := s.floats(m, 1, width)
		y, ys := s.floats(1, n, width)
		out, want := output[float32](s, m, n)
		return sides{func() error { return linalg.Reduce(s.res, out, expr.Of(x).Sub(expr.Of(y)).Square(), 2, expr.Sum) }, func() {
			for i := range m {
				point, to := row(xs, i, width), row(want, i, n)
				for j := range to {
					to[j] = squaredDistance(point, row(ys, j, width))
				}
			}
		}}
	}},
}

func nearest(points, centres, width int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(points, 1, width)
		c, cs := s.floats(1, centres, width)
		out, want := output[int32](s, points, 1)
		return sides{func() error {
			distances := expr.Reduce(expr.Of(x).Sub(expr.Of(c)).Square(), 2, expr.Sum)
			return linalg.Reduce(s.res, mdspan.View[float32]{}, distances, 1, expr.Min, linalg.Arg(out))
		}, func() {
			for i := range want {
				point, best, least := row(xs, i, width), 0, float32(math.Inf(1))
				for q := range centres {
					if d := squaredDistance(point, row(cs, q, width)); d < least {
						best, least = q, d
					}
				}
				want[i] = int32(best)
			}
		}}
	}
}
