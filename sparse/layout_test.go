package sparse_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// skewed has shuffled edges whose ends are the more likely the lower they are. The last nodes have none.
func skewed(t *testing.T, res *resources.Handle, numSrc, numDst, edges int, power int) *sparse.Graph {
	t.Helper()
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(n int) (ends []int32) {
		for range edges {
			x := float64(n - 3)
			for range power {
				x *= rng.Float64()
			}
			ends = append(ends, int32(x))
		}
		return ends
	}
	g, err := sparse.FromEdges(res, mdspan.Of(draw(numSrc)), mdspan.Of(draw(numDst)), numSrc, numDst)
	require.NoError(t, err)
	return g
}

type (
	view    = mdspan.View[float32]
	formula = expr.Expr[float32]
)

// inBand is in the trace of each pass over a band.
const inBand = "only if"

// A layoutCase aggregates x, which has a row for each source, and y, which has one for each destination.
type layoutCase struct {
	name      string
	toSources bool
	tolerance float64
	call      func(out, x, y view) error
}

// Whole numbers add up exactly.
func layoutCases(t *testing.T, res *resources.Handle, g *sparse.Graph) []layoutCase {
	w, ofSource := whole(t, res, 3, g.NumEdges()), whole(t, res, 5, g.NumSrc())
	number := func(f expr.Expr[int64]) formula { return expr.Cast[float32](expr.Mod(f, expr.Const[int64](3))) }
	return []layoutCase{
		{"weights, both ends and Accumulate", false, 0, func(out, x, y view) error {
			return sparse.SpMM(res, out, sparse.Src(x).Sub(sparse.Dst(y)).Mul(sparse.Edge(w)), g, expr.Sum, linalg.Accumulate())
		}},
		{"a mean with Init", false, 1e-5, func(out, x, _ view) error {
			return sparse.SpMM(res, out, sparse.Src(x), g, expr.Mean, linalg.Init[float32](2))
		}},
		{"a maximum below 0, with Empty and Final", false, 0, func(out, x, y view) error {
			final := linalg.Final(func(v formula) formula {
				return v.Add(expr.Cast[float32](expr.Segment())).Add(expr.Of(y)).Add(expr.Gather(y, expr.Segment()).Square())
			})
			return sparse.SpMM(res, out, sparse.Src(x).Mul(sparse.Edge(w)).AddConst(-99), g, expr.Max, linalg.Empty[float32](7), final)
		}},
		{"ids, degrees, a condition and a row for all", false, 0, func(out, x, y view) error {
			src := sparse.Src(x)
			scaled := src.Mul(sparse.Src(ofSource)).Add(number(sparse.SrcOutDegree())).Add(expr.Of(y.Slice(0, 0, 1)))
			other := number(sparse.EdgeID()).Add(number(sparse.SrcID().Add(sparse.DstID()))).Add(number(sparse.DstInDegree()))
			return sparse.SpMM(res, out, expr.Where(src.Less(expr.Const[float32](0)), scaled, other), g, expr.Sum)
		}},
		{"a gradient", true, 0, func(out, x, y view) error {
			return sparse.SpMMBwd(res, out, x, y, sparse.Src(x).Square().Mul(sparse.Edge(w)), g, expr.Sum)
		}},
		{"the gradient of a mean", true, 1e-4, func(out, x, y view) error {
			return sparse.SpMMBwd(res, out, x, y, sparse.Src(x), g, expr.Mean, linalg.Accumulate())
		}},
	}
}

func whole(t *testing.T, res *resources.Handle, seed uint64, extents ...int) view {
	return conformance.Upload(t, res, conformance.Whole[float32](seed, -4, 4, extents...))
}

// traced returns a handle like res, and the plans that it has made since that was last asked.
func traced(t *testing.T, res *resources.Handle) (_ *resources.Handle, plans func() string) {
	var trace strings.Builder
	return conformance.BackendOf(res).Open(t, resources.Trace(&trace)), func() string {
		defer trace.Reset()
		return trace.String()
	}
}

func packsStrips(res *resources.Handle) bool {
	return conformance.OnHost(res) && !strings.Contains(res.String(), "portable")
}

// Two to 50 columns have no layout, so they are the reference. Of 100, the last strip has more than its share, and of 124 less.
func TestBandsGiveWhatNarrowRowsGive(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, plain *resources.Handle) {
		const narrow = 50
		numSrc, numDst, edges := 21_003, 22_001, 1<<20+5
		if !conformance.OnHost(plain) {
			numSrc, numDst, edges = 23, 21, 500
		}
		res, plans := traced(t, plain)
		g, keep := skewed(t, res, numSrc, numDst, edges, 3), conformance.Thin(t, res, 3)
		for i, c := range layoutCases(t, res, g) {
			if !keep() {
				continue
			}
			width, rows := []int{100, 124}[i%2], numDst
			if c.toSources {
				rows = numSrc
			}
			x, y, want := whole(t, res, 1, numSrc, width), whole(t, res, 2, numDst, width), whole(t, res, 4, rows, width)
			for first := 0; first < width; first += narrow {
				part := func(v view) view { return v.Slice(1, first, min(first+narrow, width)) }
				require.NoError(t, c.call(part(want), part(x), part(y)), c.name)
			}
			assert.NotContains(t, plans(), inBand, c.name)
			for _, rank := range []int{2, 3} { // the second cannot go in strips
				got := whole(t, res, 4, rows, width)
				shaped := func(v view) view { return []view{v, v.Unsqueeze(1)}[rank-2] }
				require.NoError(t, c.call(shaped(got), shaped(x), shaped(y)), c.name)
				bands := strings.Count(plans(), inBand)
				assert.Equal(t, conformance.OnHost(res), bands >= 16, "whether %s goes in bands at rank %d", c.name, rank)
				assert.Equal(t, packsStrips(res) && rank == 2, bands > 16, "whether %s goes in strips at rank %d", c.name, rank)
				conformance.Within(t, conformance.Read(t, res, want), conformance.Read(t, res, got), func(int) float64 { return c.tolerance }, "%s at rank %d", c.name, rank)
			}
		}
	})
}

func TestRanksGiveWhatTwoColumnsGive(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		sizes := [][2]int{{60_001, 70_003}, {32_771, 30_001}} // a sparse graph and a dense one
		edges, keep := 1<<20+5, conformance.Thin(t, res, 5)
		if !conformance.OnHost(res) {
			sizes, edges = [][2]int{{23, 21}}, 500
		}
		for _, n := range sizes {
			shuffled := skewed(t, res, n[0], n[1], edges, 4)
			offsets, sources, _ := shuffled.CSC()
			inOrder, err := sparse.FromCSC(res, stored(t, res, offsets), stored(t, res, sources), n[0])
			require.NoError(t, err)
			for _, g := range []*sparse.Graph{shuffled, inOrder} {
				for _, c := range layoutCases(t, res, g) {
					if keep() {
						checkRanks(t, res, g, c)
					}
				}
			}
		}
	})
}

func stored(t *testing.T, res *resources.Handle, f expr.Expr[int64]) mdspan.View[int64] {
	v := resources.Alloc[int64](res, f.Extents()...)
	require.NoError(t, linalg.Map(res, v, f))
	return v
}

func checkRanks(t *testing.T, res *resources.Handle, g *sparse.Graph, c layoutCase) {
	rows := g.NumDst()
	if c.toSources {
		rows = g.NumSrc()
	}
	x, y, want := whole(t, res, 1, g.NumSrc(), 2), whole(t, res, 2, g.NumDst(), 2), whole(t, res, 4, rows, 2)
	require.NoError(t, c.call(want, x, y), c.name)
	for _, column := range []func(view) view{func(v view) view { return v.Select(1, 1) }, func(v view) view { return v.Slice(1, 0, 1) }} {
		got := column(whole(t, res, 4, rows, 2))
		require.NoError(t, c.call(got, column(x), column(y)), c.name)
		conformance.Within(t, conformance.Read(t, res, column(want)), conformance.Read(t, res, got), func(int) float64 { return c.tolerance }, "%s on %v", c.name, g)
	}
}

func TestALayoutGivesTheSameBitsInEveryCallAndOnAnyThreads(t *testing.T) {
	const nodes = 33_000
	for _, width := range []int{1, 70} {
		var want []float32
		for _, threads := range []int{1, 3} {
			res, err := resources.New(resources.Threads(threads))
			require.NoError(t, err)
			g, out := skewed(t, res, nodes, nodes/2, 32*nodes, 5), resources.Alloc[float32](res, nodes/2, width)
			x := resources.Alloc[float32](res, nodes, width)
			require.NoError(t, linalg.Map(res, x, expr.Sin(expr.Cast[float32](expr.Offset()))))
			before := res.Stats().BytesInUse
			for range 2 {
				require.NoError(t, sparse.SpMM(res, out, sparse.Src(x), g, expr.Sum))
				if got := conformance.Read(t, res, out); want == nil {
					want = got
				} else {
					conformance.Equal(t, want, got, "width %d on %d threads", width, threads)
				}
			}
			assert.True(t, res.Stats().BytesInUse > before || !packsStrips(res), "the graph keeps no layout for width %d", width)
			require.NoError(t, res.Close())
		}
	}
}

func TestManyWidthsInTurnArePlannedOnce(t *testing.T) {
	var trace strings.Builder
	res, err := resources.New(resources.Trace(&trace))
	require.NoError(t, err)
	defer res.Close()
	const nodes, widest = 1100, 456
	g, x, out := skewed(t, res, nodes, nodes, 1<<20, 1), resources.Alloc[float32](res, nodes, widest+1), resources.Alloc[float32](res, nodes, widest+1)
	for range 2 {
		trace.Reset()
		for width := 64; width <= widest; width += 8 {
			require.NoError(t, sparse.SpMM(res, out.Slice(1, 0, width), sparse.Src(x.Slice(1, 0, width)), g, expr.Sum))
		}
	}
	assert.Zero(t, strings.Count(trace.String(), "plan for"))
}

func TestStripsOfOtherTypes(t *testing.T) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	const nodes, width = 5000, 263 // several strips even of 16-bit floats, and a remainder
	g, x := skewed(t, res, nodes, nodes, 1<<20, 2), whole(t, res, 1, nodes, width)
	want := resources.Alloc[float32](res, nodes, 1, width)
	require.NoError(t, sparse.SpMM(res, want, sparse.Src(x.Unsqueeze(1)), g, expr.Sum))
	sumAs[float64](t, res, g, x, want)
	sumAs[int32](t, res, g, x, want)
	sumFrom[mdspan.Float16](t, res, g, x, want)
	sumFrom[mdspan.BFloat16](t, res, g, x, want)
}

// So many numbers are enough for ranks only once they are widened.
func TestSingle16BitFloatsAreWidenedForRanks(t *testing.T) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	const nodes = 40_000
	for _, sum := range []func(*testing.T, *resources.Handle, *sparse.Graph, view, view){sumFrom[mdspan.Float16], sumFrom[mdspan.BFloat16]} {
		g, x, want := skewed(t, res, nodes, nodes, 1<<20, 4), whole(t, res, 1, nodes), resources.Alloc[float32](res, nodes, 1, 1)
		require.NoError(t, sparse.SpMM(res, want, sparse.Src(x.Unsqueeze(1).Unsqueeze(1)), g, expr.Sum))
		before := res.Stats().BytesInUse
		sum(t, res, g, x, want)
		assert.Equal(t, !strings.Contains(res.String(), "portable"), res.Stats().BytesInUse-before > 1<<20, "whether the graph keeps a layout")
		t.Cleanup(func() { runtime.KeepAlive([]any{g, x, want}) })
	}
}

func sumFrom[H mdspan.Float16 | mdspan.BFloat16](t *testing.T, res *resources.Handle, g *sparse.Graph, x, want view) {
	halves, got := resources.Alloc[H](res, x.Extents()...), resources.Alloc[float32](res, x.Extents()...)
	require.NoError(t, linalg.Map(res, halves, expr.Cast[H](expr.Of(x))))
	require.NoError(t, sparse.SpMM(res, got, expr.Cast[float32](sparse.Src(halves)), g, expr.Sum))
	conformance.Equal(t, conformance.Read(t, res, want), conformance.Read(t, res, got))
}

func sumAs[T mdspan.Number](t *testing.T, res *resources.Handle, g *sparse.Graph, x, want view) {
	typed, sums, got := resources.Alloc[T](res, x.Extents()...), resources.Alloc[T](res, x.Extents()...), resources.Alloc[float32](res, x.Extents()...)
	require.NoError(t, linalg.Map(res, typed, expr.Cast[T](expr.Of(x))))
	require.NoError(t, sparse.SpMM(res, sums, sparse.Src(typed), g, expr.Sum))
	require.NoError(t, linalg.Map(res, got, expr.Cast[float32](expr.Of(sums))))
	conformance.Equal(t, conformance.Read(t, res, want), conformance.Read(t, res, got), "%T", T(0))
}

// The graph has no busy destinations for bands, and is not skewed enough for ranks.
func TestALayoutThatWouldNotPayIsNotKept(t *testing.T) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	const nodes = 100_000
	g := skewed(t, res, nodes, nodes, 1<<20, 1)
	for _, width := range []int{64, 1} {
		x, out := resources.Alloc[float32](res, nodes, width), resources.Alloc[float32](res, nodes, width)
		before := res.Stats().BytesInUse
		require.NoError(t, sparse.SpMM(res, out, sparse.Src(x), g, expr.Sum))
		assert.Equal(t, before, res.Stats().BytesInUse, "width %d", width)
		t.Cleanup(func() { runtime.KeepAlive([]any{g, x, out}) })
	}
}

func TestALargeGraphRefusesWhatASmallOneDoes(t *testing.T) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	const nodes, width = 5000, 128
	g, x, out := skewed(t, res, nodes, nodes, 1<<20, 2), whole(t, res, 1, nodes, width), resources.Alloc[float32](res, nodes, width)
	for name, c := range map[string]struct {
		msg  formula
		kind error
		text string
	}{
		"too few sources": {sparse.Src(x.Slice(0, 1, nodes)), mdspan.ErrShape, "[4999 128]"},
		"too few columns": {sparse.Src(x.Slice(1, 1, width)), mdspan.ErrShape, "127"},
		"too few weights": {sparse.Src(x).Mul(sparse.Edge(x.Select(1, 0))), mdspan.ErrShape, "1048576 edges"},
		"too few rows":    {sparse.Src(x).Mul(expr.Gather(x.Slice(0, 0, 9), expr.Segment())), mdspan.ErrIndex, "outside [0, 9)"},
	} {
		err := sparse.SpMM(res, out, c.msg, g, expr.Sum)
		assert.ErrorIs(t, err, c.kind, name)
		assert.ErrorContains(t, err, c.text, name)
	}
	assert.Zero(t, slices.Max(conformance.Read(t, res, out)), "nothing is written")
}

func TestBandsAreLeftOutWhereEachPassWouldCostMore(t *testing.T) {
	var trace strings.Builder
	res, err := resources.New(resources.Trace(&trace))
	require.NoError(t, err)
	defer res.Close()
	const nodes, edges, width = 50_000, 1 << 20, 64
	g, x := skewed(t, res, nodes, nodes, edges, 5), resources.Alloc[float32](res, nodes, 1, width)
	inBands := func(msg expr.Expr[float32], copies int) bool {
		trace.Reset()
		require.NoError(t, sparse.SpMM(res, resources.Alloc[float32](res, nodes, copies, width), msg, g, expr.Sum))
		return strings.Contains(trace.String(), inBand)
	}
	assert.True(t, inBands(sparse.Src(x), 1))
	assert.False(t, inBands(sparse.Src(x).Mul(expr.Of(resources.Alloc[float32](res, 1, 4, 1))), 4), "a wide result")
	assert.False(t, inBands(sparse.Src(x).Mul(sparse.Edge(resources.Alloc[float32](res, edges))), 1), "edge values, and few edges for each source")
	g = skewed(t, res, nodes, nodes, edges, 3)
	assert.False(t, inBands(sparse.Src(x), 1), "few edges of a destination in each band")
}
