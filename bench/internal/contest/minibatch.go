package contest

import (
	"fmt"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/sample"
)

// The widths are those of ogbn-products, and the rest is as its leaderboard has GraphSAGE.
const productWidth, productClasses, sageWidth, mostSeeds = 100, 47, 256, 1024

var sageFanouts = []int{5, 10, 15}

// miniBatches returns the cases that sample a batch, gather its features, and train three SAGE layers on it.
func miniBatches(sizes inputs.Sizes) (all []Case) {
	for _, graph := range sizes.Graphs[min(1, len(sizes.Graphs)-1):] {
		all = append(all, cases([]row[edgeList]{{"mini-batch", miniBatch}}, graph.Name, func(s *site) edgeList { return edgeList{s, graph.Get()} })...)
	}
	return all
}

func miniBatch(e edgeList) Contest {
	g, x, labels := e.graph(), e.signed("x", 1, e.Nodes, productWidth), e.ids("labels", inputs.Keys(e.Nodes, productClasses, 2))
	order, size := e.ids("order", inputs.Permutation(e.Nodes, 3)), min(mostSeeds, e.Nodes/16)
	seedsOf := func(step uint64) mdspan.View[int64] {
		first := int(step) % (e.Nodes / size) * size
		return order.Slice(0, first, first+size)
	}
	e.shareSample(sample.Neighbors(e.res, g, seedsOf(0), sageFanouts, 0))

	return e.training("convs.0.lin_l.weight", size, productClasses, func(p *params, dropout bool) (pass, []*nn.Adam[float32]) {
		convs := sageLayers(p)
		return func(t *tape, step uint64) (tensor, expr.Expr[int64]) {
			batch, err := sample.Neighbors(t.Handle(), g, seedsOf(step), sageFanouts, step)
			if err != nil {
				return failed(t, err)
			}
			h := t.Map(expr.Gather(x.view, expr.Of(batch.Inputs())))
			for i, conv := range convs {
				if h = conv.Forward(t, h, batch.Blocks[i].Graph); i < len(convs)-1 {
					h = t.Activate(h, func(h expr.Expr[float32]) expr.Expr[float32] { return t.Dropout(expr.ReLU(h), rateIf(dropout, 0.5)) })
				}
			}
			return h, expr.Gather(labels, expr.Of(seedsOf(step)))
		}, []*nn.Adam[float32]{nn.NewAdam(p, nn.AdamConfig{Rate: 0.003})}
	})
}

func sageLayers(p *params) (convs []*nn.SAGE[float32]) {
	widths := []int{productWidth, sageWidth, sageWidth, productClasses}
	for i := range sageFanouts {
		convs = append(convs, nn.NewSAGE(p.Sub(fmt.Sprint("convs.", i)), widths[i], widths[i+1], nn.SAGEConfig{}))
	}
	return convs
}

// shareSample gives the peers the blocks of step 0, for the pass whose results are compared.
func (s *site) shareSample(batch *sample.Batch, err error) {
	if s.note(err); err != nil {
		return
	}
	defer batch.Close()
	share := func(name string, f expr.Expr[int64]) {
		narrow := resources.Alloc[int32](s.res, f.Extents()...)
		s.note(linalg.Map(s.res, narrow, expr.Cast[int32](f)))
		values, err := resources.Download(s.res, narrow)
		s.note(err)
		s.share(name, values)
	}
	share("block_nodes", expr.Of(batch.Inputs()))
	for i, block := range batch.Blocks {
		offsets, sources, _ := block.Graph.CSC()
		share(fmt.Sprint("block_offsets", i), offsets)
		share(fmt.Sprint("block_src", i), sources)
	}
}
