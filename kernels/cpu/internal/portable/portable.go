// Package portable runs any loop nest in plain Go.
//
// Each node becomes one step: a typed loop from tiles to a tile, all in the worker's scratch memory. Calling a step
// costs as much as twenty of its lanes, so tiles are kept full however short the loops are: the lanes run over a
// loop and those around it together. For rows of width 3, a tile of the loop over j is
//
//	i  7 7 7  8 8 8  9 9 9 …
//	j  0 1 2  0 1 2  0 1 2 …
//
// The words of this package:
//
//   - A level is a loop that is laid along the lanes. The top level has one lane, and its values are uniform.
//   - The items of a level are the lanes of the level around it: above, the values of i.
//   - A run is the lanes of a tile that belong to one item. Segments have runs of different lengths.
//   - A loop that is no level runs in turn: its variable is uniform, and its body keeps the lanes that it found.
//
// Each step runs in the outermost loop that binds its variables.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package portable

import (
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// tileLength spreads the cost of calling a step over many lanes, while a dozen tiles still fit the
// first-level cache. Changing it changes how sums round.
const tileLength = 256

// sharedRow is the most elements of a row that stay in the cache from one pass over it to the next.
const sharedRow = 1 << 14

// Compiler is the code path for every platform.
type Compiler struct {
	// Reason says, for a trace, why no faster path was taken. It is empty if this one was asked for.
	Reason string
}

// Name implements nest.Compiler.
func (Compiler) Name() string { return "portable" }

// Tile implements nest.Compiler. No result depends on where a parallel loop is cut, so this only keeps tiles full.
func (Compiler) Tile() int { return tileLength }

// Traits implements nest.Compiler.
func (Compiler) Traits() device.Traits {
	return device.Traits{SharedRow: sharedRow, NestsLoops: true, Interprets: true, InOrder: true, FewThreads: true}
}

// Compile implements nest.Compiler.
func (p Compiler) Compile(n *nest.Nest) (nest.Routine, error) {
	c := newCompiler(n)
	c.parallelLoops(c.root, 0, n.When)
	if c.err != nil {
		return nil, c.err
	}
	form := strings.Join(append([]string{"interpreted"}, slices.Compact(slices.Sorted(slices.Values(c.ways)))...), ", ")
	if p.Reason != "" {
		form += ", because " + p.Reason
	}
	return &routine{c.root, c.scratchWords, form}, nil
}

// parallelLoops adds to s the loops from d on, and the work at each of their points that meets a condition, if there is one.
func (c *compiler) parallelLoops(s *scope, d kernel.Var, when *kernel.Node) {
	switch {
	case when != nil && when.Vars>>d == 0: // a loop of one turn or none leaves only the lanes that are needed
		turns := c.eval(s, c.builder.Cast(dtype.Int64, when))
		c.flatten(s, s.level, nest.NoLane, span{c.zero(), turns}, func(body *scope) { c.parallelLoops(body, d, nil) })
	case int(d) == len(c.Dims):
		c.point(s)
	case c.Dims[d].InOrder && c.Reads(0) && c.update() == nil:
		c.ways = append(c.ways, "updates in turn")
		body := c.turnScope(s, s.level, d)
		c.parallelLoops(body, d+1, when)
		bounds := c.frameRange(d)
		s.add(c.root.level, func(f *nest.Frame, _ int) { body.inTurn(f, *bounds.first.int64(f), *bounds.end.int64(f)) })
	default:
		c.flatten(s, s.level, d, c.frameRange(d), func(body *scope) { c.parallelLoops(body, d+1, when) })
	}
}

// point adds the work of one point to s, the innermost parallel loop.
func (c *compiler) point(s *scope) {
	if c.Scans() {
		c.scan(s)
		return
	}
	if c.Reduction != nil {
		s.bind(kernel.Acc, c.reduction(s)...)
	}
	c.store(s)
}

type routine struct {
	root         *scope
	scratchWords int
	form         string
}

func (r *routine) ScratchWords() int { return r.scratchWords }

func (r *routine) Form() string { return r.form }

func (r *routine) Run(f *nest.Frame) {
	_ = f.Scratch[r.scratchWords-1] // the only bounds check that slots get
	r.root.level.runs(f).setOne(0, 0, 1)
	r.root.run(f)
}
