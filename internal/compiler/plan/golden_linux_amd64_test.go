package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/internal/testkit/golden"
	"github.com/skiff/skiff/kernels/cpu"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

func zeros[T mdspan.Number](extents ...int) mdspan.View[T] {
	count := 1
	for _, extent := range extents {
		count *= extent
	}
	return mdspan.Of(make([]T, count), extents...)
}

var floats = zeros[float32]

func softmax(axis int) func(*resources.Handle) error {
	x := expr.Of(floats(30, 20))
	powers := expr.Exp(x.Sub(expr.Reduce(x, axis, expr.Max)))
	return func(res *resources.Handle) error {
		return linalg.Map(res, floats(30, 20), powers.Div(expr.Reduce(powers, axis, expr.Sum)))
	}
}

func byKey(rows, keys int, r expr.Reducer, opts ...linalg.Option) func(*resources.Handle) error {
	return func(res *resources.Handle) error {
		return linalg.ReduceRowsByKey(res, floats(keys, 4), expr.Of(floats(rows, 4)), zeros[int32](rows), r, opts...)
	}
}

func TestPlans(t *testing.T) {
	x := expr.Of(floats(30, 20))
	for name, calls := range map[string]func(*resources.Handle) error{
		"merged_loops": func(res *resources.Handle) error {
			return linalg.Map(res, floats(30, 20), x.Add(expr.Of(floats(30, 20))))
		},
		"broadcast": func(res *resources.Handle) error { return linalg.Map(res, floats(30, 20), x.Add(expr.Row(floats(20)))) },
		"gather": func(res *resources.Handle) error {
			return linalg.Map(res, floats(7, 20), expr.Take(x, 0, expr.Of(zeros[int32](7))))
		},
		"argmax": func(res *resources.Handle) error {
			return linalg.Reduce(res, floats(30), x, linalg.PerRow, expr.Max, linalg.Arg(zeros[int32](30)))
		},
		"segments": func(res *resources.Handle) error {
			return linalg.ReduceSegments(res, floats(2, 20), x, mdspan.Of([]int32{0, 4, 30}), expr.Mean)
		},
		"nearest_centre": func(res *resources.Handle) error {
			distance := expr.Reduce(expr.Of(floats(100, 1, 20)).Sub(expr.Of(floats(1, 16, 20))).Square(), 2, expr.Sum)
			return linalg.Reduce(res, floats(100, 1), distance, 1, expr.Min)
		},
		"row_softmax":    softmax(linalg.PerRow),
		"column_softmax": softmax(linalg.PerColumn),
		"keys_in_order":  byKey(50, 1000, expr.Sum, linalg.Accumulate()),
		"keys_in_runs":   byKey(2000, 9000, expr.Sum, linalg.Accumulate()),
		"keys_in_table":  byKey(2000, 10, expr.Sum),
		"keys_in_groups": byKey(2000, 10, expr.Max),
		"keys_counted": func(res *resources.Handle) error {
			return linalg.ReduceRowsByKey(res, zeros[int32](500), expr.Const[int32](1), zeros[int32](2000), expr.Sum)
		},
	} {
		golden.CheckPlans(t, name, "avx2", calls)
	}

	t.Setenv("SKIFF_CPU", "portable")
	host, err := cpu.Open(1)
	require.NoError(t, err)
	stream, err := host.NewStream()
	require.NoError(t, err)
	var trace strings.Builder
	handle := engine.Open(withoutTraits{host}, stream, 0)
	handle.SetTrace(&trace)
	require.NoError(t, softmax(linalg.PerRow)((*resources.Handle)(handle)))
	golden.CheckTrace(t, "row_softmax_without_nested_loops", trace.String())
}

// withoutTraits is a device that takes only the plainest kernels.
type withoutTraits struct{ device.Device }

func (withoutTraits) Traits() device.Traits { return device.Traits{} }
