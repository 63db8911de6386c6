package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// Vector code merges short lines in batches. Where a batch starts follows the number of threads, so it must change no bit.
func TestAShortLineGivesTheSameBitsInABatch(t *testing.T) {
	eachFloat(t, testShortLines[float32], testShortLines[float64])
}

func testShortLines[E float](t *testing.T, res *resources.Handle) {
	const rows, zeroRow = 27, 11
	keep := Thin(t, res, 11)
	for _, width := range []int{8, 2, 3, 4, 5, 7, 12, 16, 23, 32} {
		values := Normal[E](1, rows, width)
		clear(values.Data[zeroRow*width:][:width]) // which a norm adds up again
		x := Upload(t, res, values)
		for i, call := range []func(out, x mdspan.View[E]) error{
			func(out, x mdspan.View[E]) error { return linalg.Norm(res, out, x, linalg.L2, linalg.PerRow) },
			func(out, x mdspan.View[E]) error { return linalg.Reduce(res, out, expr.Of(x), linalg.PerRow, expr.Max) },
			func(out, x mdspan.View[E]) error {
				return linalg.Reduce(res, out, expr.Of(x), linalg.PerRow, expr.Mean, linalg.Final(expr.Exp[E]))
			},
		} {
			if !keep() {
				continue
			}
			together, byThrees := Output[E](t, res, RowMajor, rows), Output[E](t, res, RowMajor, rows)
			require.NoError(t, call(together, x))
			for first := 0; first < rows; first += 3 {
				require.NoError(t, call(byThrees.Slice(0, first, first+3), x.Slice(0, first, first+3)))
			}
			Equal(t, Read(t, res, byThrees), Read(t, res, together), "call %d on lines of %d", i, width)
		}
	}
}

func TestAShortRowIsMappedToTheSameBitsInABatch(t *testing.T) {
	eachFloat(t, testShortRows[float32], testShortRows[float64])
}

func testShortRows[E float](t *testing.T, res *resources.Handle) {
	const rows, hugeRow = 27, 11
	keep := Thin(t, res, 11)
	for _, width := range []int{8, 2, 3, 4, 5, 7, 12, 16, 23, 32} {
		values := Normal[E](1, rows, width)
		values.Data[hugeRow*width] = 1e30 // whose square a float32 cannot hold
		for i, inPlace := range []func(x mdspan.View[E]) error{
			func(x mdspan.View[E]) error { return linalg.RowNormalize(res, x, x, linalg.L2) },
			func(x mdspan.View[E]) error {
				f := expr.Of(x)
				least, most := expr.Reduce(f, -1, expr.Min), expr.Reduce(f, -1, expr.Max)
				return linalg.Map(res, x, expr.Where(least.Less(expr.Const[E](-1)), f.Sub(least).Div(most.Sub(least)), f))
			},
		} {
			if !keep() {
				continue
			}
			together, byThrees := Upload(t, res, values), Upload(t, res, values)
			require.NoError(t, inPlace(together))
			for first := 0; first < rows; first += 3 {
				require.NoError(t, inPlace(byThrees.Slice(0, first, first+3)))
			}
			Equal(t, Read(t, res, byThrees), Read(t, res, together), "call %d on rows of %d", i, width)
		}
	}
}

// Among many rows, vector code takes short segments in another way, and reads past their ends.
func TestAShortSegmentGivesTheSameBitsAmongManyRows(t *testing.T) {
	eachFloat(t, testShortSegments[float32], testShortSegments[float64])
}

func testShortSegments[E float](t *testing.T, res *resources.Handle) {
	const longest, sources = 20, 50
	lengths, repeats := (longest+1)*longest/2, Size(res, 400, 3)
	offsets, indices := []int32{0}, []int32{}
	for range repeats {
		for length := longest; length >= 0; length-- { // so that the short ones also lie at the very end
			offsets = append(offsets, offsets[len(offsets)-1]+int32(length))
		}
		for row := range lengths {
			indices = append(indices, int32(row*7%sources))
		}
	}
	values := Normal[E](1, sources)
	values.Data[3] = E(math.NaN()) // which must not reach the segment before
	x := Upload(t, res, values)
	for _, r := range []expr.Reducer{expr.Sum, expr.Max} {
		reduce := func(repeats int) []E {
			g, err := sparse.FromCSC(res, mdspan.Of(offsets[:repeats*(longest+1)+1]), mdspan.Of(indices[:repeats*lengths]), sources)
			require.NoError(t, err)
			out := Output[E](t, res, RowMajor, g.NumDst())
			require.NoError(t, sparse.SpMM(res, out, sparse.Src(x).Square(), g, r))
			return Read(t, res, out)
		}
		Equal(t, slices.Repeat(reduce(1), repeats), reduce(repeats), "%v", r)
	}
}

// Short and long segments share their totals but fill other lanes of them, also where those have no register.
func TestSegmentsOfATermThatTakesEveryRegister(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const rows = 1243
		ones := resources.Upload(res, mdspan.Of(slices.Repeat([]int32{1}, rows)))
		indices, offsets := resources.Alloc[int32](res, rows), resources.Upload(res, mdspan.Of([]int32{0, 3, 13, 43, rows}))
		keep := Thin(t, res, 7)
		for _, x := range []expr.Expr[int32]{expr.Gather(ones, expr.Of(indices)), expr.Of(ones)} {
			for _, count := range []int32{11, 12, 13, 14, 27, 28, 29, 30} {
				if !keep() {
					continue
				}
				powers := []expr.Expr[int32]{x}
				for range count - 1 {
					powers = append(powers, powers[len(powers)-1].Mul(x))
				}
				sum := expr.Const[int32](0)
				for _, power := range slices.Backward(powers) {
					sum = sum.Add(power)
				}
				out := Output[int32](t, res, RowMajor, 4)
				require.NoError(t, linalg.ReduceSegments(res, out, sum, offsets, expr.Min))
				Equal(t, []int32{count, count, count, count}, Read(t, res, out), "%d powers", count)
			}
		}
	})
}
