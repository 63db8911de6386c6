package nn_test

import (
	"cmp"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

// Each bit of leanRounds makes one of a program's two rounds lean.
func TestLeanBackwardChangesNoBitOfRandomTapes(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for seed := range uint64(conformance.Size(res, 60, 1)) {
			ground := newPlayground(t, res, seed)
			gradients := func(leanRounds int) (all []float64) {
				p := &program{Rand: rand.New(rand.NewPCG(seed, 1)), playground: ground, tape: nn.Train(res, ground.params, seed), drawn: map[string]bool{}}
				defer p.tape.Close()
				watched := p.run(conformance.Size(res, 5, 2), func(loss mdspan.View[float64]) {
					backward := []func(mdspan.View[float64]) error{p.tape.Backward, p.tape.LeanBackward}[leanRounds&1]
					require.NoError(t, backward(loss), "seed %d", seed)
					leanRounds >>= 1
				})
				for _, v := range ground.params.All() {
					all = append(all, conformance.Read(t, res, p.tape.Grad(v))...)
				}
				return append(all, conformance.Read(t, res, p.tape.Grad(watched))...)
			}
			want := gradients(0)
			for leanRounds := 1; leanRounds < 4; leanRounds++ {
				require.Equal(t, want, gradients(leanRounds), "seed %d, rounds %02b", seed, leanRounds)
			}
		}
	})
}

func TestLeanBackwardPassesOneGradientDownAChainOfMaps(t *testing.T) {
	const rows, width, bytes = 100, 50, 100 * 50 * 8
	conformance.EachBackend(t, func(t *testing.T, other *resources.Handle) {
		res := conformance.BackendOf(other).Open(t)
		p := nn.NewParams[float64](res, 1)
		norm, tape := nn.NewBatchNorm(p, width), nn.Train(res, p, 0)
		defer tape.Close()
		h := tape.Watch(conformance.Upload(t, res, conformance.Normal[float64](1, rows, width)))
		for range 4 {
			h = tape.Map(expr.Tanh(expr.Of(norm.Forward(tape, h))))
		}
		loss := tape.MapReduce(expr.Of(h), expr.Sum)
		before := res.Stats().BytesInUse
		require.NoError(t, tape.LeanBackward(loss))
		assert.Less(t, res.Stats().PeakBytes-before, int64(2*bytes))
	})
}

func TestLeanBackwardFreesWhatACustomAndAnEarlierSweepHaveWritten(t *testing.T) {
	const length = 1000
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		p := &program{tape: nn.Infer[float64](res, nil)}
		defer p.tape.Close()
		h := p.tape.Watch(p.tape.Alloc(length))
		for range 4 {
			h = p.cube(p.tape.Map(expr.Sin(expr.Of(h))))
		}
		loss := p.tape.MapReduce(expr.Of(h), expr.Sum)
		before := res.Stats().BytesInUse
		require.NoError(t, cmp.Or(p.tape.Backward(loss), p.tape.LeanBackward(loss)))
		assert.LessOrEqual(t, res.Stats().BytesInUse-before, int64(8*length), "only the watched view's is left")
	})
}

func TestAGradThatACustomWasShownNeverShowsAnother(t *testing.T) {
	eachTape(t, func(t *testing.T, tape *nn.Tape[float64], x mdspan.View[float64]) {
		var shown mdspan.View[float64]
		h := tape.Map(expr.Of(x).Scale(2))
		require.NoError(t, tape.LeanBackward(tape.Custom(nil, func(mdspan.View[float64]) error { return nil }, func(mdspan.View[float64]) error {
			shown = tape.Grad(h)
			return nil
		})))
		require.True(t, isFreed(tape.Handle(), shown))
	})
}

func TestLeanBackwardKeepsTheGradientsThatAreWanted(t *testing.T) {
	eachTape(t, func(t *testing.T, tape *nn.Tape[float64], x mdspan.View[float64]) {
		freed := tape.Map(expr.Of(x).Scale(2))
		watched := tape.Watch(freed)
		asked := tape.Map(expr.Of(watched).Scale(3))
		grad := tape.Grad(asked)
		require.NoError(t, tape.LeanBackward(tape.MapReduce(expr.Of(tape.Map(expr.Of(asked).Scale(5))), expr.Sum)))
		requireHolds(t, tape, grad, []int{2, 3}, 5, 5, 5, 5, 5, 5)
		requireHolds(t, tape, tape.Grad(watched), []int{2, 3}, 15, 15, 15, 15, 15, 15)
		requireHolds(t, tape, tape.Grad(x), []int{2, 3}, 30, 30, 30, 30, 30, 30)
		require.ErrorContains(t, tape.Grad(freed).Err(), "LeanBackward has freed the gradient")
	})
}

// The second sweep alone would give a part of the gradient, which must not pass for all of it.
func TestAGradientThatWasFreedOnceStaysSo(t *testing.T) {
	eachTape(t, func(t *testing.T, tape *nn.Tape[float64], x mdspan.View[float64]) {
		h := tape.Map(expr.Of(x).Scale(2))
		loss := tape.MapReduce(expr.Of(h), expr.Sum)
		require.NoError(t, tape.LeanBackward(loss))
		require.NoError(t, tape.Backward(loss))
		requireHolds(t, tape, tape.Grad(x), []int{2, 3}, 4, 4, 4, 4, 4, 4)
		require.ErrorIs(t, tape.Grad(h).Err(), mdspan.ErrShape)
	})
}
