// Package loops turns a loop nest into vector code for the ideal machine of package lir.
//
// One step of the innermost loop covers a tile: a few vectors, each called a slot. The formula of a
// slot is the kernel's own with its variables moved, so unrolling, masking and prefetching are all
// rewrites of formulas. Each node is then computed once, in the outermost loop that binds its variables.
package loops

import (
	"math/bits"

	"github.com/skiff/skiff/internal/ir"
	"github.com/skiff/skiff/internal/kernel"
	"github.com/skiff/skiff/kernels/cpu/internal/expand"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// Target is what the generator needs to know of an instruction set.
type Target interface {
	expand.Target
	VectorBytes() int
	Scatters() bool
}

const (
	// Tile is the most elements that one step covers along the lanes.
	Tile = maxSlots * 16

	maxSlots     = 8 // leaves a machine of 16 registers room to compute the terms
	minLanes     = 4
	segmentLanes = 8
	// tileNodes bounds the nodes of all slots together, and so the size of a loop. No benchmark chose it.
	tileNodes = 256

	// laneNumber is the position of a lane in its vector. No kernel uses this variable.
	laneNumber = kernel.LastLoop
)

type generator struct {
	nest.Nest
	class
	target Target
	b      kernel.Builder

	lanes     int // in a vector
	slots     int // in a whole tile
	indirect  []nest.IndirectLoad
	streamed  []*kernel.Node
	scattered []nest.IndirectLoad

	lowerings map[*kernel.Node]func(*kernel.Node) *kernel.Node // by the number of lanes that take part
	narrow    map[*kernel.Node]*kernel.Node
	legalise  func(*kernel.Node) *kernel.Node

	program lir.Program
	scope   *scope
	streams bool // whether any store may bypass the cache
}

// Generate returns the code of n. It serves every nest of the same structure and Class.
func Generate(n *nest.Nest, target Target) *lir.Program {
	g := &generator{
		Nest: *n, class: classOf(n), target: target, program: lir.Program{Values: 1},
		lowerings: map[*kernel.Node]func(*kernel.Node) *kernel.Node{}, narrow: map[*kernel.Node]*kernel.Node{},
	}
	g.legalise = expand.Rewriter(&g.b, target, laneNumber)
	g.Kernel = n.Rewrite(g.b.Rewriter(g.foldHeadStride))
	g.chooseTile()
	g.indirect, g.streamed, g.scattered = g.IndirectLoads(), g.StreamedLoads(), g.ScatteredLoads()

	g.scope = &scope{code: &g.program.Code, varying: kernel.SetOf(laneNumber)}
	g.forEachPoint(0)
	if g.streams {
		g.unless(lir.Equal, g.general(g.word(g.Streaming())), 0, func() { g.emit(lir.Inst{Op: lir.Fence}) })
	}
	return &g.program
}

// across reports whether the lanes run along the reduced axis.
func (g *generator) across() bool { return g.Lane == kernel.Row }

// chooseTile gives a vector as many lanes as its widest values allow, and a tile as many slots as its size allows.
func (g *generator) chooseTile() {
	var roots []*kernel.Node
	if r := g.Reduction; r != nil {
		term := r.Term
		if sharesReduction(&g.Nest) { // its lanes run along the row
			term = g.b.Substitute(term, kernel.Row, g.variable(g.Lane))
		}
		roots = append(roots, term, r.Combine, g.b.Var(r.Identity.Type, kernel.Left))
	}
	if !g.across() {
		roots = append(roots, g.Value, g.destination(), g.b.Var(g.Value.Type, kernel.Acc))
	}
	for i, root := range roots {
		roots[i] = g.prepare(g.at(slot{}, root), nil)
	}
	widest, size, gathers := 4, 1, false
	kernel.Walk(func(n *kernel.Node) {
		if n.Vars&kernel.SetOf(laneNumber, kernel.Left, kernel.Right, kernel.Acc) != 0 {
			widest, size, gathers = max(widest, n.Type.Size()), size+1, gathers || n.Op == lir.Gather || n.Op == ir.Loop
		}
	}, roots...)

	g.lanes = g.target.VectorBytes() / widest
	for g.narrowRow && g.lanes > minLanes && g.lanes/2 >= g.remainder {
		g.lanes /= 2
	}
	if gathers && g.across() && g.Reduction.Segments != nil { // most are short, and a gather's idle lanes cost as much as the others
		g.lanes = min(g.lanes, segmentLanes)
	}
	g.slots = 1 << (bits.Len(uint(min(max(tileNodes/size, 1), maxSlots))) - 1)
	switch {
	case gathers && g.across():
		g.slots = 1
	case gathers:
		g.slots = min(g.slots, 2)
	case g.across() && g.narrowRow: // its slots share their accumulators
		g.slots = min(max(tileNodes/size, 1), 2*maxSlots)
	}
}

// destination is the element to write, as if it were read.
func (g *generator) destination() *kernel.Node {
	return g.b.Load(g.Operands[0].Type.Arithmetic(), 0, g.Address)
}
