package plan

import (
	"slices"

	"github.com/skiff/skiff/internal/dtype"
	"github.com/skiff/skiff/internal/ir"
	"github.com/skiff/skiff/internal/kernel"
)

// Kernels compute narrow integers in 32 bits. This file keeps such values within their own range.

func (p *planner) arithmetic(op ir.Op, t dtype.Type, args []*kernel.Node) *kernel.Node {
	switch op {
	case ir.Add, ir.Sub, ir.Mul, ir.Div, ir.Neg, ir.Abs, ir.Not, ir.ShiftLeft:
		return p.wrap(t, p.Op(op, args...))
	case ir.OnesCount:
		return p.Op(op, p.Cast(t.Arithmetic(), p.wrap(dtype.Unsigned(t.Size()), args[0])))
	default:
		return p.Op(op, args...)
	}
}

// wrap keeps the bits of x that a t has.
func (p *planner) wrap(t dtype.Type, x *kernel.Node) *kernel.Node {
	switch {
	case t == t.Arithmetic():
		return x
	case t.IsUnsigned():
		return p.Op(ir.And, x, p.Literal(x.Type, t.Highest()))
	}
	spare := p.Int(x.Type, int64(32-8*t.Size()))
	return p.Op(ir.ShiftRight, p.Op(ir.ShiftLeft, x, spare), spare)
}

func (p *planner) cast(t dtype.Type, x *kernel.Node) *kernel.Node {
	if x.Type.IsFloat() && t != t.Arithmetic() {
		whole := p.Cast(dtype.Int32, x)
		whole = p.Op(ir.Max, whole, p.Literal(dtype.Int32, t.Lowest()))
		return p.Cast(t.Arithmetic(), p.Op(ir.Min, whole, p.Literal(dtype.Int32, t.Highest())))
	}
	converted := p.wrap(t, p.Cast(t.Arithmetic(), x))
	if bound, bounded := p.bounds[x]; bounded && t == dtype.Int64 {
		p.bounds[converted] = bound
	}
	return converted
}

// fold is a lowered reducer for terms of type t.
type fold struct {
	kind              ir.ReducerKind
	t                 dtype.Type
	identity, combine *kernel.Node
}

// newFold lowers a reducer. parts are those of a user's Fold.
func (p *planner) newFold(kind ir.ReducerKind, t dtype.Type, parts []*ir.Node) fold {
	acc := t.Arithmetic()
	switch { // the count of a mean need not fit t, nor its sum
	case kind == ir.Mean && t.IsSigned():
		acc = dtype.Int64
	case kind == ir.Mean && t.IsUnsigned():
		acc = dtype.Uint64
	}
	left, right := p.Var(acc, kernel.Left), p.Var(acc, kernel.Right)
	if kind != ir.Fold {
		return fold{kind, t, p.Literal(acc, kind.Identity(t)), p.Op(kind.Op(), left, right)}
	}
	var s scope
	s.bindings[ir.Left], s.bindings[ir.Right] = left, right
	identity := p.lower(parts[0], s)
	return fold{kind, t, identity, p.keepingIdentity(p.lower(parts[1], s), identity, left, right)}
}

// keepingIdentity makes a user's combination safe for lanes and pieces that have no term yet. Log-sum-exp, for
// one, gives NaN for −Inf and −Inf. A combination of one operation needs no such care.
func (p *planner) keepingIdentity(combine, identity, left, right *kernel.Node) *kernel.Node {
	if !slices.ContainsFunc(combine.Operands(), func(arg *kernel.Node) bool { return arg != left && arg != right }) {
		return combine
	}
	leftIdle, rightIdle := p.Op(ir.Equal, left, identity), p.Op(ir.Equal, right, identity)
	if !combine.Type.IsFloat() {
		return p.Op(ir.Where, p.Op(ir.And, leftIdle, rightIdle), left, combine)
	}
	failed := p.Op(ir.NotEqual, combine, combine)
	combine = p.Op(ir.Where, p.Op(ir.And, rightIdle, p.Op(ir.Or, leftIdle, failed)), left, combine)
	return p.Op(ir.Where, p.Op(ir.And, leftIdle, failed), right, combine)
}

// termOf converts a value to the type that f accumulates in.
func (p *planner) termOf(f fold, x *kernel.Node) *kernel.Node { return p.Cast(f.identity.Type, x) }

// resultOf turns what f has accumulated over count terms into its result.
func (p *planner) resultOf(f fold, acc, count *kernel.Node) *kernel.Node {
	if f.kind == ir.Mean {
		acc = p.Op(ir.Div, acc, p.Cast(acc.Type, p.Op(ir.Max, count, p.Int(dtype.Int64, 1))))
	}
	return p.wrap(f.t, p.Cast(f.t.Arithmetic(), acc))
}

// combined returns a ⊕ b for two results of f.
func (p *planner) combined(f fold, a, b *kernel.Node) *kernel.Node {
	if f.kind == ir.Fold {
		return p.Combine(f.combine, a, b)
	}
	return p.arithmetic(f.kind.Op(), f.t, []*kernel.Node{a, b})
}
