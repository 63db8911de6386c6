package conformance

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// hugeSize returns full if SKIFF_SLOW is set and res is fast, and otherwise reduced.
func hugeSize(res *resources.Handle, full, reduced int) int {
	if os.Getenv("SKIFF_SLOW") == "" {
		return reduced
	}
	return Size(res, full, reduced)
}

// allocated returns a view that is freed when the test ends, rather than when the collector finds it.
func allocated[E mdspan.Number](t *testing.T, res *resources.Handle, extents ...int) mdspan.View[E] {
	v := resources.Alloc[E](res, extents...)
	require.NoError(t, v.Err())
	t.Cleanup(func() { require.NoError(t, resources.Free(res, v)) })
	return v
}

// The indices are int32, so an offset computed in their type would wrap in the last rows.
func TestMoreThan2To31Elements(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const width, kinds = 1031, 7
		boundary := hugeSize(res, 1<<31/width, 20)
		rows := boundary + 10
		table, kind := Whole[uint8](1, 0, 256, kinds, width), Whole[int32](2, 0, kinds, rows)
		mapped := func(kind int32, column int) uint8 { return table.At(int(kind), column) + 3 }

		x := allocated[uint8](t, res, rows, width)
		require.NoError(t, linalg.Map(res, x, expr.Gather(Upload(t, res, table), leaf(t, res, kind))))
		flat := x.Reshape(-1)
		require.NoError(t, linalg.Map(res, flat, expr.Of(flat).AddConst(3)))

		picks := Vector(int32(rows-1), 0, int32(boundary-1), int32(boundary), int32(boundary+1))
		checkMap(t, res, expr.Gather(x, leaf(t, res, picks)), []int{len(picks.Data), width},
			func(i []int) uint8 { return mapped(kind.At(int(picks.At(i[0]))), i[1]) })

		var counts [kinds]uint8
		for _, k := range kind.Data {
			counts[k]++
		}
		want := make([]uint8, width)
		for _, i := range Indices([]int{kinds, width}) {
			want[i[1]] += counts[i[0]] * mapped(int32(i[0]), i[1])
		}
		sums := Output[uint8](t, res, RowMajor, width)
		require.NoError(t, linalg.Reduce(res, sums, expr.Of(x), linalg.PerColumn, expr.Sum))
		Equal(t, want, Read(t, res, sums))
	})
}

// A float32 loop stops growing at 2²⁴ when it adds ones, and at 2²¹ when it adds tenths.
func TestVeryLongSums(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		ones, tenths := hugeSize(res, 1<<25, 1<<13), hugeSize(res, 1e8, 1e4)
		storage, out := allocated[float32](t, res, 2*tenths), allocated[float32](t, res, 1, 2)
		for _, c := range []struct {
			term      float32
			n         int
			tolerance float64
		}{{1, ones, 0}, {0.1, tenths, 1e-5}} {
			x := storage.Slice(0, 0, 2*c.n)
			require.NoError(t, linalg.Map(res, x, expr.Const(c.term)))
			tall, wide, total := expr.Of(x.Reshape(c.n, 2)), expr.Of(x.Reshape(2, c.n)), float64(c.term)*float64(c.n)
			for name, call := range map[string]func() error{
				"PerRow":      func() error { return linalg.Reduce(res, out.Transpose(), wide, linalg.PerRow, expr.Sum) },
				"PerColumn":   func() error { return linalg.Reduce(res, out, tall, linalg.PerColumn, expr.Sum) },
				"one segment": func() error { return linalg.ReduceSegments(res, out, tall, Upload(t, res, Vector(0, c.n)), expr.Sum) },
			} {
				require.NoError(t, linalg.Map(res, out, expr.Const[float32](0)))
				require.NoError(t, call(), name)
				bound := func(int) float64 { return c.tolerance * total }
				Within(t, []float32{float32(total), float32(total)}, Read(t, res, out), bound, "%d of %v, %s", c.n, c.term, name)
			}
		}
	})
}

func TestMillionsOfRowsOrColumns(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		long := hugeSize(res, 3_000_000, 3_000)
		values := Whole[float32](1, -3, 4, 2*long)
		for _, extents := range [][]int{{long, 2}, {2, long}} {
			rows, width := extents[0], extents[1]
			rowSums, columnSums := make([]float32, rows), make([]float32, width)
			centred, reversed := slices.Clone(values.Data), slices.Clone(values.Data)
			for i, v := range values.Data {
				rowSums[i/width] += v
				columnSums[i%width] += v
				reversed[(rows-1-i/width)*width+i%width] = v
			}
			for i := range centred {
				centred[i] -= rowSums[i/width]
			}

			x, out := Upload(t, res, values.Shaped(extents...)), allocated[float32](t, res, extents...)
			perRow, perColumn := allocated[float32](t, res, rows), allocated[float32](t, res, width)
			require.NoError(t, linalg.Reduce(res, perRow, expr.Of(x), linalg.PerRow, expr.Sum))
			Equal(t, rowSums, Read(t, res, perRow), "row sums of %v", extents)
			require.NoError(t, linalg.Reduce(res, perColumn, expr.Of(x), linalg.PerColumn, expr.Sum))
			Equal(t, columnSums, Read(t, res, perColumn), "column sums of %v", extents)
			require.NoError(t, linalg.Map(res, out, expr.Of(x).Sub(expr.Col(perRow))))
			Equal(t, centred, Read(t, res, out), "a map of %v", extents)

			up, down := allocated[int64](t, res, rows), allocated[int64](t, res, rows)
			require.NoError(t, linalg.Map(res, up, expr.Offset()))
			require.NoError(t, linalg.Map(res, down, expr.Offset().Neg().AddConst(int64(rows-1))))
			g, err := sparse.FromEdges(res, up, down, rows, rows)
			require.NoError(t, err)
			require.NoError(t, sparse.SpMM(res, out, sparse.Src(x), g, expr.Sum))
			Equal(t, reversed, Read(t, res, out), "SpMM of %v", extents)
		}
	})
}
