package ir

import (
	"slices"

	"github.com/skiff/skiff/internal/core/dtype"
)

// Role says what a placeholder stands for.
type Role uint8

// The roles. Those from SrcID on belong to an edge of a graph.
const (
	Result  Role = iota // of a reduction, in Final
	Left                // of a Fold
	Right               // of a Fold
	Total               // of the terms, before a reduction settles its result
	Segment             // or key, being reduced
	SrcID
	DstID
	EdgeID
	EdgeType
	SrcOutDegree
	DstInDegree
	NumRoles
)

var roleNames = [NumRoles]string{"result", "a", "b", "total", "Segment", "SrcID", "DstID", "EdgeID", "EdgeType", "SrcOutDegree", "DstInDegree"}

func (r Role) String() string { return roleNames[r] }

// RoleSet is a set of roles.
type RoleSet uint16

// Has reports whether r is in s.
func (s RoleSet) Has(r Role) bool { return s>>r&1 != 0 }

// OfEdges reports whether any role in s belongs to an edge.
func (s RoleSet) OfEdges() bool { return s>>SrcID != 0 }

// Bindings gives some roles a value.
type Bindings [NumRoles]*Node

// NewPlaceholder returns a value that a primitive or a Rows node supplies. Bits holds the role.
func NewPlaceholder(t dtype.Type, role Role) *Node {
	return &Node{Op: Placeholder, Type: t, Bits: uint64(role), rank: AnyRank, Uses: 1 << role}
}

var results = func() (all [dtype.Count]*Node) {
	for t := range all {
		all[t] = NewPlaceholder(dtype.Type(t), Result)
	}
	return all
}()

// ResultOf is NewPlaceholder(t, Result), and allocates nothing.
func ResultOf(t dtype.Type) *Node { return results[t] }

// Is reports whether n is the placeholder with the given role.
func (n *Node) Is(role Role) bool { return n.Op == Placeholder && Role(n.Bits) == role }

// Bindings returns what a Rows node binds.
func (n *Node) Bindings() (b Bindings) {
	values := n.Args()[2:]
	for role := range NumRoles {
		if RoleSet(n.Bits).Has(role) {
			b[role], values = values[0], values[1:]
		}
	}
	return b
}

// IsMessage reports whether n is a Rows node over the edges of a graph.
func (n *Node) IsMessage() bool { return n.Op == Rows && RoleSet(n.Bits).Has(EdgeID) }

// Walk visits each node under root once, before its arguments, which it skips if visit returns false.
func Walk(root *Node, visit func(*Node) bool) {
	seen := make(map[*Node]bool, 8)
	var walk func(*Node)
	walk = func(n *Node) {
		if seen[n] {
			return
		}
		if seen[n] = true; visit(n) {
			for _, arg := range n.Args() {
				walk(arg)
			}
		}
	}
	walk(root)
}

// Replace returns root, which may be nil, with some nodes replaced. The rule gives nil for a node that stays, and then
// meets its operands. Nothing under a Rows may change.
func Replace(root *Node, rule func(*Node) *Node) *Node {
	done := map[*Node]*Node{}
	var replace func(*Node) *Node
	replace = func(n *Node) *Node {
		if n == nil || done[n] != nil {
			return done[n]
		}
		if done[n] = rule(n); done[n] == nil {
			args := slices.Clone(n.Args())
			for i := range args {
				args[i] = replace(args[i])
			}
			if done[n] = n; !slices.Equal(args, n.Args()) {
				done[n] = n.With(args...)
			}
		}
		return done[n]
	}
	return replace(root)
}

// Bind returns root with a value in place of the placeholders of a role.
func Bind(root *Node, role Role, value *Node) *Node {
	done := map[*Node]*Node{}
	var bind func(*Node) *Node
	bind = func(n *Node) *Node {
		switch {
		case !n.Uses.Has(role) || n.Op == Rows: // lowering refuses one that is left
			return n
		case n.Is(role):
			return value
		case done[n] == nil:
			args := slices.Clone(n.Args())
			for i := range args {
				if n.Op != Reduce || i == 0 {
					args[i] = bind(args[i])
				}
			}
			done[n] = n.With(args...)
		}
		return done[n]
	}
	return bind(root)
}
