package array

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skiff/skiff/internal/core/dtype"
)

// origin is far enough from 0 for negative strides. Overlap is arithmetic, so no memory need be there.
const origin = 1 << 20

// casesPerCheck multiplies rapid's number of checks: they are cheap, and near misses are rare.
const casesPerCheck = 50

// drawArray returns a small array with any strides, element size and alignment.
func drawArray(t *rapid.T) Array {
	extents := rapid.SliceOfN(rapid.SampledFrom([]int{2, 3, 1, 4, 5, 2, 3, 0}), 0, 4).Draw(t, "extents")
	strides := rapid.SliceOfN(rapid.IntRange(-40, 40), len(extents), len(extents)).Draw(t, "strides")
	element := rapid.SampledFrom([]dtype.Type{dtype.Int8, dtype.Int16, dtype.Float32, dtype.Float64}).Draw(t, "type")
	layout, err := Strided(element, extents, strides)
	require.NoError(t, err)
	return Array{Layout: layout, Data: Pointer{Device: origin + rapid.Uint64Range(0, 100).Draw(t, "offset")}}
}

// addresses lists where each element starts, in row-major order.
func addresses(a Array) []int {
	all := []int{int(a.Data.Address())}
	for axis, extent := range a.Extents() {
		var next []int
		for _, address := range all {
			for i := range extent {
				next = append(next, address+i*a.Stride[axis]*a.Type.Size())
			}
		}
		all = next
	}
	return all
}

func shareAByte(a, b Array) bool {
	ofB := addresses(b)
	return slices.ContainsFunc(addresses(a), func(x int) bool {
		return slices.ContainsFunc(ofB, func(y int) bool { return x < y+b.Type.Size() && y < x+a.Type.Size() })
	})
}

func TestOverlapsAgreesWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range casesPerCheck {
			a, b := drawArray(t), drawArray(t)
			want := shareAByte(a, b)
			require.Equal(t, want, Overlaps(&a, &b), "%+v and %+v", a, b)
			require.Equal(t, want, Overlaps(&b, &a), "%+v and %+v", b, a)
		}
	})
}

func TestSelfOverlapsAgreesWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range casesPerCheck {
			a := drawArray(t)
			distinct := slices.Compact(slices.Sorted(slices.Values(addresses(a))))
			require.Equal(t, len(distinct) < a.Len(), a.SelfOverlaps(), "%+v", a)
		}
	})
}

func TestSameAgreesWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := drawArray(t)
		if a.Len() == 0 {
			return
		}
		for axis := range a.Rank {
			restrided := a
			restrided.Stride[axis]++
			for _, b := range []Array{a, restrided, a.Transpose(), a.Slice(axis, 0, 1), a.Select(axis, 0).Unsqueeze(axis)} {
				want := slices.Equal(a.Extents(), b.Extents()) && slices.Equal(addresses(a), addresses(b))
				require.Equal(t, want, a.Same(&b), "%+v and %+v", a, b)
			}
		}
	})
}

// Past its budget the search assumes an overlap. The parts of a large array must never get that far.
func TestPartsOfALargeArrayAreToldApart(t *testing.T) {
	layout, err := RowMajor(dtype.Float32, 400_000, 8, 32)
	require.NoError(t, err)
	x := Array{Layout: layout, Data: Pointer{Device: origin}}
	rows, pairs := x.Reshape(-1, 256), x.Reshape(-1, 2)

	for name, c := range map[string]struct {
		a, b Array
		want bool
	}{
		"column blocks":             {rows.Slice(1, 0, 100), rows.Slice(1, 100, 256), false},
		"blocks that share columns": {rows.Slice(1, 0, 101), rows.Slice(1, 100, 256), true},
		"halves of each head":       {x.Slice(2, 0, 16), x.Slice(2, 16, 32).Transpose(), false},
		"a head and other columns":  {x.Select(1, 3), rows.Slice(1, 128, 256), false},
		"even and odd":              {pairs.Select(1, 0), pairs.Select(1, 1), false},
		"even and an odd column":    {pairs.Select(1, 0), rows.Select(1, 77), false},
		"a column and the last row": {rows.Select(1, 5), rows.Select(0, 399_999), true},
	} {
		assert.Equal(t, c.want, Overlaps(&c.a, &c.b), name)
		assert.Equal(t, c.want, Overlaps(&c.b, &c.a), name)
		assert.False(t, c.b.SelfOverlaps(), name)
	}
}

type device string

func (d device) Space() string { return string(d) }
func (device) Freed() bool     { return false }

func TestDevicesDoNotShareAddresses(t *testing.T) {
	a := Array{Layout: Layout{Type: dtype.Int8}, Data: Pointer{Device: origin}, Memory: device("cuda:0")}
	b := a
	assert.True(t, Overlaps(&a, &b))
	b.Memory = device("cuda:1")
	assert.False(t, Overlaps(&a, &b))
}
