package sample

import (
	"math"
	"math/rand/v2"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// Whatever decides a draw must have the same bits on every device. So this file calls no function such as Log, and
// never adds to a product that rounds: a device may fuse the two.

// stream is a sequence of random numbers, which a formula reads at any place.
type stream uint64

// The uses of a seed. Layer i has layerStream + i.
const (
	permutationStream = iota
	firstPairStream
	secondPairStream
	batchStream
	layerStream
)

func newStream(seed uint64, use int) stream {
	return stream(rand.NewPCG(seed, uint64(use)).Uint64())
}

func (s stream) uniform(counter expr.Expr[int64]) expr.Expr[float64] {
	return expr.Uniform[float64](uint64(s), counter)
}

func (s stream) first(count int) expr.Expr[float64] { return s.uniform(expr.Iota(0, count)) }

// digest hashes a list of nodes into a seed.
func (s stream) digest(c *chain.Chain, nodes expr.Expr[int64], count int) uint64 {
	const apart int64 = 1<<32 + 15
	terms := bitcast[uint64](s.uniform(nodes.Scale(apart).Add(expr.Iota(0, count))))
	return chain.Total(c, terms, expr.Sum)
}

// below turns a uniform number into a whole one in [0, limit), or into 0 if limit is 0.
func below[I chain.Index](limit expr.Expr[I], uniform expr.Expr[float64]) expr.Expr[I] {
	return expr.Cast[I](uniform.Mul(expr.Cast[float64](limit)))
}

const mantissaBits = 52

func bitcast[U, T mdspan.Number](x expr.Expr[T]) expr.Expr[U] {
	return ir.As[expr.Expr[U]](ir.NewBitcast(dtype.Of[U](), ir.From(x)))
}

// exponential is −log₂(1 − uniform), to seven digits.
//
// With 1 − uniform = m·2ᵉ and m between √½ and √2, ln m is 2·atanh((m − 1)/(m + 1)), which has a continued fraction.
func exponential(uniform expr.Expr[float64]) expr.Expr[float64] {
	one, shift := expr.Const(1.0), expr.Const[int64](mantissaBits)
	bits := bitcast[int64](one.Sub(uniform))
	e := expr.ShiftRight(bits.AddConst(-int64(math.Float64bits(math.Sqrt2/2))), shift)
	m := bitcast[float64](bits.Sub(expr.ShiftLeft(e, shift)))
	z := m.Sub(one).Div(m.Add(one))
	fraction := expr.Const(7.0)
	for k := 3.0; k > 0; k-- {
		fraction = expr.Const(2*k - 1).Sub(z.Square().Scale(k * k).Div(fraction))
	}
	return expr.Cast[float64](e.Neg()).Sub(z.Scale(2 / math.Ln2).Div(fraction))
}

// priority ascends with weight / exponential. The k edges of the highest are a weighted draw without replacement
// (Efraimidis and Spirakis, 2006). It is the bits of that quotient with a wider exponent, so no weight is too
// small or too large for it.
func priority(weight, uniform expr.Expr[float64]) expr.Expr[int64] {
	const lift, spare = 128, 2
	small := weight.Less(expr.Const(1.0))
	scaled := weight.Mul(expr.Where(small, expr.Const(math.Ldexp(1, lift)), expr.Const(math.Ldexp(1, -lift))))
	bits := expr.ShiftRight(bitcast[int64](scaled.Div(exponential(uniform))), expr.Const[int64](spare))
	return bits.Add(expr.Where(small, expr.Const[int64](0), expr.Const[int64](2*lift<<(mantissaBits-spare))))
}
