package schedule

import (
	"cmp"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// No benchmark chose these.
const (
	shortLanes  = 4       // what a segment is taken to fill
	outerWeight = 1.0 / 8 // of an access outside the loop over rows: a scatter there outweighs a plain load inside
	mergeWeight = 0.6     // of an operation that merges lanes, which overlaps those of the next line
	storeWeight = 1.5     // a scatter costs more than a gather

	// mostHeads is the most values of the loop around a narrow row that one step covers.
	mostHeads = 8
	// keysAtOnce is how many keys are read before the first of their stores. A processor that lets no load pass a
	// store of unknown address, as in many virtual machines, would otherwise wait for each key in turn.
	keysAtOnce = 4
)

// vectorise chooses the lane that moves an element at the least cost, and compiles in what the classes of the widths tell.
func vectorise(k *kernel.Kernel, params []uint64) *nest.Nest {
	var b kernel.Builder
	k = k.Rewrite(b.Rewriter(func(s kernel.Spec) *kernel.Node {
		if s.Op != ir.Loop {
			return nil
		}
		s.Args[1] = nest.InClass(&b, s.Args[1], k.ClassAt(s.Args[1], params))
		return b.Make(s)
	}))
	n, last := &nest.Nest{Kernel: k, Lane: chooseLane(k, params)}, kernel.Var(len(k.Dims)-1)
	switch {
	case n.Lane == nest.NoLane:
		n.Lane, n.Scalar = last, true
	case n.Lane < last:
		n.Kernel, n.Lane = moveInnermost(k, int(n.Lane)), last
	}
	if !n.Scalar {
		specialise(n, params)
	}
	return n
}

func chooseLane(k *kernel.Kernel, params []uint64) kernel.Var {
	r, last := k.Reduction, kernel.Var(len(k.Dims)-1)
	if k.Dims[last].InOrder {
		return nest.NoLane
	}
	if r != nil && r.Keys != nil || sharesRow(k) {
		return last
	}
	best, least := kernel.Row, math.Inf(1)
	consider := func(v kernel.Var, lanes float64) {
		if cost := elementCost(k, params, v, min(lanes, nest.FullLanes)); cost < least {
			best, least = v, cost
		}
	}
	for d, dim := range slices.Backward(k.Dims) {
		if s := k.Segmented(); !dim.InOrder && (r == nil || !dim.Extent.IsInt(1) && (s == nil || s.Dim != d)) {
			consider(kernel.Var(d), nest.Typical(k.ClassAt(dim.Extent, params)))
		}
	}
	switch {
	case r == nil:
	case r.Segments != nil:
		consider(kernel.Row, shortLanes)
	case best == last && slides(k, params):
	default:
		consider(kernel.Row, max(nest.Typical(k.ClassAt(r.Length, params)), 1))
	}
	if len(kernel.UsualLoops(k.Roots()...)) > 0 {
		consider(nest.NoLane, 1)
	}
	return best
}

// slides reports whether a reduction moves a window along a long operand. Lanes along the output then read it as
// well as lanes along the window do, and need no merging.
func slides(k *kernel.Kernel, params []uint64) bool {
	last := kernel.Var(len(k.Dims) - 1)
	reads := func(access kernel.Access) func(*kernel.Node) bool {
		return func(n *kernel.Node) bool {
			return n.Op == ir.Load && n.Args[0].AccessAlong(kernel.Row) == kernel.Contiguous && n.Args[0].AccessAlong(last) == access
		}
	}
	return !k.ClassAt(k.Dims[last].Extent, params).Bounded() &&
		kernel.Holds(reads(kernel.Contiguous), k.Roots()...) && !kernel.Holds(reads(kernel.Scattered), k.Roots()...)
}

// sharesRow reports whether a map has a Loop that runs once before its last parallel loop.
func sharesRow(k *kernel.Kernel) bool {
	last := len(k.Dims) - 1
	return k.Reduction == nil && !k.Dims[last].Extent.IsInt(1) &&
		slices.ContainsFunc(kernel.Outermost(kernel.IsLoop, k.Roots()...), func(n *kernel.Node) bool { return !n.Vars.Has(kernel.Var(last)) })
}

// elementCost is that of the loads, Loops and stores for one element, if so many lanes run along v.
func elementCost(k *kernel.Kernel, params []uint64, v kernel.Var, lanes float64) float64 {
	step, apart := 1.0, 0.0
	add := func(offset *kernel.Node, weight float64) {
		if k.Reduction != nil && !offset.Vars.Has(kernel.Row) {
			weight *= outerWeight
		}
		step += weight * nest.AccessCost[offset.AccessAlong(v)]
	}
	for _, s := range k.Stores {
		add(s.Address, storeWeight)
	}
	for _, n := range kernel.Outermost(func(n *kernel.Node) bool { return kernel.IsLoad(n) || kernel.IsLoop(n) }, k.Roots()...) {
		if n.Op == ir.Load {
			kernel.Walk(func(n *kernel.Node) {
				if n.Op == ir.Load {
					add(n.Args[0], 1)
				}
			}, n)
		}
	}
	for _, loop := range kernel.UsualLoops(k.Roots()...) {
		cost, _ := nest.LoopCost(loop, v)
		r := k.Reduction
		if r != nil && !loop.Vars.Has(kernel.Row) {
			cost /= nest.Typical(k.ClassAt(r.Length, params))
		}
		if r != nil && v == kernel.Row && !loop.Vars.Has(v) {
			apart += cost
		} else {
			step += cost
		}
	}
	if r := k.Reduction; v == kernel.Row && r.Segments == nil {
		apart += mergeCost(r) / nest.Typical(k.ClassAt(r.Length, params)) * math.Ceil(math.Log2(lanes))
	}
	if v == nest.NoLane && kernel.Holds(func(n *kernel.Node) bool { return nest.IsElementary(n.Op) }, k.Roots()...) {
		step += nest.FullLanes
	}
	return step/lanes + apart
}

// mergeCost is what combining two halves of the lanes costs, beyond what it does for a sum.
func mergeCost(r *kernel.Reduction) float64 {
	var combines []*kernel.Node
	for _, a := range r.Accumulators {
		combines = append(combines, a.Combine)
	}
	operations := len(combines) - 2
	kernel.Walk(func(n *kernel.Node) {
		if n.Args[0] != nil {
			operations++
		}
	}, combines...)
	return mergeWeight * float64(max(operations, 0))
}

// specialise gives a nest the class of its lanes, and compiles in the strides that put narrow rows side by side,
// so that the vectors of a step share one address.
func specialise(n *nest.Nest, params []uint64) {
	if n.Lane == kernel.Row {
		if n.Reduction.Segments == nil {
			n.Class = n.ClassAt(n.Reduction.Length, params)
		}
		return
	}
	width := n.Dims[n.Lane].Extent
	if n.Class = n.ClassAt(width, params); !n.Class.Bounded() || n.Lane == 0 || kernel.Holds(kernel.IsLoop, n.Roots()...) {
		return
	}
	head := n.Dims[n.Lane-1]
	if r := n.Reduction; head.InOrder || r != nil && r.Keys != nil && r.Keys.Dim == int(n.Lane-1) {
		n.Heads = keysAtOnce
	} else if head.Width && (n.When == nil || !n.When.Vars.Has(n.Lane-1)) {
		n.Heads = min(cmp.Or(n.ClassAt(head.Extent, params).Least, mostHeads), mostHeads)
	}
	if n.Heads > 0 && n.Class.Exact() {
		var b kernel.Builder
		n.Kernel = n.Rewrite(b.Rewriter(func(s kernel.Spec) *kernel.Node {
			if s.Op == ir.Param && s == width.Spec {
				return b.Int(dtype.Int64, int64(n.Class.Most))
			}
			return nil
		}))
	}
}

// transposes reports whether a map reads across the lines of an operand that another of its loops walks along.
func transposes(n *nest.Nest) bool {
	return n.Reduction == nil && !n.Scalar && kernel.Holds(func(load *kernel.Node) bool {
		if load.Op != ir.Load || load.Args[0].AccessAlong(n.Lane) != kernel.Scattered {
			return false
		}
		for v := range n.Lane {
			if load.Args[0].AccessAlong(v) == kernel.Contiguous {
				return true
			}
		}
		return false
	}, n.Roots()...)
}

// moveInnermost returns k with one parallel loop made the last.
func moveInnermost(k *kernel.Kernel, moved int) *kernel.Kernel {
	position := func(d int) int {
		switch {
		case d == moved:
			return len(k.Dims) - 1
		case moved < d && d < len(k.Dims):
			return d - 1
		}
		return d
	}
	var b kernel.Builder
	renumbered := k.Rewrite(b.Rewriter(func(s kernel.Spec) *kernel.Node {
		if s.Op != ir.Var || kernel.Var(s.Bits) >= kernel.Row {
			return nil
		}
		return b.Var(s.Type, kernel.Var(position(int(s.Bits))))
	}))
	renumbered.Dims = slices.Concat(k.Dims[:moved], k.Dims[moved+1:], k.Dims[moved:moved+1])
	if s := renumbered.Segmented(); s != nil {
		renumbered.Reduction.Segments = &kernel.Segments{Dim: position(s.Dim), Offsets: s.Offsets}
	}
	return renumbered
}
