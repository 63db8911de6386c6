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
	sorted, order, err := sortKeys(&s, keys.Array)
	if err != nil {
		return 0, err
	}
	runs, err := runsOf(&s, ir.Leaf(sorted, 0), n)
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
	return distinct, plan.Scatter(h, out.Array, ir.Leaf(order, n), ir.NewCast(out.Type, ir.Leaf(ranks, 0)))
}

// sortKeys returns the positions of the keys in ascending order of key, and a vector that is equal where they then
// are. It sorts each key's distance from the least, in as few bytes as that needs.
func sortKeys(s *engine.Scratch, keys array.Array) (sorted, order array.Array, err error) {
	h, n, x := s.Handle, keys.Len(), ir.Leaf(keys, 0)
	least, err := indices.Total(h, x, ir.Minimum)
	if err != nil {
		return sorted, order, err
	}
	greatest, err := indices.Total(h, x, ir.Maximum)
	if err != nil {
		return sorted, order, err
	}
	t := dtype.Uint8
	for uint64(greatest-least) > t.Highest() {
		t = dtype.Unsigned(2 * t.Size())
	}
	distance := ir.NewCast(t, ir.Apply(ir.Sub, indices.Wide(x), indices.Number(int(least))))
	sorted, order = s.New(t, n), s.New(indices.Type(n), n)
	return sorted, order, selectLines(plan.Begin(h, ""), &sorted, &order, distance, 0, Ascending, true)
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
