package nn_test

import (
	"errors"
	"maps"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

func TestAFirstValueDependsOnTheSeedAndTheNameAlone(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		draw := func(p *nn.Params[float64], name string) []float64 {
			return conformance.Read(t, res, p.New(name, nn.Glorot, 2, 30, 24))
		}
		p, q := nn.NewParams[float64](res, 1), nn.NewParams[float64](res, 1)
		want := draw(p.Sub("a").Sub("b"), "w")
		assert.NotEqual(t, want, draw(q, "w"))
		assert.Equal(t, want, draw(q.Sub("a.b").Sub(""), "w"))
		assert.NotEqual(t, want, draw(nn.NewParams[float64](res, 2), "a.b.w"))
		limit := math.Sqrt(6.0 / (30 + 24))
		assert.InDelta(t, 0.995*limit, slices.Max(want), 0.005*limit)
		assert.InDelta(t, -0.995*limit, slices.Min(want), 0.005*limit)

		assert.Equal(t, []float64{0}, conformance.Read(t, res, p.Sub("a").Buffer("count", nil)))
		p.Sub("ab").New("w", nil, 0)
		assert.Equal(t, []string{"b.w", "count"}, slices.Sorted(maps.Keys(maps.Collect(p.Sub("a").All()))))
	})
}

func TestAnErrorInBuildingIsKept(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		tooWide := func(uint64, []int) expr.Expr[float64] { return expr.Cast[float64](expr.Iota(0, 3)) }
		for message, build := range map[string]func(p *nn.Params[float64]) mdspan.View[float64]{
			`"layer.taken": shape mismatch: the name is taken`: func(p *nn.Params[float64]) mdspan.View[float64] { return p.Buffer("taken", nil, 1) },
			"it needs a name":   func(p *nn.Params[float64]) mdspan.View[float64] { return p.New("", nil, 1) },
			"a negative number": func(p *nn.Params[float64]) mdspan.View[float64] { return p.New("w", nn.Glorot, 2, -1) },
			"out is [2]":        func(p *nn.Params[float64]) mdspan.View[float64] { return p.New("w", tooWide, 2) },
		} {
			p := nn.NewParams[float64](res, 1)
			p.New("layer.taken", nil, 1)
			err := build(p.Sub("layer")).Err()
			assert.ErrorContains(t, err, message)
			for _, later := range []error{p.Err(), p.New("other", nil).Err(), nn.Train(res, p, 0).Err(), nn.Infer(res, p).Err(), nn.Save(t.TempDir()+"/model", p)} {
				assert.ErrorIs(t, later, err)
			}
		}
		assert.ErrorIs(t, nn.NewParams[float64](nil, 1).Err(), mdspan.ErrDevice)
		assert.ErrorContains(t, new(nn.Params[float64]).Sub("a").New("w", nil).Err(), "nn.NewParams")
	})
}

func TestClosingParamsFreesTheMomentsToo(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		p := nn.NewParams[float64](res, 1)
		w, adam, tape := p.New("w", nil, 3), nn.NewAdam(p, nn.AdamConfig{}), nn.Train(res, p, 0)
		require.NoError(t, errors.Join(tape.Backward(tape.MapReduce(expr.Of(w), expr.Sum)), adam.Step(tape), tape.Close()))
		require.EqualValues(t, 3*3*8, res.Stats().BytesInUse)
		require.NoError(t, errors.Join(p.Close(), p.Close()))
		assert.Zero(t, res.Stats().BytesInUse)
		runtime.KeepAlive(adam)
		assert.ErrorIs(t, nn.Infer(res, p).Err(), mdspan.ErrDevice)
	})
}
