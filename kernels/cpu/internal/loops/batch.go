package loops

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// Most of the time of a short line goes into merging its lanes, and finishing its total in one lane. So a batch of
// lines is merged in pairs, until one vector holds a total in each lane. The order of each sum is that of mergeLanes.

// batchVectors is the length of the longest line that is batched.
const batchVectors = 2

// batch is how the totals of several lines are finished. Its lanes run along the parallel loop over the lines.
type batch struct {
	tiling
	folds []tiledFold    // their totals are the parts of Acc
	nest  *nest.Nest     // without the rare arms of its stores
	rare  *kernel.Node   // a mask that is set where a line needs such an arm
	ofRow []*kernel.Node // in a map, what each row needs of its totals; the stores of nest read these as the parts of Acc
}

// chooseBatch returns nil if each line is better finished alone.
func (g *generator) chooseBatch() *batch {
	switch {
	case g.When != nil || g.InOrder() || !g.unrolled():
		return nil
	case g.across():
		return g.batchOfLines()
	case g.Reduction == nil && g.Lane > 0 && g.class.Most <= batchVectors*g.lanes:
		return g.batchOfRows()
	}
	return nil
}

func (g *generator) newBatch(along kernel.Var) *batch {
	k, n := *g.Kernel, *g.Nest
	n.Kernel, k.Stores = &k, slices.Clone(k.Stores)
	b := &batch{tiling: tiling{along: along, slots: 1}, nest: &n, rare: g.b.Int(dtype.Int32, 0)}
	usual := g.b.Rewriter(func(s kernel.Spec) *kernel.Node {
		if s.Op != ir.Rarely {
			return nil
		}
		b.rare = g.b.Op(ir.Where, s.Args[0], g.b.Int(dtype.Int32, -1), b.rare)
		return s.Args[2]
	})
	for i, s := range k.Stores {
		k.Stores[i].Value = usual(s.Value)
	}
	return b
}

// batchOfLines serves a reduction, which stores a vector of results.
func (g *generator) batchOfLines() *batch {
	b := g.newBatch(kernel.Var(len(g.Dims) - 1))
	b.folds, b.nest.Lane = []tiledFold{{g.ownFold(), g.tiling}}, b.along
	roots := []*kernel.Node{b.rare}
	for i, s := range b.nest.Stores {
		if !s.Address.Vars.Has(b.along) {
			return nil
		}
		roots = append(roots, s.Value, g.destination(i), g.b.Var(s.Value.Type, kernel.Acc))
	}
	return g.fitted(b, roots)
}

// batchOfRows serves a map whose rows need totals of their own, as in x over its length.
func (g *generator) batchOfRows() *batch {
	b := g.newBatch(g.Lane - 1)
	totals := g.b.Replacer(func(n *kernel.Node) *kernel.Node {
		if n.Op != opFold || !n.Vars.Has(b.along) {
			return nil
		}
		b.folds = append(b.folds, g.innerFold(n))
		return g.b.Part(n.Type, kernel.Acc, len(b.folds)-1)
	})
	ofRow := g.b.Replacer(func(n *kernel.Node) *kernel.Node {
		if !n.Vars.Has(kernel.Acc) || n.Vars.Has(g.Lane) || n.Type == dtype.Bool {
			return nil
		}
		b.ofRow = append(b.ofRow, n)
		return g.b.Part(n.Type, kernel.Acc, len(b.ofRow)-1)
	})
	for i, s := range b.nest.Stores {
		value := totals(s.Value)
		if b.nest.Stores[i].Value = ofRow(value); kernel.Holds(isFold, value, s.Address) || kernel.Holds(isLong, b.nest.Stores[i].Value) {
			return nil
		}
	}
	if b.rare = totals(b.rare); len(b.ofRow) == 0 || b.rare.Vars.Has(g.Lane) {
		return nil
	}
	return g.fitted(b, append([]*kernel.Node{b.rare}, b.ofRow...))
}

// fitted gives a batch its lanes. It returns nil unless its folds are short, and some formulas suit those lanes.
func (g *generator) fitted(b *batch, roots []*kernel.Node) *batch {
	unfit := func(n *kernel.Node) bool {
		return isFold(n) || n.Op == ir.Load && (n.Vars.Has(kernel.Acc) || n.Vars.Has(b.along) && n.Args[0].AccessAlong(b.along) != kernel.Contiguous)
	}
	lanesOf := func(f tiledFold) int { return min(f.lanes, 2*lir.UnzipBytes/f.totalBytes()) }
	b.lanes = lanesOf(b.folds[0])
	if g.Dims[b.along].Extent.IsInt(1) || kernel.Holds(unfit, roots...) ||
		slices.ContainsFunc(b.folds, func(f tiledFold) bool { return !g.isShort(f) || lanesOf(f) != b.lanes }) {
		return nil
	}
	fits := false
	g.retiled(b.tiling, func() {
		g.chooseTile(roots, false, 1)
		fits = g.lanes >= b.lanes
	})
	if !fits {
		return nil
	}
	return b
}

// isShort reports whether a fold fills a vector or two, with terms that are cheap to repeat.
func (g *generator) isShort(f tiledFold) bool {
	return f.unrolled() && f.lanes/2 < f.class.Most && f.class.Most <= batchVectors*f.lanes && f.lanes*f.totalBytes() >= lir.UnzipBytes &&
		!slices.ContainsFunc(f.Accumulators, func(a kernel.Accumulator) bool { return a.Identity.Type.Size() != f.totalBytes() }) &&
		!kernel.Holds(isLong, g.formulasOf(f.Accumulators)...)
}

func isFold(n *kernel.Node) bool { return n.Op == ir.Loop || n.Op == opFold }

func isLong(n *kernel.Node) bool { return isFold(n) || nest.IsElementary(n.Op) }

func (f *fold) totalBytes() int { return f.Accumulators[0].Identity.Type.Size() }
