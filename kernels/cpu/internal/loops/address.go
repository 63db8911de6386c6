package loops

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// In a prepared formula, each Load and Param has become a node of lir.ReadSplat, Read, Reverse or Gather.
// Its arguments are a base and an index and then, if the lanes differ, laneNumber and perhaps the count of
// the lanes that take part. Bits holds a displacement in bytes and the stored type.

func storedType(access *kernel.Node) dtype.Type { return dtype.Type(access.Bits) }

func displacement(access *kernel.Node) int64 { return int64(access.Bits) >> 8 }

func (g *generator) access(op ir.Op, t, stored dtype.Type, base, index *kernel.Node, bytes int64, lanes ...*kernel.Node) *kernel.Node {
	s := kernel.Spec{Op: op, Type: t, Args: [4]*kernel.Node{base, index}, Bits: uint64(bytes)<<8 | uint64(stored)}
	copy(s.Args[2:], lanes)
	return g.b.Make(s)
}

// prepare makes a formula ready to evaluate in count lanes, or in all if that is nil.
func (g *generator) prepare(n, count *kernel.Node) *kernel.Node {
	if g.lowerings[count] == nil {
		var prepared *kernel.Node
		if count != nil {
			prepared = g.prepare(count, nil)
		}
		g.lowerings[count] = g.b.Rewriter(func(s kernel.Spec) *kernel.Node {
			switch {
			case s.Op == ir.Param:
				return g.fromFrame(lir.Words, s.Type, s.Bits)
			case s.Op == ir.Loop && s.Args[1].Op == nest.Ranged:
				s.Args[1], s.Bits = s.Args[1].Args[0], s.Bits|boundedLoop
				return g.b.Make(s)
			case s.Op == ir.Loop && nest.ClassOf(s.Args[1]).Bounded():
				s.Bits |= boundedLoop
				return g.b.Make(s)
			case s.Op == ir.Load:
				return g.lowerLoad(s, prepared)
			case s.Op == ir.Widen && readsWords(s.Args[0]) && !g.oneAtATime(s.Args[0]):
				return g.widening(s.Args[0], s.Type, dtype.Float16)
			case s.Op == ir.ShiftLeft && s.Args[1].IsInt(16) && readsWords(s.Args[0]) && s.Args[0].Args[3] == nil && g.unit.Raises:
				return g.widening(s.Args[0], s.Type, dtype.BFloat16)
			case s.Op == ir.Cast && s.Args[0].Type == dtype.Int64 && s.Type.Size() == 4 && !s.Type.IsFloat():
				return g.b.Cast(s.Type, g.narrowed(s.Args[0]))
			}
			return nil
		})
	}
	return g.legalise(g.lowerings[count](n))
}

func readsWords(n *kernel.Node) bool { return n.Op == lir.Read && storedType(n) == dtype.Uint16 }

// widening returns a read that takes some words for 16-bit floats, which is cheaper than to load and then widen them.
func (g *generator) widening(words *kernel.Node, t, stored dtype.Type) *kernel.Node {
	return g.access(lir.Read, t, stored, words.Args[0], words.Args[1], displacement(words), words.Args[2:]...)
}

func (g *generator) fromFrame(table uint64, t dtype.Type, i uint64) *kernel.Node {
	return g.access(lir.ReadSplat, t, t, g.b.Make(kernel.Spec{Op: lir.Argument, Type: dtype.Int64, Bits: table}), g.int(0), int64(8*i))
}

// lowerLoad splits an offset by how often its parts change, so that each is computed in its own loop.
func (g *generator) lowerLoad(load kernel.Spec, count *kernel.Node) *kernel.Node {
	operand := g.Operands[load.Bits]
	terms, constant := g.summands(load.Args[0])
	depth := func(term *kernel.Node) int {
		if g.shifts[term] { // one register then serves every operand
			return int(kernel.Acc)
		}
		return bits.Len64(uint64(term.Vars))
	}
	slices.SortStableFunc(terms, func(a, b *kernel.Node) int { return cmp.Compare(depth(a), depth(b)) })
	base, index, perLane := g.fromFrame(lir.Operands, dtype.Int64, load.Bits), g.int(0), g.int(0)
	advance := func(next *kernel.Node) {
		if !index.IsInt(0) {
			base = g.access(lir.Advance, dtype.Int64, operand.Type, base, index, 0)
		}
		index = next
	}
	for _, term := range terms {
		if term.Vars.Has(laneNumber) {
			perLane = g.b.Op(ir.Add, perLane, term)
		} else {
			advance(term)
		}
	}
	bytes, lanes := constant*int64(operand.Type.Size()), g.b.Var(dtype.Int32, laneNumber)
	switch {
	case perLane.IsInt(0):
		return g.access(lir.ReadSplat, load.Type, operand.Type, base, index, bytes)
	case perLane.IsVar(laneNumber):
		return g.access(lir.Read, load.Type, operand.Type, base, index, bytes, lanes, count)
	case perLane.AccessAlong(laneNumber) == kernel.Reversed && perLane.Vars == lanes.Vars && count == nil && operand.Type.Size() >= 4:
		return g.access(lir.Reverse, load.Type, operand.Type, base, index, bytes, lanes)
	case operand.Small:
		advance(g.narrowed(perLane))
	default:
		advance(perLane)
	}
	if !g.unit.Gathers || !g.unit.Scatters {
		g.offsets[g.legalise(index)] = perLane
	}
	return g.access(lir.Gather, load.Type, operand.Type, base, index, bytes, lanes, count)
}

// summands multiplies out an offset.
func (g *generator) summands(n *kernel.Node) (terms []*kernel.Node, constant int64) {
	switch {
	case n.Op == ir.Literal && int64(n.Bits) == int64(int16(n.Bits)):
		return nil, int64(n.Bits)
	case n.Op == ir.Add:
		left, a := g.summands(n.Args[0])
		right, b := g.summands(n.Args[1])
		return append(left, right...), a + b
	case n.Op != ir.Mul || n.Args[1].Vars != 0 && (n.Args[1].Vars.Has(laneNumber) || !n.Args[0].Vars.Has(laneNumber)):
		return []*kernel.Node{n}, 0
	}
	terms, constant = g.summands(n.Args[0])
	factor := n.Args[1]
	if factor.Op == ir.Literal && (factor.Bits <= Tile || factor.IsInt(-1)) {
		constant *= int64(factor.Bits)
	} else if constant != 0 {
		terms, constant = append(terms, g.int(int(constant))), 0
	}
	for i, term := range terms {
		terms[i] = g.b.Op(ir.Mul, term, factor)
	}
	return terms, constant
}

// narrowed returns the low half of an Int64, computed in 32 bits where that gives twice the lanes.
func (g *generator) narrowed(n *kernel.Node) *kernel.Node {
	if g.narrow[n] != nil {
		return g.narrow[n]
	}
	low := g.b.Cast(dtype.Int32, n)
	switch {
	case !n.Vars.Has(laneNumber):
	case n.Op == ir.Var:
		low = g.b.Var(dtype.Int32, laneNumber)
	case n.Op == ir.Add || n.Op == ir.Sub || n.Op == ir.Mul:
		low = g.b.Op(n.Op, g.narrowed(n.Args[0]), g.narrowed(n.Args[1]))
	case n.Op == ir.Cast && !n.Args[0].Type.IsFloat():
		low = g.b.Cast(dtype.Int32, n.Args[0])
	}
	g.narrow[n] = low
	return low
}
