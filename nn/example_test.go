package nn_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/graphio"
)

// Gated is a gated graph convolution.
type Gated struct{ query, key, value *nn.Linear[float32] }

func NewGated(p *nn.Params[float32], in, out int) Gated {
	linear := func(name string) *nn.Linear[float32] { return nn.NewLinear(p.Sub(name), in, out, nn.LinearConfig{}) }
	return Gated{linear("query"), linear("key"), linear("value")}
}

func (l Gated) Forward(t *nn.Tape[float32], x mdspan.View[float32], g *sparse.Graph) mdspan.View[float32] {
	q, k, v := l.query.Forward(t, x), l.key.Forward(t, x), l.value.Forward(t, x)
	gate := expr.Sigmoid(sparse.Src(q).Add(sparse.Dst(k)))
	return t.SpMM(gate.Mul(sparse.Src(v)), g, expr.Sum)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A network with a layer of its own learns from a list of edges with names. It is saved, and another one loads it.
func Example() {
	res, err := resources.New()
	check(err)
	defer res.Close()

	edges, err := graphio.ReadFile("testdata/friends.csv", graphio.Relabel())
	check(err)
	oneWay, err := sparse.FromEdges(res, mdspan.Of(edges.Src), mdspan.Of(edges.Dst), edges.NumSrc, edges.NumDst)
	check(err)
	g, err := sparse.Undirected(res, oneWay)
	check(err)
	labels := resources.Upload(res, mdspan.Of([]int{0, 0, 0, 1, 1, 1})) // in the order of edges.Names

	build := func(p *nn.Params[float32]) func(*nn.Tape[float32]) mdspan.View[float32] {
		x := p.New("features", nn.Glorot, g.NumSrc(), 8)
		conv := NewGated(p.Sub("conv"), 8, 2)
		return func(t *nn.Tape[float32]) mdspan.View[float32] { return conv.Forward(t, x, g) }
	}
	trained := nn.NewParams[float32](res, 1)
	forward, adam := build(trained), nn.NewAdam(trained, nn.AdamConfig{Rate: 0.05})
	for range 50 {
		t := nn.Train(res, trained, adam.Steps())
		check(cmp.Or(t.Backward(nn.CrossEntropy(t, forward(t), expr.Of(labels))), adam.Step(t), t.Close()))
	}

	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	path, p := filepath.Join(dir, "model.safetensors"), nn.NewParams[float32](res, 2)
	forward = build(p)
	check(cmp.Or(nn.Save(path, trained), nn.Load(path, p)))

	t := nn.Infer(res, p)
	defer t.Close()
	best := resources.Alloc[int64](res, g.NumDst())
	err = linalg.SelectK(res, mdspan.View[float32]{}, best, expr.Of(forward(t)), linalg.PerRow, linalg.Descending)
	check(err)
	fmt.Println(edges.Names, best)
	// Output: [Ann Bo Cy Di Ed Flo] [0 0 0 1 1 1]
}
