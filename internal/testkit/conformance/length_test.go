package conformance

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// exponentsOf returns those of the least subnormal number, and of the first power of two that is too large.
func exponentsOf[E float]() (least, beyond int) {
	if Epsilon[E]() == 0x1p-23 {
		return -149, 128
	}
	return -1074, 1024
}

// scaledLength returns the length of a line as root·2^exponent, where neither part leaves its range.
func scaledLength[E float](values []E) (root float64, exponent int) {
	var largest, sum float64
	for _, v := range values {
		largest = max(largest, math.Abs(float64(v)))
	}
	_, exponent = math.Frexp(largest)
	for _, v := range values {
		scaled := math.Ldexp(float64(v), -exponent)
		sum += scaled * scaled
	}
	return math.Sqrt(sum), exponent
}

// extremeLines returns a matrix whose even rows are ordinary. Each odd one is out of range in another way.
func extremeLines[E float](length int) Array[E] {
	least, beyond := exponentsOf[E]()
	power := func(exponent int) float64 { return math.Ldexp(1, exponent) }
	kinds := []struct{ scale, last float64 }{
		{power(beyond / 2), 0},                   // the squares overflow
		{power(least/2 - 10), 0},                 // they underflow
		{power(beyond/2 - 2), 0},                 // only their sum overflows, if the line is long
		{power(beyond - 12), 0},                  // the length barely fits
		{power(beyond - 2), 0},                   // the length may not fit, but the quotients do
		{1, power(beyond - 3)},                   // one element decides
		{power(least / 2), 0},                    // the squares are subnormal
		{power(least/2 + 14), 0},                 // they have lost a few bits
		{power(least + 10), 0},                   // the elements are subnormal
		{0, power(least)},                        // the least length
		{0, 0},                                   // no length
		{power(beyond / 2), math.Inf(-1)},        // an infinite one
		{power(beyond / 2), math.NaN()},          // NaN beside overflow
		{power(least / 2), math.NaN()},           // and beside underflow
		{power(least + 10), power(beyond/2 + 1)}, // both ends at once
	}
	kinds = kinds[:choose(length < 1000, len(kinds), 2)]
	draws := Normal[float64](1, 2*len(kinds)+1, length)
	return Tabulate(draws.Extents, func(i []int) E {
		v := max(min(draws.At(i...), 3), -3)
		if i[0]%2 == 0 {
			return E(v)
		}
		kind := kinds[i[0]/2]
		return E(choose(i[1] == length-1 && kind.last != 0, kind.last, v*kind.scale))
	})
}

// tamed returns x with each odd row made ordinary.
func tamed[E float](x Array[E]) Array[E] {
	return Tabulate(x.Extents, func(i []int) E { return x.At(i[0]&^1, i[1]) })
}

// requireLines compares the results for extremeLines with want, and their even rows with those for the tamed lines.
func requireLines[E float](t *testing.T, x Array[E], want []E, compute func(Array[E]) []E, name string) {
	t.Helper()
	least, _ := exponentsOf[E]()
	got, ordinary := compute(x), compute(tamed(x))
	Within(t, want, got, func(i int) float64 {
		return choose(isFinite(float64(want[i])), 2*SumBound[E](x.Extents[1]+4, math.Abs(float64(want[i])))+math.Ldexp(1, least), 0)
	}, name)
	for row, width := 0, len(got)/x.Extents[0]; row < x.Extents[0]; row += 2 {
		Equal(t, ordinary[row*width:][:width], got[row*width:][:width], "%s: the bits of row %d depend on its neighbours", name, row)
	}
}

// eachLength covers lines that are unrolled, that take a loop, and that are cut into pieces.
func eachLength(t *testing.T, res *resources.Handle, test func(length int, layout Layout)) {
	keep := Thin(t, res, 20)
	for _, length := range []int{37, 1, 3, 16, 150, 1100, Size(res, 33_000, 2000)} {
		for _, layout := range Layouts(res) {
			if (length < 100 || layout == RowMajor || layout == ColMajor) && keep() {
				test(length, layout)
			}
		}
	}
}

func TestL2NormWhereSquaresLeaveTheRange(t *testing.T) {
	eachFloat(t, testExtremeNorms[float32], testExtremeNorms[float64])
}

func testExtremeNorms[E float](t *testing.T, res *resources.Handle) {
	eachLength(t, res, func(length int, layout Layout) {
		x := extremeLines[E](length)
		var want []E
		for row := range slices.Chunk(x.Data, length) {
			want = append(want, E(math.Ldexp(scaledLength(row))))
		}
		for _, axis := range []int{linalg.PerRow, linalg.PerColumn} {
			requireLines(t, x, want, func(x Array[E]) []E {
				out, lines := Output[E](t, res, layout, len(want)), Place(t, res, layout, x)
				require.NoError(t, linalg.Norm(res, out, choose(axis == linalg.PerRow, lines, lines.Transpose()), linalg.L2, axis))
				return Read(t, res, out)
			}, fmt.Sprintf("%s lines of %d along %d", layout, length, axis))
		}
	})
}

func TestRowNormalizeWhereSquaresLeaveTheRange(t *testing.T) {
	eachFloat(t, testExtremeRows[float32], testExtremeRows[float64])
}

func testExtremeRows[E float](t *testing.T, res *resources.Handle) {
	type way struct {
		name    string
		inPlace bool
		epsilon float64
		run     func(out, x mdspan.View[E], opts ...linalg.Option) error
	}
	byKind := func(out, x mdspan.View[E], opts ...linalg.Option) error {
		return linalg.RowNormalize(res, out, x, linalg.L2, opts...)
	}
	byFormula := func(out, x mdspan.View[E], opts ...linalg.Option) error {
		return linalg.RowNormalizeBy(res, out, x, expr.Expr[E].Square, expr.Sum, append(opts, linalg.Final(expr.Sqrt[E]))...)
	}
	ways := []way{{"RowNormalize", true, 0, byKind}, {"RowNormalize", false, 0, byKind}, {"RowNormalize", false, 1e-8, byKind}, {"RowNormalizeBy", false, 0, byFormula}}
	eachLength(t, res, func(length int, layout Layout) {
		x := extremeLines[E](length)
		for _, w := range ways[:choose(length < 2000, Size(res, len(ways), 1), 2)] {
			var want []E
			for row := range slices.Chunk(x.Data, length) {
				root, exponent := scaledLength(row)
				for _, v := range row {
					want = append(want, choose(math.Ldexp(root, exponent) <= w.epsilon, v, E(math.Ldexp(float64(v), -exponent)/root)))
				}
			}
			requireLines(t, x, want, func(x Array[E]) []E {
				out := Place(t, res, layout, x)
				rows := out
				if !w.inPlace {
					out = Output[E](t, res, RowMajor, x.Extents...)
				}
				require.NoError(t, w.run(out, rows, linalg.Epsilon(w.epsilon)))
				return Read(t, res, out)
			}, fmt.Sprintf("%s of %s rows of %d, in place %t, epsilon %g", w.name, layout, length, w.inPlace, w.epsilon))
		}
	})
}

func TestOptionsOfARescuedNorm(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const large, small = 0x1p62, 0x1p-80
		x, out := Upload(t, res, Vector[float32](3*large, 4*large, 3*small, 4*small).Shaped(2, 2)), Output[float32](t, res, RowMajor, 2)
		require.NoError(t, linalg.Norm(res, out, x, linalg.L2, linalg.PerRow, linalg.Init[float32](11*large*large)))
		closeTo(t, []float32{6 * large, float32(math.Sqrt(11)) * large}, Read(t, res, out), 1)

		double, quotients := linalg.Final(func(n expr.Expr[float32]) expr.Expr[float32] { return n.Scale(2) }), Output[float32](t, res, RowMajor, 2, 2)
		require.NoError(t, linalg.Norm(res, out, x, linalg.L2, linalg.PerRow, double))
		Equal(t, []float32{10 * large, 10 * small}, Read(t, res, out))
		require.NoError(t, linalg.RowNormalize(res, quotients, x, linalg.L2, double, linalg.Epsilon(0)))
		closeTo(t, []float32{0.3, 0.4, 0.3, 0.4}, Read(t, res, quotients), 1)
	})
}
