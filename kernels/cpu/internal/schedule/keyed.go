package schedule

import (
	"unsafe"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/memory"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// A reduction by key adds each row to a table of partial results: the points of a cell, which holds every key.
const (
	// keyedPoints is the size of a table that stays in the first-level cache.
	keyedPoints = 4096
	// rowsPerKey in a piece repays the clearing of its table and the reading of it.
	rowsPerKey = 128
)

// keyedStage returns a map that adds each row to its place in the table. The rows take the place of the keys
// among the loops, and are never along the lanes, so they are added in order.
func keyedStage(b *kernel.Builder, n *nest.Nest, point *kernel.Node) stage {
	r := n.Reduction
	d, sum := kernel.Var(r.Keys.Dim), r.Accumulators[0]
	address := b.Substitute(point, d, r.Keys.Key)
	value := b.Combine(sum.Combine, b.Load(sum.Term.Type, partialOut(0), address), sum.Term)
	k := (&kernel.Kernel{Dims: n.Dims, Stores: []kernel.Store{{Address: address, Value: value}}}).
		Rewrite(func(root *kernel.Node) *kernel.Node { return b.Substitute(root, kernel.Row, b.Var(dtype.Int64, d)) })
	k.Dims[d] = kernel.Dim{Extent: r.Length, InOrder: true}
	derived := nest.Nest{Kernel: k, Lane: n.Lane, Class: n.Class, Heads: n.Heads}
	if d == n.Lane { // each term goes elsewhere, so there are no vectors
		derived = nest.Nest{Kernel: k, Lane: n.Lane, Scalar: true}
	}
	s := stageOf(n, derived, []int{partialOut(0)})
	s.loops[d] = overRows
	return s
}

// assumeCachedTable spares a keyedStage from prefetching its table, which a large second-level cache holds.
func (s *stage) assumeCachedTable() {
	kernel.Walk(func(n *kernel.Node) {
		if n.Op == ir.Load {
			s.Operands[n.Bits].Local = true
		}
	}, s.Stores[0].Address)
}

// abreast reports whether each key has a fixed number of sums, as with the rows of device.Traits.Abreast.
func abreast(n *nest.Nest) bool {
	last := len(n.Dims) - 1
	return n.Reduction.Keys != nil && n.Reduction.Keys.Dim < last && n.Dims[last].Extent.Op == ir.Literal
}

// tableStage returns a map from one table to the output. With rows abreast that is a good part of the work,
// and setting up a fold of one piece would be most of it.
func tableStage(n *nest.Nest) stage {
	var b kernel.Builder
	sum := b.Load(n.Reduction.Accumulators[0].Identity.Type, partialsIn(0), packedPoint(&b, n))
	k := (&kernel.Kernel{Dims: n.Dims, When: n.When, Stores: n.Stores}).
		Rewrite(func(root *kernel.Node) *kernel.Node { return b.Substitute(root, kernel.Acc, sum) })
	return stageOf(n, nest.Nest{Kernel: k, Lane: n.Lane, Class: n.Class, Heads: n.Heads}, upTo(len(n.Stores)))
}

// runKeyed chooses the cells, the pieces and the rows of one call.
func (l *launch) runKeyed() {
	extents, table := l.extents[:len(l.Dims)], 1
	for _, extent := range extents[l.keys.Dim:] {
		table *= extent
	}
	numKeys := extents[l.keys.Dim]
	l.cells.cut(extents, 1, table, max(table, keyedPoints))
	l.perRow /= float64(numKeys) // a row reaches one key
	l.rowsPerCall = max(int(maxTaskWork/(l.perRow*float64(l.cells.points))), 1)
	if l.chunk = max(rowsPerKey*numKeys, l.rowsPerCall); l.length > l.chunk {
		l.addLong(0, interval{0, l.length})
		l.runWave()
		return
	}
	l.share(l.cells.count, l.of(l.length)*float64(l.points), (*runner).reduceKeyedCell)
}

// addByKey writes the table of some rows to out.
func (r *runner) addByKey(out unsafe.Pointer, rows interval) {
	clear(unsafe.Slice((*byte)(out), r.pieceBytes()))
	for i := range ceilDiv(rows.len(), r.rowsPerCall) {
		r.call(&r.partial, rows.part(i, r.rowsPerCall), out, nil)
	}
}

// reduceKeyedCell reduces a cell whose rows are one piece.
func (r *runner) reduceKeyedCell(cell int) {
	r.cells.locate(&r.box, cell)
	table := memory.Borrow(r.pieceBytes())
	r.addByKey(table, interval{0, r.length})
	r.call(r.fromTable, interval{0, 1}, nil, table)
	memory.Return(table, r.pieceBytes())
}
