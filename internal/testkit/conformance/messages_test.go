package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// An operator that is composed of others names itself and its own arguments, and says what would be right.
func TestErrorsSpeakOfWhatTheCallerPassed(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g := mustGraph(t, res, []int{0, 1, 2, 2, 0}, []int{1, 0, 1, 2, 2}, 3, 3)
		v := func(extents ...int) mdspan.View[float32] { return resources.Alloc[float32](res, extents...) }
		list := func(values ...int32) mdspan.View[int32] { return Upload(t, res, Vector(values...)) }
		x, offsets := v(3, 4), list(0, 1, 3)
		for _, c := range []struct {
			err            error
			operator, want string
		}{
			{sparse.SpMM(res, v(3, 5), sparse.Src(x), g, expr.Sum), "sparse.SpMM", "out is [3 5] but needs 4 columns, as Src operand is [3 4]"},
			{sparse.SpMM(res, v(2, 4), sparse.Src(x), g, expr.Sum), "sparse.SpMM", "out is [2 4] but the graph has 3 destinations; it needs a row for each"},
			{sparse.SpMM(res, v(3, 4), sparse.Edge(x), g, expr.Sum), "sparse.SpMM", "Edge operand is [3 4] but the graph has 5 edges; it needs a row for each"},
			{sparse.SpMM(res, v(3, 4), expr.Of(x), g, expr.Sum), "sparse.SpMM", "an operand is [3 4]; read it with Src, Dst or Edge"},
			{sparse.SpMM(res, v(3, 4), sparse.Src(x), g, expr.Max, linalg.Final(expr.Sqrt[float64])), "sparse.SpMM", "Final is over float64, and the output is of float32"},
			{sparse.SpMM(res, v(3, 4), sparse.Src(x), g, expr.Max, linalg.Arg(offsets)), "sparse.SpMM", "Arg is [3] but out is [3 4]; they must agree"},
			{sparse.SDDMM(res, v(5, 5), sparse.Dst(x), g), "sparse.SDDMM", "as Dst operand is [3 4]; out needs 4 columns"},
			{sparse.SpMMBwd(res, v(3, 4), x, v(3, 5), sparse.Src(x), g, expr.Max), "sparse.SpMMBwd", "gradOut is [3 5] but needs 4 columns, as Src operand is [3 4]"},
			{sparse.SpMMBwd(res, v(3, 5), x, v(3, 4), sparse.Src(x), g, expr.Sum), "sparse.SpMMBwd", "grad is [3 5] but wrt is [3 4]; their extents must be equal"},
			{sparse.SDDMMBwd(res, v(3, 4), x, v(3, 4), sparse.Src(x), g), "sparse.SDDMMBwd", "gradOut is [3 4] but the graph has 5 edges; it needs a row for each"},
			{sparse.EdgeSoftmax(res, v(5, 5), sparse.Src(x), g), "sparse.EdgeSoftmax", "as Src operand is [3 4]; out needs 4 columns"},
			{sparse.EdgeSoftmaxBwd(res, v(5), v(5), v(4), g), "sparse.EdgeSoftmaxBwd", "gradScore is [5], gradOut [5] and softmax [4]; their extents must be equal"},
			{sparse.AggSimpleN2NBwd(res, v(3, 4), v(3, 5), x, g, expr.Sum), "sparse.AggSimpleN2NBwd", "gradOut is [3 5], and must be [3 4]"},
			{sparse.AggConcatN2NFwd(res, v(3, 4), x, v(3, 2), g, expr.Sum), "sparse.AggConcatN2NFwd", "out is [3 4], and must be [3 6]"},
			{sparse.PoolN2SFwd(res, v(2, 5), x, offsets, expr.Sum), "sparse.PoolN2SFwd", "out is [2 5] but needs 4 columns, as x is [3 4]"},
			{sparse.PoolN2SBwd(res, v(3, 5), v(2, 4), x, offsets, expr.Sum), "sparse.PoolN2SBwd", "gradX is [3 5] but x is [3 4]; their extents must be equal"},
			{sparse.PoolN2SBwd(res, v(3, 4), v(2, 5), x, offsets, expr.Sum), "sparse.PoolN2SBwd", "gradOut is [2 5] but needs 4 columns, as x is [3 4]"},
			{linalg.Map(res, v(3, 5), expr.Of(x)), "linalg.Map", "out is [3 5] but the formula is [3 4]; out needs 4 columns"},
			{linalg.MapBwd(res, v(3, 4), x, v(2, 4), expr.Of(x).Square()), "linalg.MapBwd", "as an operand is [3 4]; gradOut needs 3 rows"},
			{linalg.ReduceBwd(res, v(3, 4), x, v(4), expr.Of(x), 1, expr.Sum), "linalg.ReduceBwd", "gradOut is [4] but the formula is [3 4]; give it the extents of the forward call's output"},
			{linalg.ReduceRowsByKey(res, v(2, 4), expr.Of(x), list(0, 1), expr.Sum), "linalg.ReduceRowsByKey", "there are 2 keys for axis 0, but an operand is [3 4]; give one key for each"},
			{linalg.Norm(res, v(4), x, linalg.L2, linalg.PerRow), "linalg.Norm", "out is [4] but needs 3 elements, as x is [3 4]"},
			{linalg.RowNormalize(res, v(3, 5), x, linalg.L2), "linalg.RowNormalize", "out is [3 5] but x is [3 4]; out needs 4 columns"},
			{
				Outcome(res, linalg.MapBwd(res, v(3, 4), x, v(3, 4), expr.Gather(x, expr.Of(list(0, 9, 1))))),
				choose(OnHost(res), "linalg.MapBwd", "resources.Handle.Sync"), "index 9 at position 1 is outside [0, 3)", // a GPU reports it at the next wait
			},
		} {
			assert.ErrorContains(t, c.err, c.operator+": ")
			assert.ErrorContains(t, c.err, c.want)
		}
	})
}
