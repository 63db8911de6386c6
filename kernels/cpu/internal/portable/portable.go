// Package portable runs any loop nest in plain Go, a tile of lanes at a time.
//
// Each node becomes one step: a typed loop from tiles to a tile, all in the worker's scratch memory.
// A node that does not depend on the lane is uniform, and has one element in place of a tile.
// Each step runs in the outermost loop that binds its variables.
package portable

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// tileLength spreads the cost of calling a step over many lanes, while a dozen tiles still fit the
// first-level cache. No benchmark chose it.
const tileLength = 256

// Compiler is the code path for every platform.
type Compiler struct {
	// Reason says, for a trace, why no faster path was taken. It is empty if this one was asked for.
	Reason string
}

// Name implements nest.Compiler.
func (Compiler) Name() string { return "portable" }

// Tile implements nest.Compiler. No result depends on where a parallel loop is cut, so this only
// keeps workers out of each other's cache lines.
func (Compiler) Tile() int { return 64 }

// Traits implements nest.Compiler. A tile of rows is evaluated at once, so they cannot be added one after another.
func (Compiler) Traits() device.Traits { return device.Traits{FewThreads: true} }

// Compile implements nest.Compiler.
func (p Compiler) Compile(n *nest.Nest) (nest.Routine, error) {
	c := newCompiler(n)
	root := &scope{}
	body := root
	for d := range kernel.Var(len(n.Dims)) {
		body = c.loopScope(body, d)
	}
	point := func(s *scope) {
		if n.Scans() {
			c.scan(s)
			return
		}
		if n.Reduction != nil {
			s.bind(kernel.Acc, c.reduction(s)...)
		}
		c.store(s)
	}
	if n.When == nil {
		point(body)
	} else {
		c.ifAny(body, n.When, point)
	}

	// A loop follows the steps that were hoisted out of it, so the loops are added last.
	for d := range slices.Backward(n.Dims) {
		body.parent.add(c.parallelLoop(body, kernel.Var(d)), false)
		body = body.parent
	}
	if c.err != nil {
		return nil, c.err
	}
	return &routine{steps: root.steps, scratchWords: c.scratchWords, reason: p.Reason}, nil
}

// loopScope opens the body of the loop over v. For the lane, v holds the start of the tile.
func (c *compiler) loopScope(parent *scope, v kernel.Var) *scope {
	body := &scope{parent: parent, setsWidth: v == c.Lane}
	body.bind(v, value{slot: c.allocate(dtype.Int64, false), varying: v == c.Lane})
	return body
}

func (c *compiler) parallelLoop(body *scope, v kernel.Var) action {
	steps, counter, bounds := body.steps, body.variable(v).slot, c.frameRange(v)
	stride := int64(1)
	if v == c.Lane {
		stride = tileLength
	}
	return func(f *nest.Frame, _ int) {
		for i, end := bounds(f); i < end; i += stride {
			*counter.int64(f) = i
			steps.run(f, int(min(stride, end-i)))
		}
	}
}

// frameRange returns the range of v that the scheduler gives to a call.
func (c *compiler) frameRange(v kernel.Var) span {
	at := c.Range(v)
	return func(f *nest.Frame) (first, end int64) { return int64(f.Words[at]), int64(f.Words[at+1]) }
}

type routine struct {
	steps        steps
	scratchWords int
	reason       string
}

func (r *routine) ScratchWords() int { return r.scratchWords }

func (r *routine) Form() string {
	const form = "interpreted, a tile at a time"
	if r.reason == "" {
		return form
	}
	return form + ", because " + r.reason
}

func (r *routine) Run(f *nest.Frame) {
	_ = f.Scratch[r.scratchWords-1] // the only bounds check that slots get
	r.steps.run(f, tileLength)
}
