package transfer

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/kernels/cpu"
	"github.com/skiff/skiff/mdspan"
)

// apart is the CPU under another name, so that its kernels refuse host views and copies go through its stream.
type apart struct{ device.Device }

func (apart) Space() string { return "apart" }

func openApart(t *testing.T) *engine.Handle {
	t.Helper()
	d, err := cpu.Open(1)
	require.NoError(t, err)
	stream, err := d.NewStream()
	require.NoError(t, err)
	h := engine.Open(apart{d}, stream, 0)
	t.Cleanup(func() { require.NoError(t, h.Close()) })
	return h
}

func onHost(count int) array.Array { return array.From(mdspan.Of(make([]int16, count))) }

func TestCopyBetweenSpacesAndLayouts(t *testing.T) {
	h := openApart(t)
	onDevice := func(count int) array.Array {
		a, err := h.New(dtype.Int16, count)
		require.NoError(t, err)
		return a
	}
	// Each is 2×3.
	operands := func() (all []array.Array) {
		for _, memory := range []func(int) array.Array{onHost, onDevice} {
			all = append(all, memory(6).Reshape(2, 3), memory(6).Reshape(3, 2).Transpose(), memory(10).Reshape(2, 5).Slice(1, 1, 4))
		}
		return append(all, array.From(mdspan.Strided(make([]int16, 6), []int{2, 3}, []int{-3, -1})))
	}
	want := []int16{1, 2, 3, 4, 5, 6}
	for from, src := range operands() {
		require.NoError(t, Copy(h, src, array.From(mdspan.Of(slices.Clone(want), 2, 3))))
		for to, dst := range operands() {
			require.NoError(t, Copy(h, dst, src))
			got, err := Read[int16](h, dst)
			require.NoError(t, err)
			require.Equal(t, want, got, "from operand %d to %d", from, to)
			if dst.Space() == "" {
				require.Equal(t, int16(4), array.As[mdspan.View[int16]](dst).At(1, 0))
			}
			require.NoError(t, Copy(h, dst.Slice(0, 0, 0), src.Slice(0, 0, 0)))
		}
	}
}

func TestHostCopiesRefuseOverlap(t *testing.T) {
	h, a := openApart(t), onHost(4)
	require.ErrorIs(t, Copy(h, a.Slice(0, 0, 3), a.Slice(0, 1, 4)), array.ErrOverlap)
	require.ErrorIs(t, Copy(h, array.From(mdspan.Strided([]int16{0}, []int{4}, []int{0})), a), array.ErrOverlap)
}
