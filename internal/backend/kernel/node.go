package kernel

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// Node is a scalar value in a kernel. Its type is Bool or an arithmetic type of 32 or 64 bits.
// Besides the arithmetic of package ir, there are:
//
//	ir.Literal  Bits is the value.
//	ir.Var      Bits is the variable and, above its byte, the [Node.Part].
//	ir.Param    Bits is its position among the parameters of a launch.
//	ir.Load     Bits is the operand, and Args[0] the Int64 offset in elements. A narrow integer is extended.
//	ir.Clamp    Args[0] if it is below Args[1], compared as unsigned numbers, and otherwise 0.
//	ir.Loop     A fold inside a formula: Args are the term, the Int64 count, the identity and the
//	            combination of Left and Right. Bits is the variable. The count depends on no parallel loop.
//	            A Loop may bind a variable again that one around it binds, and that it does not read.
//	            In a map, one that does not depend on the last parallel loop ends before that loop writes.
//
// A Builder makes equal nodes identical, so nodes are compared as pointers.
type Node struct {
	Spec
	Vars VarSet // the variables that the value depends on
	hash uint64
}

// Spec is what makes two nodes equal.
type Spec struct {
	Args [4]*Node
	Bits uint64
	Op   ir.Op
	Type dtype.Type
}

// Var is a variable. Those from 0 belong to the parallel loops, and are Int64 like Row.
type Var uint8

// The variables that do not belong to a parallel loop.
const (
	Row       Var = 8  // the position along the reduced axis
	FirstLoop Var = 9  // from here on, the variables of ir.Loop nodes
	LastLoop  Var = 60 // up to here
	Left      Var = 61 // what a combination has gathered so far
	Right     Var = 62 // what it adds
	Acc       Var = 63 // the result of the reduction
)

// VarSet is a set of variables.
type VarSet uint64

// SetOf returns the set of the given variables.
func SetOf(vars ...Var) (s VarSet) {
	for _, v := range vars {
		s |= 1 << v
	}
	return s
}

// Has reports whether v is in s.
func (s VarSet) Has(v Var) bool { return s>>v&1 != 0 }

// All yields the variables in ascending order.
func (s VarSet) All() iter.Seq[Var] {
	return func(yield func(Var) bool) {
		for s != 0 && yield(Var(bits.TrailingZeros64(uint64(s)))) {
			s &= s - 1
		}
	}
}

// Operands returns the arguments in use.
func (s *Spec) Operands() []*Node {
	n := 0
	for n < len(s.Args) && s.Args[n] != nil {
		n++
	}
	return s.Args[:n]
}

// IsVar reports whether n is the variable v itself.
func (n *Node) IsVar(v Var) bool { return n.Op == ir.Var && Var(n.Bits) == v }

// IsInt reports whether n is the integer literal v.
func (n *Node) IsInt(v int64) bool {
	return n.Op == ir.Literal && !n.Type.IsFloat() && n.Bits == n.Type.FromInt(v)
}

// Part is the accumulator that a Left, Right or Acc belongs to.
func (n *Node) Part() int { return int(n.Bits >> 8) }

// IsPlain reports whether the combination n is one operation on Left and Right.
func (n *Node) IsPlain() bool {
	args := n.Operands()
	return len(args) == 2 && args[0].IsVar(Left) && args[1].IsVar(Right) && args[0].Part() == args[1].Part()
}

// IsSum reports whether the combination n is plain addition.
func (n *Node) IsSum() bool { return n.Op == ir.Add && n.IsPlain() }

// Rounds reports whether the result of the combination n depends on how a fold is bracketed.
func (n *Node) Rounds() bool { return n.Type.IsFloat() && n.Op != ir.Min && n.Op != ir.Max }

// Terms returns the summands of an offset. Indices from the data stand behind a Load, a Cast or
// a Clamp, so they are never taken apart.
func (n *Node) Terms() []*Node {
	if n.Op != ir.Add {
		return []*Node{n}
	}
	return append(n.Args[0].Terms(), n.Args[1].Terms()...)
}

// Access is how an offset moves as a variable counts up.
type Access uint8

// The kinds of access.
const (
	Fixed      Access = iota // not at all
	Contiguous               // by one element
	Reversed                 // back by one element
	Scattered                // in any other way
)

// AccessAlong says how the offset n moves with v.
func (n *Node) AccessAlong(v Var) Access {
	switch {
	case !n.Vars.Has(v):
		return Fixed
	case n.IsVar(v):
		return Contiguous
	case n.Op == ir.Add && !n.Args[0].Vars.Has(v):
		return n.Args[1].AccessAlong(v)
	case n.Op == ir.Add && !n.Args[1].Vars.Has(v):
		return n.Args[0].AccessAlong(v)
	case n.Op == ir.Mul && n.Args[1].IsInt(-1):
		return [...]Access{Contiguous: Reversed, Reversed: Contiguous, Scattered: Scattered}[n.Args[0].AccessAlong(v)]
	}
	return Scattered
}

// Holds reports whether any node under the roots is chosen.
func Holds(chosen func(*Node) bool, roots ...*Node) (found bool) {
	Walk(func(n *Node) { found = found || chosen(n) }, roots...)
	return found
}

// Outermost lists the chosen nodes under the roots, but for those that are only under another such node.
func Outermost(chosen func(*Node) bool, roots ...*Node) (found []*Node) {
	seen := map[*Node]bool{}
	var walk func(*Node)
	walk = func(n *Node) {
		if seen[n] {
			return
		}
		if seen[n] = true; chosen(n) {
			found = append(found, n)
			return
		}
		for _, arg := range n.Operands() {
			walk(arg)
		}
	}
	for _, root := range roots {
		walk(root)
	}
	return found
}

// IsLoop reports whether n is a fold inside a formula.
func IsLoop(n *Node) bool { return n.Op == ir.Loop }

// IsLoad reports whether n reads an operand.
func IsLoad(n *Node) bool { return n.Op == ir.Load }

// UsualLoops lists the outermost Loops under the roots, but for those that are only in the first arm of a Rarely.
func UsualLoops(roots ...*Node) (loops []*Node) {
	for _, n := range Outermost(func(n *Node) bool { return n.Op == ir.Loop || n.Op == ir.Rarely }, roots...) {
		found := []*Node{n}
		if n.Op == ir.Rarely {
			found = UsualLoops(n.Args[0], n.Args[2])
		}
		for _, loop := range found {
			if !slices.Contains(loops, loop) {
				loops = append(loops, loop)
			}
		}
	}
	return loops
}

// Walk visits each node under the roots once, after its arguments.
func Walk(visit func(*Node), roots ...*Node) {
	seen := map[*Node]bool{}
	var walk func(*Node)
	walk = func(n *Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, arg := range n.Operands() {
			walk(arg)
		}
		visit(n)
	}
	for _, root := range roots {
		walk(root)
	}
}
