package matrix_test

import (
	"cmp"
	"fmt"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/matrix"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// Conjugate gradients solve A·x = b for a symmetric, positive definite A. This one has 2 on its diagonal, and −1 beside it.
func Example() {
	res := must(resources.New())
	defer res.Close()

	const n = 4
	offsets, cols := mdspan.Of([]int{0, 2, 5, 8, 10}), mdspan.Of([]int{0, 1, 0, 1, 2, 1, 2, 3, 2, 3})
	a := must(matrix.FromCSR(res, offsets, cols, mdspan.Of([]float64{2, -1, -1, 2, -1, -1, 2, -1, -1, 2}), n))
	b := mdspan.Of([]float64{0, 0, 0, 5})

	// r is the residual b − A·x, and p the direction of the next step.
	x, r, p := resources.Alloc[float64](res, n), resources.Upload(res, b), resources.Upload(res, b)
	ap, sum := resources.Alloc[float64](res, n), resources.Alloc[float64](res)
	dot := func(u, v mdspan.View[float64]) float64 {
		check(linalg.MapReduce(res, sum, expr.Of(u).Mul(expr.Of(v)), expr.Sum))
		return must(resources.Item(res, sum))
	}
	steps := 0
	for squared := dot(r, r); squared > 1e-20; steps++ {
		check(matrix.Mul(res, ap, a, p))
		length, before := squared/dot(p, ap), squared
		check(linalg.Map(res, x, expr.Of(x).Add(expr.Of(p).Scale(length))))
		check(linalg.Map(res, r, expr.Of(r).Sub(expr.Of(ap).Scale(length))))
		squared = dot(r, r)
		check(linalg.Map(res, p, expr.Of(r).Add(expr.Of(p).Scale(squared/before))))
	}
	fmt.Printf("x = %.6f after %d steps\n", must(resources.Download(res, x)), steps)
	// Output: x = [1.000000 2.000000 3.000000 4.000000] after 4 steps
}

func ExampleFromCOO() {
	res := must(resources.New())
	defer res.Close()

	// The entry (0, 2) comes twice, and the last row is empty.
	rows, cols, values := mdspan.Of([]int{0, 1, 0}), mdspan.Of([]int{2, 0, 2}), mdspan.Of([]float32{1, 5, 2})
	a := must(matrix.FromCOO(res, rows, cols, values, 3, 3))
	dense := resources.Alloc[float32](res, 3, 3)
	check(matrix.ToDense(res, dense, a))
	fmt.Println(dense)
	// Output: [[0 0 3] [5 0 0] [0 0 0]]
}

func ExampleMul() {
	res := must(resources.New())
	defer res.Close()

	a := must(matrix.FromDense(res, mdspan.Of([]float32{1, 0, 2, 0, 3, 0}, 2, 3)))
	x, y := resources.Upload(res, mdspan.Of([]float32{1, 10, 100})), resources.Alloc[float32](res, 2)
	check(cmp.Or(matrix.Mul(res, y, a, x), matrix.Mul(res, x, a.Transpose(), y, linalg.Accumulate()))) // x += Aᵀ·A·x
	fmt.Println(y, x)
	// Output: [201 30] [202 100 502]
}

func ExampleReadFile() {
	res := must(resources.New())
	defer res.Close()

	a := must(matrix.ReadFile[float32](res, "testdata/csc.npz"))
	defer a.Close()
	fmt.Println(a.Dims())
	fmt.Println(a.Values)
	// Output:
	// 4 5
	// [1.5 -2 4]
}
