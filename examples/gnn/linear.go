package gnn

import (
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/sparse"
)

// Linear is X·W, for new weights W with the given number of columns.
func Linear(n *Net, x Tensor, width int) Tensor { return Product(n, x, n.Weights(x.Width(), width)) }

// Product is X·W.
func Product(n *Net, x, w Tensor) Tensor {
	if x.Pattern != nil {
		return sparseProduct(n, x, w)
	}
	y := n.Tensor(x.Value.Extent(0), w.Width())
	n.add(Layer{
		Forward: func(Pass) error { return linalg.Gemm(n.Res, y.Value, x.Value, w.Value, 1, 0) },
		Backward: func(Pass) error {
			err := linalg.Gemm(n.Res, w.Grad, x.Value.Transpose(), y.Grad, 1, n.beta())
			if err != nil || !x.needsGrad() {
				return err
			}
			return linalg.Gemm(n.Res, x.Grad, y.Grad, w.Value.Transpose(), 1, n.beta())
		},
	}, x, w)
	return y
}

// sparseProduct has each column j of X send X[i,j]·W[j] to row i. X is data, and has no gradient.
func sparseProduct(n *Net, x, w Tensor) Tensor {
	y := n.Tensor(x.Pattern.NumDst(), w.Width())
	message := sparse.Edge(x.Value).Mul(sparse.Src(w.Value))
	n.add(Layer{
		Forward: func(Pass) error { return sparse.SpMM(n.Res, y.Value, message, x.Pattern, expr.Sum) },
		Backward: func(Pass) error {
			return sparse.SpMMBwd(n.Res, w.Grad, w.Value, y.Grad, message, x.Pattern, expr.Sum, n.accumulate())
		},
	}, w)
	return y
}

// Bias is X + b, for a new row b.
func Bias(n *Net, x Tensor) Tensor {
	b := n.Zeros(1, x.Width())
	y := Tensor{Value: n.Alloc(x.Value.Extents()...), Grad: n.newGrad(x.Value.Extents()...)}
	sum := expr.Of(x.Value).Add(expr.Of(b.Value))
	n.add(Layer{
		Forward: func(Pass) error { return linalg.Map(n.Res, y.Value, sum) },
		Backward: func(Pass) error {
			err := linalg.MapBwd(n.Res, b.Grad, b.Value, y.Grad, sum, n.accumulate())
			if err != nil || !x.needsGrad() {
				return err
			}
			return linalg.MapBwd(n.Res, x.Grad, x.Value, y.Grad, sum, n.accumulate())
		},
	}, x, b)
	return y
}
