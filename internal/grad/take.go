package grad

import (
	"slices"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/ir"
)

// throughTake sums the weight of a Take into the positions that it reads. If those are of a computed formula, the
// sums are stored, and carried on from there.
func (s *sweep) throughTake(n *ir.Node, at space, w weight) error {
	x := n.Args[0]
	if x.Op == ir.View {
		s.sumByIndex(s.target(x, at), n, at, w)
		return nil
	}
	from, err := s.spaceUnder(n, at)
	if err != nil {
		return err
	}
	if from.points() > s.largestOperand() {
		if inward := s.moveInward(n, at); inward != nil {
			s.verify(n, at, w)
			return s.through(inward, at, w)
		}
	}
	total := s.scratch.New(n.Type, from.extents()...)
	s.sumByIndex(sink{Array: withRank(total, at.rank)}, n, at, w)
	return s.through(x, from, unlessZero(from.read(total)))
}

// spaceUnder returns the points at which the operand of a Take differs.
func (s *sweep) spaceUnder(take *ir.Node, at space) (space, error) {
	x := take.Args[0]
	axis, count, err := s.operandOf(take, at)
	if err != nil || x.Rank == 1 {
		return space{rank: 1, extent: [array.MaxRank]int{count}}, err
	}
	from := at.with(axis, count)
	shape, _ := s.shapes.Of(x, at.rank)
	for other := range from.rank {
		if other != axis && shape.Stretches(other) && !readsPosition(x) && (other > 0 || x.Uses == 0) {
			from.extent[other] = 1
		}
	}
	if axis == 0 || from.extent[0] != at.extent[0] {
		from.rows = nil
	}
	return from, nil
}

func (s *sweep) largestOperand() int {
	largest := max(s.GradOut.Len(), s.Grad.Len())
	for _, a := range s.operands {
		largest = max(largest, a.Len())
	}
	return largest
}

// moveInward returns a formula equal to a Take, which gathers nearer to the leaves, or nil if that saves no memory.
// So Take(2·Src(x), 1, columns) becomes 2·Src(Take(x, 1, columns)), and nothing has a row for each edge.
func (s *sweep) moveInward(take *ir.Node, at space) *ir.Node {
	x, index := take.Args[0], take.Args[1]
	axis, count, _ := s.operandOf(take, at)
	axisOf := func(n *ir.Node) int { return (n.Axis + at.rank) % at.rank }
	moved := map[*ir.Node]*ir.Node{}
	var move func(*ir.Node) *ir.Node
	moveAnew := func(n *ir.Node) *ir.Node {
		shape, _ := s.shapes.Of(n, at.rank)
		stretches := count != 1 && (axis >= shape.Rank || shape.Stretches(axis))
		switch {
		case !s.dependsOnWrt(n):
			return ir.NewTake(stretch(n, axis, count), axis, index)
		case n.Op < ir.View:
			args := slices.Clone(n.Args)
			for i := range args {
				args[i] = move(args[i])
			}
			return n.With(args...)
		case n.Op == ir.Take && axisOf(n) == axis:
			return n.With(n.Args[0], ir.NewTake(stretch(n.Args[1], 0, count), 0, index))
		case n.Op == ir.Take && n.Args[0].Rank == 1:
			return n
		case n.Op != ir.View && axisOf(n) != axis:
			return n.With(slices.Concat([]*ir.Node{move(n.Args[0])}, n.Args[1:])...)
		case stretches || n.Rank == ir.AnyRank:
			return n
		}
		return ir.NewTake(n, axis, index)
	}
	move = func(n *ir.Node) *ir.Node {
		if moved[n] == nil {
			moved[n] = moveAnew(n)
		}
		return moved[n]
	}

	if x.Rank == 1 || x.Op == ir.Rows || x.Op == ir.Reduce && axisOf(x) == axis || x.Op == ir.Take && x.Args[0].Rank == 1 {
		return nil
	}
	inward := move(x)
	if x.Op == ir.Take && axisOf(x) != axis { // the two have changed places, and must not change back
		before, _ := s.spaceUnder(take, at)
		if after, err := s.spaceUnder(inward, at); err != nil || after.points() >= before.points() {
			return nil
		}
	}
	return inward
}
