package nn_test

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/matrix"
)

// threeNodes has the edges 0 → 2 and 1 → 2, of the types 0 and 1, and one feature for each node.
func threeNodes() (res *resources.Handle, p *nn.Params[float64], x mdspan.View[float64], g *sparse.Graph) {
	res, _ = resources.New()
	g, _ = sparse.FromEdges(res, mdspan.Of([]int{0, 1}), mdspan.Of([]int{2, 2}), 3, 3, sparse.EdgeTypes(mdspan.Of([]int{0, 1}), 2))
	return res, nn.NewParams[float64](res, 1), mdspan.Of([]float64{1, 3, 8}, 3, 1), g
}

// setAll gives each parameter the value 0, but those that are named 1, so that a result can be checked by hand.
func setAll(res *resources.Handle, p *nn.Params[float64], ones ...string) {
	for name, w := range p.All() {
		value := 0.0
		if slices.Contains(ones, name) {
			value = 1
		}
		_ = linalg.Map(res, w, expr.Const(value))
	}
}

func printOutput(t *nn.Tape[float64], out mdspan.View[float64]) {
	defer t.Close()
	values, err := resources.Download(t.Handle(), out)
	fmt.Printf("%.2f %v\n", values, err)
}

func ExampleLinear() {
	res, p, x, _ := threeNodes()
	defer res.Close()
	linear := nn.NewLinear(p.Sub("head"), 1, 2, nn.LinearConfig{})
	setAll(res, p, "head.weight", "head.bias")

	t := nn.Infer(res, p)
	printOutput(t, linear.Forward(t, x))
	t = nn.Infer(res, p)
	fmt.Println(linear.Forward(t, x.Transpose()).Err())
	// Output:
	// [2.00 2.00 4.00 4.00 9.00 9.00] <nil>
	// nn.Linear "head": shape mismatch: x is [1 3], but the layer takes rows of width 1
}

func ExampleLinear_ForwardSparse() {
	res, p, _, _ := threeNodes()
	defer res.Close()
	linear := nn.NewLinear(p, 1000, 1, nn.LinearConfig{})
	setAll(res, p, "weight")

	words, _ := matrix.FromCOO(res, mdspan.Of([]int{0, 0, 1}), mdspan.Of([]int{7, 999, 7}), mdspan.Of([]float64{1, 2, 5}), 2, 1000)
	t := nn.Infer(res, p)
	printOutput(t, linear.ForwardSparse(t, words))
	// Output: [3.00 5.00] <nil>
}

func ExampleLayerNorm() {
	res, p, _, _ := threeNodes()
	defer res.Close()
	norm := nn.NewLayerNorm(p, 2)

	t := nn.Infer(res, p)
	printOutput(t, norm.Forward(t, mdspan.Of([]float64{1, 3, 50, 10}, 2, 2)))
	// Output: [-1.00 1.00 1.00 -1.00] <nil>
}

func ExampleBatchNorm() {
	res, p, x, _ := threeNodes()
	defer res.Close()
	norm := nn.NewBatchNorm(p, 1)

	t := nn.Train(res, p, 0)
	printOutput(t, norm.Forward(t, x)) // by the mean 4 of these rows
	t = nn.Infer(res, p)
	printOutput(t, norm.Forward(t, x)) // by the running mean, which is now 0.4
	// Output:
	// [-1.02 -0.34 1.36] <nil>
	// [0.40 1.75 5.12] <nil>
}

func ExampleTape_Activate() {
	res, _ := resources.New()
	defer res.Close()
	t := nn.Infer[float32](res, nil)
	defer t.Close()
	x := t.Watch(mdspan.Of([]float32{-2, 1, 3}))
	h := t.Activate(t.Map(expr.Of(x).Scale(2)), expr.ReLU)
	check(t.LeanBackward(t.MapReduce(expr.Of(h), expr.Sum)))
	fmt.Println(resources.Download(res, h))
	fmt.Println(resources.Download(res, t.Grad(x)))
	// Output:
	// [0 2 6] <nil>
	// [0 2 2] <nil>
}

func ExampleGCN() {
	res, p, x, g := threeNodes()
	defer res.Close()
	conv := nn.NewGCN(p, 1, 1, nn.GCNConfig{})
	setAll(res, p, "lin.weight")

	t := nn.Infer(res, p)
	printOutput(t, conv.Forward(t, x, g)) // with its loop node 2 has the degree 3, and gets (1 + 3)/√3 + 8/3
	t = nn.Infer(res, p)
	printOutput(t, conv.ForwardEdges(t, x, mdspan.Of([]float64{3, 0}), g)) // 3·1/√4 + 8/4
	// Output:
	// [1.00 3.00 4.98] <nil>
	// [1.00 3.00 3.50] <nil>
}

func ExampleSAGE() {
	res, p, x, g := threeNodes()
	defer res.Close()
	conv := nn.NewSAGE(p, 1, 1, nn.SAGEConfig{})
	setAll(res, p, "lin_l.weight", "lin_r.weight")

	t := nn.Infer(res, p)
	printOutput(t, conv.Forward(t, x, g)) // 8 + (1 + 3)/2
	// Output: [1.00 3.00 10.00] <nil>
}

func ExampleGAT() {
	res, p, x, g := threeNodes()
	defer res.Close()
	conv := nn.NewGAT(p, 1, 1, nn.AttentionConfig{Heads: 2})
	setAll(res, p, "lin.weight")

	t := nn.Infer(res, p)
	printOutput(t, conv.Forward(t, x, g)) // all scores are 0, so each head of node 2 gets (1 + 3 + 8)/3
	// Output: [1.00 1.00 3.00 3.00 4.00 4.00] <nil>
}

func ExampleGATv2() {
	res, p, x, g := threeNodes()
	defer res.Close()
	conv := nn.NewGATv2(p, 1, 1, nn.AttentionConfig{EdgeWidth: 1, NoSelfLoops: true})
	setAll(res, p, "lin_l.weight", "lin_edge.weight", "att")

	t := nn.Infer(res, p)
	printOutput(t, conv.ForwardEdges(t, x, mdspan.Of([]float64{2, 0}, 2, 1), g)) // the scores 1 + 2 and 3 + 0 are equal
	// Output: [0.00 0.00 2.00] <nil>
}

func ExampleTransformer() {
	res, p, x, g := threeNodes()
	defer res.Close()
	conv := nn.NewTransformer(p, 1, 1, nn.AttentionConfig{})
	setAll(res, p, "lin_query.weight", "lin_key.weight", "lin_value.weight", "lin_skip.weight")

	t := nn.Infer(res, p)
	printOutput(t, conv.Forward(t, x, g)) // the score 8·3 outweighs 8·1, so node 2 gets 8 + 3
	// Output: [1.00 3.00 11.00] <nil>
}

func ExampleGIN() {
	res, p, x, g := threeNodes()
	defer res.Close()
	square := func(t *nn.Tape[float64], h mdspan.View[float64]) mdspan.View[float64] {
		return t.Map(expr.Of(h).Square())
	}
	conv := nn.NewGIN(p, square, nn.GINConfig{})

	t := nn.Infer(res, p)
	printOutput(t, conv.Forward(t, x, g)) // (8 + 1 + 3)²
	// Output: [1.00 9.00 144.00] <nil>
}

func ExampleRGCN() {
	res, p, x, g := threeNodes()
	defer res.Close()
	conv := nn.NewRGCN(p, 1, 1, 2, nn.RGCNConfig{})
	setAll(res, p, "weight", "root")

	t := nn.Infer(res, p)
	printOutput(t, conv.Forward(t, x, g)) // each type has a mean of its own: 8 + 1 + 3
	// Output: [1.00 3.00 12.00] <nil>
}
