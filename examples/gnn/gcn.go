package gnn

import (
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/sparse"
)

// GCN is the graph convolution of Kipf and Welling (2017), on a graph that has self-loops:
//
//	Y[v] = Σ (X·W)[u] / √(degree(u)·degree(v))   over the edges u → v
func GCN(n *Net, x Tensor, g *sparse.Graph, width int) Tensor {
	return Smooth(n, Linear(n, x, width), g)
}

// Smooth is [GCN] without its weights.
func Smooth(n *Net, z Tensor, g *sparse.Graph) Tensor {
	scale := n.Alloc(g.NumDst())
	n.Note(linalg.Map(n.Res, scale, expr.Rsqrt(expr.Cast[float32](g.InDegrees()))))

	y := n.Tensor(g.NumDst(), z.Width())
	message := sparse.Src(scale).Mul(sparse.Dst(scale)).Mul(sparse.Src(z.Value))
	n.add(Layer{
		Forward: func(Pass) error { return sparse.SpMM(n.Res, y.Value, message, g, expr.Sum) },
		Backward: func(Pass) error {
			return sparse.SpMMBwd(n.Res, z.Grad, z.Value, y.Grad, message, g, expr.Sum, n.accumulate())
		},
	}, z)
	return y
}
