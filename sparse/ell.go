package sparse

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/compose/transfer"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// FromELL makes the graph in which destination v has an edge from each of table[v, :counts[v]], as a sampler
// with a fixed fan-out gives them. The slots past a count may hold anything.
//
// table is [destinations, fan-out]. The slots in use, row by row, are the positions of [FromCSC], whose options
// apply. A count past the fan-out is ErrIndex, and so is a source out of range, at its row-major position.
func FromELL[I constraints.Integer](res *resources.Handle, table, counts mdspan.View[I], numSrc int, opts ...GraphOption) (*Graph, error) {
	g, err := fromELL((*engine.Handle)(res), array.From(table), array.From(counts), numSrc, collect(opts))
	return g, array.Named("sparse.FromELL", err)
}

func fromELL(h *engine.Handle, table, counts array.Array, numSrc int, o *graphOptions) (*Graph, error) {
	if err := cmp.Or(h.Check(), table.Check("table"), counts.CheckIndices("counts"), checkCount("numSrc", numSrc)); err != nil {
		return nil, err
	}
	if table.Rank != 2 || table.Extent[0] != counts.Len() {
		return nil, array.Errorf(array.ErrShape, "table is %s but counts is %s; it must be a matrix with a row for each count", table.Shape(), counts.Shape())
	}
	b := &builder{Scratch: engine.Scratch{Handle: h}}
	defer b.Release()
	numDst, fanOut, numSlots := table.Extent[0], table.Extent[1], table.Len()
	counts, err := b.admit("count", counts, fanOut+1)
	if err != nil {
		return nil, err
	}

	// Grouping the slots by row, with the unused ones under one more key, packs them.
	t := indices.Type(max(numSlots, numDst+1))
	slots, rows, offsets, order := b.New(table.Type, numSlots), b.New(t, numSlots), b.New(t, numDst+2), b.New(t, numSlots)
	used := ir.Apply(ir.Less, ir.NewIndex(1, fanOut), indices.Wide(ir.Leaf(counts.Unsqueeze(1), 0)))
	row := ir.Apply(ir.Where, used, indices.Positions(numDst), indices.Number(numDst))
	if err := cmp.Or(transfer.Copy(h, slots.Reshape(numDst, fanOut), table), indices.Assign(h, rows.Reshape(numDst, fanOut), row)); err != nil {
		return nil, err
	}
	inUse := ir.Apply(ir.Less, indices.Wide(ir.Leaf(rows, 0)), indices.Number(numDst))
	source := ir.Apply(ir.Where, inUse, indices.InRange("source", ir.Leaf(slots, 0), numSrc), ir.Int(table.Type, 0))
	if err := cmp.Or(b.verdict(plan.Check(h, source)), indices.Group(h, offsets, order, rows)); err != nil {
		return nil, err
	}
	numEdges, err := indices.Total(h, ir.Leaf(offsets.Select(0, numDst), 0), ir.Sum)
	if err != nil {
		return nil, err
	}
	src := b.New(table.Type, int(numEdges))
	if err := indices.Assign(h, src, ir.NewTake(ir.Leaf(slots, 0), 0, ir.Leaf(order.Slice(0, 0, int(numEdges)), numSlots))); err != nil {
		return nil, err
	}
	return fromCSC(h, offsets.Slice(0, 0, numDst+1), src, numSrc, o)
}
