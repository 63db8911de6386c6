//go:build llvm

package cpu_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/testkit/llvm"
	"github.com/skiff/skiff/kernels/cpu/internal/neon"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// These tests read the code for NEON without running it.

// recorder keeps the NEON code of each nest, and leaves running it to the host's own path.
type recorder struct {
	nest.Compiler
	routines *[][]byte
}

func (r recorder) Compile(n *nest.Nest) (nest.Routine, error) {
	code, _, _ := neon.Target{}.Code(n)
	*r.routines = append(*r.routines, code)
	return r.Compiler.Compile(n)
}

func record(t *testing.T, calls func(*testing.T, *resources.Handle)) (routines [][]byte) {
	t.Setenv("SKIFF_CPU", "avx2")
	res, err := openWatched(t, func(c nest.Compiler) nest.Compiler { return recorder{c, &routines} })
	require.NoError(t, err)
	calls(t, res)
	return routines
}

func TestNEONIsValidAndKeepsTheReservedRegisters(t *testing.T) {
	routines := append(record(t, everyShapeAndType), neon.NetworkCode())
	for _, element := range []dtype.Type{dtype.Float32, dtype.Float64} {
		routines = append(routines, neon.DotsCode(element), neon.FilterCode(element, false))
		for columns := 1; columns*element.Size() <= 64; columns++ {
			code := neon.PanelCode(element, columns)
			routines = append(routines, code)
		}
	}
	lines := llvm.Disassemble(t, slices.Concat(routines...))
	assert.Empty(t, regexp.MustCompile(`\b([wx](18|28|29|30)|w?sp)\b.*`).FindAllString(strings.Join(lines, "\n"), 5))
	t.Logf("read %d instructions", len(lines))
}

// cores are the models of llvm-mca. For every Apple core it has one, of the A7, which is much narrower than an M1.
var cores = [...]string{"apple-m1", "neoverse-n1", "neoverse-v2"}

// With -v, this prints the estimates. They count the cycles for one vector of four elements or products.
func TestEstimatedCyclesOfNEON(t *testing.T) {
	const rows = 1000
	floats := func(extents ...int) mdspan.View[float32] {
		return mdspan.Of(make([]float32, rows*64)[:extents[0]*extents[1]], extents...)
	}
	x, y, wide := expr.Of(floats(rows, 1)), expr.Of(floats(rows, 1)), floats(rows, 64)
	index, offsets := expr.Of(mdspan.Of(make([]int32, rows))), mdspan.Of([]int32{0, 3, rows})
	of := func(call func(*resources.Handle) error) []byte {
		return slices.Concat(record(t, func(t *testing.T, res *resources.Handle) { require.NoError(t, call(res)) })...)
	}
	mapped := func(f expr.Expr[float32], width int) []byte {
		return of(func(res *resources.Handle) error { return linalg.Map(res, floats(rows, width), f) })
	}
	reduced := func(f expr.Expr[float32], reducer expr.Reducer) []byte {
		return of(func(res *resources.Handle) error {
			return linalg.MapReduce(res, resources.Alloc[float32](res), f, reducer)
		})
	}
	aggregated := func(width int) []byte {
		return of(func(res *resources.Handle) error {
			return linalg.ReduceSegments(res, floats(2, width), expr.Gather(floats(rows, width), index).Mul(x), offsets, expr.Sum)
		})
	}
	panel := neon.PanelCode(dtype.Float32, 16)
	narrowPanel := neon.PanelCode(dtype.Float32, 7)

	for _, k := range []struct {
		name    string
		code    []byte
		counted string // the instruction of which the loop has one for each vector
		limit   float64
	}{
		{"x + y", mapped(x.Add(y), 1), "str q", 2.3},
		{"exp", mapped(expr.Exp(x), 1), "str q", 13},
		{"tanh", mapped(expr.Tanh(x), 1), "str q", 20},
		{"gathered elements", mapped(expr.Gather(floats(rows, 1), index), 1), "str q", 10},
		{"sum", reduced(x, expr.Sum), "fadd", 0.6},
		{"maximum", reduced(x, expr.Max), "fmax", 0.6},
		{"dot product", reduced(x.Mul(y), expr.Sum), "fmla", 1.2},
		{"sums of rows of 64", of(func(res *resources.Handle) error {
			return linalg.Reduce(res, resources.Alloc[float32](res, rows), expr.Of(wide), linalg.PerRow, expr.Sum)
		}), "ldr q", 1},
		{"SpMM, width 7", aggregated(7), "fmla", 2.7},
		{"SpMM, width 24", aggregated(24), "fmla", 1.3},
		{"SpMM, width 64", aggregated(64), "fmla", 1.1},
		{"Gemm, 16 columns", panel, "fmla", 0.55},
		{"Gemm, 7 columns", narrowPanel, "fmla", 0.6},
		{"Gemm, dot products", neon.DotsCode(dtype.Float32), "fmla", 0.7},
		{"filter of SelectK", neon.FilterCode(dtype.Float32, true), "fcmgt", 1.3},
	} {
		loop, vectors := busiestLoop(llvm.Disassemble(t, k.code), k.counted)
		require.NotZero(t, vectors, k.name)
		assert.NotRegexp(t, `str \w+, \[x2\b`, strings.Join(loop, "\n"), "%s spills to the frame", k.name)
		report := []string{fmt.Sprintf("%-20s %5.1f instructions", k.name, float64(len(loop))/float64(vectors))}
		for _, core := range cores {
			cycles := llvm.Cycles(t, core, loop) / float64(vectors)
			assert.LessOrEqual(t, cycles, k.limit, "%s on %s", k.name, core)
			report = append(report, fmt.Sprintf("%s %5.2f", core, cycles))
		}
		t.Log(strings.Join(report, "  "))
	}
}

// busiestLoop returns one turn of the innermost loop that has the most of some instruction, and how many it has.
// It leaves out the prefetches for data that is not in the cache: what a cbz skips, or a version of the loop that has them.
func busiestLoop(lines []string, counted string) (loop []string, most int) {
	jump := regexp.MustCompile(`^(b|b\.\w+|cbz .*,) #(-?\d+)$`)
	distance := func(i int) int {
		if match := jump.FindStringSubmatch(lines[i]); match != nil {
			bytes, _ := strconv.Atoi(match[2])
			return bytes / 4
		}
		return 0
	}
	prefetches := func(loop []string) bool { return strings.Contains(strings.Join(loop, " "), "prfm") }
	lastEnd := -1
	for end := range lines {
		if distance(end) >= 0 {
			continue
		}
		var turn []string
		count := 0
		for i := end + distance(end); lastEnd < i && i <= end; i++ {
			if turn = append(turn, lines[i]); strings.HasPrefix(lines[i], counted) {
				count++
			} else if strings.HasPrefix(lines[i], "cbz") {
				i += distance(i) - 1
			}
		}
		if lastEnd = end; count > most || count == most && prefetches(loop) && !prefetches(turn) {
			loop, most = turn, count
		}
	}
	return loop, most
}
