package contest

import (
	"github.com/skiff/skiff/bench/internal/heap"
	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
)

// Nearest returns the cases that find the 16 nearest others of each of some points.
func Nearest(sizes inputs.Sizes) (all []Case) {
	for _, shape := range sizes.Points {
		all = append(all, Case{Row: "nearest", Input: shape.String(), setUp: func(s *site) Contest { return nearest(s, shape.Rows, shape.Cols) }})
	}
	return all
}

// nearest compares the sum of each point's squared distances to its neighbours, which a near tie does not change.
func nearest(s *site, n, width int) Contest {
	const k = 16
	x, out, found := s.random("x", 1, n, width), s.output(n, 1), make([]heap.Entry, n*(k+1))
	s.share("k", []int32{k})
	var g *sparse.Graph
	return Contest{
		Skiff: func() (err error) {
			if err = g.Close(); err == nil {
				g, err = sparse.KNN(s.res, x.view, k, mdspan.View[int64]{})
			}
			return err
		},
		plain: func() {
			parallel(n, func(lo, hi int) {
				distances := make([]float32, n)
				for i := lo; i < hi; i++ {
					query := x.row(i)
					for j := range distances {
						var sum float32
						for c, p := range x.row(j)[:len(query)] {
							sum += (p - query[c]) * (p - query[c])
						}
						distances[j] = sum
					}
					heap.Heap(found[i*(k+1):][:k+1]).Least(distances) // the point itself among them
				}
			})
		},
		readOut: &Contest{
			Skiff: func() error {
				difference := sparse.Src(x.view).Sub(sparse.Dst(x.view))
				return sparse.SpMM(s.res, out.view, expr.Dot(difference, difference), g, expr.Sum)
			},
			plain: func() {
				clear(out.data)
				for i, e := range found {
					out.data[i/(k+1)] += e.Value
				}
			},
		},
	}
}
