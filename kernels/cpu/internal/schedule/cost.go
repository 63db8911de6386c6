package schedule

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// Work is counted in simple operations on one lane. Vector code does some 20 in a nanosecond from
// the cache, and a few from memory. No benchmark chose these.
const (
	maxCallWork    = 1 << 21 // keeps a call, which cannot be preempted, under a millisecond
	maxTaskWork    = 1 << 19 // so that threads end together; it also ends the growth of a chunk, and so changes how sums round
	minTaskWork    = 1 << 15 // repays the taking of a task
	minSharedWork  = 1 << 17 // repays the call for help
	tasksPerThread = 8       // evens out threads that start late or run slowly

	vectorLanes    = 16 // a narrower loop costs as much as one of this extent
	elementaryWork = 16 // exp, log and their kin
	foldWork       = 64 // starting a reduction along the lanes, and folding them at its end
)

// The rows that one call reduces, which keep down the number of blocks that a lane adds one after another.
// Changing them changes how sums round.
const (
	chunkAcrossLanes = 16 * nest.BlockLength
	chunkOfSegment   = nest.BlockLength * nest.BlockLength // across lanes; a shorter piece of narrow rows would not repay its task
	chunkAlongLanes  = nest.BlockLength * nest.BlockLength * nest.FullLanes

	// Memory idles between calls. So cheap chunks are up to mostGrowth times as long, while there are at least fewChunks of them.
	mostGrowth = 4
)

// cost is the work at one point of the parallel loops.
type cost struct{ perPoint, perRow float64 }

func (c cost) of(rows int) float64 { return c.perPoint + c.perRow*float64(rows) }

// estimate is a cost, and that of the Loops whose counts only a launch knows.
type estimate struct {
	cost
	loops []loopWork
}

// loopWork is work that is done for each value of some nested Loops.
type loopWork struct {
	work   float64
	counts []*kernel.Node
	perRow bool
	perRun bool // once for the last parallel loop
}

func (e *estimate) at(params []uint64, lastExtent int) cost {
	c := e.cost
	for i := range e.loops {
		l := &e.loops[i]
		work := l.work
		for _, count := range l.counts {
			work *= float64(count.Count(params))
		}
		switch {
		case l.perRow:
			c.perRow += work
		case l.perRun:
			c.perPoint += work / float64(lastExtent)
		default:
			c.perPoint += work
		}
	}
	return c
}

func estimateOf(n *nest.Nest, params []uint64) estimate {
	e := estimator{Nest: n, seen: map[*kernel.Node]bool{}, padding: 1}
	if n.Scalar {
		e.padding = vectorLanes / 2
	} else if n.Lane != kernel.Row {
		e.padding = max(vectorLanes/nest.Typical(n.ClassAt(n.Dims[n.Lane].Extent, params)), 1)
	}
	for _, s := range n.Stores {
		e.perPoint += e.padding * (accessWork(s.Address, n.Lane) + e.work(s.Value, n.Lane, nil))
	}
	if r := n.Reduction; r != nil {
		for _, a := range r.Accumulators {
			e.perRow += e.padding * max(e.work(a.Term, n.Lane, nil)+e.work(a.Combine, n.Lane, nil), 1)
		}
	}
	if n.Scans() { // whose stores are made at every row
		e.perPoint, e.perRow = 0, e.perRow+e.perPoint
	}
	if n.Lane == kernel.Row {
		e.perPoint += foldWork
	}
	return e.estimate
}

type estimator struct {
	*nest.Nest
	estimate
	seen    map[*kernel.Node]bool
	padding float64
}

func accessWork(offset *kernel.Node, lane kernel.Var) float64 {
	return max(nest.AccessCost[offset.AccessAlong(lane)], 1)
}

// work leaves out the arithmetic of offsets, which the lanes share or an access includes, and what is rarely done.
// It notes Loops apart. around is those that the node stands in.
func (e *estimator) work(n *kernel.Node, lane kernel.Var, around []*kernel.Node) float64 {
	if e.seen[n] || n.Args[0] == nil {
		return 0
	}
	e.seen[n] = true
	total := 1.0
	switch {
	case n.Op == ir.Load:
		return accessWork(n.Args[0], lane)
	case n.Op == ir.Rarely:
		return total + e.work(n.Args[0], lane, around) + e.work(n.Args[2], lane, around)
	case n.Op == ir.Loop:
		e.noteLoop(n, lane, around)
		return total
	case nest.IsElementary(n.Op):
		total = elementaryWork
	}
	for _, arg := range n.Operands() {
		total += e.work(arg, lane, around)
	}
	return total
}

func (e *estimator) noteLoop(n *kernel.Node, lane kernel.Var, around []*kernel.Node) {
	around = slices.DeleteFunc(slices.Clone(around), func(outer *kernel.Node) bool { return !n.Vars.Has(kernel.Var(outer.Bits)) })
	around = append(around, n)
	l := loopWork{work: e.padding}
	if e.Scalar || !n.Vars.Has(lane) {
		l.work, lane = 1, kernel.Var(n.Bits)
	}
	l.work *= 1 + e.work(n.Args[0], lane, around)
	var vars kernel.VarSet
	for _, loop := range around {
		// The count is a Param or a Literal, or is bounded by one that stands first in it.
		count := loop.Args[1]
		for count.Args[0] != nil {
			count = count.Args[0]
		}
		l.counts, vars = append(l.counts, count), vars|loop.Vars
	}
	l.perRow, l.perRun = vars.Has(kernel.Row), !vars.Has(kernel.Var(len(e.Dims)-1))
	e.loops = append(e.loops, l)
}

func (v *variant) longestChunk() int {
	switch {
	case !v.Scalar && v.Lane == kernel.Row:
		return chunkAlongLanes
	case v.segments != nil:
		return chunkOfSegment
	}
	return chunkAcrossLanes
}

// mayGrow reports whether the chunks of a reduction may. A gather could make a call too long, and a path
// without vectors has too few sums to keep its rounding down.
func mayGrow(n *nest.Nest, vectorBytes int) bool {
	gathers := func(load *kernel.Node) bool {
		return load.Op == ir.Load && load.Vars.Has(kernel.Row) && (load.Args[0].AccessAlong(n.Lane) == kernel.Scattered || kernel.Holds(kernel.IsLoad, load.Args[0]))
	}
	return vectorBytes > 0 && n.Segmented() == nil && !kernel.Holds(gathers, n.Reduction.Terms()...)
}

// chunkLength is shorter for a formula so large that the least call would last too long, and longer for many cheap rows.
func (l *launch) chunkLength() int {
	if l.uncut {
		return max(l.length, 1)
	}
	chunk, lanes := l.longestChunk(), 1
	if !l.Scalar && l.Lane != kernel.Row {
		lanes = min(l.tile, l.extents[l.Lane])
	}
	if s := l.segments; s != nil && l.Lane != kernel.Row { // so that one cell holds the heads that share a row
		lanes = max(lanes, 2*min(l.pointsBeside(s.Dim), 4*l.tile))
	}
	for chunk > nest.BlockLength && l.of(chunk)*float64(lanes) > maxCallWork {
		chunk /= 2
	}
	for most := mostGrowth * chunk; l.grows && chunk < most && l.length >= 2*chunk*fewChunks && l.of(chunk)*float64(lanes) < maxTaskWork; {
		chunk *= 2
	}
	return chunk
}

// pointsBeside is the number of points of all parallel loops but one.
func (l *launch) pointsBeside(d int) int {
	count := 1
	for other, extent := range l.extents[:len(l.Dims)] {
		if other != d {
			count *= extent
		}
	}
	return count
}

// threadsFor returns the number of threads that some work is worth.
func (v *variant) threadsFor(work float64) int {
	if work < minSharedWork || v.inOrder {
		return 1
	}
	return v.threads
}

// taskWork returns the size of the tasks into which some work is cut. Each thread gets equally many, so that
// kernels over the same rows share them out alike, and find them in the same core's cache.
func (v *variant) taskWork(work float64) float64 {
	threads := v.threadsFor(work)
	if threads == 1 {
		return maxTaskWork
	}
	share := work / float64(threads)
	return max(share/max(min(tasksPerThread, math.Floor(share/minTaskWork)), math.Ceil(share/maxTaskWork)), minTaskWork)
}
