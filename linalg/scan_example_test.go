package linalg_test

import (
	"fmt"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

func ExampleScan() {
	res, _ := resources.New()
	defer res.Close()
	x, out := expr.Of(mdspan.Of([]int32{3, 1, 4, 1, 5, 9}, 2, 3)), make([]int32, 6)
	fmt.Println(linalg.Scan(res, mdspan.Of(out, 2, 3), x, linalg.PerRow, expr.Sum), out)
	fmt.Println(linalg.Scan(res, mdspan.Of(out, 2, 3), x, linalg.PerColumn, expr.Max), out)
	// Output:
	// <nil> [3 4 8 1 6 15]
	// <nil> [3 1 4 3 5 9]
}

func ExampleExclusive() {
	res, _ := resources.New()
	defer res.Close()
	counts := []int64{2, 0, 3, 1}
	v := mdspan.Of(counts)
	fmt.Println(linalg.Scan(res, v, expr.Of(v), 0, expr.Sum, linalg.Exclusive()), counts) // now where each run starts
	// Output: <nil> [0 2 2 5]
}

func ExampleCompact() {
	res, _ := resources.New()
	defer res.Close()
	x, positions := expr.Of(mdspan.Of([]float32{-1, 2, 0, 5, -3, 1})), make([]int32, 6)
	count, err := linalg.Compact(res, mdspan.Of(positions), x.Greater(expr.Const[float32](0)))
	fmt.Println(err, positions[:count])
	// Output: <nil> [1 3 5]
}

func ExampleScatter() {
	res, _ := resources.New()
	defer res.Close()
	table, updates := make([]float32, 6), mdspan.Of([]float32{1, 2, 3, 4, 5, 6}, 3, 2)
	fmt.Println(linalg.Scatter(res, mdspan.Of(table, 3, 2), expr.Of(updates), mdspan.Of([]int32{2, 0, 2})), table)
	// Output: <nil> [3 4 0 0 5 6]
}

func ExampleSearchSorted() {
	res, _ := resources.New()
	defer res.Close()
	edges, x, bins := mdspan.Of([]float32{0, 10, 20}), mdspan.Of([]float32{15, -1, 10, 99}), make([]int32, 4)
	fmt.Println(linalg.SearchSorted(res, mdspan.Of(bins), edges, expr.Of(x)), bins)
	// Output: <nil> [2 0 1 3]
}
