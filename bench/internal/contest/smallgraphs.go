package contest

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

const (
	molecules, moleculesPerStep = 1024, 128
	atomWidth, smallWidth       = 16, 64
	smallLayers, kinds          = 3, 10
)

// smallGraphs returns the cases that meet other graphs in each call: a step of GIN, and inference by GCN.
func smallGraphs() []Case {
	return []Case{{Row: "gin-step", Input: "128x25", setUp: ginStep}, {Row: "inference", Input: "25", setUp: inference}}
}

// A collection is many graphs, each of which numbers its own nodes from 0.
type collection struct{ nodeOffsets, edgeOffsets, src, dst []int32 }

// drawMolecules gives each a tree and two more bonds, all in both directions.
func (s *site) drawMolecules(fewest, most int32) collection {
	rng, c := rand.New(rand.NewPCG(1, 0)), collection{nodeOffsets: []int32{0}, edgeOffsets: []int32{0}}
	for i := range molecules {
		atoms := fewest + rng.Int32N(most-fewest+1)
		for bond := range atoms + 1 {
			v := min(bond+1, atoms-1)
			u := rng.Int32N(v)
			c.src, c.dst = append(c.src, u, v), append(c.dst, v, u)
		}
		c.nodeOffsets, c.edgeOffsets = append(c.nodeOffsets, c.nodeOffsets[i]+atoms), append(c.edgeOffsets, int32(len(c.src)))
	}
	s.share("node_offsets", c.nodeOffsets)
	s.share("edge_offsets", c.edgeOffsets)
	s.share("src", c.src)
	s.share("dst", c.dst)
	return c
}

func (c collection) graph(res *resources.Handle, i int) (*sparse.Graph, error) {
	lo, hi, nodes := c.edgeOffsets[i], c.edgeOffsets[i+1], int(c.nodeOffsets[i+1]-c.nodeOffsets[i])
	return sparse.FromEdges(res, mdspan.Of(c.src[lo:hi]), mdspan.Of(c.dst[lo:hi]), nodes, nodes)
}

func (c collection) rows(x *matrix, i int) []float32 {
	return x.data[int(c.nodeOffsets[i])*x.cols : int(c.nodeOffsets[i+1])*x.cols]
}

// onDevice copies features from the host, unless the tape can read them there.
func (s *site) onDevice(t *tape, x tensor) tensor {
	if s.onHost {
		return x
	}
	return t.Detach(x)
}

// ginStep starts, as its peers do, from separate graphs with features of their own, and joins some into a batch.
func ginStep(s *site) Contest {
	c := s.drawMolecules(20, 30)
	x, labels := s.signed("x", 1, int(c.nodeOffsets[molecules]), atomWidth), s.ids("labels", inputs.Keys(molecules, kinds, 2))
	graphs := make([]*sparse.Graph, molecules)
	for i := range graphs {
		var err error
		graphs[i], err = c.graph(s.res, i)
		s.note(err)
	}
	var joined []float32
	return s.training("convs.0.nn.0.weight", moleculesPerStep, kinds, func(p *params, _ bool) (pass, []*nn.Adam[float32]) {
		convs := []*nn.GIN[float32]{newGIN(p.Sub("convs.0"), atomWidth)}
		for i := 1; i < smallLayers; i++ {
			convs = append(convs, newGIN(p.Sub(fmt.Sprint("convs.", i)), smallWidth))
		}
		head := nn.NewLinear(p.Sub("head"), smallWidth, kinds, nn.LinearConfig{})
		return func(t *tape, step uint64) (tensor, expr.Expr[int64]) {
			first := int(step) * 131 % (molecules - moleculesPerStep)
			g, offsets, err := sparse.Batch(t.Handle(), graphs[first:first+moleculesPerStep]...)
			if err != nil {
				return failed(t, err)
			}
			joined = joined[:0]
			for i := range moleculesPerStep {
				joined = append(joined, c.rows(x, first+i)...)
			}
			h := s.onDevice(t, mdspan.Of(joined, g.NumSrc(), atomWidth))
			for _, conv := range convs {
				h = t.Activate(conv.Forward(t, h, g), expr.ReLU)
			}
			return head.Forward(t, t.Pool(expr.Of(h), offsets, expr.Sum)), expr.Of(labels.Slice(0, first, first+moleculesPerStep))
		}, []*nn.Adam[float32]{nn.NewAdam(p, nn.AdamConfig{})}
	})
}

func newGIN(p *params, in int) *nn.GIN[float32] {
	first, norm := nn.NewLinear(p.Sub("nn.0"), in, smallWidth, nn.LinearConfig{}), nn.NewBatchNorm(p.Sub("nn.1"), smallWidth)
	second := nn.NewLinear(p.Sub("nn.3"), smallWidth, smallWidth, nn.LinearConfig{})
	return nn.NewGIN(p, func(t *tape, h tensor) tensor {
		return second.Forward(t, t.Activate(norm.Forward(t, first.Forward(t, h)), expr.ReLU))
	}, nn.GINConfig{})
}

// inference starts from a list of edges and features on the host, and ends with the result there.
func inference(s *site) Contest {
	const nodes = 25
	c, p := s.drawMolecules(nodes, nodes), nn.NewParams[float32](s.res, 1)
	x, out := s.signed("x", 1, molecules*nodes, smallWidth), s.signedOutput(nodes, smallWidth)
	var convs []*nn.GCN[float32]
	for i := range smallLayers {
		convs = append(convs, nn.NewGCN(p.Sub(fmt.Sprint("convs.", i)), smallWidth, smallWidth, nn.GCNConfig{}))
	}
	s.shareWeights(p)
	predict := func(i int) ([]float32, error) {
		g, err := c.graph(s.res, i)
		if err != nil {
			return nil, err
		}
		defer g.Close()
		t := nn.Infer(s.res, p)
		defer t.Close()
		h := s.onDevice(t, mdspan.Of(c.rows(x, i), nodes, smallWidth))
		for layer, conv := range convs {
			if h = conv.Forward(t, h, g); layer < len(convs)-1 {
				h = t.Map(expr.ReLU(expr.Of(h)))
			}
		}
		return resources.Download(s.res, h)
	}
	calls := 0
	return Contest{
		Skiff: func() error {
			calls++
			_, err := predict(calls % molecules)
			return err
		},
		readOut: &Contest{Skiff: func() error {
			scores, err := predict(0)
			return cmp.Or(err, resources.Copy(s.res, out.view, mdspan.Of(scores, nodes, smallWidth)))
		}},
	}
}
