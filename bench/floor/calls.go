package main

import (
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// callJobs are those in which the cost of a call counts: building a formula or a graph, and allocating.
var callJobs = []job{
	{"small/dot of 1536, built inline", func(s *site) sides {
		x, xs := s.floats(1536)
		y, ys := s.floats(1536)
		out, want := output[float32](s, 1)
		return sides{
			func() error { return linalg.MapReduce(s.res, out, expr.Of(x).Mul(expr.Of(y)), expr.Sum) },
			func() { want[0] = dot(xs, ys) },
		}
	}},
	{"small/y += a·x of 2001, built inline", func(s *site) sides {
		x, xs := s.floats(2001)
		y, want := output[float32](s, 2001)
		return sides{
			func() error { return linalg.Map(s.res, y, expr.Of(y).Add(expr.Of(x).Scale(0.01))) },
			func() { addScaled(want, xs, 0.01) },
		}
	}},
	{"small/gradient of ReLU(x·w) for w, [33, 50]", func(s *site) sides {
		x, xs := s.floats(33, 50)
		w, ws := s.floats(50)
		gradOut, gs := s.floats(33, 50)
		grad, want := output[float32](s, 50)
		f := expr.ReLU(expr.Of(x).Mul(expr.Row(w)))
		return sides{func() error { return linalg.MapBwd(s.res, grad, w, gradOut, f) }, func() {
			clear(want)
			for i := range 33 {
				x, g, grad := row(xs, i, len(ws)), row(gs, i, len(ws)), want[:len(ws)]
				for j, w := range ws {
					if x[j]*w > 0 {
						grad[j] += g[j] * x[j]
					}
				}
			}
		}}
	}},
	{"small/build a graph, and one SpMM of width 64", func(s *site) sides {
		const width = 64
		lists := s.smallGraphs(500)
		x, xs := s.floats(mostSmallNodes, width)
		out, want := output[float32](s, mostSmallNodes, width)
		return s.inTurn(len(lists), func(i int) error {
			l := &lists[i]
			g, err := sparse.FromEdges(s.res, mdspan.Of(l.src), mdspan.Of(l.dst), l.nodes, l.nodes)
			if err != nil {
				return err
			}
			defer g.Close()
			return sparse.SpMM(s.res, out.Slice(0, 0, l.nodes), sparse.Src(x.Slice(0, 0, l.nodes)), g, expr.Sum)
		}, func(i int) { // a loop needs no graph
			l := &lists[i]
			clear(want[:l.nodes*width])
			for e, v := range l.dst {
				add(row(want, int(v), width), row(xs, int(l.src[e]), width))
			}
		})
	}},
	{"memory/Alloc, fill and Free 12 MB", allocate(3_000_001)},
	{"memory/Alloc, fill and Free 20 kB", allocate(5001)},
}

// allocate keeps the last element, so that there is a result.
func allocate(n int) func(*site) sides {
	return func(s *site) sides {
		out, want := output[float32](s, 1)
		return sides{func() error {
			v := resources.Alloc[float32](s.res, n)
			if err := linalg.Map(s.res, v, expr.Const[float32](2.5)); err != nil {
				return err
			}
			out.Set(v.At(n-1), 0)
			return resources.Free(s.res, v)
		}, func() {
			v := make([]float32, n)
			for i := range v {
				v[i] = 2.5
			}
			want[0] = v[n-1]
		}}
	}
}
