package plan

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// A sum of one integer by key is a count, and needs no pass to check its keys. It goes into a table with a spare bin,
// which takes the keys that are out of range. The output is written from the table, and only if that bin is empty.

// With at least sharedCount rows for each key, the usual way is faster: its threads share the work, each with a table of its own.
const sharedCount = 128

// CheckAndReduceByKey is ReduceByKey for keys that have not been checked.
func (b *Builder) CheckAndReduceByKey(r *Reduction, axis int, keys Place) {
	result, _ := r.Result()
	check := func() { b.CheckRange("key", keys, result.Extent[axis]) }
	if b.isCount(r, keys) {
		b.countByKey(r, keys, check)
		return
	}
	check()
	b.ReduceByKey(r, axis, keys)
}

func (b *Builder) isCount(r *Reduction, keys Place) bool {
	if !b.traits.InOrder || b.traits.Interprets || r.Formula.Op != ir.Const || r.Formula.Type.IsFloat() || r.Reducer.Kind != ir.Sum ||
		r.Out.Rank != 1 || r.Init != nil || r.Final != nil || r.Empty != nil || !r.Arg.Absent() {
		return false
	}
	count, numKeys := keys.Extent[0], r.Out.Extent[0]
	return !b.Sizes.AtMost(count, shortSum) && b.Sizes.AtMost(numKeys, cachedSums) &&
		!b.Sizes.Less(count, numKeys) && b.Sizes.Less(count, b.Sizes.Mul(b.Sizes.Const(sharedCount), numKeys))
}

// countByKey puts the spare bin first, since a clamp gives 0.
func (b *Builder) countByKey(r *Reduction, keys Place, check func()) {
	k, bins := &b.nodes, b.Sizes.Add(r.Out.Extent[0], size.One)
	table := b.Temporary(b.IndexType(keys.Extent[0]), bins)
	b.Map(Assignment{table, ir.Zero(table.Type)})

	s := b.enter(keys.Extents())
	bin, _ := b.clamp(k.Op(ir.Add, b.element(keys, s.coords[0]), k.Int(dtype.Int64, 1)), bins)
	at := []*kernel.Node{k.Cast(dtype.Int64, bin)}
	more := k.Op(ir.Add, b.load(table, at), k.Int(table.Type, 1))
	b.write(loop{dims: s.variables(), stores: []store{b.storeAt(table, at, more)}, pinned: s.coords[0], inOrder: true})

	spare := &unlessZero{table.Slot, table.Type, b.apart(check)}
	b.steps = append(b.steps, spare)

	sums := ir.Apply(ir.Mul, ir.NewCast(r.Out.Type, b.Leaf(b.Slice(table, 0, size.One, bins), size.Zero)), r.Formula)
	if r.Accumulate {
		sums = ir.Apply(ir.Add, b.Leaf(r.Out, size.Zero), sums)
	}
	b.Map(Assignment{r.Out, sums})
}

// unlessZero runs some steps unless the first element of a temporary on the host is 0.
type unlessZero struct {
	slot  Slot
	t     dtype.Type // Int32 or Int64
	steps []step
}

func (u *unlessZero) run(c *Call) error {
	first := c.pointer(c.slots[u.slot].Address).Host
	if u.t == dtype.Int32 && *(*int32)(first) == 0 || u.t == dtype.Int64 && *(*int64)(first) == 0 {
		return nil
	}
	return runSteps(c, u.steps)
}

func (u *unlessZero) uses() []Slot {
	slots := []Slot{u.slot}
	for _, s := range u.steps {
		slots = slices.Concat(slots, s.uses())
	}
	return slots
}
