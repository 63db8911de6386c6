package plan

import (
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

var compactRecipe = NewRecipe("Compact")

// Compact ends the call as a listing of the row-major positions at which a condition holds, and counts them.
func (c *Call) Compact(positions *array.Array, condition *ir.Node) (count int, err error) {
	if !positions.Absent() {
		c.Fail(positions.CheckVector("positions"))
	}
	slot := c.Optional("positions", positions, true)
	c.Formula(condition)
	found, err := c.Ask(compactRecipe, func(b *Builder) { b.compact(b.Place(slot), condition) })
	return int(found), err
}

// compact stores the condition as bytes, which a stream lists.
func (b *Builder) compact(positions Place, condition *ir.Node) {
	shape := b.WholeShape(condition)
	if b.Failed() {
		return
	}
	flags := b.Temporary(dtype.Uint8, shape.Size[:shape.Rank]...)
	count := b.Sizes.Mul(flags.Extents()...)
	if positions.Absent() { // then it is an empty vector, at any address
		positions = Place{Slot: flags.Slot, Type: dtype.Int64, Rank: 1}
	}
	b.mustHold("positions", positions.Type, b.Sizes.Sub(count, size.One))
	b.Map(Assignment{flags, ir.Apply(ir.Where, condition, ir.Int(dtype.Uint8, 1), ir.Zero(dtype.Uint8))})
	if b.Failed() || count == size.Zero {
		return
	}
	flags.Extent[0] = count
	if positions.Type.Size() >= 4 && b.isRowMajor(positions) {
		b.steps = append(b.steps, &compaction{b.vectorOf(positions), b.vectorOf(flags)})
		return
	}
	// The copy starts as positions is, since what follows the last one stays.
	positions = b.Slice(positions, 0, size.Zero, b.Sizes.Min(positions.Extent[0], count))
	plain := b.Temporary(positions.Type.Arithmetic(), positions.Extent[0])
	b.Map(Assignment{plain, ir.NewCast(plain.Type, b.Leaf(positions, size.Zero))})
	b.steps = append(b.steps, &compaction{b.vectorOf(plain), b.vectorOf(flags)})
	b.Map(Assignment{positions, ir.NewCast(positions.Type, b.Leaf(plain, size.Zero))})
	clear(b.plan.inPlace) // so that the rule of overlap is the same for every layout
}

// mustHold refuses an output whose signed type has no room for the largest value.
func (b *Builder) mustHold(role string, t dtype.Type, largest size.Size) {
	if t != dtype.Int64 && !b.Sizes.AtMost(largest, int(t.Highest())) {
		b.Refuse("%s is of %s, which cannot hold %d; use a wider type", role, t, b.Sizes.Value(largest))
	}
}

type compaction struct{ positions, flags vector }

func (s *compaction) run(c *Call) error {
	found, err := c.handle.Stream().Compact(s.positions.array(c), s.flags.array(c))
	c.answer = int64(found)
	return err
}

func (s *compaction) uses() []Slot { return []Slot{s.positions.slot, s.flags.slot} }

func (s *compaction) trace(t *tracer) {
	t.line("list the positions of the flags s%d into s%d", s.flags.slot, s.positions.slot)
}
