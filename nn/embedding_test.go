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
)

func TestAnEmbeddingStepTouchesOnlyTheRowsThatItRead(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const rows, width = 10_000, 2
		p := nn.NewParams[float64](res, 1)
		table, sgd := nn.NewEmbedding(p, rows, width), nn.NewSGD(p, nn.SGDConfig{Rate: 0.5, Decay: 1})
		want := conformance.Read(t, res, table.Weight)
		tape := nn.Train(res, p, 0)
		pairs := table.Forward(tape, upload(res, []int64{7, 9999, 7, 0}, 2, 2).Transpose())
		require.Equal(t, []int{2, 2, width}, pairs.Extents())
		require.Equal(t, []float64{want[14], want[14], want[2*9999], want[0]}, conformance.Read(t, res, pairs.Select(2, 0)))
		for _, h := range []mdspan.View[float64]{pairs, table.Forward(tape, upload(res, []int64{0, 7, 7})), table.Forward(tape, upload(res, []int64{}))} {
			require.NoError(t, tape.Backward(tape.MapReduce(expr.Of(h), expr.Sum)))
		}
		require.NoError(t, cmp.Or(nn.ClipGrads(tape, 100), sgd.Step(tape)))
		assert.Less(t, res.Stats().PeakBytes, int64(1.5*rows*width*8), "there is no second table")

		for row, reads := range map[int]float64{0: 2, 7: 4, 9999: 1} {
			for i := row * width; i < (row+1)*width; i++ {
				want[i] -= 0.5 * (reads + want[i])
			}
		}
		requireClose(t, want, conformance.Read(t, res, table.Weight), 1e-15)
		assert.Equal(t, []float64{0, 4, 0}, conformance.Read(t, res, tape.Grad(table.Weight.Slice(0, 6, 9).Select(1, 1))))
	})
}

func TestTheNameOfAnEmbeddingStaysText(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		p := nn.NewParams[float64](res, 1)
		out := nn.NewEmbedding(p.Sub("100%d"), 3, 2).Forward(nn.Infer(res, p), upload(res, []int64{0, -1}))
		assert.ErrorContains(t, conformance.Outcome(res, out.Err()), `nn.Embedding "100%d", the id -1 at position 1 is outside [0, 3)`)
	})
}
