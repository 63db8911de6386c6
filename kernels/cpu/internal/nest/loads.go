package nest

import (
	"math/bits"
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
)

// IndirectLoad reads rows through an index in no order, so the processor cannot foresee its addresses.
type IndirectLoad struct {
	*kernel.Node
	Along kernel.Var // the innermost variable of the index
}

// IndirectLoads finds those of the innermost loop whose lanes lie side by side, or all read one element.
func (n *Nest) IndirectLoads() []IndirectLoad { return n.loadsThroughIndices(false, n.isLocal) }

// GathersRows reports whether there would be IndirectLoads if no operand were Local. That is a hint which earlier
// calls may change, so the order of a sum must not depend on it.
func (n *Nest) GathersRows() bool {
	return len(n.loadsThroughIndices(false, func(*kernel.Node) bool { return false })) > 0
}

func (n *Nest) isLocal(load *kernel.Node) bool { return n.Operands[load.Bits].Local }

// maxScatteredLoads bounds the size of a loop, since each is prefetched lane by lane.
const maxScatteredLoads = 4

// ScatteredLoads finds the first few loads of the innermost loop in which each lane follows an index of its own.
// In a map in order that has no lanes, it is the element to be written.
func (n *Nest) ScatteredLoads() []IndirectLoad {
	if n.Scalar && n.Dims[n.Lane].InOrder {
		var b kernel.Builder
		if written := b.Load(n.Stores[0].Value.Type, 0, n.Stores[0].Address); n.readsAhead(written) {
			return []IndirectLoad{{written, n.Lane}}
		}
	}
	if n.Reduction != nil && n.Lane != kernel.Row || n.InOrder() || n.Scalar {
		return nil
	}
	found := slices.DeleteFunc(n.loadsThroughIndices(true, n.isLocal), func(load IndirectLoad) bool { return load.Along != n.Lane })
	return found[:min(len(found), maxScatteredLoads)]
}

// innermost returns the formulas of the innermost loop.
func (n *Nest) innermost() (roots []*kernel.Node) {
	if n.Reduction != nil {
		return n.Reduction.Terms()
	}
	for _, s := range n.Stores {
		roots = append(roots, s.Value)
	}
	return roots
}

// readsAhead reports whether a node is a load of the innermost loop, whose address is cheap to compute for a later step.
func (n *Nest) readsAhead(node *kernel.Node) bool {
	return node.Op == ir.Load && (n.Reduction == nil || node.Vars.Has(kernel.Row)) &&
		node.Vars < kernel.SetOf(kernel.FirstLoop) && !kernel.Holds(kernel.IsLoop, node)
}

func (n *Nest) loadsThroughIndices(scattered bool, skips func(index *kernel.Node) bool) (found []IndirectLoad) {
	lane := n.Lane
	if n.Scalar {
		lane = NoLane
	}
	indices := map[*kernel.Node]kernel.VarSet{} // the variables of the loads under each node
	kernel.Walk(func(node *kernel.Node) {
		var vars kernel.VarSet
		for _, arg := range node.Operands() {
			vars |= indices[arg]
		}
		if indices[node] = vars; node.Op != ir.Load {
			return
		}
		if !skips(node) {
			indices[node] = node.Vars
		}
		if vars != 0 && n.readsAhead(node) && (node.Args[0].AccessAlong(lane) == kernel.Scattered) == scattered {
			found = append(found, IndirectLoad{node, kernel.Var(bits.Len64(uint64(vars)) - 1)})
		}
	}, n.innermost()...)
	return found
}

// StreamedLoads finds the loads that walk straight through memory. A plain map is left to the processor's own prefetcher,
// since its stores need the same queues. One in order stores to the cache alone, and one with a Loop cannot run far ahead.
func (n *Nest) StreamedLoads() (found []*kernel.Node) {
	if n.Reduction == nil && !n.InOrder() && len(kernel.UsualLoops(n.innermost()...)) == 0 {
		return nil
	}
	kernel.Walk(func(node *kernel.Node) {
		if n.readsAhead(node) && node.Args[0].AccessAlong(n.Lane) == kernel.Contiguous && !kernel.Holds(kernel.IsLoad, node.Args[0]) {
			found = append(found, node)
		}
	}, n.innermost()...)
	return found
}

// DownColumns reports whether the lanes run down a column of what an offset addresses, and the heads along its rows.
func (n *Nest) DownColumns(offset *kernel.Node) bool {
	head := n.Lane - 1
	if r := n.Reduction; r != nil && r.Keys != nil { // the rows will take the place of the keys
		head = kernel.Row
	}
	return n.Heads > 1 && offset.AccessAlong(n.Lane) == kernel.Scattered && offset.AccessAlong(head) == kernel.Contiguous &&
		!kernel.Holds(kernel.IsLoad, offset)
}

// ColumnLoads finds the loads that go DownColumns.
func (n *Nest) ColumnLoads() (found []*kernel.Node) {
	kernel.Walk(func(node *kernel.Node) {
		if node.Op == ir.Load && n.DownColumns(node.Args[0]) {
			found = append(found, node)
		}
	}, n.Roots()...)
	return found
}

// BlockLoads finds the loads of a fold down segments in which each lane has a run of memory, one after another.
func (n *Nest) BlockLoads() (found []*kernel.Node) {
	if n.Segmented() == nil || n.Lane == kernel.Row || !n.Class.Exact() {
		return nil
	}
	kernel.Walk(func(node *kernel.Node) {
		if n.readsAhead(node) && node.Args[0].AccessAlong(n.Lane) == kernel.Scattered && node.Args[0].AccessAlong(kernel.Row) == kernel.Contiguous &&
			!kernel.Holds(func(index *kernel.Node) bool { return index.Op == ir.Load && index.Vars.Has(n.Lane) }, node.Args[0]) {
			found = append(found, node)
		}
	}, n.innermost()...)
	return found
}
