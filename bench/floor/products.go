package main

import "github.com/skiff/skiff/linalg"

// productJobs are matrix products that are small or thin.
var productJobs = []job{
	{"gemm/[3, 3] by [3, 3]", multiply(3, 3, 3)},
	{"gemm/[4, 4] by [4, 4]", multiply(4, 4, 4)},
	{"gemm/[8, 8] by [8, 8]", multiply(8, 8, 8)},
	{"gemm/[25, 50] by [50, 30]", multiply(25, 50, 30)},
	{"gemm/[40,009, 3] by [3, 3]", multiply(40_009, 3, 3)},
	{"gemm/[1001, 301] by a column", func(s *site) sides {
		a, as := s.floats(1001, 301)
		x, xs := s.floats(301, 1)
		out, want := output[float32](s, 1001, 1)
		return sides{func() error { return linalg.Gemm(s.res, out, a, x, 1, 0) }, func() {
			for i := range want {
				want[i] = dot(xs, row(as, i, len(xs)))
			}
		}}
	}},
	{"gemm/[25, 50] by a vector", func(s *site) sides {
		a, as := s.floats(25, 50)
		x, xs := s.floats(50)
		out, want := output[float32](s, 25)
		return sides{func() error { return linalg.Gemm(s.res, out, a, x, 1, 0) }, func() {
			for i := range want {
				want[i] = dot(xs, row(as, i, len(xs)))
			}
		}}
	}},
	{"gemm/10,007 of [3, 3] by [3, 3]", multiplyBatch(10_007, 3, 3, 3)},
	{"gemm/10,007 of [4, 4] by a column", multiplyBatch(10_007, 4, 4, 1)},
	{"gemm/101 of [19, 23] by [23, 17]", multiplyBatch(101, 19, 23, 17)},
	{"gemm/a row by [301, 1001]", multiply(1, 301, 1001)},
	{"gemm/a row by [1500, 2000]", multiply(1, 1500, 2000)},
	{"gemm/a row by the transpose of [203, 301]", func(s *site) sides {
		x, xs := s.floats(1, 301)
		w, ws := s.floats(203, 301)
		out, want := output[float32](s, 1, 203)
		return sides{func() error { return linalg.Gemm(s.res, out, x, w.Transpose(), 1, 0) }, func() {
			for j := range want {
				want[j] = dot(xs, row(ws, j, len(xs)))
			}
		}}
	}},
}

func multiply(m, k, n int) func(*site) sides {
	return func(s *site) sides {
		a, as := s.floats(m, k)
		b, bs := s.floats(k, n)
		out, want := output[float32](s, m, n)
		loop := fasterLoop(n)
		return sides{func() error { return linalg.Gemm(s.res, out, a, b, 1, 0) }, func() { loop(want, as, bs, m, k, n) }}
	}
}

func multiplyBatch(count, m, k, n int) func(*site) sides {
	return func(s *site) sides {
		a, as := s.floats(count, m, k)
		b, bs := s.floats(count, k, n)
		out, want := output[float32](s, count, m, n)
		return sides{func() error { return linalg.Gemm(s.res, out, a, b, 1, 0) }, func() {
			for i := range count {
				fasterLoop(n)(row(want, i, m*n), row(as, i, m*k), row(bs, i, k*n), m, k, n)
			}
		}}
	}
}

// fasterLoop sums each element in a register if the rows are short, and adds whole rows otherwise.
func fasterLoop(n int) func(out, a, b []float32, m, k, n int) {
	if n <= 8 {
		return multiplyByElements
	}
	return multiplyByRows
}

func multiplyByRows(out, a, b []float32, m, k, n int) {
	clear(out)
	for i := range m {
		to := row(out, i, n)
		for p, factor := range row(a, i, k) {
			addScaled(to, row(b, p, n), factor)
		}
	}
}

func multiplyByElements(out, a, b []float32, m, k, n int) {
	for i := range m {
		to, factors := row(out, i, n), row(a, i, k)
		for j := range to {
			var total float32
			for p, factor := range factors {
				total += factor * b[p*n+j]
			}
			to[j] = total
		}
	}
}
