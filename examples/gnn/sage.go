package gnn

import (
	"cmp"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// SAGE is GraphSAGE with the mean aggregator (Hamilton, Ying and Leskovec, 2017), over all neighbours:
//
//	Y[v] = (X·W₁)[v] + the mean of (X·W₂)[u]   over the edges u → v
func SAGE(n *Net, x Tensor, g *sparse.Graph, width int) Tensor {
	z, y := Linear(n, x, 2*width), n.Tensor(g.NumDst(), width) // one product gives X·[W₁ W₂]
	own, sent := z.columns(0, width), z.columns(width, 2*width)
	message := sparse.Src(sent.Value)
	n.add(Layer{
		Forward: func(Pass) error {
			return cmp.Or(
				sparse.SpMM(n.Res, y.Value, message, g, expr.Mean),
				linalg.Map(n.Res, y.Value, expr.Of(own.Value).Add(expr.Of(y.Value))),
			)
		},
		Backward: func(Pass) error {
			return cmp.Or(
				sparse.SpMMBwd(n.Res, sent.Grad, sent.Value, y.Grad, message, g, expr.Mean),
				resources.Copy(n.Res, own.Grad, y.Grad),
			)
		},
	})
	return y
}

func (t Tensor) columns(lo, hi int) Tensor {
	return Tensor{Value: t.Value.Slice(1, lo, hi), Grad: t.Grad.Slice(1, lo, hi)}
}
