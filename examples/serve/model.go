package main

import (
	"cmp"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

const features, hidden, classes = 2, 16, 2

// A model is the network of export.py. Any number of goroutines may share it.
type model struct {
	res          *resources.Handle
	params       *nn.Params[float32]
	conv1, conv2 *nn.GCN[float32]
}

// load gives the layers the names that they have in PyG, which is all that it takes.
func load(res *resources.Handle, path string) (*model, error) {
	p := nn.NewParams[float32](res, 0)
	m := &model{res: res, params: p}
	m.conv1 = nn.NewGCN(p.Sub("convs").Sub("0"), features, hidden, nn.GCNConfig{})
	m.conv2 = nn.NewGCN(p.Sub("convs").Sub("1"), hidden, classes, nn.GCNConfig{})
	return m, nn.Load(path, p)
}

// A request is a graph in host memory.
type request struct {
	src, dst []int32
	x        mdspan.View[float32] // a row for each node
}

// predict returns the chance of each class, node by node. Its fork keeps a bad request from failing any other,
// and frees the graph and the features.
func (m *model) predict(r request) ([]float32, error) {
	res, err := m.res.Fork()
	if err != nil {
		return nil, err
	}
	defer res.Close()
	g, err := sparse.FromEdges(res, mdspan.Of(r.src), mdspan.Of(r.dst), r.x.Extent(0), r.x.Extent(0))
	if err != nil {
		return nil, err
	}
	t := nn.Infer(res, m.params)
	defer t.Close()
	h := m.conv1.Forward(t, resources.Upload(res, r.x), g)
	h = m.conv2.Forward(t, t.Map(expr.ReLU(expr.Of(h))), g)
	chances, err := resources.Download(res, t.Map(expr.Softmax(expr.Of(h), 1)))
	return chances, cmp.Or(t.Err(), err)
}
