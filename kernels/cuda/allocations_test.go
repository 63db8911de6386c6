//go:build linux && amd64 && !nocuda && !race

package cuda_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
)

// A race build allocates on its own account, and makes a sync.Pool drop items.
func TestAWarmCallAllocatesAndCompilesNothing(t *testing.T) {
	emulate(t)
	res := open(t)
	x, sum := resources.Alloc[int32](res, 1<<15), resources.Alloc[int32](res, 1)
	small := x.Slice(0, 0, 64)
	next, all := expr.Of(small).AddConst(1), expr.Reduce(expr.Of(x).AddConst(1), 0, expr.Sum)
	for name, call := range map[string]func() error{
		"a map":      func() error { return linalg.Map(res, small, next) },
		"a long sum": func() error { return linalg.Map(res, sum, all) },
		"a wait":     res.Sync,
	} {
		require.NoError(t, call())
		compiles := emulator.Count(t, "compiles")
		var err error
		assert.Zero(t, testing.AllocsPerRun(20, func() { err = cmp.Or(err, call()) }), name)
		require.NoError(t, err)
		require.Equal(t, compiles, emulator.Count(t, "compiles"), name)
	}
}
