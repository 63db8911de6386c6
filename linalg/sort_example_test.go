package linalg_test

import (
	"fmt"
	"math"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// Equal elements keep their order, and NaN comes last in both directions.
func ExampleSort() {
	res := cpu()
	defer res.Close()
	x := mdspan.Of([]float64{2, math.NaN(), 7, 2, -1})
	values, positions := make([]float64, 5), make([]int, 5)

	check(linalg.Sort(res, mdspan.Of(values), mdspan.Of(positions), expr.Of(x), 0, linalg.Descending))
	fmt.Println(values, positions)
	// Output: [7 2 2 -1 NaN] [2 0 3 4 1]
}

// The two nearest of four points, for each of two queries. No matrix of distances is stored.
func ExampleSelectK() {
	res := cpu()
	defer res.Close()
	queries := mdspan.Of([]float32{0, 0, 5, 4}, 2, 1, 2)
	points := mdspan.Of([]float32{5, 5, 1, 0, 3, 3, 0, 2}, 1, 4, 2)
	squares, nearest := make([]float32, 4), make([]int32, 4)

	distances := expr.Reduce(expr.Of(queries).Sub(expr.Of(points)).Square(), 2, expr.Sum)
	check(linalg.SelectK(res, mdspan.Of(squares, 2, 2), mdspan.Of(nearest, 2, 2), distances, 1, linalg.Ascending))
	fmt.Println(squares, nearest)
	// Output: [1 4 1 5] [1 3 0 2]
}

// The two heaviest edges of each node. The second node has only one.
func ExampleSelectKSegments() {
	res := cpu()
	defer res.Close()
	weights, offsets := mdspan.Of([]float32{3, 9, 4, 6}), mdspan.Of([]int64{0, 3, 4})
	edges := make([]int64, 4)

	check(linalg.SelectKSegments(res, mdspan.View[float32]{}, mdspan.Of(edges, 2, 2), expr.Of(weights), offsets, linalg.Descending))
	fmt.Println(edges)
	// Output: [1 2 3 -1]
}
