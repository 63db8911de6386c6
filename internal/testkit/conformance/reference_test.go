package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// reducer pairs one of the library's reducers with its definition.
type reducer[E mdspan.Number] struct {
	name     string
	library  expr.Reducer
	identity E
	combine  func(a, b E) E
}

func sum[E mdspan.Number]() reducer[E] {
	return reducer[E]{"Sum", expr.Sum, 0, func(a, b E) E { return a + b }}
}

func mean[E mdspan.Number]() reducer[E] { return reducer[E]{"Mean", expr.Mean, 0, sum[E]().combine} }

func minimum[E mdspan.Number]() reducer[E] {
	_, highest := Limits[E]()
	return reducer[E]{"Min", expr.Min, highest, func(a, b E) E { return min(a, b) }}
}

func maximum[E mdspan.Number]() reducer[E] {
	lowest, _ := Limits[E]()
	return reducer[E]{"Max", expr.Max, lowest, func(a, b E) E { return max(a, b) }}
}

func allReducers[E mdspan.Number]() []reducer[E] {
	lowest, _ := Limits[E]()
	greater := func(a, b expr.Expr[E]) expr.Expr[E] { return expr.Where(a.Greater(b), a, b) }
	// The identity of a + b − 1 is 1, so a lane that is padded with zeros changes the result.
	shifted := func(a, b expr.Expr[E]) expr.Expr[E] { return a.Add(b).Sub(expr.Const[E](1)) }
	return []reducer[E]{
		sum[E](), mean[E](), minimum[E](), maximum[E](),
		{"Prod", expr.Prod, 1, func(a, b E) E { return a * b }},
		{"Fold(a+b-1)", expr.Fold(1, shifted), 1, func(a, b E) E { return a + b - 1 }},
		{"Fold(greater)", expr.Fold(lowest, greater), lowest, maximum[E]().combine},
	}
}

func (r reducer[E]) selects() bool { return r.name == "Min" || r.name == "Max" }

// data returns numbers that r reduces to the same result in any order, so that the comparison can be exact.
func (r reducer[E]) data(seed uint64, extents ...int) Array[E] {
	longest := slices.Max(append([]int{1}, extents...))
	return Random(seed, extents, func(rng *rand.Rand) E {
		switch {
		case !IsFloat[E]() && r.name == "Prod":
			return E(rng.Uint64() | 1) // Odd factors never wrap to 0.
		case !IsFloat[E]():
			return E(rng.Uint64())
		case r.name != "Prod":
			return E(rng.IntN(2001) - 1000)
		case rng.IntN(max(4, longest/50, Count(extents)/400)) == 0: // Few enough not to overflow.
			return []E{2, E(1) / 2}[rng.IntN(2)]
		default:
			return E(1 - 2*rng.IntN(2))
		}
	})
}

// line is what one output element reduces, by ascending position.
type line[E mdspan.Number] struct {
	positions []int // as Arg reports them
	offsets   []int // in the input, row-major
	values    []E
}

// fold reduces a line that is not empty.
func (r reducer[E]) fold(l line[E]) E {
	if r.name == "Mean" {
		return meanOf(l.values)
	}
	result := r.identity
	for _, v := range l.values {
		result = r.combine(result, v)
	}
	return result
}

func meanOf[E mdspan.Number](values []E) E {
	switch lowest, _ := Limits[E](); {
	case IsFloat[E]():
		return meanIn[float64](values)
	case lowest < 0:
		return meanIn[int64](values)
	default:
		return meanIn[uint64](values)
	}
}

func meanIn[Wide, E mdspan.Number](values []E) E {
	var total Wide
	for _, v := range values {
		total += Wide(v)
	}
	return E(total / Wide(len(values)))
}

// options says which of linalg's options a reduction gets.
type options struct{ init, accumulate, empty, final, arg, noOutput bool }

const initValue, emptyValue = 3, 7

// want returns the result for one line before Final, and the position that Arg reports.
func (r reducer[E]) want(l line[E], opts options, old E, emptyIsZero bool) (result E, position int64) {
	var parts []E
	if opts.init {
		parts = append(parts, initValue)
	}
	if opts.accumulate {
		parts = append(parts, old)
	}
	if len(l.values) > 0 {
		parts = append(parts, r.fold(l))
	}
	switch {
	case len(parts) > 0:
		result = parts[0]
		for _, part := range parts[1:] {
			result = r.combine(result, part)
		}
	case opts.empty:
		result = emptyValue
	case !emptyIsZero:
		result = r.identity
	}
	if i := slices.IndexFunc(l.values, func(v E) bool { return Same(v, result) }); i >= 0 {
		return result, int64(l.positions[i])
	}
	return result, -1
}

// reduction is a call of a reducing primitive, with its input in place, and the lines that it should reduce.
type reduction[E mdspan.Number] struct {
	name        string
	extents     []int // of the output
	lines       []line[E]
	emptyIsZero bool
	run         runner[E]
}

type runner[E mdspan.Number] func(out mdspan.View[E], r expr.Reducer, opts ...linalg.Option) error

// routing sends an input element to the offset of an output element, or nowhere (-1), under a position.
type routing func(offset int, index []int) (target, position int)

func newReduction[E mdspan.Number](name string, x Array[E], extents []int, route routing, run runner[E]) reduction[E] {
	lines := make([]line[E], Count(extents))
	for offset, index := range Indices(x.Extents) {
		if target, position := route(offset, index); target >= 0 {
			l := &lines[target]
			l.positions, l.offsets = append(l.positions, position), append(l.offsets, offset)
			l.values = append(l.values, x.Data[offset])
		}
	}
	return reduction[E]{name: fmt.Sprintf("%s of %T%v", name, E(0), x.Extents), extents: extents, lines: lines, run: run}
}

// check runs the reduction into an output of the given layout, and compares the result with the definition.
func (c reduction[E]) check(t T, res *resources.Handle, layout Layout, r reducer[E], opts options) {
	t.Helper()
	opts.arg = opts.arg && r.selects()
	opts.noOutput = opts.noOutput && opts.arg
	name := fmt.Sprintf("%s, %s, %+v, %s output", c.name, r.name, opts, layout)
	old, bias := r.data(101, c.extents...), Whole[E](102, 0, 50, c.extents...)

	var out mdspan.View[E]
	if !opts.noOutput {
		out = Place(t, res, layout, old)
	}
	given := libraryOptions(t, res, layout, opts, bias)
	var positions mdspan.View[int64]
	if opts.arg {
		positions = Output[int64](t, res, layout, c.extents...)
		given = append(given, linalg.Arg(positions))
	}
	require.NoError(t, Outcome(res, c.run(out, r.library, given...)), name)

	want, wantPositions := make([]E, len(c.lines)), make([]int64, len(c.lines))
	for i, l := range c.lines {
		want[i], wantPositions[i] = r.want(l, opts, old.Data[i], c.emptyIsZero)
		if opts.final {
			want[i] = bias.Data[i] - 2*want[i]
		}
	}
	bound := func(i int) float64 {
		if r.name != "Mean" || len(c.lines[i].values) == 0 || !isFinite(float64(want[i])) {
			return 0
		}
		// The sum is exact. The division rounds, and so may each addition after it.
		magnitude := math.Abs(float64(r.fold(c.lines[i])))
		if opts.accumulate || opts.init || opts.final {
			magnitude += math.Abs(float64(old.Data[i])) + initValue + float64(bias.Data[i])
		}
		return 4 * Epsilon[E]() * magnitude
	}
	if !opts.noOutput {
		Within(t, want, Read(t, res, out), bound, name)
	}
	if opts.arg {
		Equal(t, wantPositions, Read(t, res, positions), "Arg: "+name)
	}
}

// libraryOptions spells all of opts but Arg. Final is bias − 2·result.
func libraryOptions[E mdspan.Number](t T, res *resources.Handle, layout Layout, opts options, bias Array[E]) []linalg.Option {
	var given []linalg.Option
	if opts.init {
		given = append(given, linalg.Init[E](initValue))
	}
	if opts.accumulate {
		given = append(given, linalg.Accumulate())
	}
	if opts.empty {
		given = append(given, linalg.Empty(emptyValue)) // An int, whatever the output's type.
	}
	if opts.final {
		b := expr.Of(Place(t, res, layout, bias))
		given = append(given, linalg.Final(func(x expr.Expr[E]) expr.Expr[E] { return b.Sub(x.Scale(2)) }))
	}
	return given
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
