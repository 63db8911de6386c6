package nn_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// pygNetwork is the network of testdata/pyg/network.py, with its task.
type pygNetwork struct {
	params *nn.Params[float32]
	scores func(t *nn.Tape[float32]) mdspan.View[float32]
	labels mdspan.View[int64]
}

func newPyGNetwork(t *testing.T, res *resources.Handle) pygNetwork {
	type view = mdspan.View[float32]
	task := openPyG(t, "task")
	x, features := resources.Upload(res, pygArray[float32](t, task, "x")), resources.Upload(res, pygArray[float32](t, task, "features"))
	edges := pygArray[int64](t, task, "edges")
	g, err := sparse.FromEdges(res, edges.Select(0, 0), edges.Select(0, 1), x.Extent(0), x.Extent(0), sparse.EdgeTypes(pygArray[int64](t, task, "types"), 3))
	require.NoError(t, err)

	p, heads := nn.NewParams[float32](res, 1), nn.AttentionConfig{Heads: 2, EdgeWidth: 2}
	gcn, batch := nn.NewGCN(p.Sub("gcn"), 5, 8, nn.GCNConfig{}), nn.NewBatchNorm(p.Sub("batch"), 8)
	sage, layer := nn.NewSAGE(p.Sub("sage"), 8, 8, nn.SAGEConfig{}), nn.NewLayerNorm(p.Sub("layer"), 8)
	attentions := []func(*nn.Tape[float32], view, view, *sparse.Graph) view{
		nn.NewGAT(p.Sub("gat"), 8, 4, heads).ForwardEdges,
		nn.NewGATv2(p.Sub("gatv2"), 8, 4, heads).ForwardEdges,
		nn.NewTransformer(p.Sub("transformer"), 8, 4, heads).ForwardEdges,
	}
	inner := nn.NewLinear(p.Sub("gin.nn.0"), 8, 8, nn.LinearConfig{})
	gin := nn.NewGIN(p.Sub("gin"), func(t *nn.Tape[float32], h view) view { return t.Map(expr.Tanh(expr.Of(inner.Forward(t, h)))) }, nn.GINConfig{})
	rgcn, head := nn.NewRGCN(p.Sub("rgcn"), 8, 8, 3, nn.RGCNConfig{Bases: 2}), nn.NewLinear(p.Sub("head"), 8, 3, nn.LinearConfig{})

	return pygNetwork{p, func(t *nn.Tape[float32]) view {
		h := t.Map(expr.ReLU(expr.Of(batch.Forward(t, gcn.Forward(t, x, g)))))
		h = layer.Forward(t, sage.Forward(t, h, g))
		for _, attend := range attentions {
			h = t.Map(expr.Of(h).Add(expr.Tanh(expr.Of(attend(t, h, features, g)))))
		}
		return head.Forward(t, t.Map(expr.Of(h).Add(expr.Of(rgcn.Forward(t, gin.Forward(t, h, g), g)))))
	}, resources.Upload(res, pygArray[int64](t, task, "labels"))}
}

func (n pygNetwork) predicts(t *testing.T, res *resources.Handle, scores mdspan.View[float32]) {
	tape := nn.Infer(res, n.params)
	defer tape.Close()
	want, err := scores.Data()
	require.NoError(t, err)
	assert.InDeltaSlice(t, want, conformance.Read(t, res, n.scores(tape)), 1e-4)
}

// train returns the loss of the last step.
func (n pygNetwork) train(t *testing.T, res *resources.Handle, steps int) (last float32) {
	adam := nn.NewAdam(n.params, nn.AdamConfig{Rate: 0.01})
	for range steps {
		tape := nn.Train(res, n.params, adam.Steps())
		loss := nn.CrossEntropy(tape, n.scores(tape), expr.Of(n.labels))
		require.NoError(t, cmp.Or(tape.Backward(loss), adam.Step(tape)))
		last = conformance.Read(t, res, loss)[0]
		require.NoError(t, tape.Close())
	}
	return last
}

func TestANetworkTrainedInPyGPredictsTheSame(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		n := newPyGNetwork(t, res)
		require.NoError(t, nn.Load("testdata/pyg/network.safetensors", n.params))
		n.predicts(t, res, pygArray[float32](t, openPyG(t, "task"), "scores"))
	})
}

func TestANetworkOfEveryLayerLearnsItsLabels(t *testing.T) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	assert.Less(t, newPyGNetwork(t, res).train(t, res, 60), float32(0.05))
}
