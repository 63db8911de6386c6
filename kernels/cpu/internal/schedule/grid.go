package schedule

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
)

// interval runs from first up to end, which it does not include.
type interval struct{ first, end int }

func (i interval) len() int { return i.end - i.first }

// part returns the n-th of the intervals of a given length that make up i. The last may be shorter.
func (i interval) part(n, length int) interval {
	return interval{i.first + n*length, min(i.first+(n+1)*length, i.end)}
}

// box is an interval of each parallel loop.
type box [kernel.Row]interval

// grid cuts the parallel loops into equal cells, which it numbers in the order of the loops.
type grid struct {
	axes   []axis
	room   [kernel.Row]axis
	count  int // of cells
	points int // in a cell that no edge cuts short
}

type axis struct {
	extent, step, cells int
	stride              int // between points, when those of a cell are packed together
}

// transposedLanes is how many lines a cell reads across, so that they stay in the first-level cache.
const transposedLanes = 128

// cut makes cells that are each a task, or with a long reduction a task for each piece of it.
func (l *launch) cut(work float64) {
	l.cutInto(l.taskWork(work) / l.of(min(l.length, l.chunk)))
}

// cutInto makes cells of about so many points. The loop over segments is left to the stretches.
func (l *launch) cutInto(points float64) {
	extents, last := l.extents, len(l.Dims)-1
	tile, widest := l.tile, extents[last]
	switch {
	case l.sharesRow:
		tile = extents[last]
	case l.Lane == kernel.Row || l.Scalar:
		tile = 1
	case l.transposes:
		widest = transposedLanes
	}
	if l.segments != nil {
		extents[l.segments.Dim] = 1
	}
	l.cells.cut(extents[:last+1], tile, widest, inWholeRows(int(points)+1, extents[:last+1]))
}

// inWholeRows rounds some points up to whole runs of the inner loops. A grid would round them down, and make one cell more.
func inWholeRows(points int, extents []int) int {
	row := 1
	for _, extent := range slices.Backward(extents) {
		if row*extent > points {
			break
		}
		row *= max(extent, 1)
	}
	return ceilDiv(points, row) * row
}

// cut makes cells of about the given number of points. It keeps inner loops whole as long as
// it can, and cuts the last one only at multiples of tile, into steps of about widest at most.
func (g *grid) cut(extents []int, tile, widest, points int) {
	g.axes, g.count, g.points = g.room[:len(extents)], 1, 1
	for d, extent := range slices.Backward(extents) {
		even := ceilDiv(extent, ceilDiv(extent, max(min(points/g.points, widest), 1)))
		step := min(ceilDiv(even, tile)*tile, extent)
		g.axes[d] = axis{extent: extent, step: step, cells: ceilDiv(extent, step), stride: g.points}
		g.count, g.points, tile, widest = g.count*g.axes[d].cells, g.points*step, 1, points
	}
}

// locate sets b to a cell.
func (g *grid) locate(b *box, cell int) {
	for d, a := range slices.Backward(g.axes) {
		n := 0
		if a.cells > 1 {
			cell, n = cell/a.cells, cell%a.cells
		}
		b[d] = interval{0, a.extent}.part(n, a.step)
	}
}

// origin is where the point 0 would lie, if the packed points of b began at 0.
func (g *grid) origin(b *box) (offset int) {
	for d, a := range g.axes {
		offset -= b[d].first * a.stride
	}
	return offset
}
