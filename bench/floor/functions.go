package main

import (
	"math"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
)

const functionLength = 50_021

// functionJobs use the special functions, and the 16-bit floats.
var functionJobs = []job{
	{"function/sin", applying(expr.Sin[float32], math.Sin)},
	{"function/erf", applying(expr.Erf[float32], math.Erf)},
	{"function/round", applying(expr.Round[float32], math.RoundToEven)},
	{"function/softplus", applying(expr.Softplus[float32], func(x float64) float64 { return math.Log1p(math.Exp(x)) })},
	{"function/GELU", applying(expr.GELU[float32], func(x float64) float64 { return x * (1 + math.Erf(x/math.Sqrt2)) / 2 })},
	{"function/cross-entropy of [2003, 47]", crossEntropy},
	{"function/take 20 along rows of 100", func(s *site) sides {
		const rows, width, taken = 2003, 100, 20
		x, xs := s.floats(rows, width)
		index, columns := s.keys(rows*taken, width)
		out, want := output[float32](s, rows, taken)
		return sides{func() error {
			return linalg.Map(s.res, out, expr.TakeAlong(expr.Of(x), 1, expr.Of(index.Reshape(rows, taken))))
		}, func() {
			for i := range rows {
				from, to := row(xs, i, width), row(want, i, taken)
				for j, column := range row(columns, i, taken) {
					to[j] = from[column]
				}
			}
		}}
	}},
	{"half/narrow to float16", narrowing(mdspan.ToFloat16)},
	{"half/narrow to bfloat16", narrowing(mdspan.ToBFloat16)},
	{"half/SpMM of width 50 from float16", func(s *site) sides {
		const width = 50
		g := s.graph(s.randomEdges(5003, 30_011))
		_, xs := s.floats(g.nodes, width)
		halves := make([]mdspan.Float16, len(xs))
		for i, v := range xs {
			halves[i] = mdspan.ToFloat16(float64(v))
			xs[i] = halves[i].Float32() // the loop is spared the widening
		}
		x := mdspan.Of(halves, g.nodes, width)
		out, want := output[float32](s, g.nodes, width)
		return sides{
			func() error { return sparse.SpMM(s.res, out, expr.Cast[float32](sparse.Src(x)), g.Graph, expr.Sum) },
			func() { g.sumSources(want, xs, width) },
		}
	}},
}

func applying(ours func(expr.Expr[float32]) expr.Expr[float32], theirs func(float64) float64) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(functionLength)
		out, want := output[float32](s, functionLength)
		return sides{func() error { return linalg.Map(s.res, out, ours(expr.Of(x).Scale(4))) }, func() {
			for i, v := range xs {
				want[i] = float32(theirs(float64(4 * v)))
			}
		}}
	}
}

func crossEntropy(s *site) sides {
	const rows, classes = 2003, 47
	x, xs := s.floats(rows, classes)
	labels, ys := s.keys(rows, classes)
	out, want := output[float32](s, rows, 1)
	return sides{func() error {
		return linalg.Map(s.res, out, expr.LogSumExp(expr.Of(x), 1).Sub(expr.TakeAlong(expr.Of(x), 1, expr.Col(labels))))
	}, func() {
		for i, label := range ys {
			logits, total := row(xs, i, classes), 0.0
			for _, v := range logits {
				total += math.Exp(float64(v))
			}
			want[i] = float32(math.Log(total)) - logits[label]
		}
	}}
}

func narrowing[H mdspan.Float16 | mdspan.BFloat16](narrow func(float64) H) func(*site) sides {
	return func(s *site) sides {
		x, xs := s.floats(functionLength)
		out, want := output[H](s, functionLength)
		return sides{func() error { return linalg.Map(s.res, out, expr.Cast[H](expr.Of(x))) }, func() {
			for i, v := range xs {
				want[i] = narrow(float64(v))
			}
		}}
	}
}
