package loops

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/expand"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// form is how a register holds the value of a node.
type form uint8

const (
	inGeneral form = iota // a general register
	inNatural             // every lane if the lanes differ, and otherwise the first
	inSplat               // every lane, though they do not differ
)

type use struct {
	node  *kernel.Node
	form  form
	lanes int // 0 for a variable, and for a value that is in one lane
}

func (g *generator) useOf(n *kernel.Node, f form) use {
	if f == inSplat || f == inNatural && g.varies(n) && (n.Op != ir.Var || n.IsVar(laneNumber)) {
		return use{n, f, g.lanes}
	}
	return use{node: n, form: f}
}

func (g *generator) varies(n *kernel.Node) bool { return n.Vars&g.scope.varying != 0 }

// hoisted computes n once, in the innermost scope that binds one of its variables.
func (g *generator) hoisted(n *kernel.Node, f form, compute func(*generator, *kernel.Node) lir.Value) lir.Value {
	u, inner, home := g.useOf(n, f), g.scope, (*scope)(nil)
	for s := inner; ; s = s.parent {
		if value, known := s.known[u]; known {
			return value
		}
		isLast := s.parent == nil || s.binds&n.Vars != 0 || s.rereads && g.readsOutput(n)
		if home == nil && (isLast || s.guarded) {
			home = s
		}
		if isLast {
			break
		}
	}
	g.scope = home
	value := compute(g, n)
	g.scope = inner
	home.remember(u, value)
	return value
}

// readsOutput reports whether a prepared formula loads from the first operand.
func (g *generator) readsOutput(root *kernel.Node) bool {
	output := g.fromFrame(lir.Operands, dtype.Int64, 0)
	return kernel.Holds(func(n *kernel.Node) bool {
		if n.Op != lir.Read && n.Op != lir.ReadSplat && n.Op != lir.Gather && n.Op != lir.Reverse {
			return false
		}
		base := n.Args[0]
		for base.Op == lir.Advance {
			base = base.Args[0]
		}
		return base == output
	}, root)
}

// general returns a prepared integer that is the same in every lane, in a general register.
func (g *generator) general(n *kernel.Node) lir.Value {
	return g.hoisted(n, inGeneral, (*generator).computeGeneral)
}

// natural returns a prepared node in a vector register, and fills only the first lane if all are the same.
func (g *generator) natural(n *kernel.Node) lir.Value {
	return g.hoisted(n, inNatural, (*generator).computeNatural)
}

// vector returns a prepared node in every lane.
func (g *generator) vector(n *kernel.Node) lir.Value {
	if g.varies(n) || g.lanes == 1 {
		return g.natural(n)
	}
	return g.hoisted(n, inSplat, (*generator).computeSplat)
}

// inLanes returns n in every lane or in the first, and the number of those lanes.
func (g *generator) inLanes(n *kernel.Node, all bool) (value lir.Value, lanes int) {
	if all {
		return g.vector(n), g.lanes
	}
	return g.natural(n), 1
}

func (g *generator) computeGeneral(n *kernel.Node) lir.Value {
	x, y := n.Args[0], n.Args[1]
	switch {
	case n.Op == ir.Literal && !n.Type.IsFloat():
		return g.define(lir.Inst{Op: lir.Constant, Imm: int64(n.Type.FromInt(int64(n.Bits)))})
	case n.Op == ir.Literal:
		return g.define(lir.Inst{Op: lir.Constant, Imm: int64(n.Bits)})
	case n.Op == lir.Argument:
		return g.define(lir.Inst{Op: n.Op, Imm: int64(n.Bits)})
	case n.Op == lir.Advance:
		return g.define(g.addressing(lir.Advance, n))
	case n.Op == lir.ReadSplat:
		return g.define(g.addressing(lir.Read, n))
	case n.Op == opLane:
		return g.define(lir.Inst{Op: lir.ToGeneral, Type: n.Type, Args: args{g.vector(x)}, Lane: uint8(n.Bits)})
	case (n.Op == expand.Convert || n.Op == ir.Bitcast) && n.Type.Size() == 8 && !x.Type.IsFloat():
		return g.general(x)
	case (n.Op == ir.Add || n.Op == ir.Sub || n.Op == ir.Mul) && n.Type == dtype.Int64 && y.Op == ir.Literal && int64(y.Bits) == int64(int32(y.Bits)):
		return g.define(lir.Inst{Op: n.Op, Args: args{g.general(x)}, Imm: int64(y.Bits)})
	case expand.IsOffsetArithmetic(&n.Spec) || (n.Op == ir.Add || n.Op == ir.Sub) && n.Type == dtype.Int64:
		return g.define(lir.Inst{Op: n.Op, Args: args{g.general(x), g.general(y)}})
	}
	return g.define(lir.Inst{Op: lir.ToGeneral, Type: n.Type, Args: args{g.natural(n)}})
}

func (g *generator) computeNatural(n *kernel.Node) lir.Value {
	x, varies := n.Args[0], g.varies(n)
	switch {
	case n.IsVar(laneNumber):
		return g.define(lir.Inst{Op: lir.LaneNumbers, Type: n.Type, Lanes: uint8(g.lanes)})
	case n.Op == lir.Raising:
		return g.define(lir.Inst{Op: n.Op, Type: n.Type, Lanes: uint8(g.lanes)})
	case n.Op == ir.Bitcast, !varies && n.Op == expand.Convert && n.Type.Size() == 4 && !n.Type.IsFloat() && !x.Type.IsFloat():
		return g.natural(x)
	case n.Op == ir.Loop:
		return g.innerDown([]*kernel.Node{n})[0]
	case n.Op == opFold:
		return g.innerAcross(n)
	case n.Op == ir.Rarely:
		return g.rarely(n)
	case n.Op == lir.Reverse:
		return g.readReversed(n)
	case n.Op == lir.Read || n.Op == lir.Gather:
		return g.read(n)
	case n.Op == lir.ReadSplat && storedType(n).Size() >= 4:
		return g.readSplat(n, 1)
	case n.Op == lir.ReadSplat || n.Op == ir.Literal || n.Op == ir.Var || !varies && expand.IsOffsetArithmetic(&n.Spec):
		return g.define(lir.Inst{Op: lir.ToVector, Type: n.Type, Lanes: 1, Args: args{g.general(n)}})
	}
	in := lir.Inst{Op: n.Op, Type: n.Type, From: x.Type, Imm: int64(n.Bits)}
	operands := n.Operands()
	if len(operands) > 1 && operands[0].Op == lir.Read && operands[1].Op == lir.Gather { // so that the read comes just before its use
		g.natural(operands[1])
	}
	for i := range operands {
		if n.Op == ir.Where { // its condition comes last, so that a mask register need not be saved
			i = (i + 1) % len(operands)
		}
		var lanes int
		in.Args[i], lanes = g.inLanes(operands[i], varies)
		in.Lanes = uint8(lanes)
	}
	return g.define(in)
}

func (g *generator) computeSplat(n *kernel.Node) lir.Value {
	if n.Op == lir.ReadSplat && storedType(n).Size() >= 4 {
		return g.readSplat(n, g.lanes)
	}
	return g.define(lir.Inst{Op: lir.Splat, Type: n.Type, Lanes: uint8(g.lanes), Args: args{g.natural(n)}})
}
