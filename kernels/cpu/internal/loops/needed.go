package loops

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// ifNeeded runs body unless the kernel's When fails at every point of a tile.
func (g *generator) ifNeeded(tile []slot, body func()) {
	if g.When == nil {
		body()
		return
	}
	if w := g.When; w.Op == ir.Less && w.Args[0].Type == dtype.Int64 && !w.Vars.Has(g.Lane) && tile[len(tile)-1].head == 0 { // as for an empty segment
		x, y := g.general(g.prepare(w.Args[0], nil)), g.general(g.prepare(w.Args[1], nil))
		g.skipping(lir.Inst{Cond: lir.AtLeast, Args: args{x, y}}, g.forSegment(body))
		return
	}
	needed := g.b.Int(dtype.Int32, 0)
	for _, s := range tile {
		when := g.When
		if !g.across() {
			when = g.at(s, when)
		}
		needed = g.b.Op(ir.Or, needed, g.prepare(g.b.Op(ir.Where, when, g.b.Int(dtype.Int32, -1), g.b.Int(dtype.Int32, 0)), s.count))
	}
	g.skipping(lir.Inst{Cond: lir.Equal, Args: args{g.any(needed)}}, g.guarded(body))
}

// forSegment returns the code of body for one segment. Unlike guarded, it lets what all segments share be hoisted,
// unless that could be a whole loop.
func (g *generator) forSegment(body func()) []lir.Inst {
	s := g.Segmented()
	if s == nil || len(g.folds) > 0 || kernel.Holds(kernel.IsLoop, g.Roots()...) {
		return g.guarded(body)
	}
	segment := g.variable(kernel.Var(s.Dim))
	return g.detached(body, binding{segment, g.general(segment)})
}
