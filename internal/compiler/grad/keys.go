package grad

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

var keysRecipe = plan.NewRecipe("ReduceRowsByKeyBwd")

// ByKey ends the call as the gradient of a reduction of the rows that share a key.
func (c Call) ByKey(keys *array.Array) error {
	c.Fail(keys.CheckIndices("keys"))
	slot := c.Input("keys", keys)
	return c.Run(keysRecipe, func(b *plan.Builder) { c.newSweep(b).overKeys(b.Place(slot)) })
}

func (s *sweep) overKeys(keys plan.Place) {
	if s.gradOut.Rank == 0 {
		s.Refuse("gradOut is a scalar, and needs an axis 0 for the keys")
		return
	}
	rows := &keyedRows{Builder: s.Builder, keys: keys, groups: s.gradOut.Extent[0]}
	s.CheckRange("key", keys, rows.groups)
	s.aggregateTerms(rows, rows.Bind(s.formula), rows.sizes, nil)
}

// keyedRows is rows with the key of each. It sorts them only if their runs are asked for.
type keyedRows struct {
	*plan.Builder
	keys, offsets, order plan.Place
	groups               size.Size
}

func (r *keyedRows) Count() size.Size { return r.keys.Extent[0] }

func (r *keyedRows) Bind(f *ir.Node) *ir.Node {
	return r.Rows(f, 0, r.Count(), r.Index(0, r.Count()), &ir.Bindings{ir.Segment: r.CheckedLeaf(r.keys, r.groups)})
}

func (r *keyedRows) Runs(f *ir.Node, key ir.Role) (Runs, bool) {
	if key != ir.Segment {
		return Runs{}, false
	}
	if r.order.Absent() {
		r.offsets, r.order = r.Group(r.keys, r.groups, false)
	}
	sorted := r.Rows(f, 0, r.Count(), r.Leaf(r.order, r.Count()), &ir.Bindings{})
	return Runs{Formula: sorted, Offsets: r.offsets, Count: r.groups, Sound: true}, true
}

func (r *keyedRows) sizes() *ir.Node {
	sizes := r.Temporary(r.IndexType(r.Count()), r.groups)
	r.ReduceByKey(&plan.Reduction{Out: sizes, Formula: ir.Int(sizes.Type, 1), Reducer: ir.Sum.Reducer()}, 0, r.keys)
	return r.Leaf(sizes, size.Zero)
}
