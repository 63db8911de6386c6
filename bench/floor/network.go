package main

import (
	"math"
	"slices"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// networkJobs are steps of a neural network.
var networkJobs = []job{
	{"network/gradient of a mean square of 100,003", func(s *site) sides {
		x, xs := s.floats(100_003)
		gradOut, gs := s.floats(1)
		grad, want := output[float32](s, len(xs))
		return sides{func() error { return linalg.MapReduceBwd(s.res, grad, x, gradOut, expr.Of(x).Square(), expr.Mean) }, func() {
			to, factor := want[:len(xs)], 2*gs[0]/float32(len(xs))
			for i, v := range xs {
				to[i] = factor * v
			}
		}}
	}},
	{"network/softmax of [301, 203]", softmax(301, 203)},
	{"network/softmax of [5003, 10]", softmax(5003, 10)},
	{"network/layer norm of [301, 300]", layerNorm},
	{"network/argmax of [301, 1000]", argmax(301, 1000)},
	{"network/add a bias to [1001, 100]", addBias(1001, 100)},
	{"network/gradient of a bias, [1001, 100]", func(s *site) sides {
		x, _ := s.floats(1001, 100)
		bias, _ := s.floats(100)
		gradOut, gs := s.floats(1001, 100)
		grad, want := output[float32](s, 100)
		return sides{
			func() error { return linalg.MapBwd(s.res, grad, bias, gradOut, expr.Of(x).Add(expr.Row(bias))) },
			func() { sumRows(want, gs) },
		}
	}},
	{"network/normalize [1001, 100]", normalize(1001, 100)},
}

func softmax(rows, width int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(rows, width)
		out, want := output[float32](s, rows, width)
		return sides{func() error { return linalg.Map(s.res, out, expr.Softmax(expr.Of(x), 1)) }, func() {
			for i := range rows {
				from, to := row(xs, i, width), row(want, i, width)
				top, total := slices.Max(from), float32(0)
				for j, v := range from {
					to[j] = float32(math.Exp(float64(v - top)))
					total += to[j]
				}
				scale(to, to, 1/total)
			}
		}}
	}
}

func layerNorm(s *site) sides {
	const rows, width, epsilon = 301, 300, 1e-5
	x, xs := s.floats(rows, width)
	gain, gains := s.floats(width)
	bias, biases := s.floats(width)
	out, want := output[float32](s, rows, width)
	return sides{func() error {
		centred := expr.Of(x).Sub(expr.Reduce(expr.Of(x), 1, expr.Mean))
		factor := expr.Rsqrt(expr.Reduce(centred.Square(), 1, expr.Mean).AddConst(epsilon))
		return linalg.Map(s.res, out, centred.Mul(factor).Mul(expr.Row(gain)).Add(expr.Row(bias)))
	}, func() {
		gain, bias := gains[:width], biases[:width]
		for i := range rows {
			from, to := row(xs, i, width), row(want, i, width)
			mean, squares := sum(from)/width, float32(0)
			for _, v := range from {
				squares += (v - mean) * (v - mean)
			}
			factor := float32(1 / math.Sqrt(float64(squares/width+epsilon)))
			for j, v := range from {
				to[j] = (v-mean)*factor*gain[j] + bias[j]
			}
		}
	}}
}

func argmax(rows, width int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(rows, width)
		out, want := output[int32](s, rows)
		return sides{func() error {
			return linalg.Reduce(s.res, mdspan.View[float32]{}, expr.Of(x), linalg.PerRow, expr.Max, linalg.Arg(out))
		}, func() {
			for i := range want {
				best, top := 0, float32(math.Inf(-1))
				for j, v := range row(xs, i, width) {
					if v > top {
						best, top = j, v
					}
				}
				want[i] = int32(best)
			}
		}}
	}
}

func addBias(rows, width int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(rows, width)
		bias, biases := s.floats(width)
		out, want := output[float32](s, rows, width)
		return sides{func() error { return linalg.Map(s.res, out, expr.Of(x).Add(expr.Row(bias))) }, func() {
			for i := range rows {
				from, to := row(xs, i, len(biases)), row(want, i, len(biases))
				for j, b := range biases {
					to[j] = from[j] + b
				}
			}
		}}
	}
}

func normalize(rows, width int) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(rows, width)
		out, want := output[float32](s, rows, width)
		return sides{func() error { return linalg.RowNormalize(s.res, out, x, linalg.L2) }, func() {
			for i := range rows {
				from := row(xs, i, width)
				scale(row(want, i, width), from, 1/float32(math.Sqrt(float64(dot(from, from)))))
			}
		}}
	}
}
