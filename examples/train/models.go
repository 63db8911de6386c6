package main

import (
	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/matrix"
)

type (
	tape   = nn.Tape[float32]
	params = nn.Params[float32]
	tensor = mdspan.View[float32]
)

// A convolution is any of the layers that take sparse features too.
type convolution interface {
	Forward(t *tape, x tensor, g *sparse.Graph) tensor
	ForwardSparse(t *tape, x matrix.Matrix[float32], g *sparse.Graph) tensor
}

// A model is a network of two layers, and the settings with which it is trained.
type model struct {
	layers        func(first, second *params, features, classes int) (conv1, conv2 convolution)
	activation    func(expr.Expr[float32]) expr.Expr[float32]
	dropout, rate float64
	decay         [2]float64 // by layer
	epochs        int
}

// models holds GCN and GAT as their papers set them up for Cora. GraphSAGE's paper has no settings for such a
// graph, so it takes those of GCN.
var models = map[string]model{
	"gcn":  {layers: gcns, activation: expr.ReLU[float32], dropout: 0.5, rate: 0.01, decay: [2]float64{5e-4, 0}, epochs: 200},
	"sage": {layers: sages, activation: expr.ReLU[float32], dropout: 0.5, rate: 0.01, decay: [2]float64{5e-4, 0}, epochs: 200},
	"gat":  {layers: gats, activation: expr.ELU[float32], dropout: 0.6, rate: 0.005, decay: [2]float64{5e-4, 5e-4}, epochs: 1000},
}

func gcns(first, second *params, features, classes int) (conv1, conv2 convolution) {
	cfg := nn.GCNConfig{NoBias: true}
	return nn.NewGCN(first, features, 16, cfg), nn.NewGCN(second, 16, classes, cfg)
}

func sages(first, second *params, features, classes int) (conv1, conv2 convolution) {
	cfg := nn.SAGEConfig{NoBias: true}
	return nn.NewSAGE(first, features, 16, cfg), nn.NewSAGE(second, 16, classes, cfg)
}

func gats(first, second *params, features, classes int) (conv1, conv2 convolution) {
	return nn.NewGAT(first, features, 8, nn.AttentionConfig{Heads: 8, Dropout: 0.6}), nn.NewGAT(second, 8*8, classes, nn.AttentionConfig{Dropout: 0.6})
}

// A network is a model that has been built for a problem.
type network struct {
	model
	*dataset.Problem
	params       *params
	conv1, conv2 convolution
	adam1, adam2 *nn.Adam[float32]
}

func (m model) build(p *params, problem *dataset.Problem) *network {
	n, first, second := &network{model: m, Problem: problem, params: p}, p.Sub("conv1"), p.Sub("conv2")
	_, features := problem.Features.Dims()
	n.conv1, n.conv2 = m.layers(first, second, features, problem.Classes)
	n.adam1 = nn.NewAdam(first, nn.AdamConfig{Rate: m.rate, Decay: m.decay[0]})
	n.adam2 = nn.NewAdam(second, nn.AdamConfig{Rate: m.rate, Decay: m.decay[1]})
	return n
}

// scores has a row for each of some nodes, and a column for each class.
func (n *network) scores(t *tape, nodes mdspan.View[int64]) tensor {
	x := n.Features
	x.Values = t.Map(t.Dropout(expr.Of(x.Values), n.dropout))
	h := n.conv1.ForwardSparse(t, x, n.Graph)
	h = t.Map(t.Dropout(n.activation(expr.Of(h)), n.dropout))
	return t.Map(expr.Gather(n.conv2.Forward(t, h, n.Graph), expr.Of(nodes)))
}
