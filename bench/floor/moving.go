package main

import (
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// movingJobs copy elements, and compute nothing.
var movingJobs = []job{
	{"moving/reverse 200,003 by a negative stride", reverse(func(xs []float32) expr.Expr[float32] {
		return expr.Of(mdspan.Strided(xs, []int{len(xs)}, []int{-1}))
	})},
	{"moving/reverse 200,003 by Gather", reverse(func(xs []float32) expr.Expr[float32] {
		return expr.Gather(mdspan.Of(xs), expr.Const(int64(len(xs)-1)).Sub(expr.Index(0)))
	})},
	{"moving/transpose [701, 503]", transpose(701, 503)},
	{"moving/transpose [50,021, 3]", transpose(50_021, 3)},
	{"moving/transpose [3, 50,021]", transpose(3, 50_021)},
	{"moving/one column of [50,021, 13]", func(s *site) sides {
		x, xs := s.floats(50_021, 13)
		out, want := output[float32](s, 50_021)
		return sides{func() error { return linalg.Map(s.res, out, expr.Of(x.Select(1, 5))) }, func() {
			for i := range want {
				want[i] = xs[i*13+5]
			}
		}}
	}},
	{"moving/gather 100,003 elements of 250,007", func(s *site) sides {
		x, xs := s.floats(250_007)
		index, is := s.keys(100_003, 250_007)
		out, want := output[float32](s, 100_003)
		return sides{func() error { return linalg.Map(s.res, out, expr.Gather(x, expr.Of(index))) }, func() {
			out := want[:len(is)]
			for i, from := range is {
				out[i] = xs[from]
			}
		}}
	}},
	{"moving/gather 2003 rows of 100", gatherRows(2003, 100)},
	{"moving/gather 50,021 rows of 3", gatherRows(50_021, 3)},
}

func reverse(reversed func([]float32) expr.Expr[float32]) func(*site) sides {
	return func(s *site) sides {
		_, xs := s.floats(200_003)
		out, want := output[float32](s, len(xs))
		return sides{func() error { return linalg.Map(s.res, out, reversed(xs)) }, func() {
			out := want[:len(xs)]
			for i, v := range xs {
				out[len(out)-1-i] = v
			}
		}}
	}
}

func transpose(rows, cols int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(rows, cols)
		out, want := output[float32](s, cols, rows)
		return sides{func() error { return linalg.Map(s.res, out, expr.Of(x.Transpose())) }, func() {
			for j := range cols {
				to := row(want, j, rows)
				for i := range to {
					to[i] = xs[i*cols+j]
				}
			}
		}}
	}
}

func gatherRows(rows, width int) func(*site) sides {
	return func(s *site) sides {
		const tableRows = 20_011
		x, xs := s.floats(tableRows, width)
		index, is := s.keys(rows, tableRows)
		out, want := output[float32](s, rows, width)
		return sides{func() error { return linalg.Map(s.res, out, expr.Gather(x, expr.Of(index))) }, func() {
			for i, from := range is {
				copy(row(want, i, width), row(xs, int(from), width))
			}
		}}
	}
}
