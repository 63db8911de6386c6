package conformance

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// TestMain makes the property tests repeatable. -rapid.seed=0 explores other cases, and -rapid.checks more of them.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "250", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// AddDriver adds the back ends cuda-NAME and emulated-NAME. Files behind a build tag call it from outside the
// package, which takes long to compile, and so is compiled once for all tags.
func AddDriver(name string, driver resources.Option) {
	backends = append(backends,
		Backend{Name: "emulated-" + name, device: "cuda", emulated: true, driver: driver},
		Backend{Name: "cuda-" + name, device: "cuda", driver: driver})
}

type float interface{ float32 | float64 }

// A generic function cannot be passed as a value, so the tests that run for each type are methods.
type (
	numberTests interface {
		typeName() string
		arithmetic(*testing.T, *resources.Handle)
		casts(*testing.T, *resources.Handle)
		mapTails(*testing.T, *resources.Handle)
		reducers(*testing.T, *resources.Handle)
	}
	integerTests interface {
		numberTests
		bitwise(*testing.T, *resources.Handle)
		asIndex(*testing.T, *resources.Handle)
		badIndex(*testing.T, *resources.Handle)
		grouping(*testing.T, *resources.Handle)
	}

	number[E mdspan.Number]        struct{}
	integer[E constraints.Integer] struct{ number[E] }
)

func (number[E]) typeName() string { return fmt.Sprintf("%T", E(0)) }

var integerTypes = []integerTests{
	integer[int8]{}, integer[int16]{}, integer[int32]{}, integer[int64]{}, integer[int]{},
	integer[uint8]{}, integer[uint16]{}, integer[uint32]{}, integer[uint64]{}, integer[uint]{}, integer[uintptr]{},
}

// A typeChoice says which types a slow back end runs.
type typeChoice bool

const (
	allTypes typeChoice = false
	// fewTypes is for tests of loops, which differ by the size of a type more than by its arithmetic.
	fewTypes typeChoice = true
)

var typesOfEachSize = []string{"int8", "uint16", "int32", "float32", "uint64"}

func eachNumber(t *testing.T, choice typeChoice, test func(numberTests, *testing.T, *resources.Handle)) {
	types := []numberTests{number[float32]{}, number[float64]{}}
	for _, typ := range integerTypes {
		types = append(types, typ)
	}
	eachOf(t, types, choice, test)
}

func eachInteger(t *testing.T, choice typeChoice, test func(integerTests, *testing.T, *resources.Handle)) {
	eachOf(t, integerTypes, choice, test)
}

func eachOf[Tests numberTests](t *testing.T, types []Tests, choice typeChoice, test func(Tests, *testing.T, *resources.Handle)) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, typ := range types {
			if choice == allTypes || !Slow(res) || slices.Contains(typesOfEachSize, typ.typeName()) {
				t.Run(typ.typeName(), func(t *testing.T) { test(typ, t, res) })
			}
		}
	})
}

func eachFloat(t *testing.T, single, double func(*testing.T, *resources.Handle)) {
	t.Run("float32", func(t *testing.T) { EachBackend(t, single) })
	t.Run("float64", func(t *testing.T) { EachBackend(t, double) })
}

// leaf uploads a and returns the formula that reads it.
func leaf[E mdspan.Number](t T, res *resources.Handle, a Array[E]) expr.Expr[E] {
	t.Helper()
	return expr.Of(Upload(t, res, a))
}

// evaluate maps f into a fresh output and returns its elements.
func evaluate[E mdspan.Number](t T, res *resources.Handle, f expr.Expr[E], extents ...int) []E {
	t.Helper()
	out := Output[E](t, res, RowMajor, extents...)
	require.NoError(t, linalg.Map(res, out, f), "%v", f)
	return Read(t, res, out)
}

// checkMap compares the map of f with want, exactly.
func checkMap[E mdspan.Number](t T, res *resources.Handle, f expr.Expr[E], extents []int, want func(index []int) E) {
	t.Helper()
	Equal(t, Tabulate(extents, want).Data, evaluate(t, res, f, extents...), "%v over %v", f, extents)
}

// tailWidths straddle every multiple of a vector's length up to the widest register tile.
func tailWidths() []int {
	widths := []int{47, 48, 49, 63, 64, 65, 95, 96, 97, 127, 128, 129, 191, 255, 256, 257, 1031}
	for width := 35; width >= 1; width-- {
		widths = append(widths, width)
	}
	return widths
}

// cycle returns a function that yields the items in turn, without end.
func cycle[Item any](items []Item) (next func() Item) {
	i := -1
	return func() Item {
		i++
		return items[i%len(items)]
	}
}
