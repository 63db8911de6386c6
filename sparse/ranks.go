package sparse

import (
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// A ranked layout numbers the sources by falling use. In a copy of their rows in that order, the popular ones lie side by side.
const (
	// A graph is skewed if the most used 1/popularPart of its sources have 1/popularShare of its edges. In any other,
	// the order of the ids may be what keeps the rows in the cache, as in a mesh.
	popularPart, popularShare = 16, 3
	// Destinations change places within a window, so that the result and edge values are still met almost in order.
	sortedWindow = 4096
	// From longDegree on, the end of a segment costs little beside its edges.
	longDegree = 255
)

// rank makes the neighbors the ranks of some sources.
func (m *laying) rank(popular, sources mdspan.View[int32]) {
	c, numSrc := m.Chain, m.g.NumSrc()
	ranks := chain.Place(c, chain.New[int32](c, numSrc), chain.Below(popular, numSrc), chain.Positions[int32](numSrc))
	chain.Assign(c, indexView(m.neighbors), expr.Gather(ranks, chain.Below(sources, numSrc)))
	c.Fail(m.b.keepTogether([]int{numSrc}, &m.sources))
	chain.Assign(c, indexView(m.sources), expr.Of(popular))
}

// rankIfSkewed makes a layout of one pass. Unless it is sorted, it shares the graph's own offsets and ids.
func (m *laying) rankIfSkewed(sorted bool) {
	numSrc, numEdges := m.g.NumSrc(), m.g.NumEdges()
	popular := m.mostUsed(numSrc)
	first := chain.Below(popular.Slice(0, 0, numSrc/popularPart), numSrc)
	if int(chain.Total(m.Chain, expr.Gather(m.uses, first), expr.Sum)) < numEdges/popularShare {
		return
	}
	if sorted {
		m.sortByDegree()
		m.rank(popular, indexView(m.neighbors))
		return
	}
	m.offsets, m.ids = m.in.offsets, m.in.ids
	m.Fail(m.b.keepTogether([]int{numEdges}, &m.neighbors))
	m.rank(popular, indexView(m.in.neighbors))
}

// sortByDegree puts segments of one length in a row, so that the processor foresees where each ends. The rows are their destinations.
func (m *laying) sortByDegree() {
	c, numDst, numEdges := m.Chain, m.g.NumDst(), m.g.NumEdges()
	degrees := expr.Cast[int32](m.g.InDegrees())
	window := chain.Positions[int32](numDst).Div(number(sortedWindow))
	_, order := chain.Sort[int32](c, window.Scale(longDegree+1).Add(degrees.Min(number(longDegree))), numDst)
	rows := chain.Below(order, numDst)
	runs := chain.NewRuns(c, expr.Take(degrees, 0, rows), numDst)
	c.Fail(m.b.keepTogether([]int{numDst + 1, numEdges, numEdges, numDst}, &m.offsets, &m.neighbors, &m.ids, &m.rows))
	chain.Assign(c, indexView(m.offsets), expr.Of(runs.Offsets))
	chain.Assign(c, indexView(m.rows), rows)
	chain.Assign(c, indexView(m.ids), runs.From(c, expr.Gather(indexView(m.in.offsets), rows)))
	m.follow()
}
