package kernel

import (
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// Builder makes nodes, one for each distinct Spec. The zero Builder is ready to use.
type Builder struct{ nodes nodeSet }

// Len is the number of nodes made so far.
func (b *Builder) Len() int { return b.nodes.count }

// Make returns the node for s, or a simpler one of equal value.
func (b *Builder) Make(s Spec) *Node {
	if simpler := b.simplify(&s); simpler != nil {
		return simpler
	}
	n, isNew := b.nodes.intern(&s)
	if !isNew {
		return n
	}
	for _, arg := range s.Operands() {
		n.Vars |= arg.Vars
	}
	switch s.Op {
	case ir.Var:
		n.Vars = SetOf(Var(s.Bits))
	case ir.Loop:
		n.Vars &^= SetOf(Var(s.Bits), Left, Right)
	}
	return n
}

// simplify removes what planning leaves behind. It never touches floating-point arithmetic.
func (b *Builder) simplify(s *Spec) *Node {
	x, y := s.Args[0], s.Args[1]
	switch s.Op {
	case ir.Cast, ir.Bitcast:
		if x.Type == s.Type {
			return x
		}
		if x.Op == ir.Literal && !x.Type.IsFloat() && !s.Type.IsFloat() {
			return b.Int(s.Type, int64(x.Bits))
		}
	case ir.Where:
		if y == s.Args[2] && x.Op == ir.Equal && x.Args[0] == x.Args[1] { // any other condition may hold an index check
			return y
		}
	case ir.Add, ir.Or:
		if x.IsInt(0) {
			return y
		}
		if y.IsInt(0) {
			return x
		}
	case ir.Mul, ir.And:
		if x.IsInt(0) || y.IsInt(1) && (s.Op == ir.Mul || s.Type == dtype.Bool) {
			return x
		}
		if y.IsInt(0) || x.IsInt(1) && (s.Op == ir.Mul || s.Type == dtype.Bool) {
			return y
		}
	}
	return nil
}

// Op applies arithmetic whose type follows from its operands: all but Cast and Bitcast.
func (b *Builder) Op(op ir.Op, args ...*Node) *Node {
	s := Spec{Op: op, Type: args[0].Type}
	copy(s.Args[:], args)
	switch {
	case op.IsComparison():
		s.Type = dtype.Bool
	case op == ir.Where || op == ir.Rarely:
		s.Type = args[1].Type
	}
	return b.Make(s)
}

// Unary makes a node of one argument and a type of its own.
func (b *Builder) Unary(op ir.Op, t dtype.Type, x *Node, bits uint64) *Node {
	return b.Make(Spec{Op: op, Type: t, Args: [4]*Node{x}, Bits: bits})
}

// Cast converts x to t.
func (b *Builder) Cast(t dtype.Type, x *Node) *Node { return b.Unary(ir.Cast, t, x, 0) }

// Bitcast reads the bits of x as a t.
func (b *Builder) Bitcast(t dtype.Type, x *Node) *Node { return b.Unary(ir.Bitcast, t, x, 0) }

// Load reads an element of an operand, as the arithmetic type t.
func (b *Builder) Load(t dtype.Type, operand int, offset *Node) *Node {
	return b.Unary(ir.Load, t, offset, uint64(operand))
}

// Literal returns the constant with the given bits.
func (b *Builder) Literal(t dtype.Type, bits uint64) *Node {
	return b.Make(Spec{Op: ir.Literal, Type: t, Bits: bits})
}

// Int returns v as a constant of any type. For Bool, 0 is false and 1 is true.
func (b *Builder) Int(t dtype.Type, v int64) *Node { return b.Literal(t, t.FromInt(v)) }

// Float returns v as a constant of a floating-point type.
func (b *Builder) Float(t dtype.Type, v float64) *Node { return b.Literal(t, t.FromFloat(v)) }

// Var returns a variable.
func (b *Builder) Var(t dtype.Type, v Var) *Node {
	return b.Make(Spec{Op: ir.Var, Type: t, Bits: uint64(v)})
}

// Part returns Left, Right or Acc of the i-th accumulator.
func (b *Builder) Part(t dtype.Type, v Var, i int) *Node {
	return b.Make(Spec{Op: ir.Var, Type: t, Bits: uint64(i)<<8 | uint64(v)})
}

// Param returns the i-th argument of a launch.
func (b *Builder) Param(t dtype.Type, i int) *Node {
	return b.Make(Spec{Op: ir.Param, Type: t, Bits: uint64(i)})
}

// Rewriter returns a function that rebuilds formulas from the leaves up. The rule receives each
// node with its arguments already rebuilt, and returns its replacement, or nil to keep it.
func (b *Builder) Rewriter(rule func(Spec) *Node) func(*Node) *Node {
	done := map[*Node]*Node{}
	var rewrite func(*Node) *Node
	rewrite = func(n *Node) *Node {
		replacement := done[n]
		if replacement == nil {
			s := n.MapArgs(rewrite)
			if replacement = rule(s); replacement == nil {
				replacement = b.Make(s)
			}
			done[n] = replacement
		}
		return replacement
	}
	return rewrite
}

// Replacer is Rewriter from the root down. The rule receives each node as it stands, and none under one that it replaces.
func (b *Builder) Replacer(rule func(*Node) *Node) func(*Node) *Node {
	done := map[*Node]*Node{}
	var replace func(*Node) *Node
	replace = func(n *Node) *Node {
		if done[n] == nil {
			done[n] = rule(n)
		}
		if done[n] == nil {
			done[n] = b.Make(n.MapArgs(replace))
		}
		return done[n]
	}
	return replace
}

// MapArgs returns s with each argument replaced.
func (s Spec) MapArgs(replace func(*Node) *Node) Spec {
	for i, arg := range s.Operands() {
		s.Args[i] = replace(arg)
	}
	return s
}

// Substitute returns root with some values in place of the variable v: one for each of its parts.
func (b *Builder) Substitute(root *Node, v Var, values ...*Node) *Node {
	done := map[*Node]*Node{}
	var substitute func(*Node) *Node
	substitute = func(n *Node) *Node {
		switch {
		case !n.Vars.Has(v):
			return n
		case n.Op == ir.Var && v >= Left:
			return values[n.Part()]
		case n.Op == ir.Var:
			return values[0]
		}
		replacement := done[n]
		if replacement == nil {
			replacement = b.Make(n.MapArgs(substitute))
			done[n] = replacement
		}
		return replacement
	}
	return substitute(root)
}

// Combine applies a combination of Left and Right to two values.
func (b *Builder) Combine(combination, left, right *Node) *Node {
	return b.Substitute(b.Substitute(combination, Right, right), Left, left)
}

// Step returns a combination with the terms in place of Right. A sum of products becomes a fused multiply-add.
func (b *Builder) Step(combination *Node, terms ...*Node) *Node {
	if combination.IsSum() {
		if term := terms[combination.Args[1].Part()]; term.Op == ir.Mul && term.Type.IsFloat() {
			return b.Op(ir.FMA, term.Args[0], term.Args[1], combination.Args[0])
		}
	}
	return b.Substitute(combination, Right, terms...)
}
