package conformance

import (
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// Layout is a way of placing an array in memory.
type Layout string

// The layouts that every back end takes.
const (
	RowMajor    Layout = "row-major"
	ColMajor    Layout = "column-major"
	Sliced      Layout = "sliced"        // a block inside a larger row-major array
	Strided     Layout = "strided"       // every second element
	OffsetByOne Layout = "offset by one" // row-major, one element past an aligned address
)

// The layouts that exist in host memory only.
const (
	Reversed       Layout = "negative strides"
	AfterGuard     Layout = "after a guard page"  // row-major; the byte before it is unreadable
	BeforeGuard    Layout = "before a guard page" // row-major; the byte after it is unreadable
	ColBeforeGuard Layout = "column-major before a guard page"
)

var hostLayouts = []Layout{Reversed, AfterGuard, BeforeGuard, ColBeforeGuard}

// Layouts returns every layout that res takes.
func Layouts(res *resources.Handle) []Layout {
	all := []Layout{RowMajor, ColMajor, Sliced, Strided, OffsetByOne}
	if OnHost(res) {
		all = append(all, hostLayouts...)
	}
	return all
}

// EdgeLayouts returns the dense layouts in which an access just outside an array is noticed.
func EdgeLayouts(res *resources.Handle) []Layout {
	if OnHost(res) {
		return []Layout{AfterGuard, BeforeGuard, ColBeforeGuard}
	}
	return []Layout{RowMajor, OffsetByOne, ColMajor}
}

// Sentinel fills fresh outputs and the gaps between an array's elements. It fits every type.
const Sentinel = 113

// Upload returns a row-major copy of a on res.
func Upload[E mdspan.Number](t T, res *resources.Handle, a Array[E]) mdspan.View[E] {
	t.Helper()
	v := resources.Upload(res, mdspan.Of(a.Data).Reshape(a.Extents...))
	require.NoError(t, v.Err())
	return v
}

// Place returns a copy of a on res in the given layout. The test fails at its end if a gap in the layout was written.
func Place[E mdspan.Number](t T, res *resources.Handle, layout Layout, a Array[E]) mdspan.View[E] {
	t.Helper()
	if layout == RowMajor || len(a.Data) == 0 || len(a.Extents) == 0 {
		return Upload(t, res, a)
	}
	slots := slotsOf(layout, a.Extents)
	storage := newStorage[E](t, layout, Count(storageExtents(layout, a.Extents)))
	for i, slot := range slots {
		storage[slot] = a.Data[i]
	}
	if slices.Contains(hostLayouts, layout) {
		return carveHost(storage, layout, a.Extents)
	}
	whole := Upload(t, res, Vector(storage...))
	t.Cleanup(func() {
		after := Read(t, res, whole)
		for _, slot := range slots {
			after[slot] = Sentinel
		}
		stray := slices.IndexFunc(after, func(v E) bool { return v != Sentinel })
		require.Equal(t, -1, stray, "a gap of a %s array with extents %v was written", layout, a.Extents)
	})
	return carve(whole, layout, a.Extents)
}

// Output returns an array on res that is full of Sentinel, so that an element left unwritten shows.
func Output[E mdspan.Number](t T, res *resources.Handle, layout Layout, extents ...int) mdspan.View[E] {
	t.Helper()
	return Place(t, res, layout, Filled[E](Sentinel, extents...))
}

// Read waits for res and returns the elements of v in row-major order.
func Read[E mdspan.Number](t T, res *resources.Handle, v mdspan.View[E]) []E {
	t.Helper()
	data, err := resources.Download(res, v)
	require.NoError(t, err)
	return data
}

func newStorage[E mdspan.Number](t T, layout Layout, n int) []E {
	var storage []E
	switch layout {
	case AfterGuard, BeforeGuard, ColBeforeGuard:
		storage = guarded[E](t, n, layout != AfterGuard)
	default:
		storage = make([]E, n)
	}
	for i := range storage {
		storage[i] = Sentinel
	}
	return storage
}

// slotsOf returns where each element of an array lies in its storage.
func slotsOf(layout Layout, extents []int) []int {
	numbered := make([]int, Count(storageExtents(layout, extents)))
	for i := range numbered {
		numbered[i] = i
	}
	v := carveHost(numbered, layout, extents)
	origin, strides := v.At(make([]int, len(extents))...), v.Strides()
	return Tabulate(extents, func(index []int) int {
		slot := origin
		for axis, i := range index {
			slot += i * strides[axis]
		}
		return slot
	}).Data
}

// storageExtents returns the extents of the row-major array that carve cuts a layout from.
func storageExtents(layout Layout, extents []int) []int {
	outer := slices.Clone(extents)
	switch layout {
	case ColMajor, ColBeforeGuard:
		slices.Reverse(outer)
	case Sliced:
		for axis := range outer {
			outer[axis] += 3
		}
	case Strided:
		outer = append(outer, 2)
	case OffsetByOne:
		outer = []int{Count(extents) + 2}
	}
	return outer
}

func carve[E mdspan.Number](storage mdspan.View[E], layout Layout, extents []int) mdspan.View[E] {
	v := storage.Reshape(storageExtents(layout, extents)...)
	switch layout {
	case ColMajor, ColBeforeGuard:
		v = v.Transpose()
	case Sliced:
		for axis, extent := range extents {
			v = v.Slice(axis, 1, 1+extent)
		}
	case Strided:
		v = v.Select(len(extents), 0)
	case OffsetByOne:
		v = v.Slice(0, 1, 1+Count(extents)).Reshape(extents...)
	}
	return v
}

// carveHost is carve with the one layout that no slice or transpose gives.
func carveHost[E mdspan.Number](storage []E, layout Layout, extents []int) mdspan.View[E] {
	if layout != Reversed {
		return carve(mdspan.Of(storage), layout, extents)
	}
	strides := make([]int, len(extents))
	for axis := range strides {
		strides[axis] = -Count(extents[axis+1:])
	}
	return mdspan.Strided(storage, extents, strides)
}
