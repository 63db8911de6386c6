package conformance

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

func TestBadHandleOptions(t *testing.T) {
	refusal := func(option resources.Option) error {
		_, err := resources.New(option)
		return err
	}
	refusals{"resources.New": {
		"an unknown device":   refusal(resources.Device("abacus")),
		"a missing GPU":       refusal(resources.Device("cuda:999")),
		"a stream on the CPU": refusal(resources.Stream(1)),
		"negative threads":    refusal(resources.Threads(-1)),
		"too many threads":    refusal(resources.Threads(1 << 30)),
		"a negative limit":    refusal(resources.MemoryLimit(-1)),
	}}.check(t, mdspan.ErrDevice)
}

func TestWrapViewsWhatPointerNames(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		owner := Upload(t, res, Vector[int32](1, 2, 3, 4, 5, 6))
		last, err := resources.Pointer(res, owner.Slice(0, 5, 6))
		require.NoError(t, err)
		backwards := resources.Wrap[int32](res, last, owner, []int{2, 3}, []int{-1, -2})
		Equal(t, []int32{4, 5, 6}, Read(t, res, resources.Wrap[int32](res, last-8, owner, []int{3}, nil)))
		runtime.GC() // Only the wrapped view refers to the owner.
		Equal(t, []int32{6, 4, 2, 5, 3, 1}, Read(t, res, backwards))

		assert.ErrorIs(t, resources.Wrap[int32](res, 0, nil, []int{1}, nil).Err(), mdspan.ErrDevice)
		assert.ErrorIs(t, resources.Wrap[int32](res, last+1, nil, []int{1}, nil).Err(), mdspan.ErrDevice)
		assert.ErrorIs(t, resources.Wrap[int32](res, last, nil, []int{1}, []int{1, 1}).Err(), mdspan.ErrShape)
	})
}
