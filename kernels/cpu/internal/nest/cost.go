package nest

import (
	"cmp"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// This file weighs the ways of laying lanes along a nest. The choice shapes the code and the order of sums, so it
// follows from classes alone, and never from a count of rows or from the machine.

// Ranged is a count of a Loop: its argument, which lies in the class that Bits holds.
const Ranged = ir.FirstPrivate

// FirstPrivate is where the next stage starts to number operations of its own.
const FirstPrivate = Ranged + 1

// InClass returns a count with what is known of it.
func InClass(b *kernel.Builder, count *kernel.Node, c kernel.Class) *kernel.Node {
	switch {
	case c.Exact():
		return b.Int(dtype.Int64, int64(c.Most))
	case c.Bounded():
		return b.Unary(Ranged, dtype.Int64, count, uint64(c.Least<<8|c.Most))
	}
	return count
}

// ClassOf undoes InClass.
func ClassOf(count *kernel.Node) kernel.Class {
	switch count.Op {
	case ir.Literal:
		return kernel.ClassOf(int(count.Bits))
	case Ranged:
		return kernel.Class{Least: int(count.Bits >> 8), Most: int(count.Bits & 0xff)}
	default:
		return kernel.Class{}
	}
}

// NoLane is a variable that no formula has.
const NoLane = kernel.LastLoop - 1

// No benchmark chose these.
const (
	FullLanes    = 8   // the extent from which a loop fills a vector
	typicalCount = 256 // of a loop without a bound
	foldCost     = 4   // of combining the lanes of a vector
)

// AccessCost is that of moving a vector, against that of an operation on it.
var AccessCost = [...]float64{kernel.Fixed: 0, kernel.Contiguous: 1, kernel.Reversed: 1.5, kernel.Scattered: 10}

// Typical is an extent of class c.
func Typical(c kernel.Class) float64 { return float64(cmp.Or(c.Most, typicalCount)) }

// LoopCost estimates one evaluation of a Loop inside loops whose lanes run along a variable. It also reports
// whether the Loop had better lay the lanes along its own variable, which it can if it does not depend on the other.
func LoopCost(loop *kernel.Node, lane kernel.Var) (cost float64, ownLanes bool) {
	v, count := kernel.Var(loop.Bits), Typical(ClassOf(loop.Args[1]))
	if loop.Vars.Has(lane) {
		return count * termCost(loop.Args[0], v, lane), false
	}
	alone := count * termCost(loop.Args[0], v, NoLane)
	together := max(count/FullLanes, 1)*termCost(loop.Args[0], v, v) + foldCost
	return min(alone, together), together < alone
}

// termCost is that of one step along v.
func termCost(term *kernel.Node, v, lane kernel.Var) float64 {
	cost := 1.0
	for _, n := range kernel.Outermost(func(n *kernel.Node) bool { return kernel.IsLoop(n) || kernel.IsLoad(n) }, term) {
		switch {
		case !n.Vars.Has(v):
		case n.Op == ir.Load:
			cost += max(AccessCost[n.Args[0].AccessAlong(lane)], 0.5)
		default:
			inner, _ := LoopCost(n, lane)
			cost += inner
		}
	}
	if kernel.Holds(func(n *kernel.Node) bool { return IsElementary(n.Op) && n.Vars.Has(v) }, term) {
		cost += FullLanes
	}
	return cost
}

// IsElementary reports whether op takes a polynomial.
func IsElementary(op ir.Op) bool { return ir.Exp <= op && op <= ir.Pow }
