package linalg_test

import (
	"fmt"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// The gradient of a bias, from the formula of the forward pass.
func ExampleMapBwd() {
	res := cpu()
	defer res.Close()
	x, bias := mdspan.Of([]float32{1, -2, 3, -4, 5, -6}, 2, 3), mdspan.Of([]float32{0, 1, 10})
	gradOut, gradBias := mdspan.Of([]float32{1, 1, 1, 10, 10, 10}, 2, 3), make([]float32, 3)

	f := expr.ReLU(expr.Of(x).Add(expr.Row(bias)))
	check(linalg.MapBwd(res, mdspan.Of(gradBias), bias, gradOut, f))
	fmt.Println(gradBias)
	// Output: [1 10 11]
}

// Only the largest element of each row has a gradient.
func ExampleReduceBwd() {
	res := cpu()
	defer res.Close()
	x, grad := mdspan.Of([]float32{1, 3, 2, 6, 5, 4}, 2, 3), make([]float32, 6)

	check(linalg.ReduceBwd(res, mdspan.Of(grad, 2, 3), x, mdspan.Of([]float32{1, 10}), expr.Of(x), linalg.PerRow, expr.Max))
	fmt.Println(grad)
	// Output: [0 1 0 10 0 0]
}

// The mean of each segment spreads its gradient evenly.
func ExampleReduceSegmentsBwd() {
	res := cpu()
	defer res.Close()
	x, offsets, grad := mdspan.Of([]float32{1, 2, 3}), mdspan.Of([]int32{0, 2, 3}), make([]float32, 3)

	check(linalg.ReduceSegmentsBwd(res, mdspan.Of(grad), x, mdspan.Of([]float32{1, 10}), expr.Of(x), offsets, expr.Mean))
	fmt.Println(grad)
	// Output: [0.5 0.5 10]
}

func ExampleMapReduceBwd() {
	res, _ := resources.New()
	defer res.Close()
	x, grad, gradOut := mdspan.Of([]float32{1, -2, 3, 4}), make([]float32, 4), mdspan.Of([]float32{1})
	fmt.Println(linalg.MapReduceBwd(res, mdspan.Of(grad), x, gradOut, expr.Of(x).Square(), expr.Mean), grad)
	// Output: <nil> [0.5 -1 1.5 2]
}

func ExampleReduceRowsByKeyBwd() {
	res, _ := resources.New()
	defer res.Close()
	x, keys, gradOut := mdspan.Of([]float32{5, 6, 7}), mdspan.Of([]int32{1, 0, 1}), mdspan.Of([]float32{10, 20})
	grad := make([]float32, 3)
	fmt.Println(linalg.ReduceRowsByKeyBwd(res, mdspan.Of(grad), x, gradOut, expr.Of(x), keys, expr.Max), grad)
	// Output: <nil> [0 10 20]
}
