package nn_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/files"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

func TestOptimizersAndLossesMatchPyTorch(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		matchPyTorch[float64](t, res, 1e-12)
		if !conformance.Slow(res) {
			matchPyTorch[float32](t, res, 1e-5)
		}
	})
}

func matchPyTorch[T constraints.Float](t *testing.T, res *resources.Handle, tolerance float64) {
	var fixtures map[string]map[string][]float64
	require.NoError(t, json.Unmarshal([]byte(files.Contents(t, "testdata/optimizers.json")), &fixtures))
	type config any
	cases := map[string]struct {
		table, rest config
		norm        float64
	}{
		"Adam": {table: nn.AdamConfig{}, rest: nn.AdamConfig{}},
		"Adam with settings": {
			table: nn.AdamConfig{Rate: 0.1, Beta1: 0.5, Beta2: 0.9, Epsilon: 0.01},
			rest:  nn.AdamConfig{Rate: 0.1, Beta1: 0.8, Beta2: 0.99, Epsilon: 0.01, Decay: 0.3},
		},
		"AdamW":             {table: nn.AdamConfig{}, rest: nn.AdamConfig{Rate: 0.1, Decoupled: true}},
		"SGD":               {table: nn.SGDConfig{}, rest: nn.SGDConfig{}},
		"SGD with momentum": {table: nn.SGDConfig{Rate: 0.5}, rest: nn.SGDConfig{Rate: 0.1, Momentum: 0.9, Decay: 0.2}},
		"clipping":          {table: nn.SGDConfig{Rate: 0.5}, rest: nn.SGDConfig{Rate: 0.5}, norm: 1},
	}
	optimizer := func(p *nn.Params[T], c config) nn.Optimizer[T] {
		if adam, is := c.(nn.AdamConfig); is {
			return nn.NewAdam(p, adam)
		}
		return nn.NewSGD(p, c.(nn.SGDConfig))
	}
	require.Len(t, fixtures, len(cases))
	for name, c := range cases {
		m, phase, want := newMLP[T](res, 0), 0, fixtures[name]
		for _, v := range m.All() {
			phase++
			require.NoError(t, resources.Copy(res, v, mdspan.Of(sines[T](phase, v.Extents()...).Data, v.Extents()...)))
		}
		losses := m.train(t, len(want["losses"]), c.norm, optimizer(m.Sub("table"), c.table), optimizer(m.Sub("net"), c.rest))
		requireClose(t, want["losses"], losses, tolerance, "%s: the losses", name)
		for parameter, got := range weightsOf(t, res, m.Params) {
			requireClose(t, want[parameter], got, tolerance, "%s: %s", name, parameter)
		}
	}
}

// snapshot returns the bytes of a checkpoint, which hold the weights and all that the optimiser keeps.
func snapshot[T constraints.Float](t *testing.T, p *nn.Params[T], optimizers ...nn.Optimizer[T]) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "snapshot")
	require.NoError(t, nn.Save(path, p, optimizers...))
	return files.Contents(t, path)
}

func TestAFailedStepChangesNothing(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		type tape = *nn.Tape[float64]
		m, broken := newMLP[float64](res, 1), errors.New("broken")
		adam := nn.NewAdam(m.Params, nn.AdamConfig{})
		m.train(t, 1, 0, adam) // which leaves the gain without moments
		before, good := snapshot(t, m.Params, adam), func(t tape) mdspan.View[float64] { return m.loss(t, 1) }
		for name, c := range map[string]struct {
			step    func(t tape) error
			cause   error
			message string
		}{
			"a label": {func(t tape) error {
				return t.Backward(nn.CrossEntropy(t, m.logits(t, []int64{0, 1}, true), expr.Of(upload(res, []int64{0, 3}))))
			}, mdspan.ErrIndex, "CrossEntropy got the label 3 at position 1, and there are 3 classes"},
			"an id": {func(t tape) error {
				return t.Backward(t.MapReduce(expr.Of(m.logits(t, []int64{0, 9}, true)), expr.Sum))
			}, mdspan.ErrIndex, `nn.Embedding "table", the id 9 at position 1`},
			"a width": {func(t tape) error {
				loss := good(t)
				t.Gemm(m.weight, m.weight)
				return t.Backward(loss)
			}, mdspan.ErrShape, "a is [3 4] and b is [3 4]"},
			"the end of the backward pass": {func(t tape) error {
				first := t.Custom(nil, func(mdspan.View[float64]) error { return nil }, func(mdspan.View[float64]) error { return broken })
				return t.Backward(t.Map(expr.Of(good(t)).Add(expr.Of(first))))
			}, broken, "nn.Tape.Custom: broken"},
			"an index after the backward pass": {func(t tape) error {
				err := t.Backward(good(t))
				t.Map(expr.Gather(m.bias, expr.Of(upload(res, []int64{5}))))
				return err
			}, mdspan.ErrIndex, "index 5"},
			"a gradient of NaN": {func(t tape) error {
				return cmp.Or(t.Backward(t.Map(expr.Of(good(t)).Scale(math.NaN()))), nn.ClipGrads(t, 1))
			}, mdspan.ErrShape, "nn.ClipGrads: shape mismatch: the norm of the gradients is NaN"},
			"a norm":      {func(t tape) error { return cmp.Or(t.Backward(good(t)), nn.ClipGrads(t, -1)) }, mdspan.ErrShape, "maxNorm is -1"},
			"no Backward": {func(t tape) error { return good(t).Err() }, mdspan.ErrShape, "call Backward first"},
			"a closed tape": {func(t tape) error { return cmp.Or(t.Backward(good(t)), t.Close()) },
				mdspan.ErrDevice, "nn.Adam.Step: device error: the tape is closed"},
			"the last gradient is freed": {func(t tape) error {
				return cmp.Or(t.Backward(good(t)), resources.Free(res, t.Grad(m.gain)))
			}, mdspan.ErrDevice, "a gradient [3] has been freed"},
			"a setting": {func(t tape) error {
				adam.Beta2 = 1
				return t.Backward(good(t))
			}, mdspan.ErrShape, "Beta2 is 1, and must lie in [0, 1)"},
		} {
			tape := nn.Train(res, m.Params, 1)
			_ = c.step(tape) // Step must find out for itself
			err := adam.Step(tape)
			assert.ErrorIs(t, err, c.cause, name)
			assert.ErrorContains(t, err, c.message, name)
			assert.Equal(t, err, tape.Err(), name)
			adam.Beta2 = 0.999
			assert.Equal(t, before, snapshot(t, m.Params, adam), name)
			require.NoError(t, tape.Close())
		}
		m.train(t, 1, 0, adam)
		assert.NotEqual(t, before, snapshot(t, m.Params, adam))
	})
}

func TestAStepWithoutRoomForItsMomentsChangesNothing(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, other *resources.Handle) {
		const length = 1 << 16
		res := conformance.BackendOf(other).Open(t, resources.MemoryLimit(7.5*length*8)) // two weights, their gradients, and three of four moments
		p := nn.NewParams[float64](res, 1)
		a, b, adam := p.New("a", nil, length), p.New("b", nil, length), nn.NewAdam(p, nn.AdamConfig{})
		before, tape := snapshot(t, p, adam), nn.Train(res, p, 0)
		require.NoError(t, tape.Backward(tape.MapReduce(expr.Of(a).Add(expr.Of(b)), expr.Sum)))
		require.ErrorIs(t, adam.Step(tape), mdspan.ErrMemory)
		require.NoError(t, tape.Close())
		assert.Equal(t, before, snapshot(t, p, adam))
		assert.EqualValues(t, 2*length*8, res.Stats().BytesInUse)
		runtime.KeepAlive(p) // or the collector may free the weights first
	})
}

func TestAnOptimizerRefusesAnotherTape(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		m, other := newMLP[float64](res, 1), newMLP[float64](res, 1)
		swept := func(tape *nn.Tape[float64]) *nn.Tape[float64] {
			require.NoError(t, tape.Backward(tape.Watch(m.bias.Slice(0, 0, 1))))
			return tape
		}
		sgd := nn.NewSGD(m.Params, nn.SGDConfig{})
		assert.ErrorContains(t, sgd.Step(swept(nn.Train(res, other.Params, 0))), "other parameters")
		assert.ErrorContains(t, sgd.Step(swept(nn.Infer(res, m.Params))), "make it with nn.Train")
		assert.ErrorContains(t, new(nn.Adam[float64]).Step(swept(nn.Train(res, m.Params, 0))), "nn.NewAdam")
		assert.ErrorContains(t, nn.NewSGD[float64](nil, nn.SGDConfig{}).Step(swept(nn.Train(res, m.Params, 0))), "nn.NewParams")
		assert.Zero(t, sgd.Steps())
	})
}

func TestATapeRefusesGradientsThatAStepHasMadeStale(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		m := newMLP[float64](res, 1)
		table, net := nn.NewSGD(m.Sub("table"), nn.SGDConfig{}), nn.NewSGD(m.Sub("net"), nn.SGDConfig{})
		stepped := func() (*nn.Tape[float64], mdspan.View[float64]) {
			tape := nn.Train(res, m.Params, 0)
			earlier := m.loss(tape, 1)
			require.NoError(t, cmp.Or(tape.Backward(m.loss(tape, 0)), net.Step(tape)))
			return tape, earlier
		}
		tape, earlier := stepped()
		assert.ErrorContains(t, tape.Backward(earlier), "call Backward before Step")

		tape, _ = stepped()
		require.NoError(t, tape.Backward(m.loss(tape, 1)))
		require.NoError(t, table.Step(tape), "groups may take turns on one tape")
		before := weightsOf(t, res, m.Params)
		assert.ErrorContains(t, net.Step(tape), `"net.weight" still holds what an earlier Step has used; take a new tape`)
		assert.Equal(t, before, weightsOf(t, res, m.Params))
	})
}

func TestADroppedOptimizerTakesItsMomentsWithIt(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, other *resources.Handle) {
		const length = 1 << 14
		res := conformance.BackendOf(other).Open(t, resources.MemoryLimit(9*length*8)) // a weight, its gradient, and the moments of three optimisers
		p := nn.NewParams[float64](res, 1)
		w := p.New("w", nil, length)
		for range 8 {
			tape := nn.Train(res, p, 0)
			require.NoError(t, cmp.Or(tape.Backward(tape.MapReduce(expr.Of(w), expr.Sum)), nn.NewAdam(p, nn.AdamConfig{}).Step(tape), tape.Close()))
		}
	})
}

func TestARateOfZeroIsZeroAfterTheConstructor(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		m := newMLP[float64](res, 1)
		before, adam := weightsOf(t, res, m.Params), nn.NewAdam(m.Params, nn.AdamConfig{})
		adam.Rate = 0
		m.train(t, 2, 0, adam)
		assert.Equal(t, before, weightsOf(t, res, m.Params))
		assert.EqualValues(t, 2, adam.Steps())
	})
}

func TestMomentsOutlastTheForkOfAStep(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		plain, forked := newMLP[float64](res, 1), newMLP[float64](res, 1)
		plain.train(t, 3, 0, nn.NewAdam(plain.Params, nn.AdamConfig{}))
		adam := nn.NewAdam(forked.Params, nn.AdamConfig{})
		for range 3 {
			var err error
			forked.res, err = res.Fork()
			require.NoError(t, err)
			forked.train(t, 1, 0, adam)
			require.NoError(t, forked.res.Close())
		}
		assert.Equal(t, weightsOf(t, res, plain.Params), weightsOf(t, res, forked.Params))
	})
}
