package nn_test

import (
	"errors"
	"math"
	"math/cmplx"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// eachTape runs a test on a training tape without parameters, whose input x is [[1 2 3] [4 5 6]].
func eachTape(t *testing.T, test func(t *testing.T, tape *nn.Tape[float64], x mdspan.View[float64])) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		tape := nn.Train(res, nn.NewParams[float64](res, 1), 0)
		defer tape.Close()
		test(t, tape, tape.Watch(mdspan.Of([]float64{1, 2, 3, 4, 5, 6}, 2, 3)))
	})
}

func requireHolds(t *testing.T, tape *nn.Tape[float64], v mdspan.View[float64], extents []int, want ...float64) {
	t.Helper()
	require.NoError(t, v.Err())
	require.Equal(t, extents, v.Extents())
	require.Equal(t, want, conformance.Read(t, tape.Handle(), v))
}

// fork is the graph 0 → 2, 1 → 2, 1 → 0, from two sources to three destinations.
func fork(t *testing.T, res *resources.Handle) *sparse.Graph {
	g, err := sparse.FromEdges(res, mdspan.Of([]int{0, 1, 1}), mdspan.Of([]int{2, 2, 0}), 2, 3)
	require.NoError(t, err)
	return g
}

func TestOutputsHaveTheLeastRankThatFits(t *testing.T) {
	eachTape(t, func(t *testing.T, tape *nn.Tape[float64], x mdspan.View[float64]) {
		res, f, column := tape.Handle(), expr.Of(x), x.Select(1, 0)
		g := fork(t, res)
		requireHolds(t, tape, tape.Map(expr.Const(7.0)), []int{}, 7)
		requireHolds(t, tape, tape.Map(expr.Gather(column, expr.Of(upload(res, []int64{1, 1, 0})))), []int{3}, 4, 4, 1)
		requireHolds(t, tape, tape.MapReduce(f, expr.Sum), []int{}, 21)
		requireHolds(t, tape, tape.Reduce(f, linalg.PerRow, expr.Max), []int{2}, 3, 6)
		requireHolds(t, tape, tape.Reduce(expr.Of(x.Slice(1, 0, 1)), 0, expr.Sum), []int{1}, 5)
		requireHolds(t, tape, tape.Pool(f, upload(res, []int64{0, 0, 2}), expr.Min), []int{2, 3}, 0, 0, 0, 1, 2, 3)
		requireHolds(t, tape, tape.Gemm(x, x.Transpose()), []int{2, 2}, 14, 32, 32, 77)
		requireHolds(t, tape, tape.Gemm(x.Transpose(), column), []int{3}, 17, 22, 27)
		requireHolds(t, tape, tape.Gemm(x.Unsqueeze(1), x.Slice(0, 0, 1)), []int{2, 1}, 14, 32)
		requireHolds(t, tape, tape.Concat(-1, expr.Col(column), expr.Row(column)), []int{2, 3}, 1, 1, 4, 4, 1, 4)
		requireHolds(t, tape, tape.SpMM(sparse.Src(column), g, expr.Max), []int{3}, 4, 0, 4)
		requireHolds(t, tape, tape.SpMM(expr.Const(1.0), g, expr.Sum), []int{3}, 1, 0, 2)
		requireHolds(t, tape, tape.SDDMM(expr.Dot(sparse.Src(x), expr.Of(x.Slice(0, 0, 1))), g), []int{3, 1}, 14, 32, 32)
		requireHolds(t, tape, tape.EdgeSoftmax(expr.Const(3.0), g), []int{3}, 0.5, 0.5, 1)
		requireHolds(t, tape, tape.Alloc(1, 2), []int{1, 2}, 0, 0)
	})
}

func TestAnErrorFailsTheTapeAndIsCarriedOn(t *testing.T) {
	type tape = *nn.Tape[float64]
	type view = mdspan.View[float64]
	nothing := func(view) error { return nil }
	lose := func(t tape, f expr.Expr[float64]) { _ = t.Backward(t.MapReduce(f, expr.Sum)) }
	gradOf := func(t tape, x view) view { lose(t, expr.Of(x)); return t.Grad(x) }
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for message, call := range map[string]func(t tape, x view){
			"nn.Tape.Map: shape mismatch: nothing in the formula gives axis 0": func(t tape, _ view) { t.Map(expr.Cast[float64](expr.Index(0))) },
			"an operand is [2 3] but an operand is [3 2]":                      func(t tape, x view) { t.Map(expr.Of(x).Add(expr.Of(x.Transpose()))) },
			"from the graph of SpMM or SDDMM":                                  func(t tape, x view) { t.Map(sparse.Src(x)) },
			"holds a zero Expr":                                                func(t tape, _ view) { t.MapReduce(expr.Expr[float64]{}, expr.Sum) },
			"is no reducer":                                                    func(t tape, x view) { t.Reduce(expr.Of(x), 0, nil) },
			"axis 2 does not exist at rank 2":                                  func(t tape, x view) { t.Reduce(expr.Of(x), 2, expr.Sum) },
			"offsets is empty":                                                 func(t tape, x view) { t.Pool(expr.Of(x), resources.Alloc[int64](res, 0), expr.Sum) },
			"a is [2 3] and b is [2 3]":                                        func(t tape, x view) { t.Gemm(x, x) },
			"a must be a matrix":                                               func(t tape, x view) { t.Gemm(x.Select(0, 0), x) },
			"b is the zero View":                                               func(t tape, x view) { t.Gemm(x, view{}) },
			"there are no parts":                                               func(t tape, _ view) { t.Concat(0) },
			"nothing in part 1 gives axis 1":                                   func(t tape, x view) { t.Concat(1, expr.Of(x), expr.Const(1.0)) },
			"nn.Tape.Concat: linalg.Map":                                       func(t tape, x view) { t.Concat(0, expr.Of(x), expr.Of(x.Transpose())) },
			"there is no graph":                                                func(t tape, x view) { t.SpMM(sparse.Src(x), nil, expr.Sum) },
			"the rate is 1.5":                                                  func(t tape, x view) { t.Dropout(expr.Of(x), 1.5) },
			"forward is nil":                                                   func(t tape, _ view) { t.Custom(nil, nil, nothing) },
			"backward is nil":                                                  func(t tape, _ view) { _ = t.Backward(t.Custom(nil, nothing, nil)) },
			"called from the backward function":                                func(t tape, _ view) { _ = t.Backward(t.Custom(nil, nothing, t.Backward)) },
			"a negative number":                                                func(t tape, _ view) { t.Alloc(-1) },
			"nn.Tape.Watch: shape mismatch: v is":                              func(t tape, _ view) { t.Watch(view{}) },
			"the loss is [2 3]":                                                func(t tape, x view) { _ = t.Backward(x) },
			"depends on nothing that the tape":                                 func(t tape, x view) { lose(t, expr.Of(t.Detach(x))) },
			"no second derivatives":                                            func(t tape, x view) { lose(t, expr.Of(t.Gemm(x, t.Watch(gradOf(t, x)).Transpose()))) },
			"depends on a Grad":                                                func(t tape, x view) { lose(t, expr.Where(expr.IsNaN(expr.Of(gradOf(t, x))), expr.Of(x), expr.Of(x))) },
			"a Fold has no gradient":                                           func(t tape, x view) { _ = t.Backward(t.MapReduce(expr.Of(x), expr.Fold(0, expr.Expr[float64].Add))) },
		} {
			p := nn.NewParams[float64](res, 1)
			tape := nn.Train(res, p, 0)
			x := tape.Watch(tape.Alloc(2, 3))
			call(tape, x)
			err := tape.Err()
			assert.ErrorIs(t, err, mdspan.ErrShape, message)
			assert.ErrorContains(t, err, message)

			launched, f := res.Stats().KernelsCompiled, expr.Erf(expr.Of(x))
			for _, later := range []view{
				tape.Map(f), tape.Reduce(f, 0, expr.Max), tape.Gemm(x, x), tape.Concat(0, f), tape.EdgeSoftmax(f, nil), tape.Grad(x), tape.Detach(x),
				tape.Custom(nil, func(view) error { panic("it ran") }, nil), nn.CrossEntropy(tape, x, expr.Const(0)), nn.NewEmbedding(p, 0, 0).Forward(tape, mdspan.View[int64]{}),
			} {
				assert.Equal(t, err, later.Err(), message)
			}
			assert.ErrorIs(t, tape.Dropout(f, 0.5).Err(), err)
			assert.Equal(t, err, tape.Backward(x))
			assert.LessOrEqual(t, res.Stats().KernelsCompiled, launched+1, "but for the first values of the table, nothing ran")
		}
	})
}

func TestANilTapeIsAnError(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		m := newMLP[float64](res, 1)
		for _, err := range []error{
			m.table.Forward(nil, upload(res, []int64{0})).Err(), nn.CrossEntropy(nil, m.weight, expr.Const(0)).Err(),
			nn.BinaryCrossEntropy(nil, expr.Of(m.bias), expr.Of(m.gain)).Err(), nn.MeanSquaredError(nil, expr.Of(m.bias), expr.Of(m.gain)).Err(),
			nn.NewAdam(m.Params, nn.AdamConfig{}).Step(nil), nn.ClipGrads[float64](nil, 1),
			nn.AverageGrads[float64](t.Context(), nil, 1), nn.Exchange(t.Context(), nil, m.weight, nil).Err(),
		} {
			assert.ErrorIs(t, err, mdspan.ErrShape)
			assert.ErrorContains(t, err, "there is no tape; make one with nn.Train or nn.Infer")
		}
	})
}

func TestADeferredErrorDoesNotReachTheNextTape(t *testing.T) {
	eachTape(t, func(t *testing.T, tape *nn.Tape[float64], x mdspan.View[float64]) {
		tape.Map(expr.Gather(x, expr.Of(upload(tape.Handle(), []int64{2}))))
		tape.Alloc(-1)
		require.Error(t, tape.Backward(x))
		require.NoError(t, tape.Handle().Sync())
	})
}

func TestGradientsAddUpOverSeveralLosses(t *testing.T) {
	eachTape(t, func(t *testing.T, tape *nn.Tape[float64], x mdspan.View[float64]) {
		h := tape.Map(expr.Of(x).Scale(2))
		first := tape.MapReduce(expr.Of(h), expr.Sum)
		requireHolds(t, tape, tape.Grad(first), []int{}, 0)
		require.NoError(t, tape.Backward(first))
		gradH := tape.Grad(h)
		require.NoError(t, tape.Backward(tape.Map(expr.Of(h.Select(0, 1).Select(0, 0)).Scale(10))))
		require.NoError(t, tape.Backward(first))
		requireHolds(t, tape, gradH, []int{2, 3}, 2, 2, 2, 12, 2, 2)
		requireHolds(t, tape, tape.Grad(x.Transpose().Slice(0, 0, 2)), []int{2, 2}, 4, 24, 4, 4)

		// A copy of a gradient is a constant.
		require.NoError(t, tape.Backward(tape.MapReduce(expr.Of(x).Mul(expr.Of(tape.Detach(gradH))), expr.Sum)))
		requireHolds(t, tape, tape.Grad(x), []int{2, 3}, 6, 6, 6, 36, 6, 6)
	})
}

func TestCustomMayBeGivenItsGradsBeforehand(t *testing.T) {
	eachTape(t, func(t *testing.T, tape *nn.Tape[float64], x mdspan.View[float64]) {
		h := tape.Map(expr.Of(x).Scale(2))
		res, grad := tape.Handle(), tape.Grad(h)
		require.NoError(t, tape.Backward(tape.Custom(nil,
			func(out mdspan.View[float64]) error { return linalg.MapReduce(res, out, expr.Of(h), expr.Sum) },
			func(gradOut mdspan.View[float64]) error {
				return linalg.Map(res, grad, expr.Of(grad).Add(expr.Of(gradOut)))
			})))
		requireHolds(t, tape, tape.Grad(x), []int{2, 3}, 2, 2, 2, 2, 2, 2)
	})
}

func TestWhatIsTracked(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		p := nn.NewParams[float64](res, 1)
		inner, outer, buffer := p.Sub("head").New("w", nil, 2), p.Sub("headless").New("w", nil, 2), p.Sub("head").Buffer("b", nil, 2)
		train, infer := nn.Train(res, p.Sub("head"), 0), nn.Infer(res, p)
		tracks := func(tape *nn.Tape[float64], views ...mdspan.View[float64]) (all []bool) {
			for _, v := range views {
				all = append(all, tape.Grad(v).Len() > 0)
			}
			return all
		}
		assert.Equal(t, []bool{true, true, true, true}, tracks(train, inner, inner.Slice(0, 1, 2), train.Map(expr.Of(inner)), train.Watch(outer)))
		assert.NotContains(t, tracks(train, outer, buffer, train.Alloc(2), train.Detach(inner), train.Map(expr.Of(outer)), infer.Watch(outer), mdspan.View[float64]{}), true)
		assert.Equal(t, []bool{false, true}, tracks(infer, inner, infer.Map(expr.Of(infer.Watch(inner)))))
		assert.Equal(t, []bool{true, false}, []bool{train.Training(), infer.Training()})
		assert.NoError(t, errors.Join(train.Err(), infer.Err(), nn.Infer[float64](res, nil).Err()))
		assert.ErrorContains(t, nn.Train[float64](res, nil, 0).Err(), "nn.NewParams")
		assert.ErrorIs(t, nn.Infer[float64](nil, nil).Err(), mdspan.ErrDevice)
	})
}

func TestCloseFreesAllThatATapeHasMade(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		m, x := newMLP[float64](res, 1), upload(res, []int64{3, 3, 1})
		before, tape := res.Stats().BytesInUse, nn.Train(res, m.Params, 0)
		h := tape.Gemm(m.table.Forward(tape, x), m.weight.Transpose())
		require.NoError(t, tape.Backward(nn.CrossEntropy(tape, h, expr.Const(1))))
		grad := tape.Grad(m.weight)
		require.NoError(t, errors.Join(tape.Close(), tape.Close(), tape.Err()))
		assert.Equal(t, before, res.Stats().BytesInUse)
		for _, v := range []mdspan.View[float64]{h, grad, tape.Map(expr.Of(m.bias)), tape.Grad(m.weight)} {
			_, err := resources.Download(res, v)
			assert.ErrorIs(t, err, mdspan.ErrDevice)
		}
		assert.Equal(t, []int64{3, 3, 1}, conformance.Read(t, res, x))
	})
}

func TestBackwardMakesNoNeedlessPass(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, other *resources.Handle) {
		var trace strings.Builder
		res := conformance.BackendOf(other).Open(t, resources.Trace(&trace))
		tape := nn.Infer[float64](res, nil)
		x := tape.Watch(tape.Alloc(4, 4))
		tape.Reduce(expr.Of(x), 0, expr.Sum) // which the loss does not read
		loss := tape.MapReduce(expr.Of(tape.Map(expr.Of(x.Transpose()).Square())), expr.Sum)
		trace.Reset()
		before := res.Stats().BytesInUse
		require.NoError(t, tape.Backward(loss))
		assert.Equal(t, 3, strings.Count(trace.String(), "kernel with"), "one for the loss and one for each node:\n%s", trace.String())
		assert.NotContains(t, trace.String(), " + x0[", "nothing is added to zeros")
		assert.EqualValues(t, 8*(1+16+16), res.Stats().BytesInUse-before)
		runtime.KeepAlive(tape)
	})
}

func TestDropout(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const rows, cols = 200, 50
		ones := expr.Of(resources.Alloc[float64](res, rows, cols)).AddConst(1)
		train := func(seed, step uint64) *nn.Tape[float64] {
			return nn.Train(res, nn.NewParams[float64](res, seed), step)
		}
		draw := func(tape *nn.Tape[float64], rate float64) []float64 {
			return conformance.Read(t, res, tape.Map(tape.Dropout(ones, rate)))
		}
		values := func(all []float64) []float64 { return slices.Compact(slices.Sorted(slices.Values(all))) }

		tape := train(1, 0)
		first := draw(tape, 0.75)
		assert.Equal(t, []float64{0, 4}, values(first))
		assert.Equal(t, first, draw(train(1, 0), 0.75))
		for _, other := range [][]float64{first, draw(tape, 0.75), draw(train(1, 1), 0.75), draw(train(0, 1), 0.75), draw(train(2, 0), 0.75), first[cols:]} {
			both, want := 0.0, 1.0/16
			for i, v := range other {
				both += v * first[i] / 16 / float64(len(other))
			}
			if &other[0] == &first[0] {
				want = 0.25
			}
			assert.InDelta(t, want, both, 0.015, "the share that two draws both keep")
		}
		assert.Equal(t, []float64{1}, values(draw(tape, 0)))
		assert.Equal(t, []float64{0}, values(draw(tape, 1)))
		assert.Equal(t, []float64{1}, values(draw(nn.Infer[float64](res, nil), 0.75)))

		column := tape.Dropout(expr.Of(tape.Alloc(rows, 1)).AddConst(1), 0.5)
		assert.Equal(t, []float64{0, 2 * cols}, values(conformance.Read(t, res, tape.Reduce(column.Mul(ones), 1, expr.Sum))), "a stretched draw is one draw")

		// Each edge leads to a node of its own, in the opposite order, and has one draw in every walk over the edges.
		src, dst := make([]int, rows), make([]int, rows)
		for e := range dst {
			dst[e] = rows - 1 - e
		}
		g, err := sparse.FromEdges(res, mdspan.Of(src), mdspan.Of(dst), 1, rows)
		require.NoError(t, err)
		message := tape.Dropout(sparse.Src(tape.Alloc(1)).AddConst(1), 0.5)
		byEdge, byNode := conformance.Read(t, res, tape.SDDMM(message, g)), conformance.Read(t, res, tape.SpMM(message, g, expr.Sum))
		slices.Reverse(byNode)
		assert.Equal(t, byEdge, byNode)
		assert.Equal(t, []float64{0, 2}, values(byEdge))
	})
}

func TestDropoutDoesNotCorrelateAtAnyDistance(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		n, tape := conformance.Size(res, 1<<18, 1<<12), nn.Train(res, nn.NewParams[float64](res, 1), 0)
		signs := conformance.Read(t, res, tape.Map(tape.Dropout(expr.Of(tape.Alloc(n)).AddConst(1), 0.5).AddConst(-1)))
		fft := fourier.NewFFT(n)
		power := fft.Coefficients(nil, signs)
		for i, c := range power {
			power[i] = c * cmplx.Conj(c)
		}
		// Each is n times a sum of n products of signs, whose deviation is √n.
		byDistance := fft.Sequence(nil, power)[1 : n/2]
		assert.Less(t, max(slices.Max(byDistance), -slices.Min(byDistance))/math.Pow(float64(n), 1.5), 6.0)
	})
}

func TestTapesShareParams(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		m := newMLP[float64](res, 1)
		gradient := func(step int) ([]float64, error) {
			tape := nn.Train(res, m.Params, 0)
			defer tape.Close()
			if err := tape.Backward(m.loss(tape, step)); err != nil {
				return nil, err
			}
			return resources.Download(res, tape.Grad(m.weight))
		}
		var group sync.WaitGroup
		for step := range 4 {
			want, err := gradient(step)
			require.NoError(t, err)
			group.Go(func() {
				for range conformance.Size(res, 50, 3) {
					got, err := gradient(step)
					assert.NoError(t, err)
					assert.Equal(t, want, got)
				}
			})
		}
		group.Wait()
	})
}
