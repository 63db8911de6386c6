package linalg

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/backend/kernel"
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
	ranks := s.New(indices.Type(n), n)
	if err := numberRuns(h, &ranks, ir.Leaf(sorted, 0)); err != nil {
		return 0, err
	}
	last, err := indices.Total(h, ir.Leaf(ranks.Select(0, n-1), 0), ir.Maximum)
	if err := cmp.Or(err, out.holds(int(last))); err != nil {
		return 0, err
	}
	return int(last) + 1, plan.Scatter(h, out.Array, ir.Leaf(order, n), ir.NewCast(out.Type, ir.Leaf(ranks, 0)))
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

var runsRecipe = plan.NewRecipe("the runs of sorted keys")

// numberRuns gives each run of equal values in a vector the next number, from 0.
func numberRuns(h *engine.Handle, numbers *array.Array, sorted *ir.Node) error {
	t, c := numbers.Type, plan.Begin(h, "")
	c.Fail(numbers.Err)
	changes := ir.Apply(ir.Where, ir.Apply(ir.Equal, sorted, indices.Previous(sorted, numbers.Len())), ir.Zero(t), ir.Int(t, 1))
	slot := c.Output("the numbers", numbers)
	c.Formula(changes)
	return c.Run(runsRecipe, func(b *plan.Builder) { b.Scan(b.Place(slot), changes, 0, ir.Sum.Reducer(), nil, kernel.Inclusive) })
}
