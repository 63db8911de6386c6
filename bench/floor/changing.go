package main

import (
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
)

// changingJobs meet other extents in each call, as mini-batches and requests do.
var changingJobs = []job{
	{"changing/sum of 1001 to 5000", func(s *site) sides {
		_, xs := s.floats(5000)
		out, want := output[float32](s, 1)
		return s.inTurn(4000,
			func(i int) error { return linalg.MapReduce(s.res, out, expr.Of(mdspan.Of(xs[:1001+i])), expr.Sum) },
			func(i int) { want[0] = sum(xs[:1001+i]) })
	}},
	{"changing/[12, 101 to 2100] times a column", func(s *site) sides {
		_, xs := s.floats(12 * 2100)
		column, factors := s.floats(12)
		out, want := output[float32](s, 12*2100)
		return s.inTurn(2000, func(i int) error {
			n := 101 + i
			return linalg.Map(s.res, out.Slice(0, 0, 12*n).Reshape(12, n), expr.Of(mdspan.Of(xs, 12, n)).Mul(expr.Col(column)))
		}, func(i int) {
			for r, factor := range factors {
				scale(row(want, r, 101+i), row(xs, r, 101+i), factor)
			}
		})
	}},
	{"changing/mean of 21 to 1520 rows of 50", func(s *site) sides {
		x, xs := s.floats(1520, 50)
		out, want := output[float32](s, 50)
		return s.inTurn(1500, func(i int) error {
			return linalg.Reduce(s.res, out, expr.Of(x.Slice(0, 0, 21+i)), linalg.PerColumn, expr.Mean)
		}, func(i int) {
			sumRows(want, xs[:(21+i)*50])
			scale(want, want, 1/float32(21+i))
		})
	}},
	{"changing/SpMM on 3000 small graphs, width 32", func(s *site) sides {
		const width = 32
		lists := s.smallGraphs(3000)
		graphs := make([]*graph, len(lists))
		for i, list := range lists {
			graphs[i] = s.graph(list)
		}
		x, xs := s.floats(mostSmallNodes, width)
		out, want := output[float32](s, mostSmallNodes, width)
		return s.inTurn(len(graphs), func(i int) error {
			g := graphs[i]
			return sparse.SpMM(s.res, out.Slice(0, 0, g.nodes), sparse.Src(x.Slice(0, 0, g.nodes)), g.Graph, expr.Sum)
		}, func(i int) { graphs[i].sumSources(want, xs, width) })
	}},
}
