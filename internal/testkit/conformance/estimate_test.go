package conformance

import (
	"math"

	"github.com/skiff/skiff/mdspan"
)

// estimate is a reference value with a bound on how far a correct back end may be from it. Back ends round, fuse and
// reorder differently, and a comparison or a cast can blow a small difference up: then the slack is infinite.
type estimate[E mdspan.Number] struct {
	value E
	slack float64
}

var unknown = math.Inf(1)

// short reports whether v has so few bits that any float holds it, and float64 the product of two such.
func short(v float64) bool { return math.Abs(v) < 1<<12 && v*256 == math.Trunc(v*256) }

// apply evaluates f, whose own error is at most ulps. It must be monotonic or convex in each argument near x and y,
// so that it is furthest from its value at one of the corners.
func apply[E mdspan.Number](f func(x, y E) E, ulps float64, x, y estimate[E]) estimate[E] {
	v := f(x.value, y.value)
	inherited := x.slack + y.slack
	switch {
	case inherited == unknown || IsFloat[E]() && !(math.Abs(float64(v)) < 1e30):
		return estimate[E]{v, unknown}
	case !IsFloat[E]() || inherited == 0 && (ulps == 0 || ulps == 1 && short(float64(v))):
		return estimate[E]{v, 0}
	}
	var spread float64
	for _, dx := range []float64{-2 * x.slack, 2 * x.slack} { // Twice, since the corner is rounded too.
		for _, dy := range []float64{-2 * y.slack, 2 * y.slack} {
			corner := f(x.value+E(dx), y.value+E(dy))
			spread = max(spread, math.Abs(float64(corner)-float64(v)))
		}
	}
	if !isFinite(spread) {
		return estimate[E]{v, unknown}
	}
	const underflow = 0x1p-126
	return estimate[E]{v, spread + (ulps+1)*Epsilon[E]()*(math.Abs(float64(v))+spread) + underflow}
}

// decided reports whether every correct back end orders x and y as the reference does.
func decided[E mdspan.Number](x, y estimate[E]) bool {
	slack := x.slack + y.slack
	return slack == 0 || math.Abs(float64(x.value)-float64(y.value)) > slack
}

func castEstimate[U, E mdspan.Number](x estimate[E]) estimate[U] {
	v := cast[U](x.value)
	switch {
	case x.slack == 0:
		return estimate[U]{v, choose(isFinite(float64(v)), 0, unknown)}
	case IsFloat[U]():
		return estimate[U]{v, x.slack + Epsilon[U]()*(math.Abs(float64(v))+x.slack) + 0x1p-126}
	case x.slack != unknown && cast[U](float64(x.value)-x.slack) == v && cast[U](float64(x.value)+x.slack) == v:
		return estimate[U]{v, 0}
	default:
		return estimate[U]{v, unknown}
	}
}

// foldEstimates reduces terms in an unspecified order. The reducer must add or select, or E be an integer.
func foldEstimates[E mdspan.Number](r reducer[E], terms []estimate[E]) estimate[E] {
	var values []E
	var inherited, magnitude float64
	exact := true
	for _, term := range terms {
		values = append(values, term.value)
		inherited += term.slack
		magnitude += math.Abs(float64(term.value)) + term.slack + 1 // One of the Folds adds 1 a term.
		exact = exact && short(float64(term.value))
	}
	v := r.fold(line[E]{values: values})
	if !IsFloat[E]() || inherited == unknown || inherited == 0 && exact && magnitude < 1<<16 && r.name != "Mean" {
		return estimate[E]{v, inherited}
	}
	return estimate[E]{v, inherited + 2*SumBound[E](2*len(terms)+2, magnitude)}
}

// coverage counts the elements that a property test compared, and those that it had to let pass.
type coverage struct{ compared, unknown int }

func checkEstimates[E mdspan.Number](t T, seen *coverage, want []estimate[E], got []E, msgAndArgs ...any) {
	t.Helper()
	values := make([]E, len(want))
	for i, e := range want {
		values[i] = e.value
		if e.slack == unknown {
			seen.unknown++
		} else {
			seen.compared++
		}
	}
	Within(t, values, got, func(i int) float64 { return want[i].slack }, msgAndArgs...)
}
