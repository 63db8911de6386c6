//go:build linux && amd64 && !nocuda

package cuda_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

type vector = mdspan.View[int32]

// emulate selects the emulator, and checks at the end of the test that the driver holds nothing.
// An anchor keeps the context alive meanwhile, since its end would free whatever had leaked.
func emulate(t *testing.T) {
	t.Helper()
	emulator.Use(t)
	anchor, err := resources.New(resources.Device("cuda"))
	require.NoError(t, err)
	before := holdings(t)
	t.Cleanup(func() {
		assert.Equal(t, before, holdings(t), "something has leaked")
		assert.NoError(t, anchor.Close())
	})
}

func holdings(t *testing.T) map[string]int {
	counts := map[string]int{}
	for _, what := range []string{"bytes", "modules", "streams", "events", "pools", "pinned"} {
		counts[what] = emulator.Count(t, what)
	}
	return counts
}

// open returns a handle on the emulator, which must already be selected.
func open(t *testing.T, opts ...resources.Option) *resources.Handle {
	t.Helper()
	res, err := resources.New(append(opts, resources.Device("cuda"))...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, res.Close()) })
	return res
}

func fork(t *testing.T, res *resources.Handle) *resources.Handle {
	t.Helper()
	forked, err := res.Fork()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, forked.Close()) })
	return forked
}

func upload(res *resources.Handle, values ...int32) vector {
	return resources.Upload(res, mdspan.Of(values))
}

func download(t *testing.T, res *resources.Handle, v vector) []int32 {
	t.Helper()
	values, err := resources.Download(res, v)
	require.NoError(t, err)
	return values
}

// add queues out = x + n. Most tests use this one kernel, since each takes the emulator a while to compile.
func add(res *resources.Handle, out, x vector, n int32) error {
	return linalg.Map(res, out, expr.Of(x).AddConst(n))
}

// pick queues a read of x at each of the indices.
func pick(res *resources.Handle, x, indices vector) error {
	out := resources.Alloc[int32](res, indices.Len())
	return linalg.Map(res, out, expr.Gather(x, expr.Of(indices)))
}

// requireUsable checks that res can allocate, compute and copy.
func requireUsable(t *testing.T, res *resources.Handle) {
	t.Helper()
	x := upload(res, 1, 2, 3)
	require.NoError(t, add(res, x, x, 10))
	require.Equal(t, []int32{11, 12, 13}, download(t, res, x))
}
