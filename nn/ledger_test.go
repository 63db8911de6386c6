package nn_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

// The tapes of a model take over each other's lists, however the one before has ended.
func TestATapeKnowsNothingOfEarlierOnes(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		p := nn.NewParams[float64](res, 1)
		w := p.New("w", nil, 2)
		forward := func(doublings int) (tape *nn.Tape[float64], loss mdspan.View[float64]) {
			tape, h := nn.Train(res, p, 0), w
			for range doublings {
				h = tape.Map(expr.Of(h).Scale(2))
			}
			return tape, tape.MapReduce(expr.Of(h), expr.Sum)
		}
		endings := []func(*nn.Tape[float64], mdspan.View[float64]){
			func(*nn.Tape[float64], mdspan.View[float64]) {},
			func(tape *nn.Tape[float64], loss mdspan.View[float64]) { require.NoError(t, tape.LeanBackward(loss)) },
			func(tape *nn.Tape[float64], _ mdspan.View[float64]) { require.Error(t, tape.Backward(w)) },
			func(tape *nn.Tape[float64], _ mdspan.View[float64]) { require.NoError(t, tape.Close()) },
			func(tape *nn.Tape[float64], _ mdspan.View[float64]) {
				_ = tape.Backward(tape.Custom(nil, func(mdspan.View[float64]) error { return nil }, func(mdspan.View[float64]) error { return tape.Close() }))
			},
		}
		for i := range 4 * len(endings) {
			earlier, loss := forward(5)
			endings[i%len(endings)](earlier, loss)
			require.NoError(t, earlier.Close())

			first, firstLoss := forward(1 + i%7)
			second, secondLoss := forward(2)
			require.NoError(t, earlier.Close())
			require.NoError(t, first.Backward(firstLoss))
			require.NoError(t, second.Backward(secondLoss))
			slope := float64(int(2) << (i % 7))
			requireHolds(t, first, first.Grad(w), []int{2}, slope, slope)
			requireHolds(t, second, second.Grad(w), []int{2}, 4, 4)
			require.NoError(t, first.Close())
			require.NoError(t, second.Close())
		}
	})
}
