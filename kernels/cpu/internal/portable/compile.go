package portable

import (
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
	loading      map[*kernel.Node]bool
	scratchWords int
	err          error
}

func newCompiler(n *nest.Nest) *compiler {
	return &compiler{Nest: n, loading: map[*kernel.Node]bool{}}
}

// sizeOf is the size of an element of a tile. A condition is a byte, 0 or 1.
func sizeOf(t dtype.Type) int { return max(t.Size(), 1) }

func (c *compiler) allocate(t dtype.Type, varying bool) slot {
	at := slot(8 * c.scratchWords)
	if varying {
		c.scratchWords += tileLength * sizeOf(t) / 8
	} else {
		c.scratchWords++
	}
	return at
}

// loads reports whether computing n reads an operand.
func (c *compiler) loads(n *kernel.Node) bool {
	loads, known := c.loading[n]
	if !known {
		loads = n.Op == ir.Load || slices.ContainsFunc(n.Operands(), c.loads)
		c.loading[n] = loads
	}
	return loads
}

// eval makes n available to the steps that s gets from now on.
func (c *compiler) eval(s *scope, n *kernel.Node) value {
	if v, home := s.find(n); home != nil {
		return v
	}
	home := s.hoist(n.Vars, c.loads(n))
	v := c.compute(home, n)
	put(&home.values, n, v)
	return v
}

// evalAs is eval for a user that needs a whole tile if it is varying itself.
func (c *compiler) evalAs(s *scope, n *kernel.Node, varying bool) slot {
	v := c.eval(s, n)
	if v.varying || !varying {
		return v.slot
	}
	// A constant fills a whole tile once. Anything else waits until the width is known.
	_, home := s.find(n)
	for s != home && (home.parent == nil || !s.setsWidth) {
		s = s.parent
	}
	tile, done := s.broadcasts[v.slot]
	if !done {
		tile = c.allocate(n.Type, true)
		s.add(apply(byType[n.Type].broadcast, tile, [3]slot{v.slot}), true)
		put(&s.broadcasts, v.slot, tile)
	}
	return tile
}

// compute adds the step for n to s.
func (c *compiler) compute(s *scope, n *kernel.Node) value {
	switch n.Op {
	case ir.Var:
		if v := kernel.Var(n.Bits); v != c.Lane {
			return s.binder(n.Vars).variables[v][n.Part()]
		}
	case ir.Bitcast:
		return c.eval(s, n.Args[0])
	case ir.Loop:
		return c.loop(s, n)
	case ir.Rarely:
		return c.rarely(s, n)
	}
	varying := s.varies(n.Vars)
	dst := c.allocate(n.Type, varying)
	s.add(c.action(s, n, dst, varying), varying)
	return value{dst, varying}
}

// ifAny adds to s the steps that fill adds to a scope of its own. They run only if a condition holds in some lane.
func (c *compiler) ifAny(s *scope, condition *kernel.Node, fill func(*scope)) {
	holds, inner := c.eval(s, condition), &scope{parent: s, rare: true}
	fill(inner)
	s.add(func(f *nest.Frame, n int) {
		lanesOfCondition := 1
		if holds.varying {
			lanesOfCondition = n
		}
		if slices.Contains(lanes[byte](holds.in(f), lanesOfCondition), 1) {
			inner.steps.run(f, n)
		}
	}, true)
}

func (c *compiler) rarely(s *scope, n *kernel.Node) value {
	varying := s.varies(n.Vars)
	dst := c.allocate(n.Type, varying)
	assign := func(s *scope, from *kernel.Node) {
		src, bytes := c.evalAs(s, from, varying), sizeOf(n.Type)
		s.add(func(f *nest.Frame, n int) { copyBytes(dst.in(f), src.in(f), n*bytes) }, varying)
	}
	assign(s, n.Args[2])
	c.ifAny(s, n.Args[0], func(s *scope) { assign(s, c.builder.Op(ir.Where, n.Operands()...)) })
	return value{dst, varying}
}

func (c *compiler) action(s *scope, n *kernel.Node, dst slot, varying bool) action {
	switch n.Op {
	case ir.Literal:
		set, bits := byType[n.Type].set, n.Bits
		return func(f *nest.Frame, _ int) { set(dst.in(f), bits) }
	case ir.Param:
		set, at := byType[n.Type].set, n.Bits
		return func(f *nest.Frame, _ int) { set(dst.in(f), f.Words[at]) }
	case ir.Var:
		return apply(countUp, dst, [3]slot{s.variable(c.Lane).slot})
	case ir.Load:
		return c.load(s, n, dst)
	}
	var args [3]slot
	for i, arg := range n.Operands() {
		args[i] = c.evalAs(s, arg, varying)
	}
	return apply(c.operation(n), dst, args)
}

func (c *compiler) operation(n *kernel.Node) operation {
	op := operationFor(n)
	if op == nil {
		c.err = fmt.Errorf("the portable evaluator has no %v that gives %v", n.Op, n.Type)
	}
	return op
}

func apply(op operation, dst slot, args [3]slot) action {
	x, y, z := args[0], args[1], args[2]
	return func(f *nest.Frame, n int) { op(tiles{dst.in(f), x.in(f), y.in(f), z.in(f), n}) }
}
