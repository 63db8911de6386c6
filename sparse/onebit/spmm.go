package onebit

import (
	"fmt"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// Reducer makes one bit from the d messages into a destination, of which c have that bit set.
// Each gives 0 where d is 0.
type Reducer uint8

// The reducers.
const (
	Any            Reducer = iota + 1 // c > 0
	All                               // c = d
	Parity                            // c is odd
	Majority                          // 2c > d, so a tie gives 0
	MajorityTieOne                    // 2c ≥ d, which is the sign of SignedSum as PackSigns takes it
)

var reducerNames = map[Reducer]string{Any: "Any", All: "All", Parity: "Parity", Majority: "Majority", MajorityTieOne: "MajorityTieOne"}

// String returns the reducer's name.
func (r Reducer) String() string {
	if name, known := reducerNames[r]; known {
		return name
	}
	return fmt.Sprintf("Reducer(%d)", r)
}

// wordFolds are the reducers that need no counts.
var wordFolds = map[Reducer]expr.Reducer{Any: expr.Fold[uint64](0, expr.Or), All: expr.Fold(^uint64(0), expr.And), Parity: expr.Fold[uint64](0, expr.Xor)}

// SpMM reduces each bit of the messages that reach a destination: out[v,k] = r of msg[e,k] over the edges e into v.
//
// out has a row for each destination, and the width of msg.
func SpMM(res *resources.Handle, out Matrix, msg Message, g *sparse.Graph, r Reducer) error {
	c := chain.Begin(res)
	words := expectMessage(c, msg, g)
	expectBits(c, out, g.NumDst(), "destinations", msg.width)
	switch r {
	case Any, All, Parity:
		c.Do(func() error { return sparse.SpMM(res, out.words, words, g, wordFolds[r], clearingPadding(msg.width)) })
	case Majority, MajorityTieOne:
		separate(c, "out", out.words, ir.From(words))
		for b := range batches(c, msg, g, out.words.Len()*wordBytes) {
			majority(c, Matrix{b.words(rowsOf(out.words, b)), b.width}, tallyOf(c, msg, g, b), r == MajorityTieOne, b.spareBytes)
		}
	default:
		c.Refuse("%v is no reducer; use Any, All, Parity, Majority or MajorityTieOne", r)
	}
	return c.End("onebit.SpMM")
}

// clearingPadding is the option of a reduction that gives packed rows of width bits.
func clearingPadding(width int) linalg.Option {
	return linalg.Final(func(row expr.Expr[uint64]) expr.Expr[uint64] { return unpadded(row, 1, width) })
}

// Count is the number of messages that have each bit set: out[v,k] = Σ msg[e,k] over the edges e into v.
//
// out is [destinations, width].
func Count(res *resources.Handle, out mdspan.View[int32], msg Message, g *sparse.Graph) error {
	return counted("onebit.Count", res, out, msg, g, func(count, _ expr.Expr[int32]) expr.Expr[int32] { return count })
}

// SignedSum is [Count] in the ±1 reading: out[v,k] = 2·count − d, where v has d edges.
func SignedSum(res *resources.Handle, out mdspan.View[int32], msg Message, g *sparse.Graph) error {
	return counted("onebit.SignedSum", res, out, msg, g, func(count, degree expr.Expr[int32]) expr.Expr[int32] {
		return count.Add(count).Sub(degree)
	})
}

// Mean is the share of the messages that have each bit set: out[v,k] = count / max(d, 1), with [Count]'s shapes.
func Mean[T constraints.Float](res *resources.Handle, out mdspan.View[T], msg Message, g *sparse.Graph) error {
	return counted("onebit.Mean", res, out, msg, g, func(count, degree expr.Expr[T]) expr.Expr[T] {
		return count.Div(degree.Max(literal[T](1)))
	})
}

// ScaledSum adds the messages in the ±1 reading, each times a weight: out[v,k] = Σ weight[e] · (2·msg[e,k] − 1)
// over the edges e into v.
//
// out is [destinations, width]. weight is a message of package sparse made from vectors and constants, such as
// sparse.Edge(w).Mul(sparse.Src(scales)).
func ScaledSum[T constraints.Float](res *resources.Handle, out mdspan.View[T], msg Message, weight expr.Expr[T], g *sparse.Graph) error {
	c := chain.Begin(res)
	words, w := expectMessage(c, msg, g), ir.From(weight)
	expect(c, "out", out, "destinations, bits", g.NumDst(), msg.width)
	if separate(c, "out", out, ir.From(words), w); w.Rank() != ir.AnyRank || w.MinRank() > 1 {
		c.Refuse("the weight %s is not one number for each edge; make it from vectors read with sparse.Src, Dst or Edge", w)
	}
	if !c.Failed() {
		for _, b := range blocksOf(out, halfBits) {
			c.Do(func() error {
				return sparse.SpMM(res, b.View, b.choose(msg.words(b.spread), weight.Neg(), weight), g, expr.Sum)
			})
		}
	}
	return c.End("onebit.ScaledSum")
}
