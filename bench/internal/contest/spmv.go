package contest

import (
	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	sparsematrix "github.com/skiff/skiff/sparse/matrix"
)

// SpMV returns the cases of a sparse matrix times a vector, in float64.
func SpMV(sizes inputs.Sizes) (all []Case) {
	for _, pattern := range sizes.Matrices {
		all = append(all, cases([]row[edgeList]{{"spmv", spmv}}, pattern.Name, func(s *site) edgeList { return edgeList{s, pattern.Get()} })...)
	}
	return onGraph(all)
}

func spmv(e edgeList) Contest {
	x, w, out := e.doubles("x", 1, e.Nodes), e.doubles("w", 2, len(e.Src)), output[float64](e.site, e.Nodes)
	a, err := sparsematrix.FromCSR(e.res, e.share("offsets", e.Offsets), e.share("src", e.Src), mdspan.Of(w), e.Nodes)
	e.note(err)
	vector := resources.Upload(e.res, mdspan.Of(x))
	return Contest{
		Skiff: func() error { return sparsematrix.Mul(e.res, out.view, a, vector) },
		plain: func() {
			parallelSegments(e.Offsets, func(first, end int) {
				for i := first; i < end; i++ {
					sum, values := 0.0, w[e.Offsets[i]:]
					for k, j := range e.Src[e.Offsets[i]:e.Offsets[i+1]] {
						sum += values[k] * x[j]
					}
					out.data[i] = sum
				}
			})
		},
		Edges: len(e.Src),
	}
}

// doubles draws a vector of float64. The peers in other processes get it as float32, and widen it beforehand.
func (s *site) doubles(name string, seed uint64, n int) []float64 {
	drawn := inputs.Floats(n, seed)
	s.inputs[name] = Input{Floats: drawn, Extents: []int{n}}
	return every(1, drawn)
}
