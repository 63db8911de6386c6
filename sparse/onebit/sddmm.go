package onebit

import (
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// SDDMM stores the message of each edge: out[e,k] = msg[e,k].
//
// out has a row for each edge, by edge id, and the width of msg. msg may read out itself through [Edge].
func SDDMM(res *resources.Handle, out Matrix, msg Message, g *sparse.Graph) error {
	c := chain.Begin(res)
	words := expectMessage(c, msg, g)
	expectBits(c, out, g.NumEdges(), "edges", msg.width)
	c.Do(func() error { return sparse.SDDMM(res, out.words, unpadded(words, 1, msg.width), g) })
	return c.End("onebit.SDDMM")
}

// AndDot is the number of bits that are set in both: the dot product in the 0/1 reading.
//
// Like expr.Dot it is a message of package sparse, [edges, 1]. sparse.SDDMM stores it, and it may be part of any
// other message, such as the score of sparse.EdgeSoftmax.
func AndDot(a, b Message) expr.Expr[int32] { return a.And(b).onesCount() }

// Hamming is the number of bits in which a and b differ, as a message like [AndDot].
func Hamming(a, b Message) expr.Expr[int32] { return a.Xor(b).onesCount() }

// XnorDot is the dot product in the ±1 reading, width − 2·Hamming, as a message like [AndDot].
func XnorDot(a, b Message) expr.Expr[int32] {
	differ := a.Xor(b)
	return signedDot(differ.onesCount(), differ.width)
}

func (m Message) onesCount() expr.Expr[int32] {
	return onesAlong(unpadded(m.words(asStored), 1, m.width), 1)
}

func onesAlong(words expr.Expr[uint64], axis int) expr.Expr[int32] {
	return expr.Cast[int32](expr.Reduce(expr.OnesCount(words), axis, expr.Sum))
}

func signedDot(differing expr.Expr[int32], width int) expr.Expr[int32] {
	return expr.Const(int32(width)).Sub(differing.Add(differing))
}
