package sample_test

import (
	"fmt"

	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/sample"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tree has the edges 1, 2, 3 → 0, and then 4 → 1, 5 → 2 and 6 → 3.
func tree(res *resources.Handle) *sparse.Graph {
	return must(sparse.FromEdges(res, mdspan.Of([]int32{1, 2, 3, 4, 5, 6}), mdspan.Of([]int32{0, 0, 0, 1, 2, 3}), 7, 7))
}

var root = mdspan.Of([]int32{0})

// The last layer draws two of the root's edges, and the first takes all edges into the nodes so far.
func ExampleNeighbors() {
	res := must(resources.New())
	defer res.Close()

	batch := must(sample.Neighbors(res, tree(res), root, []int{-1, 2}, 1))
	defer batch.Close()
	for _, b := range batch.Blocks {
		fmt.Println(b.Graph.NumDst(), "of the nodes", b.Nodes, "get the edges", b.Edges)
	}
	// Output:
	// 3 of the nodes [0 1 3 2 4 6] get the edges [0 1 2 3 5]
	// 1 of the nodes [0 1 3] get the edges [0 2]
}

func ExampleReplace() {
	res := must(resources.New())
	defer res.Close()

	batch := must(sample.Neighbors(res, tree(res), mdspan.Of([]int32{1, 4}), []int{3}, 1, sample.Replace()))
	fmt.Println(batch.Blocks[0].Edges)
	// Output: [3 3 3]
}

func ExampleWeights() {
	res := must(resources.New())
	defer res.Close()

	weights := mdspan.Of([]float32{1000, 0, 1, 1, 1, 1})
	for _, fanout := range []int{1, 3} {
		fmt.Println(must(sample.Neighbors(res, tree(res), root, []int{fanout}, 1, sample.Weights(weights))).Blocks[0].Edges)
	}
	// Output:
	// [0]
	// [0 2]
}

func ExampleExclude() {
	res := must(resources.New())
	defer res.Close()

	batch := must(sample.Neighbors(res, tree(res), root, []int{-1, -1}, 1, sample.Exclude(mdspan.Of([]int32{1}))))
	fmt.Println(batch.Inputs())
	// Output: [0 1 3 4 6]
}

// Between two nodes with the edge 0 → 1, only its opposite is left.
func ExampleNonEdges() {
	res := must(resources.New())
	defer res.Close()

	g := must(sparse.FromEdges(res, mdspan.Of([]int32{0}), mdspan.Of([]int32{1}), 2, 2))
	src, dst := resources.Alloc[int64](res, 3), resources.Alloc[int64](res, 3)
	err := sample.NonEdges(res, src, dst, g, 1)
	fmt.Println(src, dst, err)
	// Output: [1 1 1] [0 0 0] <nil>
}

func ExamplePermutation() {
	res := must(resources.New())
	defer res.Close()

	order := resources.Alloc[int64](res, 5)
	err := sample.Permutation(res, order, 1)
	fmt.Println(order, err)
	// Output: [1 4 2 3 0] <nil>
}
