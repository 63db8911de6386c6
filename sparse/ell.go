package sparse

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// FromELL makes the graph in which destination v has an edge from each of table[v, :counts[v]], as a sampler
// with a fixed fan-out gives them. The slots past a count may hold anything.
//
// table is [destinations, fan-out]. The slots in use, row by row, are the positions of [FromCSC], whose options
// apply. A count past the fan-out is ErrIndex, and so is a source out of range, at its row-major position.
func FromELL[I constraints.Integer](res *resources.Handle, table, counts mdspan.View[I], numSrc int, opts ...GraphOption) (g *Graph, err error) {
	c := chain.Begin(res)
	c.Fail(cmp.Or(array.At(&table).Check("table"), array.At(&counts).CheckIndices("counts"), checkCount("numSrc", numSrc)))
	if table.Rank() != 2 || table.Extent(0) != counts.Len() {
		c.Refuse("table is %v but counts is %v; it must be a matrix with a row for each count", table.Extents(), counts.Extents())
	}
	numDst, fanOut := counts.Len(), array.At(&table).Extent[1]
	counts = chain.Admit(c, "count", counts, fanOut+1)
	used := expr.Iota(1, fanOut).Less(expr.Cast[int64](expr.Col(counts)))
	slots := chain.Store(c, expr.Where(used, expr.Of(chain.Resident(c, table)), expr.Const[I](0)), numDst, fanOut).Reshape(table.Len())
	positions, numEdges := chain.Find[int64](c, used, table.Len())
	if numEdges > 0 { // without any, there may be no source 0
		chain.Admit(c, "source", slots, numSrc)
	}
	offsets := chain.Sums(c, expr.Cast[int64](expr.Of(counts)), numDst)
	sources := chain.Store(c, expr.Gather(slots, chain.Below(positions, table.Len())), numEdges)
	if !c.Failed() {
		g, err = fromCSC(c.Handle(), array.From(offsets), array.From(sources), numSrc, collect(opts))
		c.Fail(err)
	}
	return g, c.End("sparse.FromELL")
}
