package conformance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// The warm handle has plans and kernels that were made for other extents, some of the same class and some not.
func TestBitsDoNotDependOnEarlierCalls(t *testing.T) {
	EachBackend(t, func(t *testing.T, warm *resources.Handle) {
		all := [][]int{{301, 23}, {40, 19}, {1100, 20}, {17, 23}, {5, 130}, {1500, 3}, {9, 3}, {2, 17_000}}[:Size(warm, 8, 2)]
		for _, extents := range all {
			sums(t, warm, RowMajor, Normal[float32](2, extents[0]+1, extents[1]+1))
		}
		for _, extents := range all {
			x, fresh := Normal[float32](1, extents...), BackendOf(warm).Open(t)
			want := sums(t, fresh, RowMajor, x)
			for name, got := range sums(t, warm, RowMajor, x) {
				Equal(t, want[name], got, "%s of %v", name, extents)
			}
		}
	})
}

// changingJob is a call on a matrix whose extents change, with the most kernels that it may compile.
type changingJob struct {
	name              string
	forRows, forWidth int
	run               func(res *resources.Handle, out, x mdspan.View[float32], keys mdspan.View[int32]) error
}

var changingJobs = []changingJob{
	{"Map", 2, 25, func(res *resources.Handle, out, x mdspan.View[float32], _ mdspan.View[int32]) error {
		return linalg.Map(res, out, expr.Of(x).Add(expr.Row(x.Select(0, 0))))
	}},
	{"MapReduce", 5, 4, func(res *resources.Handle, out, x mdspan.View[float32], _ mdspan.View[int32]) error {
		return linalg.MapReduce(res, out.Select(0, 0).Slice(0, 0, 1), expr.Of(x), expr.Sum)
	}},
	{"Reduce per row", 2, 28, func(res *resources.Handle, out, x mdspan.View[float32], _ mdspan.View[int32]) error {
		return linalg.Reduce(res, out.Reshape(x.Len()).Slice(0, 0, x.Extent(0)), expr.Of(x), linalg.PerRow, expr.Sum)
	}},
	{"Reduce per column", 5, 54, func(res *resources.Handle, out, x mdspan.View[float32], _ mdspan.View[int32]) error {
		return linalg.Reduce(res, out.Select(0, 0), expr.Of(x), linalg.PerColumn, expr.Sum)
	}},
	{"RowNormalize", 4, 25, func(res *resources.Handle, out, x mdspan.View[float32], _ mdspan.View[int32]) error {
		return linalg.RowNormalize(res, out, x, linalg.L1)
	}},
	{"ReduceRowsByKey", 13, 51, func(res *resources.Handle, out, x mdspan.View[float32], keys mdspan.View[int32]) error {
		return linalg.ReduceRowsByKey(res, out, expr.Of(x), keys, expr.Sum)
	}},
}

// kernelsFor runs a job for each n from 1 to last if SKIFF_SLOW is set, and otherwise for one n in step.
func (job changingJob) kernelsFor(t *testing.T, res *resources.Handle, last, step int, extents func(n int) (rows, width int)) int {
	if os.Getenv("SKIFF_SLOW") != "" {
		step = 1
	}
	res = BackendOf(res).Open(t)
	rows, width := extents(last)
	out, x, keys := resources.Alloc[float32](res, rows*width), resources.Alloc[float32](res, rows*width), resources.Alloc[int32](res, rows)
	before := res.Stats().KernelsCompiled
	for n := last; n > 0; n -= step {
		rows, width := extents(n)
		shaped := func(v mdspan.View[float32]) mdspan.View[float32] {
			return v.Slice(0, 0, rows*width).Reshape(rows, width)
		}
		require.NoError(t, job.run(res, shaped(out), shaped(x), keys.Slice(0, 0, rows)), "%d×%d", rows, width)
	}
	require.NoError(t, res.Sync())
	compiled := res.Stats().KernelsCompiled - before
	t.Logf("%s: %d kernels", job.name, compiled)
	return compiled
}

func TestTenThousandRowCountsShareAFewKernels(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, job := range changingJobs[:Size(res, len(changingJobs), 3)] {
			assert.LessOrEqual(t, job.kernelsFor(t, res, 10_000, Size(res, 101, 909), func(n int) (int, int) { return n, 2 }), job.forRows, job.name)
		}
	})
}

func TestAThousandWidthsShareAFewKernels(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, job := range changingJobs[:Size(res, len(changingJobs), 1)] {
			assert.LessOrEqual(t, job.kernelsFor(t, res, 1000, Size(res, 1, 111), func(n int) (int, int) { return 16, n }), job.forWidth, job.name)
		}
	})
}

// Each link reads the one before it twice, so a planner that lost the sharing would double its work with each.
func TestChainedReductionsArePlannedInProportion(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		if !OnHost(res) {
			return // a compiler would take minutes over these kernels, and the planner is the same
		}
		for _, axes := range [][]int{{1}, {0}, {0, 1}} {
			for _, gradient := range []bool{false, true} {
				t.Run(fmt.Sprint("axes ", axes, ", gradient ", gradient), func(t *testing.T) {
					kernels := func(links int) int {
						var trace strings.Builder
						res := BackendOf(res).Open(t, resources.Trace(&trace))
						x, out := Upload(t, res, Filled[float32](1, 12, 20)), resources.Alloc[float32](res, 12, 20)
						f := expr.Of(x)
						for link := range links {
							f = f.Div(expr.Reduce(f, axes[link%len(axes)], expr.Sum))
						}
						if gradient {
							require.NoError(t, linalg.MapBwd(res, out, x, x, f))
						} else {
							require.NoError(t, linalg.Map(res, out, f))
						}
						return strings.Count(trace.String(), "kernel with")
					}
					ten, twenty := kernels(10), kernels(20)
					t.Logf("%d kernels for 10 links, and %d for 20", ten, twenty)
					assert.Positive(t, ten)
					assert.LessOrEqual(t, twenty, 2*ten+2)
					assert.LessOrEqual(t, twenty, choose(gradient, 3, 1)*20+2)
				})
			}
		}
	})
}
