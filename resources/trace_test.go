package resources_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// sumsOfTwoLengths makes two calls that share a plan.
func sumsOfTwoLengths(t *testing.T, opts ...resources.Option) {
	res, err := resources.New(opts...)
	require.NoError(t, err)
	for _, n := range []int{300, 400} {
		require.NoError(t, linalg.MapReduce(res, mdspan.Of([]int32{0}), expr.Of(mdspan.Of(make([]int32, n))), expr.Sum))
	}
	require.NoError(t, res.Close())
}

func TestTraceDescribesEachPlanOnce(t *testing.T) {
	var trace strings.Builder
	t.Setenv("SKIFF_CPU", "portable")
	sumsOfTwoLengths(t, resources.Trace(&trace))
	for _, part := range []string{"plan for linalg.MapReduce on cpu (portable", "=300]", "sum of x1[r] over r", "  on portable: "} {
		assert.Equal(t, 1, strings.Count(trace.String(), part), "%q in\n%s", part, &trace)
	}
}

func TestTheEnvironmentSendsTheTraceToStandardError(t *testing.T) {
	defer func(saved *os.File) { os.Stderr = saved }(os.Stderr)
	standardError := func(setting string, opts ...resources.Option) string {
		file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
		require.NoError(t, err)
		t.Setenv("SKIFF_TRACE", setting)
		os.Stderr = file
		sumsOfTwoLengths(t, opts...)
		require.NoError(t, file.Close())
		text, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		return string(text)
	}
	var own strings.Builder
	assert.Contains(t, standardError("1"), "plan for linalg.MapReduce")
	assert.Empty(t, standardError(""))
	assert.Empty(t, standardError("1", resources.Trace(&own)))
	assert.Contains(t, own.String(), "plan for linalg.MapReduce")
}

func ExampleTrace() {
	var trace strings.Builder
	res, err := resources.New(resources.Trace(&trace))
	check(err)
	defer res.Close()
	x := mdspan.Of([]float32{1, 4, 9, 16, 25, 36}, 2, 3)
	check(linalg.Map(res, mdspan.Of(make([]float32, 6), 2, 3), expr.Sqrt(expr.Of(x))))

	for line := range strings.Lines(trace.String()) {
		if strings.HasPrefix(line, "    ") { // the kernel; other lines name the processor
			fmt.Print(line[4:])
		}
	}
	// Output:
	// for i < p0:
	//   x0[i] = sqrt(x1[i])
}
