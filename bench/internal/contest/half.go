package contest

import (
	"math"
	"slices"
	"strconv"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

var halfRows = []row[features]{{"spmm-float16", fromHalves[mdspan.Float16]}, {"spmm-bfloat16", fromHalves[mdspan.BFloat16]}}

// Halves returns the cases of aggregation from 16-bit features, at the greatest width.
// The features have 8 bits, so a peer may hold them in any precision.
func Halves(sizes inputs.Sizes) []Case {
	width := slices.Max(sizes.Widths)
	return overGraphs(sizes, func(graph inputs.NamedGraph) []Case {
		return cases(halfRows, graph.Name+"/"+strconv.Itoa(width), func(s *site) features {
			g := graph.Get()
			return features{edgeList{s, g}, s.floats("x", []int{g.Nodes, width}, func(n int) []float32 {
				x := inputs.Floats(n, 1)
				for i, v := range x {
					x[i] = float32(math.Floor(float64(v)*256)) / 256
				}
				return x
			})}
		})
	})
}

func fromHalves[H mdspan.Float16 | mdspan.BFloat16](s features) Contest {
	x := resources.Alloc[H](s.res, s.x.view.Extents()...)
	s.note(linalg.Map(s.res, x, expr.Cast[H](s.x.leaf())))
	c := s.spmm(expr.Cast[float32](sparse.Src(x)), expr.Sum, s.sum, s.gonumSum)
	s.outputs[0].rounding = 0x1p-8 // of a peer that gives its sums as bfloat16
	return c
}
