//go:build race

package array

import (
	"cmp"
	"runtime"
	"slices"
	"unsafe"
)

// Racing says that this build has the race detector.
const Racing = true

// ReportAccess tells the race detector, which cannot see into generated code, that the elements of l are read or written.
func (l *Layout) ReportAccess(data unsafe.Pointer, written bool) {
	report, bytes := runtime.RaceReadRange, l.Type.Size()
	if written {
		report = runtime.RaceWriteRange
	}
	eachRun(l, func(first, length int) { report(unsafe.Add(data, first*bytes), length*bytes) })
}

// eachRun visits the runs of adjacent elements in a layout. The gaps between them may belong to
// another view, such as the next block of columns.
func eachRun(l *Layout, visit func(first, length int)) {
	if l.Len() == 0 {
		return
	}
	type step struct{ stride, count int }
	var steps []step
	for axis, extent := range l.Extents() {
		steps = append(steps, step{max(l.Stride[axis], -l.Stride[axis]), extent})
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.stride, b.stride) })
	length := 1
	for ; len(steps) > 0 && steps[0].stride <= length; steps = steps[1:] {
		length += steps[0].stride * (steps[0].count - 1)
	}
	var walk func(first int, steps []step)
	walk = func(first int, steps []step) {
		if len(steps) == 0 {
			visit(first, length)
			return
		}
		outer := len(steps) - 1
		for i := range steps[outer].count {
			walk(first+i*steps[outer].stride, steps[:outer])
		}
	}
	low, _ := l.Span()
	walk(low, steps)
}
