// Package ir is the untyped form of a formula: a graph of operations whose leaves are arrays.
//
// It may import only other packages of internal/core.
package ir

import (
	"cmp"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

const (
	// AnyRank is the rank of a formula that takes the rank of its surroundings.
	AnyRank = -1
	// Missing is an extent that a formula leaves to its surroundings.
	Missing = -1
	// MaxNodes is the greatest number of distinct nodes in one call.
	MaxNodes = 4096
	// HeadBits is the width of [Node.Head].
	HeadBits = 28
)

// Node is an immutable formula. The constructors say which fields each Op uses. Its operands, and whatever only
// some nodes have, lie behind it in the same allocation, so a Node is never copied.
type Node struct {
	Op            Op
	Type          dtype.Type
	axis          int8
	numArgs       uint8
	rank, minRank int8
	Uses          RoleSet // the placeholders that are still unbound
	depth         int32
	calledX       bool

	Bits   uint64
	Extent int
}

// Axis is that of an Index, Take, Reduce or Rows. It counts from the end if it is negative.
func (n *Node) Axis() int { return int(n.axis) }

// Head packs the Op, the Type, the axis and the number of operands into the low HeadBits bits.
func (n *Node) Head() uint32 {
	return uint32(n.Op) | uint32(n.Type)<<8 | uint32(uint8(n.axis))<<16 | uint32(n.numArgs)<<24
}

// Rank may be AnyRank.
func (n *Node) Rank() int { return int(n.rank) }

// MinRank is the least rank at which the axes of n exist.
func (n *Node) MinRank() int { return int(n.minRank) }

// Typed is the representation of expr.Expr and expr.Cond.
type Typed[T any] struct {
	_    [0]T
	node *Node
}

type typed[T any] interface {
	~struct {
		_    [0]T
		node *Node
	}
}

var unbuilt = Failed(array.Errorf(array.ErrShape, "the formula holds a zero Expr or Cond, which has no value"))

// From returns the Node behind an expression.
func From[E typed[T], T any](e E) *Node {
	if n := Typed[T](e).node; n != nil {
		return n
	}
	return unbuilt
}

// As returns n as an expression of type E.
func As[E typed[T], T any](n *Node) E { return E(Typed[T]{node: n}) }

// NewConst returns a constant that is passed at each launch.
func NewConst(t dtype.Type, bits uint64) *Node {
	return &Node{Op: Const, Type: t, Bits: bits, rank: AnyRank}
}

// NewLiteral returns a constant that is compiled in.
func NewLiteral(t dtype.Type, bits uint64) *Node {
	return &Node{Op: Literal, Type: t, Bits: bits, rank: AnyRank}
}

// Int returns v as a literal of any type.
func Int(t dtype.Type, v int64) *Node { return NewLiteral(t, t.FromInt(v)) }

// Float returns v as a literal of a floating-point type.
func Float(t dtype.Type, v float64) *Node { return NewLiteral(t, t.FromFloat(v)) }

var zeros = func() (all [dtype.Count]*Node) {
	for t := range all {
		all[t] = NewLiteral(dtype.Type(t), 0)
	}
	return all
}()

// Zero is Int(t, 0), and allocates nothing.
func Zero(t dtype.Type) *Node { return zeros[t] }

// NewIndex returns the position along axis. The extent may be Missing.
func NewIndex(axis, extent int) *Node {
	return along(&Node{Op: Index, Type: dtype.Int64, Extent: extent, rank: AnyRank}, axis)
}

// NewOffset returns the row-major position in the loop.
func NewOffset() *Node { return &Node{Op: Offset, Type: dtype.Int64, rank: AnyRank} }

// Apply returns an arithmetic operation whose type follows from its operands.
func Apply(op Op, args ...*Node) *Node {
	t := args[len(args)-1].Type
	if t.IsHalf() && op != Where {
		return Failed(cmp.Or(args[0].Err(), StorageOnly(op.String(), t)))
	}
	if op.IsComparison() {
		t = dtype.Bool
	}
	return derive(newNode(op, t, args...), len(args))
}

// Binary is Apply for arithmetic on two operands. It is quicker on the usual ones, whose ranks agree.
func Binary(op Op, x, y *Node) *Node {
	depth, rank := max(x.depth, y.depth)+1, max(x.rank, y.rank)
	if x.Op == 0 || y.Op == 0 || x.rank != y.rank && min(x.rank, y.rank) != AnyRank || y.Type.IsHalf() || depth > MaxNodes {
		return Apply(op, x, y)
	}
	both := new(withTail[[2]*Node])
	n := &both.Node
	n.Op, n.Type, n.numArgs, n.rank, n.minRank = op, y.Type, 2, rank, max(x.minRank, y.minRank)
	n.Uses, n.depth, both.tail[0], both.tail[1] = x.Uses|y.Uses, depth, x, y
	return n
}

// StorageOnly is the error for computing with a 16-bit float.
func StorageOnly(operation string, t dtype.Type) error {
	return array.Errorf(array.ErrShape, "%s does not apply to %s, which is only for storage; Cast it to float32 first", operation, t)
}

// NewCast converts x to t.
func NewCast(t dtype.Type, x *Node) *Node {
	if x.Type == t {
		return x
	}
	return derive(newNode(Cast, t, x), 1)
}

// NewBitcast reads the bits of x as a t of the same size.
func NewBitcast(t dtype.Type, x *Node) *Node {
	return derive(newNode(Bitcast, t, x), 1)
}

// With returns the same arithmetic, Take, Reduce or Require of other operands.
func (n *Node) With(args ...*Node) *Node {
	switch n.Op {
	case Take:
		return NewTake(args[0], n.Axis(), args[1])
	case TakeAlong:
		return NewTakeAlong(args[0], n.Axis(), args[1])
	case Reduce:
		return reduce(n.Axis(), ReducerKind(n.Bits), args[0], args[1:])
	case Require:
		return NewRequire(args[0], args[1], n.Label(), args[2:]...)
	default:
		return derive(newNode(n.Op, n.Type, args...), len(args))
	}
}

// NewTake reads x at the positions along axis that the vector index gives.
func NewTake(x *Node, axis int, index *Node) *Node {
	if index.Err() == nil && index.minRank > 1 {
		return Failed(array.Errorf(array.ErrShape, "an index must be a vector, but %s", index.describeRank()))
	}
	if err := array.CheckIndexType("the index", index.Type); err != nil {
		return Failed(err)
	}
	n := along(derive(newNode(Take, x.Type, x, index), 1), axis)
	if n.rank == 1 { // a gathered vector is one value a row, at any rank
		n.axis, n.rank = 0, AnyRank
	}
	return n
}

// NewTakeAlong reads x with the position along axis that index gives at each point.
func NewTakeAlong(x *Node, axis int, index *Node) *Node {
	if err := array.CheckIndexType("the index", index.Type); err != nil {
		return Failed(err)
	}
	n := along(derive(newNode(TakeAlong, x.Type, x, index), 2), axis)
	if n.Err() == nil && x.rank == 1 {
		return NewTake(x, axis, index)
	}
	return n
}

// NewReduce folds x along axis, which stays with extent 1.
// Bits holds the reducer's kind, and a Fold's identity and combination follow x in Args.
func NewReduce(x *Node, axis int, r *Reducer) *Node {
	return reduce(axis, r.Kind, x, r.Parts())
}

func reduce(axis int, kind ReducerKind, x *Node, parts []*Node) *Node {
	var room [3]*Node
	n := newNode(Reduce, x.Type, append(append(room[:0], x), parts...)...)
	n.Bits = uint64(kind)
	return along(derive(n, 1), axis)
}

// NewRows reads the count rows of x along axis in another order, with some placeholders bound.
// Unlike in a Take, an extent of 1 stretches. The order and the bindings are vectors over the new
// positions. Args are x, the order and the bindings of the roles in Bits.
func NewRows(x *Node, axis, count int, order *Node, bindings *Bindings) *Node {
	args, bound, uses := []*Node{x, order}, RoleSet(0), order.Uses
	for role, value := range bindings {
		if value != nil {
			args, bound, uses = append(args, value), bound|1<<role, uses|value.Uses
		}
	}
	n := newNode(Rows, x.Type, args...)
	n.Extent, n.Bits = count, uint64(bound)
	if n = along(derive(n, 1), axis); n.Err() == nil {
		n.Uses = x.Uses&^bound | uses
	}
	return n
}

// derive completes a node whose rank is that of its first arguments.
func derive(n *Node, ranked int) *Node {
	n.rank = AnyRank
	var witness *Node
	for i, arg := range n.Args() {
		if arg.Err() != nil {
			return arg
		}
		n.Uses |= arg.Uses
		n.depth = max(n.depth, arg.depth+1)
		if i >= ranked {
			continue
		}
		n.minRank = max(n.minRank, arg.minRank)
		if arg.rank == AnyRank {
			continue
		}
		if witness != nil && witness.rank != arg.rank {
			return Failed(array.Errorf(array.ErrShape, "%s but %s; add an axis with Unsqueeze", witness.describeRank(), arg.describeRank()))
		}
		witness, n.rank = arg, arg.rank
	}
	if n.Op == Reduce {
		n.Uses = n.Args()[0].Uses // the reducer's own placeholders are bound
	}
	if n.depth > MaxNodes {
		return Failed(ErrTooLarge)
	}
	return n
}

// ErrTooLarge refuses a formula past MaxNodes.
var ErrTooLarge = array.Errorf(array.ErrShape, "the formula has more than %d nodes; store a part of it in a view first", MaxNodes)

// along gives a new node its axis, and resolves that if the rank is known.
func along(n *Node, axis int) *Node {
	if n.Err() != nil {
		return n
	}
	rank := n.Rank()
	if rank == AnyRank {
		rank = array.MaxRank
	}
	resolved, err := array.Axis(axis, rank)
	if err != nil {
		return Failed(err)
	}
	if n.axis = int8(axis); n.rank != AnyRank {
		n.axis = int8(resolved)
	}
	n.minRank = max(n.minRank, n.axis+1, -n.axis)
	return n
}

// RankIn returns the rank at which n is evaluated inside a formula of the given rank.
func (n *Node) RankIn(surroundings int) int {
	if n.rank == AnyRank {
		return surroundings
	}
	return n.Rank()
}
