package nn_test

import (
	"cmp"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/memstat"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// steadyModel has each kind of node that keeps something: rows of a table, winners, a softmax and moments.
type steadyModel struct {
	res    *resources.Handle
	p      *nn.Params[float32]
	table  *nn.Embedding[float32]
	weight mdspan.View[float32]
	adam   *nn.Adam[float32]
	rng    *rand.Rand
}

const steadyIDs, steadyWidth = 50, 16

func newSteadyModel(res *resources.Handle) *steadyModel {
	p := nn.NewParams[float32](res, 1)
	return &steadyModel{res, p, nn.NewEmbedding(p.Sub("table"), steadyIDs, steadyWidth), p.New("w", nn.Glorot, steadyWidth, steadyWidth),
		nn.NewAdam(p, nn.AdamConfig{}), rand.New(rand.NewPCG(1, 2))}
}

func (m *steadyModel) draw(count, limit int) mdspan.View[int64] {
	return mdspan.Of(conformance.Whole[int64](m.rng.Uint64(), 0, limit, count).Data)
}

// step trains on a new graph of a new size.
func (m *steadyModel) step() error {
	res, err := m.res.Fork()
	if err != nil {
		return err
	}
	defer res.Close()
	nodes, edges := 10+m.rng.IntN(30), 40+m.rng.IntN(60)
	g, err := sparse.FromEdges(res, m.draw(edges, nodes), m.draw(edges, nodes), nodes, nodes)
	if err != nil {
		return err
	}
	t := nn.Train(res, m.p, m.adam.Steps())
	defer t.Close()
	h := t.Gemm(m.table.Forward(t, resources.Upload(res, m.draw(nodes, steadyIDs))), m.weight)
	attention := t.EdgeSoftmax(expr.Dot(sparse.Src(h), sparse.Dst(h)), g)
	h = t.SpMM(t.Dropout(sparse.Edge(attention), 0.1).Mul(sparse.Src(h)), g, expr.Max)
	loss := nn.CrossEntropy(t, h, expr.Of(resources.Upload(res, m.draw(nodes, steadyWidth))))
	return cmp.Or(t.Backward(loss), nn.ClipGrads(t, 0.1), m.adam.Step(t))
}

func TestStepsOnNewGraphsCompileNothingAndKeepNoMemory(t *testing.T) {
	best, err := resources.New()
	require.NoError(t, err)
	defer best.Close()
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		m, steps := newSteadyModel(res), 300
		if res.String() == best.String() {
			steps = 10_000
		}
		run := func(steps int) {
			for range steps {
				require.NoError(t, m.step())
			}
		}
		run(conformance.Size(res, 100, 20))
		warm, heap := res.Stats(), memstat.LiveBytes()
		run(conformance.Size(res, steps, 20))
		last := res.Stats()
		assert.Equal(t, warm.KernelsCompiled, last.KernelsCompiled)
		assert.Equal(t, warm.BytesInUse, last.BytesInUse)
		assert.Less(t, last.PeakBytes, 2*warm.PeakBytes)
		assert.Less(t, memstat.LiveBytes()-heap, int64(64<<10), "the Go heap grew")
		runtime.KeepAlive(m)
	})
}
