package plan

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// Kernels compute narrow integers in 32 bits. This file keeps such values within their own range.

func (b *Builder) arithmetic(op ir.Op, t dtype.Type, args []*kernel.Node) *kernel.Node {
	switch op {
	case ir.Add, ir.Sub, ir.Mul, ir.Div, ir.Neg, ir.Abs, ir.Not, ir.ShiftLeft:
		return b.wrap(t, b.nodes.Op(op, args...))
	case ir.OnesCount:
		return b.nodes.Op(op, b.nodes.Cast(t.Arithmetic(), b.wrap(dtype.Unsigned(t.Size()), args[0])))
	default:
		return b.nodes.Op(op, args...)
	}
}

// wrap keeps the bits of x that a t has.
func (b *Builder) wrap(t dtype.Type, x *kernel.Node) *kernel.Node {
	switch {
	case t == t.Arithmetic():
		return x
	case t.IsUnsigned():
		return b.nodes.Op(ir.And, x, b.nodes.Literal(x.Type, t.Highest()))
	}
	spare := b.nodes.Int(x.Type, int64(32-8*t.Size()))
	return b.nodes.Op(ir.ShiftRight, b.nodes.Op(ir.ShiftLeft, x, spare), spare)
}

func (b *Builder) cast(t, from dtype.Type, x *kernel.Node) *kernel.Node {
	if from.IsHalf() {
		x = b.widened(from, x)
	}
	if t.IsHalf() {
		return b.narrowed(t, x)
	}
	if x.Type.IsFloat() && t != t.Arithmetic() {
		whole := b.nodes.Cast(dtype.Int32, x)
		whole = b.nodes.Op(ir.Max, whole, b.nodes.Literal(dtype.Int32, t.Lowest()))
		return b.nodes.Cast(t.Arithmetic(), b.nodes.Op(ir.Min, whole, b.nodes.Literal(dtype.Int32, t.Highest())))
	}
	return b.wrap(t, b.nodes.Cast(t.Arithmetic(), x))
}

// fold is a lowered reducer for terms of type t.
type fold struct {
	kind              ir.ReducerKind
	t                 dtype.Type
	identity, combine *kernel.Node
}

// of returns the accumulator that folds a term.
func (f fold) of(term *kernel.Node) kernel.Accumulator {
	return kernel.Accumulator{Term: term, Identity: f.identity, Combine: f.combine}
}

// newFold lowers a reducer. parts are those of a user's Fold.
func (b *Builder) newFold(kind ir.ReducerKind, t dtype.Type, parts []*ir.Node) fold {
	acc := t.Arithmetic()
	switch { // the count of a mean need not fit t, nor its sum
	case kind == ir.Mean && t.IsSigned():
		acc = dtype.Int64
	case kind == ir.Mean && t.IsUnsigned():
		acc = dtype.Uint64
	}
	left, right := b.nodes.Var(acc, kernel.Left), b.nodes.Var(acc, kernel.Right)
	if kind != ir.Fold {
		return fold{kind, t, b.nodes.Literal(acc, kind.Identity(t)), b.nodes.Op(kind.Op(), left, right)}
	}
	var s scope
	s.bindings[ir.Left], s.bindings[ir.Right] = left, right
	identity := b.lower(parts[0], s)
	return fold{kind, t, identity, b.keepingIdentity(b.lower(parts[1], s), identity, left, right)}
}

// keepingIdentity makes a user's combination safe for lanes and pieces that have no term yet. Log-sum-exp, for
// one, gives NaN for −Inf and −Inf. A combination of one operation needs no such care.
func (b *Builder) keepingIdentity(combine, identity, left, right *kernel.Node) *kernel.Node {
	if !slices.ContainsFunc(combine.Operands(), func(arg *kernel.Node) bool { return arg != left && arg != right }) {
		return combine
	}
	leftIdle, rightIdle := b.nodes.Op(ir.Equal, left, identity), b.nodes.Op(ir.Equal, right, identity)
	if !combine.Type.IsFloat() {
		return b.nodes.Op(ir.Where, b.nodes.Op(ir.And, leftIdle, rightIdle), left, combine)
	}
	failed := b.nodes.Op(ir.NotEqual, combine, combine)
	combine = b.nodes.Op(ir.Where, b.nodes.Op(ir.And, rightIdle, b.nodes.Op(ir.Or, leftIdle, failed)), left, combine)
	return b.nodes.Op(ir.Where, b.nodes.Op(ir.And, leftIdle, failed), right, combine)
}

// termOf converts a value to the type that f accumulates in.
func (b *Builder) termOf(f fold, x *kernel.Node) *kernel.Node {
	return b.nodes.Cast(f.identity.Type, x)
}

// resultOf turns what f has accumulated over count terms into its result.
func (b *Builder) resultOf(f fold, acc, count *kernel.Node) *kernel.Node {
	if f.kind == ir.Mean {
		acc = b.nodes.Op(ir.Div, acc, b.nodes.Cast(acc.Type, b.nodes.Op(ir.Max, count, b.nodes.Int(count.Type, 1))))
	}
	return b.wrap(f.t, b.nodes.Cast(f.t.Arithmetic(), acc))
}

// combined returns x ⊕ y for two results of f.
func (b *Builder) combined(f fold, x, y *kernel.Node) *kernel.Node {
	if f.kind == ir.Fold {
		return b.nodes.Combine(f.combine, x, y)
	}
	return b.arithmetic(f.kind.Op(), f.t, []*kernel.Node{x, y})
}
