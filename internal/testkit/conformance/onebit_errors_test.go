package conformance

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/onebit"
)

func TestOneBitRefusals(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g := someGraph(5, 5, 9).build(t, res)
		x, narrower := onebit.Alloc(res, 5, 70), onebit.Alloc(res, 5, 69)
		msg, mixed := onebit.Src(x), onebit.Src(x).Xor(onebit.Dst(narrower))
		words, counts, floats := Output[uint64](t, res, RowMajor, 9, 2), Output[int32](t, res, RowMajor, 9, 70), Output[float32](t, res, RowMajor, 5, 70)
		byEdge, byNode, nodeCounts := onebit.Of(words, 70), onebit.Of(words.Slice(0, 0, 5), 70), counts.Slice(0, 0, 5)
		dense, one, none := expr.Of(resources.Alloc[float32](res, 5, 70)), expr.Const[float32](1), mdspan.View[float32]{}
		square, lastColumn := floats.Slice(1, 0, 5), floats.Select(1, 69)

		for _, c := range []struct {
			err      error
			sentinel error
			says     string
		}{
			{onebit.Of(words, 64).Err(), mdspan.ErrShape, "the words are [9 2], and rows of 64 bits need [rows 1]"},
			{onebit.Of(words.Select(1, 0), 1).Err(), mdspan.ErrShape, "the words are [9]"},
			{onebit.Alloc(res, 1, -1).Err(), mdspan.ErrShape, "cannot have -1 bits"},
			{onebit.SpMM(res, byNode, mixed, g, onebit.Any), mdspan.ErrShape, "onebit.SpMM: shape mismatch: one operand has 70 bits a row and the other 69"},
			{onebit.SpMM(res, byNode, onebit.Src(narrower), g, onebit.All), mdspan.ErrShape, "must have 5 (destinations) of 69"},
			{onebit.SpMM(res, byEdge, msg, g, onebit.Majority), mdspan.ErrShape, "out has 9 rows"},
			{onebit.SpMM(res, byNode, onebit.Edge(x), g, onebit.Majority), mdspan.ErrShape, "the graph has 9 edges"},
			{onebit.SpMM(res, byNode, onebit.Src(onebit.Of(words, 1)), g, onebit.Any), mdspan.ErrShape, "the words are [9 2]"},
			{onebit.SpMM(res, byNode, onebit.Message{}, g, onebit.Any), mdspan.ErrShape, "the zero Message"},
			{onebit.SpMM(res, onebit.Matrix{}, msg, g, onebit.Majority), mdspan.ErrShape, "out"},
			{onebit.SpMM(res, byNode, msg, nil, onebit.Majority), mdspan.ErrShape, "there is no graph"},
			{onebit.SpMM(res, byNode, msg, g, 0), mdspan.ErrShape, "Reducer(0) is no reducer"},
			{onebit.SpMM(nil, byNode, msg, g, onebit.Majority), mdspan.ErrDevice, "onebit.SpMM"},
			{onebit.SpMM(res, byNode, onebit.Src(byNode), g, onebit.Parity), mdspan.ErrOverlap, "onebit.SpMM"},
			{onebit.SpMM(res, byNode, onebit.Src(byNode), g, onebit.Majority), mdspan.ErrOverlap, "onebit.SpMM"},
			{onebit.Count(res, nodeCounts, mixed, g), mdspan.ErrShape, "their widths must be equal"},
			{onebit.Count(res, nodeCounts, onebit.Src(onebit.Matrix{}), g), mdspan.ErrShape, "zero View"},
			{onebit.SignedSum(res, nodeCounts, onebit.Src(narrower), g), mdspan.ErrShape, "out is [5 70], and must be [5 69]"},
			{onebit.Mean(res, floats, onebit.Src(byEdge), g), mdspan.ErrShape, "the graph has 5 sources"},
			{onebit.ScaledSum(res, floats, mixed, one, g), mdspan.ErrShape, "their widths must be equal"},
			{onebit.ScaledSum(res, floats, msg, dense, g), mdspan.ErrShape, "not one number for each edge"},
			{onebit.ScaledSum(res, floats, msg, sparse.Src(lastColumn), g), mdspan.ErrOverlap, "onebit.ScaledSum"},
			{onebit.SDDMM(res, byEdge, mixed, g), mdspan.ErrShape, "their widths must be equal"},
			{onebit.SDDMM(res, byNode, msg, g), mdspan.ErrShape, "must have 9 (edges)"},
			{sparse.SDDMM(res, counts.Slice(1, 0, 1), onebit.XnorDot(msg, onebit.Dst(narrower)), g), mdspan.ErrShape, "their widths must be equal"},
			{onebit.GemmT(res, square, x, narrower, none, none), mdspan.ErrShape, "a has 70 bits a row and b has 69"},
			{onebit.GemmT(res, floats, x, x, none, none), mdspan.ErrShape, "must be [5 5]"},
			{onebit.GemmT(res, square, x, x, none, lastColumn.Slice(0, 0, 1)), mdspan.ErrShape, "colScales is [1]"},
			{onebit.Pack(res, narrower, dense.Less(one)), mdspan.ErrShape, "out is [5 69] but the formula is [5 70]"},
			{onebit.Pack(res, byNode, expr.Cond{}), mdspan.ErrShape, "zero Expr or Cond"},
			{onebit.PackSigns(res, byNode, floats.Select(0, 0), dense), mdspan.ErrShape, "scales is [70]"},
			{onebit.PackSigns(res, byNode, lastColumn, expr.Of(floats)), mdspan.ErrOverlap, "scales"},
			{onebit.Unpack(res, floats, narrower, 0, 1), mdspan.ErrShape, "must be [5 69]"},
		} {
			assert.ErrorIs(t, c.err, c.sentinel, c.says)
			assert.ErrorContains(t, c.err, c.says)
		}
		require.NoError(t, res.Sync())
		Equal(t, slices.Repeat([]uint64{Sentinel}, words.Len()), Read(t, res, words))
		Equal(t, slices.Repeat([]int32{Sentinel}, counts.Len()), Read(t, res, counts))
		Equal(t, slices.Repeat([]float32{Sentinel}, floats.Len()), Read(t, res, floats))
	})
}
