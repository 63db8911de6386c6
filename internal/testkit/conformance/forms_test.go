package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

var formSeeds = flag.Int("forms.seeds", 450, "the number of random calls in TestEveryFormOfKernel")

var (
	narrowPaths = []string{"neon", "avx2", "avx2-plain"}
	vectorPaths = append([]string{"avx512"}, narrowPaths...)
	everywhere  []string
)

// wantedForms is what the random calls must reach, as patterns for a line of the trace. Whoever gives the planner or
// a generator a new way names it in the trace, and adds a row here.
var wantedForms = []struct {
	backends []string
	patterns []string
}{
	{everywhere, []string{"a temporary", "check the indices", "sort the keys .* into offsets", "sort the keys .* into runs"}},
	{append([]string{"portable"}, vectorPaths...), []string{`for .* in order`, "with key"}},
	{[]string{"portable"}, []string{
		"folds across", "folds in turn", `folds down[,\n]`, "folds down by whole rows", "halves across",
		"finds positions across", "finds positions down",
		"scans across", "scans in turn", "scans down", "scans by doubling", "updates in order", "updates in turn",
	}},
	{vectorPaths, []string{
		": map, 4 lanes", ": map.*no lanes", ": map.*unrolled", ": map.*masked at run time", ": map.*several heads",
		": map.*in batches", ": map.*inner folds across", ": map.*inner folds down", ": map.*reversing", ": map.*gathering",
		": map, in order.*no lanes", ": map, in order.* lanes along", ": map, in order.*several heads",
	}},
	{vectorPaths, []string{
		"fold down, 4 lanes", "fold down.*no lanes", "fold down.*unrolled", "fold down.*masked at run time",
		"fold down.*several heads", "fold down.*in strips", "fold down, segments", "fold down.*several accumulators",
		"fold down.*several stores", "fold down.*skipping", "fold down.*inner folds across", "fold down.*inner folds down",
		"fold down.*reversing", "fold down.*gathering",
	}},
	{vectorPaths, []string{
		"fold across, 4 lanes", "fold across.*unrolled", "fold across.*masked at run time", "fold across.*in batches",
		"fold across, segments", "fold across.*several accumulators", "fold across.*several stores", "fold across.*skipping",
		"fold across.*inner folds across", "fold across.*inner folds down", "fold across.*reversing", "fold across.*gathering",
	}},
	{vectorPaths, []string{
		"scan down.*unrolled", "scan down.*masked at run time", "scan down.*gathering",
		"scan across.*unrolled", "scan across.*masked at run time", "scan across.*gathering",
	}},
	{vectorPaths, []string{": map, in order.*in squares", `: map, \d.*in squares`, "fold down.*in squares", "fold down, segments.*in turns", "in turns, over tiny rows", "fold down.*in streaks", "fold across.*in streaks"}},
	{narrowPaths, []string{"fold down.*both halves", "fold across.*both halves", "fold across.*unrolled.*both halves"}},
	{vectorPaths, []string{"fold down.*a run for each lane, several terms at once"}},
	{vectorPaths, []string{": map.*overlapping", ": map, in order.*overlapping", "fold down.*overlapping", "fold across.*overlapping", "scan down.*overlapping"}},
	{vectorPaths, []string{"fold down.*by half classes", "fold across.*by half classes"}},
	{[]string{"neon"}, []string{": map, 2 lanes", "fold down, 2 lanes", "fold across, 2 lanes"}},
	{[]string{"avx2", "avx2-plain", "avx512"}, []string{": map, 8 lanes", "fold down, 8 lanes", "fold across, 8 lanes"}},
	{[]string{"avx2", "avx512"}, []string{": map.*chasing"}},
	{[]string{"avx2", "avx2-plain"}, []string{": map.*in pairs"}},
	{[]string{"avx512"}, []string{": map, 16 lanes", "fold down, 16 lanes", "fold across, 16 lanes"}},
}

// Each seed draws one call, which it makes with several extents on the handle that all seeds share.
// So a plan or a kernel that is taken for a call which it does not fit gives a wrong number.
func TestEveryFormOfKernel(t *testing.T) { EachBackend(t, checkEveryForm) }

// The same calls, with the prefetches and the stores past the cache that otherwise only megabytes reach.
func TestEveryFormPastTheCache(t *testing.T) {
	device.AssumeNoCache.Store(true)
	defer device.AssumeNoCache.Store(false)
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		if OnHost(res) {
			checkEveryForm(t, res)
		}
	})
}

func checkEveryForm(t *testing.T, res *resources.Handle) {
	byType := []func(scope, *rand.Rand, *coverage){
		randomCall[float32], randomCall[float32], randomCall[float32], randomCall[float64],
		randomCall[int8], randomCall[uint8], randomCall[int16], randomCall[int32], randomCall[uint32], randomCall[int64],
	}
	var trace strings.Builder
	var seen coverage
	res = BackendOf(res).Open(t, resources.Trace(&trace))
	for seed := range uint64(Size(res, *formSeeds, *formSeeds/100)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			sizes := rand.New(rand.NewPCG(seed, 1))
			for range Size(res, 3, 2) {
				structure := rand.New(rand.NewPCG(seed, 0))
				s := scope{t: t, res: res, intn: func(n int, _ string) int { return structure.IntN(n) }}
				s.layouts = pick(s, "layouts", Layouts(res), EdgeLayouts(res)[:2])
				pick(s, "type", byType...)(s, sizes, &seen)
			}
		})
	}
	for seed := range uint64(Size(res, *formSeeds/4, 1)) {
		rng := rand.New(rand.NewPCG(seed, 2))
		s := scope{t: t, res: res, layouts: Layouts(res), intn: func(n int, _ string) int { return rng.IntN(n) }}
		s.extents = []int{pick(s, "rows", 3, 40), pick(s, "width", 3, 8, 13, 40, 131)}
		pick(s, "type", randomScan[float32], randomScan[int64])(s, &seen)
		if seed%8 == 0 {
			pick(s, "type", randomChase[int32], randomChase[int64], randomChase[uint8])(s)
		}
		if s.layouts = []Layout{RowMajor}; seed%2 == 0 {
			pick(s, "type", randomScanOfTake[float32], randomScanOfTake[int64])(s, &seen)
		}
	}
	for seed := range uint64(Size(res, 24, 6)) { // rows that only registers hold, which chance alone seldom folds
		rng := rand.New(rand.NewPCG(seed, 3))
		s := scope{t: t, res: res, layouts: []Layout{RowMajor}, intn: func(n int, _ string) int { return rng.IntN(n) }}
		s.extents = []int{2, pick(s, "width", 16385, 20_000, 32768)}
		pick(s, "type", checkRandomMap[float32], checkRandomMap[int32])(s, &seen, seed%2 == 0)
	}
	for seed := range uint64(Size(res, 40, 2)) {
		rng := rand.New(rand.NewPCG(seed, 4))
		s := scope{t: t, res: res, layouts: []Layout{RowMajor}, intn: func(n int, _ string) int { return rng.IntN(n) }}
		pick(s, "type", randomSquares[float32], randomSquares[float32], randomSquares[int32], randomSquares[int64], randomSquares[uint8])(s, &seen)
	}
	for seed := range uint64(choose(OnHost(res), Size(res, 60, 3), 0)) { // a device's views have no negative strides
		rng := rand.New(rand.NewPCG(seed, 6))
		s := scope{t: t, res: res, intn: func(n int, _ string) int { return rng.IntN(n) }}
		pick(s, "type", randomStoredSquares[float32], randomStoredSquares[float32], randomStoredSquares[float64])(s)
	}
	for seed := range uint64(choose(OnHost(res), Size(res, 8, 1), 0)) { // a form of the CPU alone, and of large graphs
		rng := rand.New(rand.NewPCG(seed, 5))
		s := scope{t: t, res: res, layouts: []Layout{RowMajor}, intn: func(n int, _ string) int { return rng.IntN(n) }}
		pick(s, "type", randomBanded[float32], randomBanded[float64], randomBanded[int32])(s, &seen, seed%2 == 0)
	}
	if !OnHost(res) {
		require.Contains(t, trace.String(), "a block holds each row")
	}
	require.Greater(t, seen.compared, 3*seen.unknown, "most results should be well enough conditioned to compare")
	if OnHost(res) {
		requireOnePath(t, BackendOf(res).Name, trace.String())
	}
	if !Slow(res) {
		requireForms(t, BackendOf(res).Name, trace.String())
	}
}

// requireOnePath holds that no kernel has fallen back to another code path.
func requireOnePath(t *testing.T, path, trace string) {
	kernels := regexp.MustCompile(`(?m)^  on (\S+): `).FindAllStringSubmatch(trace, -1)
	require.NotEmpty(t, kernels)
	for _, match := range kernels {
		require.Equal(t, path, match[1])
	}
}

func requireForms(t *testing.T, backend, trace string) {
	lines := slices.Compact(slices.Sorted(strings.Lines(trace)))
	for _, wanted := range wantedForms {
		if wanted.backends != nil && !slices.Contains(wanted.backends, backend) {
			continue
		}
		for _, pattern := range wanted.patterns {
			matches, count := regexp.MustCompile(pattern).MatchString, 0
			for _, line := range lines {
				if matches(line) {
					count++
				}
			}
			t.Logf("%4d different lines match %q", count, pattern)
			assert.NotZero(t, count, "no call reached %q", pattern)
		}
	}
}

// drawFormExtents straddles the borders of the classes of widths and, along one axis, the lengths at which plans change.
func drawFormExtents(rng *rand.Rand, rank int) []int {
	const mostElements = 6000
	narrow := []int{1, 2, 3, 4, 5, 7, 8, 9}
	wide := []int{15, 16, 17, 31, 32, 33, 48, 63, 64, 65, 100, 112, 127, 128, 129, 257}
	extents := make([]int, rank)
	for {
		for axis := range extents {
			from := choose(rng.IntN(2) == 0, narrow, wide)
			extents[axis] = from[rng.IntN(len(from))]
		}
		limit := mostElements
		switch axis, kind := rng.IntN(rank), rng.IntN(60); {
		case kind < 2:
			extents[axis] = 0
		case kind < 8:
			extents[axis] = 1024 + rng.IntN(3)
		case kind == 8:
			extents[axis], limit = 16384+rng.IntN(3), 3*16400
		}
		if Count(extents) <= limit {
			return extents
		}
	}
}

// randomCall draws the structure of a call from s, and its extents from sizes.
func randomCall[E mdspan.Number](s scope, sizes *rand.Rand, seen *coverage) {
	primitive := pick(s, "primitive", "map", "map", "in place", "axis", "axis", "whole", "segments", "rows", "rows", "columns", "messages", "messages")
	rank := pick(s, "rank", 1, 2, 2, 2, 3, 3)
	if primitive == "columns" {
		rank = max(rank, 2)
	}
	s.depth, s.extents = pick(s, "depth", 0, 0, 1, 2), drawFormExtents(sizes, rank)
	keyAxis := choose(primitive == "columns", 1, 0)
	numKeys := []int{1, 2, 5, 9, 17, 2*s.extents[keyAxis] + 3, 2*s.extents[keyAxis] + 3}[sizes.IntN(7)]
	keys := Whole[int](s.seed(), 0, numKeys, s.extents[keyAxis]).Data
	if primitive == "messages" {
		numSrc := 1 + sizes.IntN(12)
		s.graph = &edgeList{Whole[int](s.seed(), 0, numSrc, len(keys)).Data, keys, numSrc, numKeys}
	}
	if primitive == "map" || primitive == "in place" {
		checkRandomMap[E](s, seen, primitive == "in place")
		return
	}

	f := drawPattern(s, drawOperand[E](s))
	var c reduction[E]
	switch x := asOperand(s, f); primitive {
	case "axis":
		c = x.along(s.intn(rank, "axis"))
	case "whole":
		c = x.whole()
	case "segments":
		c = x.segments(offsetsOf(keys, numKeys))
	case "messages":
		c = x.messages(s.graph.build(s.t, s.res), keys)
	default:
		c = x.byKey(keyAxis, keys, numKeys)
	}
	checkRandomOptions(s, seen, f, c)
}

func checkRandomOptions[E mdspan.Number](s scope, seen *coverage, f formula[E], c reduction[E]) {
	r := pick(s, "reducer", sum[E](), drawReducer[E](s))
	coin := func() bool { return s.intn(2, "option") == 0 }
	opts := pick(s, "options", options{}, options{accumulate: true}, options{init: coin(), accumulate: coin(), empty: coin(), final: coin()})
	opts.arg = coin() && r.selects()
	checkRandomReduction(s, seen, f, c, r, opts)
}

func checkRandomMap[E mdspan.Number](s scope, seen *coverage, inPlace bool) {
	old := smallValues[E](s, s.extents...)
	out := Place(s.t, s.res, s.layout(), old)
	x := formula[E]{expr.Of(out), func(i []int) estimate[E] { return estimate[E]{value: old.At(i...)} }}
	if !inPlace {
		x = drawOperand[E](s)
	}
	f := drawPattern(s, x)
	require.NoError(s.t, Outcome(s.res, linalg.Map(s.res, out, f.expr)), "%v", f.expr)
	checkEstimates(s.t, seen, tabulateFormula(f, s.extents), Read(s.t, s.res, out), "%v over %v, in place: %t", f.expr, s.extents, inPlace)
}

// randomChase follows a table of links from each element, for some steps.
func randomChase[I int32 | int64 | uint8](s scope) {
	links, starts := Whole[I](s.seed(), 0, 97, 97), Whole[I](s.seed(), 0, 97, Count(s.extents))
	table, f, want := Place(s.t, s.res, s.layout(), links), expr.Of(Place(s.t, s.res, s.layout(), starts)), slices.Clone(starts.Data)
	for range pick(s, "steps", 4, 5, 9) {
		f = expr.Gather(table, f)
		for i, at := range want {
			want[i] = links.Data[at]
		}
	}
	out := Output[I](s.t, s.res, s.layout(), len(want))
	require.NoError(s.t, linalg.Map(s.res, out, f))
	Equal(s.t, want, Read(s.t, s.res, out), "%v", f)
}

// randomSquares runs lanes down the columns of a matrix: it sums those by key, and transposes small matrices.
func randomSquares[E mdspan.Number](s scope, seen *coverage) {
	s.depth, s.extents = pick(s, "depth", 0, 0, 1), []int{pick(s, "rows", 8, 9, 16, 31), pick(s, "columns", 4, 7, 33, 128, 131)}
	numKeys := pick(s, "keys", 2, 4, 7, 17)
	f := drawPattern(s, drawOperand[E](s))
	c := asOperand(s, f).byKey(1, Whole[int](s.seed(), 0, numKeys, s.extents[1]).Data, numKeys)
	checkRandomReduction(s, seen, f, c, sum[E](), pick(s, "options", options{}, options{init: true, final: true}))

	rows, columns := pick(s, "rows", 4, 8, 13, 16), pick(s, "columns", 4, 6, 8, 19)
	x := smallValues[E](s, 3, rows, columns)
	out := Output[E](s.t, s.res, RowMajor, 3, columns, rows)
	require.NoError(s.t, linalg.Map(s.res, out, expr.Of(Place(s.t, s.res, RowMajor, x).Transpose(0, 2, 1))))
	Equal(s.t, x.Data, Read(s.t, s.res, out.Transpose(0, 2, 1)))
}

// randomStoredSquares writes blocks whose two axes are swapped, and may each run backwards, at every alignment.
// Most of its operands lie as the loops do, so that the lanes go down the columns of the output.
func randomStoredSquares[E mdspan.Number](s scope) {
	const blocks = 3
	run, runs := pick(s, "run", 2, 4, 8, 16, 20), pick(s, "runs", 4, 8, 16)
	strides := []int{run * runs, pick(s, "along a run", 1, -1), pick(s, "between runs", run, -run)}
	x, y := smallValues[E](s, blocks, runs, run), smallValues[E](s, blocks, run, runs)
	sum := expr.Of(Upload(s.t, s.res, x).Transpose(0, 2, 1)).Add(leaf(s.t, s.res, y)).Add(leaf(s.t, s.res, y))
	want := Tabulate(y.Extents, func(i []int) E { return x.At(i[0], i[2], i[1]) + 2*y.At(i...) })
	for skipped := range 16 {
		memory, err := Output[E](s.t, s.res, RowMajor, skipped+len(want.Data)).Data()
		require.NoError(s.t, err)
		out := mdspan.Strided(memory[skipped:], y.Extents, strides)
		require.NoError(s.t, linalg.Map(s.res, out, sum))
		Equal(s.t, want.Data, Read(s.t, s.res, out), "%v by %v, %d skipped", y.Extents, strides, skipped)
	}
}

// randomBanded reduces messages over a graph whose edges lie on diagonals.
func randomBanded[E mdspan.Number](s scope, seen *coverage, weighted bool) {
	g := bandedGraph(pick(s, "degree", 5, 7, 9, 70), pick(s, "period", 19, 100, 301))
	s.graph, s.extents = &g, []int{len(g.src)}
	f := drawOperand[E](s)
	if weighted {
		x, w := smallValues[E](s, g.numSrc), smallValues[E](s, len(g.src))
		f = formula[E]{
			sparse.Src(Place(s.t, s.res, RowMajor, x)).Mul(sparse.Edge(Place(s.t, s.res, RowMajor, w))),
			func(i []int) estimate[E] { return estimate[E]{value: x.Data[g.src[i[0]]] * w.Data[i[0]]} },
		}
	}
	checkRandomOptions(s, seen, f, asOperand(s, f).messages(g.build(s.t, s.res), g.dst))
}
