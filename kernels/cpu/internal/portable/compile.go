package portable

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// compiler turns the nodes of one nest into steps.
type compiler struct {
	*nest.Nest
	builder      kernel.Builder
	root         *scope
	loading      map[*kernel.Node]bool
	scratchWords int
	ways         []string // in which it has folded, for a trace
	err          error
}

func newCompiler(n *nest.Nest) *compiler {
	c := &compiler{Nest: new(*n), loading: map[*kernel.Node]bool{}}
	c.Kernel = n.Rewrite(c.builder.Rewriter(c.simplify))
	c.root = &scope{level: c.newLevel(nil, nest.NoLane)}
	return c
}

// sizeOf is the size of an element of a tile. A condition is a byte, 0 or 1.
func sizeOf(t dtype.Type) int { return max(t.Size(), 1) }

func (c *compiler) reserve(bytes int) slot {
	at := slot(8 * c.scratchWords)
	c.scratchWords += (bytes + 7) / 8
	return at
}

func (c *compiler) allocate(t dtype.Type, l *level) value {
	if l.isTop() {
		return value{c.reserve(sizeOf(t)), l}
	}
	return value{c.reserve(tileLength * sizeOf(t)), l}
}

func (c *compiler) zero() value { return c.eval(c.root, c.builder.Int(dtype.Int64, 0)) }

// loads reports whether computing n reads an operand.
func (c *compiler) loads(n *kernel.Node) bool {
	loads, known := c.loading[n]
	if !known {
		loads = n.Op == ir.Load || slices.ContainsFunc(n.Operands(), c.loads)
		c.loading[n] = loads
	}
	return loads
}

// levelOf returns the level of the value that eval gives.
func (c *compiler) levelOf(s *scope, n *kernel.Node) *level {
	if !s.varies(n.Vars) {
		return c.root.level
	}
	if v, home := s.find(n); home != nil {
		return v.level
	}
	return c.homeOf(s, n).level
}

func (c *compiler) homeOf(s *scope, n *kernel.Node) *scope {
	if n.Args[0] == nil { // a leaf costs too little to be kept in a rare scope
		return s.binder(n.Vars)
	}
	return s.hoist(n.Vars, c.loads(n))
}

// eval makes n available to the steps that s gets from now on.
func (c *compiler) eval(s *scope, n *kernel.Node) value {
	if v, home := s.find(n); home != nil {
		return v
	}
	home := c.homeOf(s, n)
	v := c.compute(home, n, c.levelOf(s, n))
	put(&home.values, n, v)
	return v
}

// evalAt is eval for a user that needs an element for each lane of a level.
func (c *compiler) evalAt(s *scope, n *kernel.Node, l *level) slot {
	v := c.eval(s, n)
	if v.level == l {
		return v.slot
	}
	_, home := s.find(n)
	return c.spread(s.at(l), v, home, n.Type)
}

// spread returns v with an element for each lane of s. It does that as far out as it can, but not beyond home.
func (c *compiler) spread(s *scope, v value, home *scope, t dtype.Type) slot {
	l, uniform := s.level, v.level.isTop()
	if v.level == l {
		return v.slot
	}
	constant := uniform && home == c.root
	for s != home && !s.rare && (s.parent.level == l || constant) {
		s = s.parent
	}
	if tile, done := s.spreads[v.slot]; done {
		return tile
	}
	tile, ops := c.allocate(t, l).slot, byType[t]
	switch {
	case constant: // it fills a whole tile, for any level
		s.add(v.level, func(f *nest.Frame, _ int) { ops.broadcast(tiles{dst: tile.in(f), x: v.in(f)}, tileLength) })
	case uniform:
		s.add(l, apply(ops.broadcast, tile, [3]slot{v.slot}))
	default:
		items := c.spread(s.at(l.parent), v, home, t)
		s.add(l, func(f *nest.Frame, _ int) { ops.spread(tile.in(f), items.in(f), l.runs(f)) })
	}
	put(&s.spreads, v.slot, tile)
	return tile
}

// compute adds to s the step for n, on the lanes of l.
func (c *compiler) compute(s *scope, n *kernel.Node, l *level) value {
	switch {
	case n.Op == ir.Var && (l.isTop() || kernel.Var(n.Bits) >= kernel.Left):
		return s.variables[kernel.Var(n.Bits)][n.Part()]
	case keepsBits(n):
		return value{c.evalAt(s, n.Args[0], l), l}
	case n.Op == ir.Loop:
		return c.loop(s, n, l)
	case n.Op == ir.Rarely:
		return c.rarely(s, n, l)
	}
	dst := c.allocate(n.Type, l)
	s.add(l, c.action(s, n, dst))
	return dst
}

func keepsBits(n *kernel.Node) bool {
	return n.Op == ir.Bitcast || n.Op == nest.Ranged || isIntegerCast(n.Spec) && n.Type.Size() == n.Args[0].Type.Size()
}

func (c *compiler) rarely(s *scope, n *kernel.Node, l *level) value {
	dst, holds, usual := c.allocate(n.Type, l), c.evalAt(s, n.Args[0], l), c.evalAt(s, n.Args[2], l)
	inner := &scope{parent: s, level: s.level, rare: true}
	either, size := c.evalAt(inner, c.builder.Op(ir.Where, n.Operands()...), l), sizeOf(n.Type)
	s.add(l, func(f *nest.Frame, n int) {
		src := usual
		if bytes.IndexByte(lanes[byte](holds.in(f), n), 1) >= 0 {
			inner.run(f)
			src = either
		}
		copyBytes(dst.in(f), src.in(f), n*size)
	})
	return dst
}

func (c *compiler) action(s *scope, n *kernel.Node, dst value) action {
	switch n.Op {
	case ir.Literal:
		set, bits := byType[n.Type].set, n.Bits
		return func(f *nest.Frame, _ int) { set(dst.in(f), bits) }
	case ir.Param:
		set, at := byType[n.Type].set, n.Bits
		return func(f *nest.Frame, _ int) { set(dst.in(f), f.Words[at]) }
	case ir.Var:
		return func(f *nest.Frame, _ int) { dst.level.runs(f).countUp(dst.in(f)) }
	case ir.Load:
		return c.load(s, n, dst)
	}
	var args [3]slot
	for i, arg := range n.Operands() {
		args[i] = c.evalAt(s, arg, dst.level)
	}
	return apply(c.operation(n), dst.slot, args)
}

func (c *compiler) operation(n *kernel.Node) operation {
	op := operationFor(n)
	if op == nil {
		c.err = fmt.Errorf("the portable evaluator has no %v that gives %v", n.Op, n.Type)
	}
	return op
}

// apply is not inlined, since the calls in a copy of its closure would not be.
//
//go:noinline
func apply(op operation, dst slot, args [3]slot) action {
	x, y, z := args[0], args[1], args[2]
	return func(f *nest.Frame, n int) { op(tiles{dst.in(f), x.in(f), y.in(f), z.in(f)}, n) }
}
