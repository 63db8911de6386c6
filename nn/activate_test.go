package nn_test

import (
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

type (
	tape64    = nn.Tape[float64]
	view64    = mdspan.View[float64]
	formula64 = expr.Expr[float64]
)

func isFreed(res *resources.Handle, v view64) bool {
	_, err := resources.Download(res, v)
	return err != nil && strings.Contains(err.Error(), "has been freed")
}

// activations says of each whether it writes over its input in training, and in inference.
var activations = map[string]struct {
	training, inference bool
	f                   func(t *tape64, x formula64) formula64
}{
	"ReLU":            {true, true, func(_ *tape64, x formula64) formula64 { return expr.ReLU(x) }},
	"LeakyReLU":       {true, true, func(_ *tape64, x formula64) formula64 { return expr.LeakyReLU(x, 0.1) }},
	"dropout after":   {true, true, func(t *tape64, x formula64) formula64 { return t.Dropout(expr.ReLU(x), 0.4) }},
	"dropout before":  {true, true, func(t *tape64, x formula64) formula64 { return expr.LeakyReLU(t.Dropout(x, 0.4), 0.1) }},
	"dropout of all":  {false, true, func(t *tape64, x formula64) formula64 { return t.Dropout(expr.ReLU(x), 1) }},
	"a negative leak": {false, true, func(_ *tape64, x formula64) formula64 { return expr.LeakyReLU(x, -1) }},
	"an underflow":    {false, true, func(_ *tape64, x formula64) formula64 { return expr.ReLU(x).Scale(0.25) }},
	"ELU":             {false, true, func(_ *tape64, x formula64) formula64 { return expr.ELU(x) }},
	"a threshold": {false, true, func(_ *tape64, x formula64) formula64 {
		return expr.Where(x.LessEqual(expr.Const(-1.0)), expr.Const(0.0), x)
	}},
	"a softmax": {false, false, func(_ *tape64, x formula64) formula64 { return expr.Softmax(x, 0) }},
}

func TestActivateIsMapAndWritesOverWhatItCan(t *testing.T) {
	values := []float64{-3, -0.5, math.Copysign(0, -1), 0, math.SmallestNonzeroFloat64, -math.SmallestNonzeroFloat64, 0.5, 2, 7, math.Inf(1), math.Inf(-1), math.NaN()}
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := conformance.Thin(t, res, 4)
		for _, name := range slices.Sorted(maps.Keys(activations)) {
			if !keep() {
				continue
			}
			a := activations[name]
			train := func(activate bool) (all []float64) {
				tape := nn.Train(res, nn.NewParams[float64](res, 1), 0)
				defer tape.Close()
				input := tape.Watch(mdspan.Of(values))
				x := tape.Map(expr.Of(input))
				var out view64
				if before := res.Stats().BytesInUse; activate {
					out = tape.Activate(x, func(x formula64) formula64 { return a.f(tape, x) })
					assert.Equal(t, a.training, isFreed(res, x), name)
					assert.Equal(t, a.training, res.Stats().BytesInUse <= before, name)
				} else {
					out = tape.Map(a.f(tape, expr.Of(x)))
				}
				require.NoError(t, tape.Backward(tape.MapReduce(expr.Of(out).Scale(3), expr.Sum)), name)
				return slices.Concat(conformance.Read(t, res, out), conformance.Read(t, res, tape.Grad(out)), conformance.Read(t, res, tape.Grad(input)))
			}
			requireClose(t, train(false), train(true), 0, name)

			tape := nn.Infer[float64](res, nil)
			x := tape.Detach(mdspan.Of(values))
			want := conformance.Read(t, res, tape.Map(a.f(tape, expr.Of(x))))
			requireClose(t, want, conformance.Read(t, res, tape.Activate(x, func(x formula64) formula64 { return a.f(tape, x) })), 0, name)
			assert.Equal(t, a.inference, isFreed(res, x), name)
			require.NoError(t, tape.Close())
		}
	})
}

func TestActivateLeavesWhatIsStillNeeded(t *testing.T) {
	for name, input := range map[string]func(t *testing.T, tape *tape64, x view64) view64{
		"a watched view": func(_ *testing.T, _ *tape64, x view64) view64 { return x },
		"a slice":        func(_ *testing.T, tape *tape64, x view64) view64 { return tape.Map(expr.Of(x)).Slice(0, 0, 1) },
		"a transpose":    func(_ *testing.T, tape *tape64, x view64) view64 { return tape.Map(expr.Of(x)).Transpose() },
		"what a node has read": func(_ *testing.T, tape *tape64, x view64) view64 {
			h := tape.Map(expr.Of(x))
			tape.Map(expr.Of(h).Square())
			return h
		},
		"a constant that a node has read": func(_ *testing.T, tape *tape64, x view64) view64 {
			h := tape.Detach(x)
			tape.Map(expr.Of(h).Mul(expr.Of(x)))
			return h
		},
		"a softmax over edges": func(t *testing.T, tape *tape64, x view64) view64 {
			return tape.EdgeSoftmax(sparse.Src(x), fork(t, tape.Handle()))
		},
		"a Custom": func(_ *testing.T, tape *tape64, x view64) view64 {
			return tape.Custom(x.Extents(), func(out view64) error { return linalg.Map(tape.Handle(), out, expr.Of(x)) }, nil)
		},
		"an activation": func(_ *testing.T, tape *tape64, x view64) view64 {
			return tape.Activate(tape.Map(expr.Of(x)), expr.ReLU)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachTape(t, func(t *testing.T, tape *tape64, x view64) {
				h := input(t, tape, x)
				want := conformance.Read(t, tape.Handle(), h)
				require.NoError(t, tape.Activate(h, func(x formula64) formula64 { return expr.ReLU(x).Scale(2) }).Err())
				require.Equal(t, want, conformance.Read(t, tape.Handle(), h))
			})
		})
	}
}

func TestActivateInInferenceLeavesWhatIsNotItsToOverwrite(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		tape := nn.Infer[float64](res, nil)
		defer tape.Close()
		users := upload(res, []float64{-1, 2, -3, 4}, 2, 2)
		requireHolds(t, tape, tape.Activate(users, expr.ReLU), []int{2, 2}, 0, 2, 0, 4)
		requireHolds(t, tape, users, []int{2, 2}, -1, 2, -3, 4)
		x := tape.Detach(users)
		requireHolds(t, tape, tape.Activate(x, func(f formula64) formula64 { return f.Add(expr.Of(x.Transpose())) }), []int{2, 2}, -2, -1, -1, 8)
		row := tape.Detach(users.Slice(0, 0, 1))
		requireHolds(t, tape, tape.Activate(row, expr.Of(x).Add), []int{2, 2}, -2, 4, -4, 6)
	})
}

func TestActivateRefusesBadArgumentsAndASecondUse(t *testing.T) {
	for want, use := range map[string]func(tape *tape64, x view64) view64{
		"f is nil": func(tape *tape64, x view64) view64 { return tape.Activate(x, nil) },
		"a zero Expr": func(tape *tape64, x view64) view64 {
			return tape.Activate(x, func(formula64) (none formula64) { return none })
		},
		"has been freed, and written over": func(tape *tape64, x view64) view64 { return tape.Activate(x, expr.Of(tape.Activate(x, expr.ReLU)).Add) },
	} {
		eachTape(t, func(t *testing.T, tape *tape64, x view64) {
			err := use(tape, tape.Map(expr.Of(x))).Err()
			require.ErrorContains(t, err, want)
			require.ErrorContains(t, err, "nn.Tape.Activate")
		})
	}
}

// If the block counted twice even for a moment, another goroutine would be refused memory that is free.
func TestActivateInPlaceTakesNothingOfALimit(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, other *resources.Handle) {
		res := conformance.BackendOf(other).Open(t, resources.MemoryLimit(10_000))
		tape, done := nn.Infer[float64](res, nil), atomic.Bool{}
		defer tape.Close()
		h := tape.Alloc(1024)
		var allocator sync.WaitGroup
		allocator.Go(func() {
			for !done.Load() && assert.NoError(t, resources.Free(res, resources.Alloc[float64](res, 8))) {
				runtime.Gosched()
			}
		})
		for range conformance.Size(res, 50_000, 20) {
			h = tape.Activate(h, expr.ReLU)
		}
		done.Store(true)
		allocator.Wait()
		require.NoError(t, tape.Err())
		assert.Less(t, res.Stats().PeakBytes, int64(2*8*1024))
	})
}

// No layer's gradient may read the output that Activate has overwritten.
func TestEveryLayerMayBeActivated(t *testing.T) {
	const nodes, edges = 6, 15
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		layers, keep, g := pygLayers[float64](), conformance.Thin(t, res, 12), randomGraph(t, res, nodes, edges)
		for _, name := range slices.Sorted(maps.Keys(layers)) {
			if !keep() || strings.HasSuffix(name, "weights") {
				continue
			}
			inputs := [][]int{{nodes, pygIn}}
			if strings.HasSuffix(name, "features") {
				inputs = append(inputs, []int{edges, pygEdgeWidth})
			}
			run := func(activate func(*tape64, view64) view64) []float64 {
				p := nn.NewParams[float64](res, 1)
				layer := faceOf[float64](layers[name](p))
				return lossAndGrads(t, res, p, inputs, func(tape *tape64, in []view64) view64 {
					return activate(tape, layer.forward(tape, in[0], append(in, view64{})[1], g))
				})
			}
			want := run(func(tape *tape64, h view64) view64 { return tape.Map(expr.ReLU(expr.Of(h))) })
			require.Equal(t, want, run(func(tape *tape64, h view64) view64 {
				defer func() { assert.True(t, isFreed(res, h), name) }()
				return tape.Activate(h, expr.ReLU)
			}), name)
		}
	})
}
