package topology

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// NeighborAllReduce gives each rank j of the handle's communicator the weighted sum out = Σᵢ W[i,j]·xᵢ.
//
// All ranks call it together, each with its part of the same step. x has the same extents on all of them, and at
// most 5 axes. out has those extents too, and may be x. Both are on the handle's device. Ranks that differ on the
// extents, or on who sends to whom, get comms.ErrMismatch.
func NeighborAllReduce[T constraints.Float](ctx context.Context, res *resources.Handle, out, x mdspan.View[T], step Step) error {
	return collective.On((*engine.Handle)(res), "topology.NeighborAllReduce", func(g *collective.Group, call collective.Call) error {
		var w Weights
		w, call.Err = weightsOf(step, g.Rank(), g.Size())
		return average(ctx, res, g, call, out, x, w)
	})
}

// HierarchicalNeighborAllReduce takes the mean of x over each machine, and then a step of [NeighborAllReduce]
// in which machines stand for ranks. All ranks of a machine get the same result.
//
// Machine m holds the localSize ranks from m·localSize on. Each sends to its counterpart on another machine.
func HierarchicalNeighborAllReduce[T constraints.Float](ctx context.Context, res *resources.Handle, out, x mdspan.View[T], localSize int, step Step) error {
	return collective.On((*engine.Handle)(res), "topology.HierarchicalNeighborAllReduce", func(g *collective.Group, call collective.Call) error {
		var within, between Weights
		within, between, call.Err = hierarchy(step, g.Size(), localSize, g.Rank())
		s := engine.Scratch{Handle: (*engine.Handle)(res)}
		defer s.Release()
		mean := temporary(&s, x)
		call.Err = cmp.Or(call.Err, checkOperands(s.Handle, array.From(out), array.From(x)))
		if err := average(ctx, res, g, call, mean, x, within); err != nil {
			return err
		}
		return average(ctx, res, g, call, out, mean, between)
	})
}

func hierarchy(step Step, worldSize, localSize, rank int) (within, between Weights, err error) {
	p, err := locate(worldSize, localSize, rank, 1, 1)
	if err != nil {
		return within, between, err
	}
	var mates []int // with the rank itself, so that all of them add the same terms in the same order
	for local := range localSize {
		mates = append(mates, p.rankAt(p.machine, local))
	}
	counterparts := func(byMachine map[int]float64) map[int]float64 {
		byRank := make(map[int]float64, len(byMachine))
		for machine, weight := range byMachine {
			byRank[p.rankAt(machine, p.local)] = weight
		}
		return byRank
	}
	w, err := weightsOf(step, p.machine, p.machines)
	return Weights{Send: uniform(mates, 1), Recv: uniform(mates, 1/float64(localSize))},
		Weights{Self: w.Self, Send: counterparts(w.Send), Recv: counterparts(w.Recv)}, err
}

// average stacks the rank's own value and those that it receives, and reduces the stack.
func average[T constraints.Float](ctx context.Context, res *resources.Handle, g *collective.Group, call collective.Call, out, x mdspan.View[T], w Weights) error {
	h := (*engine.Handle)(res)
	if call.Err = cmp.Or(call.Err, checkOperands(h, array.From(out), array.From(x))); call.Err != nil {
		return g.Agree(ctx, call)
	}
	call.Terms = "of " + collective.Describe(array.From(x))
	s := engine.Scratch{Handle: h}
	defer s.Release()

	var send, recv []collective.Message
	for _, to := range ascending(w.Send) {
		sent := x
		if w.Send[to] != 1 {
			sent = temporary(&s, x)
			call.Err = cmp.Or(call.Err, linalg.Map(res, sent, expr.Of(x).Scale(T(w.Send[to]))))
		}
		send = append(send, collective.Message{Peer: to, Array: array.From(sent)})
	}
	stack := temporary(&s, x, len(w.Recv)+1)
	var weights []T
	for row, from := range ascending(w.Recv) {
		recv = append(recv, collective.Message{Peer: from, Array: array.From(stack.Select(0, row))})
		weights = append(weights, T(w.Recv[from]))
	}
	if w.Self != 0 { // without a loop, an infinite x must not turn the sum into NaN
		call.Err = cmp.Or(call.Err, resources.Copy(res, stack.Select(0, len(weights)), x))
		weights = append(weights, T(w.Self))
	}
	byRow := mdspan.Of(weights, append([]int{len(weights)}, slices.Repeat([]int{1}, x.Rank())...)...)
	resident := temporary(&s, byRow)
	call.Err = cmp.Or(call.Err, stack.Err(), resources.Copy(res, resident, byRow))

	if err := g.Exchange(ctx, h, call, send, recv); err != nil {
		return err
	}
	return linalg.Reduce(res, out, expr.Of(stack.Slice(0, 0, len(weights))).Mul(expr.Of(resident)), 0, expr.Sum)
}

func checkOperands(h *engine.Handle, out, x array.Array) error {
	if x.Rank == array.MaxRank {
		return array.Errorf(array.ErrShape, "x is %s, and may have at most %d axes; merge some with Reshape", x.Shape(), array.MaxRank-1)
	}
	return cmp.Or(h.Admit("x", &x), h.Admit("out", &out), collective.CheckResult(h, out, x))
}

// temporary returns scratch memory with the extents of like, after any leading ones.
func temporary[T mdspan.Number](s *engine.Scratch, like mdspan.View[T], leading ...int) mdspan.View[T] {
	return array.As[mdspan.View[T]](s.New(dtype.Of[T](), slices.Concat(leading, like.Extents())...))
}
