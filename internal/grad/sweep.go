package grad

import (
	"slices"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/ir"
	"github.com/skiff/skiff/internal/plan"
)

// sweep carries weights from the root of a formula down to wrt, and lists the loops that add them up.
type sweep struct {
	*Call
	shapes  ir.Shapes
	scratch engine.Scratch

	operands []*array.Array
	targets  map[*ir.Node]array.Array // for each leaf that reads wrt, grad with that leaf's axes
	depends  map[*ir.Node]bool

	steps   []func() error
	written bool // whether grad holds a sum to add to
}

func (s *sweep) fit(f *ir.Node, at space) error {
	if f.Err != nil {
		return f.Err
	}
	role := "gradOut"
	if !slices.Equal(at.extents(), s.GradOut.Extents()) {
		role = "gradOut, spread over the formula's rows,"
	}
	return s.shapes.Fit("the formula", f, role, at.extents())
}

func (s *sweep) request(r *plan.Request) {
	s.steps = append(s.steps, func() error { return plan.Run(s.Handle, r) })
}

func (s *sweep) carryOut() error {
	if !s.written {
		s.clear(s.Grad)
	}
	if len(s.steps) > 1 { // a single loop knows for itself whether it may work in place
		roles := []string{"gradOut", "Arg", "an operand"}
		for i, other := range slices.Concat([]*array.Array{&s.GradOut, &s.Options.Arg}, s.operands) {
			if !other.Absent() && array.Overlaps(&s.Grad, other) {
				return array.OverlapError("grad", &s.Grad, roles[min(i, 2)], other)
			}
		}
	}
	for _, step := range s.steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// spread passes the weight of root down its arithmetic, as far as the nodes that read or change the space.
func (s *sweep) spread(root *ir.Node, w weight) (weights map[*ir.Node]weight, reads []*ir.Node) {
	arithmetic, reads, standsFor := s.split(root)
	weights = map[*ir.Node]weight{root: w}
	for _, n := range slices.Backward(arithmetic) {
		if weights[n].value == nil {
			continue
		}
		chain(n, weights[n], func(operand *ir.Node, w weight) {
			if first := standsFor[operand]; first != nil {
				weights[first] = weights[first].plus(w)
			}
		})
	}
	return weights, reads
}

// through carries the weight of root all the way to wrt.
func (s *sweep) through(root *ir.Node, at space, w weight) error {
	weights, reads := s.spread(root, w)
	for _, n := range reads {
		var err error
		switch w := weights[n]; {
		case w.value == nil:
		case w.value.Err != nil:
			err = w.value.Err
		case n.Op == ir.View:
			s.sumInto(s.target(n, at), at, w.formula())
		case n.Op == ir.Take:
			err = s.throughTake(n, at, w)
		case n.Op == ir.Reduce:
			err = s.throughReduce(n, at, w)
		default:
			err = array.Errorf(array.ErrShape, "the formula is a message that is bound to its graph, and has no gradient; pass the message itself to SpMMBwd")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// split lists the arithmetic under root that depends on wrt, operands first, and the reads at which it ends.
// standsFor holds all those nodes, and maps equal reads to the first of them.
func (s *sweep) split(root *ir.Node) (arithmetic, reads []*ir.Node, standsFor map[*ir.Node]*ir.Node) {
	standsFor = map[*ir.Node]*ir.Node{}
	var visit func(*ir.Node)
	visit = func(n *ir.Node) {
		if standsFor[n] != nil || !s.dependsOnWrt(n) {
			return
		}
		if standsFor[n] = n; n.Op < ir.View {
			for _, arg := range n.Args {
				visit(arg)
			}
			arithmetic = append(arithmetic, n)
		} else if i := slices.IndexFunc(reads, func(other *ir.Node) bool { return sameRead(n, other) }); i >= 0 {
			standsFor[n] = reads[i]
		} else {
			reads = append(reads, n)
		}
	}
	visit(root)
	return arithmetic, reads, standsFor
}

// operandOf returns the axis of a Take or Reduce, and its operand's extent there.
func (s *sweep) operandOf(n *ir.Node, at space) (axis, extent int, err error) {
	shape, err := s.shapes.Of(n.Args[0], at.rank)
	axis = (n.Axis + at.rank) % at.rank
	if err == nil && shape.Extent[axis] == ir.Missing {
		err = array.Errorf(array.ErrShape, "a gradient cannot pass through %s, as nothing gives its axis %d an extent; use expr.Iota", n, axis)
	}
	return axis, shape.Extent[axis], err
}

func (s *sweep) throughReduce(n *ir.Node, at space, w weight) error {
	x, kind := n.Args[0], ir.ReducerKind(n.Bits)
	if kind == ir.Fold {
		return errFold
	}
	axis, count, err := s.operandOf(n, at)
	if err != nil {
		return err
	}
	summed := func(total *ir.Node) weight {
		if w.when == nil {
			return weight{value: total}
		}
		return unlessZero(total)
	}
	switch {
	case axis == 0 && at.rows != nil: // the operand is outside the rows, and cannot see them
		each := at.with(0, 1)
		total := s.scratch.New(n.Type, each.extents()...)
		s.sumInto(sink{Array: total}, at, w.formula())
		w, at.rows = summed(ir.Leaf(total, 0)), nil
	case at.extent[axis] != 1 || readsPosition(w.formula()):
		w = summed(ir.NewReduce(w.formula(), axis, ir.Sum.Reducer()))
	}
	w.value = stretch(w.value, axis, count)
	l := linesAlong(axis, count)
	return s.through(x, at.with(axis, count), l.share(kind, x, w))
}

// readsPosition reports whether f may change when an axis of extent 1 stretches.
func readsPosition(f *ir.Node) (found bool) {
	ir.Walk(f, func(n *ir.Node) bool {
		found = found || n.Op == ir.Index || n.Op == ir.Offset
		return !found && (n.Op != ir.Take || n.Args[0].Op != ir.View || n.Axis != 0 || n.Args[1] != ownRow)
	})
	return found
}
