package linalg_test

import (
	"fmt"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// The gradient of a dense layer's weights, Xᵀ·G, added to what is there.
func ExampleGemm() {
	res := cpu()
	defer res.Close()
	x, g := mdspan.Of([]float32{1, 2, 3, 4, 5, 6}, 3, 2), mdspan.Of([]float32{1, 0, 10}, 3, 1)
	grad := []float32{100, 100}

	check(linalg.Gemm(res, mdspan.Of(grad, 2, 1), x.Transpose(), g, 1, 1))
	fmt.Println(grad)
	// Output: [151 162]
}

func ExampleGemm_vector() {
	res, _ := resources.New()
	defer res.Close()
	a, x, y := mdspan.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3), mdspan.Of([]float32{1, 0, -1}), make([]float32, 2)
	fmt.Println(linalg.Gemm(res, mdspan.Of(y), a, x, 1, 0), y)
	// Output: <nil> [-2 -2]
}

func ExampleGemm_batch() {
	res, _ := resources.New()
	defer res.Close()
	swap := mdspan.Of([]float32{0, 1, 1, 0}, 1, 2, 2) // which stretches over the batch
	b, out := mdspan.Of([]float32{1, 2, 3, 4, 5, 6, 7, 8}, 2, 2, 2), make([]float32, 8)
	fmt.Println(linalg.Gemm(res, mdspan.Of(out, 2, 2, 2), swap, b, 1, 0), out)
	// Output: <nil> [3 4 1 2 7 8 5 6]
}
