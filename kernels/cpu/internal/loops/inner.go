package loops

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// A Loop that depends on the variable of the lanes folds down, in each lane for itself. One that does not may lay the
// lanes along its own variable, and fold across. Its formulas must then be prepared for other lanes than those around
// it, so until it is emitted it hides behind an opFold. Bits is its position in generator.folds, and the arguments only
// carry its variables.
const opFold = lir.FirstPrivate

// hider returns a function that hides the Loops which get lanes of their own, where the lanes run along a variable.
func (g *generator) hider(lane kernel.Var) func(*kernel.Node) *kernel.Node {
	return g.b.Replacer(func(n *kernel.Node) *kernel.Node {
		switch {
		case n.Op == ir.Loop && g.ownsLanes(n, lane):
			return g.hidden(n)
		case n.Op == ir.Loop && !n.Vars.Has(lane):
			return g.b.Make(n.MapArgs(g.hider(nest.NoLane)))
		}
		return nil
	})
}

func (g *generator) ownsLanes(loop *kernel.Node, lane kernel.Var) bool {
	_, own := nest.LoopCost(loop, lane)
	return own && (!loop.Vars.Has(kernel.Acc) || g.across() || g.Scalar)
}

func (g *generator) hidden(loop *kernel.Node) *kernel.Node {
	if !slices.Contains(g.folds, loop) {
		g.folds = append(g.folds, loop)
	}
	s := kernel.Spec{Op: opFold, Type: loop.Type, Bits: uint64(slices.Index(g.folds, loop))}
	n := g.b.Make(s)
	for v := range loop.Vars.All() {
		s.Args = [4]*kernel.Node{n, g.b.Var(dtype.Int32, v)}
		n = g.b.Make(s)
	}
	return n
}

// retiled runs body with the vectors laid in another way.
func (g *generator) retiled(t tiling, body func()) {
	outer := g.tiling
	g.tiling = t
	body()
	g.tiling = outer
}

// tiledFold is a fold whose lanes run along its own variable.
type tiledFold struct {
	*fold
	tiling
}

// innerFold returns that of a hidden Loop.
func (g *generator) innerFold(n *kernel.Node) (f tiledFold) {
	loop := g.folds[n.Bits]
	v, count, class := kernel.Var(loop.Bits), loop.Args[1], nest.ClassOf(loop.Args[1])
	if count.Op == nest.Ranged {
		count = count.Args[0]
	}
	f.fold = &fold{v: v, first: g.int(0), end: g.prepare(count, nil)}
	f.Accumulators = []kernel.Accumulator{{Term: g.hider(v)(loop.Args[0]), Identity: loop.Args[2], Combine: loop.Args[3]}}
	g.retiled(tiling{along: v, class: class, extent: count}, func() {
		g.chooseTile(g.formulasOf(f.Accumulators), true, 1)
		f.tiling = g.tiling
	})
	return f
}

// innerAcross emits a hidden Loop. The result is in the first lane.
func (g *generator) innerAcross(n *kernel.Node) (result lir.Value) {
	f := g.innerFold(n)
	g.retiled(f.tiling, func() { result = g.foldAcross(f.fold)[0] })
	return result
}

// innerDown emits prepared Loops that share a variable and a count as one loop, and returns their results.
func (g *generator) innerDown(all []*kernel.Node) []lir.Value {
	v, count, vector := kernel.Var(all[0].Bits), all[0].Args[1], g.varies(all[0])
	accs, identities := g.newValues(len(all)), make([]*kernel.Node, len(all))
	for i, n := range all {
		identities[i] = n.Args[2]
		start, lanes := g.inLanes(identities[i], vector)
		g.move(accs[i], start, n.Type, lanes)
	}
	rounds := all[0].Args[3].Rounds() && all[0].Bits&boundedLoop == 0
	g.inBlocks(&fold{v: v, first: g.int(0), end: count}, rounds, accs, identities, vector,
		func(position, limit lir.Value) {
			g.loop(v, position, limit, 1, func() {
				for i, n := range all {
					g.update(accs[i:i+1], nil, []*kernel.Node{g.b.Step(n.Args[3], n.Args[0])}, vector)
				}
			})
		},
		func(totals []lir.Value) {
			for i, n := range all {
				g.update(totals[i:i+1], accs[i:i+1], n.Args[3:4], vector)
			}
		})
	return accs
}

// boundedLoop marks, in the Bits of a prepared Loop, one that is too short to need blocks.
const boundedLoop = 1 << 8

// jam computes the Loops of several slots in one loop, so that each need not wait for its own last sum.
func (g *generator) jam(roots []*kernel.Node) {
	waiting := slices.DeleteFunc(kernel.UsualLoops(roots...), func(n *kernel.Node) bool {
		return !g.varies(n) || n.Vars&kernel.SetOf(kernel.Left, kernel.Right) != 0
	})
	for len(waiting) > 0 {
		first := waiting[0]
		var group []*kernel.Node
		waiting = slices.DeleteFunc(waiting, func(n *kernel.Node) bool {
			joins := n.Bits == first.Bits && n.Vars == first.Vars && n.Args[1] == first.Args[1] && n.Args[3] == first.Args[3]
			if joins {
				group = append(group, n)
			}
			return joins
		})
		g.hoisted(first, inNatural, func(g *generator, _ *kernel.Node) lir.Value {
			results := g.innerDown(group)
			for i, n := range group {
				g.scope.remember(g.useOf(n, inNatural), results[i])
			}
			return results[0]
		})
	}
}

// rarely emits a branch, behind which its first arm and all that only that needs are computed.
func (g *generator) rarely(n *kernel.Node) lir.Value {
	vector, result := g.varies(n), g.newValue()
	assign := func(arm *kernel.Node) {
		value, lanes := g.inLanes(arm, vector)
		g.move(result, value, n.Type, lanes)
	}
	assign(n.Args[2])
	holds := g.any(n.Args[0])
	code := g.guarded(func() { g.seldom(func() { assign(g.b.Op(ir.Where, n.Operands()...)) }) })
	g.skipping(lir.Inst{Cond: lir.Equal, Args: args{holds}}, code)
	return result
}
