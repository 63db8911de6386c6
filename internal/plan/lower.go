package plan

import (
	"fmt"
	"math"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/dtype"
	"github.com/skiff/skiff/internal/ir"
	"github.com/skiff/skiff/internal/kernel"
)

// maxLowered bounds a formula once its shared parts are repeated for each index that reads them.
const maxLowered = 4 * ir.MaxNodes

// scope is the point at which a formula is evaluated.
type scope struct {
	rank     int
	coords   [array.MaxRank]*kernel.Node
	extents  [array.MaxRank]int
	bindings [ir.NumRoles]*kernel.Node
	depth    int  // of inner reductions
	gathered bool // whether the point is not the output's own
}

type loweringKey struct {
	node  *ir.Node
	scope scope
}

// loopKey lets equal inner reductions share a variable, so that they become one node.
type loopKey struct {
	depth, extent int
	feature       bool
}

func (s *scope) vars() (vars []kernel.Var) {
	for _, coord := range s.coords[:s.rank] {
		vars = append(vars, kernel.Var(coord.Bits))
	}
	return vars
}

// moved returns the scope at another position along axis, where what belonged to the old one is void.
func (s scope) moved(axis int, coord *kernel.Node, extent int) scope {
	s.coords[axis] = coord
	if extent != ir.Missing {
		s.extents[axis] = extent
	}
	s.bindings[ir.Result] = nil
	if axis == 0 {
		clear(s.bindings[ir.SrcID:])
	}
	return s
}

// readAt is moved for a gather. One that stays at its own position may still read the output.
func (s scope) readAt(axis int, coord *kernel.Node, extent int) scope {
	s.gathered = s.gathered || coord != s.coords[axis]
	return s.moved(axis, coord, extent)
}

// vector returns the scope of a vector that runs along axis.
func (s scope) vector(axis int) scope {
	v := scope{rank: 1, bindings: s.bindings, depth: s.depth, gathered: s.gathered}
	v.coords[0], v.extents[0] = s.coords[axis], s.extents[axis]
	if s.rank > 1 {
		v.bindings[ir.Result] = nil
	}
	if axis != 0 {
		clear(v.bindings[ir.SrcID:])
	}
	return v
}

// lower returns the value of n at a point.
func (p *planner) lower(n *ir.Node, s scope) *kernel.Node {
	key := loweringKey{n, s}
	if len(p.lowered) > maxLowered {
		p.fail(ir.ErrTooLarge)
	}
	if p.err != nil {
		return p.Int(n.Type.Arithmetic(), 0)
	}
	if p.lowered[key] == nil {
		p.lowered[key] = p.lowerNew(n, s)
	}
	return p.lowered[key]
}

func (p *planner) lowerNew(n *ir.Node, s scope) *kernel.Node {
	t := n.Type.Arithmetic()
	switch n.Op {
	case ir.Literal:
		return p.Literal(t, n.Bits)
	case ir.Const:
		return p.Make(kernel.Spec{Op: opConstant, Type: t, Bits: uint64(p.call.numberOf(n))})
	case ir.View:
		return p.lowerView(n, s)
	case ir.Index:
		return s.coords[(n.Axis+s.rank)%s.rank]
	case ir.Offset:
		return p.rowMajorPosition(s)
	case ir.Placeholder:
		return p.lowerPlaceholder(n, s)
	case ir.Take:
		return p.lowerTake(n, s)
	case ir.Reduce:
		return p.lowerReduce(n, s)
	case ir.Rows:
		return p.lowerRows(n, s)
	case ir.Require:
		x := p.lower(n.Args[0], s)
		return p.guard(x, p.lower(n.Args[1], s), s.coords[0], x, n.Label)
	}
	var args [3]*kernel.Node
	for i, arg := range n.Args {
		args[i] = p.lower(arg, s)
	}
	switch n.Op {
	case ir.Cast:
		return p.cast(n.Type, args[0])
	case ir.Bitcast:
		return p.Bitcast(n.Type, args[0])
	default:
		return p.arithmetic(n.Op, n.Type, args[:len(n.Args)])
	}
}

func (p *planner) lowerView(n *ir.Node, s scope) *kernel.Node {
	slot := p.call.slotOf(n.Array)
	if s.gathered {
		delete(p.plan.inPlace, slot)
	}
	value := p.load(slot, p.offset(&p.layouts[slot], s.coords[:]))
	p.ascending[slot] = n.Bits != 0
	if n.Extent > 0 {
		p.bounds[value] = n.Extent
	}
	return value
}

func (p *planner) rowMajorPosition(s scope) *kernel.Node {
	position, stride := p.Int(dtype.Int64, 0), 1
	for axis := s.rank - 1; axis >= 0; axis-- {
		position = p.Op(ir.Add, p.scaled(s.coords[axis], stride), position)
		stride *= s.extents[axis]
	}
	return position
}

func (p *planner) lowerPlaceholder(n *ir.Node, s scope) *kernel.Node {
	role := ir.Role(n.Bits)
	if value := s.bindings[role]; value != nil {
		return value
	}
	where := "in a message that a graph operator receives, and there not under a Take or Reduce along axis 0"
	switch role {
	case ir.Result, ir.Left, ir.Right:
		where = "in the function of Final or Fold that received it, and there not under a Take or Reduce"
	case ir.Segment:
		where = "in a reduction over segments or by key"
	default:
	}
	p.fail(array.Errorf(array.ErrShape, "the formula uses %s, which has a value only %s", role, where))
	return p.Int(n.Type.Arithmetic(), 0)
}

// extentOf returns the axis of a Take, Reduce or Rows, and its operand's extent there.
func (p *planner) extentOf(n *ir.Node, s scope) (axis, extent int) {
	shape, err := p.shapes.Of(n.Args[0], s.rank)
	p.fail(err)
	axis = (n.Axis + s.rank) % s.rank
	return axis, shape.Extent[axis]
}

func (p *planner) lowerTake(n *ir.Node, s scope) *kernel.Node {
	x := n.Args[0]
	axis, extent := p.extentOf(n, s)
	index := p.lower(n.Args[1], s.vector(axis))
	bound, bounded := p.bounds[index]
	var bad *kernel.Node
	safe := index
	if extent != ir.Missing && (!bounded || bound > extent) {
		safe, bad = p.clamp(index, extent)
		bound, bounded = extent, true
	}
	coord := p.Cast(dtype.Int64, safe)
	if bounded {
		p.bounds[coord] = bound
	}
	inner := s.readAt(axis, coord, extent)
	if x.Rank == 1 {
		inner = inner.vector(0)
	}
	value := p.lower(x, inner)
	if bad == nil {
		return value
	}
	return p.guard(value, bad, s.coords[axis], index, fmt.Sprintf("index %%d at position %%d is outside [0, %d)", extent))
}

// clamp returns an index that is 0 where it is out of range, and the condition that it is.
// It stays in its own width, which keeps 32-bit indices in full vectors.
func (p *planner) clamp(index *kernel.Node, extent int) (safe, bad *kernel.Node) {
	unsigned := dtype.Unsigned(index.Type.Size())
	if index.Type.Size() == 4 && extent > math.MaxInt32 {
		return p.clamp(p.Cast(dtype.Int64, index), extent)
	}
	limit := p.known(unsigned, extent)
	return p.Op(ir.Clamp, index, limit), p.Op(ir.LessEqual, limit, p.Cast(unsigned, index))
}

func (p *planner) lowerRows(n *ir.Node, s scope) *kernel.Node {
	axis, _ := p.extentOf(n, s)
	inner := s.readAt(axis, p.position(n.Args[1], s.vector(axis)), n.Extent)
	for role, value := range n.Bindings() {
		if value != nil {
			inner.bindings[role] = p.position(value, s.vector(axis))
		}
	}
	return p.lower(n.Args[0], inner)
}

// position lowers an integer to Int64, keeping what is known of its range.
func (p *planner) position(n *ir.Node, s scope) *kernel.Node {
	value := p.lower(n, s)
	wide := p.Cast(dtype.Int64, value)
	if bound, bounded := p.bounds[value]; bounded {
		p.bounds[wide] = bound
	}
	return wide
}

func (p *planner) lowerReduce(n *ir.Node, s scope) *kernel.Node {
	axis, extent := p.extentOf(n, s)
	key := loopKey{s.depth, extent, axis > 0}
	if p.loopVars[key] == 0 {
		p.loopVars[key] = p.fresh(extent)
	}
	v := p.loopVars[key]
	if key.feature {
		p.feature |= kernel.SetOf(v)
	}
	inner := s.moved(axis, p.Var(dtype.Int64, v), extent)
	inner.depth++
	f := p.newFold(ir.ReducerKind(n.Bits), n.Type, n.Args[1:])
	count := p.known(dtype.Int64, extent)
	result := p.Make(kernel.Spec{Op: ir.Loop, Type: f.identity.Type, Bits: uint64(v),
		Args: [4]*kernel.Node{p.termOf(f, p.lower(n.Args[0], inner)), count, f.identity, f.combine}})
	if s.bindings[ir.EdgeID] != nil && axis == s.rank-1 {
		p.perEdge[result] = true
	}
	return p.resultOf(f, result, count)
}
