package conformance

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// checkAxpy maps 3a + b with the output and each input in a layout of its own. The inputs may be stretched.
func checkAxpy[E mdspan.Number](t *testing.T, res *resources.Handle, layouts [3]Layout, extents, extentsA, extentsB []int) {
	t.Helper()
	a, b := Whole[E](1, 0, 25, extentsA...), Whole[E](2, 0, 25, extentsB...)
	out := Output[E](t, res, layouts[0], extents...)
	f := expr.Of(Place(t, res, layouts[1], a)).Scale(3).Add(expr.Of(Place(t, res, layouts[2], b)))
	name := fmt.Sprintf("%v from %v and %v, in layouts %q", extents, extentsA, extentsB, layouts)
	require.NoError(t, linalg.Map(res, out, f), name)
	Equal(t, Tabulate(extents, func(i []int) E { return 3*a.At(i...) + b.At(i...) }).Data, Read(t, res, out), name)
}

func TestMapPairsElementsByLogicalIndex(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, third := Thin(t, res, 8), cycle(Layouts(res)[1:])
		for _, extents := range [][]int{{77}, {19, 21}, {40, 3}, {3, 5, 18}, {2, 3, 2, 3, 4}} {
			for _, out := range Layouts(res) {
				for _, in := range Layouts(res) {
					if keep() {
						checkAxpy[float32](t, res, [3]Layout{out, in, third()}, extents, extents, extents)
					}
				}
			}
		}
	})
}

func TestMapTails(t *testing.T) { eachNumber(t, fewTypes, numberTests.mapTails) }

func (number[E]) mapTails(t *testing.T, res *resources.Handle) {
	keep := Thin(t, res, 60)
	for _, width := range tailWidths() {
		for _, layout := range append(EdgeLayouts(res), Sliced, Strided) {
			if keep() {
				all := [3]Layout{layout, layout, layout}
				checkAxpy[E](t, res, all, []int{width}, []int{width}, []int{width})
				checkAxpy[E](t, res, all, []int{5, width}, []int{5, 1}, []int{1, width})
			}
		}
	}
}

func TestMapStretchesExtentsOfOne(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, layout, full := Thin(t, res, 5), cycle(Layouts(res)), []int{4, 9, 19}
		stretched := func(mask int) []int {
			return Tabulate([]int{3}, func(i []int) int { return max(1, full[i[0]]*(mask>>i[0]&1)) }).Data
		}
		for masks := range 64 {
			if keep() {
				checkAxpy[float64](t, res, [3]Layout{layout(), layout(), RowMajor}, full, stretched(masks/8), stretched(masks%8))
			}
		}
		checkAxpy[float64](t, res, [3]Layout{RowMajor, RowMajor, RowMajor}, full, full, nil) // A scalar fits any rank.
	})
}

func TestMapOfExtremeShapes(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		long := Size(res, 200_003, 20_003)
		for _, extents := range [][]int{{}, {0}, {0, 4}, {4, 0}, {1, 1}, {2, 3, 2, 1, 3, 2}, {long}, {long / 3, 3}, {3, long / 3}} {
			checkAxpy[int32](t, res, [3]Layout{RowMajor, RowMajor, ColMajor}, extents, extents, extents)
		}
	})
}

func TestRowAndCol(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const n = 18 // Square, so that only the values can tell rows from columns.
		x, bias, scale := Whole[float32](1, -9, 9, n, n), Whole[float32](2, -9, 9, n), Whole[float32](3, -9, 9, n)
		for _, layout := range Layouts(res) {
			f := leaf(t, res, x).Mul(expr.Col(Place(t, res, layout, scale))).Add(expr.Row(Place(t, res, layout, bias)))
			checkMap(t, res, f, x.Extents, func(i []int) float32 { return x.At(i...)*scale.At(i[0]) + bias.At(i[1]) })
		}
	})
}

func TestPositions(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 4)
		for _, extents := range [][]int{{3, 4, 21}, {50, 1, 2}, {7, Size(res, 300, 30), 33}} {
			want := Tabulate(extents, func(i []int) int64 {
				return int64(OffsetOf(extents, i)<<30 + i[0]<<20 + i[1]<<10 + i[2])
			})
			packed := func(offset expr.Expr[int64]) expr.Expr[int64] {
				return offset.Scale(1 << 30).Add(expr.Index(0).Scale(1 << 20)).Add(expr.Iota(1, extents[1]).Scale(1 << 10)).Add(expr.Index(-1))
			}
			for _, layout := range Layouts(res) {
				if !keep() {
					continue
				}
				mapped, offset := Output[int64](t, res, layout, extents...), Output[int64](t, res, layout, extents...)
				require.NoError(t, linalg.Map(res, mapped, packed(expr.Offset())))
				require.NoError(t, linalg.MapOffset(res, offset, packed))
				Equal(t, want.Data, Read(t, res, mapped), "Map over %s %v", layout, extents)
				Equal(t, want.Data, Read(t, res, offset), "MapOffset over %s %v", layout, extents)
			}
		}
	})
}

func TestIotaGivesAReducedAxisItsExtent(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		out := Output[int64](t, res, RowMajor, 3)
		require.NoError(t, linalg.Reduce(res, out, expr.Iota(1, 101).Mul(expr.Iota(0, 3)), 1, expr.Sum))
		Equal(t, []int64{0, 5050, 10100}, Read(t, res, out))
	})
}

func TestReduceInsideAFormula(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, layout := Thin(t, res, 8), cycle(Layouts(res))
		for _, extents := range [][]int{{13, 37}, {37, 2}, {5, 3, 20}} {
			for axis := range extents {
				for _, r := range allReducers[int32]() {
					if !keep() {
						continue
					}
					x := newOperand(t, res, layout(), r.data(1, extents...))
					lines, kept := x.along(axis).lines, with(extents, axis, 1)
					checkMap(t, res, x.formula.Sub(expr.Reduce(x.formula, axis, r.library)), extents, func(i []int) int32 {
						return x.values.At(i...) - r.fold(lines[OffsetOf(kept, i)])
					})
				}
			}
		}
	})
}

func TestReduceOfNothingInsideAFormula(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		nothing := leaf(t, res, Filled[float32](0, 3, 0))
		for _, r := range allReducers[float32]() {
			checkMap(t, res, expr.Reduce(nothing, 1, r.library), []int{3, 1}, func([]int) float32 { return r.identity })
		}
	})
}

func TestDot(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 30)
		for _, width := range tailWidths() {
			for _, layout := range EdgeLayouts(res) {
				if !keep() {
					continue
				}
				a, b := Whole[float32](1, -9, 9, 11, 2, width), Whole[float32](2, -9, 9, 1, 2, width)
				f := expr.Dot(expr.Of(Place(t, res, layout, a)), expr.Of(Place(t, res, layout, b)))
				checkMap(t, res, f, []int{11, 2, 1}, func(i []int) (dot float32) {
					for k := range width {
						dot += a.At(i[0], i[1], k) * b.At(0, i[1], k)
					}
					return dot
				})
			}
		}
	})
}

// Each term is used twice, in opposite orders, so all are live at once: more than there are registers.
func TestFormulaLargerThanTheRegisters(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const n = 48
		extents := []int{7, 45}
		inputs, terms := make([]Array[int64], n), make([]expr.Expr[int64], n)
		up, down := expr.Const[int64](0), expr.Const[int64](0)
		for k := range n {
			inputs[k] = Whole[int64](uint64(k), -99, 99, extents...)
			terms[k] = leaf(t, res, inputs[k]).AddConst(int64(k))
			up = up.Scale(3).Add(terms[k])
		}
		for k := range n {
			down = down.Mul(up).Sub(terms[n-1-k])
		}
		want := Tabulate(extents, func(i []int) int64 {
			var up, down int64
			for k := range n {
				up = up*3 + inputs[k].At(i...) + int64(k)
			}
			for k := n - 1; k >= 0; k-- {
				down = down*up - (inputs[k].At(i...) + int64(k))
			}
			return down
		})
		out := Output[int64](t, res, RowMajor, extents...)
		require.NoError(t, linalg.Map(res, out, down))
		Equal(t, want.Data, Read(t, res, out))
		operand[int64]{t, res, RowMajor, want, down}.segments([]int{0, 3, 7}).check(t, res, RowMajor, maximum[int64](), withArg)
	})
}

// As a tree this formula has 2⁶⁰ leaves.
func TestSharedSubformulasAreComputedOnce(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		f := leaf(t, res, Vector[int64](1, -3))
		for range 60 {
			f = f.Add(f)
		}
		out := Output[int64](t, res, RowMajor, 2)
		require.NoError(t, linalg.Map(res, out, f))
		Equal(t, []int64{1 << 60, -3 << 60}, Read(t, res, out))
	})
}

func TestNamedElementTypes(t *testing.T) {
	type metres float32
	type label uint16
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		f := expr.Sqrt(expr.Gather(Upload(t, res, Vector[metres](4, 9)), leaf(t, res, Vector[label](1, 0, 1))))
		Equal(t, []metres{3, 2, 3}, evaluate(t, res, f, 3))
	})
}
