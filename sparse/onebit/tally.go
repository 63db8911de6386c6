package onebit

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// Bits are counted in the bytes of a word, eight counters to an addition. A byte overflows after 255, so the edges
// into each destination are cut into pieces of at most that many, and the pieces are added in wider counters.
const (
	byteBits   = 8
	pieceEdges = 1<<byteBits - 1
	everyByte  = 0x0101010101010101

	counterBytes = byteBits * wordBytes // for each word of a piece
	indexBytes   = 5 * wordBytes        // for each piece: its owner and start, and its owner's first edge, first piece and bias
)

// tally is the counts of the pieces of a batch, whose destinations it numbers from 0.
type tally struct {
	// counters is [pieces, words, 8]. Byte j of counters[p,w,s] counts bit 8j+s of word w.
	counters mdspan.View[uint64]
	// The first edge and the first piece of each destination, and the ends of the last.
	firstEdge, firstPiece mdspan.View[int64]
}

func tallyOf(c *chain.Chain, msg Message, g *sparse.Graph, b batch) (t tally) {
	words := msg.words(func(v mdspan.View[uint64]) mdspan.View[uint64] { return b.words(v).Unsqueeze(2) })
	ones := expr.And(expr.ShiftRight(words, expr.Cast[uint64](expr.Index(2))), literal[uint64](everyByte))
	rows, offsets := sparse.ByDestination(ones, g)
	numDst, numEdges, whole := b.rows, int64(g.NumEdges()), b.rows == g.NumDst()
	if !whole {
		offsets = expr.Take(offsets, 0, expr.Iota(0, numDst+1).AddConst(int64(b.firstRow)))
	}
	t.firstEdge = chain.Store(c, offsets, numDst+1)
	before := expr.Of(t.firstEdge).Sub(expr.Of(t.firstEdge.Slice(0, 0, 1)))
	if !whole {
		numEdges = chain.Total(c, before, expr.Max)
	}

	// Destination v starts at piece v + ⌊edges before it/255⌋, which leaves room for its pieces and needs no prefix sum.
	numPieces := numDst + int(numEdges)/pieceEdges
	t.firstPiece = chain.Store(c, expr.Index(0).Add(before.Div(literal[int64](pieceEdges))), numDst+1)
	t.counters = chain.New[uint64](c, numPieces, WordsFor(b.width), byteBits)
	owners, starts := chain.New[int64](c, numPieces), chain.New[int64](c, numPieces+1)
	if !c.Failed() {
		c.Fail(indices.SegmentIDs(c.Handle(), array.From(owners), array.From(t.firstPiece)))
	}
	owner := chain.Below(owners, numDst)
	of := func(v mdspan.View[int64], first int) expr.Expr[int64] {
		return expr.Gather(v.Slice(0, first, first+numDst), owner)
	}
	end := expr.Index(0).AddConst(1).Sub(of(t.firstPiece, 0)).Scale(pieceEdges).Add(of(t.firstEdge, 0)).Min(of(t.firstEdge, 1))
	chain.Assign(c, starts.Slice(0, 0, 1), expr.Of(t.firstEdge.Slice(0, 0, 1)))
	chain.Assign(c, starts.Slice(0, 1, numPieces+1), end)

	if n := ir.From(rows); n.Uses.Has(ir.Segment) { // which is now a piece, where the message means a destination
		chain.Assign(c, owners, expr.Of(owners).AddConst(int64(b.firstRow)))
		destination := ir.Bindings{ir.Segment: ir.NewTake(ir.Leaf(array.From(owners), g.NumDst()), 0, ir.From(expr.Segment()))}
		rows = ir.As[expr.Expr[uint64]](ir.NewRows(n, 0, g.NumEdges(), indices.Positions(g.NumEdges()), &destination))
	}
	var sound linalg.Option
	if whole {
		sound = plan.SoundOffsets
	}
	c.Do(func() error { return linalg.ReduceSegments(c.Res, t.counters, rows, starts, expr.Sum, sound) })
	return t
}

// limitDegrees refuses a graph whose counts could overflow.
func limitDegrees(c *chain.Chain, g *sparse.Graph) {
	if c.Failed() || g.NumEdges() <= maxCount {
		return
	}
	if most := chain.Total(c, g.InDegrees(), expr.Max); most > maxCount {
		c.Refuse("a destination has %d edges, and counts end at %d", most, maxCount)
	}
}

// degrees is the number of edges into each destination, for a loop of rank 4.
func (t *tally) degrees(numDst int) expr.Expr[int64] {
	from := func(v int) expr.Expr[int64] {
		return expr.Of(t.firstEdge.Slice(0, v, v+numDst).Reshape(numDst, 1, 1, 1))
	}
	return from(1).Sub(from(0))
}

// counted writes final of each count and the degree.
func counted[T mdspan.Number](operator string, res *resources.Handle, out mdspan.View[T], msg Message, g *sparse.Graph, final func(count, degree expr.Expr[T]) expr.Expr[T]) error {
	c := chain.Begin(res)
	words := expectMessage(c, msg, g)
	expect(c, "out", out, "destinations, bits", g.NumDst(), msg.width)
	separate(c, "out", out, ir.From(words))
	for part := range batches(c, msg, g, out.Len()*dtype.Of[T]().Size()) {
		t, first := tallyOf(c, msg, g, part), part.firstWord*wordBits
		if c.Failed() {
			break
		}
		degrees := expr.Cast[T](t.degrees(part.rows))
		finish := linalg.Final(func(count expr.Expr[T]) expr.Expr[T] { return final(count, degrees) })
		for _, b := range blocksOf(rowsOf(out, part).Slice(1, first, first+part.width), byteBits) {
			counters := expr.Of(b.words(t.counters).Slice(3, 0, b.Extent(3)))
			count := expr.Cast[int32](expr.And(b.group(counters, byteBits), literal[uint32](pieceEdges)))
			c.Do(func() error {
				return linalg.ReduceSegments(res, b.View, expr.Cast[T](count), t.firstPiece, expr.Sum, finish, plan.SoundOffsets)
			})
		}
	}
	return c.End(operator)
}
