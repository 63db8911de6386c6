package conformance

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// The counts of rows lie on both sides of one piece of a sum by key.
func TestSumsByKeyInPieces(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const numKeys = 7
		for _, rows := range []int{1, 40, Size(res, 300_000, 900)} {
			for _, width := range []int{3, 1, 17}[:Size(res, 3, 1)] {
				x, keys := Whole[float32](1, -3, 4, rows, width), Whole[int16](2, 0, numKeys, rows)
				want := make([]float32, numKeys*width)
				for i, v := range x.Data {
					key := keys.Data[i/width]
					want[int(key)*width+i%width] += v + float32(key)
				}
				view, keyView, key := Upload(t, res, x), Upload(t, res, keys), expr.Cast[float32](expr.Segment())
				byRow, byColumn := Output[float32](t, res, RowMajor, numKeys, width), Output[float32](t, res, RowMajor, width, numKeys)
				require.NoError(t, linalg.ReduceRowsByKey(res, byRow, expr.Of(view).Add(key), keyView, expr.Sum))
				require.NoError(t, linalg.ReduceColsByKey(res, byColumn, expr.Of(view.Transpose()).Add(key), keyView, expr.Sum))
				Equal(t, want, Read(t, res, byRow), "%d rows of %d", rows, width)
				Equal(t, want, Read(t, res, byColumn.Transpose()), "%d columns of %d", rows, width)
			}
		}
	})
}

// The outputs are large enough to bypass the cache, which only those do whose rows and start are aligned: to a line, unless the rows are short.
func TestManyRowsWrittenInSquares(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, c := range []struct{ numKeys, skipped int }{{32, 0}, {32, 4}, {23, 0}, {8, 0}, {8, 1}, {12, 0}, {12, 1}, {6, 0}} {
			rows, cols := Size(res, 1<<22/c.numKeys+3, 43), max(5, c.numKeys)
			x, keys := Whole[float32](1, -3, 4, rows, cols), Whole[int16](2, 0, c.numKeys, cols)
			want := make([]float32, rows*c.numKeys)
			for i, v := range x.Data {
				want[i/cols*c.numKeys+int(keys.Data[i%cols])] += v
			}
			out := Output[float32](t, res, RowMajor, c.skipped+len(want)).Slice(0, c.skipped, c.skipped+len(want))
			require.NoError(t, linalg.ReduceColsByKey(res, out.Reshape(rows, c.numKeys), leaf(t, res, x), Upload(t, res, keys), expr.Sum))
			Equal(t, want, Read(t, res, out), "%+v", c)
		}
		tall := Whole[float32](3, -99, 99, Size(res, 1<<19+4, 44), 8)
		wide := Output[float32](t, res, RowMajor, 8, tall.Extents[0])
		require.NoError(t, linalg.Map(res, wide.Transpose(), leaf(t, res, tall)))
		Equal(t, tall.Data, Read(t, res, wide.Transpose()))
	})
}

// As above, for rows that end within a vector. Where they lie apart, what is between them must stay.
func TestWideSumsThatBypassTheCacheInParts(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, c := range []struct{ heads, width, pitch int }{{1, 100, 100}, {1, 108, 109}, {1, 70, 72}, {2, 76, 77}}[:Size(res, 4, 1)] {
			checkWideSums[float32](t, res, c.heads, c.width, c.pitch)
			checkWideSums[float64](t, res, c.heads, c.width/2, c.pitch-c.width/2)
		}
	})
}

func checkWideSums[T constraints.Float](t *testing.T, res *resources.Handle, heads, width, pitch int) {
	t.Helper()
	rows := Size(res, 1<<22/(heads*width)+3, 9)
	e := someGraph(50, rows, rows)
	x, want := Whole[T](1, -3, 4, e.numSrc, heads, width), make([]T, rows*heads*pitch)
	for edge, src := range e.src {
		for i := range heads * width {
			want[(e.dst[edge]*heads+i/width)*pitch+i%width] += x.Data[src*heads*width+i]
		}
	}
	out := resources.Alloc[T](res, rows, heads, pitch)
	require.NoError(t, sparse.SpMM(res, out.Slice(2, 0, width), sparse.Src(Upload(t, res, x)), e.build(t, res), expr.Sum))
	Equal(t, want, Read(t, res, out), "%d heads of %d in %d", heads, width, pitch)
}

// The operand is too large for the cache, so each task takes both halves of its lines at once, and some have one over.
func TestManyShortLinesInHalves(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, width := range []int{128, 77} {
			x := Whole[float32](1, -9, 9, Size(res, 1<<22/width+3, 11), width)
			want := make([]float32, x.Extents[0])
			for i, v := range x.Data {
				want[i/width] += v
			}
			sums := Output[float32](t, res, RowMajor, len(want))
			require.NoError(t, linalg.Reduce(res, sums, leaf(t, res, x), linalg.PerRow, expr.Sum))
			require.NoError(t, linalg.Reduce(res, sums, leaf(t, res, x), linalg.PerRow, expr.Sum, linalg.Accumulate())) // a line done twice would show
			require.NoError(t, linalg.Map(res, sums, expr.Of(sums).Scale(0.5)))
			Equal(t, want, Read(t, res, sums), "width %d", width)
		}
	})
}

// A count checks its keys as it goes.
func TestCountsByKey(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		countByKey[int32, int32](t, res)
		countByKey[uint8, int64](t, res)
		countByKey[int64, uint64](t, res)
		countByKey[int32, int8](t, res)
	})
}

func countByKey[T, Key constraints.Integer](t *testing.T, res *resources.Handle) {
	const rows, numKeys, term = 1203, 13, 7
	keys, want := Whole[Key](1, 0, numKeys-1, rows), make([]T, numKeys)
	out := Place(t, res, EdgeLayouts(res)[len(EdgeLayouts(res))-1], Filled[T](9, numKeys))
	count := func(opts ...linalg.Option) error {
		return Outcome(res, linalg.ReduceRowsByKey(res, out, expr.Const[T](term), Upload(t, res, keys), expr.Sum, opts...))
	}
	for _, opt := range []linalg.Option{nil, linalg.Accumulate()} {
		for _, key := range keys.Data {
			want[key] += term
		}
		require.NoError(t, count(opt))
		Equal(t, want, Read(t, res, out))
	}
	_, highest := Limits[Key]()
	for i, bad := range []Key{numKeys, ^Key(0), highest} {
		position := rows - 1 - 500*i
		keys.Data[position] = bad
		err := count()
		require.ErrorIs(t, err, mdspan.ErrIndex)
		require.ErrorContains(t, err, fmt.Sprintf("key %d at position %d is outside [0, %d)", bad, position, numKeys))
		if OnHost(res) {
			Equal(t, want, Read(t, res, out))
		}
		keys.Data[position] = 0
	}
}

// A new call has the smallest frame, which the parameters of this formula outgrow.
func TestSumByKeyOfManyConstantsInANewCall(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const rows, width, constants = 50, 24, 20
		f := expr.Of(Upload(t, res, Filled[float32](0, rows, width)))
		for range constants {
			f = f.AddConst(1)
		}
		out, keys := Upload(t, res, Filled[float32](0, 2, width)), Upload(t, res, Tabulate([]int{rows}, func(i []int) int32 { return int32(i[0] % 2) }))
		runtime.GC() // twice empties the pool of calls
		runtime.GC()
		require.NoError(t, linalg.ReduceRowsByKey(res, out, f, keys, expr.Sum))
		Equal(t, Filled[float32](constants*rows/2, 2, width).Data, Read(t, res, out))
	})
}

func TestLongSumIntoOneOfManyKeys(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		rows, out := Size(res, 1<<21, 1<<12), Output[float32](t, res, RowMajor, 3)
		require.NoError(t, linalg.ReduceRowsByKey(res, out, expr.Const[float32](0.1), Upload(t, res, Filled[uint8](1, rows)), expr.Sum))
		want := []float32{0, 0.1 * float32(rows), 0}
		Within(t, want, Read(t, res, out), func(i int) float64 { return 1e-5 * float64(want[i]) })
	})
}

// The widths lie on both sides of each limit on a row that is reduced and mapped in one kernel.
func TestRowsAreReducedBeforeTheyAreOverwritten(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, width := range []int{129, 2, 128, 4097, 1 << 14, 1<<14 + 1}[:Size(res, 6, 1)] {
			x := Whole[float32](1, 0, 5, Size(res, 40, 3), width)
			want, view := make([]float32, len(x.Data)), Upload(t, res, x)
			for i := 0; i < len(want); i += width {
				var sum float32
				for _, v := range x.Data[i:][:width] {
					sum += v
				}
				for j, v := range x.Data[i:][:width] {
					want[i+j] = float32(math.Abs(float64(v - sum)))
				}
			}
			require.NoError(t, linalg.Map(res, view, expr.Of(view).Sub(expr.Reduce(expr.Of(view), 1, expr.Sum)).Abs()))
			Equal(t, want, Read(t, res, view), "width %d", width)
		}
	})
}

func TestNoIndexIsCheckedInAnEmptyLoop(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		none, out := Output[float32](t, res, RowMajor, 0), Output[float32](t, res, RowMajor, 2)
		rows := expr.Gather(none, expr.Index(0))
		require.NoError(t, Outcome(res, linalg.ReduceRowsByKey(res, out, rows, Output[int32](t, res, RowMajor, 0), expr.Sum)))
		Equal(t, []float32{0, 0}, Read(t, res, out))
		require.NoError(t, Outcome(res, linalg.Map(res, none, expr.Gather(out, expr.Const(7)))))
	})
}

// Heads that share a gathered row are done in strips. The output is large enough to bypass the cache, and its
// heads do not start on whole vectors.
func TestHeadsShareAGatheredRow(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, shape := range [][2]int{{4, 100}, {5, 52}, {3, 128}}[:Size(res, 3, 1)] {
			heads, width := shape[0], shape[1]
			e := someGraph(50, Size(res, 17_000, 9), Size(res, 3000, 40))
			x, w := Whole[float32](1, -3, 4, e.numSrc, 1, width), Whole[float32](2, -3, 4, len(e.src), heads, 1)
			want := make([]float32, e.numDst*heads*width)
			for edge, src := range e.src {
				for i := range heads * width {
					want[e.dst[edge]*heads*width+i] += w.Data[edge*heads+i/width] * x.Data[src*width+i%width]
				}
			}
			out, msg := Output[float32](t, res, RowMajor, e.numDst, heads, width), sparse.Edge(Upload(t, res, w)).Mul(sparse.Src(Upload(t, res, x)))
			require.NoError(t, sparse.SpMM(res, out, msg, e.build(t, res), expr.Sum))
			Equal(t, want, Read(t, res, out), "%d heads of %d", heads, width)
		}
	})
}
