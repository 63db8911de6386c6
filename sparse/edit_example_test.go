package sparse_test

import (
	"fmt"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func ExampleGraph_CSC() {
	res := must(resources.New())
	defer res.Close()

	g := must(sparse.FromEdges(res, mdspan.Of([]int32{0, 1, 2}), mdspan.Of([]int32{1, 0, 1}), 3, 2))
	offsets, sources, edges := g.CSC()
	for _, f := range []expr.Expr[int64]{offsets, sources, edges} {
		stored := resources.Alloc[int64](res, f.Extents()...)
		check(linalg.Map(res, stored, f))
		fmt.Println(stored)
	}
	// Output:
	// [0 1 3]
	// [1 0 2]
	// [1 0 2]
}

func ExampleKeepEdges() {
	res := must(resources.New())
	defer res.Close()

	weights := mdspan.Of([]float32{0.9, 0.1, 0.7})
	strong, edges, err := sparse.KeepEdges(res, triangle(res), sparse.Edge(weights).Greater(expr.Const[float32](0.5)))
	check(err)
	printEdges(res, strong)
	fmt.Println(edges)
	// Output:
	// [0 1] → [1 2]
	// [0 2]
}

// Node 1 has a loop already, and gets no second one.
func ExampleKeepEdges_missingSelfLoops() {
	res := must(resources.New())
	defer res.Close()

	g := must(sparse.FromEdges(res, mdspan.Of([]int32{0, 1}), mdspan.Of([]int32{1, 1}), 3, 3))
	loops := resources.Alloc[int32](res, g.NumDst())
	check(sparse.SpMM(res, loops, expr.Indicator[int32](sparse.SrcID().Equal(sparse.DstID())), g, expr.Sum))
	isOld := sparse.EdgeID().Less(expr.Const(int64(g.NumEdges())))
	looped, _, err := sparse.KeepEdges(res, must(sparse.WithSelfLoops(res, g)), isOld.Or(sparse.Dst(loops).Equal(expr.Const[int32](0))))
	check(err)
	printEdges(res, looped)
	// Output: [0 1 0 2] → [1 1 0 2]
}

// The loop on node 1 is its own opposite.
func ExampleKeepEdges_undirected() {
	res := must(resources.New())
	defer res.Close()

	g := must(sparse.FromEdges(res, mdspan.Of([]int32{0, 1}), mdspan.Of([]int32{1, 1}), 3, 3))
	isOld := sparse.EdgeID().Less(expr.Const(int64(g.NumEdges())))
	both, _, err := sparse.KeepEdges(res, must(sparse.Undirected(res, g)), isOld.Or(sparse.SrcID().NotEqual(sparse.DstID())))
	check(err)
	printEdges(res, both)
	// Output: [0 1 1] → [1 1 0]
}

// Node 2 becomes node 0, and node 0 becomes node 1.
func ExampleSubgraph() {
	res := must(resources.New())
	defer res.Close()

	sub, edges, err := sparse.Subgraph(res, triangle(res), mdspan.Of([]int32{2, 0}))
	check(err)
	printEdges(res, sub)
	fmt.Println(edges)
	// Output:
	// [1] → [0]
	// [1]
}

func ExampleCoalesce() {
	res := must(resources.New())
	defer res.Close()

	g := must(sparse.FromEdges(res, mdspan.Of([]int32{1, 0, 1}), mdspan.Of([]int32{0, 1, 0}), 2, 2))
	simple, merged, err := sparse.Coalesce(res, g)
	check(err)
	weights := resources.Alloc[float32](res, simple.NumEdges())
	check(linalg.ReduceRowsByKey(res, weights, expr.Of(mdspan.Of([]float32{1, 2, 4})), merged, expr.Sum))
	printEdges(res, simple)
	fmt.Println(weights)
	// Output:
	// [0 1] → [1 0]
	// [2 5]
}

func ExampleKNN() {
	res := must(resources.New())
	defer res.Close()

	printEdges(res, must(sparse.KNN(res, column(0, 1, 3, 7), 2, mdspan.View[int64]{})))
	// Output: [1 2 0 2 1 0 2 1] → [0 0 1 1 2 2 3 3]
}
