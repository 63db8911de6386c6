package linalg_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
)

func TestASlidingWindowIsReducedWithLanesAlongItsOutput(t *testing.T) {
	const n = 301
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		var trace strings.Builder
		res = conformance.BackendOf(res).Open(t, resources.Trace(&trace))
		for _, width := range []int{3, 14, 200} {
			x, out := conformance.Whole[int32](1, -999, 999, n+width-1), resources.Alloc[int32](res, n)
			window := expr.TakeAlong(expr.Row(conformance.Upload(t, res, x)), 1, expr.Iota(0, n).Add(expr.Iota(1, width)))
			require.NoError(t, linalg.Reduce(res, out, window, 1, expr.Max))
			want := conformance.Tabulate([]int{n}, func(i []int) int32 { return slices.Max(x.Data[i[0]:][:width]) })
			assert.Equal(t, want.Data, conformance.Read(t, res, out))
		}
		assert.NotContains(t, trace.String(), "fold across")
	})
}
