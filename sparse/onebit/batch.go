package onebit

import (
	"iter"

	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/internal/budget"
	"github.com/skiff/skiff/sparse/internal/chain"
)

const wordBytes = wordBits / byteBits

// batch is the part of an output that is counted at once: some bits of a run of destinations.
type batch struct {
	firstRow, rows   int
	firstWord, width int
	spareBytes       int // of the budget, beside the tally
}

// batches covers an output of outBytes with parts whose tallies take three quarters of the budget at most.
// The temporaries of one part are released before the next.
func batches(c *chain.Chain, msg Message, g *sparse.Graph, outBytes int) iter.Seq[batch] {
	return func(yield func(batch) bool) {
		if limitDegrees(c, g); c.Failed() {
			return
		}
		quarter := budget.Bytes(g.NumEdges(), outBytes, msg.largestOperand()) / 4

		// Any run of destinations may hold all the edges, so their pieces bound the width. The rest goes to rows.
		hubPieces, numWords := g.NumEdges()/pieceEdges, max(WordsFor(msg.width), 1)
		words := budget.Share(numWords, min(2*quarter/(hubPieces+1)/counterBytes, quarter/outcomeBytes))
		pieceBytes := words*counterBytes + indexBytes
		rows := budget.Share(g.NumDst(), 3*quarter/pieceBytes-hubPieces)

		for word := 0; word < numWords; word += words {
			for row := 0; row < g.NumDst(); row += rows {
				b := batch{row, min(rows, g.NumDst()-row), word, min(words*wordBits, msg.width-word*wordBits), quarter}
				if !yield(b) || c.Failed() {
					return
				}
				c.Release()
			}
		}
	}
}

// largestOperand is the size in bytes of the largest matrix that m reads.
func (m Message) largestOperand() (bytes int) {
	m.words(func(v mdspan.View[uint64]) mdspan.View[uint64] {
		bytes = max(bytes, v.Len()*wordBytes)
		return v
	})
	return bytes
}

// words returns the batch's part of each packed row of v. A single word stretches.
func (b batch) words(v mdspan.View[uint64]) mdspan.View[uint64] {
	if v.Extent(1) > 1 {
		return v.Slice(1, b.firstWord, b.firstWord+WordsFor(b.width))
	}
	return v
}

// rowsOf returns the rows of an output that belong to the batch.
func rowsOf[T mdspan.Number](out mdspan.View[T], b batch) mdspan.View[T] {
	return out.Slice(0, b.firstRow, b.firstRow+b.rows)
}
