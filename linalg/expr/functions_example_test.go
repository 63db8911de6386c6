package expr_test

import (
	"fmt"
	"log"
	"math"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

func vector[T mdspan.Number](values ...T) expr.Expr[T] { return expr.Of(mdspan.Of(values)) }

// showRounded prints f, over its own extents, to four digits.
func showRounded(f expr.Expr[float64]) {
	values, err := evaluate(f, f.Extents()...)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.4g\n", values)
}

func ExampleLog1p() {
	showRounded(expr.Log1p(vector(1e-20, 1)))
	// Output: [1e-20 0.6931]
}

func ExampleExpm1() {
	showRounded(expr.Expm1(vector(1e-20, 1)))
	// Output: [1e-20 1.718]
}

func ExampleSoftplus() {
	showRounded(expr.Softplus(vector(-50.0, 0, 1000)))
	// Output: [1.929e-22 0.6931 1000]
}

func ExampleSin() {
	showRounded(expr.Sin(vector(0, math.Pi/6, 1e22)))
	// Output: [0 0.5 -0.8522]
}

func ExampleCos() {
	showRounded(expr.Cos(vector(0, math.Pi/3, math.Pi)))
	// Output: [1 0.5 -1]
}

func ExampleErf() {
	showRounded(expr.Erf(vector(-1.0, 0, 10)))
	// Output: [-0.8427 0 1]
}

func ExampleGELU() {
	showRounded(expr.GELU(vector(-1.0, 0, 1, 10)))
	// Output: [-0.1587 0 0.8413 10]
}

func ExampleSiLU() {
	showRounded(expr.SiLU(vector(-1.0, 0, 1)))
	// Output: [-0.2689 0 0.7311]
}

func ExampleCeil() {
	showRounded(expr.Ceil(vector(-1.5, 0.25, 2)))
	// Output: [-1 1 2]
}

func ExampleRound() {
	showRounded(expr.Round(vector(0.5, 1.5, 2.5, 2.6)))
	// Output: [0 2 2 3]
}

func ExampleNormal() {
	const seed, n = 1, 100_000
	draws := expr.Normal[float64](seed, expr.Iota(0, n)).Scale(3).AddConst(10)
	mean := expr.Reduce(draws, 0, expr.Mean)
	showRounded(expr.Round(mean))
	showRounded(expr.Round(expr.Reduce(draws.Sub(mean).Square(), 0, expr.Mean)))
	// Output:
	// [10]
	// [9]
}

func ExampleSoftmax() {
	masked := math.Inf(-1)
	scores := mdspan.Of([]float64{1000, masked, 1000, masked, masked, masked}, 2, 3)
	showRounded(expr.Softmax(expr.Of(scores), 1))
	// Output: [0.5 0 0.5 0 0 0]
}

func ExampleLogSumExp() {
	showRounded(expr.LogSumExp(expr.Of(mdspan.Of([]float64{0, 0, 900, 900}, 2, 2)), 1))
	// Output: [0.6931 900.7]
}

func ExampleTakeAlong() {
	logits := expr.Of(mdspan.Of([]float64{1, 2, 3, 4, 5, 6}, 2, 3))
	labels := mdspan.Of([]int32{2, 0})
	showRounded(expr.TakeAlong(logits, 1, expr.Col(labels)))
	// Output: [3 4]
}

func ExampleExpr_Clamp() {
	show(vector(-5, 3, 9).Clamp(0, 6), 3)
	// Output: [0 3 6]
}

func ExampleExpr_Unsqueeze() {
	x := vector(1, 2, 3).Square()
	show(x.Unsqueeze(1).Sub(x.Unsqueeze(0)), 3, 3)
	// Output: [0 -3 -8 3 0 -5 8 5 0]
}

func ExampleExpr_Extents() {
	x := expr.Of(mdspan.Of(make([]int64, 6), 2, 3))
	fmt.Println(x.Extents(), expr.Dot(x, x).Extents(), expr.Iota(1, 4).Extents())
	// Output: [2 3] [2 1] [-1 4]
}

func ExampleExpr_Err() {
	fmt.Println(vector(1, 2).Add(vector(1, 2, 3)).Err())
	// Output: shape mismatch: an operand is [2] but an operand is [3]; along axis 0 their extents must be equal, or one of them 1
}

func ExampleCast_float16() {
	x := vector(mdspan.ToFloat16(1.5), mdspan.ToFloat16(683))
	show(expr.Cast[mdspan.Float16](expr.Cast[float32](x).Scale(3)), 2)
	fmt.Println(x.Add(x).Err())
	// Output:
	// [4.5 2048]
	// shape mismatch: add does not apply to float16, which is only for storage; Cast it to float32 first
}
