package conformance

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// forAll checks a property in random scopes on each back end, for an element type drawn from those given.
func forAll(t *testing.T, byType ...func(scope, *coverage)) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		if Slow(res) && !testing.Short() { // With -short, rapid itself runs a fifth.
			checks := flag.Lookup("rapid.checks").Value
			defer func(all string) { require.NoError(t, checks.Set(all)) }(checks.String())
			require.NoError(t, checks.Set("30"))
		}
		var seen coverage
		rapid.Check(t, func(t *rapid.T) {
			s := scope{t: t, res: res, layouts: Layouts(res)}
			s.intn = func(n int, label string) int { return rapid.IntRange(0, n-1).Draw(t, label) }
			s.depth = pick(s, "depth", 2, 3, 1, 0)
			s.extents = make([]int, pick(s, "rank", 2, 1, 3))
			for axis := range s.extents {
				// Long axes go with low ranks, to keep the reference quick.
				s.extents[axis] = pick(s, "extent", []int{3, 9, 1, 2, 8, 5, 17, 16, 33, 0, 70, 1100}[:14-2*len(s.extents)]...)
			}
			pick(s, "type", byType...)(s, &seen)
		})
		t.Logf("compared %d elements; %d more were too ill-conditioned", seen.compared, seen.unknown)
		require.Greater(t, seen.compared, 3*seen.unknown)
	})
}

func tabulateFormula[E mdspan.Number](f formula[E], extents []int) []estimate[E] {
	estimates := make([]estimate[E], Count(extents))
	for offset, index := range Indices(extents) {
		estimates[offset] = f.at(index)
	}
	return estimates
}

func TestRandomMaps(t *testing.T) {
	forAll(t, randomMap[float32], randomMap[float64], randomMap[int32], randomMap[int64], randomMap[uint8], randomMap[int16])
}

func randomMap[E mdspan.Number](s scope, seen *coverage) {
	f := drawFormula[E](s)
	out := Output[E](s.t, s.res, s.layout(), s.extents...)
	if s.intn(2, "whole") == 0 {
		f = drawBinary(s, f, drawView[E](s, false))
	}
	require.NoError(s.t, Outcome(s.res, linalg.Map(s.res, out, f.expr)), "%v", f.expr)
	checkEstimates(s.t, seen, tabulateFormula(f, s.extents), Read(s.t, s.res, out), "%v over %v", f.expr, s.extents)
}

// asOperand returns f as the input of a reduction. Only the shape of its values matters.
func asOperand[E mdspan.Number](s scope, f formula[E]) operand[E] {
	return operand[E]{s.t, s.res, s.layout(), Filled[E](0, s.extents...), f.expr}
}

func checkRandomReduction[E mdspan.Number](s scope, seen *coverage, f formula[E], c reduction[E], r reducer[E], opts options) {
	name := fmt.Sprintf("%s, %s, %+v: %v", c.name, r.name, opts, f.expr)
	old, bias := smallValues[E](s, c.extents...), Whole[E](s.seed(), 0, 50, c.extents...)
	out, given := Place(s.t, s.res, s.layout(), old), libraryOptions(s.t, s.res, s.layout(), opts, bias)
	var positions mdspan.View[int32]
	if opts.arg {
		positions = Output[int32](s.t, s.res, s.layout(), c.extents...)
	}
	require.NoError(s.t, Outcome(s.res, c.run(out, r.library, append(given, linalg.Arg(positions))...)), name)

	elements, want, wantPositions := tabulateFormula(f, s.extents), make([]estimate[E], len(c.lines)), make([]estimate[int32], len(c.lines))
	for i, l := range c.lines {
		terms := make([]estimate[E], len(l.offsets))
		for k, offset := range l.offsets {
			if terms[k], l.values[k] = elements[offset], elements[offset].value; terms[k].slack > 0 {
				wantPositions[i].slack = unknown
			}
		}
		start, position := r.want(line[E]{}, opts, old.Data[i], c.emptyIsZero)
		if want[i].value = start; len(terms) > 0 {
			if want[i] = foldEstimates(r, terms); opts.init || opts.accumulate {
				want[i] = apply(r.combine, 4, estimate[E]{value: start}, want[i])
			}
			_, position = r.want(l, opts, old.Data[i], c.emptyIsZero)
		}
		if wantPositions[i].value = int32(position); opts.final {
			want[i] = apply(func(b, x E) E { return b - 2*x }, 1, estimate[E]{value: bias.Data[i]}, want[i])
		}
	}
	checkEstimates(s.t, seen, want, Read(s.t, s.res, out), name)
	if opts.arg {
		checkEstimates(s.t, seen, wantPositions, Read(s.t, s.res, positions), "Arg of "+name)
	}
}

func TestRandomReductions(t *testing.T) {
	forAll(t, randomReduction[float32], randomReduction[float64], randomReduction[int32], randomReduction[int64], randomReduction[uint8])
}

func randomReduction[E mdspan.Number](s scope, seen *coverage) {
	f := drawWhole[E](s)
	x, numKeys := asOperand(s, f), 1+s.intn(9, "keys")
	keys := func(axis int) []int { return Whole[int](s.seed(), 0, numKeys, s.extents[axis]).Data }
	var c reduction[E]
	switch kind := pick(s, "primitive", "axis", "segments", "rows", "columns", "whole", "axis"); {
	case kind == "axis":
		c = x.along(s.intn(len(s.extents), "axis"))
	case kind == "segments":
		c = x.segments(offsetsOf(keys(0), numKeys))
	case kind == "rows":
		c = x.byKey(0, keys(0), numKeys)
	case kind == "columns" && len(s.extents) == 2:
		c = x.byKey(1, keys(1), numKeys)
	default:
		c = x.whole()
	}
	checkRandomReduction(s, seen, f, c, drawReducer[E](s), options{})
}

func TestRandomMessages(t *testing.T) {
	forAll(t, randomMessage[float32], randomMessage[float64], randomMessage[int32], randomMessage[int64], randomMessage[uint8])
}

func randomMessage[E mdspan.Number](s scope, seen *coverage) {
	e := edgeList{numSrc: 1 + s.intn(12, "sources"), numDst: 1 + s.intn(12, "destinations")}
	e.src, e.dst = Whole[int](s.seed(), 0, e.numSrc, s.extents[0]).Data, Whole[int](s.seed()+1000, 0, e.numDst, s.extents[0]).Data
	s.graph = &e
	f := drawWhole[E](s)
	checkRandomReduction(s, seen, f, asOperand(s, f).messages(e.build(s.t, s.res), e.dst), drawReducer[E](s), options{})
}
