package contest

import (
	"slices"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/examples/gnn"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	sparsematrix "github.com/skiff/skiff/sparse/matrix"
)

// The sizes of Cora, whose nodes and edges the first graph has.
const words, wordsPerNode, classes, trainingNodes = 1433, 18, 7, 140

// epochs returns the cases that train the models of examples/train for one epoch, on sparse features.
// The row "epoch-by-hand" has the same models with every backward pass written out, to show what a tape costs.
func epochs(sizes inputs.Sizes) (all []Case) {
	graph := sizes.Graphs[0]
	for _, model := range []string{"gcn", "gat"} {
		all = append(all, cases([]row[citations]{
			{"epoch", func(c citations) Contest { return c.epoch(model) }},
			{"epoch-by-hand", func(c citations) Contest { return c.byHand(model) }},
		}, graph.Name+"/"+model, func(s *site) citations { return newCitations(edgeList{s, graph.Get()}) })...)
	}
	return all
}

type citations struct {
	*site
	g             *sparse.Graph
	x             sparsematrix.Matrix[float32]
	labels, train mdspan.View[int64]
}

func newCitations(e edgeList) citations {
	offsets := multiples(wordsPerNode, e.Nodes+1)
	pattern, err := sparse.FromCSC(e.res, e.share("word_offsets", offsets), e.share("words", drawWords(e.Nodes)), words)
	e.note(err)
	values := e.floats("x", []int{e.Nodes * wordsPerNode}, func(n int) []float32 { return slices.Repeat([]float32{1.0 / wordsPerNode}, n) })
	return citations{
		e.site, e.graph(), sparsematrix.Matrix[float32]{Pattern: pattern, Values: values.view},
		e.ids("labels", inputs.Keys(e.Nodes, classes, 2)), e.ids("train", multiples(1, trainingNodes)),
	}
}

// drawWords returns the distinct words of each node, in ascending order.
func drawWords(nodes int) []int32 {
	const band = words / wordsPerNode
	drawn := inputs.Keys(nodes*wordsPerNode, band, 1)
	for i := range drawn {
		drawn[i] += int32(i % wordsPerNode * band)
	}
	return drawn
}

func multiples(step int32, n int) []int32 {
	all := make([]int32, n)
	for i := range all {
		all[i] = int32(i) * step
	}
	return all
}

type convolution interface {
	Forward(t *tape, x tensor, g *sparse.Graph) tensor
	ForwardSparse(t *tape, x sparsematrix.Matrix[float32], g *sparse.Graph) tensor
}

func (c citations) epoch(model string) Contest {
	const decay = 5e-4
	return c.training("conv1.lin.weight", trainingNodes, classes, func(p *params, dropout bool) (pass, []*nn.Adam[float32]) {
		first, second := p.Sub("conv1"), p.Sub("conv2")
		if model == "gcn" {
			conv1, conv2 := nn.NewGCN(first, words, 16, nn.GCNConfig{NoBias: true}), nn.NewGCN(second, 16, classes, nn.GCNConfig{NoBias: true})
			return c.twoLayers(conv1, conv2, expr.ReLU, rateIf(dropout, 0.5)),
				[]*nn.Adam[float32]{nn.NewAdam(first, nn.AdamConfig{Rate: 0.01, Decay: decay}), nn.NewAdam(second, nn.AdamConfig{Rate: 0.01})}
		}
		rate := rateIf(dropout, 0.6)
		conv1, conv2 := nn.NewGAT(first, words, 8, nn.AttentionConfig{Heads: 8, Dropout: rate}), nn.NewGAT(second, 64, classes, nn.AttentionConfig{Dropout: rate})
		return c.twoLayers(conv1, conv2, expr.ELU, rate), []*nn.Adam[float32]{nn.NewAdam(p, nn.AdamConfig{Rate: 0.005, Decay: decay})}
	})
}

func (c citations) twoLayers(conv1, conv2 convolution, activation func(formula) formula, dropout float64) pass {
	return func(t *tape, _ uint64) (tensor, expr.Expr[int64]) {
		x := c.x
		x.Values = t.Map(t.Dropout(expr.Of(x.Values), dropout))
		h := t.Map(t.Dropout(activation(expr.Of(conv1.ForwardSparse(t, x, c.g))), dropout))
		return t.Map(expr.Gather(conv2.Forward(t, h, c.g), expr.Of(c.train))), expr.Gather(c.labels, expr.Of(c.train))
	}
}

func (c citations) byHand(model string) Contest {
	trainer, err := gnn.NewTrainer(c.res, gnn.Models[model], &gnn.Problem{
		Graph: c.g, Features: gnn.Tensor{Value: c.x.Values, Pattern: c.x.Pattern}, Classes: classes, Labels: c.labels, Train: c.train,
	}, 1)
	c.note(err)
	scores := c.signedOutput(c.g.NumDst(), classes)
	return Contest{Skiff: trainer.Step, readOut: &Contest{Skiff: func() error { return resources.Copy(c.res, scores.view, trainer.Scores.Value) }}}
}
