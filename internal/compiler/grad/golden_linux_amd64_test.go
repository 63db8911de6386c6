package grad_test

import (
	"testing"

	"github.com/skiff/skiff/internal/testkit/golden"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

func TestDerivations(t *testing.T) {
	matrix := func() mdspan.View[float32] { return mdspan.Of(make([]float32, 600), 30, 20) }
	vector := func() mdspan.View[float32] { return mdspan.Of(make([]float32, 20)) }
	x, w := matrix(), vector()
	layer, powers := expr.Tanh(expr.Of(x).Mul(expr.Row(w))), expr.Exp(expr.Of(x))
	for name, calls := range map[string]func(*resources.Handle) error{
		"elementwise": func(res *resources.Handle) error { return linalg.MapBwd(res, matrix(), x, matrix(), layer) },
		"broadcast":   func(res *resources.Handle) error { return linalg.MapBwd(res, vector(), w, matrix(), layer) },
		"gather": func(res *resources.Handle) error {
			return linalg.MapBwd(res, matrix(), x, matrix(), expr.Gather(x, expr.Of(mdspan.Of(make([]int32, 30)))))
		},
		"softmax": func(res *resources.Handle) error {
			return linalg.MapBwd(res, matrix(), x, matrix(), powers.Div(expr.Reduce(powers, linalg.PerRow, expr.Sum)))
		},
		"maximum": func(res *resources.Handle) error {
			return linalg.ReduceBwd(res, matrix(), x, vector(), expr.Of(x), linalg.PerColumn, expr.Max)
		},
	} {
		golden.CheckPlans(t, name, "avx2", calls)
	}
}
