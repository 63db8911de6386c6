package onebit

import (
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/sparse/internal/budget"
	"github.com/skiff/skiff/sparse/internal/chain"
)

const (
	bytesInHalf = halfBits / byteBits
	bothHalves  = 1<<halfBits | 1
	topOfHalf   = 1 << (halfBits - 1)

	outcomeBytes = bytesInHalf * counterBytes // the wide counters of a word

	// The wide counters are read straight after they are written, so few are kept at once. No benchmark chose this.
	maxOutcomeBytes = 4 << 20
)

// majority adds the pieces in counters of 32 bits, two to a word. A bias of 2³¹ less the votes that are needed
// carries into the top bit of each counter that has them. That bit then moves to its place in the word.
func majority(c *chain.Chain, out Matrix, t tally, tieWins bool, spareBytes int) {
	numDst, words := out.Rows(), WordsFor(out.width)
	against := t.degrees(numDst)
	if tieWins {
		against = against.AddConst(-1).Max(literal[int64](0))
	}
	needed := expr.ShiftRight(expr.Cast[uint64](against), literal[uint64](1)).AddConst(1)
	bias := chain.Store(c, literal[uint64](topOfHalf).Sub(needed).Scale(bothHalves), numDst, 1, 1, 1)

	// Most destinations have one piece, and then reading these distances is faster than computing them.
	places := chain.Store(c, expr.Cast[uint64](expr.Offset()), 1, 1, bytesInHalf, byteBits)
	fromTop := chain.Store(c, literal[uint64](halfBits-1).Sub(expr.Of(places)), 1, 1, bytesInHalf, byteBits)
	shifted := expr.ShiftRight(expr.Of(t.counters.Unsqueeze(2)), expr.Of(places.Slice(3, 0, 1)))
	counts := expr.And(shifted, literal[uint64](pieceEdges*bothHalves))

	run := budget.Share(numDst, min(spareBytes, maxOutcomeBytes)/outcomeBytes/max(words, 1))
	outcomes, clearPadding := chain.New[uint64](c, run, words, bytesInHalf, byteBits), clearingPadding(out.width)
	for first := 0; first < numDst && !c.Failed(); first += run {
		end := min(first+run, numDst)
		decide := linalg.Final(func(count expr.Expr[uint64]) expr.Expr[uint64] {
			biased := count.Add(expr.Of(bias.Slice(0, first, end)))
			return expr.ShiftRight(expr.And(biased, literal[uint64](topOfHalf*bothHalves)), expr.Of(fromTop))
		})
		decided := outcomes.Slice(0, 0, end-first)
		c.Do(func() error {
			return linalg.ReduceSegments(c.Res, decided, counts, t.firstPiece.Slice(0, first, end+1), expr.Sum, decide)
		})
		pairs := expr.Of(decided.Reshape(end-first, words, bytesInHalf*byteBits))
		c.Do(func() error {
			return linalg.Reduce(c.Res, out.words.Slice(0, first, end), pairs, linalg.PerRow, expr.Sum, clearPadding)
		})
	}
}
