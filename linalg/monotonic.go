package linalg

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// digitBits is how much of a key one pass of the radix sort takes. No benchmark has chosen it.
const digitBits = 16

// MakeMonotonic numbers the distinct keys from 0, in ascending order: out[i] is how many distinct keys are
// below keys[i]. It waits for the device, and returns how many there are in all.
//
// out is as long as keys, and apart from it. It is ErrShape if K cannot hold the last number.
func MakeMonotonic[K constraints.Integer](res *resources.Handle, out, keys mdspan.View[K]) (distinct int, err error) {
	distinct, err = makeMonotonic(engineOf(res), operand{"out", array.From(out)}, operand{"keys", array.From(keys)})
	if err != nil {
		return 0, array.Named("linalg.MakeMonotonic", err)
	}
	return distinct, nil
}

func makeMonotonic(h *engine.Handle, out, keys operand) (distinct int, err error) {
	n := keys.Len()
	switch err := admitVectors(h, out, keys); {
	case err != nil:
		return 0, err
	case out.Len() != n:
		return 0, array.Errorf(array.ErrShape, "out is %s but keys is %s; they must agree", out.Shape(), keys.Shape())
	case n == 0:
		return 0, nil
	}
	s := engine.Scratch{Handle: h}
	defer s.Release()
	order, err := sortedOrder(&s, keys.Array)
	if err != nil {
		return 0, err
	}
	runs, err := runsOf(&s, ir.NewTake(ir.Leaf(keys.Array, 0), 0, order), n)
	if err != nil {
		return 0, err
	}
	distinct = runs.Len() - 1
	if err := out.holds(distinct - 1); err != nil {
		return 0, err
	}
	ranks := s.New(runs.Type, n)
	if err := indices.SegmentIDs(h, ranks, runs); err != nil {
		return 0, err
	}
	return distinct, plan.Scatter(h, out.Array, order, ir.NewCast(out.Type, ir.Leaf(ranks, 0)))
}

// sortedOrder returns the positions of the keys in ascending order of key. It is a radix sort, from the last
// digit, of each key's distance from the least.
func sortedOrder(s *engine.Scratch, keys array.Array) (*ir.Node, error) {
	h, n, x := s.Handle, keys.Len(), ir.Leaf(keys, 0)
	least, err := indices.Total(h, x, ir.Minimum)
	if err != nil {
		return nil, err
	}
	greatest, err := indices.Total(h, x, ir.Maximum)
	if err != nil {
		return nil, err
	}
	word := func(v uint64) *ir.Node { return ir.NewConst(dtype.Uint64, v) }
	distance := ir.Apply(ir.Sub, ir.NewCast(dtype.Uint64, indices.Wide(x)), word(uint64(least)))
	span, mask := uint64(greatest-least), uint64(1<<digitBits-1)

	t := indices.Type(n)
	digits, offsets, step := s.New(dtype.Int32, n), s.New(t, int(min(span, mask))+2), s.New(t, n)
	order, buffers := indices.Positions(n), [2]array.Array{s.New(t, n), s.New(t, n)}
	for pass := 0; span>>(pass*digitBits) > 0; pass++ {
		digit := ir.Apply(ir.And, ir.Apply(ir.ShiftRight, distance, word(uint64(pass*digitBits))), word(mask))
		if err := indices.Assign(h, digits, ir.NewTake(digit, 0, order)); err != nil {
			return nil, err
		}
		if err := indices.Group(h, offsets, step, digits); err != nil {
			return nil, err
		}
		if err := indices.Assign(h, buffers[pass%2], ir.NewTake(order, 0, ir.Leaf(step, n))); err != nil {
			return nil, err
		}
		order = ir.Leaf(buffers[pass%2], n)
	}
	return order, nil
}

// runsOf returns the offsets of the runs of equal values in a vector of n > 0.
func runsOf(s *engine.Scratch, sorted *ir.Node, n int) (array.Array, error) {
	// A position's key is 1 if it continues a run. Grouping lists the others first: each start, and then n.
	h, t, zero := s.Handle, indices.Type(n+1), ir.Int(dtype.Int32, 0)
	continues, groups, positions := s.New(dtype.Int32, n+1), s.New(t, 3), s.New(t, n+1)
	repeats := ir.Apply(ir.And,
		ir.Apply(ir.Equal, sorted, indices.Previous(sorted, n)),
		ir.Apply(ir.NotEqual, indices.Positions(n), ir.Int(dtype.Int64, 0)))
	if err := indices.Assign(h, continues.Slice(0, 0, n), ir.Apply(ir.Where, repeats, ir.Int(dtype.Int32, 1), zero)); err != nil {
		return positions, err
	}
	if err := indices.Assign(h, continues.Select(0, n), zero); err != nil {
		return positions, err
	}
	if err := indices.Group(h, groups, positions, continues); err != nil {
		return positions, err
	}
	count, err := indices.Total(h, ir.Leaf(groups.Select(0, 1), 0), ir.Sum)
	return positions.Slice(0, 0, int(count)), err
}
