package array

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/skiff/skiff/internal/core/dtype"
)

// MaxRank is the greatest number of axes.
const MaxRank = 6

// MaxLen bounds the number of elements, so that a size in bytes cannot overflow.
const MaxLen = math.MaxInt / 16

// Layout places elements in memory. Strides count elements.
type Layout struct {
	Type   dtype.Type
	Rank   int
	Extent [MaxRank]int
	Stride [MaxRank]int
}

// RowMajor returns the dense layout whose last axis is contiguous.
func RowMajor(t dtype.Type, extents ...int) (l Layout, err error) {
	if err := l.SetRowMajor(t, extents); err != nil {
		return Layout{}, err
	}
	return l, nil
}

// SetRowMajor is RowMajor into a zero Layout. Views are often made for one call, and copying one is a good part of that.
func (l *Layout) SetRowMajor(t dtype.Type, extents []int) error {
	if len(extents) > MaxRank {
		return Errorf(ErrShape, "rank %d is more than the limit of %d", len(extents), MaxRank)
	}
	l.Type, l.Rank = t, len(extents)
	stride := 1
	for axis, extent := range slices.Backward(extents) {
		if extent < 0 {
			return Errorf(ErrShape, "extents %v hold a negative number", slices.Clone(extents))
		}
		l.Extent[axis], l.Stride[axis] = extent, stride
		var fits bool
		if stride, fits = Product(stride, max(extent, 1)); !fits {
			return Errorf(ErrShape, "extents %v hold more elements than can be addressed", slices.Clone(extents))
		}
	}
	return nil
}

// Product multiplies two counts, and reports whether the result is within MaxLen.
func Product(a, b int) (product int, fits bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high != 0 || low > MaxLen {
		return MaxLen, false
	}
	return int(low), true
}

// Strided returns a layout with the given strides.
func Strided(t dtype.Type, extents, strides []int) (Layout, error) {
	l, err := RowMajor(t, extents...)
	if err != nil {
		return l, err
	}
	if len(strides) != len(extents) {
		return l, Errorf(ErrShape, "extents %v and strides %v differ in length", extents, strides)
	}
	copy(l.Stride[:], strides)
	reach := 0
	for axis, stride := range strides {
		step, fits := Product(max(stride, -stride), max(extents[axis]-1, 0))
		if reach += step; !fits || reach > MaxLen {
			return l, Errorf(ErrShape, "extents %v with strides %v reach further than can be addressed", extents, strides)
		}
	}
	return l, nil
}

// Extents returns the extents of the axes in use. The slice aliases l.
func (l *Layout) Extents() []int { return l.Extent[:l.Rank] }

// Len is the number of elements.
func (l *Layout) Len() int {
	n := 1
	for _, extent := range l.Extents() {
		n *= extent
	}
	return n
}

// Span returns the lowest and highest offsets of an element, or 0 and −1 if there is none.
func (l *Layout) Span() (low, high int) {
	for axis, extent := range l.Extents() {
		if extent == 0 {
			return 0, -1
		}
		reach := (extent - 1) * l.Stride[axis]
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	return low, high
}

// IsRowMajor reports whether the elements lie side by side in row-major order.
func (l *Layout) IsRowMajor() bool {
	stride := 1
	for axis, extent := range slices.Backward(l.Extents()) {
		if extent > 1 && l.Stride[axis] != stride {
			return l.Len() == 0
		}
		stride *= extent
	}
	return true
}

// Shape prints the extents, as in "[2708 8]".
func (l Layout) Shape() string { return fmt.Sprint(l.Extents()) }

// Axis resolves an axis that may count from the end.
func Axis(axis, rank int) (int, error) {
	if axis < -rank || axis >= rank {
		return 0, Errorf(ErrShape, "axis %d does not exist at rank %d", axis, rank)
	}
	if axis < 0 {
		axis += rank
	}
	return axis, nil
}
