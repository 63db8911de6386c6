// Package loops turns a loop nest into vector code for the ideal machine of package lir.
//
// The words of this package:
//
//   - A lane is one element of a vector. The lanes run along one variable of the nest.
//   - A tile is what one step of the innermost loop covers: a few vectors, each called a slot.
//     With 16 lanes, a row of 40 is a tile of three slots, of which the last is masked to 8 lanes.
//     Where masks are not free, the last would overlap the second instead.
//   - A fold goes down if each lane has a result of its own, and across if the lanes share one and are merged at the end.
//   - To prepare a formula is to turn its loads into addresses, and its operations into those of a vector unit.
//
// The formula of a slot is the kernel's own with its variables moved, so unrolling, masking and prefetching are all
// rewrites of formulas. Each node is then computed once, in the outermost loop that binds its variables.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package loops

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/expand"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// Target is what the generator needs to know of an instruction set.
type Target interface {
	expand.Target
	Unit() Unit
}

// Unit describes a vector unit, and how it reaches memory.
type Unit struct {
	VectorBytes, Registers int
	LineBytes              int // of the cache; it places prefetches, and so changes no result

	Gathers, Scatters bool
	Masks             bool // whether an access can leave lanes out
	MasksFreely       bool // whether that costs nothing, also for stores, and for bytes and words
	Streams           bool // whether a store can bypass the cache
	Signs             bool // whether one instruction collects the signs of the lanes
	StreamsHalves     bool // whether memory comes faster in vectors of half the size, which cost no more arithmetic
	Raises            bool // whether it has lir.ReadRaised
	Indexes           bool // whether an address may have both a scaled index and a displacement
	FeedsNear         bool // whether lines go to the second-level cache, yet a busy core gains from asking some into the first
}

const (
	// Tile is the most elements that one step covers along the lanes.
	Tile = maxSlots * 16

	maxSlots      = 8 // leaves a machine of 16 registers room to compute the terms
	gatheredSlots = 16
	minLanes      = 4
	segmentLanes  = 8
	// A gather loads lane by lane. With fewer than nodesPerGather other operations, those loads set the pace, and
	// vectors of more than gatheredBytes would only slow some processors down.
	nodesPerGather, gatheredBytes = 16, 32
	// These are how many addresses are computed before the first store, where a loop has no lanes: if it reads
	// its output, and if it does not. The histograms and the scatter of bench/floor chose them.
	updatingSlots, storingSlots = 6, 8
	// Up to cheapNodes, a formula may take twice as many vectors to spare a gathered row its mask.
	cheapNodes = 16
	// A map of up to streamingNodes, such as a·x + y, waits for its loads and stores in vectors of any size.
	streamingNodes = 8
	// tileNodes bounds the nodes of all slots together, and so the size of a loop. No benchmark chose it.
	tileNodes = 256

	// laneNumber is the position of a lane in its vector. No kernel uses this variable.
	laneNumber = kernel.LastLoop
)

// Traits returns those of a code path that is built on this package.
func Traits(vectorBytes int) device.Traits {
	const sharedRow = 1 << 14 // the most elements of a row that stay in the cache from one pass over it to the next
	return device.Traits{
		SharedRow: sharedRow, NestsLoops: true, InOrder: true, Abreast: gatheredBytes / 4, FewThreads: true,
		VectorBytes: vectorBytes,
	}
}

// tiling is how vectors lie along a variable. A Loop that lays them along its own has its own.
type tiling struct {
	along  kernel.Var
	class  kernel.Class // of that variable's extent
	extent *kernel.Node // if that is bounded and not exact
	lanes  int          // in a vector; 1 if none is used
	slots  int          // in a whole tile
}

type generator struct {
	*nest.Nest
	tiling
	unit Unit
	b    kernel.Builder

	folds     []*kernel.Node // the Loops that have lanes of their own
	indirect  []nest.IndirectLoad
	streamed  []*kernel.Node
	scattered []nest.IndirectLoad
	batch     *batch // or nil

	gathersRows bool // unlike indirect, it may decide the order of a sum; see nest.Nest.GathersRows

	lowerings map[*kernel.Node]func(*kernel.Node) *kernel.Node // by the number of lanes that take part
	narrow    map[*kernel.Node]*kernel.Node
	shifts    map[*kernel.Node]bool         // of the slots that overlap
	offsets   map[*kernel.Node]*kernel.Node // for the index of a gather, its formula before it was fitted to a vector
	squares   map[*kernel.Node]square       // among the loads of the current tile
	legalise  func(*kernel.Node) *kernel.Node

	program lir.Program
	scope   *scope
	streak  streak
	streams bool // whether any store may bypass the cache
	chases  bool // see isChase
	inPairs bool // see takesPairs
	cold    bool // whether the code that is being emitted seldom runs
}

// Generate returns the code of n, and a few words on its form.
func Generate(n *nest.Nest, target Target) (program *lir.Program, form string) {
	own := *n
	g := &generator{
		Nest: &own, unit: target.Unit(), program: lir.Program{Values: 1}, shifts: map[*kernel.Node]bool{},
		lowerings: map[*kernel.Node]func(*kernel.Node) *kernel.Node{}, narrow: map[*kernel.Node]*kernel.Node{},
		offsets: map[*kernel.Node]*kernel.Node{},
	}
	g.legalise = expand.Rewriter(&g.b, target, laneNumber)
	g.Kernel = n.Rewrite(g.b.Rewriter(func(kernel.Spec) *kernel.Node { return nil })) // into this builder
	g.indirect, g.streamed, g.scattered = g.IndirectLoads(), g.StreamedLoads(), g.ScatteredLoads()
	g.gathersRows, g.chases = g.GathersRows(), g.isChase()
	g.Kernel = g.Rewrite(g.hider(g.lane()))
	if g.tileNest(); g.takesPairs() {
		g.slots, g.inPairs = 2, true
	}
	g.batch = g.chooseBatch()
	form = g.form()

	g.scope = &scope{code: &g.program.Code, varying: kernel.SetOf(laneNumber)}
	g.forEachHalfClass(func() { g.forEachPoint(0) })
	if g.chases {
		lir.Interleave(&g.program, func(in *lir.Inst) bool { return in.Op == lir.Gather }, len(g.program.Code))
	}
	if g.inPairs {
		lir.Interleave(&g.program, (*lir.Inst).IsFloatArithmetic, len(g.program.Code))
	}
	if g.streams {
		g.unless(lir.Equal, g.general(g.word(g.Streaming())), 0, func() { g.emit(lir.Inst{Op: lir.Fence}) })
	}
	return &g.program, form
}

// A map chases if at least so many of its gathers each need the one before, as in a binary search.
// Its slots then take each step together.
const chasedGathers, chasingSlots = 4, 4

func (g *generator) isChase() bool {
	depths, deepest := map[*kernel.Node]int{}, 0
	kernel.Walk(func(n *kernel.Node) {
		for _, arg := range n.Operands() {
			depths[n] = max(depths[n], depths[arg])
		}
		if n.Op == ir.Load && n.Args[0].AccessAlong(g.lane()) == kernel.Scattered {
			depths[n]++
		}
		deepest = max(deepest, depths[n])
	}, g.Roots()...)
	return deepest >= chasedGathers && len(depths) <= 2*tileNodes && g.unit.Gathers && g.Reduction == nil && !g.InOrder() && !kernel.Holds(kernel.IsLoop, g.Roots()...)
}

// takesPairs reports whether two vectors of a map should take each step together. An elementary function is a longer chain
// than a core with AVX2 looks ahead, and its few registers hold no more than two.
func (g *generator) takesPairs() bool {
	elementary := func(n *kernel.Node) bool { return nest.IsElementary(n.Op) }
	return g.unit.Registers <= 16 && g.slots > 1 && g.isLongMap() && !g.chases && kernel.Holds(elementary, g.Roots()...)
}

func (g *generator) lane() kernel.Var {
	if g.Scalar {
		return nest.NoLane
	}
	return g.Lane
}

// across reports whether the lanes run along the reduced axis, and share one result.
func (g *generator) across() bool { return g.Lane == kernel.Row && !g.Scans() }

func (g *generator) tileNest() {
	g.tiling = tiling{along: g.Lane, class: g.Class, lanes: 1, slots: 1}
	if g.Scalar {
		if g.InOrder() && len(g.folds) == 0 {
			if g.slots = storingSlots; g.Reads(0) {
				g.slots = updatingSlots
			}
		}
		return
	}
	if g.class.Bounded() { // then it is never cut, so its range ends at its extent
		g.extent = g.b.Param(dtype.Int64, g.Range(g.Lane)+1)
	}
	var roots []*kernel.Node
	accumulators := 1
	if r := g.Reduction; r != nil {
		roots, accumulators = g.formulasOf(r.Accumulators), len(r.Accumulators)
	}
	if !g.across() {
		for i, s := range g.Stores {
			roots = append(roots, s.Value, g.destination(i), g.b.Var(s.Value.Type, kernel.Acc))
		}
		if g.When != nil {
			roots = append(roots, g.When)
		}
	}
	g.chooseTile(roots, g.across(), accumulators)
	if g.across() && g.Reduction.Segments != nil && g.slots == 1 && len(g.scattered) > 0 {
		g.lanes = min(g.lanes, segmentLanes) // most are short, and a gather's idle lanes cost as much as the others
	}
}

func (g *generator) formulasOf(accumulators []kernel.Accumulator) (roots []*kernel.Node) {
	for _, a := range accumulators {
		roots = append(roots, a.Term, a.Stepping(), g.b.Var(a.Identity.Type, kernel.Left))
	}
	return roots
}

// chooseTile gives a vector as many lanes as the widest values of some formulas allow, and a tile as many slots as
// their size allows. Every formula that is evaluated in these lanes must be among them.
func (g *generator) chooseTile(roots []*kernel.Node, across bool, accumulators int) {
	g.lanes = minLanes // any number but 1 serves to find out what varies
	for i, root := range roots {
		roots[i] = g.prepare(g.at(slot{}, root), nil)
	}
	widest, widestGathered, count, gathers := 4, 4, 1, 0
	kernel.Walk(func(n *kernel.Node) {
		if n.Vars&kernel.SetOf(laneNumber, kernel.Left, kernel.Right, kernel.Acc) != 0 && n.Op != opFold {
			if widest, count = max(widest, n.Type.Size()), count+1; n.Op == lir.Gather {
				widestGathered, gathers = max(widestGathered, n.Type.Size()), gathers+1
			}
		}
	}, roots...)

	// Squares are cheap to load, so a map in order that widens them may fill a whole vector.
	if !g.InOrder() || !g.movesSquares() {
		widestGathered = widest
	}
	if g.lanes = g.unit.VectorBytes / widest; count < gathers*nodesPerGather {
		g.lanes = min(g.lanes, gatheredBytes/widestGathered)
	}
	if g.unit.StreamsHalves && count <= streamingNodes && gathers == 0 && g.isLongMap() {
		g.lanes /= 2
	}
	for g.class.Bounded() && g.lanes > minLanes && g.lanes/2 >= g.class.Most {
		g.lanes /= 2
	}
	partOfLine := g.class.Bounded() && g.lanes*widest >= g.unit.LineBytes && g.class.Most < g.lanes && 2*g.class.Least >= g.lanes
	if partOfLine && g.gathersRows && g.Heads < 2 && count <= cheapNodes { // two vectors then stay within the row: see overlapped
		g.lanes /= 2
	}
	most := maxSlots
	if g.Reduction != nil || across { // short vectors would make too many passes over the rows
		most = min(g.unit.Registers/2, Tile/(g.unit.VectorBytes/4))
	}
	if g.Reduction != nil && !across && (g.gathersRows || g.class.Most > most*g.lanes && !g.Scans()) && accumulators == 1 {
		// A row comes fastest in one piece, even if a few of its sums must then stay in memory.
		most = min(gatheredSlots, Tile/(g.unit.VectorBytes/4))
	}
	g.slots = powerOfTwo(min(max(tileNodes/count, 1), most/accumulators))
	switch {
	case gathers > 0 && across:
		g.slots = 1
	case g.chases:
		g.slots = chasingSlots
	case gathers > 0 && !g.movesSquares() && len(g.BlockLoads()) == 0:
		g.slots = min(g.slots, 2)
	case across && g.class.Bounded(): // its slots share their accumulators
		g.slots = min(max(tileNodes/count, 1), 2*most)
	}
}

// isLongMap reports whether the lanes run along a long row of a map with no reduction in it. Their number then changes no result.
func (g *generator) isLongMap() bool {
	return g.Reduction == nil && !g.class.Bounded() && !g.InOrder() && len(g.folds) == 0 && !kernel.Holds(kernel.IsLoop, g.Roots()...)
}

// powerOfTwo returns the greatest that is at most n, or 1.
func powerOfTwo(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }

// destination is the element that a store writes, as if it were read.
func (g *generator) destination(store int) *kernel.Node {
	return g.b.Load(g.Operands[store].Type.Arithmetic(), store, g.Stores[store].Address)
}

// form names the ways that the generator has taken. A test holds that random formulas reach each of them.
func (g *generator) form() string {
	words := []string{"map"}
	note := func(holds bool, word string) {
		if holds {
			words = append(words, word)
		}
	}
	if r := g.Reduction; r != nil {
		if words[0] = "fold down"; g.across() {
			words[0] = "fold across"
		}
		if g.Scans() {
			if words[0] = "scan down"; g.Lane == kernel.Row {
				words[0] = "scan across"
			}
		}
		note(r.Segments != nil, "segments")
		note(len(r.Accumulators) > 1, "several accumulators")
	}
	note(g.InOrder(), "in order")
	note(len(g.Stores) > 1, "several stores")
	note(g.When != nil, "skipping")
	note(g.Scalar, "no lanes")
	note(!g.Scalar, fmt.Sprintf("%d lanes along %v", g.lanes, g.Lane))
	note(g.unrolled(), "unrolled")
	note(g.class.Bounded() && !g.class.Exact() && !g.overlaps(), "masked at run time")
	note(g.overlaps(), "overlapping")
	note(g.halvedAt() > 0, "by half classes")
	note(len(g.BlockLoads()) > 0, "a run for each lane")
	note(g.rowsOfRunsAtOnce() > 1, "several terms at once")
	note(g.takesHalves() || g.takesLinesInHalves(), "both halves at once")
	note(g.chases, "chasing")
	note(g.takesTurns(), "in turns")
	note(g.takesTurns() && !g.gathersRows, "over tiny rows")
	note(g.inPairs, "in pairs")
	note(g.takesStreaks(), "in streaks")
	note(g.batch != nil, "in batches")
	heads, strip := g.headsAtOnce()
	note(heads > 1, "several heads")
	note(heads > 1 && strip < g.class.Most, "in strips")
	note(heads > 1 && g.movesSquares(), "in squares")
	note(len(g.folds) > 0, "inner folds across")
	note(kernel.Holds(kernel.IsLoop, g.Roots()...), "inner folds down")
	for access, word := range [...]string{kernel.Reversed: "reversing", kernel.Scattered: "gathering"} {
		note(word != "" && kernel.Holds(func(n *kernel.Node) bool {
			return n.Op == ir.Load && n.Args[0].AccessAlong(g.lane()) == kernel.Access(access)
		}, g.Roots()...), word)
	}
	return strings.Join(words, ", ")
}
