package array

import (
	"fmt"
	"slices"
)

// derive applies a change of layout, or passes on the reason why there is none.
func (a Array) derive(method string, change func(*Array) error) Array {
	if a.Err != nil {
		return a
	}
	if a.Absent() {
		return Failed(a.Type, Errorf(ErrShape, "%s of the zero View", method))
	}
	derived := a
	if err := change(&derived); err != nil {
		return Failed(a.Type, fmt.Errorf("%s of %s: %w", method, a.Shape(), err))
	}
	return derived
}

// Slice keeps the positions lo ≤ i < hi along axis.
func (a Array) Slice(axis, lo, hi int) Array {
	return a.derive("Slice", func(d *Array) error { return d.narrow(axis, lo, hi) })
}

// Cut is Slice in place.
func (a *Array) Cut(axis, lo, hi int) {
	if a.Err != nil || a.Absent() || a.narrow(axis, lo, hi) != nil {
		*a = a.Slice(axis, lo, hi)
	}
}

func (a *Array) narrow(axis, lo, hi int) error {
	axis, err := Axis(axis, a.Rank)
	if err != nil {
		return err
	}
	if lo < 0 || hi < lo || hi > a.Extent[axis] {
		return Errorf(ErrShape, "[%d, %d) is not a range within axis %d", lo, hi, axis)
	}
	a.Extent[axis] = hi - lo
	if a.Len() > 0 { // an empty array must not point past its allocation
		a.Data = a.Data.Add(lo * a.Stride[axis] * a.Type.Size())
	}
	return nil
}

// Select keeps position i along axis, and drops the axis.
func (a Array) Select(axis, i int) Array {
	return a.derive("Select", func(d *Array) error {
		if err := d.narrow(axis, i, i+1); err != nil {
			return err
		}
		axis = (axis + d.Rank) % d.Rank
		_ = slices.Delete(d.Extent[:], axis, axis+1)
		_ = slices.Delete(d.Stride[:], axis, axis+1)
		d.Rank--
		return nil
	})
}

// Unsqueeze adds an axis of extent 1, which becomes the given axis.
func (a Array) Unsqueeze(axis int) Array {
	return a.derive("Unsqueeze", func(d *Array) error {
		if d.Rank == MaxRank {
			return Errorf(ErrShape, "a view has at most %d axes", MaxRank)
		}
		axis, err := Axis(axis, d.Rank+1)
		if err != nil {
			return err
		}
		copy(d.Extent[axis+1:], a.Extent[axis:])
		copy(d.Stride[axis+1:], a.Stride[axis:])
		d.Extent[axis], d.Stride[axis] = 1, 1
		if axis < d.Rank {
			d.Stride[axis] = a.Extent[axis] * a.Stride[axis]
		}
		d.Rank++
		return nil
	})
}

// Transpose makes axes[i] the i-th axis. With no axes it reverses them.
func (a Array) Transpose(axes ...int) Array {
	return a.derive("Transpose", func(d *Array) error {
		if len(axes) != 0 && len(axes) != a.Rank {
			return Errorf(ErrShape, "%v does not name each axis once", slices.Clone(axes))
		}
		var used [MaxRank]bool
		for to := range a.Rank {
			from := -1 - to
			if len(axes) != 0 {
				from = axes[to]
			}
			from, err := Axis(from, a.Rank)
			if err != nil {
				return err
			}
			if used[from] {
				return Errorf(ErrShape, "%v does not name each axis once", slices.Clone(axes))
			}
			used[from] = true
			d.Extent[to], d.Stride[to] = a.Extent[from], a.Stride[from]
		}
		return nil
	})
}

// Reshape gives the same elements, in row-major order, other extents. One may be −1.
func (a Array) Reshape(extents ...int) Array {
	return a.derive("Reshape", func(d *Array) (err error) {
		if d.Layout, err = a.withExtents(slices.Clone(extents)); err != nil || a.IsRowMajor() {
			return err
		}
		if !d.inheritStrides(&a.Layout) {
			return Errorf(ErrShape, "strides %v cannot give %s without a copy; copy it to a row-major view first",
				slices.Clone(a.Stride[:a.Rank]), d.Shape())
		}
		return nil
	})
}

// withExtents returns the row-major layout of as many elements as l has.
func (l *Layout) withExtents(extents []int) (Layout, error) {
	if open := slices.Index(extents, -1); open >= 0 {
		extents[open] = 1
		others, err := RowMajor(l.Type, extents...)
		if extents[open] = -1; err != nil || others.Len() == 0 || l.Len()%others.Len() != 0 {
			return others, Errorf(ErrShape, "no single value for -1 makes %v hold %d elements", extents, l.Len())
		}
		extents[open] = l.Len() / others.Len()
	}
	reshaped, err := RowMajor(l.Type, extents...)
	if err == nil && reshaped.Len() != l.Len() {
		err = Errorf(ErrShape, "%v holds %d elements, not %d", extents, reshaped.Len(), l.Len())
	}
	return reshaped, err
}

// inheritStrides cuts each evenly spaced run of old's elements into axes of l.
func (l *Layout) inheritStrides(old *Layout) bool {
	from := old.Rank - 1
	run, stride := 1, 1 // the elements of the current run that have no axis yet, and their spacing
	for axis, extent := range slices.Backward(l.Extents()) {
		for ; run%extent != 0; from-- {
			switch {
			case old.Extent[from] == 1:
			case run == 1:
				run, stride = old.Extent[from], old.Stride[from]
			case old.Stride[from] == run*stride:
				run *= old.Extent[from]
			default:
				return false
			}
		}
		l.Stride[axis] = stride
		run, stride = run/extent, stride*extent
	}
	return true
}
